"""The `guidance` backend: llguidance makes the masks."""

import re

import llguidance
import numpy as np
from llguidance import LLMatcher
from numpy.typing import NDArray

from maskwright.backends.peers.backend import Loaded, PeerBackend
from maskwright.backends.peers.lark import DEEPEST, write_lark
from maskwright.backends.peers.lexemes import with_long_terminals
from maskwright.backends.peers.matcher import PeerFailure
from maskwright.backends.peers.members import with_members_in_order
from maskwright.backends.peers.refusal import Refusal
from maskwright.backends.peers.tokens import PeerTokens
from maskwright.backends.peers.translation import Translation
from maskwright.constraints import Constraint, Grammar, StructuralTag
from maskwright.errors import UnsupportedError
from maskwright.limits import Limits
from maskwright.program import Program
from maskwright.program.nodes import Members
from maskwright.program.regular import Regular
from maskwright.vocabulary import Vocabulary

# Without this, a mask holds one token only wherever some text is forced.
_OPTIONS = '%llguidance {"no_forcing": true}\n'
_PARSER_LIMITS = llguidance.LLParserLimits(
    max_items_in_row=50_000,
    initial_lexer_fuel=20_000_000,
    step_lexer_fuel=5_000_000,
    step_max_items=1_000_000,
    verbose_errors=False,
)

_LOOSE_EXTENSIONS = re.compile(
    r"%(?:json|lark|llguidance)\b|\b(?:stop|max_tokens|temperature)\s*=|<\[[\^*]"
)
"""What llguidance's Lark has that its matcher ignores, cannot roll back, or enforces loosely."""

_BASE_BYTES = 64 << 10
_BYTES_PER_SOURCE_BYTE = 64


class GuidanceBackend(PeerBackend[str]):
    """Gives llguidance a Lark grammar."""

    name = "guidance"

    def __init__(self, vocabulary: Vocabulary, limits: Limits) -> None:
        super().__init__(vocabulary, limits)
        wrapper = llguidance.TokenizerWrapper(_TokenTable(self._tokens))
        self._tokenizer = llguidance.LLTokenizer(wrapper)

    def _prepare(self, constraint: Constraint) -> tuple[str, tuple[str, ...]]:
        """A Lark grammar with extensions that only llguidance has goes to it as it is."""
        try:
            return super()._prepare(constraint)
        except UnsupportedError:
            if not (isinstance(constraint, Grammar) and self._reads_exactly(constraint.text)):
                raise
        return constraint.text, ("the guidance backend reads this grammar in llguidance's dialect",)

    def _reads_exactly(self, lark: str) -> bool:
        if _LOOSE_EXTENSIONS.search(lark) or sum(map(lark.count, ":([")) > DEEPEST:
            return False
        failed, messages = LLMatcher.validate_grammar_with_warnings(
            _OPTIONS + lark, self._tokenizer
        )
        return not failed and not messages

    def _write(self, constraint: Constraint, program: Program) -> tuple[str, set[str]]:
        regrouped = with_long_terminals(with_members_in_order(program), self._limits)
        translation = Translation(regrouped, self._limits)
        for node in program.nodes:
            if isinstance(node, Members):
                translation.note_departures(node.object)
        grammar = translation.grammar()
        terminals = sum(isinstance(rule, Regular) for rule in grammar.rules.values())
        if isinstance(constraint, Grammar | StructuralTag) and terminals > 1:
            translation.notes.add("takes each terminal as far as it goes, and may so block a text")
        return write_lark(grammar, self._tokens), translation.notes

    def _load(self, source: str) -> Loaded:
        first = LLMatcher(self._tokenizer, _OPTIONS + source, log_level=0, limits=_PARSER_LIMITS)
        if first.is_error():
            raise Refusal(f"it: llguidance says {_first_line(first.get_error())!r}")
        nbytes = _BASE_BYTES + _BYTES_PER_SOURCE_BYTE * len(source)
        return Loaded(lambda: _State(first.deep_copy(), self._tokens), lambda: nbytes)


class _TokenTable:
    """The vocabulary as `TokenizerWrapper` reads it. A leading 0xFF marks a special token."""

    bos_token_id = None

    def __init__(self, tokens: PeerTokens) -> None:
        spellings = zip(tokens.texts, tokens.vocabulary.tokens, strict=True)
        self.tokens = [text or b"\xff" + (spelling or b"<>") for text, spelling in spellings]
        self.tokens.append(b"\xff<>")
        self.eos_token_id = tokens.end
        self._split = tokens.split

    def __call__(self, text: bytes) -> list[int]:
        return self._split(text)


class _State:
    def __init__(self, matcher: LLMatcher, tokens: PeerTokens) -> None:
        self._matcher = matcher
        self._tokens = tokens
        self._words = np.empty(tokens.words, np.int32)
        self._address = self._words.ctypes.data
        self._taken = 0
        self._taken_at_last_mask = 0

    def allowed(self) -> NDArray[np.int32]:
        self._matcher.unsafe_compute_mask_ptr(self._address, self._words.nbytes)
        self._taken_at_last_mask = self._taken
        self._check()
        return self._words

    def advance(self, token: int) -> bool:
        if self._matcher.try_consume_tokens([token]):
            self._taken += 1
            return True
        self._check()
        return False

    def rewind(self, n: int) -> None:
        self._matcher.rollback(n)
        self._taken -= n
        self._check()
        if self._taken < self._taken_at_last_mask:
            # llguidance keeps its last mask through a rollback, and can serve it again for other
            # text of the same length. A mask made here is good for whatever follows.
            self.allowed()

    def is_complete(self) -> bool:
        return self._matcher.is_accepting()

    def forced_bytes(self) -> bytes:
        # Asking moves its parser past the forced text, so a copy is asked.
        return self._matcher.deep_copy().compute_ff_bytes()

    def fork(self) -> "_State":
        twin = _State(self._matcher.deep_copy(), self._tokens)
        twin._taken, twin._taken_at_last_mask = self._taken, self._taken_at_last_mask
        return twin

    def _check(self) -> None:
        if self._matcher.is_error():
            raise PeerFailure(_first_line(self._matcher.get_error()))


def _first_line(message: str) -> str:
    return message.partition("\n")[0]
