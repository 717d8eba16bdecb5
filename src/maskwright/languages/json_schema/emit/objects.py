"""Writes a set of objects as `Object` nodes: one, unless it asks for more than a node can track."""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import replace

from maskwright.constraints import KeyOrder
from maskwright.languages.json_schema.emit import keys
from maskwright.languages.json_schema.emit.target import EmitTarget
from maskwright.languages.json_schema.shapes import objects
from maskwright.languages.json_schema.shapes.model import CLOSED, KeyRule, Objects, Oracle, SomeKey
from maskwright.languages.json_schema.terms import NEVER, Term, both, factors, negate
from maskwright.program.nodes import PLENTY, Extra, Object, String
from maskwright.program.regular import UNBOUNDED

_MOST_MARKS = 32
_MOST_MARKS_IF_BOUNDED = 8
_FEW_ALTERNATIVES = 64


def object_nodes(target: EmitTarget, shapes: list[Objects]) -> Iterator[Object]:
    """Nodes for all of the shapes' objects."""
    pending = shapes[::-1]
    if len(pending) > 1:
        _charge_for_union(target.oracle, pending)
    while pending:
        shape = pending.pop()
        simpler = _simplified(target.oracle, shape) if shape.some_keys or shape.needs else None
        if simpler is None:
            yield _node(target, shape)
        else:
            target.oracle.context.spend(8 + len(shape.members) / 2)
            pending += [part for part in simpler if not objects.is_empty(target.oracle, part)]


def _charge_for_union(oracle: Oracle, shapes: list[Objects]) -> None:
    """Charge for alternatives that no required key tells apart: the matcher must run them all."""
    oracle.context.spend(sum(2 + len(shape.members) / 8 for shape in shapes))
    if len(shapes) < _FEW_ALTERNATIVES:
        return
    alike: Counter[frozenset[tuple[str, Term | None]]] = Counter()
    for shape in shapes:
        required = [(n, shape.members[n]) for listing in shape.listings for n in listing.required]
        alike[frozenset((n, v if objects.is_tag(oracle, v) else None) for n, v in required)] += 1
    oracle.context.spend(sum(count * count for count in alike.values()) / 4)


def _simplified(oracle: Oracle, shape: Objects) -> list[Objects] | None:
    """Rewrite one thing that an `Object` node cannot express, as a union of simpler shapes.

    None if a node can express the shape as it is.
    """
    context = oracle.context
    for some_key in shape.some_keys:
        others = tuple([other for other in shape.some_keys if other is not some_key])
        if not some_key.names.isdisjoint(shape.required):
            return [replace(shape, some_keys=others)]
        if some_key.rule and shape.members.keys() != some_key.skipped:
            return list(
                _split_off_members(
                    oracle, replace(shape, some_keys=others), some_key, some_key.rule
                )
            )
    if shape.most != UNBOUNDED and shape.most >= len(shape.members) and CLOSED in shape.rules:
        return [replace(shape, most=UNBOUNDED)]
    is_bounded = shape.most != UNBOUNDED
    if shape.needs and is_bounded and (shape.least or shape.some_keys):
        name = shape.needs[0][0]
        rest = replace(shape, needs=tuple([pair for pair in shape.needs if pair[0] != name]))
        needed = objects.with_needed(frozenset([name]), shape.needs)
        present = replace(rest, required=shape.required | needed)
        return [present, objects.with_members(context, rest, [name], NEVER)]
    if len(shape.some_keys) > (most := _MOST_MARKS_IF_BOUNDED if is_bounded else _MOST_MARKS):
        some_key = min(
            shape.some_keys, key=lambda some_key: (some_key.rule is not None, len(some_key.names))
        )
        regions = keys.regions(oracle, shape)
        if some_key.rule and any(keys.governs(some_key.rule, region.matched) for region in regions):
            raise context.unsupported(
                f"over {most} negations here each ask for some undeclared key"
            )
        rest = replace(
            shape, some_keys=tuple([other for other in shape.some_keys if other is not some_key])
        )
        return [objects.with_key(context, rest, name) for name in sorted(some_key.names)]
    return None


