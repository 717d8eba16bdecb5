"""`extra_keys="forbid"`. It comes after the algebra and only takes objects away.

A key that a negation alone has brought in, such as another `oneOf` branch's key with a wrong value,
is no field that anyone named. It is left out wherever the branch can do without it.
"""

from dataclasses import replace

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.logic.emptiness import Emptiness
from maskwright.languages.json_schema.shapes.model import Objects, Oracle, Rule, Shapes
from maskwright.languages.json_schema.shapes.objects import applies
from maskwright.languages.json_schema.terms import ANY, NEVER, Not, Term, factors


class ClosedView:
    """Sees terms as they are once closed, to tell whether closing has left them any value."""

    def __init__(self, oracle: Oracle) -> None:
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
        return [*others, *closed(self.context, [s for s in shapes if isinstance(s, Objects)])]


def closed(context: SchemaContext, shapes: list[Objects]) -> list[Objects]:
    """The shapes, closed over their names and patterns if they leave other keys unmentioned."""
    found = [shape for shape in shapes if not shape.declares or shape.settled]
    closings = [_close(context, shape) for shape in shapes if shape.declares and not shape.settled]
    if len(closings) == 1:
        return [*found, closings[0][0]]
    clean = {shape.listings for shape, has_strays in closings if not has_strays}
    return found + [s for s, has_strays in closings if not has_strays or s.listings not in clean]


def _close(context: SchemaContext, shape: Objects) -> tuple[Objects, bool]:
    """The closed shape, and whether it requires a key that only a negation has brought in."""
    patterns = tuple([pattern for rule in shape.rules if rule.inside for pattern in rule.patterns])
    others = Rule(patterns, False, NEVER)
    named = {name for listing in shape.listings for name in listing.declared + listing.required}
    named.update(*shape.needs, *[want.names for want in shape.wants])
    strays = {
        name
        for name, value in shape.members.items()
        if name not in named
        and value is not ANY
        and all(isinstance(factor, Not) for factor in factors(value))
        and applies(context, others, name)
    }
    members = shape.members | dict.fromkeys(strays - shape.required, NEVER)
    narrowed = replace(shape, members=members, rules=(*shape.rules, others))
    return narrowed, not strays.isdisjoint(shape.required)
