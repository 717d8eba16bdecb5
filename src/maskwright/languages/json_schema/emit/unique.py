"""`uniqueItems`: how far the kernel must look ahead, or a refusal where that would not suffice."""

from math import prod

from maskwright.errors import UnsupportedError
from maskwright.languages.json_schema.emit.closing import ClosedView
from maskwright.languages.json_schema.emit.keys import regions
from maskwright.languages.json_schema.emit.target import Target
from maskwright.languages.json_schema.shapes import arrays, operations
from maskwright.languages.json_schema.shapes.distinct import count_values
from maskwright.languages.json_schema.shapes.model import Arrays, Numbers, Objects, Oracle, Shape
from maskwright.languages.json_schema.terms import Path, Term, both, locate
from maskwright.program.nodes import PLENTY
from maskwright.program.regular import UNBOUNDED

Slot = list[tuple[Term, int]]
"""What an item may be, each with a bit for every tally that counts it."""

_DEEPEST_COUNTED = 3
_FEW_NUMBERS = 1_000
_MOST_REORDERED = 3


def uniqueness(target: Target, shape: Arrays, slots: list[Slot], place: Path) -> tuple[int, bool]:
    """The `capacity` and `tight` of the array's node, if no output can get trapped."""
    oracle = target.oracle
    items = _Items(target)
    terms = [item for slot in slots for item, _ in slot]
    tight = not all(items.can_grow(part) for term in terms for part in items.shapes(term))
    if tight and (obstacle := items.obstacle_to_search(terms, shape.most)):
        raise UnsupportedError(f'"uniqueItems" cannot be enforced over {obstacle}', locate(place))
    sizes = [items.fewest([item for item, _ in slot]) for slot in slots]
    if shape.tallies:
        options = [items.fewest([term]) for term in terms]
        is_safe = min(options) == PLENTY or (
            len(slots) == len(shape.tallies) == 1 and _fits_one_tally(shape, slots[0], options)
        )
    else:
        is_safe = all(_has_room(oracle, shape, at, sizes) for at in range(len(slots)))
    if not is_safe:
        raise UnsupportedError(
            '"uniqueItems" cannot be enforced here, as earlier items could use up the values '
            "that later ones need",
            locate(place),
        )
    return min(sizes), tight


class _Items:
    """Questions about the values of items, as the options leave them."""

    def __init__(self, target: Target) -> None:
        self._is_ordered = target.is_ordered
        self._view = ClosedView(target.oracle) if target.forbids_extras else target.oracle
        self._context = target.oracle.context
        self._counts: dict[tuple[Term | int, ...], int] = {}

    def shapes(self, term: Term) -> list[Shape]:
        """The term's shapes, less those that plainly have no value."""
        view = self._view
        return [shape for shape in view.shapes(term) if not operations.is_empty(view, shape)]

    def can_grow(self, shape: Shape) -> bool:
        """Whether a container that is about to repeat another can always go on instead."""
        if isinstance(shape, Objects):
            return shape.most == UNBOUNDED and any(
                region.capacity == PLENTY and not self._view.is_empty(region.value)
                for region in regions(self._view, shape)
            )
        if not isinstance(shape, Arrays):
            return True
        return (
            arrays.longest(self._view, shape) == UNBOUNDED
            and all(tally.most == UNBOUNDED for tally in shape.tallies)
            and (not shape.unique or self.fewest([shape.rest], _DEEPEST_COUNTED) == PLENTY)
        )

    def fewest(self, terms: list[Term], depth: int = 0) -> int:
        """At most the number of values that fit any of the terms, up to `PLENTY`."""
        key = (depth, *terms)
        if key not in self._counts:
            shapes = [shape for term in terms for shape in self.shapes(term)]
            self._context.spend(1 + len(shapes))
            containers = [shape for shape in shapes if isinstance(shape, Arrays | Objects)]
            count = count_values(
                self._context, [s for s in shapes if not isinstance(s, Arrays | Objects)]
            )
            count += max((self._fewest_of(shape, depth) for shape in containers), default=0)
            self._counts[key] = min(count, PLENTY)
        return self._counts[key]

    def obstacle_to_search(self, terms: list[Term], most: int) -> str | None:
        """What gives one item so many spellings that the kernel's search would get lost in them."""
        pending, seen, reordered = terms.copy(), set(terms), 0
        while pending:
            for shape in self.shapes(pending.pop()):
                inner = _inner_terms(shape)
                self._context.spend(1 + len(inner) / 4)
                pending += [term for term in dict.fromkeys(inner) if term not in seen]
                seen.update(inner)
                if isinstance(shape, Numbers) and not shape.integer:
                    if count_values(self._context, [shape]) < min(most, _FEW_NUMBERS):
                        return 'closed containers with a "number" of few values: use "enum" for it'
                elif isinstance(shape, Objects) and not self._is_ordered:
                    narrow = sum(0 < self.fewest([v]) < PLENTY for v in shape.members.values())
                    reordered += max(narrow - 1, 0)
        if reordered > _MOST_REORDERED:
            return 'closed containers with so many keys of few values: use key_order "schema"'
        return None

    def _fewest_of(self, shape: Arrays | Objects, depth: int) -> int:
        is_deepest = depth == _DEEPEST_COUNTED
        if not (is_deepest and isinstance(shape, Arrays) and shape.unique) and self.can_grow(shape):
            return PLENTY
        if is_deepest:
            return 1
        if isinstance(shape, Arrays):
            if shape.unique or shape.tallies:
                return 1
            length = min(arrays.longest(self._view, shape), max(shape.least, len(shape.prefix), 2))
            # A long run of like items has many values after 32 of them, or it never will.
            items = map(shape.item, range(min(length, len(shape.prefix) + 32)))
            return min(PLENTY, prod(self.fewest([item], depth + 1) for item in items))
        if any(want.rule for want in shape.wants):
            return 1
        is_free = not (shape.wants or shape.needs) and (
            shape.least <= len(shape.required) and len(shape.members) <= shape.most
        )
        counts = (
            self.fewest([value], depth + 1) + (name not in shape.required)
            for name, value in shape.members.items()
            if is_free or name in shape.required
        )
        return min(PLENTY, prod(counts))


def _inner_terms(shape: Shape) -> list[Term]:
    if isinstance(shape, Objects):
        return [*shape.members.values(), *(rule.value for rule in shape.rules)]
    return [*shape.prefix, shape.rest] if isinstance(shape, Arrays) else []


def _fits_one_tally(shape: Arrays, slot: Slot, sizes: list[int]) -> bool:
    """With one tally over like items, any order of them leaves the same totals within reach."""
    counted = sum(size for (_, bits), size in zip(slot, sizes, strict=True) if bits)
    tally = shape.tallies[0]
    return counted >= tally.least and sum(sizes) - counted + min(counted, tally.most) >= shape.least


def _has_room(oracle: Oracle, shape: Arrays, slot: int, sizes: list[int]) -> bool:
    """Whether the required positions of a slot keep a value, whatever the earlier ones take."""
    last = shape.least - 1 if slot == len(sizes) - 1 else slot
    if slot >= shape.least or sizes[slot] > last:
        return True
    oracle.context.spend(slot)
    item = shape.item(slot)
    rivals = sum(not oracle.is_empty(both(shape.item(at), item)) for at in range(slot))
    return sizes[slot] > rivals + last - slot
