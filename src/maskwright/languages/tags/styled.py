"""Spells a schema's values in a `Style`.

The schema is lowered as JSON first, which settles all its keywords. This module then copies the
resulting nodes, with the style's markup in place of JSON's punctuation.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence

from maskwright.languages.simplify import EMPTY, NOTHING, Embedded
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.node_builder import NodeBuilder
from maskwright.languages.tags.patterns import SPACE, Pattern, language, literal_start, pattern
from maskwright.languages.tags.raw_strings import NEXT_KEY
from maskwright.languages.tags.styled_strings import StyledStrings, quoted
from maskwright.languages.tags.styles import JSON, JSON_WORDS, Style
from maskwright.languages.tags.values import by_kind
from maskwright.program.nodes import (
    PLENTY,
    Array,
    Distinct,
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

_FEW_KEYS = 1000
"""An output may use up fewer undeclared keys than this, and must not begin a member then."""

_SPACE_AT_AN_EDGE = union(concat(text(" "), ANYTHING), concat(ANYTHING, text(" ")))


class StyledValues:
    """Writes the values of one schema in one style. `schema` locates errors and warnings.

    `followed_by` is as for `raw_strings.boundaries`. No string or key holds one of the `excludes`.
    """

    def __init__(
        self,
        builder: NodeBuilder,
        style: Style,
        schema: Field,
        followed_by: Sequence[str] | None,
        excludes: Sequence[str],
    ) -> None:
        self._builder = builder
        self._style = style
        self._schema = schema
        self._followed_by = followed_by
        self._excludes = excludes
        self._strings = StyledStrings(builder, style, followed_by, excludes)
        self._inner = self
        if style.inner != style:
            self._inner = StyledValues(builder, style.inner, schema, followed_by, excludes)
        self._key_end = literal_start(style.key.partition("{key}")[2].removeprefix("{gap}"))
        gap, mark = builder.gap_language, style.separator.strip()
        self._separator = builder.add(Text(concat(gap, text(mark), gap) if mark else gap))

    def write(self, index: int) -> int:
        """The node of the graph for the whole value, which is the program's node `index`."""
        builder, graph = self._builder, self._builder.context.graph
        if all(self._style.brackets):
            return graph.add(Embedded(self.literal(index)))
        objects = [n for n in by_kind(builder.nodes, index).get("object", ()) if type(n) is Object]
        if not objects:
            raise self._schema.error("in this style, the schema must admit an object")
        members = builder.series(builder.one_of(map(self._members, objects)), builder.gap)
        empty = EMPTY if any(map(_may_be_empty, objects)) else NOTHING
        lead = graph.text(builder.gap_language)
        return graph.series([lead, graph.one_of([graph.add(Embedded(members)), empty])])

    def literal(self, index: int) -> int:
        """A value in a literal notation, where strings have quotes."""
        if self._style == JSON and not self._excludes:
            return index
        kinds = by_kind(self._builder.nodes, index)
        return self._builder.once(
            (self._style, index),
            lambda: self._builder.one_of(self._spelled(*pair) for pair in kinds.items()),
        )

    def _spelled(self, kind: str, nodes: Sequence[Node]) -> int:
        """The alternatives of one kind, except raw strings."""
        builder = self._builder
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
                options.append(builder.literals([*node.texts, *own]))
            else:
                options.append(builder.add(node))
        return builder.one_of(options)

    def _object(self, node: Object) -> int:
        builder = self._builder
        if self._style == JSON:
            return builder.add(self._json_object(node))
        members = builder.series(self._members(node), builder.gap)
        inside = builder.optional(members) if _may_be_empty(node) else members
        opening, closing = (builder.markup((bracket,)) for bracket in self._style.brackets)
        return builder.series(opening, builder.gap, inside, closing)

    def _json_object(self, node: Object) -> Object:
        extras = []
        for extra in node.extras:
            key = self._builder.nodes[extra.key]
            if extra.capacity >= PLENTY and isinstance(key, String):
                key = self._strings.without_excludes(key)
            extras.append(
                extra._replace(key=self._builder.add(key), value=self.literal(extra.value))
            )
        return node._replace(values=tuple(map(self.literal, node.values)), extras=tuple(extras))

    def _members(self, node: Object) -> int:
        """One or more members, with the separator between them."""
        if any(extra.marks for extra in node.extras):
            reason = 'an undeclared key cannot be required: list it under "properties"'
            return self._cannot_write(node, reason, "not", "oneOf", "if")
        if any(extra.capacity < _FEW_KEYS for extra in node.extras):
            if node.names or len(node.extras) > 1:
                reason = "a pattern cannot leave a few more keys: declare them"
                return self._cannot_write(node, reason, "propertyNames", "patternProperties")
            node = node._replace(most=min(node.most, node.extras[0].capacity))
        pairs = zip(node.names, node.values, strict=True)
        values = tuple(self._declared(name, value, node) for name, value in pairs)
        extras = tuple(
            extra._replace(value=self._undeclared(extra, node.names), capacity=PLENTY)
            for extra in node.extras
        )
        members = Members(node._replace(values=values, extras=extras), self._separator)
        return self._builder.add(members)

    def _declared(self, name: str, value: int, owner: Object) -> int:
        builder, style = self._builder, self._style
        if style.quoted_keys:
            key = self._strings.between_quotes([Literals((_as_json(name),))])
            return builder.series(key, self._after_key(value, ()))
        spelled = style.spell_key(name)
        head = builder.markup((*pattern(style.key.partition("{key}")[0] + "{key}", key=spelled),))
        member = builder.series(head, self._after_key(value, pattern(style.end, key=spelled)))
        if by_kind(builder.nodes, value) and not self._can_write(name, owner.names):
            reason = f"this style cannot write the key {name!r}"
            builder.context.schemas.cannot_write(owner, reason, key=name)
        return member

    def _can_write(self, name: str, names: Sequence[str]) -> bool:
        """Whether a reader can tell the raw key from the others, and from the string before it."""
        style = self._style
        if style.quotes and name != name.strip(SPACE):
            return False
        is_raw = style.quotes and (style.loose_quotes or not style.escapes)
        if is_raw and not style.brackets[1] and not re.fullmatch(f"{NEXT_KEY.characters}+", name):
            return False
        return bool(name) and not any(start in names for start in self._false_keys(name))

    def _false_keys(self, name: str) -> list[str]:
        """The keys that this one begins with as it is written, as `Sent>` does with `Sent`."""
        stop, spelled = self._key_end, self._style.spell_key(name)
        whole = spelled + stop
        return [spelled[:at] for at in range(len(spelled)) if whole.startswith(stop, at)]

    def _undeclared(self, extra: Extra, names: Sequence[str]) -> int:
        builder, style = self._builder, self._style
        key = builder.nodes[extra.key]
        assert isinstance(key, String)
        key = self._strings.without_excludes(key)
        conditions = [] if key.language == ANYTHING else [key.language]
        if names:
            taken = (*names, *(start for name in names for start in self._false_keys(name)))
            conditions.append(complement(union(*map(text, taken))))
        if style.quoted_keys:
            narrowed = key._replace(language=intersection(*conditions or [ANYTHING]))
            return builder.series(self._distinct(narrowed), self._after_key(extra.value, ()))
        conditions.append(language((style.key_wildcard,)))
        conditions.append(complement(concat(ANYTHING, text(self._key_end[:1] or "\n"), ANYTHING)))
        if style.quotes:  # Whitespace around a bare key is no part of it.
            conditions.append(complement(_SPACE_AT_AN_EDGE))
        if "&" in style.entities:
            conditions.append(complement(concat(ANYTHING, text("&"), ANYTHING)))
        if "{key}" in style.end:
            self._warn("the closing tag of an undeclared key may have another name")
        head = builder.markup(pattern(style.key.partition("{key}")[0]))
        name = builder.add(Distinct(intersection(*conditions), key.least, key.most))
        end = pattern(style.end, key=style.key_wildcard)
        return builder.series(head, name, self._after_key(extra.value, end))

    def _distinct(self, string: Node) -> int:
        """A string between quotes that its object or array does not have yet."""
        builder, options = self._builder, []
        for quote in self._style.quotes:
            mark, inside = builder.markup((quote,)), self._strings.distinct(string, quote)
            options.append(builder.series(mark, builder.add(inside), mark))
        return builder.one_of(options)

    def _after_key(self, value: int, end: Pattern) -> int:
        after = self._style.key.partition("{key}")[2]
        if self._style.quotes:
            colon = self._builder.markup(pattern(after.replace(" {gap}", "{gap}")))
            return self._builder.series(colon, self.literal(value))
        return self._element(after, value, end)

    def _element(self, head: str, value: int, end: Pattern) -> int:
        """In markup: the template `head`, which may have `{type}`, then the value, then `end`."""
        builder, style = self._builder, self._style
        kinds = by_kind(builder.nodes, value)
        if not kinds:
            return builder.nothing
        labelled: dict[str, dict[str, list[Node]]] = defaultdict(dict)
        for kind, nodes in kinds.items():
            labels = [label for other, label in style.types if other == kind] or [""]
            for label in labels if len(kinds) > 1 else labels[:1]:
                labelled[label][kind] = nodes

        def make() -> int:
            return builder.one_of(
                builder.series(builder.markup(pattern(head, type=label)), self._closed(some, end))
                for label, some in labelled.items()
            )

        return builder.once((style, head, value, end), make)

    def _closed(self, kinds: dict[str, list[Node]], end: Pattern) -> int:
        """A value in markup, and then `end`."""
        builder, nests = self._builder, self._style.nested == "same"
        strings = kinds.get("string", [])
        options = [self._strings.raw(strings, end)] if strings else []
        closing = builder.markup(end)
        for kind, nodes in kinds.items():
            if nests and kind in ("array", "object"):
                options.append(builder.series(self._spelled(kind, nodes), closing))
            elif kind != "string" and String() not in strings:  # A free string covers the rest.
                value = self._spelled(kind, nodes)
                options.append(builder.series(builder.gap, value, builder.gap, closing))
        return builder.one_of(options)

    def _array(self, node: Array) -> int:
        builder, style = self._builder, self._style
        is_json = style == JSON or self._holds_numbers_only(node)
        if style.quotes and is_json and (node.capacity or PLENTY) < PLENTY:
            return builder.add(node)  # Its items are among a few that the schema spells out.
        if node.capacity is not None and not (style.quotes and is_json):
            if node.most > 1:
                return self._unique_array(node)
            node = node._replace(capacity=None, tight=False)
        slots = tuple(
            tuple((self._item(value), bits) for value, bits in slot) for slot in node.slots
        )
        if style.quotes:
            return builder.add(node._replace(slots=slots))
        if node.counters:
            return self._cannot_write(node, "contains is not supported", "contains")
        options = (builder.one_of(item for item, _ in slot) for slot in slots)
        items = [builder.series(item, builder.gap) for item in options]
        return builder.series(builder.gap, self._items(items, node.least, node.most))

    def _unique_array(self, node: Array) -> int:
        """An array with `uniqueItems`. The kernel compares the items only of one that is JSON."""
        builder, style = self._builder, self._style
        takes_json = style.escapes and '"' in style.quotes and not self._excludes
        options = [builder.add(node)] if takes_json else []
        if (members := self._items_as_members(node)) is not None:
            inside = builder.series(members, builder.gap)
            inside = inside if node.least else builder.optional(inside)
            opening, closing = (builder.literals([mark * bool(style.quotes)]) for mark in "[]")
            options.append(builder.series(opening, builder.gap, inside, closing))
        if not options:
            reason = (
                "uniqueItems needs items that are all strings or all constants, "
                "and no prefixItems or contains"
            )
            return self._cannot_write(node, reason, "uniqueItems")
        return builder.one_of(options)

    def _items_as_members(self, node: Array) -> int | None:
        """Unique items as an object's keys, which do not repeat either. None if they cannot be."""
        builder, style = self._builder, self._style
        if len(node.slots) > 1 or node.counters or style.padding or any(style.wrapper):
            return None
        kinds = by_kind(builder.nodes, builder.one_of(value for value, _ in node.slots[0]))
        options = [option for nodes in kinds.values() for option in nodes]
        constants = [option for option in options if isinstance(option, Literals)]
        shape = Object(node.punctuation, ordered=False, least=node.least, most=node.most)
        if len(constants) == len(options):
            spellings = defaultdict(list)
            for spelled in (spelled for option in constants for spelled in option.texts):
                value = json.loads(spelled)
                spellings[type(value) is bool, value].append(spelled)  # 1 and 1.0 are one value.
            values = [builder.add(Literals(tuple(texts))) for texts in spellings.values()]
            names = tuple(map(str, range(len(values))))
            shape = shape._replace(names=names, values=tuple(map(self._item, values)))
        elif len(options) == 1 and isinstance(string := options[0], String):
            if style.quotes:
                item = self._distinct(string)
            else:
                (head, end), label = style.item, dict(style.types).get("string", "")
                inside = builder.add(self._strings.distinct(string, end))
                opening = builder.markup(pattern(head, type=label))
                item = builder.series(opening, inside, builder.markup((end,)))
            most = node.most if node.capacity == PLENTY else min(node.most, node.capacity or 0)
            shape = shape._replace(extras=(Extra(builder.add(string), item),), most=most)
        else:
            return None
        return builder.add(Members(shape, self._separator))

    def _item(self, value: int) -> int:
        if self._style.quotes:
            return self.literal(value)
        head, end = self._style.item
        return self._element(head, value, (end,))

    def _items(self, items: Sequence[int], least: int, most: int) -> int:
        """From `least` to `most` items. The last of `items` serves for all later positions too."""
        builder, fixed = self._builder, min(len(items) - 1, most)
        more = max(least - fixed, 0), most if most == UNBOUNDED else most - fixed
        if items[-1] == builder.nothing or not more[1]:
            rest = builder.nothing if more[0] else builder.empty
        else:
            rest = builder.add(Repeat(items[-1], *more))
        for position in reversed(range(fixed)):
            rest = builder.series(items[position], rest)
            rest = rest if position < least else builder.optional(rest)
        return rest

    def _holds_numbers_only(self, node: Array) -> bool:
        values = [value for slot in node.slots for value, _ in slot]
        return all(by_kind(self._builder.nodes, value).keys() <= {"number"} for value in values)

    def _cannot_write(self, node: Node, reason: str, *keywords: str) -> int:
        """Refuses the schema at one of the keywords, unless its faults are only being collected."""
        self._builder.context.schemas.cannot_write(node, f"in this style, {reason}", *keywords)
        return self._builder.nothing

    def _warn(self, what: str) -> None:
        self._builder.context.warnings.append(f"{self._schema.location}: in this style, {what}")


def _may_be_empty(node: Object) -> bool:
    return not (node.required or node.least or node.goal)


def _as_json(name: str) -> str:
    return quoted(name, '"')