def _split_off_members(
    oracle: Oracle, shape: Objects, some_key: SomeKey, rule: KeyRule
) -> Iterator[Objects]:
    """The shape's objects that meet `some_key`, with its rule applying to undeclared keys only.

    A member that meets the rule for some values only gets a shape of its own.
    """
    context = oracle.context
    skipped = sorted(some_key.skipped - shape.members.keys())
    shape = objects.with_members(context, shape, skipped)
    names = set(some_key.names)
    for name, value in shape.members.items():
        if name in some_key.skipped or not objects.applies(context, rule, name):
            continue
        if _implies(oracle, value, rule.value):
            names.add(name)
        else:
            yield objects.with_key(context, shape, name, rule.value)
    yield replace(
        shape,
        some_keys=(*shape.some_keys, SomeKey(frozenset(names), rule, frozenset(shape.members))),
    )


def _implies(oracle: Oracle, known: Term, asked: Term) -> bool:
    return all(oracle.is_empty(both(known, negate(factor))) for factor in factors(asked))


def key_order_fields(
    key_order: KeyOrder, names: tuple[str, ...], listed: tuple[int, ...], extras: tuple[Extra, ...]
) -> tuple[bool, tuple[int, ...]]:
    """An `Object`'s `ordered` and `sequence`. `listed` indexes the names that `required` lists."""
    if key_order != "loose":
        return key_order == "schema" or not names, ()
    is_fixed = len(listed) == len(names) and not (names and extras)
    return is_fixed, () if is_fixed else listed


def _node(target: EmitTarget, shape: Objects) -> Object:
    names = objects.key_order(shape)
    punctuation = target.common.punctuation("}")
    values = tuple([target.node(shape.members[name]) for name in names])
    required, extras = _indices(names, shape.required), _extras(target, shape)
    listed = _indices(names, objects.required_by_name(shape)) if required else ()
    ordered, sequence = key_order_fields(target.key_order, names, listed, extras)
    node = Object(
        punctuation,
        names,
        values,
        required,
        extras,
        ordered,
        shape.least,
        shape.most,
        sequence=sequence,
    )
    if not shape.needs and not shape.some_keys:
        return node
    index = {name: at for at, name in enumerate(names)}
    needs = []
    for name in dict.fromkeys(name for name, _ in shape.needs):
        needed = objects.with_needed(frozenset([name]), shape.needs) - {name}
        target.oracle.context.spend((len(shape.needs) + len(needed)) / 4)
        needs += [(index[name], index[other]) for other in needed]
    marks: dict[int, int] = {}
    for bit, some_key in enumerate(shape.some_keys):
        for name in some_key.names:
            marks[index[name]] = marks.get(index[name], 0) | 1 << bit
    goal = (1 << len(shape.some_keys)) - 1
    return node._replace(needs=tuple(sorted(needs)), marks=tuple(sorted(marks.items())), goal=goal)


def _indices(names: tuple[str, ...], chosen: Set[str]) -> tuple[int, ...]:
    return tuple([at for at, name in enumerate(names) if name in chosen]) if chosen else ()


def _extras(target: EmitTarget, shape: Objects) -> tuple[Extra, ...]:
    if not shape.rules and not shape.some_keys:
        return target.common.any_entries()
    extras = []
    for region in keys.regions(target.oracle, shape):
        key = target.builder.add(String(region.language))
        options = _marked_values(target.oracle, shape, region)
        if len(options) > 1 and region.capacity < PLENTY:
            raise target.oracle.context.unsupported(
                "a negation here asks for some undeclared key with a certain value, "
                'and there are few such keys: list them in "properties"'
            )
        extras += [Extra(key, target.node(value), region.capacity, bits) for value, bits in options]
    return tuple(extras)


def _marked_values(oracle: Oracle, shape: Objects, region: keys.Region) -> list[tuple[Term, int]]:
    """The values that a region's keys may have, each with a bit per `SomeKey` that it meets."""
    options = [(region.value, 0)]
    for bit, some_key in enumerate(shape.some_keys):
        if some_key.rule is None or not keys.governs(some_key.rule, region.matched):
            continue
        oracle.context.spend(8 * len(options))
        earlier, options = options, []
        for value, bits in earlier:
            if _implies(oracle, value, some_key.rule.value):
                options.append((value, bits | 1 << bit))
                continue
            options.append((value, bits))
            if not oracle.is_empty(marked := both(value, some_key.rule.value)):
                options.append((marked, bits | 1 << bit))
    return options
