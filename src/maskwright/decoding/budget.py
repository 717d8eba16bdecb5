"""Finishing within a token budget.

A matcher's `completion()` is short, but it can grow by any amount with one token. So we hold a run
that is known to close the output, and take a token only if some closing run still fits after it.
"""

from maskwright.backends.interface import Matcher
from maskwright.decoding.rules import RequestError


def first_closing(matcher: Matcher, max_tokens: int, marker_tokens: int) -> list[int]:
    """The run that closes an empty output. Raises `RequestError` if it does not fit."""
    try:
        closing = matcher.completion()
    except NotImplementedError as error:
        raise RequestError(
            f"finish_within_budget needs the native backend: {error}", "finish_within_budget"
        ) from None
    except RuntimeError as error:
        raise RequestError(
            f"found no output to finish with: {error}", "finish_within_budget"
        ) from None
    needed = marker_tokens + len(closing)
    if needed > max_tokens:
        raise RequestError(
            f"finish_within_budget needs {needed} tokens for the shortest valid output that it "
            f"knows, but max_tokens leaves {max_tokens}",
            "max_tokens",
        )
    return closing


def closing_after(matcher: Matcher, closing: list[int], token: int, room: int) -> list[int] | None:
    """A run of at most `room` tokens that closes the output after `token`, or None.

    `closing` closes it before the token. The matcher is left as it was.
    """
    if closing and token == closing[0]:
        return closing[1:]
    probe = matcher.fork()
    if not probe.accept(token):
        return closing  # Not the budget's business: the sequence is about to refuse this token.
    try:
        fresh = probe.completion()
        if len(fresh) <= room:
            return fresh
    except RuntimeError:
        pass  # The token leads to a failure, or past a limit. The known run may still serve.
    if len(closing) <= room and all(map(probe.accept, closing)) and probe.is_accepting:
        return closing
    return None
