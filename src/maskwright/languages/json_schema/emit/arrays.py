"""Writes a set of arrays as an `Array` node, or refuses one that could lead into a dead end."""

from maskwright.errors import UnsupportedError
from maskwright.languages.json_schema.emit.objects import can_always_grow
from maskwright.languages.json_schema.emit.target import Target
from maskwright.languages.json_schema.shapes import arrays, operations
from maskwright.languages.json_schema.shapes.distinct import count_values
from maskwright.languages.json_schema.shapes.model import Arrays, Objects, Oracle, Shape
from maskwright.languages.json_schema.terms import NEVER, Path, Term, both, locate, negate
from maskwright.program.nodes import PLENTY, Array
from maskwright.program.regular import UNBOUNDED

_MOST_COUNTERS = 32
_MOST_COUNTED = 1_000

_Slot = list[tuple[Term, int]]
"""What an item may be, each with a bit for every tally that counts it."""


def array_node(target: Target, shape: Arrays) -> Array | None:
    """The node for the shape's arrays, or None if there plainly are none."""
    if not (shape.prefix or shape.tallies or shape.unique or shape.repeats):
        items = (((target.node(shape.rest), 0),),)
        return Array(target.punctuation("]"), items, shape.least, shape.most)
    oracle = target.oracle
    most = arrays.longest(oracle, shape)
    if shape.least > most or arrays.is_empty(oracle, shape):
        return None
    if shape.repeats:
        reason = (
            'under a negation, "uniqueItems" asks for a repeated item, which cannot be enforced'
        )
        raise UnsupportedError(reason, locate(shape.repeats))
    length = max([len(shape.prefix), *(tally.start for tally in shape.tallies)]) + 1
    length = max(1, min(length, most))
    counters = tuple([(tally.least, tally.most) for tally in shape.tallies])
    counted = length + shape.least + sum(low for low, _ in counters)
    if counters and (len(counters) > _MOST_COUNTERS or counted > _MOST_COUNTED):
        raise oracle.work.unsupported(
            f'an array can have {_MOST_COUNTERS} "contains" at most, '
            f"and with any of them it must ask for fewer than {_MOST_COUNTED:,} items"
        )
    slots = [_slot(oracle, shape, position) for position in range(length)]
    capacity = _capacity(target, shape, slots, shape.unique) if shape.unique and most > 1 else None
    return Array(
        target.punctuation("]"),
        tuple([tuple([(target.node(item), bits) for item, bits in slot]) for slot in slots]),
        shape.least,
        most,
        counters,
        capacity,
    )


def _slot(oracle: Oracle, shape: Arrays, position: int) -> _Slot:
    options = [(shape.item(position), 0)]
    for bit, tally in enumerate(shape.tallies):
        if position < tally.start:
            continue
        oracle.work.spend(8 * len(options))
        # An item that fits may go uncounted, unless that would dodge a bound or use up a value.
        is_exact = tally.most != UNBOUNDED or shape.unique
        earlier, options = options, []
        for item, bits in earlier:
            fitting, failing = both(item, tally.test), both(item, negate(tally.test))
            if not oracle.is_empty(fitting):
                options.append((fitting, bits | 1 << bit))
            if not is_exact:
                options.append((item, bits))
            elif not oracle.is_empty(failing):
                options.append((failing, bits))
    return options or [(NEVER, 0)]


def _capacity(target: Target, shape: Arrays, slots: list[_Slot], place: Path) -> int:
    """The fewest values that a position offers, once it is clear that none can trap the output."""
    oracle = target.oracle
    by_option = [[_live_shapes(oracle, item) for item, _ in slot] for slot in slots]
    by_slot = [[part for option in slot for part in option] for slot in by_option]
    for part in (part for slot in by_slot for part in slot):
        if not _can_differ(target, part):
            raise UnsupportedError(
                f'"uniqueItems" cannot be enforced over {part.kind}s that can run out of room to '
                "differ, as an item could then only end as a copy of an earlier one: remove it, or "
                + ('set "additionalProperties": true' if part.kind == "object" else "unbound them"),
                locate(place),
            )
    sizes = [count_values(oracle.work, slot) for slot in by_slot]
    if shape.tallies:
        options = [count_values(oracle.work, option) for slot in by_option for option in slot]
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
    return min(sizes)


def _live_shapes(oracle: Oracle, item: Term) -> list[Shape]:
    return [shape for shape in oracle.shapes(item) if not operations.is_empty(oracle, shape)]


def _can_differ(target: Target, shape: Shape) -> bool:
    """Whether an item that is about to repeat another can always go on instead."""
    if isinstance(shape, Objects):
        return can_always_grow(target, shape)
    if not isinstance(shape, Arrays):
        return True
    oracle = target.oracle
    return (
        arrays.longest(oracle, shape) == UNBOUNDED
        and all(tally.most == UNBOUNDED for tally in shape.tallies)
        and (not shape.unique or count_values(oracle.work, oracle.shapes(shape.rest)) == PLENTY)
    )


def _fits_one_tally(shape: Arrays, slot: _Slot, sizes: list[int]) -> bool:
    """With one tally over like items, any order of them leaves the same totals within reach."""
    counted = sum(size for (_, bits), size in zip(slot, sizes, strict=True) if bits)
    tally = shape.tallies[0]
    return counted >= tally.least and sum(sizes) - counted + min(counted, tally.most) >= shape.least


def _has_room(oracle: Oracle, shape: Arrays, slot: int, sizes: list[int]) -> bool:
    """Whether the required positions of a slot keep a value, whatever the earlier ones take."""
    last = shape.least - 1 if slot == len(sizes) - 1 else slot
    if slot >= shape.least or sizes[slot] > last:
        return True
    oracle.work.spend(slot)
    item = shape.item(slot)
    rivals = sum(not oracle.is_empty(both(shape.item(at), item)) for at in range(slot))
    return sizes[slot] > rivals + last - slot
