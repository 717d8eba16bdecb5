"""Finishing within a token budget.

A closing run is a list of tokens that completes the output. One token can make the shortest such
run longer by any amount, so a token is taken only if some closing run still fits after it. While
the kernel's bound on the closing text is within the tokens left, none has to be found.
"""

from maskwright.backends.native import NativeMatcher
from maskwright.decoding.cursor import Cursor
from maskwright.decoding.rules import RequestError
from maskwright.vocabulary.speller import spell

Closing = list[int] | None
"""A closing run that fits the budget, or None where there is room for any."""


def first_closing(cursor: Cursor, max_tokens: int, marker_tokens: int = 0) -> list[int]:
    """The run that closes an empty output. Raises `RequestError` if it does not fit."""
    try:
        closing = _completion(cursor)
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


def closing_after(cursor: Cursor, closing: Closing, room: int) -> tuple[bool, Closing]:
    """Whether `room` tokens can close the output after the cursor's last token, and the run.

    `closing` is the run from before that token. The cheapest ways to know are tried first.
    """
    if closing_bound(cursor) <= room:
        return True, None
    if closing and cursor.tokens[-1] == closing[0] and len(closing) <= room + 1:
        return True, closing[1:]
    if closing is not None and len(closing) <= room and _closes(cursor, closing):
        return True, closing
    try:
        fresh = _completion(cursor)
    except RuntimeError:  # The token leads to a failure, or past a limit.
        return False, None
    return len(fresh) <= room, fresh


def spelled_out(cursor: Cursor, closing: Closing) -> list[int]:
    """The closing run in tokens. May raise `RuntimeError`, as `Matcher.completion` does."""
    return _completion(cursor) if closing is None else closing


def closing_bound(cursor: Cursor) -> float:
    """No fewer tokens than a closing run from here takes. It costs no search."""
    matcher = cursor.matcher
    return matcher._closing_bound() if isinstance(matcher, NativeMatcher) else float("inf")


def _completion(cursor: Cursor) -> list[int]:
    tokens = cursor.matcher.completion()
    if cursor._is_at_lead_in() and cursor.vocabulary.decode(tokens[:1]).startswith(b" "):
        return [*(spell(cursor.vocabulary, b" ") or ()), *tokens]  # The first space is dropped.
    return tokens


def _closes(cursor: Cursor, closing: list[int]) -> bool:
    stop = cursor.vocabulary.eos_token_ids[0]
    return cursor.matcher.validate([*closing, stop]) > len(closing)
