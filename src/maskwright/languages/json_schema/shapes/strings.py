"""Sets of strings. Lengths stay beside the languages, where the kernel counts them cheaply."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from maskwright.languages.json_schema import formats
from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes.model import Constants, Shapes, Strings
from maskwright.program import regular
from maskwright.program.regular import ANY_CHARACTER, ANYTHING, NOTHING, UNBOUNDED, Regular


def contains(context: SchemaContext, shape: Strings, value: str) -> bool:
    """Whether the string is in the set."""
    return (
        shape.least <= len(value) <= shape.most
        and value not in shape.excluded
        and all(context.matches(language, value) for language in _languages(shape))
    )


def meet(first: Strings, second: Strings) -> Strings:
    """The strings in both."""
    return Strings(
        max(first.least, second.least),
        min(first.most, second.most),
        tuple(dict.fromkeys(first.languages + second.languages)),
        tuple(dict.fromkeys(first.formats + second.formats)),
        first.excluded | second.excluded,
    )


def subtract(shape: Strings, other: Strings) -> Iterator[Strings]:
    """The strings outside `other`. That comes straight from keywords: its `excluded` is empty."""
    if shape.least < other.least:
        yield replace(shape, most=min(shape.most, other.least - 1))
    if shape.most > other.most:
        yield replace(shape, least=max(shape.least, other.most + 1))
    known = _languages(shape)
    if unknown := [language for language in _languages(other) if language not in known]:
        outside = regular.complement(regular.intersection(*unknown))
        yield replace(shape, languages=(*shape.languages, outside))


def covers(wide: Strings, narrow: Strings) -> bool:
    """True only if the first has every string of the second."""
    return (
        wide.least <= narrow.least
        and wide.most >= narrow.most
        and all(language in narrow.languages for language in wide.languages)
        and all(name in narrow.formats for name in wide.formats)
        and wide.excluded <= narrow.excluded
    )


def is_empty(context: SchemaContext, shape: Strings) -> bool:
    """Whether the set has no string."""
    if shape.least > shape.most:
        return True
    is_bare = shape.least == 0 and shape.most == UNBOUNDED and not shape.excluded
    if is_bare and not shape.languages and len(shape.formats) <= 1:
        return False
    return not context.has_text(admitted(shape), shape.least, shape.most)


def written(shape: Strings) -> Regular:
    """The language of the strings that an output may hold, whatever their length."""
    return _joined([*shape.languages, *map(formats.written, shape.formats)], shape.excluded)


def admitted(shape: Strings) -> Regular:
    """The language of all its strings, whatever their length."""
    return _joined(_languages(shape), shape.excluded)


def as_language(shapes: Shapes, language_of: Callable[[Strings], Regular]) -> Regular:
    """The strings among the shapes, `written` or `admitted`, with their lengths."""
    parts = []
    for shape in shapes:
        if isinstance(shape, Constants) and shape.kind == "string":
            parts.append(_texts(shape.values))
        elif isinstance(shape, Strings) and shape.least <= shape.most:
            length = regular.repeat(ANY_CHARACTER, shape.least, shape.most)
            parts.append(all_of([language_of(shape), length]))
    if ANYTHING in parts:
        return ANYTHING
    return regular.union(*parts) if parts else NOTHING


def all_of(languages: Iterable[Regular]) -> Regular:
    """The intersection, which is `ANYTHING` itself if it can be."""
    parts = [language for language in languages if language != ANYTHING]
    return regular.intersection(*parts) if parts else ANYTHING


def _languages(shape: Strings) -> list[Regular]:
    return [*shape.languages, *map(formats.admitted, shape.formats)]


def _joined(languages: list[Regular], excluded: frozenset[str]) -> Regular:
    return all_of([*languages, regular.complement(_texts(excluded))] if excluded else languages)


def _texts(values: frozenset[str]) -> Regular:
    return regular.union(*map(regular.text, sorted(values)))
