"""Varied outputs of a constraint, made without a model, for an author to see what it allows.

Each is a random walk through the masks of a small vocabulary: bytes, a few words for free text,
and the constraint's own keys, keywords and special tokens. The further a walk has gone, the more
often it takes the shortest way to an end.
"""

import json
import random
import re
from collections.abc import Iterable
from operator import index

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.native import NativeBackend, NativeConstraint, NativeMatcher
from maskwright.bitmask import allocate_bitmask
from maskwright.constraints import Constraint, Grammar
from maskwright.errors import ConstraintError
from maskwright.languages import TokenNames, lower
from maskwright.limits import Limits
from maskwright.program import Program
from maskwright.program.nodes import Literals, Members, Object, Tokens
from maskwright.vocabulary import Vocabulary

_FILLERS = [
    "red",
    "blue",
    "fox",
    "river",
    "stone",
    "lamp",
    "seven",
    "north",
    "Ada",
    "Oslo",
    "café",
    "東京",
    "7",
    "42",
    "2024",
]
_QUOTED = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
_MOST_WORDS = 2000
_LARGEST_ID = 1 << 20
_LENGTHS = (8, 20, 40, 80, 160)
_ATTEMPTS = 8
# Where this many single characters are allowed, the output is in free text, such as a string.
_FREE_TEXT = 80

# The kinds of token, and how likely each is to be chosen.
_LETTER, _DIGIT, _MARK, _SPACE, _BLANK, _OTHER, _FILLER, _WORD, _SPECIAL, _UNUSED = range(10)
_SHARES = np.array([0.6, 0.8, 1, 0.3, 0.03, 0.002, 1.2, 1.2, 1, 1e-9])
_SHARES_IN_FREE_TEXT = np.array([0.2, 0.1, 0.01, 0.6, 0.05, 0.002, 4, 0.02, 1, 1e-9])
# A kind with n allowed tokens gives each its share / n ** split. So all letters together get one
# share, while each mark or keyword, which leads to another part of the grammar, gets more.
_SPLIT = np.array([1, 1, 0.4, 1, 1, 1, 1, 0.4, 0.4, 1])


def sample(
    constraint: Constraint, count: int = 5, *, seed: int = 0, limits: Limits | None = None
) -> list[str]:
    """`count` valid outputs, all different, or fewer if the walks find no more.

    The same seed gives the same outputs. A token that the constraint names stands in them as its
    spelling, or as `<[id]>`. Raises `ConstraintError` as `Compiler.compile` does.
    """
    if index(count) < 0:
        raise ValueError(f"count must not be negative, but is {count}")
    walker, rng = _Walker(constraint, limits or Limits()), random.Random(index(seed))
    outputs: dict[str, None] = {}
    misses = 0
    while len(outputs) < count and misses < _ATTEMPTS * min(count, 25):
        output = walker.walk(rng)
        misses = misses + 1 if output in outputs else 0
        outputs[output] = None
    return list(outputs)


class _AnyNames(TokenNames):
    """A vocabulary that has every token. It notes the spellings that it is asked for."""

    def __init__(self) -> None:
        super().__init__((), frozenset(), ())
        self.spellings: dict[str, int] = {}

    def __len__(self) -> int:
        return _LARGEST_ID

    def named(self, spelling: str) -> tuple[int, ...]:
        return (self.spellings.setdefault(spelling, len(self.spellings)),)


