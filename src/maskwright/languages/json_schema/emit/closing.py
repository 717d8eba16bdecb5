"""`extra_keys="forbid"`: bars the keys that an object does not declare.

It applies once the subschemas are combined, and only takes objects away. A negation can add members
that the author never declared here: to fail the `oneOf` branch `{"properties": {"b": ...}}`, an
object may have "b" with a wrong value. Such keys are barred too, unless the object needs them.
"""

from dataclasses import replace

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.logic.emptiness import Emptiness
from maskwright.languages.json_schema.shapes.model import KeyRule, Objects, Oracle, Shapes
from maskwright.languages.json_schema.shapes.objects import applies
from maskwright.languages.json_schema.terms import ANY, NEVER, Not, Term, factors


class ClosedView:
    """Sees terms as they are once closed, to tell whether closing has left them any value."""

    def __init__(self, oracle: Oracle, root: Term | None = None) -> None:
        self._root = root
        self.context = oracle.context
        self._oracle = oracle
        self._emptiness = Emptiness()

    def is_empty(self, term: Term) -> bool:
        """True only if no value fits the term once its objects are closed."""
        known = self._emptiness.known.get(term)
        return self._emptiness.decide(self, term) if known is None else known

    def shapes(self, term: Term) -> Shapes:
        """The term's shapes, closed."""
        shapes = self._oracle.shapes(term)
        others = [shape for shape in shapes if not isinstance(shape, Objects)]
        objects = [shape for shape in shapes if isinstance(shape, Objects)]
        return [*others, *closed(self.context, objects, is_root=term is self._root)]


def closed(context: SchemaContext, shapes: list[Objects], *, is_root: bool) -> list[Objects]:
    """The shapes, closed over their names and patterns if they leave other keys unmentioned."""
    found = [shape for shape in shapes if _stays_open(shape, is_root)]
    closings = [_close(context, shape) for shape in shapes if not _stays_open(shape, is_root)]
    if len(closings) == 1:
        return [*found, closings[0][0]]
    clean = {shape.listings for shape, requires_unnamed in closings if not requires_unnamed}
    return found + [
        s for s, requires_unnamed in closings if not requires_unnamed or s.listings not in clean
    ]


def _stays_open(shape: Objects, is_root: bool) -> bool:
    """Inside a schema, `"properties": {}` means any object. At the top it means no arguments."""
    if shape.covers_other_keys or not shape.has_properties:
        return True
    return not (
        is_root
        or any(listing.declared for listing in shape.listings)
        or any(rule.inside for rule in shape.rules)
    )


def _close(context: SchemaContext, shape: Objects) -> tuple[Objects, bool]:
    """The closed shape, and whether it requires a key that only a negation has brought in."""
    patterns = tuple([pattern for rule in shape.rules if rule.inside for pattern in rule.patterns])
    others = KeyRule(patterns, False, NEVER)
    named = {name for listing in shape.listings for name in listing.declared + listing.required}
    named.update(*shape.needs, *[some_key.names for some_key in shape.some_keys])
    unnamed = {
        name
        for name, value in shape.members.items()
        if name not in named
        and value is not ANY
        and all(isinstance(factor, Not) for factor in factors(value))
        and applies(context, others, name)
    }
    members = shape.members | dict.fromkeys(unnamed - shape.required, NEVER)
    narrowed = replace(shape, members=members, rules=(*shape.rules, others))
    return narrowed, not unnamed.isdisjoint(shape.required)
