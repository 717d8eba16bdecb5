"""Runs a request and sends its reply, whole or as server-sent events, in a wire's own words."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Protocol

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from maskwright.server.errors import ApiError
from maskwright.server.events import Delta, Reply
from maskwright.server.request import Json

Event = Json | str
"""The data of one server-sent event. An object's `type`, if it has one, is the event's name."""

KEEP_ALIVE_SECONDS = 10.0
"""Agents and proxies give up on a silent stream, and a long prompt can take minutes to read."""


class Run(Protocol):
    """The work for one HTTP request: a `Generation` or an `ExtractionRun`."""

    async def start(self) -> Reply:
        """Raises what refuses the request."""

    def deltas(self) -> AsyncIterator[Delta]:
        """Every delta, until all outputs have ended. Raises `ApiError` if one of them fails."""

    def abort(self) -> None:
        """Stops whatever is left. Whoever starts a run must call this in the end."""


class Writer(Protocol):
    """Words one reply in one wire format. Both forms of a reply come from the same deltas."""

    def whole(self, deltas: Sequence[Delta]) -> Json:
        """The reply that all the deltas add up to."""

    def opening(self) -> Iterable[Event]:
        """The events that open a stream."""

    def events(self, delta: Delta) -> Iterable[Event]:
        """The events for one delta."""

    def keep_alive(self) -> Iterable[Event]:
        """The events that say only that the stream goes on. Without any, a comment is sent."""

    def closing(self) -> Iterable[Event]:
        """The events after the last delta."""

    def failure(self, error: ApiError) -> Iterable[Event]:
        """The events that end a stream which fails midway."""


async def respond(run: Run, new_writer: Callable[[Reply], Writer], *, stream: bool) -> Response:
    """The reply. Whatever refuses the request is raised here, before any stream starts."""
    if not stream:
        reply, deltas = await completed(run)
        return json_response(new_writer(reply).whole(deltas))
    try:
        return _EventStream(_frames(new_writer(await run.start()), run), run)
    except BaseException:
        run.abort()
        raise


async def completed(run: Run) -> tuple[Reply, list[Delta]]:
    """All that a run gives, once it has ended."""
    try:
        return await run.start(), [delta async for delta in run.deltas()]
    finally:
        run.abort()


def json_response(data: Json) -> Response:
    """A 200 with this body."""
    return Response(_dumps(data), media_type="application/json")


async def _frames(writer: Writer, run: Run) -> AsyncIterator[str]:
    yield _framed(writer.opening())
    last_sent = time.monotonic()
    try:
        async for delta in _with_pauses(run.deltas()):
            frames = _framed(writer.events(delta)) if delta else ""
            if not frames and time.monotonic() - last_sent >= KEEP_ALIVE_SECONDS:
                frames = _framed(writer.keep_alive()) or ": keep-alive\n\n"
            if frames:
                last_sent = time.monotonic()
                yield frames
        yield _framed(writer.closing())
    except ApiError as error:
        yield _framed(writer.failure(error))


async def _with_pauses(deltas: AsyncIterator[Delta]) -> AsyncIterator[Delta | None]:
    """The deltas, and None each time that the next one is `KEEP_ALIVE_SECONDS` in coming."""
    while True:
        coming = asyncio.ensure_future(anext(deltas, None))
        try:
            while not (await asyncio.wait([coming], timeout=KEEP_ALIVE_SECONDS))[0]:
                yield None
        finally:
            coming.cancel()
        if (delta := coming.result()) is None:
            return
        yield delta


class _EventStream(StreamingResponse):
    def __init__(self, frames: AsyncIterator[str], run: Run) -> None:
        super().__init__(
            frames, media_type="text/event-stream", headers={"Cache-Control": "no-cache"}
        )
        self._run = run

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.stream_response(send)
        finally:
            self._run.abort()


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
