"""`RemoteModel` sends each request to a server, and checks the answer."""

import asyncio
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

from maskwright.constraints import Constraint, JsonSchema
from maskwright.constraints.forms import as_constraint
from maskwright.constraints.kinds import needs_quote_source, with_quote_source
from maskwright.decoding import RequestError
from maskwright.decoding.rules import check_whole
from maskwright.errors import ConstraintError
from maskwright.model.checking import Check
from maskwright.model.handle import Handle
from maskwright.model.model import Model
from maskwright.model.outputs import Admission, Update
from maskwright.model.plans import WatchedRequest
from maskwright.model.request import Chat, Request, ServerUnavailableError
from maskwright.model.wording import own_text
from maskwright.remote.bodies import SERVER_DEFAULTS, body_of, lacking
from maskwright.remote.connection import Connection, Json
from maskwright.remote.dialects import BY_OWNER, MASKWRIGHT, OTHER, SGLANG, VLLM
from maskwright.remote.plugin_fields import for_plugin
from maskwright.remote.replies import ReplyReader, admission_of
from maskwright.remote.scoring import Scorer, check_scorable

_Work = Callable[["_Call"], Coroutine[Any, Any, None]]

_check_of = lru_cache(maxsize=4)(Check)

_QUOTED_WORD = "zq"


class RemoteModel(Model):
    """A model behind an OpenAI-compatible URL, such as `http://localhost:8000/v1`.

    `name` picks one of several models. `OPENAI_API_KEY` stands in for `api_key` only at OpenAI's
    own URL, or at `OPENAI_BASE_URL` if that is set. `timeout` is in seconds, for each request.
    """

    def __init__(
        self,
        url: str,
        *,
        name: str | None = None,
        api_key: str | None = None,
        max_concurrency: int = 64,
        max_retries: int = 4,
        timeout: float = 600.0,
    ) -> None:
        check_whole("max_concurrency", max_concurrency, 1)
        self._connection = connection = Connection(url, api_key, timeout, max_retries)
        self._close = weakref.finalize(self, connection.close)
        try:
            card = connection.start(_model_card(connection, name)).result()
        except BaseException:
            self._close()
            raise
        self.model_name = card["id"]
        self.max_model_len = card.get("max_model_len")
        self.has_chat_template = card.get("has_chat_template", True)
        self.sampling_defaults = dict(SERVER_DEFAULTS)
        self._dialect = BY_OWNER.get(card.get("owned_by", ""), OTHER)
        self._scorer = Scorer(connection, self._dialect, self.model_name)
        self._room = asyncio.Semaphore(max_concurrency)
        self._window = 2 * max_concurrency

    def submit(self, request: Request, on_update: Callable[[Update], None]) -> Handle:
        """See `Model`."""
        return self._start(request, self._work(request, streams=True), on_update)

    def check(self, request: Request) -> None:
        """See `Model`."""
        self._work(request, streams=False)

    def close(self) -> None:
        """Abort every request, and take no more."""
        self._close()

    @cached_property
    def enforces_quotes(self) -> bool:  # type: ignore[override]
        """vLLM and SGLang do so only with the plugin, which one short request shows."""
        if self._dialect not in (VLLM, SGLANG):
            return self._dialect is MASKWRIGHT
        quote = JsonSchema({"type": "string", "x-quote-from": _QUOTED_WORD})
        request = Request(Chat([{"role": "user", "content": "Hi"}]), describe=False, thinking=False)
        body = body_of(request, quote, self._dialect) | {"model": self.model_name, "max_tokens": 8}
        try:
            reply = self._connection.start(self._connection.post(_path(body), body)).result()
        except RequestError:
            return False
        return f'"{_QUOTED_WORD}"' in (reply["choices"][0]["message"]["content"] or "")

    def _submit_whole(self, request: Request, on_update: Callable[[Update], None]) -> Handle:
        # Ending a stream early costs its connection, which only a long answer is worth.
        streams = isinstance(request, WatchedRequest) and request.params.max_tokens is None
        return self._start(request, self._work(request, streams), on_update)

    def _start(self, request: Request, work: _Work, on_update: Callable[[Update], None]) -> Handle:
        call = _Call(request.params.n, on_update)
        self._connection.start(call.run(work, self._room))
        return Handle(call.admitted, partial(self._connection.call, call.abort))

    def _work(self, request: Request, streams: bool) -> _Work:
        """What to run on the connection's loop. What can be refused without it is raised here."""
        dialect, constraint = self._dialect, as_constraint(request.constraint)
        if request.score and dialect is not MASKWRIGHT:
            check_scorable(request, constraint, dialect)
            return partial(_score, self._scorer, request, constraint)
        if constraint is not None and needs_quote_source(constraint):
            if (text := own_text(request)) is None:
                raise lacking(dialect, "quote a prompt of token ids: give a source", "source")
            constraint = with_quote_source(constraint, text)
        sent = constraint
        if dialect is not MASKWRIGHT and constraint is not None:
            needed, sent = for_plugin(constraint)
            if needed and not self.enforces_quotes:
                raise lacking(dialect, f"enforce {needed}, which our plugin does", "constraint")
        body = body_of(request, sent, dialect) | {"model": self.model_name}
        if streams and request.params.prompt_logprobs is None:
            body["stream"] = True
        reader = ReplyReader(request, constraint, self._check(constraint))
        return partial(_complete, self._connection, body, reader)

    def _check(self, constraint: Constraint | None) -> Check | None:
        try:
            return None if constraint is None else _check_of(constraint)
        except ConstraintError:
            # One that names tokens needs the model's vocabulary, which our own server has.
            if self._dialect is MASKWRIGHT and not isinstance(constraint, JsonSchema):
                return None
            raise


