"""`/v1/completions`: one or more prompts, taken as they stand."""

from collections.abc import Iterator

from maskwright.engine import Engine, Output, ReasoningMarkers, Request, Update
from maskwright.errors import ConstraintError
from maskwright.server.config import ServerConfig
from maskwright.server.errors import ApiError
from maskwright.server.replies import Json
from maskwright.server.sampling import read_sampling
from maskwright.server.structured import read_structure
from maskwright.server.tokens import characters, completion_logprobs, token_details
from maskwright.server.wire import CompletionBody


class CompletionJob:
    """One completion request. Prompt `p` has the choices from `p * n` on."""

    id_prefix = "cmpl-"
    whole_object = chunk_object = "text_completion"

    def __init__(self, body: CompletionBody, engine: Engine, config: ServerConfig) -> None:
        if len(body.prompt) > config.max_queue:
            raise ApiError(
                f"this server takes at most {config.max_queue} prompts at once", "prompt"
            )
        if body.echo and body.logprobs is not None:
            raise ApiError("echo with logprobs is not supported here", "echo")
        self.body = body
        structure = read_structure(body)
        self._param = structure.param
        params = read_sampling(body, structure, body.logprobs, config.max_n)
        texts = [_text(prompt, engine) for prompt in body.prompt]
        self.requests = [
            Request(prompt, structure.constraint, params, structure.backend, _reasons(text, engine))
            for prompt, text in zip(body.prompt, texts, strict=True)
        ]
        self._echoes = [text if body.echo else "" for text in texts for _ in range(body.n)]
        self._offsets = [0] * len(self._echoes)

    def refusal(self, error: ConstraintError) -> ApiError:
        return ApiError.of_constraint(error, self._param)

    def choice(self, output: Output) -> Json:
        return self._choice(output, self._echoes[output.index] + output.text)

    def first_chunks(self) -> Iterator[Json]:
        return (self._choice(Update(i), echo) for i, echo in enumerate(self._echoes) if echo)

    def chunk(self, update: Update) -> Json:
        return self._choice(update, update.text)

    def _choice(self, part: Update | Output, text: str) -> Json:
        choice: Json = {
            "index": part.index,
            "text": text,
            "logprobs": None,
            "finish_reason": part.finish_reason,
            "stop_reason": part.stop_reason,
        }
        if part.reasoning:
            choice["reasoning"] = part.reasoning
        if self.body.logprobs is not None:
            choice["logprobs"] = completion_logprobs(part.tokens, self._offsets[part.index])
            self._offsets[part.index] += sum(map(characters, part.tokens))
        if self.body.return_token_details:
            choice["token_details"] = token_details(part.tokens)
        return choice


def _text(prompt: str | list[int], engine: Engine) -> str:
    if isinstance(prompt, str):
        return prompt
    count = len(engine.vocabulary.tokens)
    known = (token for token in prompt if 0 <= token < count)  # The engine refuses the others.
    return engine.vocabulary.decode(known).decode(errors="replace")


def _reasons(prompt: str, engine: Engine) -> bool:
    """A bare prompt has no template to ask for reasoning, so it must open that itself."""
    markers = engine.config.reasoning
    if isinstance(markers, str):
        markers = ReasoningMarkers.named(markers)
    return markers is not None and prompt.rfind(markers.start) > prompt.rfind(markers.end)
