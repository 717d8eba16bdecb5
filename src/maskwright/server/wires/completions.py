"""`/v1/completions`: one or more prompts, taken as they stand."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator

from maskwright.server.events import Delta, Reasoning, Reply, Text, text_of
from maskwright.server.request import Json, NeutralRequest, RawPrompts, Structure
from maskwright.server.wires.choices import ChoicesBody, ChoicesWriter
from maskwright.server.wires.tokens import characters, completion_logprobs, prompt_logprobs
from maskwright.server.wires.warnings import warn
from maskwright.vocabulary import Vocabulary


def _prompts(prompt: Any) -> Any:
    def is_one(value: Any) -> bool:
        is_ids = isinstance(value, list) and value and all(type(item) is int for item in value)
        return isinstance(value, str) or bool(is_ids)

    if is_one(prompt):
        return [prompt]
    if isinstance(prompt, list) and prompt and all(map(is_one, prompt)):
        return prompt
    raise ValueError("must be text, a list of token ids, or a list of either")


class CompletionBody(ChoicesBody):
    prompt: Annotated[list[str | list[int]], BeforeValidator(_prompts)]
    logprobs: int | None = None
    echo: bool = False
    add_special_tokens: bool = True

    def token_limit(self) -> int:
        return 16 if (limit := super().token_limit()) is None else limit


def read_completion(body: CompletionBody, structure: Structure) -> NeutralRequest:
    """With `echo`, `logprobs` covers the prompt's tokens too."""
    if structure.describe and not structure.score:
        warn("structured_outputs.describe", "this is ignored: a completion's prompt stays as it is")
    scores = body.prompt_logprobs
    if scores is None and body.echo:
        scores = body.logprobs
    request = body.neutral(
        RawPrompts(body.prompt, body.add_special_tokens),
        structure,
        n=body.n,
        logprobs=body.logprobs,
        prompt_logprobs=scores,
        report_overruled=body.return_token_details,
    )
    shows_prompt = body.echo or scores is not None
    return replace(request, prompt_only=shows_prompt and request.sampling["max_tokens"] == 0)


class CompletionWriter(ChoicesWriter):
    id_prefix = "cmpl-"
    whole_object = chunk_object = "text_completion"

    def __init__(self, body: CompletionBody, vocabulary: Vocabulary, reply: Reply) -> None:
        super().__init__(body, reply)
        self._body = body
        self._vocabulary = vocabulary
        self._begun: set[int] = set()
        self._offsets: Counter[int] = Counter()
        """By output, the characters in the tokens that have been sent."""

    def _whole_choice(self, output: Delta) -> Json:
        return self._chunk_choice(output)

    def _chunk_choice(self, delta: Delta) -> Json:
        body, prompt_number = self._body, delta.index // self._body.n
        text, tokens = text_of(delta, Text), delta.tokens
        fields: Json = {"logprobs": None}
        if delta.index not in self._begun:
            self._begun.add(delta.index)
            if body.echo:
                text = self._text(body.prompt[prompt_number]) + text
                tokens = [*delta.prompt_logprobs, *tokens]
            if body.return_token_ids:
                fields["prompt_token_ids"] = self._reply.prompts[prompt_number]
            if body.prompt_logprobs is not None:
                fields["prompt_logprobs"] = prompt_logprobs(delta.prompt_logprobs)
        if body.logprobs is not None:
            fields["logprobs"] = completion_logprobs(tokens, self._offsets[delta.index])
            self._offsets[delta.index] += sum(map(characters, tokens))
        if reasoning := text_of(delta, Reasoning):
            fields["reasoning"] = reasoning
        return self._choice(delta, text=text, **fields)

    def _text(self, prompt: str | list[int]) -> str:
        if isinstance(prompt, str):
            return prompt
        return self._vocabulary.decode(prompt).decode(errors="replace")
