"""One line in the log for each HTTP request. No line holds a key, or any text from a request."""

import asyncio
import logging
import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from maskwright.server.errors import ApiError
from maskwright.server.events import Usage
from maskwright.server.metrics import Metrics

_log = logging.getLogger("maskwright.server")

_CLIENT_LEFT = 499
"""nginx's status for a client that disconnects before its reply starts."""

_POLLED = ("/health", "/metrics")


@dataclass
class Record:
    """What became of one HTTP request. Whatever serves it fills this in, and so the metrics too."""

    metrics: Metrics
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    arrival: float = field(default_factory=time.monotonic)
    status: int = _CLIENT_LEFT
    usage: Usage | None = None
    warnings: int = 0
    compile_seconds: float | None = None
    first_token_seconds: float | None = None
    finishes: set[str] = field(default_factory=set)
    _last_token: dict[int, float] = field(default_factory=dict)
    """By output, when its newest tokens came."""

    def compiled(self, seconds: float) -> None:
        """One of the request's constraints is ready, after this long."""
        self.compile_seconds = max(seconds, self.compile_seconds or 0)
        self.metrics.compile.observe(seconds)

    def stepped(self, output: int, now: float) -> None:
        """An output has new tokens."""
        if output in self._last_token:
            self.metrics.between_tokens.observe(now - self._last_token[output])
        elif self.first_token_seconds is None:
            self.first_token_seconds = now - self.arrival
            self.metrics.first_token.observe(self.first_token_seconds)
        self._last_token[output] = now

    def finished(self, reason: str) -> None:
        """An output has ended, for one of `FINISH_REASONS`."""
        self.finishes.add(reason)
        self.metrics.outputs.labels(reason).inc()


class RequestLog:
    """Gives each request its `Record`, in its state, and logs and counts the request at its end."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Collection[str]) -> None:
        self._app = app
        self._metrics = metrics
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        record = Record(self._metrics)
        scope["state"] = {"record": record}

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                record.status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["x-request-id"] = headers["request-id"] = record.id  # OpenAI's, Anthropic's
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except asyncio.CancelledError:  # The process is ending, and uvicorn would answer 500.
            if record.status == _CLIENT_LEFT:
                await ApiError.shutting_down().response(scope)(scope, receive, send_with_id)
        finally:
            self._report(scope, record)

    def _report(self, scope: Scope, record: Record) -> None:
        # A path can hold anything, so only the pattern of its route is shown.
        path = scope["path"]
        route = path if path in self._routes else getattr(scope.get("route"), "path", "other")
        seconds = time.monotonic() - record.arrival
        self._metrics.requests.labels(route, record.status).inc()
        if record.usage is not None:
            self._metrics.request.observe(seconds)

        usage, client = record.usage, scope["state"].get("client")
        fields = {
            "id": record.id,
            "route": route,
            "status": record.status,
            "client": client and client.number,
            "prompt_tokens": usage and usage.prompt_tokens,
            "cached_tokens": usage and usage.cached_tokens,
            "output_tokens": usage and usage.output_tokens,
            "finish": ",".join(sorted(record.finishes)) or None,
            "warnings": record.warnings or None,
            "compile_ms": _milliseconds(record.compile_seconds),
            "first_token_ms": _milliseconds(record.first_token_seconds),
            "total_ms": _milliseconds(seconds),
        }
        line = " ".join(f"{name}={value}" for name, value in fields.items() if value is not None)
        _log.log(_level(route, record), line)


def _level(route: str, record: Record) -> int:
    if record.status >= 500:
        return logging.ERROR
    if record.status >= 400 or "error" in record.finishes:
        return logging.WARNING
    return logging.DEBUG if route in _POLLED else logging.INFO


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 1)