class _Walker:
    def __init__(self, constraint: Constraint, limits: Limits) -> None:
        names = _AnyNames()
        program = lower(constraint, limits, names).program
        ids = {at for node in program.nodes if isinstance(node, Tokens) for at in node.ids}
        ids -= set(names.spellings.values())
        words = _words_of(program, constraint)
        self._texts, self._kinds = _laid_out(ids, names.spellings, words)
        self._end = len(self._texts) - 1
        special = [at for at, kind in enumerate(self._kinds) if kind in (_SPECIAL, _UNUSED)]
        vocabulary = Vocabulary(self._texts, eos_token_ids=[self._end], special_token_ids=special)
        self._compiled: NativeConstraint = NativeBackend(vocabulary, limits).compile(constraint)
        self._mask = allocate_bitmask(1, vocabulary.size)
        self._used = np.zeros(len(self._texts))

    def walk(self, rng: random.Random) -> str:
        matcher, length = self._compiled.matcher(), rng.choice(_LENGTHS)
        tokens: list[int] = []
        was_free = True
        try:
            for _ in range(8 * length):
                progress, allowed = len(tokens) / length, self._allowed(matcher)
                is_free = np.count_nonzero(self._kinds[allowed] <= _MARK) >= _FREE_TEXT
                # Free text that no quote opens is mostly a comment. Too many hide the structure.
                if (
                    is_free
                    and not was_free
                    and not self._is_quote(tokens[-1])
                    and rng.random() < 0.85
                ):
                    matcher.rollback(opener := min(2, len(tokens)))
                    del tokens[-opener:]
                    was_free = not tokens
                    continue
                was_free = bool(is_free)
                if not len(allowed) or (
                    matcher.is_accepting and rng.random() < max(progress, 0.04)
                ):
                    break
                if rng.random() < min(max(0.3 * was_free, 0.5 * progress - 0.1), 0.9):
                    chosen = matcher.completion()[:1]
                else:
                    chosen = [self._choose(allowed, was_free, tokens[-1:], rng)]
                tokens += [token for token in chosen if matcher.accept(token)]
                was_free = was_free or not chosen
            tokens += matcher.completion()
        except RuntimeError as error:
            raise ConstraintError(f"cannot sample it: {error}") from None
        return b"".join(self._texts[token] for token in tokens).decode(errors="replace")

    def _allowed(self, matcher: NativeMatcher) -> NDArray[np.intp]:
        matcher.fill_bitmask(self._mask)
        return np.flatnonzero(
            np.unpackbits(self._mask[0].view(np.uint8), bitorder="little")[: self._end]
        )

    def _is_quote(self, token: int) -> bool:
        return self._texts[token][-1:] in b"\"'`"

    def _choose(
        self, allowed: NDArray[np.intp], is_free: bool, last: list[int], rng: random.Random
    ) -> int:
        """Each kind of token gets its share. Within it, those taken least so far come first."""
        kinds = self._kinds[allowed]
        shares = (_SHARES_IN_FREE_TEXT if is_free else _SHARES).copy()
        if (
            last
            and self._kinds[last[0]] in (_FILLER, _WORD)
            and self._texts[last[0]][-1:].isalnum()
        ):
            shares[[_LETTER, _DIGIT, _FILLER, _WORD]] /= 20  # Words read best apart.
            shares[_SPACE] *= 8
        weights = shares[kinds] / np.bincount(kinds)[kinds] ** _SPLIT[kinds]
        weights /= (1 + self._used[allowed]) ** 0.3
        (token,) = rng.choices(allowed.tolist(), weights.tolist())
        self._used[token] += 1
        return int(token)


def _words_of(program: Program, constraint: Constraint) -> list[str]:
    """The keys and keywords, which a walk by single characters would seldom spell."""
    words: list[str] = []
    for node in program.nodes:
        if isinstance(node, Literals):
            words += [text for text in node.texts if not text.startswith('"')]
        elif isinstance(node, Object):
            words += [json.dumps(name, ensure_ascii=False) + ":" for name in node.names]
        elif isinstance(node, Members):
            words += node.object.names
    if isinstance(constraint, Grammar):
        words += [word for word in _QUOTED.findall(constraint.text) if "\\" not in word]
    return [word for word in dict.fromkeys(words) if len(word) > 1][:_MOST_WORDS]


def _laid_out(
    ids: set[int], spellings: Iterable[str], words: list[str]
) -> tuple[list[bytes], NDArray[np.intp]]:
    """The tokens' bytes and kinds. Those named by id keep their ids, and the end comes last."""
    tokens = [(bytes([byte]), _kind_of(byte)) for byte in range(256)]
    tokens += [(word.encode(), _FILLER) for word in _FILLERS]
    tokens += [(word.encode(), _WORD) for word in words]
    tokens += [(spelling.encode(), _SPECIAL) for spelling in spellings]
    for at in sorted(ids):
        tokens += [(b"", _UNUSED)] * (at - len(tokens))
        tokens.insert(at, (f"<[{at}]>".encode(), _SPECIAL))
    tokens.append((b"", _UNUSED))
    return [text for text, _ in tokens], np.array([kind for _, kind in tokens])


def _kind_of(byte: int) -> int:
    character = bytes([byte])
    if character.isalnum():
        return _DIGIT if character.isdigit() else _LETTER
    if character in b" \t\n":
        return _SPACE if character == b" " else _BLANK
    return _MARK if 0x20 < byte < 0x7F else _OTHER
