"""The vLLM plugin. `MASKWRIGHT_VLLM=1` makes Maskwright vLLM's structured-output backend.

vLLM only logs an error in importing a plugin, and then serves without it. So whatever can fail is
imported in `register`, where an error stops the start.
"""

import os

__all__ = ["register"]

_VARIABLE = "MASKWRIGHT_VLLM"
_ON = ("1", "true", "yes", "on")
_OFF = ("", "0", "false", "no", "off")


def register() -> None:
    """The entry point that vLLM calls in each of its processes. A second call does nothing.

    Raises `RuntimeError` if the plugin is asked for and cannot start.
    """
    value = os.environ.get(_VARIABLE, "")
    setting = value.strip().lower()
    if setting in _OFF:
        return
    if setting not in _ON:
        raise RuntimeError(f"{_VARIABLE} must be 1 or 0, not {value!r}")
    if os.environ.get("VLLM_USE_RUST_FRONTEND", "").strip() == "1":
        raise RuntimeError(
            f"{_VARIABLE} needs vLLM's Python front end, since the Rust one would cut a "
            "constrained output at any stop string. Unset VLLM_USE_RUST_FRONTEND"
        )
    try:
        import maskwright.backends.native  # noqa: F401
        from maskwright.integrations.vllm.plugin import install

        install()
    except ImportError as error:
        raise RuntimeError(
            f"{_VARIABLE} is set, but Maskwright cannot start: {error}. "
            "Unset it to use vLLM's own backend"
        ) from error
