"""What every HTTP request passes through before its route: the key, the size limit, the client."""

import asyncio
import hmac
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from maskwright.server import playground
from maskwright.server.clients import Client
from maskwright.server.errors import ApiError

_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class KeyGuard:
    """Puts the key's `Client` in the request's state, or answers 401 on every path but `/health`.

    A server that has no keys passes its one client under the key None.
    """

    def __init__(self, app: ASGIApp, clients: Mapping[str | None, Client]) -> None:
        self._app = app
        self._anyone = clients.get(None)
        self._clients = {key.encode(): client for key, client in clients.items() if key}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._handler(scope)(scope, receive, send)

    def _handler(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        client = scope["state"]["client"] = self._anyone or self._client(headers)
        if client is not None or scope["path"] == "/health":
            return self._app
        if scope["path"] == "/" and "text/html" in headers.get("accept", ""):
            # A browser cannot send the key for a page. This one is static, and asks for it.
            return playground.page(HTTPStatus.UNAUTHORIZED, _CHALLENGE)
        return ApiError(
            "the API key is missing or wrong; send Authorization: Bearer KEY, or x-api-key: KEY",
            status=HTTPStatus.UNAUTHORIZED,
            headers=_CHALLENGE,
        ).response(scope)

    def _client(self, headers: Headers) -> Client | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        for sent in (token if scheme.lower() == "bearer" else "", headers.get("x-api-key", "")):
            for key, client in self._clients.items():
                if hmac.compare_digest(sent.strip().encode("latin-1"), key):
                    return client
        return None


class ClientGuard:
    """Reads a body of bounded size, then runs the route for as long as its client stays.

    `drained` is set when a server that is shutting down stops waiting for its requests.
    """

    def __init__(self, app: ASGIApp, max_body_bytes: int, drained: asyncio.Event) -> None:
        self._app = app
        self._max_body_bytes = max_body_bytes
        self._drained = drained

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = asyncio.ensure_future(self._read_body(scope, receive))
        await _race(upload, asyncio.ensure_future(self._drained.wait()))
        try:
            if upload.cancelled():
                raise ApiError.shutting_down()
            body = upload.result()
        except ApiError as error:
            await error.response(scope)(scope, receive, send)
            return
        if body is None:
            return
        replay: asyncio.Queue[Message] = asyncio.Queue()
        replay.put_nowait({"type": "http.request", "body": body})
        route = asyncio.ensure_future(self._app(scope, replay.get, send))
        await _race(route, asyncio.ensure_future(receive()))  # Only a disconnect can still come.
        if not route.cancelled():
            route.result()

    async def _read_body(self, scope: Scope, receive: Receive) -> bytes | None:
        """None if the client leaves first."""
        self._check_size(int(Headers(scope=scope).get("content-length", 0)))
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            self._check_size(len(body))
            if not message.get("more_body"):
                return bytes(body)
        return None

    def _check_size(self, size: int) -> None:
        if size > self._max_body_bytes:
            raise ApiError(
                f"the request body is over this server's limit of {self._max_body_bytes:,} bytes",
                status=HTTPStatus(413),
            )


async def _race(work: asyncio.Future[Any], interruption: asyncio.Future[Any]) -> None:
    """Returns when the work is over. It is cancelled if the interruption comes first."""
    try:
        await asyncio.wait((work, interruption), return_when=asyncio.FIRST_COMPLETED)
    finally:
        interruption.cancel()
        work.cancel()
    await asyncio.wait((work,))
