from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from time import sleep

import pytest

from maskwright.cache import Cache

KB = 1000
WAIT = 30  # Seconds. Only a deadlock reaches it.


@dataclass
class Value:
    nbytes: int


def put(cache, key, nbytes=10 * KB):
    return cache.get_or_build(key, 0, lambda _: Value(nbytes))


class SlowBuild:
    """A build that runs until the test lets it end."""

    def __init__(self, outcome):
        self.outcome, self.started, self.may_end = outcome, Event(), Event()

    def __call__(self, key):
        self.started.set()
        assert self.may_end.wait(WAIT)
        if isinstance(self.outcome, BaseException):
            raise self.outcome
        return self.outcome


def build_and_join(cache, pool, slow):
    """Two calls for one key: the second joins the first one's build, which then ends."""
    first = pool.submit(cache.get_or_build, "key", 0, slow)
    assert slow.started.wait(WAIT)
    second = pool.submit(put, cache, "key", 7)
    while cache.info().hits == 0:
        sleep(0.001)
    slow.may_end.set()
    return first, second


def test_counts_hits_and_misses():
    cache = Cache(100 * KB)
    assert cache.get("a") is None
    value = put(cache, "a")
    assert put(cache, "a") is value
    assert cache.get("a") is value
    info = cache.info()
    assert (info.hits, info.misses, info.entries) == (2, 1, 1)
    assert 10 * KB <= info.nbytes < 11 * KB


def test_evicts_the_least_recently_used():
    cache = Cache(35 * KB)
    for key in "abcad":
        put(cache, key)
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c", "d"]


def test_keys_count_towards_the_capacity():
    cache = Cache(35 * KB)
    for key in "abcd":
        cache.get_or_build(key, 10 * KB, lambda _: Value(0))
    assert cache.info().entries == 3


def test_an_oversized_value_is_returned_and_evicts_nothing():
    cache = Cache(35 * KB)
    put(cache, "small")
    assert put(cache, "huge", 36 * KB).nbytes == 36 * KB
    assert cache.get("huge") is None
    assert cache.get("small") is not None


def test_growth_is_noticed_in_a_value_that_is_never_asked_for_again():
    cache = Cache(50 * KB)
    grown = put(cache, "grown")
    put(cache, "hot")
    grown.nbytes = 45 * KB
    cache.get("hot")
    cache.get("hot")
    assert cache.info().entries == 1
    assert cache.get("grown") is None


def test_values_that_grow_once_handed_out_stay_within_the_capacity():
    cache, values = Cache(1000 * KB), {}
    for key in range(500):
        values[key] = put(cache, key, 0)
        values[key].nbytes = 10 * KB
    assert cache.info().entries <= 101


def test_a_slow_build_delays_no_other_key():
    cache, slow = Cache(100 * KB), SlowBuild(Value(1))
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(cache.get_or_build, "slow", 0, slow)
        assert slow.started.wait(WAIT)
        assert put(cache, "quick").nbytes == 10 * KB
        assert cache.get("slow") is None
        slow.may_end.set()
        assert future.result() is slow.outcome


@pytest.mark.parametrize("capacity", [0, 100 * KB])
def test_concurrent_calls_share_one_build(capacity):
    cache, slow = Cache(capacity), SlowBuild(Value(1))
    with ThreadPoolExecutor(2) as pool:
        first, second = build_and_join(cache, pool, slow)
    assert first.result() is second.result() is slow.outcome
    assert cache.info().misses == 1


def test_an_error_is_shared_but_not_kept():
    cache, slow = Cache(100 * KB), SlowBuild(ValueError("bad"))
    with ThreadPoolExecutor(2) as pool:
        first, second = build_and_join(cache, pool, slow)
    assert first.exception() is second.exception() is slow.outcome
    assert put(cache, "key", 3).nbytes == 3


def test_an_interrupted_build_is_taken_over():
    cache, slow = Cache(100 * KB), SlowBuild(KeyboardInterrupt())
    with ThreadPoolExecutor(2) as pool:
        first, second = build_and_join(cache, pool, slow)
    assert first.exception() is slow.outcome
    assert second.result().nbytes == 7
