"""Runs requests on any model, and waits for them: one by one, in batches, or under asyncio.

Work of several steps, such as a retry or an extraction, is a plan: a generator that yields a list
of requests, is sent their outputs, and returns its result. A request that is refused is thrown into
it. So a plan does no waiting of its own, and the same one serves blocking and asyncio callers.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from maskwright.decoding import RequestError
from maskwright.errors import ConstraintError
from maskwright.model.handle import Handle
from maskwright.model.outputs import Admission, Output, Update
from maskwright.model.request import (
    EngineClosedError,
    QueueFullError,
    Request,
    ServerUnavailableError,
)

_Result = TypeVar("_Result")

Submit = Callable[[Request, Callable[[Update], None]], Handle]
Plan = Generator[list[Request], list[Output], _Result]

_REFUSALS = (RequestError, ConstraintError, QueueFullError, ServerUnavailableError)
"""These belong to one plan, and leave the rest of a batch running."""


@dataclass(frozen=True)
class WatchedRequest(Request):
    """A plan's request that is aborted once `is_enough`, given each new piece of text, says so."""

    is_enough: Callable[[str], bool] = field(kw_only=True)


class Stream:
    """The updates of one admitted request. Closing it, or dropping it, aborts the request."""

    _handle: Handle | None = None

    def __init__(self, submit: Submit, request: Request) -> None:
        self._submit = submit  # Keeps the model alive, which closes when it is collected.
        self._updates: SimpleQueue[Update] = SimpleQueue()
        self._unfinished = request.params.n
        self._handle = submit(request, self._updates.put)
        try:
            self.admission = self._handle.admitted.result()
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Update:
        if not self._unfinished:
            raise StopIteration
        update = self._updates.get()
        self._unfinished -= update.finish_reason is not None
        return update

    def close(self) -> None:
        """Abort what is not over, and end the iteration."""
        if self._handle is not None and self._unfinished:
            self._unfinished = 0
            self._handle.abort()

    __del__ = close


def run(
    submit: Submit, plans: Iterable[Plan[_Result]], window: int
) -> Generator[tuple[int, _Result | Exception], None, None]:
    """Yield each plan's position, and its result or the refusal that ended it, as it ends.

    At most `window` requests are open, and a plan is read only when the others leave room.
    """
    ended: SimpleQueue[Future[list[Output]]] = SimpleQueue()
    waiting: deque[tuple[_Round[_Result], int]] = deque()
    running: dict[Future[list[Output]], tuple[_Round[_Result], int]] = {}
    numbered = enumerate(plans)
    going_on: Callable[[], list[Request]]
    try:
        while True:
            while waiting and len(running) < window:
                step, at = waiting.popleft()
                if step.refusal is None:
                    future = _start(submit, step.requests[at])
                    running[future] = step, at
                    future.add_done_callback(ended.put)
            if len(running) < window and (fresh := next(numbered, None)):
                step = _Round(*fresh)
                going_on = partial(next, step.plan)
            elif running:
                future = ended.get()
                step, at = running.pop(future)
                if not step.take(at, future):
                    continue
                for other in [own for own, (owner, _) in running.items() if owner is step]:
                    other.cancel()
                going_on, step = step.resume, _Round(step.position, step.plan)
            else:
                return
            try:
                while not (requests := going_on()):
                    going_on = partial(step.plan.send, [])
            except StopIteration as stop:
                yield step.position, stop.value
            except _REFUSALS as refusal:
                yield step.position, refusal
            else:
                step.requests = requests
                waiting.extend((step, at) for at in range(len(requests)))
    finally:
        for future in running:
            future.cancel()


async def arun(submit: Submit, plan: Plan[_Result], window: int = 64) -> _Result:
    """The plan's result. A refusal is raised, and cancelling the call aborts its requests."""
    room = asyncio.Semaphore(window)

    async def outputs_of(request: Request) -> list[Output]:
        async with room:
            return await asyncio.wrap_future(_start(submit, request))

    going_on: Callable[[], list[Request]] = partial(next, plan)
    while True:
        try:
            tasks = [asyncio.ensure_future(outputs_of(request)) for request in going_on()]
        except StopIteration as stop:
            result: _Result = stop.value
            return result
        try:
            going_on = partial(plan.send, list(chain(*await asyncio.gather(*tasks))))
        except _REFUSALS as refusal:
            going_on = partial(plan.throw, refusal)
        finally:
            for task in tasks:
                task.cancel()


