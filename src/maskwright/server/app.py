"""The HTTP application: its routes, its guards, and the status that each kind of failure gets."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timezone
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp

from maskwright.engine import Engine, EngineClosedError, QueueFullError, RequestError
from maskwright.server import playground
from maskwright.server.clients import Client
from maskwright.server.config import ServerConfig
from maskwright.server.errors import ApiError, speaks_anthropic
from maskwright.server.guards import ClientGuard, KeyGuard
from maskwright.server.metrics import Metrics
from maskwright.server.request import Json
from maskwright.server.request_log import RequestLog
from maskwright.server.routes import add_wire_routes
from maskwright.server.service import Service
from maskwright.server.store import ResponseStore, StoreMemory


def create_app(engine: Engine, config: ServerConfig, drained: asyncio.Event) -> ASGIApp:
    """The whole HTTP application. To end its requests, set `drained` and close the engine."""
    app = FastAPI(openapi_url=None)
    service = Service(engine, config)
    memory = StoreMemory(config.max_stored_bytes)
    metrics = Metrics(engine, memory)
    started = datetime.now(timezone.utc)
    add_wire_routes(app, service)

    def card(request: Request) -> Json:
        if speaks_anthropic(request.scope):
            return {
                "id": service.model,
                "type": "model",
                "display_name": service.model,
                "created_at": started.isoformat(),
                "lifecycle": "active",
                "max_input_tokens": engine.max_model_len,
            }
        return {
            "id": service.model,
            "object": "model",
            "created": int(started.timestamp()),
            "owned_by": "maskwright",
            "max_model_len": engine.max_model_len,
            "has_chat_template": engine.has_chat_template,
        }

    @app.get("/v1/models")
    async def models(request: Request) -> Json:
        return {"object": "list", "data": [card(request)], "has_more": False}

    @app.get("/v1/models/{name:path}")
    async def one_model(name: str, request: Request) -> Json:
        service.check_model(name)
        return card(request)

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        return Response()

    @app.get("/metrics")
    def scrape() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    async def page() -> Response:
        return playground.page()

    # Only what reaches the handler for `Exception` is logged.
    for failure in (
        ApiError,
        RequestError,
        QueueFullError,
        EngineClosedError,
        RecursionError,
        HTTPException,
        Exception,
    ):
        app.add_exception_handler(failure, _error_response)

    keys: Sequence[str | None] = config.api_keys or [None]
    clients = {key: Client(n, ResponseStore(memory)) for n, key in enumerate(keys, 1)}
    guarded = KeyGuard(ClientGuard(app, config.max_body_bytes, drained), clients)
    return RequestLog(guarded, metrics, {r.path for r in app.routes if isinstance(r, Route)})


async def _error_response(request: Request, error: Exception) -> Response:
    match error:
        case ApiError():
            reply = error
        case RequestError():
            reply = ApiError(str(error), error.param)
        case QueueFullError():
            retry = {"Retry-After": "1"}
            reply = ApiError(str(error), status=HTTPStatus.TOO_MANY_REQUESTS, headers=retry)
        case EngineClosedError():
            reply = ApiError.shutting_down()
        case RecursionError():  # Only a client's JSON is deep enough.
            reply = ApiError("the request body nests too deeply")
        case HTTPException():
            reply = ApiError(
                f"{request.method} {request.url.path}: {error.detail.lower()}",
                status=HTTPStatus(error.status_code),
                headers=dict(error.headers or {}),
            )
        case _:
            message = "the server failed on this request; its log has the cause"
            reply = ApiError(message, status=HTTPStatus.INTERNAL_SERVER_ERROR)
    return reply.response(request.scope)
