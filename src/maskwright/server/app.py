"""The routes, and the status that each kind of failure gets."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from maskwright.engine import Engine, EngineClosedError, QueueFullError, RequestError
from maskwright.server import playground
from maskwright.server.chat import ChatJob
from maskwright.server.completions import CompletionJob
from maskwright.server.config import ServerConfig
from maskwright.server.errors import ApiError
from maskwright.server.guards import ClientGuard, KeyGuard
from maskwright.server.metrics import registry_for
from maskwright.server.prompts import ChatTemplate
from maskwright.server.replies import Job, respond
from maskwright.server.wire import Body, ChatBody, CompletionBody, read_body
from maskwright.tools.formats import format_named


def create_app(engine: Engine, config: ServerConfig) -> ASGIApp:
    """The whole HTTP application, over an engine that the caller closes."""
    app = FastAPI(openapi_url=None)
    model = config.served_model_name or engine.model_name
    template = ChatTemplate(engine, format_named(config.tool_call_parser, engine.vocabulary))
    registry = registry_for(engine)
    card = {
        "id": model,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "maskwright",
        "max_model_len": engine.max_model_len,
    }

    def check_model(name: str | None) -> None:
        if name and name != model:
            message = f'the model "{name}" does not exist; this server has "{model}"'
            raise ApiError(message, "model", status=HTTPStatus.NOT_FOUND)

    async def generate(request: Request, kind: type[Body], job: Callable[[Body], Job]) -> Response:
        raw = await request.body()

        def prepare() -> Job:
            body = read_body(raw, kind)
            check_model(body.model)
            return job(body)

        return await respond(engine, await run_in_threadpool(prepare), model)

    @app.post("/v1/chat/completions")
    async def chat(request: Request) -> Response:
        return await generate(request, ChatBody, lambda b: ChatJob(b, engine, template, config))

    @app.post("/v1/completions")
    async def complete(request: Request) -> Response:
        return await generate(request, CompletionBody, lambda b: CompletionJob(b, engine, config))

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card]}

    @app.get("/v1/models/{name:path}")
    async def one_model(name: str) -> dict[str, Any]:
        check_model(name)
        return card

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        return Response()

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    async def page() -> Response:
        return playground.page()

    # Only what reaches the handler for `Exception` is logged.
    for failure in (
        ApiError,
        RequestError,
        QueueFullError,
        EngineClosedError,
        HTTPException,
        Exception,
    ):
        app.add_exception_handler(failure, _error_response)

    guarded: ASGIApp = ClientGuard(app, config.max_body_bytes)
    return guarded if config.api_key is None else KeyGuard(guarded, config.api_key)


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
        case HTTPException():
            reply = ApiError(
                f"{request.method} {request.url.path}: {error.detail.lower()}",
                status=HTTPStatus(error.status_code),
                headers=dict(error.headers or {}),
            )
        case _:
            message = "the server failed on this request; its log has the cause"
            reply = ApiError(message, status=HTTPStatus.INTERNAL_SERVER_ERROR)
    return reply.response()
