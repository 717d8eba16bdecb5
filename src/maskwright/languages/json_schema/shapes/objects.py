"""Sets of objects."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes.model import (
    CLOSED,
    OBJECTS,
    Constants,
    KeyRule,
    Listing,
    Objects,
    Oracle,
    Rank,
    SomeKey,
)
from maskwright.languages.json_schema.terms import ANY, NEVER, Term, both, factors, negate
from maskwright.program.regular import UNBOUNDED

_T = TypeVar("_T")


def applies(context: SchemaContext, rule: KeyRule, name: str) -> bool:
    """Whether the rule applies to the key."""
    for pattern in rule.patterns:
        if context.matches(pattern, name):
            return rule.inside
    return not rule.inside


def value_under_rules(context: SchemaContext, rules: Iterable[KeyRule], name: str) -> Term:
    """What the rules ask of a key's value."""
    value: Term = ANY
    for rule in rules:
        if rule.value is not ANY and applies(context, rule, name):
            value = both(value, rule.value)
    return value


def value_of(context: SchemaContext, shape: Objects, name: str) -> Term:
    """What a key's value must fit, whether the key is a member or not."""
    return shape.members.get(name) or value_under_rules(context, shape.rules, name)


def meet(context: SchemaContext, first: Objects, second: Objects, rank: Rank | None) -> Objects:
    """The objects in both.

    `rank` says where the second's keys go in the key order. With None it only tests the object, as
    the subschema of an `if` does, and declares no keys.
    """
    context.spend(1 + len(first.members) / (2 if second.rules else 64) + len(second.members) / 4)
    context.spend(len(first.listings) / 8)
    members = first.members.copy() if first is not OBJECTS else second.members.copy()
    if second.rules:
        for name in members.keys() - second.members.keys():
            members[name] = both(members[name], value_under_rules(context, second.rules, name))
    later: set[str] = set()
    for listing in first.listings:
        if rank is not None and listing.rank > rank:
            later.update(listing.declared)
    for name, value in second.members.items() if first is not OBJECTS else ():
        known = members.get(name) or value_under_rules(context, first.rules, name)
        members[name] = both(value, known) if name in later else both(known, value)
    merged = Objects(
        members,
        first.required | second.required,
        _joined(first.rules, second.rules),
        max(first.least, second.least),
        min(first.most, second.most),
        _joined(first.needs, second.needs),
        _joined(first.some_keys, second.some_keys),
        first.listings,
        first.has_properties,
        first.covers_other_keys,
    )
    if rank is not None:
        merged.listings += tuple([Listing(rank + at, *names) for at, *names in second.listings])
        merged.has_properties |= second.has_properties
        merged.covers_other_keys |= second.covers_other_keys
    return merged


def _joined(first: tuple[_T, ...], second: tuple[_T, ...]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(first + second)) if first and second else first or second


def with_members(
    context: SchemaContext, shape: Objects, names: Iterable[str], value: Term = ANY
) -> Objects:
    """The objects in which these keys, if they are there, have values that also fit the term."""
    changed = {name: both(value_of(context, shape, name), value) for name in names}
    context.spend(2 + len(shape.members) / 64 + len(changed) / 4)
    return replace(shape, members=shape.members | changed)


def with_key(context: SchemaContext, shape: Objects, name: str, value: Term = ANY) -> Objects:
    """The objects that have this key, with a value that also fits the term."""
    narrowed = with_members(context, shape, [name], value)
    narrowed.required = shape.required | {name}
    return narrowed


def with_listing(context: SchemaContext, shape: Objects, names: list[str], rank: Rank) -> Objects:
    """The same objects. Those of the keys that are not yet declared go into the order at `rank`."""
    new = [n for n in names if not any(n in listing.declared for listing in shape.listings)]
    if not new:
        return shape
    listed = with_members(context, shape, new)
    listed.listings += (Listing(rank, tuple(new), ()),)
    return listed


def with_some_key(context: SchemaContext, shape: Objects, some_key: SomeKey) -> Iterator[Objects]:
    """The objects that have such a key, if any can."""
    if not some_key.names.isdisjoint(shape.required) or any(
        _meets(old, some_key) for old in shape.some_keys
    ):
        yield shape
    elif some_key.rule is None and len(some_key.names) <= 1:
        yield from (with_key(context, shape, name) for name in some_key.names)
    else:
        narrowed = with_members(context, shape, sorted(some_key.names))
        narrowed.some_keys = (
            *(old for old in shape.some_keys if not _meets(some_key, old)),
            some_key,
        )
        yield narrowed


def _meets(strong: SomeKey, weak: SomeKey) -> bool:
    """True only if a key that meets the first also meets the second."""
    return strong.names <= weak.names and (
        strong.rule is None or (strong.rule == weak.rule and strong.skipped >= weak.skipped)
    )


def are_disjoint(oracle: Oracle, first: Objects, second: Objects) -> bool:
    """True only if no object is in both. It looks at the keys that either requires."""
    context = oracle.context
    names = first.required | second.required
    context.spend(len(names) / 16)
    for name in sorted(names):
        mine, theirs = value_of(context, first, name), value_of(context, second, name)
        if mine is NEVER or theirs is NEVER:
            return True
        if mine is not ANY and theirs is not ANY:
            context.spend(0.5)
            if _are_unlike_constants(oracle, mine, theirs) or oracle.is_empty(both(mine, theirs)):
                return True
    return False


def _are_unlike_constants(oracle: Oracle, first: Term, second: Term) -> bool:
    """Whether both are lists of constants with none in common. Quicker than intersecting them."""
    match oracle.shapes(first), oracle.shapes(second):
        case [Constants() as mine], [Constants() as theirs]:
            return mine.values.isdisjoint(theirs.values)
    return False


