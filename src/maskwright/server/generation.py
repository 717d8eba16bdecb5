"""Runs a plan on the engine's thread, and gives its events to the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Literal

from fastapi.concurrency import run_in_threadpool

from maskwright.engine import Handle, Update
from maskwright.errors import ConstraintError
from maskwright.server.errors import ApiError
from maskwright.server.events import (
    Delta,
    Finish,
    HiddenReasoning,
    Part,
    Reasoning,
    Reply,
    Text,
    Usage,
)
from maskwright.server.request_log import Record
from maskwright.server.service import Plan, Service


class Generation:
    """One HTTP request's requests to the engine, with their outputs numbered in one series.

    Whoever starts it must call `abort` in the end, however that comes.
    """

    def __init__(self, service: Service, plan: Plan, record: Record) -> None:
        self._record = record
        self._service = service
        self._plan = plan
        self._params = plan.engine_requests[0].params
        self._outputs = self._params.n * len(plan.engine_requests)
        calls = plan.calls
        self._call_readers = [calls.reader() for _ in range(self._outputs)] if calls else []
        self._usage = Usage(prompt_tokens=0)
        self._loop = asyncio.get_running_loop()
        self._updates: asyncio.Queue[tuple[int, Update, float]] = asyncio.Queue()
        self._handles: list[Handle] = []
        self._unfinished = 0
        self._is_aborted = False

    async def start(self) -> Reply:
        """Returns once every request is admitted, or raises what refused one."""
        plan = self._plan
        try:
            await run_in_threadpool(self._submit)  # It tokenizes, which may take a while.
            admissions = [await asyncio.wrap_future(handle.admitted) for handle in self._handles]
        except ConstraintError as error:
            if plan.calls is not None:
                raise plan.calls.refusal(error) from None
            raise ApiError.of_constraint(error, plan.request.structure.param) from None
        self._usage.prompt_tokens = sum(admission.prompt_tokens for admission in admissions)
        of_engine = dict.fromkeys(each for admission in admissions for each in admission.warnings)
        warnings = [*plan.request.warnings, *plan.warnings, *of_engine]
        self._unfinished = self._outputs
        self._record.usage, self._record.warnings = self._usage, len(warnings)
        if admissions[0].backend is not None:
            self._record.compiled(admissions[0].compile_seconds)
        return Reply(
            id=self._record.id,
            model=self._service.model,
            prompts=[admission.prompt for admission in admissions],
            params=self._params,
            backend=admissions[0].backend,
            warnings=warnings,
            usage=self._usage,
        )

    async def deltas(self) -> AsyncIterator[Delta]:
        """Every delta, until all outputs have ended. Raises `ApiError` if one of them fails."""
        while self._unfinished:
            index, update, arrival = await self._updates.get()
            if update.tokens:
                self._record.stepped(index, arrival)
            if update.finish_reason == "abort":
                raise ApiError.shutting_down()
            try:
                delta = self._delta(index, update)
            except ApiError:
                self._finished("error")
                raise
            if delta.finish is not None:
                is_closed = delta.finish.reason == "length" and update.is_complete
                self._finished("closed" if is_closed else delta.finish.reason)
                self._usage.cached_tokens += update.cached_tokens if update.index == 0 else 0
            yield delta

    def abort(self) -> None:
        """Stops whatever is still compiling, waiting or running."""
        self._is_aborted = True
        for handle in self._handles:
            handle.abort()
        while self._unfinished:
            self._finished("abort")

    def _finished(self, reason: str) -> None:
        self._unfinished -= 1
        self._record.finished(reason)

    def _delta(self, index: int, update: Update) -> Delta:
        if update.finish_reason == "error":
            status = HTTPStatus(500 if update.is_engine_fault else 400)
            raise ApiError(update.error or "the output failed", status=status)
        request = self._plan.request
        if request.prompt_only:
            finish = Finish("length") if update.finish_reason else None
            return Delta(index, prompt_logprobs=update.prompt_logprobs, finish=finish)
        self._usage.output_tokens += len(update.tokens)
        self._usage.reasoning_tokens += sum(token.is_reasoning for token in update.tokens)

        parts = self._answer(index, update)
        tokens = update.tokens
        if not request.include_reasoning:
            tokens = tuple(token for token in tokens if not token.is_reasoning)
        if update.reasoning:
            kind = Reasoning if request.include_reasoning else HiddenReasoning
            parts.insert(0, kind(update.reasoning))
        return Delta(index, parts, tokens, update.prompt_logprobs, self._finish(index, update))

    def _answer(self, index: int, update: Update) -> list[Part]:
        if not self._call_readers:
            return [Text(update.text)] if update.text else []
        reader = self._call_readers[index]
        parts = reader.feed(update.text)
        if update.finish_reason is not None:
            parts += reader.finish(complete=update.is_complete)
        return parts

    def _finish(self, index: int, update: Update) -> Finish | None:
        if update.finish_reason is None:
            return None
        reason: Literal["stop", "length", "tool_calls"] = "stop"
        if update.finish_reason == "length":
            reason = "length"
        elif self._call_readers and self._call_readers[index].whole_calls:
            reason = "tool_calls"
        is_constrained = self._plan.engine_requests[0].constraint is not None
        is_complete = update.is_complete if is_constrained else None
        return Finish(reason, update.stop_reason, update.probabilities, is_complete)

    def _submit(self) -> None:
        for number, request in enumerate(self._plan.engine_requests):
            deliver = partial(self._deliver, number * self._params.n)
            self._handles.append(self._service.engine.submit(request, deliver))
            if self._is_aborted:  # The client left while this thread was submitting.
                self.abort()
                return

    def _deliver(self, first_index: int, update: Update) -> None:
        with suppress(RuntimeError):  # The loop is closed, so nobody is waiting.
            numbered = (first_index + update.index, update, time.monotonic())
            self._loop.call_soon_threadsafe(self._updates.put_nowait, numbered)
