"""Sets of objects."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from maskwright.languages.json_schema.context import SchemaContext
from maskwright.languages.json_schema.shapes.model import (
    CLOSED,
    Constants,
    Listing,
    Objects,
    Oracle,
    Rank,
    Rule,
    Want,
)
from maskwright.languages.json_schema.terms import ANY, NEVER, Term, both, factors, negate
from maskwright.program.regular import UNBOUNDED

_T = TypeVar("_T")


def applies(context: SchemaContext, rule: Rule, name: str) -> bool:
    """Whether the rule speaks of the key."""
    for pattern in rule.patterns:
        if context.matches(pattern, name):
            return rule.inside
    return not rule.inside


def ruled_value(context: SchemaContext, rules: Iterable[Rule], name: str) -> Term:
    """What the rules ask of a key's value."""
    value: Term = ANY
    for rule in rules:
        if rule.value is not ANY and applies(context, rule, name):
            value = both(value, rule.value)
    return value


def value_of(context: SchemaContext, shape: Objects, name: str) -> Term:
    """What a key's value must fit, whether the key is a member or not."""
    return shape.members.get(name) or ruled_value(context, shape.rules, name)


def meet(context: SchemaContext, first: Objects, second: Objects, rank: Rank | None) -> Objects:
    """The objects in both. The second's names are listed at `rank`, or with None not at all."""
    context.spend(1 + len(first.members) / (2 if second.rules else 64) + len(second.members) / 4)
    context.spend(len(first.listings) / 8)
    members = first.members.copy()
    if second.rules:
        for name in members.keys() - second.members.keys():
            members[name] = both(members[name], ruled_value(context, second.rules, name))
    later: set[str] = set()
    for listing in first.listings:
        if rank is not None and listing.rank > rank:
            later.update(listing.declared)
    for name, value in second.members.items():
        known = members.get(name) or ruled_value(context, first.rules, name)
        members[name] = both(value, known) if name in later else both(known, value)
    merged = Objects(
        members,
        first.required | second.required,
        _joined(first.rules, second.rules),
        max(first.least, second.least),
        min(first.most, second.most),
        _joined(first.needs, second.needs),
        _joined(first.wants, second.wants),
        first.listings,
        first.declares,
        first.settled,
    )
    if rank is not None:
        merged.listings += tuple([Listing(rank + at, *names) for at, *names in second.listings])
        merged.declares |= second.declares
        merged.settled |= second.settled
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
    """The same objects, in which these keys have a place in the order if they had none."""
    new = [n for n in names if not any(n in listing.declared for listing in shape.listings)]
    if not new:
        return shape
    listed = with_members(context, shape, new)
    listed.listings += (Listing(rank, tuple(new), ()),)
    return listed


def with_want(context: SchemaContext, shape: Objects, want: Want) -> Iterator[Objects]:
    """The objects that meet the want, if any can."""
    if not want.names.isdisjoint(shape.required) or any(_meets(old, want) for old in shape.wants):
        yield shape
    elif want.rule is None and len(want.names) <= 1:
        yield from (with_key(context, shape, name) for name in want.names)
    else:
        narrowed = with_members(context, shape, sorted(want.names))
        narrowed.wants = (*(old for old in shape.wants if not _meets(want, old)), want)
        yield narrowed


def _meets(strong: Want, weak: Want) -> bool:
    """True only if whatever meets the first want meets the second."""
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
    """Tells two tags apart without making a term for the pair."""
    match oracle.shapes(first), oracle.shapes(second):
        case [Constants() as mine], [Constants() as theirs]:
            return mine.values.isdisjoint(theirs.values)
    return False


def subtract(oracle: Oracle, shape: Objects, other: Objects) -> Iterator[Objects]:
    """The objects outside `other`: one shape for each way in which they can fail it.

    The keys that fail it by being there at all, whatever their value, share one shape. So do the
    absence of a required key and its having a wrong value.
    """
    context = oracle.context
    if shape.least < other.least:
        yield replace(shape, most=min(shape.most, other.least - 1))
    if shape.most > other.most:
        yield replace(shape, least=max(shape.least, other.most + 1))
    for name, needed in other.needs:
        yield with_members(context, with_key(context, shape, name), [needed], NEVER)
    for want in other.wants:
        yield with_members(context, shape, sorted(want.names), NEVER)

    names = other.members | shape.members if other.rules else other.members
    telling = set()
    tags = {name for name, value in other.members.items() if is_tag(oracle, value)}
    for name in sorted(names, key=lambda name: name not in tags):
        context.spend(1)
        known, asked = value_of(context, shape, name), value_of(context, other, name)
        ways = [negate(factor) for factor in factors(asked)]
        ways = [way for way in ways if not oracle.is_empty(both(known, way))]
        if name in other.required and name not in shape.required:
            yield from (with_members(context, shape, [name], way) for way in ways or [NEVER])
        elif ways and oracle.is_empty(both(known, asked)):
            telling.add(name)
            continue
        else:
            yield from (with_key(context, shape, name, way) for way in ways)
        if ways and name in tags:
            # The later ways keep to this tag, and so stay clear of the rivals with other ones.
            shape = with_members(context, shape, [name], asked)
            if name in other.required:
                shape.required |= {name}

    rules = _broken_rules(oracle, shape, other)
    wants = [Want(frozenset(telling), rule, frozenset(names)) for rule in rules]
    for want in wants or [Want(frozenset(telling))]:
        yield from with_want(context, shape, want)


def is_tag(oracle: Oracle, value: Term) -> bool:
    """Whether a member's value is one of some constants."""
    return value is not NEVER and all(isinstance(s, Constants) for s in oracle.shapes(value))


def _broken_rules(oracle: Oracle, shape: Objects, other: Objects) -> Iterator[Rule]:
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
    if shape.least <= len(present) and not shape.wants:
        return False
    closed = is_closed(oracle, shape)
    for want in shape.wants:
        if want.rule and not (closed and members.keys() <= want.skipped):
            continue
        if all(oracle.is_empty(members[name]) for name in sorted(want.names)):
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
