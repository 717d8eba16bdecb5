"""The SGLang plugin. `--grammar-backend maskwright` makes Maskwright its grammar backend.

SGLang calls every installed plugin and only logs its errors. So what `register` does has no effect
until the backend is chosen, and every seam is checked then, where an error stops the start.
"""

from typing import Any

__all__ = ["register"]


def register() -> None:
    """The entry point that SGLang calls in each of its processes. A second call does nothing."""
    from maskwright.integrations.sglang import drafts, replies
    from maskwright.integrations.sglang.seams import find_reply_seams, offer_backend

    if offer_backend(_create_backend):
        seams = find_reply_seams()
        seams.handle_abort.replace(replies.refusing_before_the_stream(seams))
        seams.config_value.replace(replies.taking_structural_tags(seams.config_value.original))
        seams.trim.replace(replies.cutting_where_told(seams.trim.original))
        drafts.offer_algorithm()


def _create_backend(
    server_args: object, tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None
) -> Any:
    try:
        from maskwright.integrations.sglang.plugin import create_backend

        return create_backend(tokenizer, vocab_size, eos_token_ids or ())
    except ImportError as error:
        raise RuntimeError(f"--grammar-backend maskwright cannot start: {error}") from error
