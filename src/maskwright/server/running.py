"""Runs the application under uvicorn, and drains it on a signal."""

import asyncio
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from maskwright.decoding.lead_in import spaced_tokens
from maskwright.engine import Engine
from maskwright.server.app import create_app
from maskwright.server.config import ServerConfig

_FAREWELL_SECONDS = 5
"""After the drain, how long aborted requests have to tell their clients."""


def run(engine: Engine, config: ServerConfig, listener: socket.socket) -> None:
    """Returns after SIGTERM, and raises `KeyboardInterrupt` after Ctrl-C."""
    # The first constrained completion would build this table, and stall every stream meanwhile.
    spaced_tokens(engine.vocabulary)
    server = _Server(engine, config)
    if config.on_loaded is not None:
        config.on_loaded()
    with _sigterm_handled_by(server):
        server.run([listener])


@contextmanager
def _sigterm_handled_by(server: uvicorn.Server) -> Iterator[None]:
    """Once it has drained, uvicorn raises the signal again, which would kill the process."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, server.handle_exit)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


class _Server(uvicorn.Server):
    def __init__(self, engine: Engine, config: ServerConfig) -> None:
        self._drained = asyncio.Event()
        super().__init__(
            uvicorn.Config(
                create_app(engine, config, self._drained),
                lifespan="off",
                ws="none",
                log_level="warning",
                timeout_keep_alive=75,  # Past clients' own, so that they close first.
                timeout_graceful_shutdown=int(min(config.drain_seconds, 1e9)) + _FAREWELL_SECONDS,
            )
        )
        self._engine = engine
        self._settings = config

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        model = self._settings.served_model_name or self._engine.model_name
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            print(f"Serving {model} on http://{address}", file=sys.stderr, flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        deadline = asyncio.create_task(self._abort_after(self._settings.drain_seconds))
        try:
            await super().shutdown(sockets)
        finally:
            deadline.cancel()

    async def _abort_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        self._drained.set()
        await asyncio.to_thread(self._engine.close)
