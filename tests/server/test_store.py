"""The store of responses stays within its bound."""

import pytest

from maskwright.server.errors import ApiError
from maskwright.server.store import ResponseStore, StoreMemory


def add(store, name, size=1000):
    store.add({"id": name, "output": [{"id": f"item-{name}"}]}, [{"content": "." * size}])


def test_the_least_recently_used_response_goes_with_its_items():
    store = ResponseStore(StoreMemory(max_bytes=4000))
    add(store, "a")
    add(store, "b")
    assert store.history("a") == [{"content": "." * 1000}, {"id": "item-a"}]
    add(store, "c")
    add(store, "too large for the store, so it pushes nothing out", size=4000)
    assert [store.item(f"item-{name}", "input")["id"] for name in "ac"] == ["item-a", "item-c"]
    for look_up in (lambda: store.response("b"), lambda: store.item("item-b", "input")):
        with pytest.raises(ApiError, match="not found"):
            look_up()

    store.delete("a")
    store.delete("c")
    assert store.nbytes == 0


def test_a_busy_client_pushes_out_only_its_own_responses():
    memory = StoreMemory(max_bytes=8000)
    quiet, busy = ResponseStore(memory), ResponseStore(memory)
    add(quiet, "old")
    for number in range(20):
        add(busy, f"new {number}")
    assert quiet.response("old") and busy.response("new 19")
    assert quiet.nbytes < busy.nbytes and memory.nbytes <= 8000
