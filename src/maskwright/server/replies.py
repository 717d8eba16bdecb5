"""Runs a request and writes its reply, whole or as server-sent events.

Both forms come from the same updates by the same code, so joined deltas equal the whole reply.
"""

import json
import time
import uuid
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from maskwright.engine import Admission, Engine, Output, Request, Update
from maskwright.errors import ConstraintError
from maskwright.server.errors import ApiError
from maskwright.server.generation import Generation
from maskwright.server.wire import GenerationBody

Json = dict[str, Any]


class Job(Protocol):
    """One checked HTTP request: what to ask of the engine, and how to word what comes back."""

    id_prefix: str
    whole_object: str
    chunk_object: str

    @property
    def body(self) -> GenerationBody: ...

    @property
    def requests(self) -> Sequence[Request]: ...

    def refusal(self, error: ConstraintError) -> ApiError:
        """The 400 for a constraint that does not compile."""

    def choice(self, output: Output) -> Json:
        """One choice of a whole reply."""

    def first_chunks(self) -> Iterable[Json]:
        """The choices that open a stream, one for each event."""

    def chunk(self, update: Update) -> Json | None:
        """The choice for one event, or None if the update adds nothing that a client sees."""


async def respond(engine: Engine, job: Job, model: str) -> Response:
    """The reply. Whatever refuses the request is raised here, before any stream starts."""
    generation = Generation(engine, job.requests)
    try:
        try:
            admissions = await generation.start()
        except ConstraintError as error:
            raise job.refusal(error) from None
        reply = _Reply(job, generation, admissions, model)
        if job.body.stream:
            return _EventStream(reply.events(), generation)
        return Response(_dumps(await reply.whole()), media_type="application/json")
    except BaseException:
        generation.abort()
        raise


@dataclass
class _Reply:
    job: Job
    generation: Generation
    admissions: list[Admission]
    model: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created: int = field(default_factory=lambda: int(time.time()))
    tokens: int = 0
    reasoning_tokens: int = 0

    async def whole(self) -> Json:
        parts: list[list[Update]] = [[] for _ in range(self.generation.outputs)]
        async for update in self._updates():
            parts[update.index].append(update)
        choices = [self.job.choice(Output.joined(updates)) for updates in parts]
        return self._envelope(self.job.whole_object, choices) | self._usage() | self._enforcement()

    async def events(self) -> AsyncIterator[str]:
        once = self._enforcement()
        try:
            async for choice in self._chunks():
                yield _event(self._envelope(self.job.chunk_object, [choice]) | once)
                once = {}
            if self.job.body.stream_options.include_usage:
                yield _event(self._envelope(self.job.chunk_object, []) | self._usage())
        except ApiError as error:
            yield _event(error.body())
        yield "data: [DONE]\n\n"

    async def _chunks(self) -> AsyncIterator[Json]:
        for first in self.job.first_chunks():
            yield first
        async for update in self._updates():
            if choice := self.job.chunk(update):
                yield choice

    async def _updates(self) -> AsyncIterator[Update]:
        async for update in self.generation.updates():
            self.tokens += len(update.tokens)
            self.reasoning_tokens += sum(token.is_reasoning for token in update.tokens)
            yield update

    def _envelope(self, kind: str, choices: list[Json]) -> Json:
        return {
            "id": self.job.id_prefix + self.id,
            "object": kind,
            "created": self.created,
            "model": self.model,
            "choices": choices,
        }

    def _usage(self) -> Json:
        prompt_tokens = sum(admission.prompt_tokens for admission in self.admissions)
        usage = {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": self.tokens,
            "total_tokens": prompt_tokens + self.tokens,
            "completion_tokens_details": {"reasoning_tokens": self.reasoning_tokens},
        }
        return {"usage": usage}

    def _enforcement(self) -> Json:
        first = self.admissions[0]
        if first.backend is None:
            return {}
        return {"structured_outputs": {"backend": first.backend, "warnings": first.warnings}}


class _EventStream(StreamingResponse):
    def __init__(self, events: AsyncIterator[str], generation: Generation) -> None:
        super().__init__(
            events, media_type="text/event-stream", headers={"Cache-Control": "no-cache"}
        )
        self._generation = generation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.stream_response(send)
        finally:
            self._generation.abort()


def _event(data: Json) -> str:
    return f"data: {_dumps(data)}\n\n"


def _dumps(data: Json) -> str:
    # ASCII only: some clients split a stream at every Unicode line separator.
    return json.dumps(data, separators=(",", ":"))
