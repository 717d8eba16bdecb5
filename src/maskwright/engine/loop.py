"""The engine's thread. It alone touches the sequences, and other threads send it messages."""

import logging
import secrets
import time
import weakref
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from queue import SimpleQueue
from threading import Lock, Thread, current_thread

from maskwright.decoding import BatchManager, Started
from maskwright.engine.config import EngineConfig
from maskwright.engine.generation import Generation
from maskwright.engine.heap import HeapTrimmer
from maskwright.engine.preparation import Prepared
from maskwright.engine.scheduler import Scheduler
from maskwright.engine.scoring import BlankScores, Scoring
from maskwright.engine.step import Stepper
from maskwright.engine.task import Task
from maskwright.model.handle import Handle
from maskwright.model.outputs import Admission, EngineStats, Update
from maskwright.model.request import EngineClosedError, QueueFullError
from maskwright.vocabulary import Vocabulary

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Job:
    """A request, from its submission until its last update."""

    prepared: Prepared
    group: Hashable
    on_update: Callable[[Update], None]
    compiling: Future[Started] | None
    admitted: Future[Admission] = field(default_factory=Future)
    tasks: list[Task] = field(default_factory=list)
    """Those that are not over."""
    started: set[Task] = field(default_factory=set)
    """Those of `tasks` that have left the queue."""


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
        self._owners: dict[Task, _Job] = {}
        self._is_stalled = False  # Every sequence is waiting, so only a message brings work.
        self._blank_scores: BlankScores = OrderedDict()
        self._tokens: Counter[str] = Counter(prompt=0, generated=0, jumped=0)

        self._lock = Lock()  # Guards the next three, which `submit` changes too.
        self._jobs: set[_Job] = set()
        self._waiting: dict[_Job, int] = {}  # How many of a job's sequences have not started.
        self._closed = False

        self._thread = Thread(target=self._run, name="maskwright-engine", daemon=True)
        self._thread.start()

    def submit(self, prepared: Prepared, on_update: Callable[[Update], None]) -> Handle:
        """Start compiling a checked request. It runs once that is done."""
        request = prepared.request
        group = object() if request.group is None else request.group
        with self._lock:
            if self._closed:
                raise EngineClosedError("the engine is closed")
            self._check_queue(group)
            compiling = self._batch.start(
                prepared.constraint,
                prepared.rules,
                n=request.params.n,
                backend=request.backend,
                prompt=prepared.prompt,
            )
            job = _Job(prepared, group, on_update, compiling)
            self._jobs.add(job)
            self._waiting[job] = request.params.n
        # The job holds its caller's callback, which often holds the handle. A strong reference here
        # would close a cycle, and keep the constraint in memory until a full garbage collection.
        abort = partial(self._messages.put, partial(self._abort_if_alive, weakref.ref(job)))
        compiling.add_done_callback(lambda _: self._messages.put(partial(self._admit, job)))
        job.admitted.add_done_callback(lambda future: abort() if future.cancelled() else None)
        return Handle(job.admitted, abort)

    def stats(self) -> EngineStats:
        """A snapshot. It takes no lock, so its figures can be a step apart."""
        running = self._scheduler.running.copy()
        caches = [task.cache for task in running]
        prefixes = self._scheduler.prefixes
        totals = asdict(self._batch.stats())
        totals.update(self._stepper.totals.copy())
        return EngineStats(
            waiting=len(self._waiting),
            running=len(running),
            cached_tokens=sum(cache.length for cache in caches if cache is not None),
            prefix_cache_tokens=0 if prefixes is None else prefixes.tokens,
            prefix_cache_hits=self._scheduler.prefix_hits,
            preemptions=self._scheduler.preemptions,
            prompt_tokens=self._tokens["prompt"],
            generated_tokens=self._tokens["generated"],
            tokens_jumped=self._tokens["jumped"],
            **totals,
        )

    def close(self) -> None:
        """Abort every request, and end the thread."""
        with self._lock:
            self._closed = True
        self._messages.put(None)
        if current_thread() is not self._thread:
            self._thread.join()

    def _check_queue(self, group: Hashable) -> None:
        """Raises `QueueFullError`, unless the group is in the queue already."""
        limit = self._config.max_waiting
        if limit is None:
            return
        sequences: Counter[Hashable] = Counter()
        for job, count in self._waiting.items():
            sequences[job.group] += count
        most = max(1, limit // 4)
        if group not in sequences and sum(min(n, most) for n in sequences.values()) >= limit:
            raise QueueFullError(f"{limit} sequences are waiting already: try again later")

    def _run(self) -> None:
        heap = HeapTrimmer()
        while self._read_messages():
            began = time.monotonic()
            if self._owners:
                self._step()
            heap.worked(time.monotonic() - began, is_idle=not self._jobs)
        self._batch.close()
        for job in list(self._jobs):
            if job.compiling is not None:
                self._refuse(job, EngineClosedError("the engine is closed"))
            self._abort(job)

    def _read_messages(self) -> bool:
        """Act on what has come, waiting if there is nothing else to do. False means close."""
        for _ in range(
            max(self._messages.qsize(), 0 if self._owners and not self._is_stalled else 1)
        ):
            message = self._messages.get()
            if message is None:
                return False
            message()
        return True

    def _step(self) -> None:
        stepped = self._scheduler.running
        try:
            shares = self._scheduler.schedule()
            stepped, self._is_stalled = [share.task for share in shares], not shares
            for task in self._scheduler.running:
                self._leave_queue(task)
            lengths = [0 if task.cache is None else task.cache.length for task in stepped]
            self._stepper.step(shares)
            for task, length in zip(stepped, lengths, strict=True):
                self._scheduler.keep_prefix(task, length)
        except Exception as error:  # It is no one sequence's fault, and the engine must go on.
            _log.exception("a step failed")
            for task in stepped:
                task.fail(error)
        for task in stepped.copy():
            self._watch(task)

    def _watch(self, task: Task) -> None:
        """Report on a task that has just worked, and have it resumed if it has begun to wait."""
        if task.waiting is not None:
            task.waiting.add_done_callback(partial(self._post_resume, task))
        self._report(task)

    def _post_resume(self, task: Task, done: object) -> None:
        self._messages.put(partial(self._resume, task))

    def _resume(self, task: Task) -> None:
        if task in self._owners and task.waiting is not None:
            try:
                task.resume()
            except Exception as error:
                task.fail(error)
            self._report(task)

    def _leave_queue(self, task: Task) -> None:
        job = self._owners[task]
        if task not in job.started:
            job.started.add(task)
            with self._lock:
                self._waiting[job] -= 1
                if not self._waiting[job]:
                    del self._waiting[job]

    def _admit(self, job: _Job) -> None:
        if job.compiling is None:
            return  # It was aborted while it compiled.
        try:
            started = job.compiling.result()
            tasks = self._tasks(job, started)
        except Exception as error:
            self._refuse(job, error)
            return
        compiled, prompt = started.compiled, job.prepared.prompt
        admission = Admission(
            len(prompt),
            None if compiled is None else compiled.backend,
            job.prepared.warnings + (() if compiled is None else compiled.warnings),
            started.compile_seconds,
            tuple(prompt),
        )
        try:
            job.admitted.set_result(admission)
        except InvalidStateError:
            return  # It was cancelled, and the message that aborts it is on its way.
        job.compiling, job.tasks = None, tasks.copy()
        self._tokens["prompt"] += len(prompt)
        for task in tasks:
            self._owners[task] = job
            self._scheduler.add(task)
            self._watch(task)

    def _tasks(self, job: _Job, started: Started) -> list[Task]:
        prepared, salt = job.prepared, job.prepared.request.cache_salt
        if prepared.labels is not None:
            scoring = Scoring(
                prepared.prompt,
                prepared.labels,
                self._blank_scores,
                self._vocabulary,
                cache_salt=salt,
                group=job.group,
            )
            return [scoring]
        params = prepared.request.params
        generation = partial(
            Generation,
            seed=secrets.randbits(64) if params.seed is None else params.seed,
            jumps=self._config.jump_forward if params.jump_forward is None else params.jump_forward,
            cache_salt=salt,
            group=job.group,
        )
        return [
            generation(prepared.prompt, state, params, self._vocabulary, index=index)
            for index, state in enumerate(started.sequences)
        ]

    def _refuse(self, job: _Job, error: Exception) -> None:
        job.compiling = None
        self._forget(job)
        with suppress(InvalidStateError):
            job.admitted.set_exception(error)

    def _abort_if_alive(self, reference: weakref.ref[_Job]) -> None:
        if (job := reference()) is not None:
            self._abort(job)

    def _abort(self, job: _Job) -> None:
        if job.compiling is not None:
            compiling, job.compiling = job.compiling, None
            compiling.cancel()
            self._forget(job)
            job.admitted.cancel()
            for index in range(job.prepared.request.params.n):
                self._deliver(job, Update(index, finish_reason="abort"))
        for task in job.tasks.copy():
            task.abort()
            self._report(task)

    def _report(self, task: Task) -> None:
        update = task.report()
        if update is None:
            return
        job = self._owners[task]
        self._tokens["generated"] += len(update.tokens)
        self._tokens["jumped"] += sum(token.origin == "jumped" for token in update.tokens)
        if update.finish_reason is not None:
            self._leave_queue(task)
            self._scheduler.remove(task)
            del self._owners[task]
            job.tasks.remove(task)
            job.started.remove(task)
            if not job.tasks:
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
            self._waiting.pop(job, None)
