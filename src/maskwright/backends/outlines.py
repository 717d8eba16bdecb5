"""The `outlines` backend: outlines-core makes the masks, from one regex for the whole output.

It tries every token in every state of the regex when it compiles, and has no limit of its own.
So the states are counted first, and JSON is narrowed to keep them few.
"""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import outlines_core
from numpy.typing import NDArray

from maskwright.backends.peers.automaton import determinize
from maskwright.backends.peers.backend import Loaded, PeerBackend
from maskwright.backends.peers.inlining import Inliner
from maskwright.backends.peers.narrowing import narrowed
from maskwright.backends.peers.refusal import Refusal, too_large
from maskwright.backends.peers.rules import translation_budget
from maskwright.backends.peers.rust_regex import write_regex
from maskwright.backends.peers.terminals import SCALARS, descendants
from maskwright.backends.peers.tokens import PeerTokens
from maskwright.backends.peers.translation import Translation
from maskwright.constraints import Constraint, Grammar
from maskwright.limits import Limits
from maskwright.program import Program
from maskwright.program.regular import LAST_CHARACTER, NOTHING, Kind, Regular
from maskwright.vocabulary import Vocabulary

_DEEPEST = 3
_STATES_FOR_DEPTH = 1000
"""Recursion is followed up to `_DEEPEST` times, while the automaton stays within this."""

_TOKENS_PER_STEP = 64
"""Trying this many tokens in one state counts as one step of `automaton_work`."""

_FEW_TOKENS = 65_536
"""A smaller vocabulary counts as this large, since a state has costs of its own."""

_BYTES_PER_TRANSITION = 12
_LETTERS = frozenset(range(ord("a"), ord("z") + 1))

_OPENERS = (0, LAST_CHARACTER)
"""The regex starts with one of these characters, which occurs nowhere else in it.

outlines-core also builds the automaton that searches for the regex, whose size can be exponential.
With an opener, only one match is ever in progress.
"""


class _Source(NamedTuple):
    regex: str
    opener: int
    """The id of the extra token that spells the regex's first character."""
    by_byte: dict[int, dict[int, int]]
    """The automaton's transitions. A byte is its own id, and the stop token has one too."""
    nbytes: int


