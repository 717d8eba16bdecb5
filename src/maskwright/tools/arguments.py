"""Reads a call's arguments in a `Style`, and gives them out as JSON text while they come in.

The reader walks the nodes of the tool's lowered schema beside the text. It needs them because raw
text does not say whether `3` is a number or a string. Where a node has several objects or arrays to
choose from, as under `anyOf`, it tries them in turn, and gives nothing out until one has fitted.
"""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial

from maskwright.languages.tags.patterns import GAP, SPACE, Pattern, Wildcard, literal_start, pattern
from maskwright.languages.tags.raw_strings import boundaries
from maskwright.languages.tags.styles import JSON, JSON_WORDS, Style
from maskwright.languages.tags.values import by_kind
from maskwright.program.nodes import Array, Node, Object, String
from maskwright.tools.literals import copy_json, read_escaped
from maskwright.tools.scanner import END, Emit, Mismatch, Scanner, Step, finished
from maskwright.tools.validator import Validator

_WORD = Wildcard(r"[-+.A-Za-z0-9]", 1, 1 << 30)
_SCALAR_SO_FAR = re.compile(r"\s*(?:[-0-9][-+.eE0-9]*|[tfnTFN][a-z]{0,4})?\s*")
_CONTAINERS = ("array", "object")

Kinds = dict[str, list[Node]]


class Output:
    """Takes JSON text. The characters of a string value come apart from the rest, unescaped."""

    def __init__(self, emit: Emit) -> None:
        self.json = emit

    def characters(self, text: str) -> None:
        """A part of a string value, whose quotes go to `json`."""
        self.json(_quoted(text)[1:-1])


