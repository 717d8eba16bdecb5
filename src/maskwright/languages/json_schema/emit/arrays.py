"""Writes a set of arrays as an `Array` node."""

from maskwright.constraints.json_text import locate
from maskwright.errors import UnsupportedError
from maskwright.languages.json_schema.emit.target import EmitTarget
from maskwright.languages.json_schema.emit.unique import Slot, uniqueness
from maskwright.languages.json_schema.shapes import arrays
from maskwright.languages.json_schema.shapes.model import Arrays, Oracle
from maskwright.languages.json_schema.terms import NEVER, both, negate
from maskwright.program.nodes import Array
from maskwright.program.regular import UNBOUNDED

_MOST_COUNTERS = 32
_MOST_COUNTED = 1_000


def array_node(target: EmitTarget, shape: Arrays) -> Array | None:
    """The node for the shape's arrays, or None if there plainly are none."""
    if not (shape.prefix or shape.contains or shape.unique or shape.repeats):
        items = (((target.node(shape.rest), 0),),)
        return Array(target.common.punctuation("]"), items, shape.least, shape.most)
    oracle = target.oracle
    most = arrays.longest(oracle, shape)
    if shape.least > most or arrays.is_empty(oracle, shape):
        return None
    if shape.repeats:
        reason = (
            'under a negation, "uniqueItems" asks for a repeated item, which cannot be enforced'
        )
        oracle.context.fault(UnsupportedError(reason, locate(shape.repeats)))
    length = max([len(shape.prefix), *(contains.start for contains in shape.contains)]) + 1
    length = max(1, min(length, most))
    counters = tuple([(contains.least, contains.most) for contains in shape.contains])
    counted = length + shape.least + sum(low for low, _ in counters)
    if counters and (len(counters) > _MOST_COUNTERS or counted > _MOST_COUNTED):
        raise oracle.context.unsupported(
            f'an array can have {_MOST_COUNTERS} "contains" at most, '
            f"and with any of them it must ask for fewer than {_MOST_COUNTED:,} items"
        )
    slots = [_slot(oracle, shape, position) for position in range(length)]
    capacity, tight, node_of = None, False, target.node
    if shape.unique and most > 1:
        try:
            capacity, tight, needs_order = uniqueness(target, shape, slots, shape.unique)
        except UnsupportedError as error:
            oracle.context.fault(error)
            needs_order = False
        if needs_order:
            target.document.warn(
                "to keep these items unique, their keys keep the schema's order", shape.unique
            )
            node_of = target.in_schema_order.emit
    options = tuple([tuple([(node_of(item), bits) for item, bits in slot]) for slot in slots])
    return Array(
        target.common.punctuation("]"), options, shape.least, most, counters, capacity, tight
    )


def _slot(oracle: Oracle, shape: Arrays, position: int) -> Slot:
    options = [(shape.item(position), 0)]
    for bit, contains in enumerate(shape.contains):
        if position < contains.start:
            continue
        oracle.context.spend(8 * len(options))
        # With only a lower bound, a fitting item need not be counted, so the other option can stay
        # "any item". With an upper bound or unique items, it must be "an item that fails".
        is_exact = contains.most != UNBOUNDED or shape.unique
        earlier, options = options, []
        for item, bits in earlier:
            fitting, failing = both(item, contains.test), both(item, negate(contains.test))
            if not oracle.is_empty(fitting):
                options.append((fitting, bits | 1 << bit))
            if not is_exact:
                options.append((item, bits))
            elif not oracle.is_empty(failing):
                options.append((failing, bits))
    return options or [(NEVER, 0)]
