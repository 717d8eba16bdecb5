"""The SGLang plugin. `--grammar-backend maskwright` makes Maskwright its grammar backend.

SGLang calls every installed plugin and only logs its errors. So what `register` does has no effect
until the backend is chosen, and every seam is checked then, where an error stops the start.
"""

from typing import Any

__all__ = ["register"]

_NAME = "maskwright"


def register() -> None:
    """The entry point that SGLang calls in each of its processes. A second call does nothing."""
    from maskwright.integrations.sglang.seams import find_abort_handler, offer_backend
    from maskwright.integrations.sglang.streams import refusing_before_the_stream

    if offer_backend(_NAME, _create_backend):
        seam = find_abort_handler()
        seam.replace(refusing_before_the_stream(seam.original, _NAME))


def _create_backend(
    server_args: object, tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None
) -> Any:
    try:
        from maskwright.integrations.sglang.plugin import create_backend

        return create_backend(tokenizer, vocab_size, eos_token_ids or ())
    except ImportError as error:
        raise RuntimeError(f"--grammar-backend {_NAME} cannot start: {error}") from error