class ArgumentReader:
    """Reads values in one style from one scanner. Raises `Mismatch`."""

    def __init__(
        self, scanner: Scanner, style: Style, validator: Validator, followed_by: Sequence[str]
    ) -> None:
        """`followed_by` is as for `raw_strings.boundaries`."""
        self._scanner = scanner
        self._style = style
        self._validator = validator
        self._followed_by = followed_by
        self._words = dict(zip(style.words, JSON_WORDS, strict=True))
        self._tried: dict[tuple[int, int], tuple[str, int] | None] = {}
        self._trials = 0

    def arguments(self, ends: Sequence[Pattern], out: Output) -> Step[None]:
        """The whole object, which one of `ends` follows. Its last brace is left to the caller."""
        held = ""

        def hold_back_brace(text: str) -> None:
            nonlocal held
            emit(held + text[: len(text) - text.endswith("}")])
            held = "}" * text.endswith("}")

        emit, out.json = out.json, hold_back_brace
        root = self._validator.program.root
        yield from self._container(root, self._kinds(root).get("object", []), ends, out)

    def _kinds(self, node: int) -> Kinds:
        return by_kind(self._validator.program.nodes, node)

    def _container(
        self, node: int, shapes: Sequence[Node], ends: Sequence[Pattern], out: Output
    ) -> Step[None]:
        """Read the text as each of the arrays and objects `shapes`, until it fits the node."""
        if len(shapes) == 1:
            return (yield from self._shape(shapes[0], ends, out))
        with self._scanner.bookmark() as start:
            self._trials += 1
            try:
                if (node, start) not in self._tried:
                    self._tried[node, start] = yield from self._first_fit(node, shapes, ends)
            finally:
                self._trials -= 1
            result = self._tried[node, start]
            if not self._trials:
                self._tried.clear()  # Without a bookmark, the scanner renumbers its positions.
        if result is None:
            raise Mismatch
        out.json(result[0])
        self._scanner.position = result[1]

    def _first_fit(
        self, node: int, shapes: Sequence[Node], ends: Sequence[Pattern]
    ) -> Step[tuple[str, int] | None]:
        start = self._scanner.position
        for shape in shapes:
            self._scanner.position = start
            try:
                text = yield from _collected(partial(self._shape, shape, ends))
            except Mismatch:
                continue
            if self._validator.admits(text, node):
                return text, self._scanner.position
        return None

    def _shape(self, shape: Node, ends: Sequence[Pattern], out: Output) -> Step[None]:
        """An array or an object. One without brackets must be followed by one of `ends`."""
        scanner, style = self._scanner, self._style
        opening, closing = ("[", "]") if style.quotes and type(shape) is Array else style.brackets
        yield from scanner.expect([(opening,)])
        if isinstance(shape, Object):
            yield from self._members(shape, out)
        else:
            assert isinstance(shape, Array)
            yield from self._items(shape, out)
        if closing:
            yield from scanner.expect([(GAP, closing)])
        elif not (yield from scanner.peek(ends)):
            raise Mismatch

    def _members(self, shape: Object, out: Output) -> Step[None]:
        head, comma = self._style.key.partition("{key}")[2], ""
        out.json("{")
        while found := (yield from self._key(shape, is_first=not comma)):
            key, end = found
            out.json(f"{comma}{_quoted(key)}: ")
            yield from self._element(head, self._value_node(shape, key), end, out)
            comma = ", "
        out.json("}")

    def _key(self, shape: Object, is_first: bool) -> Step[tuple[str, Pattern] | None]:
        """The next member's key, and the pattern that ends that member."""
        scanner, style = self._scanner, self._style
        lead = "{gap}" if is_first else f"{{gap}}{style.separator}{{gap}}".replace(" ", "")
        if style.quoted_keys:
            if not (yield from scanner.peek([pattern(lead + quote) for quote in style.quotes])):
                return None
            yield from scanner.take([pattern(lead)])
            parts: list[str] = []
            yield from self._quoted_string(parts.append)
            return "".join(parts), ()
        before, _, after = style.key.partition("{key}")
        stop = after.partition("{type}")[0]
        whole = pattern(f"{lead}{before}{{key}}{stop}".removesuffix("{gap}"), key=_MARK)
        keys: list[str | Wildcard] = [style.spell_key(name) for name in shape.names]
        keys += [style.key_wildcard] * bool(shape.extras)
        match = yield from scanner.peek([_with_key(whole, key) for key in keys])
        if match is None:
            return None
        is_declared = match.which < len(shape.names)
        key = keys[match.which]
        name = shape.names[match.which] if is_declared else style.read_key(match.captured)
        yield from scanner.take([pattern(f"{lead}{before}{{key}}", key=key)])
        return name, pattern(style.end, key=key)

    def _value_node(self, shape: Object, key: str) -> int:
        if key in shape.names:
            return shape.values[shape.names.index(key)]
        for extra in shape.extras:
            if len(shape.extras) == 1 or self._validator.admits(_quoted(key), extra.key):
                return extra.value
        raise Mismatch

    def _items(self, shape: Array, out: Output) -> Step[None]:
        scanner, style = self._scanner, self._style
        (head, end), count = style.item, 0
        out.json("[")
        while True:
            if not style.quotes:
                if not (yield from scanner.peek([(GAP, literal_start(head))])):
                    break
            elif (yield from scanner.peek([(GAP, "]")])):
                break
            elif count:
                yield from scanner.expect([(GAP, style.separator.strip())])
            if (node := self._validator.item_node(shape, count)) is None:
                raise Mismatch
            out.json(", " * bool(count))
            yield from self._element("{gap}" + head, node, pattern(end), out)
            count += 1
        out.json("]")

    def _element(self, head: str, node: int, end: Pattern, out: Output) -> Step[None]:
        """Read `head`, the markup between a key and its value, then the value, and then `end`."""
        scanner, style, kinds = self._scanner, self._style, self._kinds(node)
        labels = [label for _, label in style.types] or [""]
        heads = [pattern(head.replace(" {gap}", "{gap}"), type=label) for label in labels]
        label = labels[(yield from scanner.expect(heads)).which]
        if style.types:
            kinds = {kind: kinds[kind] for kind in kinds if (kind, label) in style.types}
        if style.quotes:
            return (yield from self._literal(node, kinds, out))

        shapes = [shape for kind in _CONTAINERS for shape in kinds.get(kind, [])]
        if shapes and style.nested == "same" and (yield from self._is_container(kinds, end)):
            yield from self._container(node, shapes, [(GAP, *end)], out)
        elif "string" in kinds:
            yield from self._raw(node, kinds, out)
        else:
            yield from self._literal(node, kinds, out)
        yield from scanner.expect([(GAP, *end)])

    def _is_container(self, kinds: Kinds, end: Pattern) -> Step[bool]:
        """In markup that nests: whether the value that starts here is an array or an object."""
        if kinds.keys() <= set(_CONTAINERS):
            return True
        openers = [(GAP, literal_start(head)) for head in (self._style.key, self._style.item[0])]
        match = yield from self._scanner.peek([(GAP, *end), *openers])
        return match is not None and (match.which > 0 or String() not in kinds.get("string", ()))

    def _raw(self, node: int, kinds: Kinds, out: Output) -> Step[None]:
        """A value in markup that may be a string. It is one only if nothing else fits."""
        scanner, padding = self._scanner, self._style.padding
        ends = boundaries(self._style, self._style.end, self._followed_by)
        ends += [(self._style.end, GAP, END)]
        stops = [*ends, *[(padding + str(end[0]), *end[1:]) for end in ends if padding]]
        opener, closer = self._style.wrapper
        if opener and (yield from scanner.take([(opener,)])):
            out.json('"')
            if not (yield from scanner.until([(closer, *end) for end in ends], out.characters)):
                raise Mismatch
            scanner.position += len(closer)
            out.json('"')
            return None
        yield from scanner.take([(padding,)])
        if String() in kinds["string"] or len(kinds) == 1:
            value = _RawValue(out, kinds)
            if not (yield from scanner.until(stops, value.add)):
                raise Mismatch
            return value.close(partial(self._as_literal, node))
        with scanner.bookmark() as start:
            parts: list[str] = []
            yield from scanner.until(stops, parts.append)
            string = _quoted("".join(parts))
            literal = self._as_literal(node, "".join(parts))
            if literal is not None or self._validator.admits(string, node):
                out.json(literal or string)
                return
            scanner.position = start  # The boundary was inside a string of an array or an object.
        yield from self._literal(node, kinds, out)

    def _as_literal(self, node: int, raw: str) -> str | None:
        """The JSON text of the value other than a string that `raw` spells, if it fits."""
        scanner = Scanner(raw.strip(SPACE), is_final=True)
        reader = ArgumentReader(scanner, self._style, self._validator, self._followed_by)
        try:
            text = finished(_collected(partial(reader._literal, node, self._kinds(node))))
        except (Mismatch, RecursionError):
            return None
        is_whole = scanner.position == len(scanner.text)
        return text if is_whole and self._validator.admits(text, node) else None

    def _literal(self, node: int, kinds: Kinds, out: Output) -> Step[None]:
        """A value as a literal notation has it."""
        scanner, style, inner = self._scanner, self._style, self._style.inner
        yield from scanner.take([(GAP,)])
        brackets = [("[",), (inner.brackets[0],)] if inner.quotes else []
        match = yield from scanner.peek([*brackets, *[(quote,) for quote in style.quotes]])
        if match is None:
            word = (yield from scanner.expect([(_WORD,)])).captured
            out.json(self._words.get(word, word))
        elif match.which >= len(brackets):
            out.json('"')
            yield from self._quoted_string(out.characters)
            out.json('"')
        elif inner == JSON != style:
            out.json((yield from copy_json(scanner, out.json)))
        else:
            reader = self
            if inner != style:
                reader = ArgumentReader(scanner, inner, self._validator, self._followed_by)
            yield from reader._container(node, kinds.get(_CONTAINERS[match.which], []), (), out)

    def _quoted_string(self, emit: Emit) -> Step[None]:
        scanner, style = self._scanner, self._style
        quote = style.quotes[(yield from scanner.expect([(q,) for q in style.quotes])).which]
        ends: Sequence[Pattern] = [(quote,)]
        if style.loose_quotes or not style.escapes:
            ends = boundaries(style, quote, self._followed_by)
        if style.escapes:
            yield from read_escaped(scanner, ends, emit)
        elif not (yield from scanner.until(ends, emit)):
            raise Mismatch
        scanner.position += len(quote)


