"""Spells a schema's values in a `Style`.

The schema is lowered as JSON first, which settles all its keywords. This module then copies the
resulting nodes, with the style's markup in place of JSON's punctuation.
"""

from collections import defaultdict
from collections.abc import Sequence

from maskwright.languages.simplify import EMPTY, NOTHING, Embedded
from maskwright.languages.tags.assembly import Assembly
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.patterns import Pattern, language, literal_start, pattern
from maskwright.languages.tags.styled_strings import StyledStrings, quoted
from maskwright.languages.tags.styles import JSON, JSON_WORDS, Style
from maskwright.languages.tags.values import by_kind
from maskwright.program.nodes import (
    PLENTY,
    Array,
    Extra,
    Literals,
    Members,
    Node,
    Object,
    Repeat,
    String,
    Text,
)
from maskwright.program.regular import (
    ANYTHING,
    UNBOUNDED,
    complement,
    concat,
    intersection,
    text,
    union,
)

_SPACE_AT_AN_EDGE = union(concat(text(" "), ANYTHING), concat(ANYTHING, text(" ")))


class StyledValues:
    """Writes the values of one schema in one style. `schema` locates errors and warnings.

    `followed_by` is as for `raw_strings.boundaries`. No string or key holds one of the `excludes`.
    """

    def __init__(
        self,
        assembly: Assembly,
        style: Style,
        schema: Field,
        followed_by: Sequence[str] | None,
        excludes: Sequence[str],
    ) -> None:
        self._assembly = assembly
        self._style = style
        self._schema = schema
        self._followed_by = followed_by
        self._excludes = excludes
        self._strings = StyledStrings(assembly, style, followed_by, excludes)
        self._inner = self
        if style.inner != style:
            self._inner = StyledValues(assembly, style.inner, schema, followed_by, excludes)
        gap, mark = assembly.gap_language, style.separator.strip()
        self._separator = assembly.add(Text(concat(gap, text(mark), gap) if mark else gap))

    def write(self, index: int) -> int:
        """The node of the graph for the whole value, which is the program's node `index`."""
        assembly, graph = self._assembly, self._assembly.context.graph
        if all(self._style.brackets):
            return graph.add(Embedded(self.literal(index)))
        objects = [n for n in by_kind(assembly.nodes, index).get("object", ()) if type(n) is Object]
        if not objects:
            raise self._schema.error("in this style, the schema must admit an object")
        members = assembly.series(assembly.one_of(map(self._members, objects)), assembly.gap)
        empty = EMPTY if any(map(_may_be_empty, objects)) else NOTHING
        lead = graph.text(assembly.gap_language)
        return graph.series([lead, graph.one_of([graph.add(Embedded(members)), empty])])

    def literal(self, index: int) -> int:
        """A value in a literal notation, where strings have quotes."""
        if self._style == JSON and not self._excludes:
            return index
        kinds = by_kind(self._assembly.nodes, index)
        return self._assembly.once(
            (self._style, index),
            lambda: self._assembly.one_of(self._spelled(*pair) for pair in kinds.items()),
        )

    def _spelled(self, kind: str, nodes: Sequence[Node]) -> int:
        """The alternatives of one kind, except raw strings."""
        assembly = self._assembly
        if kind == "string":
            return self._strings.between_quotes(nodes)
        words = dict(zip(JSON_WORDS, self._style.words, strict=True))
        options = []
        for node in nodes:
            if isinstance(node, Object):
                options.append(self._inner._object(node))
            elif isinstance(node, Array):
                options.append(self._inner._array(node))
            elif isinstance(node, Literals):
                own = [words[word] for word in node.texts if word in words]
                options.append(assembly.literals([*node.texts, *own]))
            else:
                options.append(assembly.add(node))
        return assembly.one_of(options)

    def _object(self, node: Object) -> int:
        assembly = self._assembly
        if self._style == JSON:
            return assembly.add(self._json_object(node))
        members = assembly.series(self._members(node), assembly.gap)
        inside = assembly.optional(members) if _may_be_empty(node) else members
        opening, closing = (assembly.markup((bracket,)) for bracket in self._style.brackets)
        return assembly.series(opening, assembly.gap, inside, closing)

    def _json_object(self, node: Object) -> Object:
        extras = []
        for extra in node.extras:
            key = self._assembly.nodes[extra.key]
            if extra.capacity >= PLENTY and isinstance(key, String):
                key = self._strings.without_excludes(key)
            extras.append(
                extra._replace(key=self._assembly.add(key), value=self.literal(extra.value))
            )
        return node._replace(values=tuple(map(self.literal, node.values)), extras=tuple(extras))

    def _members(self, node: Object) -> int:
        """One or more members, with the separator between them."""
        if node.extras:
            if node.least > len(node.required) + 1 or any(extra.marks for extra in node.extras):
                raise self._schema.unsupported(
                    "in this style, undeclared keys cannot be counted or required: "
                    'forbid them with "additionalProperties": false'
                )
            self._warn("an undeclared key may repeat")
        values = tuple(self._declared(*pair) for pair in zip(node.names, node.values, strict=True))
        extras = tuple(
            extra._replace(value=self._undeclared(extra, node.names), capacity=PLENTY)
            for extra in node.extras
        )
        members = Members(node._replace(values=values, extras=extras), self._separator)
        return self._assembly.add(members)

    def _declared(self, name: str, value: int) -> int:
        assembly, style = self._assembly, self._style
        if style.quoted_keys:
            key = self._strings.between_quotes([Literals((_as_json(name),))])
            return assembly.series(key, self._after_key(value, ()))
        spelled = style.spell_key(name)
        before, _, after = style.key.partition("{key}")
        head = assembly.markup((*pattern(before + "{key}", key=spelled),))
        member = assembly.series(head, self._after_key(value, pattern(style.end, key=spelled)))
        stop = literal_start(after)
        if member != assembly.nothing and (not name or (stop and stop in spelled)):
            raise self._schema.unsupported(f"this style cannot write the key {name!r}")
        return member

    def _undeclared(self, extra: Extra, names: Sequence[str]) -> int:
        assembly, style = self._assembly, self._style
        key = assembly.nodes[extra.key]
        assert isinstance(key, String)
        key = self._strings.without_excludes(key)
        conditions = [] if key.language == ANYTHING else [key.language]
        if names:
            conditions.append(complement(union(*map(text, names))))
        if style.quoted_keys:
            narrowed = key._replace(language=intersection(*conditions or [ANYTHING]))
            spelled = self._strings.between_quotes([narrowed])
            return assembly.series(spelled, self._after_key(extra.value, ()))
        conditions.append(language((style.key_wildcard,)))
        if style.quotes:  # Whitespace around a bare key is no part of it.
            conditions.append(complement(_SPACE_AT_AN_EDGE))
        if "&" in style.entities:
            conditions.append(complement(concat(ANYTHING, text("&"), ANYTHING)))
        if "{key}" in style.end:
            self._warn("the closing tag of an undeclared key may have another name")
        head = assembly.markup(pattern(style.key.partition("{key}")[0]))
        name = assembly.add(Text(intersection(*conditions), key.least, key.most))
        end = pattern(style.end, key=style.key_wildcard)
        return assembly.series(head, name, self._after_key(extra.value, end))

    def _after_key(self, value: int, end: Pattern) -> int:
        after = self._style.key.partition("{key}")[2]
        if self._style.quotes:
            colon = self._assembly.markup(pattern(after.replace(" {gap}", "{gap}")))
            return self._assembly.series(colon, self.literal(value))
        return self._element(after, value, end)

    def _element(self, head: str, value: int, end: Pattern) -> int:
        """In markup: the template `head`, which may have `{type}`, then the value, then `end`."""
        assembly, style = self._assembly, self._style
        kinds = by_kind(assembly.nodes, value)
        if not kinds:
            return assembly.nothing
        labelled: dict[str, dict[str, list[Node]]] = defaultdict(dict)
        for kind, nodes in kinds.items():
            labels = [label for other, label in style.types if other == kind] or [""]
            for label in labels if len(kinds) > 1 else labels[:1]:
                labelled[label][kind] = nodes

        def make() -> int:
            return assembly.one_of(
                assembly.series(assembly.markup(pattern(head, type=label)), self._closed(some, end))
                for label, some in labelled.items()
            )

        return assembly.once((style, head, value, end), make)

    def _closed(self, kinds: dict[str, list[Node]], end: Pattern) -> int:
        """A value in markup, and then `end`."""
        assembly, nests = self._assembly, self._style.nested == "same"
        strings = kinds.get("string", [])
        options = [self._strings.raw(strings, end)] if strings else []
        closing = assembly.markup(end)
        for kind, nodes in kinds.items():
            if nests and kind in ("array", "object"):
                options.append(assembly.series(self._spelled(kind, nodes), closing))
            elif kind != "string" and String() not in strings:  # A free string covers the rest.
                value = self._spelled(kind, nodes)
                options.append(assembly.series(assembly.gap, value, assembly.gap, closing))
        return assembly.one_of(options)

    def _array(self, node: Array) -> int:
        assembly, style = self._assembly, self._style
        is_json = style == JSON or self._holds_numbers_only(node)
        if style.quotes and is_json and (node.capacity or PLENTY) < PLENTY:
            return assembly.add(node)  # Its items are among a few that the schema spells out.
        slots = tuple(
            tuple((self._item(value), bits) for value, bits in slot) for slot in node.slots
        )
        if style.quotes and is_json:
            return assembly.add(node._replace(slots=slots))
        if node.capacity is not None:
            if node.least > 1 or node.counters or len(slots) > 1:
                raise self._schema.unsupported(
                    "in this style, uniqueItems cannot be combined with minItems, prefixItems or "
                    "contains"
                )
            self._warn("an item may repeat in spite of uniqueItems")
        if style.quotes:
            return assembly.add(node._replace(slots=slots, capacity=None, tight=False))
        if node.counters:
            raise self._schema.unsupported("in this style, contains is not supported")
        items = [assembly.one_of(item for item, _ in slot) for slot in slots]
        return assembly.series(assembly.gap, self._items(items, node.least, node.most))

    def _item(self, value: int) -> int:
        if self._style.quotes:
            return self.literal(value)
        head, end = self._style.item
        return self._assembly.series(self._element(head, value, (end,)), self._assembly.gap)

    def _items(self, items: Sequence[int], least: int, most: int) -> int:
        """From `least` to `most` items. The last of `items` serves for all later positions too."""
        assembly, fixed = self._assembly, min(len(items) - 1, most)
        more = max(least - fixed, 0), most if most == UNBOUNDED else most - fixed
        if items[-1] == assembly.nothing or not more[1]:
            rest = assembly.nothing if more[0] else assembly.empty
        else:
            rest = assembly.add(Repeat(items[-1], *more))
        for position in reversed(range(fixed)):
            rest = assembly.series(items[position], rest)
            rest = rest if position < least else assembly.optional(rest)
        return rest

    def _holds_numbers_only(self, node: Array) -> bool:
        values = [value for slot in node.slots for value, _ in slot]
        return all(by_kind(self._assembly.nodes, value).keys() <= {"number"} for value in values)

    def _warn(self, what: str) -> None:
        self._assembly.context.warnings.append(f"{self._schema.location}: in this style, {what}")


def _may_be_empty(node: Object) -> bool:
    return not (node.required or node.least or node.goal)


def _as_json(name: str) -> str:
    return quoted(name, '"')
