"""From a constraint and its rules to the position at which a sequence starts.

Whatever can refuse a request happens here, so that a sequence raises nothing once it is built.
"""

import logging
import math
from weakref import WeakKeyDictionary

from maskwright.backends.interface import CompiledConstraint
from maskwright.compiler.compiled import Compiled
from maskwright.constraints.request_fields import finishes_within_budget
from maskwright.decoding.budget import BudgetCursor
from maskwright.decoding.cursor import Cursor
from maskwright.decoding.marker_tokens import LONGEST_GAP, MarkerTokens, marker_tokens
from maskwright.decoding.position import Position
from maskwright.decoding.prelude import Prelude
from maskwright.decoding.rules import DecodingRules, RequestError
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import spell_with_special

_log = logging.getLogger("maskwright.constraints")

_wishes: WeakKeyDictionary[Compiled, bool | None] = WeakKeyDictionary()
"""The constraints that have had a sequence, with the `finish_within_budget` in their schema."""


def first_position(
    vocabulary: Vocabulary, compiled: CompiledConstraint | None, rules: DecodingRules
) -> Position:
    """Raises `RequestError` if the rules cannot be met."""
    for token in rules.stop_token_ids:
        if token >= vocabulary.size:
            raise RequestError(
                f"the stop token {token} is outside the vocabulary of {vocabulary.size:,}",
                "stop_token_ids",
            )
    cursor = None if compiled is None else _cursor(vocabulary, compiled, rules)
    markers = _markers(vocabulary, rules, cursor)

    budget = rules.thinking_token_budget
    thinking_limit = math.inf if budget is None else budget
    if isinstance(cursor, BudgetCursor) and rules.max_tokens is not None:
        must_end = markers is not None and (rules.reasoning_opened or not markers.start)
        ending = len(markers.run_from(b"")) if markers and must_end else 0
        closing = cursor.start(rules.max_tokens, ending)
        if markers is not None:
            room = rules.max_tokens - len(closing) - markers.longest_run
            # A call can end the reasoning too, and its answer may be longer than the shortest.
            calls = map(cursor.closing_length_after, markers.call_tokens.values())
            if (room_for_calls := rules.max_tokens - max(calls, default=0)) <= 0:
                markers, room_for_calls = (
                    marker_tokens(markers.markers, vocabulary, (), rules.allows_gap),
                    room,
                )
            thinking_limit = min(thinking_limit, room, room_for_calls)
            opening = max(len(markers.start), len(markers.answer_start)) + LONGEST_GAP
            markers = markers if must_end or room >= opening else None

    prelude = None if markers is None else Prelude(markers, rules.reasoning_opened)
    return Position(vocabulary, cursor, rules, prelude, thinking_limit)


def budget_wish(compiled: CompiledConstraint) -> bool | None:
    """The `finish_within_budget` in a constraint's schema. The first call logs its warnings."""
    if not isinstance(compiled, Compiled):
        return None
    if compiled not in _wishes:
        _wishes[compiled] = finishes_within_budget(compiled._constraint, None)
        for warning in compiled.warnings:
            _log.warning("%s", warning)
    return _wishes[compiled]


def _cursor(vocabulary: Vocabulary, compiled: CompiledConstraint, rules: DecodingRules) -> Cursor:
    closes = rules.finish_within_budget if (wish := budget_wish(compiled)) is None else wish
    kind = BudgetCursor if closes and rules.max_tokens is not None else Cursor
    cursor = kind(compiled, vocabulary, rules)
    if rules.answer_prefix and (error := cursor.error):
        raise RequestError(error, "answer_prefix")
    return cursor


def _markers(
    vocabulary: Vocabulary, rules: DecodingRules, cursor: Cursor | None
) -> MarkerTokens | None:
    if rules.reasoning is None or rules.answer_prefix:
        return None

    def starts_an_answer(call: str) -> bool:
        tokens = spell_with_special(vocabulary, call.encode())
        return bool(cursor and tokens and cursor.validate(tokens) == len(tokens))

    calls = tuple(filter(starts_an_answer, rules.reasoning.call_starts))
    markers = marker_tokens(rules.reasoning, vocabulary, calls, rules.allows_gap)
    for token in markers.run_from(b""):
        if token in rules.stop_token_ids:
            raise RequestError(
                f"the reasoning cannot end without the stop token {token}, "
                f"which is part of {rules.reasoning.end!r}",
                "stop_token_ids",
            )
    return markers
