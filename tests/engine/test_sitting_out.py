"""A sequence whose mask or closing run is slow sits steps out, and the others go on."""

from dataclasses import replace
from queue import SimpleQueue
from threading import Event

import pytest
from engine_requests import PERSON, WAIT, essence, mixed, request, run

import maskwright as mw
from maskwright.decoding import SequenceState
from maskwright.engine import Output, generation, patience, step


@pytest.fixture(params=["mask", "closing run"])
def held(request, monkeypatch):
    """Makes that work wait, in a constrained sequence, until `release` is set."""
    reached, release = Event(), Event()
    owner, name = (
        (generation, "fill_sequences") if request.param == "mask" else (SequenceState, "commit")
    )
    original = getattr(owner, name)

    def slow(first, *others):
        if name != "commit" or first.is_constrained:
            reached.set()
            assert release.wait(WAIT)
        return original(first, *others)

    monkeypatch.setattr(owner, name, slow)
    yield reached, release
    release.set()


SLOW = request(constraint=PERSON, finish_within_budget=True, max_tokens=30, jump_forward=False)


def test_the_others_finish_meanwhile_and_its_own_output_is_the_same(make_engine, held):
    (reached, release), engine, updates = held, make_engine(), SimpleQueue()
    engine.submit(SLOW, updates.put)
    assert reached.wait(WAIT)
    (other,) = run(engine, [request(max_tokens=5)])
    assert len(other.tokens) == 5 and updates.empty()

    release.set()
    parts = [updates.get(timeout=WAIT)]
    while parts[-1].finish_reason is None:
        parts.append(updates.get(timeout=WAIT))
    assert essence([Output.joined(parts)]) == essence(run(engine, [SLOW]))


def test_a_slow_first_jump_holds_up_nobody(make_engine, monkeypatch):
    release, jump, updates = Event(), SequenceState.jump, SimpleQueue()
    monkeypatch.setattr(SequenceState, "jump", lambda self: release.wait(WAIT) and jump(self))
    engine = make_engine()
    forced = request(constraint=mw.Choice(["red"]), finish_within_budget=True, max_tokens=9)
    engine.submit(replace(forced, lead_in=False), updates.put).admitted.result(WAIT)
    assert len(run(engine, [request(max_tokens=3, jump_forward=False)])[0].tokens) == 3
    release.set()
    assert updates.get(timeout=WAIT).text == "red"


def test_it_can_be_aborted_while_it_waits(make_engine, held):
    engine, updates = make_engine(), SimpleQueue()
    handle = engine.submit(SLOW, updates.put)
    assert held[0].wait(WAIT)
    run(engine, [request(max_tokens=2)])
    handle.abort()
    assert updates.get(timeout=WAIT).finish_reason == "abort"
    assert engine.stats().running == 0


@pytest.mark.parametrize("sampling", [{"logprobs": 1}, {"finish_within_budget": True}])
def test_sitting_out_at_every_chance_changes_no_output(engine, make_engine, monkeypatch, sampling):
    expected = run(engine, mixed(**sampling))
    monkeypatch.setattr(step, "_MASK_ALLOWANCE", 0)
    monkeypatch.setattr(patience, "wait", lambda futures, seconds: None)
    crowded = make_engine(max_cached_tokens=150)
    assert essence(run(crowded, mixed(**sampling))) == essence(expected)


def test_the_tokens_that_close_an_output_are_fillers(engine):
    one = request(
        constraint=PERSON, finish_within_budget=True, max_tokens=22, report_overruled=True
    )
    (output,) = run(engine, [one])
    fillers = [token for token in output.tokens if token.origin == "filler"]
    assert output.is_complete and fillers and fillers == list(output.tokens[-len(fillers) :])
    assert not any(token.overruled for token in fillers)