class OutlinesBackend(PeerBackend[_Source]):
    """Gives outlines-core a regex."""

    name = "outlines"

    def __init__(self, vocabulary: Vocabulary, limits: Limits) -> None:
        super().__init__(vocabulary, limits)
        self._vocabulary = _vocabulary(self._tokens.texts)
        self._bytes = _vocabulary([bytes([byte]) for byte in range(256)])
        steps_per_state = max(self._tokens.end, _FEW_TOKENS) // _TOKENS_PER_STEP
        self._most_states = limits.automaton_work // steps_per_state

    def _write(self, constraint: Constraint, program: Program) -> tuple[_Source, set[str]]:
        program, notes = narrowed(program, constraint)
        translation = Translation(program, self._limits)
        inliner = Inliner(translation.grammar(), translation.work)
        notes |= translation.notes
        most_states = self._most_states
        if not inliner.is_recursive:
            return self._source(inliner.language(0), most_states, notes), notes
        if isinstance(constraint, Grammar):
            raise Refusal("a grammar that is recursive")
        depth = next((d for d in range(_DEEPEST) if inliner.language(d) != NOTHING), _DEEPEST)
        source = self._source(inliner.language(depth), most_states, notes)
        with suppress(Refusal):  # Go deeper for as long as that is cheap.
            while depth < _DEEPEST:
                language = inliner.language(depth + 1)
                source = self._source(language, min(most_states, _STATES_FOR_DEPTH), notes)
                depth += 1
        return source, notes | {f"follows recursion {depth} deep at most"}

    def _source(self, language: Regular, most_states: int, notes: set[str]) -> _Source:
        """The regex, if its index stays within the limits."""
        limits, count = self._limits, self._tokens.end
        if determinize(language, translation_budget(limits), most_states) is None:
            raise too_large("automaton_work", limits.automaton_work)
        opener, alphabet = 0, SCALARS
        if any(node.kind is Kind.CHARS and 0 in node.numbers for node in descendants(language)):
            opener, alphabet = 1, [SCALARS[0], (SCALARS[1][0], LAST_CHARACTER - 1)]
            notes.add(f"never allows the noncharacter U+{LAST_CHARACTER:X} in a class")
        # Without the anchor, `a|ab` would stop at its first match.
        regex = rf"\u{{{_OPENERS[opener]:x}}}{write_regex(language, limits, alphabet)}\z"
        by_byte = _index(regex, self._bytes).get_transitions()
        if len(by_byte) > most_states:
            raise too_large("automaton_work", limits.automaton_work)
        in_words = sum(
            len(_LETTERS & moves.keys()) > len(_LETTERS) // 2 for moves in by_byte.values()
        )
        nbytes = in_words * count * _BYTES_PER_TRANSITION + len(by_byte) * (count // 4 + 4096)
        if nbytes > max(limits.cache_bytes, Limits.cache_bytes):
            raise too_large("cache_bytes", max(limits.cache_bytes, Limits.cache_bytes))
        return _Source(regex, count + 1 + opener, by_byte, nbytes)

    def _load(self, source: _Source) -> Loaded:
        index = _Index(_index(source.regex, self._vocabulary), source, self._tokens)
        return Loaded(lambda: _State(index, [index.start]), lambda: source.nbytes)


def _vocabulary(texts: list[bytes]) -> outlines_core.Vocabulary:
    """The tokens, then the stop token, then the openers."""
    ids = defaultdict(list)
    for token, spelling in enumerate([*texts, b"", *(chr(point).encode() for point in _OPENERS)]):
        if spelling:
            ids[spelling].append(token)
    return outlines_core.Vocabulary(len(texts), dict(ids))


def _index(regex: str, vocabulary: outlines_core.Vocabulary) -> outlines_core.Index:
    try:
        return outlines_core.Index(regex, vocabulary)
    except ValueError as error:
        raise Refusal(f"it: outlines-core says {str(error)[:200]!r}") from None


class _Index:
    """An index, and the masks of the states met so far. `_Source.nbytes` allows for them all."""

    def __init__(self, index: outlines_core.Index, source: _Source, tokens: PeerTokens) -> None:
        self.next_state = index.get_next_state
        self.is_final = index.is_final_state
        self.start: int = index.get_next_state(index.get_initial_state(), source.opener)
        self._index = index
        self._tokens = tokens
        self._masks: dict[int, NDArray[np.int32]] = {}
        # A state has the same number in every index of one regex.
        self._only_move = {
            state: next(iter(moves.items()))
            for state, moves in source.by_byte.items()
            if len(moves) == 1 and min(moves) < 256
        }

    def mask(self, state: int) -> NDArray[np.int32]:
        if state not in self._masks:
            end = self._tokens.end
            bits = np.zeros(self._tokens.words * 32 + len(_OPENERS), np.bool_)
            bits[self._index.get_allowed_tokens(state) or []] = True
            bits[end + 1 :] = False
            packed = np.packbits(bits[: -len(_OPENERS)], bitorder="little")
            self._masks[state] = packed.view(np.int32)
        return self._masks[state]

    def forced_bytes(self, state: int) -> bytes:
        forced = bytearray()
        while state in self._only_move:
            byte, state = self._only_move[state]
            forced.append(byte)
        return bytes(forced)


class _State:
    def __init__(self, index: _Index, states: list[int]) -> None:
        self._index = index
        self._states = states

    def allowed(self) -> NDArray[np.int32]:
        return self._index.mask(self._states[-1]).copy()

    def advance(self, token: int) -> bool:
        state = self._index.next_state(self._states[-1], token)
        if state is not None:
            self._states.append(state)
        return state is not None

    def rewind(self, n: int) -> None:
        del self._states[-n:]

    def is_complete(self) -> bool:
        return bool(self._index.is_final(self._states[-1]))

    def forced_bytes(self) -> bytes:
        return self._index.forced_bytes(self._states[-1])

    def fork(self) -> "_State":
        return _State(self._index, self._states.copy())
