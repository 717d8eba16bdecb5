"""Many rows in one call, and many threads on one constraint."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import fill_rows

import maskwright as mw

EOS = 256


def text(rng):
    return json.dumps({f"k{i}": [rng.random(), {"é": None}] for i in rng.sample(range(99), 4)})


def masks_along(matcher, tokens, size):
    mask = mw.allocate_bitmask(len(tokens) + 1, size)
    for row, token in enumerate(tokens):
        matcher.fill_bitmask(mask, row)
        assert matcher.accept(token)
    matcher.fill_bitmask(mask, len(tokens))
    return mask


@pytest.mark.parametrize("threads", [1, 3])
def test_draft_rows_are_those_of_plain_decoding(byte_vocabulary, threads):
    rng, compiled = random.Random(0), mw.Compiler(byte_vocabulary).compile(mw.JsonObject())
    mask, expected = mw.allocate_bitmask(500, 257), mw.allocate_bitmask(500, 257)
    jobs, counts = [], []
    for row in range(0, 500, 5):
        tokens, matcher = [*text(rng).encode(), EOS], compiled.matcher()
        at = rng.choice([rng.randrange(60), len(tokens) - 3])
        assert all(map(matcher.accept, tokens[:at]))
        drafts = tokens[at : at + 4]
        drafts[rng.randrange(3)] *= rng.choice([1, 1, -1])
        counts.append(next((i for i, token in enumerate(drafts) if token in (EOS, -abs(token))), 4))
        rows = masks_along(matcher.fork(), drafts[: counts[-1]], 257)
        expected[row : row + len(rows)] = rows
        jobs.append((matcher, row, drafts))
    for _ in range(2):  # The matchers end as they started.
        assert fill_rows(jobs, mask, threads) == counts
        assert np.array_equal(mask, expected)


def test_a_draft_that_leads_to_a_failure_is_cut(byte_vocabulary):
    matcher = mw.Compiler(byte_vocabulary).compile(mw.Regex("ab;")).matcher(b";")
    assert fill_rows([(matcher, 0, b"ab")], mw.allocate_bitmask(3, 257)) == [1]
    assert matcher.error is None


def test_bad_jobs_are_refused_before_any_row_is_filled(byte_vocabulary):
    matcher = mw.Compiler(byte_vocabulary).compile(mw.JsonObject()).matcher()
    mask = mw.allocate_bitmask(2, 257)
    with pytest.raises(IndexError, match="row 2"):
        fill_rows([(matcher, 0, []), (matcher, 2, [])], mask)
    assert (mask == -1).all()


def test_threads_share_a_compiler_while_every_cache_evicts(tangled_vocabulary, tangled_compiler):
    limits = mw.Limits(cache_bytes=400_000, constraint_cache_bytes=1, vocabulary_cache_bytes=9000)
    cramped, size = mw.Compiler(tangled_vocabulary, limits=limits), tangled_vocabulary.size

    def agrees(seed):
        constraint = mw.JsonSchema({"type": "object", "propertyNames": {"maxLength": 9 + seed % 5}})
        tokens = list(text(random.Random(seed)).encode())
        mask = mw.allocate_bitmask(len(tokens) + 1, size)
        fill_rows([(cramped.compile(constraint).matcher(), 0, tokens)], mask)
        expected = masks_along(tangled_compiler.compile(constraint).matcher(), tokens, size)
        return np.array_equal(mask, expected)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(20)))
    assert cramped.cache_info().misses > 5
