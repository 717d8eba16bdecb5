"""A shared prefix is read once, within the bound, and the outputs are what they would have been."""

from dataclasses import replace

import pytest
from engine_requests import PERSON, essence, mixed, request, run

from maskwright.engine import SpeculativeConfig

SHARED = list(range(10, 80))


def after_shared(*tokens, **sampling):
    return request([*SHARED, *tokens], **{"max_tokens": 8, "ignore_eos": True, **sampling})


@pytest.mark.parametrize("speculative", [None, SpeculativeConfig(method="ngram")])
def test_outputs_do_not_change(make_engine, speculative):
    requests = [after_shared(5), after_shared(6), request(SHARED, PERSON), *mixed()]
    uncached = make_engine(enable_prefix_caching=False)
    expected = essence(run(uncached, requests))
    assert uncached.stats().prefix_cache_hits == 0
    engine = make_engine(speculative=speculative)
    for _ in range(2):
        outputs = run(engine, requests)
        assert essence(outputs) == expected
    assert all(64 <= output.cached_tokens <= 70 for output in outputs[:3])


def test_sequences_side_by_side_share_the_tokens_after_the_last_block(make_engine):
    ((_, outputs),) = make_engine().as_completed([after_shared(n=3)])
    assert [output.cached_tokens for output in outputs] == [0, 69, 69]


def test_sequences_that_come_together_read_their_prefix_once(make_engine, tokens_read):
    engine = make_engine(max_num_batched_tokens=30)
    ((_, outputs),) = engine.as_completed([after_shared(n=4, max_tokens=1)])
    assert [output.cached_tokens for output in outputs] == [0, 64, 64, 64]
    assert tokens_read() == 70 + 3 * 6
    assert engine.stats().prefix_cache_hits == 3 * 64


def test_the_next_turn_reuses_the_answer_too(make_engine):
    engine = make_engine()
    (first,) = run(engine, [after_shared(max_tokens=30)])
    (second,) = run(engine, [after_shared(*(token.id for token in first.tokens), 5)])
    assert (first.cached_tokens, second.cached_tokens) == (0, 96)


def test_a_block_counts_only_after_the_same_tokens_and_with_the_same_salt(make_engine):
    engine = make_engine()
    salted = [replace(after_shared(), cache_salt=salt) for salt in (None, "a", "b", "None", "a")]
    assert [run(engine, [one])[0].cached_tokens for one in salted] == [0, 0, 0, 0, 64]
    assert run(engine, [request(SHARED[16:], max_tokens=1)])[0].cached_tokens == 0


def test_it_stays_within_the_bound_and_keeps_what_is_in_use(make_engine):
    engine, held = make_engine(max_cached_tokens=250), []

    def watch(_):
        stats = engine.stats()
        held.append(stats.cached_tokens + stats.prefix_cache_tokens)

    for first in range(100, 108):
        engine.submit(request([first] * 40, max_tokens=3), watch)
        (output,) = run(engine, [after_shared()])
    assert output.cached_tokens == 64
    assert 150 < max(held) <= 250
    assert run(engine, [request([100] * 40, max_tokens=1)])[0].cached_tokens == 0
