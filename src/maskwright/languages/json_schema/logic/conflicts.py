"""Says why nothing satisfies a schema: where, and which keywords conflict.

It runs only once a schema is known to be empty. It follows required members down to the term that
is empty by itself, and then drops that term's keywords one by one while it stays so.
"""

from maskwright.constraints.json_text import describe, locate, pointer
from maskwright.constraints.options import QUOTE_KEYWORD
from maskwright.constraints.schema.keywords import ASSERTIONS
from maskwright.errors import ConstraintError, LimitError
from maskwright.languages.json_schema.logic.algebra import Algebra
from maskwright.languages.json_schema.shapes import objects
from maskwright.languages.json_schema.shapes.model import EVERYTHING, Arrays, Objects
from maskwright.languages.json_schema.shapes.operations import intersect
from maskwright.languages.json_schema.terms import NEVER, NOWHERE, Subschema, Term, factors

_MOST_KEYWORDS = 64
_FLATTENED = ("allOf", "$ref", "$dynamicRef", "$recursiveRef")
_STRUCTURAL = {"properties": 1, "required": 2, "type": 3}
_UNSATISFIABLE = "nothing satisfies the schema"

_Keyword = tuple[Subschema, str]


def explain(algebra: Algebra, root: Subschema, location: str) -> tuple[ConstraintError, str]:
    """The error for a schema that nothing satisfies, and its culprit as a `Fault` has it."""
    term: Term = root
    seen = {term}
    try:
        while (cause := _empty_part(algebra, term)) is not None:
            term, what, steps = cause
            if term in seen:
                reason = f"{what} is required at every level of a recursion, so no value can end"
                return _error(reason, location), location + pointer(*steps)
            seen.add(term)
            placed = [part for part in _conjuncts(algebra, term) if part.path is not NOWHERE]
            location = locate(placed[0].path) if placed else location + pointer(*steps)
        keywords = _essential(algebra, term)
        reason = _conflict(keywords, location, algebra.context.quote_from)
        return _error(reason, location), _culprit(keywords, location)
    except LimitError:
        return ConstraintError(_UNSATISFIABLE, location), location


def _error(reason: str, location: str) -> ConstraintError:
    return ConstraintError(f"{_UNSATISFIABLE}: {reason}", location)


def _conjuncts(algebra: Algebra, term: Term) -> list[Subschema]:
    tops = [part for part in factors(term) if isinstance(part, Subschema)]
    return list(dict.fromkeys([part for top in tops for part in algebra.flattened(top).subschemas]))


def _empty_part(algebra: Algebra, term: Term) -> tuple[Term, str, tuple[str, ...]] | None:
    """A member or an item that the term cannot do without, and that nothing fits."""
    shapes = EVERYTHING
    for part in _conjuncts(algebra, term):
        shapes = intersect(algebra.context, shapes, algebra.reader.read(part).shapes, None)
    match shapes:
        case [Objects() as shape]:
            present = objects.present_keys(shape)
            for name, value in shape.members.items():
                if name in present and algebra.is_empty(value):
                    what = f"the key {describe(name)}"
                    return None if value is NEVER else (value, what, ("properties", name))
        case [Arrays() as shape]:
            for value in (*shape.prefix, shape.rest)[: shape.least]:
                if value is not NEVER and algebra.is_empty(value):
                    return value, "an item", ("items",)
    return None


def _essential(algebra: Algebra, term: Term) -> list[_Keyword]:
    """Keywords that no value fits together, none of which can be left out."""
    keywords = [
        (part, word)
        for part in _conjuncts(algebra, term)
        for word in part.data
        if word in ASSERTIONS and word not in _FLATTENED
    ]
    if len(keywords) <= _MOST_KEYWORDS:
        for keyword in reversed(keywords.copy()):
            rest = [other for other in keywords if other != keyword]
            if rest and algebra.is_empty(_term_of(rest)):
                keywords = rest
    return keywords[:_MOST_KEYWORDS]


def _term_of(keywords: list[_Keyword]) -> Term:
    wholes = dict.fromkeys(part for part, _ in keywords)
    return tuple(whole.only(word for part, word in keywords if part is whole) for whole in wholes)


def _culprit(keywords: list[_Keyword], location: str) -> str:
    """The pointer of the one of these keywords whose loss changes the form of a value least."""
    placed = [(part, word) for part, word in keywords if part.path is not NOWHERE]
    if not placed:
        return location
    part, word = min(placed, key=lambda keyword: _STRUCTURAL.get(keyword[1], 0))
    if word == "properties":
        barred = [name for name, value in part.data[word].items() if value is False]
        return locate((part.path, word, *barred[:1])) if barred else location
    return locate((part.path, word))


def _conflict(keywords: list[_Keyword], location: str, quote_from: str | None) -> str:
    if any(part is NEVER for part, _ in keywords):
        return "false allows no value"
    for part, word in keywords:
        text = quote_from if part.data[word] is True else part.data[word]
        if word == QUOTE_KEYWORD and isinstance(text, str) and not text.strip():
            return "the text to quote from is blank, and a quote cannot be empty"
    names = [_name(part, word, location) for part, word in keywords]
    if len(names) == 1:
        return f"{names[0]} allows no value"
    return f"{', '.join(names[:-1])} and {names[-1]} conflict"


def _name(part: Subschema, word: str, location: str) -> str:
    value = part.data[word]
    name = f'"{word}"'
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        name += f": [{', '.join(map(describe, value[:5]))}{', ...' * (len(value) > 5)}]"
    elif not isinstance(value, dict | list):
        name += f": {describe(value)}"
    path = locate(part.path)
    return name if part.path is NOWHERE or path == location else f"{name} (at {path or 'the top'})"
