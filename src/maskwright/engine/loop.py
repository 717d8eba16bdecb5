"""The engine's thread. It alone touches the sequences, and other threads send it messages."""

import logging
import secrets
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from queue import SimpleQueue
from threading import Lock, Thread, current_thread
from typing import TypeVar

from maskwright.decoding import BatchManager, DecodingRules, Started
from maskwright.engine.config import EngineConfig
from maskwright.engine.generation import Generation
from maskwright.engine.handle import Handle
from maskwright.engine.outputs import Admission, EngineStats, Update
from maskwright.engine.request import EngineClosedError, QueueFullError, Request
from maskwright.engine.scheduler import Scheduler
from maskwright.engine.step import Stepper
from maskwright.vocabulary import Vocabulary

T = TypeVar("T")

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Job:
    """A request, from its submission until its last update."""

    request: Request
    prompt: list[int]
    on_update: Callable[[Update], None]
    compiling: Future[Started] | None
    admitted: Future[Admission] = field(default_factory=Future)
    generations: list[Generation] = field(default_factory=list)
    """Those that are not over."""


class Loop:
    """Steps for as long as there are sequences, and sleeps when there are none."""

    def __init__(
        self,
        config: EngineConfig,
        vocabulary: Vocabulary,
        batch: BatchManager,
        scheduler: Scheduler,
        stepper: Stepper,
    ) -> None:
        self._config = config
        self._vocabulary = vocabulary
        self._batch = batch
        self._scheduler = scheduler
        self._stepper = stepper
        self._messages: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._owners: dict[Generation, _Job] = {}
        self._tokens: Counter[str] = Counter(prompt=0, generated=0, jumped=0)

        self._lock = Lock()  # Guards the next three, which `submit` changes too.
        self._jobs: set[_Job] = set()
        self._waiting: set[_Job] = set()
        self._closed = False

        self._thread = Thread(target=self._run, name="maskwright-engine", daemon=True)
        self._thread.start()

    def submit(
        self,
        request: Request,
        prompt: list[int],
        rules: DecodingRules,
        on_update: Callable[[Update], None],
    ) -> Handle:
        """Start compiling a checked request. It runs once that is done."""
        with self._lock:
            if self._closed:
                raise EngineClosedError("the engine is closed")
            limit = self._config.max_waiting
            if limit is not None and len(self._waiting) >= limit:
                raise QueueFullError(f"{limit} requests are waiting already: try again later")
            compiling = self._batch.start(
                request.constraint, rules, n=request.params.n, backend=request.backend
            )
            job = _Job(request, prompt, on_update, compiling)
            self._jobs.add(job)
            self._waiting.add(job)
        abort = partial(self._messages.put, partial(self._abort, job))
        compiling.add_done_callback(lambda _: self._messages.put(partial(self._admit, job)))
        job.admitted.add_done_callback(lambda future: abort() if future.cancelled() else None)
        return Handle(job.admitted, abort)

    def aside(self, job: Callable[[], T]) -> Future[T]:
        """Run long work in Python on a thread that stands still during each step."""
        with self._lock:
            if self._closed:
                raise EngineClosedError("the engine is closed")
            return self._batch._aside(job)

    def stats(self) -> EngineStats:
        """A snapshot. It takes no lock, so its figures can be a step apart."""
        running = self._scheduler.running.copy()
        caches = [generation.cache for generation in running]
        return EngineStats(
            waiting=len(self._waiting),
            running=len(running),
            cached_tokens=sum(cache.length for cache in caches if cache is not None),
            steps=self._stepper.steps,
            preemptions=self._scheduler.preemptions,
            prompt_tokens=self._tokens["prompt"],
            generated_tokens=self._tokens["generated"],
            drafts_proposed=self._stepper.drafts_proposed,
            drafts_accepted=self._stepper.drafts_accepted,
            tokens_jumped=self._tokens["jumped"],
            **asdict(self._batch.stats()),
        )

    def close(self) -> None:
        """Abort every request, and end the thread."""
        with self._lock:
            self._closed = True
        self._messages.put(None)
        if current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        while self._read_messages():
            if self._owners:
                self._step()
        self._batch.close()
        for job in list(self._jobs):
            if job.compiling is not None:
                self._refuse(job, EngineClosedError("the engine is closed"))
            self._abort(job)

    def _read_messages(self) -> bool:
        """Act on what has come, waiting if there is nothing else to do. False means close."""
        for _ in range(max(self._messages.qsize(), 0 if self._owners else 1)):
            message = self._messages.get()
            if message is None:
                return False
            message()
        return True

    def _step(self) -> None:
        shares = self._scheduler.schedule()
        with self._lock:
            self._waiting -= {self._owners[generation] for generation in self._scheduler.running}
        try:
            with self._batch.stepping():
                self._stepper.step(shares)
        except Exception as error:  # No sequence's own fault. The engine must outlive it even so.
            _log.exception("a step failed")
            for share in shares:
                share.generation.fail(error)
        for share in shares:
            self._report(share.generation)

    def _admit(self, job: _Job) -> None:
        if job.compiling is None:
            return  # It was aborted while it compiled.
        try:
            started = job.compiling.result()
            generations = self._generations(job, started)
        except Exception as error:
            self._refuse(job, error)
            return
        compiled = started.compiled
        admission = Admission(len(job.prompt))
        if compiled is not None:
            admission = Admission(
                len(job.prompt), compiled.backend, compiled.warnings, started.compile_seconds
            )
        try:
            job.admitted.set_result(admission)
        except InvalidStateError:
            return  # It was cancelled, and the message that aborts it is on its way.
        job.compiling, job.generations = None, generations.copy()
        self._tokens["prompt"] += len(job.prompt)
        for generation in generations:
            self._owners[generation] = job
            self._scheduler.add(generation)
            self._report(generation)

    def _generations(self, job: _Job, started: Started) -> list[Generation]:
        params = job.request.params
        seed = secrets.randbits(64) if params.seed is None else params.seed
        jumps = self._config.jump_forward if params.jump_forward is None else params.jump_forward
        return [
            Generation(job.prompt, state, params, self._vocabulary, index=i, seed=seed, jumps=jumps)
            for i, state in enumerate(started.sequences)
        ]

    def _refuse(self, job: _Job, error: Exception) -> None:
        job.compiling = None
        self._forget(job)
        with suppress(InvalidStateError):
            job.admitted.set_exception(error)

    def _abort(self, job: _Job) -> None:
        if job.compiling is not None:
            compiling, job.compiling = job.compiling, None
            compiling.cancel()
            self._forget(job)
            job.admitted.cancel()
            for index in range(job.request.params.n):
                self._deliver(job, Update(index, finish_reason="abort"))
        for generation in job.generations.copy():
            generation.abort()
            self._report(generation)

    def _report(self, generation: Generation) -> None:
        update = generation.report()
        if update is None:
            return
        job = self._owners[generation]
        self._tokens["generated"] += len(update.tokens)
        self._tokens["jumped"] += sum(token.origin == "jumped" for token in update.tokens)
        if update.finish_reason is not None:
            self._scheduler.remove(generation)
            del self._owners[generation]
            job.generations.remove(generation)
            if not job.generations:
                self._forget(job)
        self._deliver(job, update)

    def _deliver(self, job: _Job, update: Update) -> None:
        try:
            job.on_update(update)
        except Exception:
            _log.exception("a request is aborted, because its on_update raised")
            job.on_update = lambda update: None
            self._messages.put(partial(self._abort, job))

    def _forget(self, job: _Job) -> None:
        with self._lock:
            self._jobs.discard(job)
            self._waiting.discard(job)
