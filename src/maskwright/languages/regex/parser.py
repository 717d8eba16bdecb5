"""Reads a regex into a regular language, in one pass and without recursion."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from maskwright.languages.regex import assertions
from maskwright.languages.regex.assertions import END, LINE_END, LINE_START, START, sequence
from maskwright.languages.regex.classes import LINE_ENDS, Ranges, ignoring_case, negate, shorthand
from maskwright.languages.regex.dialects import Dialect
from maskwright.languages.regex.escapes import Note, read_escape, read_members
from maskwright.languages.regex.marks import LazyRepeat, Lookbehind
from maskwright.languages.source import Source
from maskwright.program.regular import (
    ANY_CHARACTER,
    ANYTHING,
    UNBOUNDED,
    Regular,
    chars,
    repeat,
    text,
    union,
)

_PLAIN = re.compile(r"[^\\^$.|?*+()\[{]+")
_PLAIN_VERBOSE = re.compile(r"[^\\^$.|?*+()\[{\s#]+", re.ASCII)
_LAYOUT = re.compile(r"\s+|#[^\n]*", re.ASCII)
_COUNT = re.compile(r"\{([0-9]*)(?:(,)([0-9]*))?\}")
_MAYBE_QUANTIFIER = re.compile(r"[*+?{\s#]|\(\?#")
_COUNTS = {"*": (0, UNBOUNDED), "+": (1, UNBOUNDED), "?": (0, 1)}
_GROUP = re.compile(
    r"\(\?(?:(?P<look><?[=!])|P?<[^\W\d][\w$]*>|<\$[\w$]*>|(?P<comment>#[^)]*\))"
    r"|(?P<on>[aimsuxU]*)(?:-(?P<off>[imsuxU]+))?(?P<scope>[:)]))"
)
_UNSUPPORTED_GROUPS = {"P=": "back-references", ">": "atomic groups", "(": "conditional groups"}
_BACK_REFERENCE = re.compile(r"\\(?:k[<{']|(?![1-3][0-7]{2})[1-9])")
_STRAY_BRACKET = re.compile(r"(?:[^\[\]\\]|\\.){0,200}\]", re.DOTALL)
_DOT = chars(negate(LINE_ENDS))
_PYTHON_DOT = chars(negate([(0x0A, 0x0A)]))


@dataclass(slots=True)
class _Group:
    start: int
    flags: str
    look: str | None = None
    options: list[Regular] = field(default_factory=list)
    items: list[Regular] = field(default_factory=list)

    def language(self) -> Regular:
        return union(*self.options, sequence(self.items))


def _with_flags(flags: str, on: str, off: str) -> str:
    """The flags after `(?on-off)`. Setting `a` (ASCII) clears `u` (Unicode), and the reverse."""
    if "u" in off:
        on += "a"
    off += "u" if "a" in on else "a" if "u" in on else ""
    return "".join(sorted(set(flags + on) - set(off)))


class Parser:
    """Reads the dialects SCHEMA, REGEX and LARK. `exact.py` adapts it to the others."""

    def __init__(self, source: Source, dialect: Dialect, flags: str) -> None:
        self.notes: list[Note] = []
        self._source = source
        self._pattern = source.text
        self._dialect = dialect
        self._group = _Group(0, flags if dialect.is_ecma or "a" in flags else flags + "u")
        self._outer: list[_Group] = []
        self._repeatable = False
        self._spend = source.spend

    def parse(self) -> Regular:
        """The whole texts that the regex admits."""
        at = pieces = 0
        while at < len(self._pattern):
            if (pieces := pieces + 1) % 16 == 0:
                self._spend(16, at)
            at = self._read(at)
        self._spend(pieces % 16, at)
        if self._outer:
            raise self._source.error("this ( is never closed", self._group.start)
        if self._dialect.is_search:
            return assertions.searched(self._group.language())
        return assertions.matched_whole(self._group.language())

    def _read(self, at: int) -> int:
        """Read one piece, and return where it ends."""
        pattern, group = self._pattern, self._group
        verbose = "x" in group.flags
        if plain := (_PLAIN_VERBOSE if verbose else _PLAIN).match(pattern, at):
            self._add_text(plain[0], at)
            return plain.end()
        if verbose and (layout := _LAYOUT.match(pattern, at)):
            return layout.end()
        match pattern[at]:
            case "[":
                return self._read_class(at)
            case "*" | "+" | "?" as mark:
                return self._repeat(*_COUNTS[mark], at, at + 1)
            case "{":
                return self._read_count(at)
            case "\\":
                return self._read_escape(at)
            case "(":
                return self._open(at)
            case ")":
                self._close(at)
            case "|":
                group.options.append(sequence(group.items))
                group.items = []
                self._repeatable = False
            case "^":
                self._add_start(at)
            case "$":
                self._add_end()
            case _ if "s" in group.flags:
                self._add(ANY_CHARACTER)
            case _:
                self._add(_DOT if self._dialect.is_ecma else _PYTHON_DOT)
        return at + 1

    def _add(self, item: Regular) -> None:
        self._group.items.append(item)
        self._repeatable = True

    def _add_assertion(self, item: Regular) -> None:
        self._group.items.append(item)
        self._repeatable = False

    def _add_start(self, at: int) -> None:
        if "m" not in self._group.flags:
            self._add_assertion(START)
        elif self._is_at_terminal_start():
            self._add_assertion(Lookbehind(_PYTHON_DOT, may_start=True))
        else:
            self._add_assertion(LINE_START)

    def _add_end(self) -> None:
        self._add_assertion(LINE_END if "m" in self._group.flags else END)

    def _cases(self, point: int, at: int) -> Ranges:
        return self._in_any_case([(point, point)])

    def _in_any_case(self, ranges: Ranges) -> Ranges:
        if self._dialect is not Dialect.XGRAMMAR:
            return ignoring_case(ranges)
        return [*ranges, *ignoring_case([(lo, min(hi, 0x7F)) for lo, hi in ranges if lo < 0x80])]

    def _add_text(self, literal: str, at: int) -> None:
        if "i" in self._group.flags:
            self._spend(2 * len(literal), at)
            for point in map(ord, literal):
                self._add(chars(self._cases(point, at)))
            return
        if len(literal) >= 16:
            self._spend(len(literal) // 16, at)
        if len(literal) > 1 and _MAYBE_QUANTIFIER.match(self._pattern, at + len(literal)):
            self._add(text(literal[:-1]))
            literal = literal[-1]
        self._add(text(literal))

    def _add_set(self, ranges: Ranges, negated: bool, at: int) -> None:
        self._spend(len(ranges) // 8, at)
        if "i" in self._group.flags:
            self._spend(sum(min(high - low, 4096) for low, high in ranges) // 8, at)
            ranges = self._in_any_case(ranges)
        self._add(chars(negate(ranges) if negated else ranges))

    def _read_class(self, start: int) -> int:
        negated = self._pattern.startswith("^", start + 1)
        first = start + 1 + negated
        if self._pattern.startswith("]", first) and not self._bracket_is_member(first):
            self._add_set((), negated, start)
            return first + 1
        flags = self._group.flags
        ranges, end = read_members(self._source, start, first, self._dialect, flags, self.notes)
        self._add_set(ranges, negated, start)
        return end

    def _bracket_is_member(self, at: int) -> bool:
        if self._dialect in (Dialect.REGEX, Dialect.XGRAMMAR):
            return _STRAY_BRACKET.match(self._pattern, at + 1) is not None
        return not self._dialect.is_ecma

    def _read_count(self, at: int) -> int:
        count = _COUNT.match(self._pattern, at)
        if not count or not (count[1] or (count[2] and self._dialect is not Dialect.SCHEMA)):
            self._add(text("{"))
            return at + 1
        if any(
            len(digits) > 10 or int(digits or 0) >= UNBOUNDED for digits in count.groups("")[::2]
        ):
            raise self._source.unsupported(f"a count must be below {UNBOUNDED:,}", at)
        least = int(count[1] or 0)
        most = int(count[3] or UNBOUNDED) if count[2] else least
        if least > most:
            raise self._source.error(f"the counts in {count[0]} are out of order", at)
        return self._repeat(least, most, at, count.end())

    def _repeat(self, least: int, most: int, start: int, end: int) -> int:
        if not self._repeatable:
            raise self._source.error(f"{self._pattern[start:end]} has nothing to repeat", start)
        if self._pattern.startswith("+", end):
            raise self._source.unsupported("possessive quantifiers are not supported", end)
        items = self._group.items
        is_lazy = self._pattern.startswith("?", end)
        is_marked = is_lazy and least < most and self._dialect is Dialect.LARK
        items[-1] = (LazyRepeat if is_marked else repeat)(items[-1], least, most)
        self._repeatable = False
        # Laziness does not change which texts have a match, so only a grammar's lexer heeds it.
        return end + is_lazy

    def _read_escape(self, at: int) -> int:
        letter = self._pattern[at + 1 : at + 2]
        if letter in ("b", "B"):
            self._add_boundary(letter == "b", at)
        elif letter in ("A", "Z", "z"):
            self._add_assertion(START if letter == "A" else END)
        elif _BACK_REFERENCE.match(self._pattern, at):
            raise self._source.unsupported("back-references are not supported", at)
        else:
            value, end = read_escape(self._source, at, self._group.flags)
            if isinstance(value, int):
                self._add_text(chr(value), at)
            else:
                self._add_set(value, False, at)
            return end
        return at + 2

    def _add_boundary(self, wanted: bool, at: int) -> None:
        if "u" not in self._group.flags:
            self._add_assertion(assertions.BOUNDARY if wanted else assertions.NO_BOUNDARY)
            return
        word = self._word(at)
        self._spend(len(word), at)
        if wanted and self._is_at_terminal_start():
            self._group.items.append(Lookbehind(chars(word), may_start=True))
            self._add_assertion(assertions.next_to(word, True))
            return
        self._rewrite_items(
            lambda items: assertions.unicode_boundary(items, word, wanted),
            "a Unicode word boundary is not supported here: put it right after a character of its "
            "own group",
            at,
        )

    def _word(self, at: int) -> Ranges:
        return shorthand("w", "u")

    def _open(self, at: int) -> int:
        flags, look, end = self._group.flags, None, at + 1
        if self._pattern.startswith("?", end):
            opening = _GROUP.match(self._pattern, at)
            if not opening or opening[0] == "(?)":
                for mark, name in _UNSUPPORTED_GROUPS.items():
                    if self._pattern.startswith(mark, at + 2):
                        raise self._source.unsupported(f"{name} are not supported", at)
                raise self._source.error(f"unknown group {self._pattern[at : at + 3]}", at)
            if opening["comment"]:
                return opening.end()
            look, end = opening["look"], opening.end()
            if opening["on"] or opening["off"]:
                flags = _with_flags(flags, opening["on"], opening["off"] or "")
            if opening["scope"] == ")":
                self._group.flags = flags
                self._repeatable = False
                return end
        if len(self._outer) >= self._source.limits.nesting:
            raise self._source.too_deep("the pattern", at)
        self._outer.append(self._group)
        self._group = _Group(at, flags, look)
        self._repeatable = False
        return end

    def _close(self, at: int) -> None:
        if not self._outer:
            raise self._source.error("this ) closes nothing", at)
        inner, self._group = self._group, self._outer.pop()
        if inner.look is None:
            self._add(inner.language())
        elif inner.look in ("=", "!"):
            self._add(assertions.lookahead(inner.language(), inner.look == "="))
        else:
            self._look_behind(inner.language(), inner.look == "<=", inner.start)

    def _look_behind(self, body: Regular, wanted: bool, at: int) -> None:
        if self._is_at_terminal_start() and (ranges := assertions.one_character(body)) is not None:
            self._add_assertion(Lookbehind(chars(negate(ranges) if wanted else ranges), not wanted))
            return
        self._rewrite_items(
            lambda items: assertions.lookbehind(items, body, wanted),
            "this lookbehind is not supported: it can see text from outside its own group",
            at,
        )

    def _is_at_terminal_start(self) -> bool:
        groups = [*self._outer, self._group]
        return self._dialect is Dialect.LARK and not any(g.items or g.look for g in groups)

    def _rewrite_items(
        self, rewrite: Callable[[list[Regular]], list[Regular] | None], refusal: str, at: int
    ) -> None:
        """Turn an assertion that looks back into a condition on the group's items so far."""
        items = self._group.items
        self._spend(at // 4, at)
        found = rewrite(items)
        if found is None and not self._outer and self._dialect is not Dialect.LARK:
            # At the top, all the text from the start can be made part of the items.
            skipped = [ANYTHING] if self._dialect.is_search else []
            found = rewrite([START, *skipped, *items])
        if found is None:
            raise self._source.unsupported(refusal, at)
        if found[-1].depth > 2 * self._source.limits.nesting:
            raise self._source.too_deep("the pattern", at)
        self._group.items = found
        self._repeatable = False
