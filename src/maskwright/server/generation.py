"""Carries one HTTP request's work from the event loop to the engine's thread, and back."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from fastapi.concurrency import run_in_threadpool

from maskwright.engine import Admission, Engine, Handle, Request, Update
from maskwright.server.errors import ApiError


class Generation:
    """Some requests to the engine, with their outputs numbered in one series.

    Whoever starts it must call `abort` in the end, however that comes.
    """

    def __init__(self, engine: Engine, requests: Sequence[Request]) -> None:
        self._engine = engine
        self._requests = requests
        self._loop = asyncio.get_running_loop()
        self._updates: asyncio.Queue[Update] = asyncio.Queue()
        self._handles: list[Handle] = []
        self._is_aborted = False
        self.outputs = sum(request.params.n for request in requests)

    async def start(self) -> list[Admission]:
        """Returns once every request is admitted, or raises what refused one."""
        await run_in_threadpool(self._submit)  # It tokenizes, which may take a while.
        return [await asyncio.wrap_future(handle.admitted) for handle in self._handles]

    async def updates(self) -> AsyncIterator[Update]:
        """Every update, until all outputs have ended. Raises `ApiError` if one of them fails."""
        unfinished = self.outputs
        while unfinished:
            update = await self._updates.get()
            if update.finish_reason == "error":
                status = HTTPStatus(500 if update.is_engine_fault else 400)
                raise ApiError(update.error or "the output failed", status=status)
            if update.finish_reason == "abort":
                raise ApiError.shutting_down()
            unfinished -= update.finish_reason is not None
            yield update

    def abort(self) -> None:
        """Stops whatever is still compiling, waiting or running."""
        self._is_aborted = True
        for handle in self._handles:
            handle.abort()

    def _submit(self) -> None:
        first = 0
        for request in self._requests:
            self._handles.append(self._engine.submit(request, partial(self._deliver, first)))
            first += request.params.n
            if self._is_aborted:  # The client left while this thread was submitting.
                self.abort()
                return

    def _deliver(self, first: int, update: Update) -> None:
        with suppress(RuntimeError):  # The loop is closed, so nobody is waiting.
            renumbered = replace(update, index=first + update.index) if first else update
            self._loop.call_soon_threadsafe(self._updates.put_nowait, renumbered)
