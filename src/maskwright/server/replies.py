"""Runs a request and sends its reply, whole or as server-sent events, in a wire's own words."""

import json
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Protocol

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from maskwright.server.errors import ApiError
from maskwright.server.events import Delta, Reply
from maskwright.server.generation import Generation
from maskwright.server.request import Json

Event = Json | str
"""The data of one server-sent event. An object's `type`, if it has one, is the event's name."""


class Writer(Protocol):
    """Words one reply in one wire format. Both forms of a reply come from the same deltas."""

    def whole(self, deltas: Sequence[Delta]) -> Json:
        """The reply that all the deltas add up to."""

    def opening(self) -> Iterable[Event]:
        """The events that open a stream."""

    def events(self, delta: Delta) -> Iterable[Event]:
        """The events for one delta."""

    def closing(self) -> Iterable[Event]:
        """The events after the last delta."""

    def failure(self, error: ApiError) -> Iterable[Event]:
        """The events that end a stream which fails midway."""


async def respond(
    generation: Generation, new_writer: Callable[[Reply], Writer], *, stream: bool
) -> Response:
    """The reply. Whatever refuses the request is raised here, before any stream starts."""
    try:
        writer = new_writer(await generation.start())
        if stream:
            return _EventStream(_frames(writer, generation), generation)
        return json_response(writer.whole([delta async for delta in generation.deltas()]))
    except BaseException:
        generation.abort()
        raise


def json_response(data: Json) -> Response:
    """A 200 with this body."""
    return Response(_dumps(data), media_type="application/json")


async def _frames(writer: Writer, generation: Generation) -> AsyncIterator[str]:
    yield _framed(writer.opening())
    try:
        async for delta in generation.deltas():
            if frames := _framed(writer.events(delta)):
                yield frames
        yield _framed(writer.closing())
    except ApiError as error:
        yield _framed(writer.failure(error))


class _EventStream(StreamingResponse):
    def __init__(self, frames: AsyncIterator[str], generation: Generation) -> None:
        super().__init__(
            frames, media_type="text/event-stream", headers={"Cache-Control": "no-cache"}
        )
        self._generation = generation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.stream_response(send)
        finally:
            self._generation.abort()


def _framed(events: Iterable[Event]) -> str:
    return "".join(map(_frame, events))


def _frame(event: Event) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {_dumps(event)}\n\n"


def _dumps(data: Json) -> str:
    # ASCII only: some clients split a stream at every Unicode line separator.
    return json.dumps(data, separators=(",", ":"))
