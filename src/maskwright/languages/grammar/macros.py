"""XGrammar's macros in EBNF, such as `Regex("a+")`, as expressions of the plain syntax."""

import re
from typing import Any

from maskwright.errors import ConstraintError
from maskwright.languages.grammar.reader import Reader
from maskwright.languages.grammar.syntax import (
    Alternatives,
    Chain,
    Expression,
    Loop,
    Name,
    Pattern,
    TokenSet,
)
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.regex.classes import negate, ranges_of
from maskwright.languages.regex.excerpts import substrings
from maskwright.languages.source import Source
from maskwright.program import regular
from maskwright.program.regular import ANYTHING, UNBOUNDED, Kind, Regular, complement, concat

# Each macro, with its named arguments and their defaults.
MACROS: dict[str, dict[str, Any]] = {
    "Regex": {"flags": "s", "json_string": False},
    "Substring": {},
    "TagDispatch": {"excludes": (), "loop_after_dispatch": True},
    "TokenTagDispatch": {"excludes": (), "loop_after_dispatch": True},
    "Token": {},
    "ExcludeToken": {},
}

_KEYWORD = re.compile(r"(\w+)\s*=", re.ASCII)
_NUMBER = re.compile(r"[0-9]{1,9}(?![\w-])")
_WORD = re.compile(r"[\w-]+(?:\.[\w-]+)*", re.ASCII)
_ESCAPED_IN_JSON = ((0, 0x1F), (0x22, 0x22), (0x5C, 0x5C))


def read_macro(reader: Reader, name: str, start: int) -> Expression:
    """The macro whose name starts at `start`. Its opening parenthesis comes next."""
    macro = _Macro(reader, name, start)
    if name == "Regex":
        return macro.regex()
    if name == "Substring":
        return Pattern(substrings(macro.all_of(str, macro.values), reader.source.budget), start)
    if name.endswith("Dispatch"):
        return macro.dispatch()
    return macro.tokens(macro.all_of(int, macro.values), negated=name == "ExcludeToken")


class _Macro:
    def __init__(self, reader: Reader, name: str, start: int) -> None:
        self._reader, self._name, self._start = reader, name, start
        self._options = dict(MACROS[name])
        self.values = self._tuple(takes_keywords=True)

    def regex(self) -> Expression:
        """Without `flags`, a dot matches any character. Only ASCII letters have another case."""
        patterns, flags = self.all_of(str, self.values), self._options["flags"]
        if len(patterns) != 1 or set(flags) - set("isu"):
            raise self._error('takes one pattern, and flags out of "isu"')
        source = self._reader.source
        inner = Source(patterns[0], source.budget, f"{source.note(self._start)}, Regex")
        flags = flags.replace("u", "")
        language = parse_dialect(inner, Dialect.XGRAMMAR, flags, self._reader.rules.warnings)
        return Pattern(
            _in_json(language) if self._options["json_string"] else language, self._start
        )

    def dispatch(self) -> Expression:
        """Free text, in which each trigger must be followed by its rule."""
        kind = str if self._name == "TagDispatch" else int
        pairs, excluded = (
            self.all_of(tuple, self.values),
            self.all_of(kind, self._options["excludes"]),
        )
        if any(len(pair) != 2 or not isinstance(pair[1], Name) for pair in pairs):
            raise self._error("takes pairs of a trigger and a rule")
        triggers = self.all_of(kind, tuple(trigger for trigger, _ in pairs))
        self._reader.rules.uses += [rule for _, rule in pairs]
        if kind is int:
            free: Expression = Loop(self.tokens([*triggers, *excluded], negated=True), 0, UNBOUNDED)
            heads: list[Expression] = [Chain((free, self.tokens([t], False))) for t in triggers]
        else:
            free, heads = self._free_text(triggers, excluded)
        call = Alternatives(tuple(Chain((h, r)) for h, (_, r) in zip(heads, pairs, strict=True)))
        if self._options["loop_after_dispatch"]:
            return Chain((Loop(call, 0, UNBOUNDED), free))
        return Alternatives((call, free))

    def tokens(self, ids: list[int], negated: bool) -> TokenSet:
        return TokenSet(tuple((token, token) for token in ids), negated, self._start)

    def all_of(self, kind: type, values: tuple[Any, ...]) -> list[Any]:
        if any(type(value) is not kind for value in values):
            what = {str: "strings", int: "token ids", tuple: "pairs in parentheses"}[kind]
            raise self._error(f"takes {what} here")
        return list(values)

    def _free_text(
        self, triggers: list[str], excluded: list[str]
    ) -> tuple[Expression, list[Expression]]:
        """Text without a marker, and for each trigger the text that ends where it first occurs."""
        if "" in triggers or "" in excluded:
            raise self._error("cannot have an empty trigger, or exclude the empty text")
        if not triggers and not excluded:
            return Pattern(ANYTHING, self._start), []
        self._reader.spend(len(triggers) * sum(map(len, triggers + excluded)) // 16)
        marked = concat(ANYTHING, regular.union(*map(regular.text, triggers + excluded)))
        earlier = complement(concat(marked, regular.repeat(regular.ANY_CHARACTER, 1)))
        heads = [regular.intersection(concat(ANYTHING, regular.text(t)), earlier) for t in triggers]
        free = complement(concat(marked, ANYTHING))
        return Pattern(free, self._start), [Pattern(head, self._start) for head in heads]

    def _tuple(self, takes_keywords: bool = False) -> tuple[Any, ...]:
        reader, values = self._reader, []
        with reader.nested():
            reader.expect("(")
            while not reader.text.startswith(")", reader.at):
                start = reader.at
                if takes_keywords and (keyword := reader.match(_KEYWORD)):
                    self._set(keyword[1], self._value(), start)
                else:
                    values.append(self._value())
                if not reader.take(","):
                    break
        reader.expect(")")
        return tuple(values)

    def _set(self, keyword: str, value: object, start: int) -> None:
        source = self._reader.source
        if keyword not in self._options:
            raise source.unsupported(f"{self._name} has no argument {keyword:.80}", start)
        if type(value) is not type(self._options[keyword]):
            raise source.error(f"the value of {keyword} is of the wrong kind", start)
        self._options[keyword] = value

    def _value(self) -> object:
        reader, start = self._reader, self._reader.at
        if reader.text.startswith("(", start):
            return self._tuple()
        if reader.text.startswith('"', start):
            text, end = reader.string()
            reader.advance(end)
            return text
        if digits := reader.match(_NUMBER):
            return int(digits[0])
        if not (word := reader.match(_WORD)):
            raise reader.expected("a token id" if "Token" in self._name else "an argument")
        return {"true": True, "false": False}.get(word[0], Name(word[0], start))

    def _error(self, complaint: str) -> ConstraintError:
        return self._reader.source.error(f"{self._name} {complaint}", self._start)


def _in_json(language: Regular) -> Regular:
    """The regex with no character in its classes that a JSON string would have to escape."""
    if language.kind is Kind.CHARS:
        return regular.chars(negate([*negate(ranges_of(language)), *_ESCAPED_IN_JSON]))
    if language.kind is Kind.AHEAD or not language.parts:
        return language
    return Regular(language.kind, tuple(map(_in_json, language.parts)), language.numbers)
