"""`uniqueItems`: how far the kernel must look ahead, or a refusal where that would not suffice."""

from math import prod
from typing import NamedTuple

from maskwright.constraints.json_text import Path, locate
from maskwright.errors import UnsupportedError
from maskwright.languages.json_schema.emit.closing import ClosedView
from maskwright.languages.json_schema.emit.keys import regions
from maskwright.languages.json_schema.emit.target import EmitTarget
from maskwright.languages.json_schema.shapes import arrays, operations
from maskwright.languages.json_schema.shapes.distinct import count_values
from maskwright.languages.json_schema.shapes.model import Arrays, Numbers, Objects, Oracle, Shape
from maskwright.languages.json_schema.shapes.objects import required_by_name
from maskwright.languages.json_schema.terms import Term, both
from maskwright.program.nodes import PLENTY
from maskwright.program.regular import UNBOUNDED

Slot = list[tuple[Term, int]]
"""What an item may be, each with a bit for every `Contains` that counts it."""

_DEEPEST_COUNTED = 3
_FEW_NUMBERS = 1_000
_MOST_MOVABLE_KEYS = 3


class Uniqueness(NamedTuple):
    """See `Array` for the first two. `needs_order` is whether loose key order must be given up."""

    capacity: int
    tight: bool
    needs_order: bool


def uniqueness(target: EmitTarget, shape: Arrays, slots: list[Slot], path: Path) -> Uniqueness:
    """How to keep the items unique. Raises if an output could reach a dead end."""
    oracle = target.oracle
    items = _Items(target)
    terms = [item for slot in slots for item, _ in slot]
    tight = not all(items.can_grow(part) for term in terms for part in items.shapes(term))
    needs_order = tight and items.count_movable_keys(terms, shape.most, path) > _MOST_MOVABLE_KEYS
    if needs_order and target.key_order == "any":
        raise _unsearchable('so many keys of few values: use key_order "schema"', path)
    sizes = [items.fewest([item for item, _ in slot]) for slot in slots]
    if shape.contains:
        options = [items.fewest([term]) for term in terms]
        is_safe = min(options) == PLENTY or (
            len(slots) == len(shape.contains) == 1 and _fits_one_contains(shape, slots[0], options)
        )
    else:
        is_safe = all(_has_room(oracle, shape, at, sizes) for at in range(len(slots)))
    if not is_safe:
        raise UnsupportedError(
            '"uniqueItems" cannot be enforced here, as earlier items could use up the values '
            "that later ones need",
            locate(path),
        )
    return Uniqueness(min(sizes), tight, needs_order)


def _unsearchable(what: str, path: Path) -> UnsupportedError:
    reason = f'"uniqueItems" cannot be enforced over closed containers with {what}'
    return UnsupportedError(reason, locate(path))


class _Items:
    """Questions about the values that items can have, with `extra_keys` applied."""

    def __init__(self, target: EmitTarget) -> None:
        self._key_order = target.key_order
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
            and all(contains.most == UNBOUNDED for contains in shape.contains)
            and (not shape.unique or self.fewest([shape.rest], _DEEPEST_COUNTED) == PLENTY)
        )

    def fewest(self, terms: list[Term], depth: int = 0) -> int:
        """A lower bound on the number of values that fit any of the terms, up to `PLENTY`."""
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

    def count_movable_keys(self, terms: list[Term], most: int, path: Path) -> int:
        """How many keys with few values can change places within an item.

        The kernel looks for an unused item by trying texts, which is slow if one value has very
        many spellings. Each such key multiplies their number. So does a "number" with few values
        (1, 1.0, 10e-1), for which this raises.
        """
        pending, seen, movable = terms.copy(), set(terms), 0
        while pending:
            for shape in self.shapes(pending.pop()):
                inner = _inner_terms(shape)
                self._context.spend(1 + len(inner) / 4)
                pending += [term for term in dict.fromkeys(inner) if term not in seen]
                seen.update(inner)
                if isinstance(shape, Numbers) and not shape.integer:
                    if count_values(self._context, [shape]) < min(most, _FEW_NUMBERS):
                        raise _unsearchable('a "number" of few values: use "enum" for it', path)
                elif isinstance(shape, Objects) and self._key_order != "schema":
                    narrow = {n for n, v in shape.members.items() if 0 < self.fewest([v]) < PLENTY}
                    if self._key_order == "any" or not narrow <= required_by_name(shape):
                        movable += len(narrow) - 1 if narrow else 0
        return movable

    def _fewest_of(self, shape: Arrays | Objects, depth: int) -> int:
        is_deepest = depth == _DEEPEST_COUNTED
        if not (is_deepest and isinstance(shape, Arrays) and shape.unique) and self.can_grow(shape):
            return PLENTY
        if is_deepest:
            return 1
        if isinstance(shape, Arrays):
            if shape.unique or shape.contains:
                return 1
            length = min(arrays.longest(self._view, shape), max(shape.least, len(shape.prefix), 2))
            # 32 items of two values each already reach `PLENTY`, so more need not be counted.
            items = map(shape.item, range(min(length, len(shape.prefix) + 32)))
            return min(PLENTY, prod(self.fewest([item], depth + 1) for item in items))
        if any(some_key.rule for some_key in shape.some_keys):
            return 1
        is_free = not (shape.some_keys or shape.needs) and (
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


def _fits_one_contains(shape: Arrays, slot: Slot, sizes: list[int]) -> bool:
    """Whether enough values exist. With one `contains` and one slot, any order of them will do."""
    counted = sum(size for (_, bits), size in zip(slot, sizes, strict=True) if bits)
    contains = shape.contains[0]
    return (
        counted >= contains.least
        and sum(sizes) - counted + min(counted, contains.most) >= shape.least
    )


def _has_room(oracle: Oracle, shape: Arrays, slot: int, sizes: list[int]) -> bool:
    """Whether the required positions of a slot keep a value, whatever the earlier ones take."""
    last = shape.least - 1 if slot == len(sizes) - 1 else slot
    if slot >= shape.least or sizes[slot] > last:
        return True
    oracle.context.spend(slot)
    item = shape.item(slot)
    overlapping = sum(not oracle.is_empty(both(shape.item(at), item)) for at in range(slot))
    return sizes[slot] > overlapping + last - slot
