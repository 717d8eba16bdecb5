"""Batching, chunking and preemption change when tokens come, and never which."""

import gc
import threading
import weakref
from dataclasses import replace
from queue import SimpleQueue

import pytest
from engine_requests import PERSON, WAIT, essence, mixed, request, run

import maskwright as mw
from maskwright.engine import Engine, EngineClosedError, Output, QueueFullError
from maskwright.engine.generation import Generation
from maskwright.engine.models.packed import PackedRunner

LONG = {"max_tokens": 200, "ignore_eos": True}


@pytest.fixture(scope="module")
def alone(engine):
    return essence(run(engine, [one])[0] for one in mixed())


class Gate:
    """Holds the engine's thread in a request's first update, until it is opened."""

    def __init__(self, engine):
        self.updates, self.open = SimpleQueue(), threading.Event()
        self.handle = engine.submit(request(**LONG), self.hold)
        self.updates.get(timeout=WAIT)

    def hold(self, update):
        self.updates.put(update)
        self.open.wait(WAIT)


def last_update(updates):
    while (update := updates.get(timeout=WAIT)).finish_reason is None:
        pass
    return update


def test_a_batch_shares_its_steps(engine, alone):
    before = engine.stats()
    assert essence(run(engine, mixed())) == alone
    assert engine.stats().steps - before.steps < sum(len(tokens) for tokens, *_ in alone) / 2


@pytest.mark.parametrize("config", [{"max_num_batched_tokens": 5}, {"max_num_seqs": 2}])
def test_a_step_stays_within_its_bounds(make_engine, alone, config, monkeypatch):
    engine, steps, forward = make_engine(**config), [], PackedRunner.draw
    monkeypatch.setattr(
        PackedRunner, "draw", lambda self, *work: steps.append(work[0]) or forward(self, *work)
    )
    assert essence(run(engine, mixed())) == alone
    assert max(map(len, steps)) <= engine.config.max_num_seqs
    tokens = [sum(len(chunk.tokens) for chunk in chunks) for chunks in steps]
    assert max(tokens) <= engine.config.max_num_batched_tokens


def test_preemption_keeps_the_caches_within_their_bound(make_engine, alone):
    engine, cached = make_engine(max_cached_tokens=100), []
    engine.submit(request(max_tokens=90, ignore_eos=True), lambda _: cached.append(engine.stats()))
    assert essence(run(engine, mixed())) == alone
    assert engine.stats().preemptions > 0
    assert 50 < max(stats.cached_tokens for stats in cached) <= 100


def test_a_late_request_joins_the_running_batch(engine):
    gate, late = Gate(engine), SimpleQueue()
    engine.submit(request(max_tokens=2), lambda update: late.put(engine.stats().running))
    gate.open.set()
    assert late.get(timeout=WAIT) == 2
    assert last_update(gate.updates).finish_reason == "length"


def test_aborted_finished_and_refused_requests_leave_nothing_behind(make_engine):
    engine = make_engine(max_num_seqs=1)
    gate, queued = Gate(engine), SimpleQueue()
    handle = engine.submit(request(n=2, constraint=PERSON), queued.put)
    handle.abort()
    gate.handle.abort()
    gate.open.set()
    assert last_update(gate.updates).finish_reason == "abort"
    ends = [last_update(queued), last_update(queued)]
    assert [(end.index, end.finish_reason) for end in ends] == [(0, "abort"), (1, "abort")]

    handle.abort()
    run(engine, [request(constraint=PERSON), request(constraint=mw.Regex("("))])
    run(engine, [request(constraint=mw.Regex("("))])
    stats = engine.stats()
    assert (stats.waiting, stats.running, stats.cached_tokens) == (0, 0, 0)
    assert queued.empty()
    assert not [thing for thing in gc.get_objects() if type(thing) is Generation]


def test_a_request_that_is_over_needs_no_garbage_collection(engine):
    class Caller:
        def __init__(self):
            self.updates = SimpleQueue()
            self.handle = engine.submit(request(max_tokens=2), self.take)

        def take(self, update):
            self.updates.put(update)

    gc.disable()
    try:
        caller = Caller()
        last_update(caller.updates)
        handle, caller = caller.handle, weakref.ref(caller)
        run(engine, [request(max_tokens=1)])  # The engine's thread moves on.
        assert caller() is None
        handle.abort()
    finally:
        gc.enable()


