"""Many sequences in one bitmask, compiles in the background, and isolation."""

import gc
import itertools
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from toy_decoding import (
    BACKENDS,
    BATCH,
    PERSON,
    STOPS,
    THINK,
    VOCABULARY,
    bits,
    encode,
    fresh_mask,
    sequence,
)

import maskwright as mw
from maskwright.decoding import BatchManager, DecodingRules, RequestError, SequenceState
from maskwright.decoding.cpus import usable_cpus

SLOW = mw.Regex("slow")
WAIT = 60  # Only a test that has already failed waits this long.


class SlowCompiler(mw.Compiler):
    """Holds up `SLOW` until it is told to finish."""

    def __init__(self):
        super().__init__(VOCABULARY, "native")
        self.begun, self.finish = threading.Event(), threading.Event()

    def compile(self, constraint, backend=None):
        self.begun.set()
        if constraint == SLOW:
            self.finish.wait(WAIT)
        return super().compile(constraint, backend)


@pytest.fixture
def compiler():
    compiler = SlowCompiler()
    yield compiler
    compiler.finish.set()


@pytest.fixture
def manager(compiler):
    with BatchManager(compiler) as manager:
        yield manager


def test_free_sequences_and_all_backends_mix_in_any_order():
    drafts = [*encode('{"name'), ord("x")]
    by_backend = {name: sequence(name and PERSON, name) for name in [None, *BACKENDS]}
    expected = {name: [fresh_mask(PERSON, drafts[:n], name) for n in range(3)] for name in BACKENDS}
    for order in itertools.permutations(by_backend):
        states = [by_backend[backend] for backend in order]
        for state in states:
            state.propose(drafts)
        masks = BATCH.fill(states)
        logits = np.zeros((len(masks.bitmask), VOCABULARY.size), np.float32)
        mw.apply_bitmask(logits, masks.bitmask, masks.rows)

        assert len(logits) == 4 + 3 * len(BACKENDS)
        for backend, offset in zip(order, masks.offsets, strict=True):
            if backend is None:
                assert (masks.bitmask[offset : offset + 4] == -1).all()
                assert not set(masks.rows) & set(range(offset, offset + 4))
                continue
            for at in range(3):
                finite = set(np.flatnonzero(logits[offset + at] == 0).tolist())
                assert finite == expected[backend][at]


def test_all_rows_but_the_peers_are_filled_in_one_call(monkeypatch):
    one_by_one = []
    monkeypatch.setattr(SequenceState, "_fill_with_care", lambda *call: one_by_one.append(call[0]))
    states = [sequence(PERSON), sequence(PERSON, "guidance"), sequence(PERSON, min_tokens=9)]
    states += [sequence(PERSON, reasoning=THINK), sequence()]
    states[2].propose(encode('{"name'))
    BATCH.fill(states)
    assert one_by_one == [states[1]]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_too_large_for_the_caches_gets_the_same_rows(llama3_vocabulary, threads):
    batch = BatchManager(mw.Compiler(llama3_vocabulary), threads=threads)
    states = batch.start(PERSON, DecodingRules(min_tokens=3), n=150).result().sequences
    states += batch.start(None).result().sequences
    tokens = llama3_vocabulary.encode('{"name": "Ada Lovelace of London"')

    def rows(some):
        for state in some:
            state.propose([*tokens[len(state.tokens) :][:3], 128_000])
        return batch.fill(some).bitmask.copy()

    for at, state in enumerate(states):
        state.commit(tokens[: at % 5])
    assert np.array_equal(rows(states), np.concatenate([rows([state]) for state in states]))


def test_the_buffer_is_reused():
    first = BATCH.fill([sequence(PERSON), sequence()]).bitmask
    assert np.shares_memory(first, BATCH.fill([sequence()]).bitmask)
    assert BATCH.fill([]).bitmask.shape == (0, first.shape[1])


