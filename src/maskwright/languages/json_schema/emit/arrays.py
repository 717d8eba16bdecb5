"""Writes a set of arrays as an `Array` node."""

from maskwright.errors import UnsupportedError
from maskwright.languages.json_schema.emit.target import Target
from maskwright.languages.json_schema.emit.unique import Slot, uniqueness
from maskwright.languages.json_schema.shapes import arrays
from maskwright.languages.json_schema.shapes.model import Arrays, Oracle
from maskwright.languages.json_schema.terms import NEVER, both, locate, negate
from maskwright.program.nodes import Array
from maskwright.program.regular import UNBOUNDED

_MOST_COUNTERS = 32
_MOST_COUNTED = 1_000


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
        raise oracle.context.unsupported(
            f'an array can have {_MOST_COUNTERS} "contains" at most, '
            f"and with any of them it must ask for fewer than {_MOST_COUNTED:,} items"
        )
    slots = [_slot(oracle, shape, position) for position in range(length)]
    node = Array(
        target.punctuation("]"),
        tuple([tuple([(target.node(item), bits) for item, bits in slot]) for slot in slots]),
        shape.least,
        most,
        counters,
    )
    if not shape.unique or most <= 1:
        return node
    capacity, tight = uniqueness(target, shape, slots, shape.unique)
    return node._replace(capacity=capacity, tight=tight)


def _slot(oracle: Oracle, shape: Arrays, position: int) -> Slot:
    options = [(shape.item(position), 0)]
    for bit, tally in enumerate(shape.tallies):
        if position < tally.start:
            continue
        oracle.context.spend(8 * len(options))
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
