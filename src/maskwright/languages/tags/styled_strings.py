"""The nodes for a schema's strings in a style: raw, between quotes, or with escapes."""

import json
import re
from collections.abc import Sequence
from functools import cached_property

from maskwright.languages.regex import parse_regex
from maskwright.languages.tags.assembly import Assembly
from maskwright.languages.tags.free_text import FreeText
from maskwright.languages.tags.patterns import Pattern
from maskwright.languages.tags.raw_strings import boundaries, string_language
from maskwright.languages.tags.styles import Style
from maskwright.languages.tags.values import constants
from maskwright.limits import Limits
from maskwright.program.nodes import Literals, Node, String, Text
from maskwright.program.regular import (
    ANYTHING,
    Regular,
    complement,
    concat,
    intersection,
    text,
    union,
)
from maskwright.program.solver import Solver

_HEX = "[0-9a-fA-F]"
_UNICODE = rf"u(?:[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}})"
_PAIR = rf"u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_ESCAPED_BODIES = {
    '"': rf'(?:[^"\\\x00-\x1f]|\\(?:["\\/bfnrt]|{_UNICODE}|{_PAIR}))*',
    "'": rf"""(?:[^'\\\x00-\x1f]|\\(?:['"\\bfnrt]|x{_HEX}{{2}}|{_UNICODE}))*""",
}
_UNESCAPED_BODY = r"[^'\\\x00-\x1f]*"


def quoted(value: str, quote: str) -> str:
    """The string between two quotes, `"` or `'`, with escapes."""
    spelled = json.dumps(value, ensure_ascii=False)
    if quote == '"':
        return spelled
    swapped = {'\\"': '"', "'": "\\'"}
    return (
        "'" + re.sub(r"\\.|'", lambda found: swapped.get(found[0], found[0]), spelled[1:-1]) + "'"
    )


class StyledStrings:
    """Spells `String` nodes and constant strings. None of them holds one of the `excludes`."""

    def __init__(
        self,
        assembly: Assembly,
        style: Style,
        followed_by: Sequence[str] | None,
        excludes: Sequence[str],
    ) -> None:
        self._assembly = assembly
        self._style = style
        self._followed_by = followed_by
        self._excludes = excludes
        self._languages: dict[str, Regular] = {}

    def raw(self, strings: Sequence[Node], end: Pattern) -> int:
        """One of the strings as markup has it, and then the member's end."""
        assembly, padding = self._assembly, self._style.padding
        if String() in strings:
            return self._free_then(self._style.end, end)
        pad = assembly.literals([padding])
        options = []
        for node in strings:
            if isinstance(node, Literals):
                values = self._constants(node, self._style.end)
                options.append(assembly.literals(self._padded(values)))
                continue
            whole = self._narrowed(node, self._language(self._style.end))
            options.append(assembly.series(pad, assembly.add(whole), pad))
            if padding:
                edges = union(concat(text(padding), ANYTHING), concat(ANYTHING, text(padding)))
                inner = whole._replace(language=intersection(whole.language, complement(edges)))
                some = assembly.optional(pad)
                options.append(assembly.series(some, assembly.add(inner), some))
        return assembly.series(assembly.one_of(options), assembly.markup(end))

    def between_quotes(self, strings: Sequence[Node]) -> int:
        """One of the strings, as a literal notation has it."""
        spell = self._escaped if self._style.escapes else self._unescaped
        quotes = self._style.quotes
        return self._assembly.one_of(spell(node, quote) for node in strings for quote in quotes)

    def without_excludes(self, string: String) -> String:
        """The JSON string, narrowed to the values that hold none of the excludes."""
        return String(*self._narrowed(string, self._allowed)) if self._excludes else string

    def _unescaped(self, node: Node, quote: str) -> int:
        assembly = self._assembly
        mark = assembly.markup((quote,))
        if node == String():
            return assembly.series(mark, self._free_then(quote, (quote,)))
        if isinstance(node, Literals):
            return assembly.series(mark, assembly.literals(self._constants(node, quote)), mark)
        return assembly.series(
            mark, assembly.add(self._narrowed(node, self._language(quote))), mark
        )

    def _escaped(self, node: Node, quote: str) -> int:
        assembly = self._assembly
        if isinstance(node, Literals):
            values = [value for value in constants(node) if not self._is_excluded(value)]
            return assembly.literals(quoted(value, quote) for value in values)
        assert isinstance(node, String)
        if quote == '"' and not (self._excludes and node == String()):
            return assembly.add(self.without_excludes(node))
        mark = assembly.literals([quote])
        if node == String():
            body = self._narrowed(String(_regex(_ESCAPED_BODIES[quote])), self._allowed)
            return assembly.series(mark, assembly.add(Text(concat(body.language, text(quote)))))
        # A constrained value that needs an escape can only stand between double quotes.
        plain = self._narrowed(self.without_excludes(node), _regex(_UNESCAPED_BODY))
        return assembly.series(mark, assembly.add(plain), mark)

    def _free_then(self, closer: str, end: Pattern) -> int:
        """Any string, and then `end`. As one terminal they have few final states, which is fast."""
        assembly, language = self._assembly, self._language(closer)
        (marker, *_), *_ = boundaries(self._style, closer, self._followed_by)
        assert isinstance(marker, str) and isinstance(end[0], str)
        if assembly.has_special_token(end[0]) or not end[0].startswith(marker):
            return assembly.series(assembly.add(Text(language)), assembly.markup(end))
        rest = assembly.markup((end[0][len(marker) :], *end[1:]))
        return assembly.series(assembly.add(Text(concat(language, text(marker)))), rest)

    def _language(self, closer: str) -> Regular:
        if closer not in self._languages:
            self._assembly.context.budget.spend(sum(map(len, self._excludes)) + len(closer))
            arguments = self._style, closer, self._followed_by, self._excludes
            self._languages[closer] = string_language(*arguments)
        return self._languages[closer]

    def _constants(self, node: Literals, closer: str) -> list[str]:
        """The constant strings that can stand before the closer."""
        first = closer[0] if "{key}" not in closer else ""
        return [
            value
            for value in constants(node)
            if not self._is_excluded(value)
            and (first not in value or self._solver.matches(self._language(closer), value))
        ]

    def _padded(self, values: Sequence[str]) -> list[str]:
        """Each spelling from which taking the padding off both sides gives back a value."""
        pad = self._style.padding
        spellings = (
            (value, before + value + after)
            for value in values
            for before in {pad, ""}
            for after in {pad, ""}
        )
        return sorted(
            spelled
            for value, spelled in spellings
            if spelled.removeprefix(pad).removesuffix(pad) == value
        )

    def _is_excluded(self, value: str) -> bool:
        return any(excluded in value for excluded in self._excludes)

    @cached_property
    def _allowed(self) -> Regular:
        return FreeText(self._excludes, self._assembly.context.graph).language

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._assembly.context.limits)

    @staticmethod
    def _narrowed(node: Node, language: Regular) -> Text:
        assert isinstance(node, String)
        conditions = [part for part in (language, node.language) if part != ANYTHING]
        return Text(intersection(*conditions or [ANYTHING]), node.least, node.most)


def _regex(source: str) -> Regular:
    return parse_regex(source, Limits())
