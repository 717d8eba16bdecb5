"""Gives a streamed request its 400, which SGLang would send as an event after a 200."""

from collections.abc import Awaitable, Callable
from functools import wraps
from http import HTTPStatus
from typing import Any


def refusing_before_the_stream(
    original: Callable[..., Awaitable[Any]], backend: str
) -> Callable[..., Awaitable[Any]]:
    """`TokenizerManager._handle_abort_finish_reason`. It changes nothing under another backend.

    SGLang's routes await a stream's first output before they answer, and turn an error that is
    raised there into a status. Only for a request that is not streamed does this method raise one.
    """

    @wraps(original)
    async def handle_abort(manager: Any, out: Any, state: Any, is_stream: bool) -> Any:
        is_refusal = out["meta_info"]["finish_reason"].get("status_code") == HTTPStatus.BAD_REQUEST
        is_ours = is_refusal and manager.config_value("grammar_backend") == backend
        return await original(manager, out, state, is_stream and not is_ours)

    return handle_abort
