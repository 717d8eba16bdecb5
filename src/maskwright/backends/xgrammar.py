"""The `xgrammar` backend: XGrammar makes the masks."""

import inspect

import numpy as np
import xgrammar
from numpy.typing import NDArray

from maskwright.backends.peers.backend import Loaded, PeerBackend
from maskwright.backends.peers.ebnf import write_ebnf
from maskwright.backends.peers.matcher import PeerFailure
from maskwright.backends.peers.refusal import Refusal
from maskwright.backends.peers.tokens import PeerTokens
from maskwright.backends.peers.translation import Translation
from maskwright.constraints import Constraint
from maskwright.limits import Limits
from maskwright.program import Program
from maskwright.vocabulary import Vocabulary

_LAZY = "enable_dynamic_compilation"
"""From 0.2.9, this option makes each mask when it is first needed instead of when compiling."""


class XgrammarBackend(PeerBackend[str]):
    """Gives XGrammar an EBNF grammar."""

    name = "xgrammar"

    def __init__(self, vocabulary: Vocabulary, limits: Limits) -> None:
        super().__init__(vocabulary, limits)
        # No text has the byte 0xFF, so a special token spelled with it matches by its id only.
        spellings = [text or b"\xff%d" % token for token, text in enumerate(self._tokens.texts)]
        info = xgrammar.TokenizerInfo([*spellings, b"\xff"], stop_token_ids=[self._tokens.end])
        options = inspect.signature(xgrammar.GrammarCompiler).parameters
        lazy = {_LAZY: True} if _LAZY in options else {}
        self._compiler = xgrammar.GrammarCompiler(info, max_threads=1, cache_enabled=False, **lazy)

    def _write(self, constraint: Constraint, program: Program) -> tuple[str, set[str]]:
        translation = Translation(program, self._limits)
        source = write_ebnf(translation.grammar(), self._tokens, translation.work, self._limits)
        return source, translation.notes

    def _load(self, source: str) -> Loaded:
        try:
            compiled = self._compiler.compile_grammar(source)
        except (RuntimeError, ValueError) as error:
            raise Refusal(f"it: XGrammar says {str(error).strip()!r}") from None
        return Loaded(
            lambda: _State(xgrammar.GrammarMatcher(compiled), self._tokens),
            lambda: compiled.memory_size_bytes,
        )


class _State:
    def __init__(self, matcher: xgrammar.GrammarMatcher, tokens: PeerTokens) -> None:
        self._matcher = matcher
        self._tokens = tokens
        self._mask = np.empty((1, tokens.words), np.int32)

    def allowed(self) -> NDArray[np.int32]:
        try:
            self._matcher.fill_next_token_bitmask(self._mask)
        except RuntimeError as error:
            raise PeerFailure(str(error).strip()) from None
        words: NDArray[np.int32] = self._mask[0]
        # XGrammar can leave the bits past its last token set.
        words.view(np.uint32).data[-1] &= (2 << self._tokens.end % 32) - 1
        return words

    def advance(self, token: int) -> bool:
        try:
            return self._matcher.accept_token(token)
        except RuntimeError as error:
            raise PeerFailure(str(error).strip()) from None

    def rewind(self, n: int) -> None:
        self._matcher.rollback(n)

    def is_complete(self) -> bool:
        return self._matcher.is_completed()

    def forced_bytes(self) -> bytes:
        try:
            return self._matcher.find_jump_forward_string().encode()
        except UnicodeError:  # The output so far ends inside a character.
            return b""

    def fork(self) -> "_State":
        return _State(self._matcher.fork(), self._tokens)