class _Call:
    """One request on the connection's loop. Each of its outputs gets exactly one last update."""

    def __init__(self, n: int, on_update: Callable[[Update], None]) -> None:
        self.admitted: Future[Admission] = Future()
        self._on_update = on_update
        self._unfinished = set(range(n))
        self._task: asyncio.Task[Any] | None = None

    async def run(self, work: _Work, room: asyncio.Semaphore) -> None:
        self._task = asyncio.current_task()
        try:
            async with room:
                await work(self)
            if self._unfinished:
                raise ServerUnavailableError("the server's reply ended before its answer did")
        except asyncio.CancelledError:
            self.admitted.cancel()
            self._end(Update(0, finish_reason="abort"))
        except Exception as error:
            if not isinstance(error, RequestError | ServerUnavailableError):
                error = ServerUnavailableError(f"the server's reply cannot be read: {error!r}")
            if self.admitted.done():
                self._end(Update(0, finish_reason="error", error=str(error), is_engine_fault=True))
            else:
                self.admitted.set_exception(error)

    def deliver(self, admission: Admission, updates: list[Update]) -> None:
        if not self.admitted.done():
            self.admitted.set_result(admission)
        for update in updates:
            if update.index in self._unfinished:
                if update.finish_reason is not None:
                    self._unfinished.remove(update.index)
                self._on_update(update)

    def abort(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def _end(self, update: Update) -> None:
        self.deliver(Admission(0), [replace(update, index=at) for at in sorted(self._unfinished)])


async def _complete(connection: Connection, body: Json, reader: ReplyReader, call: _Call) -> None:
    if not body.get("stream"):
        reply = await connection.post(_path(body), body)
        return call.deliver(admission_of(reply), list(reader.updates(reply)))
    async with aclosing(connection.events(_path(body), body)) as chunks:
        async for chunk in chunks:
            call.deliver(admission_of(chunk), list(reader.updates(chunk)))


async def _score(
    scorer: Scorer, request: Request, constraint: Constraint | None, call: _Call
) -> None:
    call.deliver(Admission(0), [await scorer.score(request, constraint)])


def _path(body: Json) -> str:
    return "/chat/completions" if "messages" in body else "/completions"


async def _model_card(connection: Connection, name: str | None) -> Json:
    """The server's entry for the model."""
    listing = await connection.get("/models")
    if not (isinstance(listing, dict) and isinstance(listing.get("data"), list)):
        raise ServerUnavailableError(f"{connection.name}/models is no list of models")
    cards: list[Json] = listing["data"]
    for card in cards:
        if card["id"] == name or (name is None and len(cards) == 1):
            return card
    if name is not None and not any(card.get("owned_by") in BY_OWNER for card in cards):
        return {"id": name}  # A gateway may take names that it does not list.
    names = ", ".join(card["id"] for card in cards[:20]) or "no model"
    raise ValueError(f"{connection.name} serves {names}: give one as name")
