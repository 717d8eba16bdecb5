"""What a reply says about single tokens: their log probabilities, and where they came from."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from maskwright.engine import Candidate, Token

_LEAST_LOGPROB = -9999.0  # JSON has no minus infinity, and OpenAI sends this in its place.


def chat_logprobs(tokens: Sequence[Token]) -> dict[str, Any]:
    """A chat choice's `logprobs`."""
    return {
        "content": [
            _scored(token) | {"top_logprobs": [_scored(top) for top in token.top_logprobs]}
            for token in tokens
        ]
    }


def completion_logprobs(tokens: Sequence[Token], offset: int) -> dict[str, Any]:
    """A completion's `logprobs`, for tokens that come after `offset` characters."""
    return {
        "tokens": [_text(token) for token in tokens],
        "token_logprobs": [_logprob(token) for token in tokens],
        "top_logprobs": [_by_text([*token.top_logprobs, token]) for token in tokens],
        "text_offset": list(accumulate(map(characters, tokens), initial=offset))[:-1],
    }


def characters(token: Token) -> int:
    """How many characters begin in the token."""
    return sum(byte & 0xC0 != 0x80 for byte in token.bytes)


def token_details(tokens: Sequence[Token]) -> list[dict[str, Any]]:
    """A choice's `token_details`."""
    return [
        {
            "id": token.id,
            "token": _text(token),
            "bytes": list(token.bytes),
            "origin": token.origin,
            "overruled": token.overruled and _scored(token.overruled),
        }
        for token in tokens
    ]


def _by_text(tokens: Sequence[Token | Candidate]) -> dict[str, float | None]:
    return {_text(token): _logprob(token) for token in tokens}


def _scored(token: Token | Candidate) -> dict[str, Any]:
    return {"token": _text(token), "logprob": _logprob(token), "bytes": list(token.bytes)}


def _text(token: Token | Candidate) -> str:
    return token.bytes.decode(errors="replace")


def _logprob(token: Token | Candidate) -> float | None:
    return None if token.logprob is None else max(_LEAST_LOGPROB, token.logprob)
