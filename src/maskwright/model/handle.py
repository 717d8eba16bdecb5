"""Lets a caller wait for a submitted request's admission, or abort the request."""

from collections.abc import Callable
from concurrent.futures import Future

from maskwright.model.outputs import Admission


class Handle:
    """Returned by `Engine.submit`. Any thread may use it."""

    def __init__(self, admitted: Future[Admission], abort: Callable[[], None]) -> None:
        self.admitted = admitted
        """Resolves before the first update. If it raises, the request is refused and has none."""
        self._abort = abort

    def abort(self) -> None:
        """End the outputs that are not over, with the reason "abort". Safe at any time."""
        self._abort()
