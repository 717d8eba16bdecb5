"""Lets objects recover from `fork()`, which copies their locks but none of the other threads."""

import os
from typing import Protocol
from weakref import WeakSet


class _Resettable(Protocol):
    def _after_fork(self) -> None: ...


_objects: WeakSet[_Resettable] = WeakSet()


def reset_after_fork(owner: _Resettable) -> None:
    """Have each forked child call `owner._after_fork()`, for as long as the owner lives."""
    _objects.add(owner)


def _reset_all() -> None:
    for owner in list(_objects):
        owner._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
