"""The routes that read a body. Each joins a wire's reader and its writer to the service."""

from asyncio import wrap_future
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool

from maskwright.compiler.workers import Workers
from maskwright.engine import RequestError
from maskwright.server.errors import ApiError
from maskwright.server.events import Reply, enforcement
from maskwright.server.extraction import ExtractionRun
from maskwright.server.generation import Generation
from maskwright.server.replies import Run, Writer, completed, json_response, respond
from maskwright.server.request import Json, NeutralRequest, Structure
from maskwright.server.service import Service
from maskwright.server.wires import tokenize
from maskwright.server.wires.bodies import B, Body, read_body
from maskwright.server.wires.chat_reader import ChatBody, read_chat
from maskwright.server.wires.chat_writer import ChatWriter
from maskwright.server.wires.completions import CompletionBody, CompletionWriter, read_completion
from maskwright.server.wires.decisions import DecisionsBody, read_decisions, write_decisions
from maskwright.server.wires.messages_reader import CountTokensBody, MessagesBody, read_messages
from maskwright.server.wires.messages_writer import MessagesWriter
from maskwright.server.wires.responses_reader import ResponsesBody, read_responses
from maskwright.server.wires.responses_writer import ResponsesWriter
from maskwright.server.wires.warnings import with_warnings

R = TypeVar("R", bound=NeutralRequest)

_LARGE_BODY = 256 << 10
"""From this many bytes on, a body is read in a worker process. Parsing holds the GIL, which the
engine's thread needs, so on a thread it would be a gap in every stream.
"""


def add_wire_routes(app: FastAPI, service: Service) -> None:
    """Add the routes of all the wires. They need a `client` and a `record` in a request's state."""
    workers = Workers(size=2)  # They start on demand, and end with the application.

    async def read(
        http: Request, kind: type[B], reader: Callable[[B, Structure], R]
    ) -> tuple[B, R]:
        raw = await http.body()
        job = partial(with_warnings, read_body, raw, kind)
        if len(raw) < _LARGE_BODY:
            (body, structure), warnings = await run_in_threadpool(job)
        else:
            (body, structure), warnings = await wrap_future(workers.submit(job))
        service.check_model(body.model)
        request, more = await run_in_threadpool(with_warnings, reader, body, structure)
        salt = http.state.client.cache_salt(request.cache_salt)
        return body, replace(request, cache_salt=salt, warnings=warnings + more)

    async def new_run(http: Request, request: NeutralRequest) -> Run:
        if request.structure.extraction is not None:
            return ExtractionRun(service, request, http.state.record)
        plan = await run_in_threadpool(service.plan, request)
        return Generation(service, plan, http.state.record)

    async def generate(
        http: Request, body: Body, request: NeutralRequest, new_writer: Callable[[Reply], Writer]
    ) -> Response:
        with _in_the_wires_words(request):
            return await respond(await new_run(http, request), new_writer, stream=body.stream)

    async def count(request: NeutralRequest) -> Json:
        tokens = await run_in_threadpool(service.tokenize, request)
        return {"input_tokens": len(tokens), **enforcement(None, request.warnings)}

    async def convert(http: Request, function: Callable[[bytes, Service], Json]) -> Response:
        raw = await http.body()
        reply, warnings = await run_in_threadpool(with_warnings, function, raw, service)
        return json_response(reply | enforcement(None, warnings))

    @app.post("/v1/chat/completions")
    async def chat(http: Request) -> Response:
        body, request = await read(http, ChatBody, read_chat)
        return await generate(http, body, request, partial(ChatWriter, body))

    @app.post("/v1/completions")
    async def completions(http: Request) -> Response:
        body, request = await read(http, CompletionBody, read_completion)
        new_writer = partial(CompletionWriter, body, service.engine.vocabulary)
        return await generate(http, body, request, new_writer)

    @app.post("/v1/responses")
    async def responses(http: Request) -> Response:
        client = http.state.client
        body, request = await read(http, ResponsesBody, partial(read_responses, client=client))
        return await generate(http, body, request, partial(ResponsesWriter, request, client))

    @app.post("/v1/responses/input_tokens")
    async def count_input_tokens(http: Request) -> Response:
        reader = partial(read_responses, client=http.state.client)
        _, request = await read(http, ResponsesBody, reader)
        return json_response({"object": "response.input_tokens", **await count(request)})

    @app.get("/v1/responses/{id}")
    def stored_response(id: str, http: Request) -> Response:
        if http.query_params.get("stream") == "true":
            raise ApiError("a stored response cannot be streamed", "stream")
        return json_response(http.state.client.store.response(id))

    @app.delete("/v1/responses/{id}")
    def delete_response(id: str, http: Request) -> Response:
        http.state.client.store.delete(id)
        return json_response({"id": id, "object": "response", "deleted": True})

    @app.post("/v1/messages")
    async def messages(http: Request) -> Response:
        client = http.state.client
        body, request = await read(http, MessagesBody, partial(read_messages, client=client))
        return await generate(http, body, request, partial(MessagesWriter, body, client))

    @app.post("/v1/messages/count_tokens")
    async def count_tokens(http: Request) -> Response:
        reader = partial(read_messages, client=http.state.client)
        _, request = await read(http, CountTokensBody, reader)
        return json_response(await count(request))

    @app.post("/v1/decisions")
    async def decisions(http: Request) -> Response:
        reader = partial(read_decisions, client=http.state.client)
        body, request = await read(http, DecisionsBody, reader)
        with _in_the_wires_words(request):
            reply, deltas = await completed(await new_run(http, request))
        return json_response(await run_in_threadpool(write_decisions, body, reply, deltas))

    @app.post("/tokenize")
    async def tokens_of_text(http: Request) -> Response:
        return await convert(http, tokenize.tokenize)

    @app.post("/detokenize")
    async def text_of_tokens(http: Request) -> Response:
        return await convert(http, tokenize.detokenize)

    @app.get("/tokenizer_info")
    async def tokenizer_info() -> Response:
        return json_response(tokenize.tokenizer_info(service))


@contextmanager
def _in_the_wires_words(request: NeutralRequest) -> Iterator[None]:
    """Gives an error from the engine the name that its field has on this wire."""
    try:
        yield
    except RequestError as error:
        param = error.param and request.field_names.get(error.param, error.param)
        raise ApiError(str(error), param) from None
