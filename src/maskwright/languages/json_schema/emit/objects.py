"""Writes a set of objects as `Object` nodes: one, unless it asks for more than a node can track."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from maskwright.languages.json_schema.emit import keys
from maskwright.languages.json_schema.emit.closing import closed
from maskwright.languages.json_schema.emit.target import Target
from maskwright.languages.json_schema.shapes import objects
from maskwright.languages.json_schema.shapes.model import CLOSED, Objects, Oracle, Rule, Want
from maskwright.languages.json_schema.terms import ANY, NEVER, TYPED, Term, both, factors, negate
from maskwright.program.nodes import PLENTY, Extra, Object, String
from maskwright.program.regular import UNBOUNDED

_MOST_MARKS = 32
_MOST_MARKS_IF_BOUNDED = 8
_FEW_ALTERNATIVES = 64


def object_nodes(target: Target, shapes: list[Objects]) -> Iterator[Object]:
    """Nodes for all of the shapes' objects that the options allow."""
    pending = closed(target.oracle.context, shapes) if target.forbids_extras else shapes.copy()
    pending.reverse()
    if len(pending) > 1:
        _pay_for_union(target.oracle, pending)
    while pending:
        shape = pending.pop()
        simpler = _simplified(target.oracle, shape) if shape.wants or shape.needs else None
        if simpler is None:
            yield _node(target, shape)
        else:
            target.oracle.context.spend(8 + len(shape.members) / 2)
            pending += [part for part in simpler if not objects.is_empty(target.oracle, part)]


def _pay_for_union(oracle: Oracle, shapes: list[Objects]) -> None:
    """Alternatives that no required key or tag tells apart stay alive, and slow every token."""
    oracle.context.spend(sum(2 + len(shape.members) / 8 for shape in shapes))
    if len(shapes) < _FEW_ALTERNATIVES:
        return
    alike: Counter[frozenset[tuple[str, Term | None]]] = Counter()
    for shape in shapes:
        required = [(n, shape.members[n]) for listing in shape.listings for n in listing.required]
        alike[frozenset((n, v if objects.is_tag(oracle, v) else None) for n, v in required)] += 1
    oracle.context.spend(sum(count * count for count in alike.values()) / 4)


def _simplified(oracle: Oracle, shape: Objects) -> list[Objects] | None:
    """The same objects as shapes that are a step closer to a node, or None if this one is one."""
    context = oracle.context
    for want in shape.wants:
        others = tuple([other for other in shape.wants if other is not want])
        if not want.names.isdisjoint(shape.required):
            return [replace(shape, wants=others)]
        if want.rule and shape.members.keys() != want.skipped:
            return list(_settled(oracle, replace(shape, wants=others), want, want.rule))
    if shape.most != UNBOUNDED and shape.most >= len(shape.members) and CLOSED in shape.rules:
        return [replace(shape, most=UNBOUNDED)]
    is_bounded = shape.most != UNBOUNDED
    if shape.needs and is_bounded and (shape.least or shape.wants):
        name = shape.needs[0][0]
        rest = replace(shape, needs=tuple([pair for pair in shape.needs if pair[0] != name]))
        needed = objects.with_needed(frozenset([name]), shape.needs)
        present = replace(rest, required=shape.required | needed)
        return [present, objects.with_members(context, rest, [name], NEVER)]
    if len(shape.wants) > (most := _MOST_MARKS_IF_BOUNDED if is_bounded else _MOST_MARKS):
        want = min(shape.wants, key=lambda want: (want.rule is not None, len(want.names)))
        regions = keys.regions(oracle, shape)
        if want.rule and any(keys.governs(want.rule, region.matched) for region in regions):
            raise context.unsupported(
                f"over {most} negations here each ask for some undeclared key"
            )
        rest = replace(shape, wants=tuple([other for other in shape.wants if other is not want]))
        return [objects.with_key(context, rest, name) for name in sorted(want.names)]
    return None


def _settled(oracle: Oracle, shape: Objects, want: Want, rule: Rule) -> Iterator[Objects]:
    """Add a want to the shape, such that its rule is left with exactly the undeclared keys."""
    context = oracle.context
    skipped = sorted(want.skipped - shape.members.keys())
    shape = objects.with_members(context, shape, skipped)
    names = set(want.names)
    for name, value in shape.members.items():
        if name in want.skipped or not objects.applies(context, rule, name):
            continue
        if _implies(oracle, value, rule.value):
            names.add(name)
        else:
            yield objects.with_key(context, shape, name, rule.value)
    yield replace(
        shape, wants=(*shape.wants, Want(frozenset(names), rule, frozenset(shape.members)))
    )


def _implies(oracle: Oracle, known: Term, asked: Term) -> bool:
    return all(oracle.is_empty(both(known, negate(factor))) for factor in factors(asked))


def _node(target: Target, shape: Objects) -> Object:
    names, members, required = objects.key_order(shape), shape.members, shape.required
    node = Object(
        target.punctuation("}"),
        names,
        tuple([target.node(members[name]) for name in names]),
        tuple([at for at, name in enumerate(names) if name in required]) if required else (),
        _extras(target, shape),
        target.is_ordered,
        shape.least,
        shape.most,
    )
    if not shape.needs and not shape.wants:
        return node
    index = {name: at for at, name in enumerate(names)}
    needs = []
    for name in dict.fromkeys(name for name, _ in shape.needs):
        needed = objects.with_needed(frozenset([name]), shape.needs) - {name}
        target.oracle.context.spend((len(shape.needs) + len(needed)) / 4)
        needs += [(index[name], index[other]) for other in needed]
    marks: dict[int, int] = {}
    for bit, want in enumerate(shape.wants):
        for name in want.names:
            marks[index[name]] = marks.get(index[name], 0) | 1 << bit
    goal = (1 << len(shape.wants)) - 1
    return node._replace(needs=tuple(sorted(needs)), marks=tuple(sorted(marks.items())), goal=goal)


def _extras(target: Target, shape: Objects) -> tuple[Extra, ...]:
    if not shape.rules and not shape.wants:
        return (Extra(target.node(TYPED["string"]), target.node(ANY)),)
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
    """The values that a region's keys may have, each with the wants that it is sure to meet."""
    options = [(region.value, 0)]
    for bit, want in enumerate(shape.wants):
        if want.rule is None or not keys.governs(want.rule, region.matched):
            continue
        oracle.context.spend(8 * len(options))
        earlier, options = options, []
        for value, bits in earlier:
            if _implies(oracle, value, want.rule.value):
                options.append((value, bits | 1 << bit))
                continue
            options.append((value, bits))
            if not oracle.is_empty(marked := both(value, want.rule.value)):
                options.append((marked, bits | 1 << bit))
    return options
