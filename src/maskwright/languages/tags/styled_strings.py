"""The nodes for a schema's strings in a style: raw, between quotes, or with escapes."""

import json
import re
from collections.abc import Sequence
from functools import cached_property

from maskwright.languages.regex import parse_regex
from maskwright.languages.regex.classes import negate
from maskwright.languages.tags.free_text import FreeText
from maskwright.languages.tags.node_builder import NodeBuilder
from maskwright.languages.tags.patterns import Pattern, language
from maskwright.languages.tags.raw_strings import boundaries, rest_of_a_key, string_language
from maskwright.languages.tags.styles import Style
from maskwright.languages.tags.values import constants
from maskwright.limits import Limits
from maskwright.program.nodes import Distinct, Literals, Node, String, Text
from maskwright.program.regular import (
    ANYTHING,
    Regular,
    chars,
    complement,
    concat,
    intersection,
    repeat,
    text,
    union,
)
from maskwright.program.solver import Solver

_HEX = "[0-9a-fA-F]"
_UNICODE = rf"u(?:[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}})"
_PAIR = rf"u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_JSON_ESCAPE = rf'\\(?:["\\/bfnrt]|{_UNICODE}|{_PAIR})'
_PYTHON_ESCAPE = rf"\\(?:[^xuUN0-7/\x00-\x1f]|x{_HEX}{{2}}|{_UNICODE}|{_PAIR})"
"""Python keeps a backslash that starts no escape, as in `\\d`. JSON reads `\\/` otherwise."""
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
        builder: NodeBuilder,
        style: Style,
        followed_by: Sequence[str] | None,
        excludes: Sequence[str],
    ) -> None:
        self._builder = builder
        self._style = style
        self._followed_by = followed_by
        self._excludes = excludes
        self._languages: dict[str, Regular] = {}

    def raw(self, strings: Sequence[Node], end: Pattern) -> int:
        """One of the strings as markup has it, and then the member's end."""
        builder, bare = self._builder, self._bare(strings, end)
        opener, closer = self._style.wrapper
        if not opener:
            return bare
        inside = builder.one_of(self._unpadded(node, self._style.end) for node in strings)
        wrapped = builder.series(
            builder.markup((opener,)), inside, builder.markup((closer,)), builder.markup(end)
        )
        return builder.one_of([bare, wrapped])

    def _bare(self, strings: Sequence[Node], end: Pattern) -> int:
        builder, padding = self._builder, self._style.padding
        if String() in strings:
            return self._free_then(self._style.end, end)
        pad = builder.literals([padding])
        options = []
        for node in strings:
            if isinstance(node, Literals):
                values = self._constants(node, self._style.end)
                options.append(builder.literals(self._padded(values)))
                continue
            whole = self._narrowed(node, self._language(self._style.end))
            options.append(builder.series(pad, builder.add(whole), pad))
            if padding:
                edges = union(concat(text(padding), ANYTHING), concat(ANYTHING, text(padding)))
                inner = whole._replace(language=intersection(whole.language, complement(edges)))
                some = builder.optional(pad)
                options.append(builder.series(some, builder.add(inner), some))
        return builder.series(builder.one_of(options), builder.markup(end))

    def between_quotes(self, strings: Sequence[Node]) -> int:
        """One of the strings, as a literal notation has it."""
        spell = self._escaped if self._style.escapes else self._unescaped
        quotes = self._style.quotes
        return self._builder.one_of(spell(node, quote) for node in strings for quote in quotes)

    def without_excludes(self, string: String) -> String:
        """The JSON string, narrowed to the values that hold none of the excludes."""
        return String(*self._narrowed(string, self._allowed)) if self._excludes else string

    def _unescaped(self, node: Node, quote: str) -> int:
        builder = self._builder
        mark = builder.markup((quote,))
        if node == String():
            return builder.series(mark, self._free_then(quote, (quote,)))
        return builder.series(mark, self._unpadded(node, quote), mark)

    def _unpadded(self, node: Node, closer: str) -> int:
        """The node's strings that can stand before the closer, each exactly as it is."""
        if isinstance(node, Literals):
            return self._builder.literals(self._constants(node, closer))
        return self._builder.add(self._narrowed(node, self._language(closer)))

    def _escaped(self, node: Node, quote: str) -> int:
        builder = self._builder
        if isinstance(node, Literals):
            values = [value for value in constants(node) if not self._is_excluded(value)]
            return builder.literals(quoted(value, quote) for value in values)
        assert isinstance(node, String)
        mark, is_python = builder.literals([quote]), "'" in self._style.quotes
        if node == String() and (is_python or self._excludes):
            body = self._narrowed(String(self._escaped_body(quote, is_python)), self._allowed)
            return builder.series(mark, builder.add(Text(concat(body.language, text(quote)))))
        if quote == '"':
            return builder.add(self.without_excludes(node))
        # A constrained value that needs an escape can only stand between double quotes.
        plain = self._narrowed(self.without_excludes(node), _regex(_UNESCAPED_BODY))
        return builder.series(mark, builder.add(plain), mark)

    def _escaped_body(self, quote: str, is_python: bool) -> Regular:
        """What can stand between two of these quotes."""
        escape = _PYTHON_ESCAPE if is_python else _JSON_ESCAPE
        if not self._style.loose_quotes or self._followed_by is None:
            return _regex(rf"(?:[^{quote}\\\x00-\x1f]|{escape})*")
        body = _regex(rf"(?:[^\\]|{escape})*")
        ends = union(*map(language, boundaries(self._style, quote, self._followed_by)))
        return intersection(body, complement(concat(body, ends, ANYTHING)))

    def distinct(self, string: Node, closer: str) -> Distinct:
        """The string as a key or an item that may not repeat, and that the closer follows.

        The kernel compares spellings, so it has no escapes. Nor has it the start of the closer.
        """
        barred = [closer[0], *["\\", *map(chr, range(0x20))] * self._style.escapes]
        plain = repeat(chars(negate((ord(each), ord(each)) for each in barred)), 1)
        allowed = self._allowed if self._style.escapes else self._language(closer)
        return Distinct(*self._narrowed(string, intersection(plain, allowed)))

    def _free_then(self, closer: str, end: Pattern) -> int:
        """Any string, and then `end`.

        They are one terminal where they can be. A string alone could end after any character, and
        each mask would have to try what follows it there.
        """
        builder, inside = self._builder, self._language(closer)
        if self._style.padding and self._followed_by is not None:
            inside = intersection(inside, complement(rest_of_a_key(self._style)))
        (marker, *_), *_ = boundaries(self._style, closer, self._followed_by)
        assert isinstance(marker, str) and isinstance(end[0], str)
        if builder.has_special_token(end[0]) or not end[0].startswith(marker):
            return builder.series(builder.add(Text(inside)), builder.markup(end))
        rest = builder.markup((end[0][len(marker) :], *end[1:]))
        return builder.series(builder.add(Text(concat(inside, text(marker)))), rest)

    def _language(self, closer: str) -> Regular:
        if closer not in self._languages:
            self._builder.context.budget.spend(sum(map(len, self._excludes)) + len(closer))
            arguments = self._style, closer, self._followed_by, self._excludes
            self._languages[closer] = string_language(*arguments)
        return self._languages[closer]

    def _constants(self, node: Literals, closer: str) -> list[str]:
        """The constant strings that can stand before the closer."""
        # Only a string with the first character of some markup needs the slow check.
        firsts = {*closer[:1], *self._style.key[:1], *self._style.wrapper[0][:1], "<"}
        return [
            value
            for value in constants(node)
            if not self._is_excluded(value)
            and (firsts.isdisjoint(value) or self._solver.matches(self._language(closer), value))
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
        return FreeText(self._excludes, self._builder.context.graph).language

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._builder.context.limits)

    @staticmethod
    def _narrowed(node: Node, language: Regular) -> Text:
        assert isinstance(node, String)
        conditions = [part for part in (language, node.language) if part != ANYTHING]
        return Text(intersection(*conditions or [ANYTHING]), node.least, node.most)


def _regex(source: str) -> Regular:
    return parse_regex(source, Limits())
