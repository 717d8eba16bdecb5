"""What the plugin adds to SGLang's `BaseGrammarBackend`: compiling, and a cache with a bound."""

import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any

from maskwright.compiler import Compiler
from maskwright.constraints import Constraint, Grammar, JsonSchema, Regex
from maskwright.constraints.request_fields import Kind, constraint_of
from maskwright.errors import ConstraintError
from maskwright.integrations.metrics import REFUSALS, timed_submit
from maskwright.integrations.sglang.grammar import MaskMethods, SglangGrammar
from maskwright.integrations.sglang.seams import Seams
from maskwright.vocabulary import Vocabulary

_ANY_JSON = "$$ANY$$"
"""SGLang's name for the schema `true`."""

_QUICK_CHARACTERS = 32_768
"""The longest constraint that the scheduler's own thread reads, to look it up in the cache."""


class _Thread(threading.local):
    is_scheduler = False


_thread = _Thread()


class CompilerCacheOnly:
    """Turns off a backend's own cache, which has no bound. The compiler's serves in its place.

    Every request is reported as a miss. The ranks of one model must agree on hits, and their
    compilers' caches may differ; after a miss SGLang waits for all of the ranks.
    """

    executor: Executor
    _init_value_dispatch: Callable[[tuple[str, str], bool], Any]

    def get_cached_or_future_value(
        self, key: tuple[str, str], require_reasoning: bool
    ) -> tuple["Future[Any]", bool]:
        """The grammar's future. For a cached constraint it is done, so no step waits for it."""
        if len(key[1]) <= _QUICK_CHARACTERS:
            _thread.is_scheduler = True
            try:
                with suppress(Exception):  # The pool meets it again, and fails that one request.
                    ready: Future[Any] = Future()
                    ready.set_result(self._init_value_dispatch(key, require_reasoning))
                    return ready, False
            finally:
                _thread.is_scheduler = False
        return self.executor.submit(self._init_value_dispatch, key, require_reasoning), False

    def set_cache(self, key: tuple[str, str], value: object) -> None:
        """Keeps nothing."""


class SglangBackend(CompilerCacheOnly, MaskMethods):
    """Makes a grammar for each request. It is mixed into SGLang's base class."""

    is_support_token_filter = True

    def __init__(self, compiler: Compiler, whitespace: str, seams: Seams) -> None:
        super().__init__()
        self._compiler = compiler
        self._whitespace = whitespace
        self._seams = seams
        self._framing_compiler = compiler
        self.set_token_filter = seams.set_token_filter

    def dispatch_json(self, key_string: str) -> Any:
        """The grammar of a JSON Schema, or an `InvalidGrammarObject`, as for the other kinds."""
        return self._grammar("json", True if key_string == _ANY_JSON else key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        """The grammar of a regex."""
        return self._grammar("regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        """The grammar of a GBNF or Lark text."""
        return self._grammar("grammar", key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        """The grammar of a structural tag, which is also how tool calls come."""
        return self._grammar("structural_tag", key_string)

    def reserve_framing_tokens(self, token_ids: Sequence[int]) -> None:
        """Keeps the tokens that frame an answer out of its text, as special tokens are."""
        usual = self._compiler.vocabulary
        if not usual.special_token_ids.issuperset(token_ids):
            vocabulary = Vocabulary(
                usual.tokens,
                eos_token_ids=usual.eos_token_ids,
                special_token_ids=usual.special_token_ids.union(token_ids),
                size=usual.size,
                encode=usual.encode,
                drops_leading_space=usual.drops_leading_space,
            )
            self._framing_compiler = Compiler(vocabulary)

    def compile_framed_grammar(
        self, grammar: SglangGrammar, frame: Callable[[dict[str, Any]], dict[str, Any]]
    ) -> Any:
        """The grammar inside the tag that a reasoning format puts around an answer."""
        content = _as_format(grammar.constraint)
        if content is None:
            return None
        return self._grammar("structural_tag", json.dumps(frame(content)), self._framing_compiler)

    def _grammar(self, kind: Kind, value: object, compiler: Compiler | None = None) -> Any:
        compiler = compiler or self._compiler
        try:
            constraint = constraint_of(kind, value, self._whitespace)
            cached = compiler.cached(constraint)
            if cached is None and _thread.is_scheduler:
                raise LookupError("the scheduler's thread does not compile")
            compiled = cached or timed_submit(compiler, constraint).result()
        except ConstraintError as error:
            REFUSALS.inc()
            return self._seams.invalid_grammar(str(error))
        if cached is None:
            self.executor.submit(compiled.warm)
        grammar = self._seams.grammar_class(constraint, compiled)
        grammar.grammar_stats = self._seams.grammar_stats(
            dispatch_type=kind, is_cache_hit=cached is not None
        )
        return grammar


def _as_format(constraint: Constraint) -> dict[str, Any] | None:
    match constraint:
        case JsonSchema():
            return {"type": "json_schema", "json_schema": constraint.schema}
        case Regex():
            return {"type": "regex", "pattern": constraint.pattern}
        case Grammar():
            return {"type": "grammar", "grammar": constraint.text}
    return None
