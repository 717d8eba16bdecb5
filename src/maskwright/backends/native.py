"""Our own engine: lowers a constraint to a program, which the kernel runs.

A matcher is the kernel's own object, so that a mask and a token cost one call each. Python adds
only what needs the tokenizer, and the wording of errors.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate

from maskwright import _kernel
from maskwright._kernel import Stretch, fill_stretches
from maskwright.backends.stops import stop_tokens
from maskwright.constraints import Constraint
from maskwright.errors import ConstraintError, LimitError
from maskwright.languages import Lowered, TokenNames, lower
from maskwright.limits import Limits
from maskwright.program import Program
from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.speller import own_split

__all__ = [
    "NativeBackend",
    "NativeConstraint",
    "NativeMatcher",
    "Stretch",
    "fill_stretches",
]


_LONGEST_UNSPELLED = 32


class NativeBackend:
    """See `Backend`."""

    credit = 60_000
    """The work that missing cached parts may take, before the automaton makes the masks.

    It changes no mask, which the tests check at other values. See kernel/matcher/credits.hpp.
    """

    def __init__(self, vocabulary: Vocabulary, limits: Limits) -> None:
        self._vocabulary = vocabulary
        self._limits = limits
        tokens, special = vocabulary.tokens, vocabulary.special_token_ids
        self.token_names = TokenNames(tokens, special, vocabulary.eos_token_ids)
        self._vocabulary_cache = _kernel.VocabularyCache(
            tokens, list(special), vocabulary.size, limits.vocabulary_cache_bytes
        )
        self.habits = cache(partial(_new_habits, vocabulary, self._vocabulary_cache))
        """Gives what drafting has learnt of the model, which all its constraints share."""

    def compile(self, constraint: Constraint) -> "NativeConstraint":
        """Raises `ConstraintError` for whatever it would not enforce."""
        return self.load_lowered(constraint, lower(constraint, self._limits, self.token_names))

    def load_lowered(self, constraint: Constraint, lowered: Lowered) -> "NativeConstraint":
        """The second half of `compile`, for a constraint that was lowered elsewhere."""
        is_closed = getattr(constraint, "extra_keys", None) == "forbid"
        name = 'the constraint with extra_keys "forbid"' if is_closed else "the constraint"
        return self.load(lowered.program, lowered.warnings, name)

    def load(
        self, program: Program, warnings: tuple[str, ...] = (), name: str = "the constraint"
    ) -> "NativeConstraint":
        """Raises `ValueError` for a program that breaks the rules in `program.nodes`."""
        limits = self._limits
        try:
            loaded = _kernel.Constraint(
                self._vocabulary_cache,
                program.nodes,
                program.root,
                limits.automaton_work,
                limits.step_work,
                limits.constraint_cache_bytes,
                self.credit,
            )
        except _kernel.OutOfWork:
            what = "the constraint's patterns and counts are too costly to analyse"
            raise LimitError.past("automaton_work", limits.automaton_work, what) from None
        compiled = NativeConstraint(loaded, self._vocabulary, limits, warnings, self.habits)
        if not loaded.has_output or not (
            self._vocabulary_cache.is_complete or _can_start(compiled)
        ):
            raise ConstraintError(
                f"nothing satisfies {name}, of all that this vocabulary's tokens can spell"
            )
        return compiled


def _new_habits(vocabulary: Vocabulary, tokens: _kernel.VocabularyCache) -> _kernel.Habits:
    indented = own_split(vocabulary, b'\n    "')
    space_leads = not indented or vocabulary.tokens[indented[-1]] != b'"'
    return _kernel.Habits(tokens, space_leads)


def _can_start(compiled: "NativeConstraint") -> bool:
    return compiled.matcher()._failure() != _kernel.Failure.NO_TOKEN


@dataclass(frozen=True, eq=False)
class NativeConstraint:
    """See `CompiledConstraint`."""

    _loaded: _kernel.Constraint
    _vocabulary: Vocabulary
    _limits: Limits
    warnings: tuple[str, ...]
    habits: Callable[[], _kernel.Habits]

    @property
    def backend(self) -> str:
        """The name of the backend that enforces it."""
        return "native"

    @property
    def nbytes(self) -> int:
        """About how much memory it holds now."""
        return self._loaded.nbytes

    def warm(self) -> None:
        """Make the masks that an output is likely to need."""
        self._loaded.warm()

    def matcher(self, stop_token_ids: Iterable[int] = ()) -> "NativeMatcher":
        """A matcher at the start of the output."""
        stops = stop_tokens(self._vocabulary, stop_token_ids)
        matcher = NativeMatcher(self._loaded, stops)
        matcher._constraint, matcher._stops = self, stops
        return matcher


class NativeMatcher(_kernel.Matcher):
    """See `Matcher`."""

    __slots__ = ("_constraint", "_stops")
    _constraint: NativeConstraint
    _stops: list[int]

    def fork(self) -> "NativeMatcher":
        """An independent copy, with the same history."""
        copy = NativeMatcher(self)
        copy._constraint, copy._stops = self._constraint, self._stops
        return copy

    def __copy__(self) -> "NativeMatcher":
        return self.fork()

    def __deepcopy__(self, memo: object) -> "NativeMatcher":
        return self.fork()

    @property
    def habits(self) -> _kernel.Habits:
        """What drafting has learnt of the model."""
        return self._constraint.habits()

    @property
    def error(self) -> str | None:
        """Why the matcher failed, if it did."""
        match self._failure():
            case _kernel.Failure.NONE:
                return None
            case _kernel.Failure.OUT_OF_WORK:
                return self._out_of_work("one step")
            case _kernel.Failure.OUT_OF_MEMORY:
                return "the process ran out of memory during one step"
            case _kernel.Failure.BARRED_BY_STOP:
                token = self._barring_token()
                text = self._constraint._vocabulary.decode([token]).decode(errors="replace")
                return f"the output cannot go on without the stop token {token} ({text!r})"
            case _kernel.Failure.NO_TOKEN:
                return "no token of the vocabulary can continue the output"

    def forced_tokens(self) -> list[int]:
        """The text that must come next, less a tail that could merge with what follows."""
        try:
            forced = self._forced_bytes()
            if not forced:
                named = self._forced_token()
                return [] if named is None else [named]
            tokens = self._split_start(forced)
            texts = self._constraint._vocabulary.tokens
            starts = accumulate((len(texts[token]) for token in tokens[:-1]), initial=0)
            merging = (at for at, start in enumerate(starts) if self._can_overrun(forced, start))
            tokens = tokens[: next(merging, None)]
            return tokens[: self.validate(tokens)]
        except _kernel.OutOfWork:  # Forced text is a shortcut. The masks still lead the way.
            return []

    def completion(self) -> list[int]:
        """A short run of tokens after which the output is complete.

        Raises `RuntimeError` if the matcher has failed, or if it finds no such run.
        """
        if error := self.error:
            raise RuntimeError(error)
        try:
            pieces = self._completion()
            runs = [[at] if isinstance(at, int) else self._split(at) for at in pieces or ()]
            if pieces is not None and None not in runs:
                return [token for run in runs for token in run or ()]
            tokens = self._completion_in_tokens()
        except _kernel.OutOfWork:
            raise RuntimeError(self._out_of_work("completing the output")) from None
        if tokens is None:
            raise RuntimeError("found no tokens, stop tokens aside, that complete the output")
        return tokens

    def _split_start(self, text: bytes) -> list[int]:
        """The tokens for as much of the text as can be spelled, unless that is far from all."""
        ends = range(len(text), max(len(text) - _LONGEST_UNSPELLED, 0), -1)
        return next(filter(None, (self._split(text[:end]) for end in ends)), [])

    def _split(self, text: bytes) -> list[int] | None:
        """The tokenizer's own split where that serves, or else the shortest with no stop token."""
        tokens = own_split(self._constraint._vocabulary, text)
        if tokens is not None and set(self._stops).isdisjoint(tokens):
            return tokens
        return self._spell(text)

    def _out_of_work(self, what: str) -> str:
        limit = self._constraint._limits.step_work
        return LimitError.past("step_work", limit, f"{what} takes too much work").reason
