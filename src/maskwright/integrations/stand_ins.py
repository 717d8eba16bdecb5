"""Puts a function in the place of a host object's method, for one call of the host only."""

import functools
import sys
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from maskwright.integrations.processors import state_in


class StandIn:
    """Takes the place of one object's method, for some of a host's calls and while they last."""

    _lock = threading.RLock()

    def __init__(self, owner: Any, name: str) -> None:
        self._own, self._original = vars(owner).get(name), getattr(owner, name)
        functools.update_wrapper(self, self._original, updated=())
        self._owner, self._name = owner, name
        self._replacements: dict[int, Callable[..., Any]] = {}

    @classmethod
    def during(cls, call: FrameType, owner: Any, name: str, method: Callable[..., Any]) -> None:
        """From inside `call`, `owner.name(...)` is then `method(original, ...)`."""
        with cls._lock:
            if not isinstance(stand_in := vars(owner).get(name), cls):
                stand_in = vars(owner)[name] = cls(owner, name)
            stand_in._replacements[id(call)] = method
        weakref.finalize(state_in(call, method, _Lifetime), stand_in._leave, id(call))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if method := self._replacements.get(id(frame)):
                try:
                    return method(self._original, *args, **kwargs)
                except BaseException:  # Its traceback would keep the call alive.
                    self._leave(id(frame))
                    raise
            frame = frame.f_back
        return self._original(*args, **kwargs)

    def _leave(self, call: int) -> None:
        with self._lock:
            self._replacements.pop(call, None)
            if not self._replacements and vars(self._owner).get(self._name) is self:
                del vars(self._owner)[self._name]
                if self._own is not None:
                    vars(self._owner)[self._name] = self._own


class _Lifetime:
    """Kept among a call's variables, so that it is freed with them."""
