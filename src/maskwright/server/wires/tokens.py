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
        "top_logprobs": [
            None if token.logprob is None else _by_text([*token.top_logprobs, token])
            for token in tokens
        ],
        "text_offset": list(accumulate(map(characters, tokens), initial=offset))[:-1],
    }


def prompt_logprobs(tokens: Sequence[Token]) -> list[dict[int, Any] | None]:
    """vLLM's `prompt_logprobs`: at each place but the first, the token and the likeliest ones."""
    return [None if token.logprob is None else _by_id(token) for token in tokens]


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
    scores: dict[str, float | None] = {}
    for token in tokens:  # Where two tokens read the same, the likelier one comes first and stays.
        scores.setdefault(_text(token), _logprob(token))
    return scores


def _by_id(token: Token) -> dict[int, Any]:
    ranks = {top.id: rank for rank, top in enumerate(token.top_logprobs, 1)}
    shown: list[Token | Candidate] = [token, *token.top_logprobs]
    return {
        one.id: {"logprob": _logprob(one), "rank": ranks.get(one.id), "decoded_token": _text(one)}
        for one in shown
    }


def _scored(token: Token | Candidate) -> dict[str, Any]:
    return {"token": _text(token), "logprob": _logprob(token), "bytes": list(token.bytes)}


def _text(token: Token | Candidate) -> str:
    return token.bytes.decode(errors="replace")


def _logprob(token: Token | Candidate) -> float | None:
    return None if token.logprob is None else max(_LEAST_LOGPROB, token.logprob)
