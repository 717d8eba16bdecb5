"""Serves `"extract": true`: the engine's many requests for one text, as one output."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from dataclasses import asdict, replace
from http import HTTPStatus
from threading import Lock
from weakref import WeakSet

from maskwright.compiler.futures import in_thread, pending, settle
from maskwright.engine import Admission, EngineClosedError, Handle, Request, SamplingParams, Update
from maskwright.errors import ConstraintError
from maskwright.model.extraction import Extraction
from maskwright.model.plans import run
from maskwright.server.errors import ApiError
from maskwright.server.events import Delta, Finish, Reply, Text, Usage
from maskwright.server.request import Conversation, NeutralRequest
from maskwright.server.request_log import Record
from maskwright.server.service import Service

_PARAM = "structured_outputs.extract"
_PARAMS = SamplingParams(temperature=0)


class ExtractionRun:
    """Has the methods of a `Generation`. All the work is done by the time that `start` returns."""

    def __init__(self, service: Service, request: NeutralRequest, record: Record) -> None:
        self._service = service
        self._request = request
        self._record = record
        self._text, self._instruction = _text_and_instruction(request)
        self._usage = Usage(prompt_tokens=0)
        self._handles: WeakSet[Handle] = WeakSet()
        """Those of the requests that are still in the engine."""
        self._lock = Lock()
        self._is_aborted = False
        self._is_over = False
        self._result = Extraction()

    async def start(self) -> Reply:
        """Raises what refused the form or the text, and a 422 if the text cannot fill the form."""
        self._record.usage = self._usage
        done = pending()
        # This can take minutes, for which it must not hold one of the threads that routes share.
        in_thread(lambda: settle(done, self._extract))
        try:
            self._result = result = await asyncio.wrap_future(done)
        except ConstraintError as error:
            raise ApiError.of_constraint(error, self._request.structure.param) from None
        self._is_over = True
        self._record.finished("stop" if result.error is None else "error")
        if result.error is not None:
            raise ApiError(result.error, _PARAM, status=HTTPStatus(422))
        names = {"report_overruled": "return_token_details", **self._request.field_names}
        unused = (
            f"{names.get(name, name)}: this is ignored, since an extraction is not sampled"
            for name, value in self._request.sampling.items()
            if value != getattr(_PARAMS, name)
        )
        warnings = [*self._request.warnings, *unused, *result.warnings]
        self._record.warnings = len(warnings)
        return Reply(
            id=self._record.id,
            model=self._service.model,
            prompts=[()],
            params=_PARAMS,
            backend=None,
            warnings=warnings,
            usage=self._usage,
        )

    async def deltas(self) -> AsyncIterator[Delta]:
        """The one delta."""
        fields = {pointer: asdict(field) for pointer, field in self._result.fields.items()}
        text = json.dumps(self._result.data, ensure_ascii=False)
        yield Delta(0, [Text(text)], finish=Finish("stop", is_complete=True, fields=fields))

    def abort(self) -> None:
        """Stops whatever is still running."""
        if not (self._is_over or self._is_aborted):
            self._record.finished("abort")
        self._is_aborted = True
        with self._lock:
            for handle in self._handles:
                handle.abort()

    def _extract(self) -> Extraction:
        engine, structure = self._service.engine, self._request.structure
        options = {**(structure.extraction or {}), "instruction": self._instruction}
        plan = engine.extractor(structure.constraint, **options).plan(self._text)
        ((_, result),) = run(self._submit, [plan], engine.config.max_num_seqs)
        if isinstance(result, Exception):
            raise result
        return result

    def _submit(self, request: Request, on_update: Callable[[Update], None]) -> Handle:
        def counted(update: Update) -> None:
            self._usage.output_tokens += len(update.tokens)
            if update.finish_reason is not None:
                self._usage.cached_tokens += update.cached_tokens
            on_update(update)

        def admitted(admission: Future[Admission]) -> None:
            if not admission.cancelled() and admission.exception() is None:
                self._usage.prompt_tokens += admission.result().prompt_tokens

        salt, backend = self._request.cache_salt, self._request.structure.backend
        request = replace(request, cache_salt=salt, backend=backend, group=self)
        handle = self._service.engine.submit(request, counted)
        handle.admitted.add_done_callback(admitted)
        with self._lock:
            self._handles.add(handle)
        if self._is_aborted:
            handle.abort()
            raise EngineClosedError("the client has left")  # This ends the plan.
        return handle


def _text_and_instruction(request: NeutralRequest) -> tuple[str, str | None]:
    """Raises `ApiError` for a request that holds more, which would be dropped."""
    chat = request.input
    if not isinstance(chat, Conversation):
        raise ApiError("extract takes its text from a message, and not from a prompt", _PARAM)
    if chat.tools or chat.documents or request.sampling.get("n", 1) != 1:
        raise ApiError("extract cannot be used with tools, documents or n", _PARAM)
    *earlier, last = chat.messages
    if last["role"] != "user" or any(m["role"] not in ("system", "developer") for m in earlier):
        raise ApiError("extract takes one user message, after any system messages", _PARAM)
    return last["content"], "\n".join(message["content"] for message in earlier) or None
