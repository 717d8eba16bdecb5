"""What can come before and after each place in a grammar, as sets of terminals.

The rules become one automaton. A position is a use of a terminal or of a rule, and has one
successor. A junction only leads on to its successors. Sets of terminals are bit masks, and each
analysis lets such masks flow along the edges until nothing changes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import inf

from maskwright.languages.grammar.lexer.overlaps import members
from maskwright.languages.grammar.syntax import (
    Alternatives,
    Chain,
    Expression,
    Loop,
    Name,
    Rules,
)
from maskwright.program.regular import UNBOUNDED

_MOST_OFFERS = 2000

Classify = Callable[[Expression], tuple[int, bool]]
"""For a use of a terminal: its bit, or zero if it has no text, and whether it may be empty."""


class Positions:
    """A rule is named by its entry, a junction. The junction after that is the rule's exit."""

    def __init__(self, rules: Rules, classify: Classify, last: int) -> None:
        """`last` is the bit that follows the start rule."""
        self.of: dict[int, int] = {}
        """The position of each use of a terminal or a rule, by the `id` of its expression."""
        self.terminal: list[int] = []
        self.callee: dict[int, int] = {}
        self.calls: dict[int, list[int]] = {}
        """For each rule, its positions that use rules."""
        self.owner: list[int] = []
        self._rules = rules
        self._classify = classify
        self._spend = rules.source.budget.spend
        self._successors: list[list[int]] = []
        self._callers: dict[int, list[int]] = defaultdict(list)
        self._counted: set[int] = set()
        self._entries: dict[str, int] = {}
        self._pending: list[str] = []
        self._last = last
        self._direct: dict[tuple[int, int], list[int]] = {}

        self.start = self._entry("")
        """A rule around the start rule, which may be a terminal."""
        for name in self._pending:
            self._rule = self._entries[name]
            body = rules.definitions[name].body if name else rules.root
            self._successors[self._rule].append(self._build(body, self._rule + 1))
        self._spend(len(self.owner) // 2)
        self._may_exit = self._find_exits()
        self.is_nullable = self._may_exit[self.start]
        self._backward = self._backward_edges()
        self.first = self._flow(list(self.terminal), self._backward)
        """For each node, the terminals that can come next within its rule."""
        self._follow = self._find_follow()

    def follow(self, position: int) -> int:
        """The terminals that can come after the position."""
        (after,) = self._successors[position]
        outside = self._follow[self.owner[position]] if self._may_exit[after] else 0
        return self.first[after] | outside

    def opens_rule(self, position: int) -> bool:
        """Whether the position can come first in its rule."""
        return bool(self._items[self.owner[position]] >> position & 1)

    def always_offers(self, position: int, terminals: int) -> bool:
        """Whether one of the terminals can follow the position, however it was reached."""
        return all(offered & terminals for offered in self._offers(position, self.first))

    def ways_out(self, position: int, risky: int, unwritable: int) -> set[int]:
        """For each way to reach the position, the followers that lead most directly to an end.

        A direct way passes as few `risky` terminals as possible, and no `unwritable` one. If only
        risky terminals bar followers, and each keeps one member of every set, all outputs can end.
        """
        if (risky, unwritable) not in self._direct:
            self._direct[risky, unwritable] = self._direct_first(risky, unwritable)
        return set(self._offers(position, self._direct[risky, unwritable]))

    def _offers(self, position: int, first: list[int]) -> Iterator[int]:
        """Sets of followers from `first`. Each way to reach the position offers all of one set."""
        pending = [(position, 0)]
        seen = set(pending)
        for at, offered in pending:
            (after,), rule = self._successors[at], self.owner[at]
            if at in self._counted:  # What can follow depends on the count so far.
                yield offered
                continue
            offered |= first[after]
            if not self._may_exit[after] or rule == self.start:
                yield offered | self._last * self._may_exit[after]
            elif len(seen) > _MOST_OFFERS:
                yield offered
            else:
                self._spend(len(self._callers[rule]) / 8)
                onward = {(caller, offered) for caller in self._callers[rule]} - seen
                pending += onward
                seen |= onward

    def _direct_first(self, risky: int, unwritable: int) -> list[int]:
        """`first`, over only those ways to a rule's end that pass the fewest risky terminals."""
        costs = [inf] * len(self.owner)
        changed = [entry + 1 for entry in self._entries.values()]
        for node in changed:
            costs[node] = 0
        for node in changed:
            self._spend(1 / 4)
            for user in self._predecessors[node]:
                if user in self.callee:
                    cost = costs[self.callee[user]] + costs[self._successors[user][0]]
                elif self.terminal[user] & unwritable:
                    continue
                else:
                    cost = costs[node] + bool(self.terminal[user] & risky)
                if cost < costs[user]:
                    costs[user] = cost
                    changed.append(user)
        edges = [
            [
                user
                for user in users
                if costs[user] < inf and (user in self.callee or costs[user] == cost)
            ]
            for users, cost in zip(self._backward, costs, strict=True)
        ]
        firsts = [bit * (cost < inf) for bit, cost in zip(self.terminal, costs, strict=True)]
        return self._flow(firsts, edges)

    @cached_property
    def _predecessors(self) -> list[list[int]]:
        """For each node, those that lead to it. For a rule's entry, the rule's uses."""
        found = [list(self._callers.get(node, ())) for node in range(len(self.owner))]
        for node, successors in enumerate(self._successors):
            for successor in successors:
                found[successor].append(node)
        return found

    def contexts(self, reserved: int) -> list[int]:
        """For each position, the terminals that the lexer tries there.

        Where the position opens its rule, those at the rule's use are to be added. Lark's LALR
        tables forget from where a rule was used, so after a rule they also try all that follows it
        elsewhere. That is kept for the `reserved` terminals only.
        """
        size = len(self.owner)
        inner, full = [0] * size, [0] * size
        for group in self._parser_states():
            within = beyond = 0
            for position in group:
                within |= self.first[self._successors[position][0]]
                beyond |= self.follow(position)
            for position in group:
                (after,) = self._successors[position]
                inner[after] |= within | (beyond & reserved)
                full[after] |= beyond
        forward = [
            [] if self.terminal[node] or not self._is_passable(node) else list(successors)
            for node, successors in enumerate(self._successors)
        ]
        self._flow(full, forward)
        for position, rule in self.callee.items():
            forward[rule + 1].append(self._successors[position][0])
        self._flow(inner, forward)
        return [one | other for one, other in zip(inner, full, strict=True)]

    def _node(self, successors: list[int], terminal: int = 0) -> int:
        self._successors.append(successors)
        self.terminal.append(terminal)
        self.owner.append(self._rule)
        return len(self.owner) - 1

    def _entry(self, name: str) -> int:
        if name not in self._entries:
            entry = self._entries[name] = len(self.owner)
            self._successors += [], []
            self.terminal += 0, 0
            self.owner += entry, entry
            self._pending.append(name)
            self.calls[entry] = []
        return self._entries[name]

    def _build(self, expression: Expression, after: int) -> int:
        """The node from which the expression leads to `after`."""
        if type(expression) is Chain:
            for item in reversed(expression.items):
                after = self._build(item, after)
            return after
        if type(expression) is Alternatives:
            return self._node([self._build(option, after) for option in expression.options])
        if type(expression) is Loop:
            return self._build_loop(expression, after)
        if type(expression) is Name and not self._rules.definitions[expression.name].terminal:
            rule = self._entry(expression.name)
            position = self.of[id(expression)] = self._node([after])
            self.callee[position] = rule
            self._callers[rule].append(position)
            self.calls[self._rule].append(position)
            return position
        terminal, may_be_empty = self._classify(expression)
        if not terminal:
            return after
        position = self.of[id(expression)] = self._node([after], terminal)
        return self._node([position, after]) if may_be_empty else position

    def _build_loop(self, loop: Loop, after: int) -> int:
        if loop.most == 0:
            return after
        if loop.most == 1:
            body = self._build(loop.body, after)
            return body if loop.least else self._node([body, after])
        again = self._node([after])
        body = self._build(loop.body, again)
        self._successors[again].append(body)
        if loop.least > 1 or loop.most != UNBOUNDED:
            self._counted.update(range(again, len(self.owner)))
        return body if loop.least else again

    def _is_passable(self, node: int) -> bool:
        """For a node that is no terminal: whether it can be passed without any text."""
        return node not in self.callee or self._may_exit[self.callee[node]]

    def _find_exits(self) -> list[bool]:
        """For each node, whether its rule can end from there without any text."""
        missing = [1] * len(self.owner)
        users: list[list[int]] = [[] for _ in self.owner]
        for node, successors in enumerate(self._successors):
            if not self.terminal[node]:
                for successor in successors:
                    users[successor].append(node)
        for position, rule in self.callee.items():
            users[rule].append(position)
            missing[position] = 2
        found = [entry + 1 for entry in self._entries.values()]
        for node in found:
            missing[node] = 0
            for user in users[node]:
                missing[user] -= 1
                if missing[user] == 0:
                    found.append(user)
        self._users = users
        return [count <= 0 for count in missing]

    def _backward_edges(self) -> list[list[int]]:
        """From each node to those that can start with what it starts with."""
        for position, rule in self.callee.items():
            if not self._may_exit[rule]:
                self._users[self._successors[position][0]].remove(position)
        return self._users

    def _find_follow(self) -> list[int]:
        follow = [0] * len(self.owner)
        follow[self.start] = self._last
        edges: list[list[int]] = [[] for _ in self.owner]
        for position, rule in self.callee.items():
            (after,) = self._successors[position]
            follow[rule] |= self.first[after]
            if self._may_exit[after]:
                edges[self.owner[position]].append(rule)
        return self._flow(follow, edges)

    @cached_property
    def _items(self) -> list[int]:
        """For each node, the positions that can come next: the closure of an LR parser."""
        self._spend(len(self.owner) ** 2 // 100_000)
        masks = [0] * len(self.owner)
        for position in self.of.values():
            masks[position] = 1 << position
        return self._flow(masks, self._backward)

    def _parser_states(self) -> list[Sequence[int]]:
        """The sets of positions that an LR parser can have just passed, and each one alone.

        In `"a" "if" | "a" NAME`, both `"a"` are passed at once, so `"if"` and `NAME` are rivals.
        """
        uses: dict[int, int] = defaultdict(int)
        for position in self.of.values():
            uses[self.terminal[position] or -self.callee[position]] |= 1 << position
        repeated = [mask for mask in uses.values() if mask & (mask - 1)]
        items, successors = self._items, self._successors
        states: list[Sequence[int]] = [(position,) for position in self.of.values()]
        closures = list({items[self.start], *(items[successors[at][0]] for (at,) in states)})
        seen_closures, seen_groups = set(closures), set()
        for closure in closures:
            if not closure & (closure - 1):
                continue
            self._spend(len(repeated) / 64)
            for group in [both for mask in repeated if (both := closure & mask) & (both - 1)]:
                if group not in seen_groups:
                    seen_groups.add(group)
                    states.append(list(members(group)))
                    self._spend(len(states[-1]) / 4)
                    onward = 0
                    for position in states[-1]:
                        onward |= items[successors[position][0]]
                    if onward not in seen_closures:
                        seen_closures.add(onward)
                        closures.append(onward)
        return states

    def _flow(self, masks: list[int], edges: list[list[int]]) -> list[int]:
        changed = [node for node, mask in enumerate(masks) if mask]
        while changed:
            self._spend(len(changed) / 16)
            grown = {}
            for node in changed:
                mask = masks[node]
                for target in edges[node]:
                    if (joined := masks[target] | mask) != masks[target]:
                        masks[target] = joined
                        grown[target] = True
            changed = list(grown)
        return masks
