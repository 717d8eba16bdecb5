"""Turns a neutral request into requests to the engine. All that depends on the model is here."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any

from maskwright.constraints import Choice
from maskwright.engine import Chat, Engine, Request, RequestError, SamplingParams
from maskwright.server.calls import Calls, check_tool_choice
from maskwright.server.config import ServerConfig
from maskwright.server.errors import ApiError
from maskwright.server.prompts import ChatTemplate
from maskwright.server.request import Conversation, NeutralRequest, Questions, RawPrompts
from maskwright.tools import format_named

_UNKNOWN_FORMAT = (
    "the chat template writes tool calls in a form that could not be worked out, so the model is "
    'held to "hermes": name its own format with --tool-call-parser'
)


@dataclass(frozen=True)
class Plan:
    """A request that has passed every check that needs no compile."""

    request: NeutralRequest
    engine_requests: Sequence[Request]
    calls: Calls | None = None
    warnings: Sequence[str] = ()


class Service:
    """One model, as the server offers it. Its methods take a while, so call them on a thread."""

    def __init__(self, engine: Engine, config: ServerConfig) -> None:
        self.engine = engine
        self.model = config.served_model_name or engine.model_name
        self._config = config
        if config.tool_call_parser == "auto":
            self._format = engine.tool_format or format_named("hermes")
        else:
            self._format = format_named(config.tool_call_parser, engine.vocabulary)
        self._template = ChatTemplate(engine, self._format)
        is_guess = config.tool_call_parser == "auto" and engine.tool_format is None
        self._tool_warnings = [_UNKNOWN_FORMAT] if is_guess and self._template.prints_calls else []
        self._max_characters = engine.max_model_len * max(map(len, engine.vocabulary.tokens))
        self._defaults = engine.sampling_defaults if config.generation_config == "auto" else {}

    def check_model(self, name: str | None) -> None:
        """Raises the 404 for a name other than this model's."""
        if name and name != self.model:
            message = f'the model "{name}" does not exist; this server has "{self.model}"'
            raise ApiError(message, "model", status=HTTPStatus.NOT_FOUND)

    def plan(self, request: NeutralRequest) -> Plan:
        """Raises `ApiError` or `RequestError` for a request that cannot be served."""
        if isinstance(request.input, RawPrompts):
            return Plan(request, self._raw_requests(request, request.input))
        if isinstance(request.input, Questions):
            return Plan(request, self._scored_requests(request, request.input))
        conversation = request.input
        check_tool_choice(conversation)
        if len(conversation.messages) > self.engine.max_model_len:  # Spares rendering them all.
            raise RequestError(
                f"there are {len(conversation.messages):,} messages, and the maximum context "
                f"length is {self.engine.max_model_len:,} tokens (max_model_len)",
                "messages",
            )
        engine_request, warnings = self._chat_request(request, conversation)
        if not conversation.tools:
            return Plan(request, [engine_request], None, warnings)
        if request.structure.score:
            raise ApiError("score cannot be used with tools", "structured_outputs.score")
        self._refuse_oversized_tools(conversation, engine_request)
        calls = Calls(conversation, request.structure, self._format, self.engine)
        engine_request = replace(engine_request, constraint=calls.constraint)
        return Plan(
            request, [engine_request], calls, [*warnings, *self._tool_warnings, *calls.warnings]
        )

    def tokenize(self, request: NeutralRequest) -> list[int]:
        """The first prompt as the model would read it, even one that overfills the context."""
        if isinstance(request.input, RawPrompts):
            return self._token_ids(request.input.prompts[0], request.input.add_special_tokens)
        assert isinstance(request.input, Conversation)
        return self.engine.tokenize(self._chat_request(request, request.input)[0])

    def _chat_request(
        self, request: NeutralRequest, conversation: Conversation
    ) -> tuple[Request, Sequence[str]]:
        prompt = self._template.prompt(conversation)
        structure = request.structure
        describes = self._config.describe if structure.describe is None else structure.describe
        must_call = conversation.tool_choice.mode in ("required", "named")
        shown = structure.description if describes and not must_call else None
        engine_request = replace(
            self._request(request, prompt.chat, thinking_token_budget=prompt.thinking_token_budget),
            thinking=prompt.thinking,
            describe=shown or False,
        )
        return engine_request, prompt.warnings

    def _scored_requests(self, request: NeutralRequest, asked: Questions) -> list[Request]:
        """A question comes after the text, so the prefix cache lets the model read that once."""
        chat = self._template.prompt(asked.about).chat
        shared = replace(self._request(request, chat), score=True, group=object())
        return [
            replace(shared, constraint=Choice(one.labels), describe=one.wording)
            for one in asked.questions
        ]

    def _raw_requests(self, request: NeutralRequest, raw: RawPrompts) -> list[Request]:
        if len(raw.prompts) > self._config.max_queue:
            raise ApiError(
                f"this server takes at most {self._config.max_queue} prompts at once", "prompt"
            )
        shared = replace(self._request(request, ""), lead_in=True, group=object())
        prompts = raw.prompts if raw.add_special_tokens else map(self._token_ids, raw.prompts)
        return [
            replace(shared, prompt=prompt, thinking=self._reasons(shared, prompt))
            for prompt in prompts
        ]

    def _reasons(self, request: Request, prompt: str | list[int]) -> bool:
        """A raw prompt must open the reasoning itself. A free output stays raw, markers and all,
        unless the server's settings name the markers.
        """
        markers = self.engine.reasoning
        needs_markers = request.constraint or request.params.thinking_token_budget is not None
        if markers is None or not (needs_markers or self.engine.config.reasoning):
            return False
        count = len(self.engine.vocabulary.tokens)
        known = [t for t in self._token_ids(prompt) if 0 <= t < count]  # The engine refuses others.
        return markers.opened_in(known, self.engine.vocabulary)

    def _request(self, request: NeutralRequest, prompt: Chat | str, **defaults: Any) -> Request:
        structure = request.structure
        fields = {**self._defaults, **defaults, **request.sampling}
        if request.prompt_only:
            fields["max_tokens"] = 1  # The engine's least. `Generation` drops that token.
        params = SamplingParams(**fields, finish_within_budget=structure.finish_within_budget)
        if params.n > self._config.max_n:
            message = f"n is {params.n}, and this server allows at most {self._config.max_n}"
            raise RequestError(message, "n")
        return Request(
            prompt,
            structure.constraint,
            params,
            structure.backend,
            score=structure.score,
            calibrate=structure.calibrate,
            source=structure.source,
            cache_salt=request.cache_salt,
        )

    def _token_ids(self, prompt: str | list[int], add_special_tokens: bool = False) -> list[int]:
        if not isinstance(prompt, str):
            return prompt
        if len(prompt) > self._max_characters:
            message = f"the prompt has {len(prompt):,} characters, far more than the context holds"
            raise RequestError(message, "prompt")
        tokenizer = self.engine.tokenizer
        return list(tokenizer.encode(prompt, add_special_tokens=add_special_tokens, verbose=False))

    def _refuse_oversized_tools(self, conversation: Conversation, request: Request) -> None:
        """Reading the tools' schemas is slow, so first see that the prompt has room for them."""
        characters = len(json.dumps([offered.tool.definition for offered in conversation.tools]))
        if characters > self.engine.max_model_len and isinstance(chat := request.prompt, Chat):
            self.engine.chat_prompt(chat.messages, chat.tools, **chat.options)
