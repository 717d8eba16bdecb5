"""Waiting for requests, for callers that have no event loop."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from itertools import islice
from queue import SimpleQueue

from maskwright.decoding import RequestError
from maskwright.errors import ConstraintError
from maskwright.model.handle import Handle
from maskwright.model.outputs import Admission, Output, Update
from maskwright.model.parsing import parsed
from maskwright.model.request import QueueFullError, Request

Submit = Callable[[Request, Callable[[Update], None]], Handle]


class Stream:
    """The updates of one admitted request. Closing it, or dropping it, aborts the request."""

    _handle: Handle | None = None

    def __init__(self, submit: Submit, request: Request) -> None:
        self._submit = submit  # Keeps the engine alive, which closes when it is collected.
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


def as_completed(
    submit: Submit, requests: Iterable[Request], window: int
) -> Generator[tuple[int, list[Output] | Exception], None, None]:
    """Keep `window` requests in the engine, and yield each one's position and result as it ends."""
    results: SimpleQueue[tuple[int, list[Output] | Exception]] = SimpleQueue()
    open_requests: dict[int, Request] = {}
    handles: dict[int, Handle] = {}
    numbered = enumerate(requests)
    try:
        while True:
            for position, request in islice(numbered, window - len(open_requests)):
                collector = _Collector(request.params.n, position, results)
                open_requests[position] = request
                try:
                    handles[position] = handle = submit(request, collector.add)
                    handle.admitted.add_done_callback(collector.check_admission)
                except (RequestError, ConstraintError, QueueFullError) as error:
                    results.put((position, error))
            if not open_requests:
                return
            position, result = results.get()
            request = open_requests.pop(position)
            if isinstance(result, Exception):
                handles.pop(position, None)
            else:
                admitted = handles.pop(position).admitted
                warnings = () if admitted.cancelled() else admitted.result().warnings
                result = [_parsed_or_error(request, replace(o, warnings=warnings)) for o in result]
            yield position, result
    finally:
        for unfinished in handles.values():
            unfinished.abort()


def in_order(
    completed: Generator[tuple[int, list[Output] | Exception], None, None],
    count: int,
    *,
    progress: bool,
) -> list[Output]:
    """The first output of each of `count` requests. One that was refused has the error.

    If all of them were refused, as when their common constraint is at fault, that is raised.
    """
    from tqdm.auto import tqdm  # type: ignore[import-untyped]

    with closing(completed):
        shown = tqdm(completed, total=count, unit="prompt", disable=not (progress and count))
        results = [result for _, result in sorted(shown, key=lambda pair: pair[0])]
    errors = [result for result in results if isinstance(result, Exception)]
    if errors and len(errors) == count:
        raise errors[0]
    return [
        Output(0, "", "", (), "error", error=str(own)) if isinstance(own, Exception) else own[0]
        for own in results
    ]


def _parsed_or_error(request: Request, output: Output) -> Output:
    """One value that a validator rejects must not cost a batch its other outputs, or this text."""
    try:
        return parsed(request, output)
    except (ValueError, RecursionError) as error:
        return replace(output, error=str(error))


class _Collector:
    """Gathers one request's updates, and posts its result."""

    def __init__(
        self, n: int, position: int, results: SimpleQueue[tuple[int, list[Output] | Exception]]
    ) -> None:
        self._updates: list[list[Update]] = [[] for _ in range(n)]
        self._unfinished = n
        self._position = position
        self._results = results

    def check_admission(self, admitted: Future[Admission]) -> None:
        if not admitted.cancelled() and isinstance(error := admitted.exception(), Exception):
            self._results.put((self._position, error))

    def add(self, update: Update) -> None:
        self._updates[update.index].append(update)
        self._unfinished -= update.finish_reason is not None
        if not self._unfinished:
            self._results.put((self._position, [Output.joined(own) for own in self._updates]))
