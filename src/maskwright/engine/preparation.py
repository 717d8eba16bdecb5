"""Turns a `Request` into what the engine's thread runs. This happens on the caller's thread."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

from maskwright.backends.catalog import known_backend
from maskwright.constraints import Constraint
from maskwright.constraints.forms import as_constraint
from maskwright.constraints.kinds import needs_quote_source, with_quote_source
from maskwright.decoding import DecodingRules, ReasoningMarkers, RequestError
from maskwright.model.labels import Labels, labels_to_score
from maskwright.model.request import Chat, Request, decoding_rules
from maskwright.model.wording import (
    FORM_LEFT_OUT,
    NO_THINKING,
    Description,
    blank_prompts,
    description_of,
    own_text,
)
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell

if TYPE_CHECKING:
    from maskwright.engine.prompts import Prompts

_USUAL_OUTPUT_TOKENS = 256
"""The room that a description must leave for an output that has no `max_tokens`."""

_MAX_TOKEN_CHARACTERS = 12
"""Text averages far fewer characters a token, so a longer description is not even tokenized."""

_MAX_LABEL_TOKENS = 32_768
"""The model reads every token of every label, so scoring is bounded as a prompt is."""


@dataclass(frozen=True)
class Prepared:
    """A request that has passed every check that needs no compile."""

    request: Request
    prompt: list[int]
    constraint: Constraint | None
    rules: DecodingRules
    warnings: tuple[str, ...]
    labels: Labels | None
    """Set if the request is scored."""


@dataclass(frozen=True)
class Preparer:
    """Prepares requests for one model. It raises `RequestError` or `ConstraintError`."""

    prompts: "Prompts"
    vocabulary: Vocabulary
    reasoning: ReasoningMarkers | None

    def prepare(self, request: Request) -> Prepared:
        """The request with its prompt in tokens, and its constraint and rules complete."""
        params = request.params
        try:
            known_backend("auto" if request.backend is None else request.backend)
        except ValueError as error:
            raise RequestError(str(error), "backend") from None
        self.prompts.check_ids(list(params.logit_bias), "logit_bias")
        self.prompts.check_ids(params.stop_token_ids, "stop_token_ids")

        constraint = as_constraint(request.constraint)
        if constraint is not None and needs_quote_source(constraint):
            constraint = with_quote_source(constraint, self._source(request))
        description = description_of(request, constraint)
        prompt, is_described = self._fitting_prompt(request, description)
        warnings = (FORM_LEFT_OUT,) if description and not is_described else ()
        self.prompts.checked(prompt, _prompt_field(request))

        if request.score:
            labels = self._labels(request, constraint, description if is_described else None)
            self._check_room(prompt, labels)
            return Prepared(request, prompt, None, DecodingRules(), warnings, labels)
        rules = self._rules(request, prompt)
        return Prepared(request, prompt, constraint, rules, warnings, None)

    def tokenize(self, request: Request) -> list[int]:
        """The prompt that `prepare` would give, even if it is too long for the model."""
        description = description_of(request, as_constraint(request.constraint))
        return self._fitting_prompt(request, description)[0]

    def _fitting_prompt(
        self, request: Request, description: Description | None
    ) -> tuple[list[int], bool]:
        """The prompt, and whether it holds the description.

        A description must leave the output its `max_tokens`, or else half of the room that the
        output would have without it.
        """
        params, max_length = request.params, self.prompts.max_length
        described, room = [], 0
        if description and len(description.text) <= _MAX_TOKEN_CHARACTERS * max_length:
            with suppress(RequestError):  # If the description is not the cause, it comes again.
                described = self._prompt(request, description)
                room = max_length - len(described)
            if room >= max(params.min_tokens, params.max_tokens or _USUAL_OUTPUT_TOKENS):
                return described, True
        plain = self._prompt(request, None)
        if room >= max(1, params.min_tokens, (max_length - len(plain)) // 2):
            return described, True
        return plain, False

    def _prompt(self, request: Request, description: Description | None) -> list[int]:
        prompt = request.prompt
        if isinstance(prompt, Chat):
            if description:
                prompt = description.shown_in(prompt)
            if request.score and self.reasoning is not None and self.prompts.uses_jinja:
                prompt = replace(prompt, options={**NO_THINKING, **prompt.options})
            tokens = self.prompts.from_chat(prompt)
        else:
            tokens = self.prompts.from_raw(prompt)
        return tokens + self._way_to_answer(tokens, prompt) if request.score else tokens

    def _way_to_answer(self, tokens: list[int], prompt: object) -> list[int]:
        """What a model that reasons would write before a label, if it did not reason this time.

        Some templates open the reasoning whatever they are told, and some leave it to the model to
        name the answer's channel.
        """
        markers = self.reasoning
        if markers is None or markers.closed_in(tokens, self.vocabulary):
            return []
        if markers.opened_in(tokens, self.vocabulary):
            return self.prompts.from_template(markers.end)
        return self.prompts.from_template(markers.answer_start) if isinstance(prompt, Chat) else []

    def _source(self, request: Request) -> str:
        if (text := own_text(request)) is not None:
            return text
        assert not isinstance(request.prompt, Chat)
        special = self.vocabulary.special_token_ids
        ordinary = (
            token for token in self.prompts.from_raw(request.prompt) if token not in special
        )
        return self.vocabulary.decode(ordinary).decode(errors="replace")

    def _has_lead_in(self, request: Request) -> bool:
        if request.lead_in is not None:
            return request.lead_in
        return isinstance(request.prompt, str) or self.vocabulary.drops_leading_space

    def _rules(self, request: Request, prompt: list[int]) -> DecodingRules:
        params = request.params
        return replace(
            decoding_rules(params, self.prompts.max_length - len(prompt)),
            reasoning=None if request.thinking is False else self.reasoning,
            lead_in=self._has_lead_in(request),
            answer_prefix=request.prompt.continued_text if isinstance(request.prompt, Chat) else "",
        ).after_prompt(prompt, self.vocabulary)

    def _labels(
        self, request: Request, constraint: Constraint | None, description: Description | None
    ) -> Labels:
        names = labels_to_score(request, constraint)
        has_lead_in = self._has_lead_in(request)
        leads = ("", " ") if has_lead_in else ("",)
        spellings, total = [], 0
        for name, lead in product(names, leads):
            spellings.append(self._spelling(lead + name))
            total += len(spellings[-1])
            if total > _MAX_LABEL_TOKENS:
                message = f"the labels to score may have {_MAX_LABEL_TOKENS:,} tokens in all"
                raise RequestError(message, "score")
        ends = list(self.vocabulary.eos_token_ids)
        if has_lead_in and not isinstance(request.prompt, Chat):
            ends += (spell(self.vocabulary, b"\n") or [])[:1]  # A base model goes on to a new line.
        blanks = [
            self._prompt(replace(request, prompt=blank), description)
            for blank in blank_prompts(request)
        ]
        return Labels(names, spellings, ends, [blank for blank in blanks if blank])

    def _spelling(self, label: str) -> list[int]:
        # The length is checked first, so that no time goes into tokenizing what cannot fit.
        if len(label) > self.prompts.max_characters:
            raise RequestError(f"a label of {len(label):,} characters cannot fit", "score")
        tokens = spell(self.vocabulary, label.encode())
        if tokens is None:
            raise RequestError(f"the model's tokens cannot spell the label {label!r}", "score")
        return tokens

    def _check_room(self, prompt: list[int], labels: Labels) -> None:
        longest = max(map(len, [prompt, *labels.blank_prompts])) + max(map(len, labels.spellings))
        if longest > self.prompts.max_length:
            raise RequestError(
                f"the prompt and the longest label have {longest:,} tokens, but the maximum "
                f"context length is {self.prompts.max_length:,} (max_model_len)",
                "score",
            )


def _prompt_field(request: Request) -> str:
    return "messages" if isinstance(request.prompt, Chat) else "prompt"