def test_a_full_queue_refuses_and_then_recovers(make_engine):
    engine = make_engine(max_waiting=2)
    gate, updates = Gate(engine), SimpleQueue()
    for _ in range(2):
        engine.submit(request(max_tokens=1), updates.put)
    assert engine.stats().waiting == 2
    with pytest.raises(QueueFullError):
        engine.submit(request(), updates.put)
    gate.open.set()
    assert [last_update(updates).finish_reason for _ in range(2)] == ["length"] * 2
    assert [output.finish_reason for output in run(engine, [request(max_tokens=1)] * 5)] == [
        "length"
    ] * 5


def test_a_large_group_neither_fills_the_queue_nor_keeps_others_waiting(make_engine):
    engine = make_engine(max_waiting=8, max_num_seqs=2)
    gate, ended = Gate(engine), SimpleQueue()
    for _ in range(10):
        many = replace(request(max_tokens=1, n=4), group="many")
        engine.submit(many, lambda _: ended.put("many"))
    engine.submit(request(max_tokens=1), lambda _: ended.put("one"))
    for _ in range(3):  # Each of these counts as two sequences, a quarter of the queue.
        engine.submit(request(max_tokens=1, n=3), id)
    with pytest.raises(QueueFullError):
        engine.submit(request(), id)
    gate.open.set()
    assert [ended.get(timeout=WAIT) for _ in range(41)].index("one") < 20


def test_a_request_gets_a_place_from_one_that_holds_them_all(make_engine):
    engine = make_engine(max_num_seqs=3)
    many = request(n=3, temperature=1, seed=0, max_tokens=60, ignore_eos=True)
    ((_, undisturbed),) = engine.as_completed([many])
    updates, ended = [], SimpleQueue()

    def note(update):
        updates.append(update)
        if len(updates) == 30:
            engine.submit(request(max_tokens=1), lambda _: ended.put("one"))
        if update.finish_reason:
            ended.put("many")

    engine.submit(many, note)
    assert [ended.get(timeout=WAIT) for _ in range(4)] == ["one", "many", "many", "many"]
    assert engine.stats().preemptions == 1
    outputs = [Output.joined(u for u in updates if u.index == index) for index in range(3)]
    assert essence(outputs) == essence(undisturbed)


def test_requests_run_while_another_compiles(make_engine, alone, monkeypatch):
    engine, finish, compile_now = make_engine(), threading.Event(), mw.Compiler.compile

    def compile_slowly(self, constraint, backend=None):
        if constraint == mw.Regex("slow"):
            finish.wait(WAIT)
        return compile_now(self, constraint, backend)

    monkeypatch.setattr(mw.Compiler, "compile", compile_slowly)
    kept, dropped = SimpleQueue(), SimpleQueue()
    slow = engine.submit(request(constraint=mw.Regex("slow")), kept.put)
    cancelled = engine.submit(request(constraint=mw.Regex("slow")), dropped.put)
    assert essence(run(engine, mixed())) == alone
    assert cancelled.admitted.cancel()
    assert last_update(dropped).finish_reason == "abort"
    assert not slow.admitted.done()
    finish.set()
    assert last_update(kept).finish_reason == "stop"


def test_a_failure_belongs_to_one_request(engine, alone):
    (x,) = engine.vocabulary.encode("x")
    stuck = request(constraint=mw.Regex("[qz]x"), stop_token_ids=[x])
    engine.submit(request(**LONG), lambda update: 1 / 0)
    failed, refused, *others = run(engine, [stuck, request(""), *mixed()])
    assert (failed.finish_reason, refused.param) == ("error", "prompt")
    assert str(x) in failed.error
    assert essence(others) == alone
    assert engine.stats().running == 0


def test_the_engine_outlives_a_step_that_raises(engine, alone, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(PackedRunner, "draw", lambda self, *work: 1 / 0)
        (update,) = engine.stream(request())
    assert (update.finish_reason, update.is_engine_fault) == ("error", True)
    assert essence(run(engine, mixed())) == alone


def test_closing_aborts_what_runs_and_refuses_what_comes(make_engine):
    engine, updates = make_engine(), SimpleQueue()
    engine.submit(request(**LONG), lambda update: (updates.put(update), engine.close()))
    assert last_update(updates).finish_reason == "abort"
    with pytest.raises(EngineClosedError):
        engine.generate("hello")


@pytest.fixture
def no_collections():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collections")  # One would hide a cycle that holds the engine.
def test_an_engine_that_is_dropped_ends_its_thread(tiny):
    Engine(tiny).close()  # First imports leave cycles of their own.
    before = set(threading.enumerate())
    engine = Engine(tiny)
    (thread,) = (t for t in set(threading.enumerate()) - before if t.name == "maskwright-engine")
    assert engine.generate("hello", max_tokens=1).tokens
    watched = weakref.ref(engine)
    del engine
    assert watched() is None
    assert not thread.is_alive()
