"""Turns a `Request` into what the engine's thread runs. This happens on the caller's thread."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from maskwright.backends.catalog import known_backend
from maskwright.constraints import Choice, Constraint
from maskwright.constraints.description import describe, with_description
from maskwright.constraints.forms import as_constraint
from maskwright.constraints.kinds import needs_quote_source, with_quote_source
from maskwright.decoding import DecodingRules, ReasoningMarkers, RequestError
from maskwright.model.labels import BLANK_TEXTS, Labels
from maskwright.model.request import Chat, Request, decoding_rules
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell

if TYPE_CHECKING:
    from maskwright.engine.prompts import Prompts

FORM_LEFT_OUT = "the model is not shown the form of the answer, which does not fit the context"

_USUAL_OUTPUT_TOKENS = 256
"""The room that a description must leave for an output that has no `max_tokens`."""

_MAX_TOKEN_CHARACTERS = 12
"""Text averages far fewer characters a token, so a longer description is not even tokenized."""

_MAX_LABEL_TOKENS = 32_768
"""The model reads every token of every label, so scoring is bounded as a prompt is."""

_NO_THINKING = {"enable_thinking": False, "thinking": False}
"""The switches that chat templates have for it."""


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


class _Description(NamedTuple):
    """The text that shows a constraint. The kind of constraint decides where it goes."""

    constraint: Constraint | None
    text: str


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
        description = _description(request, constraint)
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
        description = _description(request, as_constraint(request.constraint))
        return self._fitting_prompt(request, description)[0]

    def _fitting_prompt(
        self, request: Request, description: _Description | None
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

    def _prompt(self, request: Request, description: _Description | None) -> list[int]:
        prompt = request.prompt
        if isinstance(prompt, Chat):
            if description:
                prompt = replace(prompt, messages=with_description(prompt.messages, *description))
            if request.score and self.reasoning is not None and self.prompts.uses_jinja:
                prompt = replace(prompt, options={**_NO_THINKING, **prompt.options})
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
        prompt = request.prompt
        if request.source is not None:
            return request.source
        if isinstance(prompt, Chat):
            return prompt.user_text
        if isinstance(prompt, str):
            return prompt
        special = self.vocabulary.special_token_ids
        ordinary = (token for token in self.prompts.from_raw(prompt) if token not in special)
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
        self, request: Request, constraint: Constraint | None, description: _Description | None
    ) -> Labels:
        _check_scorable(request)
        if not (isinstance(constraint, Choice) and constraint.options):
            raise RequestError("score needs a choice, with at least one label", "score")
        names = list(dict.fromkeys(constraint.options))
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
            self._prompt(replace(request, prompt=blank), description) for blank in _blanks(request)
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


def _description(request: Request, constraint: Constraint | None) -> _Description | None:
    shown = request.describe
    if not isinstance(request.prompt, Chat) or not shown:
        return None
    if isinstance(shown, str):
        return _Description(constraint, shown)
    constraint = constraint if shown is True else shown
    text = describe(constraint)
    return None if text is None else _Description(constraint, text)


def _prompt_field(request: Request) -> str:
    return "messages" if isinstance(request.prompt, Chat) else "prompt"


def _check_scorable(request: Request) -> None:
    params = request.params
    if params.n != 1:
        raise RequestError("a scored choice has one answer: n must be 1", "n")
    if params.logprobs is not None or params.prompt_logprobs is not None:
        raise RequestError("a scored choice has probabilities, and no logprobs", "logprobs")
    if params.logit_bias:
        raise RequestError("a scored choice is not sampled, and takes no logit_bias", "logit_bias")
    if isinstance(request.prompt, Chat) and request.prompt.continued_text:
        message = "score reads whole labels, and cannot continue a message"
        raise RequestError(message, "continue_final_message")


def _blanks(request: Request) -> list[str | Chat]:
    """The request's prompt with each blank text in place of its source."""
    prompt, source = request.prompt, request.source
    if not request.calibrate:
        return []
    if isinstance(prompt, Chat):
        return [prompt.with_user_text(text) for text in _blanked(prompt.user_text, source)]
    return list(_blanked(prompt, source)) if isinstance(prompt, str) and source else []


def _blanked(text: str, source: str | None) -> list[str]:
    if source == "":
        return [text + blank for blank in BLANK_TEXTS]
    if source is None or source not in text:
        return list(BLANK_TEXTS)
    before, _, after = text.rpartition(source)
    return [before + blank + after for blank in BLANK_TEXTS]