@pytest.mark.parametrize("order", list(itertools.permutations([None, "guidance", "xgrammar"])))
def test_no_requests_backend_depends_on_an_earlier_one(manager, order):
    chosen = [manager.start(PERSON, backend=name).result().compiled.backend for name in order]
    assert chosen == [name or "native" for name in order]


def test_n_sequences_share_one_compile_and_nothing_else(manager, compiler):
    one, two, three = manager.start(PERSON, n=3).result().sequences
    one.commit(encode('{"name'))
    assert (two.tokens, three.read().text) == ([], "")
    assert bits(manager.fill([two]).bitmask[0]) == fresh_mask(PERSON, [])
    assert (compiler.cache_info().misses, compiler.cache_info().hits) == (1, 0)

    manager.start(PERSON).result()
    stats = manager.stats()
    assert (stats.compiles, stats.compile_cache_hits, stats.masks) == (2, 1, 1)
    assert stats.backends == {"native": 2}


def test_a_refusal_belongs_to_its_own_request(manager):
    tight = DecodingRules(max_tokens=1, finish_within_budget=True)
    bad, small, good = (
        manager.start(mw.Regex("(")),
        manager.start(PERSON, tight),
        manager.start(None),
    )
    assert isinstance(bad.exception(), mw.ConstraintError)
    assert isinstance(small.exception(), RequestError)
    assert good.result().compiled is None


def test_a_slow_compile_delays_no_other(manager, compiler):
    slow = manager.start(SLOW)
    assert compiler.begun.wait(WAIT)
    assert manager.start(PERSON).result(WAIT).sequences
    assert not slow.done()
    compiler.finish.set()
    assert slow.result(WAIT).sequences


def test_a_slow_compile_holds_up_no_other_and_leaves_the_process_alone(manager, compiler):
    thresholds = gc.get_threshold()
    slow = manager.start(SLOW)
    assert compiler.begun.wait(WAIT)
    assert manager.start(PERSON).result(WAIT).sequences
    assert gc.get_threshold() == thresholds
    compiler.finish.set()
    assert slow.result(WAIT).sequences


def test_a_request_can_be_cancelled_while_it_compiles(manager, compiler):
    slow, other = manager.start(SLOW), manager.start(SLOW)
    assert compiler.begun.wait(WAIT)
    assert slow.cancel()
    compiler.finish.set()
    assert other.result(WAIT).sequences


class BrokenConstraint:
    """A backend with a bug: its matcher fills rows with `fill`, and accepts nothing."""

    error, is_accepting = None, False

    def __init__(self, fill):
        self.fill_bitmask = fill

    def matcher(self, stop_token_ids):
        return self

    def accept(self, token):
        return False


@pytest.mark.parametrize(
    ("fill", "error"),
    [
        (lambda mask, row: 1 / 0, "ZeroDivisionError"),
        (lambda mask, row: mask[row].fill(0), "no token can continue"),
    ],
)
def test_a_broken_backend_fails_its_own_sequence_and_leaves_no_empty_row(fill, error):
    broken, sound = SequenceState(VOCABULARY, BrokenConstraint(fill)), sequence(PERSON)
    rows = [bits(row) for row in BATCH.fill([broken, sound]).bitmask]
    assert rows == [STOPS, fresh_mask(PERSON, [])]
    broken.commit([min(STOPS)])
    assert (broken.finish_reason, sound.finish_reason) == ("error", None)
    assert error in broken.error


def test_the_manager_keeps_nothing_of_a_sequence():
    state = sequence(PERSON)
    state.propose(encode('{"'))
    BATCH.fill([state])
    watched = weakref.ref(state)
    del state
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize(
    ("files", "bound"),
    [
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_threads_respect_the_affinity_and_the_quota(files, bound, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(6)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path) == (bound or 6)


def test_importing_it_does_not_import_torch():
    check = "import sys, maskwright.decoding, maskwright.engine; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