class _RawValue:
    """Holds a raw value back while it may be a number, a word or JSON, then streams it as text."""

    def __init__(self, out: Output, kinds: Kinds) -> None:
        self._out = out
        self._brackets = "[" * ("array" in kinds) + "{" * ("object" in kinds)
        self._held: list[str] | None = []
        self._first = ""
        if len(kinds) == 1:
            self._release()

    def add(self, text: str) -> None:
        if self._held is None:
            return self._out.characters(text)
        self._held.append(text)
        self._first = self._first or text.lstrip(SPACE)[:1]
        if self._first not in self._brackets and not _SCALAR_SO_FAR.fullmatch("".join(self._held)):
            self._release()

    def close(self, as_literal: Callable[[str], str | None]) -> None:
        if self._held is not None:
            if (literal := as_literal("".join(self._held))) is not None:
                self._out.json(literal)
                return
            self._release()
        self._out.json('"')

    def _release(self) -> None:
        held, self._held = "".join(self._held or ()), None
        self._out.json('"')
        self._out.characters(held)


_MARK = Wildcard("key", 0, 0)


def _with_key(pieces: Pattern, key: str | Wildcard) -> Pattern:
    return tuple(key if piece is _MARK else piece for piece in pieces)


def _collected(read: Callable[[Output], Step[None]]) -> Step[str]:
    parts: list[str] = []
    yield from read(Output(parts.append))
    return "".join(parts)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