async def arun_all(
    submit: Submit, plans: Sequence[Plan[_Result]], window: int, on_end: Callable[[], object]
) -> list[_Result | Exception]:
    """Each plan's result, or the refusal that ended it. At most `window` plans run at once."""
    results: dict[int, _Result | Exception] = {}
    numbered = enumerate(plans)

    async def work() -> None:
        for position, plan in numbered:
            try:
                results[position] = await arun(submit, plan)
            except _REFUSALS as refusal:
                results[position] = refusal
            on_end()

    await asyncio.gather(*(work() for _ in plans[:window]))
    return [results[position] for position in range(len(plans))]


@dataclass(eq=False)
class _Round(Generic[_Result]):
    """The requests that a plan has yielded together, and what has come of them."""

    position: int
    plan: Plan[_Result]
    requests: list[Request] = field(default_factory=list)
    outputs: dict[int, list[Output]] = field(default_factory=dict)
    refusal: BaseException | None = None

    def take(self, at: int, future: Future[list[Output]]) -> bool:
        """Note one request's end. True if that ends the round."""
        if self.refusal is not None:
            return False
        self.refusal = future.exception()
        if self.refusal is None:
            self.outputs[at] = future.result()
        return self.refusal is not None or len(self.outputs) == len(self.requests)

    def resume(self) -> list[Request]:
        if self.refusal is not None:
            return self.plan.throw(self.refusal)
        return self.plan.send([own for at in sorted(self.outputs) for own in self.outputs[at]])


def _start(submit: Submit, request: Request) -> Future[list[Output]]:
    """The request's `n` outputs, or its refusal. Cancelling the future aborts the request."""
    collector = _Collector(request)
    try:
        collector.watch(submit(request, collector.add))
    except _REFUSALS as refusal:
        collector.result.set_exception(refusal)
    return collector.result


class _Collector:
    """Gathers one request's updates. They can come before `submit` has returned the handle."""

    def __init__(self, request: Request) -> None:
        self.result: Future[list[Output]] = Future()
        self._updates: list[list[Update]] = [[] for _ in range(request.params.n)]
        self._unfinished = request.params.n
        self._is_enough = request.is_enough if isinstance(request, WatchedRequest) else None
        self._has_enough = False
        self._handle: Future[Handle] = Future()

    def watch(self, handle: Handle) -> None:
        self._handle.set_result(handle)
        handle.admitted.add_done_callback(partial(_pass_on_refusal, self.result))
        abort = handle.abort
        self.result.add_done_callback(lambda result: abort() if result.cancelled() else None)

    def add(self, update: Update) -> None:
        self._updates[update.index].append(update)
        self._unfinished -= update.finish_reason is not None
        if update.finish_reason == "abort" and self._is_enough and not self._has_enough:
            with suppress(InvalidStateError):  # Or its plan would take the text so far for all.
                self.result.set_exception(EngineClosedError("the model was closed"))
        elif not self._unfinished:
            self._handle.add_done_callback(self._finish)
        elif self._is_enough is not None and self._is_enough(update.text):
            self._has_enough = True
            self._handle.add_done_callback(lambda handle: handle.result().abort())

    def _finish(self, handle: Future[Handle]) -> None:
        admitted = handle.result().admitted
        admission = Admission(0) if admitted.cancelled() else admitted.result()
        known = partial(replace, warnings=admission.warnings, prompt_tokens=admission.prompt_tokens)
        with suppress(InvalidStateError):  # It was cancelled.
            self.result.set_result([known(Output.joined(own)) for own in self._updates])


def _pass_on_refusal(result: Future[Any], admitted: Future[Admission]) -> None:
    if not admitted.cancelled() and (refusal := admitted.exception()) is not None:
        with suppress(InvalidStateError):
            result.set_exception(refusal)