def subtract(oracle: Oracle, shape: Objects, other: Objects) -> Iterator[Objects]:
    """The objects outside `other`: one shape for each way in which they can fail it.

    To keep the union short, one shape covers all keys that `other` rejects whatever their value,
    and one covers both "a required key is absent" and "it has a wrong value".
    """
    context = oracle.context
    if shape.least < other.least:
        yield replace(shape, most=min(shape.most, other.least - 1))
    if shape.most > other.most:
        yield replace(shape, least=max(shape.least, other.most + 1))
    for name, needed in other.needs:
        yield with_members(context, with_key(context, shape, name), [needed], NEVER)
    for some_key in other.some_keys:
        yield with_members(context, shape, sorted(some_key.names), NEVER)

    names = other.members | shape.members if other.rules else other.members
    barred = set()
    tags = {name for name, value in other.members.items() if is_tag(oracle, value)}
    for name in sorted(names, key=lambda name: name not in tags):
        context.spend(1)
        known, asked = value_of(context, shape, name), value_of(context, other, name)
        ways = [negate(factor) for factor in factors(asked)]
        ways = [way for way in ways if not oracle.is_empty(both(known, way))]
        if name in other.required and name not in shape.required:
            yield from (with_members(context, shape, [name], way) for way in ways or [NEVER])
        elif ways and oracle.is_empty(both(known, asked)):
            barred.add(name)
            continue
        else:
            yield from (with_key(context, shape, name, way) for way in ways)
        if ways and name in tags:
            # Objects with another tag are now covered, so the remaining shapes can assume this one.
            # That makes them disjoint from the other branches of a `oneOf`.
            shape = with_members(context, shape, [name], asked)
            if name in other.required:
                shape.required |= {name}

    rules = _broken_rules(oracle, shape, other)
    some_keys = [SomeKey(frozenset(barred), rule, frozenset(names)) for rule in rules]
    for some_key in some_keys or [SomeKey(frozenset(barred))]:
        yield from with_some_key(context, shape, some_key)


def is_tag(oracle: Oracle, value: Term) -> bool:
    """Whether a member allows only constants, and so can tell the branches of a union apart."""
    return value is not NEVER and all(isinstance(s, Constants) for s in oracle.shapes(value))


def _broken_rules(oracle: Oracle, shape: Objects, other: Objects) -> Iterator[KeyRule]:
    """The ways in which a key that is a member of neither can fail `other`."""
    for rule in other.rules:
        known: Term = ANY
        for own in shape.rules:
            if own[:2] == rule[:2] or own[:2] == CLOSED[:2]:
                known = both(known, own.value)
        for factor in factors(rule.value):
            if not oracle.is_empty(both(known, negate(factor))):
                always = oracle.is_empty(both(known, factor))
                yield rule._replace(value=ANY if always else negate(factor))


def present_keys(shape: Objects) -> frozenset[str]:
    """The required keys, and all those that they need."""
    return with_needed(shape.required, shape.needs)


def required_by_name(shape: Objects) -> set[str]:
    """The keys that a `required` lists. A negation or a dependency may ask for others too."""
    return {name for listing in shape.listings for name in listing.required}


def with_needed(names: frozenset[str], needs: Iterable[tuple[str, str]]) -> frozenset[str]:
    """The names, and all those that they need, directly or not."""
    if not needs:
        return names
    needed_by: dict[str, list[str]] = {}
    for name, needed in needs:
        needed_by.setdefault(name, []).append(needed)
    found, pending = set(names), list(names)
    while pending:
        for needed in needed_by.get(pending.pop(), ()):
            if needed not in found:
                found.add(needed)
                pending.append(needed)
    return frozenset(found)


def is_closed(oracle: Oracle, shape: Objects) -> bool:
    """True only if every key must be a member."""
    return any(rule[:2] == CLOSED[:2] and oracle.is_empty(rule.value) for rule in shape.rules)


def is_empty(oracle: Oracle, shape: Objects) -> bool:
    """True only if the set has no object."""
    members, present = shape.members, present_keys(shape)
    if shape.most != UNBOUNDED and max(shape.least, len(present)) > shape.most:
        return True
    oracle.context.spend(len(present) / 16)
    for name in sorted(present):
        if oracle.is_empty(members[name]):
            return True
    if shape.least <= len(present) and not shape.some_keys:
        return False
    closed = is_closed(oracle, shape)
    for some_key in shape.some_keys:
        if some_key.rule and not (closed and members.keys() <= some_key.skipped):
            continue
        if all(oracle.is_empty(members[name]) for name in sorted(some_key.names)):
            return True
    if closed and shape.least > len(present):
        return shape.least > sum(not oracle.is_empty(value) for value in members.values())
    return False


def declared_order(shape: Objects) -> list[str]:
    """The declared names, as they first appear from the top of the schema."""
    listings = sorted(shape.listings, key=lambda listing: listing.rank)
    return list(dict.fromkeys([name for listing in listings for name in listing.declared]))


def key_order(shape: Objects) -> tuple[str, ...]:
    """All the members: the declared ones, those that `required` lists, and then the rest."""
    if len(shape.listings) == 1 and len(shape.listings[0].declared) == len(shape.members):
        return shape.listings[0].declared
    listings = sorted(shape.listings, key=lambda listing: listing.rank)
    required = [name for listing in listings for name in listing.required]
    return tuple(dict.fromkeys([*declared_order(shape), *required, *shape.members]))
