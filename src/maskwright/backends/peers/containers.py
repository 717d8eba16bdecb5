"""JSON objects and arrays as rules.

Each bracket, comma and colon is one terminal together with its whitespace, so that a greedy lexer
splits them as we do. A comma goes with the entry before it wherever it can: an automaton then
needs each entry's states only once.
"""

from collections.abc import Callable
from typing import NamedTuple

from maskwright.backends.peers.refusal import Refusal
from maskwright.backends.peers.rules import Rules
from maskwright.backends.peers.strings import literal_string
from maskwright.backends.peers.terminals import join
from maskwright.program.nodes import Array, Object
from maskwright.program.regular import UNBOUNDED, Regular, text

_Tally = tuple[int, int, frozenset[int]]
"""How many keys there are, their marks, and those of them that `needs` mentions."""


class Spacing(NamedTuple):
    """The languages of a container's `Punctuation`."""

    gap: Regular
    colon: Regular
    comma: Regular
    close: Regular


class Containers:
    """Writes the containers that share one spacing. `rule_of` gives a program node's rule."""

    def __init__(self, rules: Rules, spacing: Spacing, rule_of: Callable[[int], int]) -> None:
        self._rules = rules
        self._spacing = spacing
        self._rule_of = rule_of
        self._comma = rules.add(spacing.comma)

    def array(self, node: Array) -> int:
        """The rule for an array."""
        if node.capacity is not None and node.most > 1:
            raise Refusal("that items are unique", "uniqueItems")
        if node.counters:
            raise Refusal(
                "that some items are of a kind",
                *("contains", "not", "oneOf", "if", "unevaluatedItems"),
            )
        rules = self._rules
        *leading, last = [
            rules.one_of(*(self._rule_of(value) for value, _ in slot))
            for slot in node.slots or [()]
        ]
        most = node.most if node.most == UNBOUNDED else node.most - len(leading)
        items = self._list(last, node.least - len(leading), most)
        for count, item in reversed(list(enumerate(leading[: node.most], 1))):
            more = rules.series(self._comma, items)
            items = rules.series(item, rules.repeat(more, int(count < node.least), 1))
        return self._brackets("[", items, may_be_empty=node.least == 0)

    def object(self, node: Object, extra_keys: list[Regular]) -> int:
        """The rule for an object. `extra_keys` spells the undeclared keys of each of its extras."""
        declared = list(map(self._entry, map(literal_string, node.names), node.values))
        extras = list(map(self._entry, extra_keys, [extra.value for extra in node.extras]))
        may_be_empty = not (node.required or node.least or node.goal)
        return self._brackets("{", self.members(node, declared, extras), may_be_empty=may_be_empty)

    def members(self, node: Object, declared: list[int], extras: list[int]) -> int:
        """The rule for one or more of an object's members, given the rule for each."""
        if any(extra.marks for extra in node.extras):
            raise Refusal("that some undeclared key is of a kind", "not", "oneOf", "if")
        if node.extras and node.least > len(node.required) + 1:
            # An undeclared key can repeat, so only the first of them is sure to count.
            raise Refusal(
                "a least number of keys in an open object", "minProperties", "not", "oneOf", "if"
            )
        extra = self._rules.one_of(*extras)
        if node.least > len(node.required) or node.most != UNBOUNDED or node.needs or node.goal:
            return self._tallied(node, declared, extra)
        undeclared = [self._list(extra, 1, UNBOUNDED)] if extras else []
        return self._in_order(declared + undeclared, set(node.required))

    def _entry(self, key: Regular, value: int) -> int:
        rules = self._rules
        return rules.series(rules.add(key), rules.add(self._spacing.colon), self._rule_of(value))

    def _brackets(self, bracket: str, entries: int, *, may_be_empty: bool) -> int:
        rules, opening, closing = self._rules, text(bracket), self._spacing.close
        filled = rules.series(
            rules.add(join(opening, self._spacing.gap)), entries, rules.add(closing)
        )
        return rules.one_of(filled, rules.add(join(opening, closing))) if may_be_empty else filled

    def _list(self, entry: int, least: int, most: int) -> int:
        """From `least` to `most` entries, and at least one."""
        rules = self._rules
        before = rules.series(entry, self._comma)
        fewer = most if most == UNBOUNDED else most - 1
        return rules.series(rules.repeat(before, max(least - 1, 0), fewer), entry)

    def _in_order(self, entries: list[int], required: set[int]) -> int:
        """The required entries and any of the others, and at least one."""
        rules, comma = self._rules, self._comma

        def leading(start: int, end: int) -> list[int]:
            return [kept(at, rules.series(entries[at], comma)) for at in range(start, end)]

        def kept(at: int, rule: int) -> int:
            return rule if at in required else rules.repeat(rule, 0, 1)

        def some(start: int, end: int) -> int:  # Halving keeps the size at n log n.
            if end - start < 2:
                return rules.one_of(*entries[start:end])
            middle = (start + end) // 2
            later = rules.series(*leading(start, middle), some(middle, end))
            return rules.one_of(some(start, middle), later)

        if not required:
            return some(0, len(entries))
        last = max(required)
        trailing = [
            kept(at, rules.series(comma, entries[at])) for at in range(last + 1, len(entries))
        ]
        return rules.series(*leading(0, last), entries[last], *trailing)

    def _tallied(self, node: Object, declared: list[int], extra: int) -> int:
        """At least one entry, with a rule for each position and `_Tally` of the keys before it."""
        rules, marks, required = self._rules, dict(node.marks), set(node.required)
        watched = {name for pair in node.needs for name in pair}
        enough = max(node.least, 1) if node.most == UNBOUNDED else node.most
        first = rules.reserve()
        tallies: dict[_Tally, int] = {(0, 0, frozenset()): first}
        for at, entry in enumerate(declared):
            earlier, tallies = tallies, {}
            for (count, marked, present), rule in earlier.items():
                steps: list[tuple[tuple[int, ...], _Tally]] = []
                if at not in required:
                    steps.append(((), (count, marked, present)))
                if count < node.most:
                    tally = (
                        min(count + 1, enough),
                        marked | marks.get(at, 0),
                        present | {at} & watched,
                    )
                    steps.append(((self._comma, entry) if count else (entry,), tally))
                for _, tally in steps:
                    if tally not in tallies:
                        tallies[tally] = rules.reserve()
                rules.define(rule, *(rules.series(*step, tallies[tally]) for step, tally in steps))
        for (count, marked, present), rule in tallies.items():
            needs_met = all(b in present for a, b in node.needs if a in present)
            if needs_met and marked & node.goal == node.goal and count + 1 >= node.least:
                room = node.most if node.most == UNBOUNDED else node.most - count
                extras = rules.series(*[self._comma] * (count > 0), self._list(extra, 1, room))
                rules.define(rule, rules.repeat(extras, int(count < max(node.least, 1)), 1))
        return first
