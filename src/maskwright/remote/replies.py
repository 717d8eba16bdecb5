"""From a server's reply, whole or streamed, to updates whose text fits the constraint."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from maskwright.constraints import Constraint
from maskwright.constraints.request_fields import finishes_within_budget
from maskwright.model.checking import Check
from maskwright.model.outputs import Admission, Candidate, Token, Update
from maskwright.model.parsing import answer_start
from maskwright.model.request import Request
from maskwright.remote.connection import Json

_NO_ID = -1
"""Most servers name a token by its text only."""


def admission_of(reply: Json) -> Admission:
    """What a reply, or its first chunk, says about the request as a whole."""
    enforcement = reply.get("structured_outputs") or {}
    prompt_tokens = (reply.get("usage") or {}).get("prompt_tokens", 0)
    return Admission(prompt_tokens, enforcement.get("backend"), (*enforcement.get("warnings", ()),))


class ReplyReader:
    """Reads one request's reply. Text that the constraint does not allow is held back."""

    def __init__(self, request: Request, constraint: Constraint | None, check: Check | None):
        self._request, self._constraint, self._check = request, constraint, check
        self._start = answer_start(request)
        self._texts = [""] * request.params.n
        self._sent = [0] * request.params.n

    def updates(self, reply: Json) -> Iterator[Update]:
        """An update for each choice in a whole reply, or in a chunk."""
        usage = reply.get("usage") or {}
        details = usage.get("prompt_tokens_details") or {}
        for choice in reply["choices"]:
            message = choice.get("message") or choice.get("delta") or choice
            index = choice.get("index", 0)
            self._texts[index] += message.get("content") or message.get("text") or ""
            update = Update(
                index,
                reasoning=message.get("reasoning") or message.get("reasoning_content") or "",
                tokens=_tokens(choice),
                cached_tokens=details.get("cached_tokens") or 0,
                probabilities=choice.get("probabilities"),
                prompt_logprobs=_prompt_tokens(choice if "prompt_logprobs" in choice else reply),
            )
            if len(self._texts) == 1 and "delta" not in choice and not update.tokens:
                update = replace(update, unlisted_tokens=usage.get("completion_tokens", 0))
            text = self._texts[index]
            if choice.get("finish_reason"):
                update, text = self._ended(update, text, choice, message.get("refusal"))
            elif self._check and not self._check.can_go_on(self._start + text):
                text = text[: self._sent[index]]
            yield replace(update, text=text[self._sent[index] :])
            self._sent[index] = len(text)

    def _ended(
        self, update: Update, text: str, choice: Json, refusal: str | None
    ) -> tuple[Update, str]:
        reason, params = choice["finish_reason"], self._request.params
        if refusal or reason not in ("stop", "length"):
            error = f"the server gave no answer: {refusal or reason}"
            return replace(update, finish_reason="error", error=error), text
        is_complete = choice.get("is_complete")
        if is_complete is None:
            closes = finishes_within_budget(self._constraint, params.finish_within_budget)
            is_complete = reason == "stop" or closes
        update = replace(update, finish_reason=reason, stop_reason=choice.get("stop_reason"))
        if self._check is None:
            return replace(update, is_complete=is_complete), text
        whole = self._start + text
        if is_complete and (valid := self._check.valid_form(whole)) is not None:
            has_begun = self._start or self._sent[update.index]
            return replace(update, is_complete=True), text if has_begun else valid
        was_cut = reason == "length" or params.stop or params.stop_token_ids
        if was_cut and self._check.can_go_on(whole):
            return update, text
        error = "the server's answer breaks the constraint, which it may not have enforced"
        return replace(update, finish_reason="error", error=error), text


def _tokens(choice: Json) -> tuple[Token, ...]:
    """A server lists tokens only with `logprobs`, or ours with `report_overruled`."""
    scored = (choice.get("logprobs") or {}).get("content") or []
    details = choice.get("token_details") or []
    tokens = []
    for at in range(max(len(scored), len(details))):
        entry = (scored[at] if scored else {}) | (details[at] if details else {})
        tokens.append(
            Token(
                entry.get("id", _NO_ID),
                _bytes(entry),
                entry.get("origin", "sampled"),
                logprob=entry.get("logprob"),
                top_logprobs=tuple(map(_candidate, entry.get("top_logprobs") or ())),
                overruled=_candidate(entry["overruled"]) if entry.get("overruled") else None,
            )
        )
    return tuple(tokens)


def _prompt_tokens(holder: Json) -> tuple[Token, ...]:
    """Each place maps ids to scores, with the prompt's own token first."""
    tokens = []
    for place in holder.get("prompt_logprobs") or ():
        if not place:
            tokens.append(Token(_NO_ID, b"", "prompt"))
            continue
        listed = [
            Candidate(int(token), (entry["decoded_token"] or "").encode(), entry["logprob"])
            for token, entry in place.items()
        ]
        own, rank = listed[0], next(iter(place.values())).get("rank")
        top = listed if rank and rank <= len(listed) else listed[1:]
        top = sorted(top, key=lambda one: -one.logprob)
        tokens.append(Token(own.id, own.bytes, "prompt", False, own.logprob, tuple(top)))
    return tuple(tokens)


def _candidate(entry: Json) -> Candidate:
    return Candidate(entry.get("id", _NO_ID), _bytes(entry), entry["logprob"])


def _bytes(entry: Json) -> bytes:
    listed: Any = entry.get("bytes")
    return entry["token"].encode() if listed is None else bytes(listed)
