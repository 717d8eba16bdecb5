"""What every HTTP request passes through before its route: the key, the size limit, the client."""

import asyncio
import hmac
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from maskwright.server import playground
from maskwright.server.errors import ApiError

_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class KeyGuard:
    """Answers 401 on every path but `/health`, unless the request carries the key."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app = app
        self._key = key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._handler(scope)(scope, receive, send)

    def _handler(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        keys = (token if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
        has_key = any(hmac.compare_digest(key.strip().encode("latin-1"), self._key) for key in keys)
        if scope["path"] == "/health" or has_key:
            return self._app
        if scope["path"] == "/" and "text/html" in headers.get("accept", ""):
            # A browser cannot send the key for a page. This one is static, and asks for it.
            return playground.page(HTTPStatus.UNAUTHORIZED, _CHALLENGE)
        return ApiError(
            "the API key is missing or wrong; send Authorization: Bearer KEY, or x-api-key: KEY",
            status=HTTPStatus.UNAUTHORIZED,
            headers=_CHALLENGE,
        ).response(scope)


class ClientGuard:
    """Reads a body of bounded size, then runs the route for as long as its client stays."""

    def __init__(self, app: ASGIApp, max_body_bytes: int) -> None:
        self._app = app
        self._max_body_bytes = max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await self._read_body(scope, receive)
        except ApiError as error:
            await error.response(scope)(scope, receive, send)
            return
        if body is None:
            return
        replay: asyncio.Queue[Message] = asyncio.Queue()
        replay.put_nowait({"type": "http.request", "body": body})
        route = asyncio.ensure_future(self._app(scope, replay.get, send))
        disconnect = asyncio.ensure_future(receive())  # After the body, nothing else can come.
        try:
            await asyncio.wait((route, disconnect), return_when=asyncio.FIRST_COMPLETED)
        finally:
            disconnect.cancel()
            route.cancel()
        await asyncio.wait((route,))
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
