"""Scores labels on vLLM and SGLang, which give the log probabilities of tokens that are named.

The labels' tokens form a trie, and each of its nodes is one short request after the prompt. The
server's prefix cache then has it read the prompt once.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from maskwright.constraints import Constraint
from maskwright.model.labels import calibrated, labels_to_score, likeliest
from maskwright.model.outputs import Update
from maskwright.model.request import Chat, Request
from maskwright.model.wording import blank_prompts
from maskwright.remote.bodies import lacking, prompt_fields
from maskwright.remote.connection import Connection, Json
from maskwright.remote.dialects import SGLANG, VLLM, Dialect

_Result = TypeVar("_Result")

_MAX_NAMED_TOKENS = 128
"""vLLM's limit for one request."""
_MAX_REMEMBERED = 1024
_QUESTION = {"messages": [{"role": "user", "content": "?"}]}


def check_scorable(request: Request, constraint: Constraint | None, dialect: Dialect) -> list[str]:
    """The labels. Raises `RequestError` unless `Scorer` can score them for this request."""
    if dialect not in (VLLM, SGLANG):
        raise lacking(dialect, "score labels: generate with a Choice or an enum instead", "score")
    chat = request.prompt
    contents = [message.get("content") for message in getattr(chat, "messages", ())]
    parts = [part for content in contents if isinstance(content, list) for part in content]
    if not isinstance(chat, Chat) or any(part.get("type") != "text" for part in parts):
        raise lacking(dialect, "score labels after anything but a chat of text", "score")
    return labels_to_score(request, constraint)


class Scorer:
    """Runs on the connection's loop."""

    def __init__(self, connection: Connection, dialect: Dialect, model: str) -> None:
        self._connection, self._dialect, self._model = connection, dialect, model
        self._remembered: dict[str, asyncio.Future[Any]] = {}

    async def score(self, request: Request, constraint: Constraint | None) -> Update:
        """The one update of a scored request."""
        names = check_scorable(request, constraint, self._dialect)
        own, *blanks = (
            prompt_fields(
                replace(request, prompt=prompt, thinking=False), constraint, self._dialect
            )
            for prompt in (request.prompt, *blank_prompts(request))
        )
        salt = request.cache_salt
        scores, *blank_scores = await asyncio.gather(
            self._scores(own, names, salt),
            *(self._once(self._scores, blank, names, salt) for blank in blanks),
        )
        row = calibrated(names, scores, blank_scores)
        return Update(0, likeliest(row), finish_reason="stop", probabilities=row, is_complete=True)

    async def _once(self, work: Callable[..., Awaitable[_Result]], *arguments: Any) -> _Result:
        """The work's result, which all the requests that need it share."""
        key = json.dumps([work.__name__, *arguments])
        task = self._remembered.pop(key, None)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.ensure_future(work(*arguments))
        self._remembered[key] = task
        if len(self._remembered) > _MAX_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        result: _Result = await asyncio.shield(task)
        return result

    async def _scores(self, chat: Json, names: list[str], salt: str | None) -> NDArray[np.float64]:
        """Each label's log probability as the whole answer, with the token that ends the turn."""
        after, spellings = await self._once(self._spellings, names)
        prompt = (await self._answered(chat, "A"))[:-after]
        following: dict[tuple[int, ...], set[int]] = {}
        for spelling in spellings:
            for at, token in enumerate(spelling):
                following.setdefault(tuple(spelling[:at]), set()).add(token)
        named = sorted(set().union(*following.values()))
        logprobs: dict[tuple[int, ...], float] = {}
        for at in range(0, len(named), _MAX_NAMED_TOKENS):
            tokens = named[at : at + _MAX_NAMED_TOKENS]
            nodes = [node for node, own in following.items() if not own.isdisjoint(tokens)]
            # The first goes alone, so that the others find the prompt in the cache.
            for batch in filter(None, (nodes[:1], nodes[1:])):
                rows = await self._next([prompt + list(node) for node in batch], tokens, salt)
                for node, row in zip(batch, rows, strict=True):
                    logprobs |= {(*node, t): row[t] for t in following[node].intersection(tokens)}
        return np.array(
            [sum(logprobs[(*own[: at + 1],)] for at in range(len(own))) for own in spellings]
        )

    async def _spellings(self, names: list[str]) -> tuple[int, list[list[int]]]:
        """How many tokens the answer "A" adds to a prompt, and each label's with its end token.

        The chat template shows both: two answers share what comes before them, and after them.
        """
        first, second, *others = await asyncio.gather(
            *(self._answered(_QUESTION, answer) for answer in ("A", "B", *names))
        )
        before = _shared_length(first, second)
        closing = _shared_length(first[::-1], second[::-1])
        if not closing:
            raise lacking(self._dialect, "score labels under this model's chat template", "score")
        return len(first) - before, [own[before : len(own) - closing + 1] for own in others]

    async def _answered(self, chat: Json, answer: str) -> list[int]:
        messages = [*chat["messages"], {"role": "assistant", "content": answer}]
        body = chat | {"model": self._model, "messages": messages, "add_generation_prompt": False}
        reply = await self._connection.post(f"{self._connection.root}/tokenize", body)
        return list(reply["tokens"])

    async def _next(
        self, prompts: list[list[int]], tokens: list[int], salt: str | None
    ) -> list[dict[int, float]]:
        """After each prompt, the log probability of each of the tokens."""
        body: Json = {} if salt is None else {"cache_salt": salt}
        if self._dialect is SGLANG:
            body |= {"input_ids": prompts, "return_logprob": True, "token_ids_logprob": tokens}
            body["sampling_params"] = {"max_new_tokens": 1, "temperature": 0}
            replies = await self._connection.post(f"{self._connection.root}/generate", body)
            rows = (reply["meta_info"]["output_token_ids_logprobs"][0] for reply in replies)
            return [{token: logprob for logprob, token, *_ in row} for row in rows]
        body |= {"model": self._model, "prompt": prompts, "max_tokens": 1, "temperature": 0}
        body |= {"logprobs": 0, "logprob_token_ids": tokens, "return_tokens_as_token_ids": True}
        choices = (await self._connection.post("/completions", body))["choices"]
        rows = (c["logprobs"]["top_logprobs"][0] for c in sorted(choices, key=lambda c: c["index"]))
        try:
            return [{token: row[f"token_id:{token}"] for token in tokens} for row in rows]
        except KeyError:
            raise lacking(
                VLLM, "score labels without logprob_token_ids: upgrade it", "score"
            ) from None


def _shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))
