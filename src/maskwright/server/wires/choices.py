"""What chat completions and completions share: a reply is an envelope around its choices."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from pydantic import Field

from maskwright.server.errors import ApiError
from maskwright.server.events import Delta, Reply, folded
from maskwright.server.request import Json
from maskwright.server.wires.bodies import Body
from maskwright.server.wires.decoding import Fields
from maskwright.server.wires.tokens import token_details


class StreamOptions(Fields):
    include_usage: bool = False
    continuous_usage_stats: bool = False


class ChoicesBody(Body):
    n: int = 1
    stream_options: StreamOptions = StreamOptions()
    prompt_logprobs: int | None = Field(default=None, ge=0, le=20)
    return_token_ids: bool = False
    return_token_details: bool = False
    request_id: str | None = None


class ChoicesWriter(ABC):
    """A `Writer` whose subclass words one choice."""

    id_prefix: ClassVar[str]
    whole_object: ClassVar[str]
    chunk_object: ClassVar[str]

    def __init__(self, body: ChoicesBody, reply: Reply) -> None:
        self._options = body
        self._reply = reply
        self._once = reply.enforcement()
        """The fields that a whole reply has, and in a stream only the first chunk."""

    @abstractmethod
    def _whole_choice(self, output: Delta) -> Json:
        """The choice for all of an output."""

    @abstractmethod
    def _chunk_choice(self, delta: Delta) -> Json | None:
        """The choice for one chunk, or None if the delta adds nothing that a client sees."""

    def _first_choices(self) -> Iterable[Json]:
        return ()

    def whole(self, deltas: Sequence[Delta]) -> Json:
        choices = [self._whole_choice(output) for output in folded(deltas)]
        return self._envelope(self.whole_object, choices) | self._usage()

    def opening(self) -> Iterator[Json | str]:
        return map(self._chunk, self._first_choices())

    def events(self, delta: Delta) -> Iterator[Json | str]:
        if choice := self._chunk_choice(delta):
            yield self._chunk(choice)

    def keep_alive(self) -> list[Json | str]:
        return []

    def closing(self) -> Iterator[Json | str]:
        if self._options.stream_options.include_usage:
            yield self._envelope(self.chunk_object, []) | self._usage()
        yield "[DONE]"

    def failure(self, error: ApiError) -> list[Json | str]:
        return [error.openai_body(), "[DONE]"]

    def _choice(self, delta: Delta, /, **content: object) -> Json:
        finish = delta.finish
        choice: Json = {
            "index": delta.index,
            **content,
            "finish_reason": finish and finish.reason,
            "stop_reason": finish and finish.stop_reason,
        }
        if finish:
            choice |= finish.additions()
        if self._options.return_token_ids:
            choice["token_ids"] = [token.id for token in delta.tokens]
        if self._options.return_token_details:
            choice["token_details"] = token_details(delta.tokens)
        return choice

    def _chunk(self, choice: Json) -> Json:
        options = self._options.stream_options
        usage = self._usage() if options.include_usage and options.continuous_usage_stats else {}
        return self._envelope(self.chunk_object, [choice]) | usage

    def _envelope(self, kind: str, choices: list[Json]) -> Json:
        once, self._once = self._once, {}
        return {
            "id": self.id_prefix + (self._options.request_id or self._reply.id),
            "object": kind,
            "created": self._reply.created,
            "model": self._reply.model,
            "choices": choices,
            **once,
        }

    def _usage(self) -> Json:
        usage = self._reply.usage
        counts = {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.prompt_tokens + usage.output_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        }
        return {"usage": counts}
