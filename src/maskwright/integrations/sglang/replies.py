"""What the plugin changes outside the scheduler. Under another backend, it changes nothing."""

from collections.abc import Awaitable, Callable
from functools import wraps
from http import HTTPStatus
from typing import Any

from maskwright.integrations.sglang.seams import BACKEND_NAME, ReplySeams

CUT_KEY = "maskwright_cut"
"""In a finish reason: how many of the text's last characters its stop string takes off."""


def refusing_before_the_stream(seams: ReplySeams) -> Callable[..., Awaitable[Any]]:
    """`TokenizerManager._handle_abort_finish_reason`, which gives a streamed request its 400.

    SGLang's routes await a stream's first output before they answer, and turn an error that is
    raised there into a status. Only for a request that is not streamed does this method raise one.
    """
    original, setting = seams.handle_abort.original, seams.config_value.original

    @wraps(original)
    async def handle_abort(manager: Any, out: Any, state: Any, is_stream: bool) -> Any:
        is_refusal = out["meta_info"]["finish_reason"].get("status_code") == HTTPStatus.BAD_REQUEST
        is_ours = is_refusal and setting(manager, "grammar_backend") == BACKEND_NAME
        return await original(manager, out, state, is_stream and not is_ours)

    return handle_abort


def taking_structural_tags(original: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    """`TokenizerManager.config_value`, whose callers write some tags for XGrammar only."""

    @wraps(original)
    def config_value(manager: Any, name: str) -> Any:
        value = original(manager, name)
        return "xgrammar" if name == "grammar_backend" and value == BACKEND_NAME else value

    return config_value


def cutting_where_told(original: Callable[..., Any]) -> Callable[..., Any]:
    """`DetokenizerManager.trim_matched_stop`, which would cut at a string's first occurrence."""

    @wraps(original)
    def trim_matched_stop(
        manager: Any, output: Any, finished_reason: Any, no_stop_trim: bool
    ) -> Any:
        if isinstance(output, str) and CUT_KEY in (finished_reason or ()):
            return output[: len(output) - finished_reason.pop(CUT_KEY)]
        return original(manager, output, finished_reason, no_stop_trim)

    return trim_matched_stop
