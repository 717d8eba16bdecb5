"""The routes that read a body. Each joins a wire's reader and its writer to the service."""

from asyncio import wrap_future
from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from maskwright.compiler.workers import Workers
from maskwright.engine import RequestError
from maskwright.server.errors import ApiError
from maskwright.server.events import Reply
from maskwright.server.generation import Generation
from maskwright.server.replies import Writer, json_response, respond
from maskwright.server.request import NeutralRequest, Structure
from maskwright.server.service import Service
from maskwright.server.store import ResponseStore
from maskwright.server.wires import tokenize
from maskwright.server.wires.bodies import B, Body, read_body
from maskwright.server.wires.chat_reader import ChatBody, read_chat
from maskwright.server.wires.chat_writer import ChatWriter
from maskwright.server.wires.completions import CompletionBody, CompletionWriter, read_completion
from maskwright.server.wires.messages_reader import CountTokensBody, MessagesBody, read_messages
from maskwright.server.wires.messages_writer import MessagesWriter
from maskwright.server.wires.responses_reader import ResponsesBody, read_responses
from maskwright.server.wires.responses_writer import ResponsesWriter

_LARGE_BODY = 256 << 10
"""From this many bytes on, a body is read in a worker process. Parsing holds the GIL, which the
engine's thread needs, so on a thread it would be a gap in every stream.
"""


def wire_routes(service: Service, store: ResponseStore) -> APIRouter:
    """The routes of all the wires."""
    router = APIRouter()
    workers = Workers(size=2)  # They start on demand, and end with the router.

    async def read(http: Request, kind: type[B]) -> tuple[B, Structure]:
        raw = await http.body()
        if len(raw) < _LARGE_BODY:
            body, structure = await run_in_threadpool(read_body, raw, kind)
        else:
            body, structure = await wrap_future(workers.submit(read_body, raw, kind))
        service.check_model(body.model)
        return body, structure

    async def generate(
        body: Body, request: NeutralRequest, new_writer: Callable[[Reply], Writer]
    ) -> Response:
        try:
            plan = await run_in_threadpool(service.plan, request)
            return await respond(Generation(service, plan), new_writer, stream=body.stream)
        except RequestError as error:
            param = error.param and request.field_names.get(error.param, error.param)
            raise ApiError(str(error), param) from None

    @router.post("/v1/chat/completions")
    async def chat(http: Request) -> Response:
        body, structure = await read(http, ChatBody)
        request = await run_in_threadpool(read_chat, body, structure)
        return await generate(body, request, partial(ChatWriter, body))

    @router.post("/v1/completions")
    async def completions(http: Request) -> Response:
        body, structure = await read(http, CompletionBody)
        new_writer = partial(CompletionWriter, body, service.engine.vocabulary)
        return await generate(body, read_completion(body, structure), new_writer)

    @router.post("/v1/responses")
    async def responses(http: Request) -> Response:
        body, structure = await read(http, ResponsesBody)
        request = await run_in_threadpool(read_responses, body, structure, store)
        return await generate(body, request.neutral, partial(ResponsesWriter, request, store))

    @router.post("/v1/responses/input_tokens")
    async def count_input_tokens(http: Request) -> Response:
        body, structure = await read(http, ResponsesBody)
        request = await run_in_threadpool(read_responses, body, structure, store)
        tokens = await run_in_threadpool(service.tokenize, request.neutral)
        return json_response({"object": "response.input_tokens", "input_tokens": len(tokens)})

    @router.get("/v1/responses/{id}")
    def stored_response(id: str, http: Request) -> Response:
        if http.query_params.get("stream") == "true":
            raise ApiError("a stored response cannot be streamed", "stream")
        return json_response(store.response(id))

    @router.delete("/v1/responses/{id}")
    def delete_response(id: str) -> Response:
        store.delete(id)
        return json_response({"id": id, "object": "response", "deleted": True})

    @router.post("/v1/messages")
    async def messages(http: Request) -> Response:
        body, structure = await read(http, MessagesBody)
        request = await run_in_threadpool(read_messages, body, structure)
        return await generate(body, request, MessagesWriter)

    @router.post("/v1/messages/count_tokens")
    async def count_tokens(http: Request) -> Response:
        request = await run_in_threadpool(read_messages, *await read(http, CountTokensBody))
        tokens = await run_in_threadpool(service.tokenize, request)
        return json_response({"input_tokens": len(tokens)})

    @router.post("/tokenize")
    async def tokens_of_text(http: Request) -> Response:
        return json_response(await run_in_threadpool(tokenize.tokenize, await http.body(), service))

    @router.post("/detokenize")
    async def text_of_tokens(http: Request) -> Response:
        raw = await http.body()
        return json_response(await run_in_threadpool(tokenize.detokenize, raw, service))

    @router.get("/tokenizer_info")
    async def tokenizer_info() -> Response:
        return json_response(tokenize.tokenizer_info(service))

    return router
