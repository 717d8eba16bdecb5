"""The `guidance` backend: llguidance behind our interface."""

import json

import llguidance
import numpy as np
from llguidance import LLMatcher
from numpy.typing import NDArray

from maskwright.backends.peers.matcher import PeerConstraint, PeerFailure
from maskwright.backends.peers.tokens import PeerTokens
from maskwright.constraints import Choice, Constraint, Grammar, JsonObject, JsonSchema, Regex
from maskwright.errors import UnsupportedError
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

_PARSER_LIMITS = llguidance.LLParserLimits(verbose_errors=False)


class GuidanceBackend:
    """Compiles constraints with llguidance."""

    def __init__(self, vocabulary: Vocabulary, limits: Limits) -> None:
        self._tokens = PeerTokens(vocabulary)
        self._limits = limits
        self._tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(_Table(self._tokens)))

    def compile(self, constraint: Constraint) -> PeerConstraint:
        """Raises `ConstraintError` for whatever llguidance would not enforce."""
        match constraint:
            case JsonSchema():
                body = f"start: %json {constraint.text}"
            case JsonObject():
                body = 'start: %json {"type": "object"}'
            case Regex():
                body = f"start: /{llguidance.regex_to_lark(constraint.pattern, 'dw')}/"
            case Choice():
                body = "start: T\nT: " + " | ".join(map(json.dumps, constraint.options))
            case Grammar():
                body = llguidance.gbnf_to_lark.any_to_lark(constraint.text)
            case _:
                raise UnsupportedError("the guidance backend does not take structural tags")
        source = '%llguidance {"no_forcing": true}\n' + body
        first = LLMatcher(self._tokenizer, source, log_level=0, limits=_PARSER_LIMITS)
        if first.is_error():
            raise UnsupportedError(f"llguidance cannot compile it: {first.get_error()}")
        tokens = self._tokens
        return PeerConstraint(
            "guidance", (), 64 * len(source), tokens, lambda: _Cursor(first.deep_copy(), tokens)
        )


class _Table:
    """The vocabulary in the shape that llguidance's `TokenizerWrapper` reads."""

    bos_token_id = None

    def __init__(self, tokens: PeerTokens) -> None:
        self.eos_token_id = tokens.end
        self.tokens = [text or b"\xff<[%d]>" % i for i, text in enumerate([*tokens.texts, b""])]
        self._tokens = tokens

    def __call__(self, text: bytes) -> list[int]:
        return self._tokens.split(text)


class _Cursor:
    def __init__(self, matcher: LLMatcher, tokens: PeerTokens) -> None:
        self._matcher = matcher
        self._tokens = tokens
        self._words = np.empty(tokens.words, np.int32)
        self._address = self._words.ctypes.data

    def allowed(self) -> NDArray[np.int32]:
        self._matcher.unsafe_compute_mask_ptr(self._address, self._words.nbytes)
        self._check()
        return self._words

    def advance(self, token: int) -> bool:
        accepted = self._matcher.try_consume_tokens([token]) == 1
        self._check()
        return accepted

    def rewind(self, n: int) -> None:
        self._matcher.rollback(n)
        self.allowed()

    def is_complete(self) -> bool:
        return self._matcher.is_accepting()

    def forced_bytes(self) -> bytes:
        return self._matcher.deep_copy().compute_ff_bytes()

    def fork(self) -> "_Cursor":
        return _Cursor(self._matcher.deep_copy(), self._tokens)

    def _check(self) -> None:
        if self._matcher.is_error():
            raise PeerFailure(self._matcher.get_error())
