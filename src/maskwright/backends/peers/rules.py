"""A plain context-free grammar: the most that all three peers can be trusted with."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from maskwright.backends.peers.refusal import too_large
from maskwright.languages.budget import Budget
from maskwright.limits import Limits
from maskwright.program.nodes import OneOf, Repeat, Series, Tokens
from maskwright.program.regular import NOTHING, UNBOUNDED, Regular

Rule = Regular | Tokens | Series | OneOf | Repeat
"""A `Regular` is a terminal. It has no assertions, and no part of it is empty unless it all is."""

_LONGEST_COUNT = 1 << 30
"""The peers count in signed 32-bit integers. No output gets this long."""


def translation_budget(limits: Limits) -> Budget:
    """A budget that raises a `Refusal`, so that `locate` finds the costly keyword."""
    return Budget(limits, lambda: too_large("compile_work", limits.compile_work))


@dataclass(frozen=True)
class PlainGrammar:
    """Rules by number. Each can be reached from `root` and can be completed."""

    rules: dict[int, Rule]
    root: int


class Rules:
    """Collects rules. Equal ones get one number."""

    def __init__(self, work: Budget) -> None:
        self.work = work
        self._rules: list[Rule] = []
        self._numbers: dict[tuple[type, Rule], int] = {}

    def add(self, rule: Rule) -> int:
        """The rule's number."""
        key = type(rule), rule
        if key not in self._numbers:
            self._numbers[key] = self.reserve()
            self._rules[-1] = rule
        return self._numbers[key]

    def reserve(self) -> int:
        """A number to `define` later, for recursion."""
        self.work.spend()
        self._rules.append(OneOf(()))
        return len(self._rules) - 1

    def define(self, number: int, *options: int) -> None:
        """Make a reserved number stand for any of the options."""
        self._rules[number] = OneOf(options)

    def series(self, *parts: int) -> int:
        """The parts, one after the other."""
        return parts[0] if len(parts) == 1 else self.add(Series(parts))

    def one_of(self, *options: int) -> int:
        """Any of the options."""
        return options[0] if len(options) == 1 else self.add(OneOf(options))

    def repeat(self, body: int, least: int = 0, most: int = UNBOUNDED) -> int:
        """The body, from `least` to `most` times."""
        if least > most:
            return self.one_of()
        return self.add(Repeat(body, least, most)) if most else self.series()

    def finish(self, root: int) -> PlainGrammar | None:
        """The grammar without its dead ends, which no peer would avoid. None if that is all."""
        alive = self._completable()
        if root not in alive:
            return None
        rules: dict[int, Rule] = {}
        pending = [root]
        while pending:
            if (number := pending.pop()) not in rules:
                rule = self._rules[number]
                if isinstance(rule, OneOf):
                    rule = OneOf(tuple(dict.fromkeys(filter(alive.__contains__, rule.parts))))
                elif isinstance(rule, Repeat) and rule.body not in alive:
                    rule = Series(())
                rules[number] = rule
                pending += parts_of(rule)
        return PlainGrammar(rules, root)

    def _completable(self) -> set[int]:
        users = defaultdict(list)
        missing = []  # For each rule, how many more of its parts must prove completable.
        for number, rule in enumerate(self._rules):
            for part in parts_of(rule):
                users[part].append(number)
            match rule:
                case Series(parts):
                    missing.append(len(parts))
                case Repeat(_, least, _):
                    missing.append(min(least, 1))
                case Tokens(ids, negated):
                    missing.append(0 if ids or negated else 1)
                case _:
                    missing.append(int(isinstance(rule, OneOf) or rule == NOTHING))
        alive = [number for number, count in enumerate(missing) if not count]
        for number in alive:
            for user in users[number]:
                missing[user] -= 1
                if not missing[user]:
                    alive.append(user)
        return set(alive)


def parts_of(rule: object) -> Sequence[int]:
    """The rules that this one names."""
    if isinstance(rule, Series | OneOf):
        return rule.parts
    return (rule.body,) if isinstance(rule, Repeat) else ()


def count_syntax(least: int, most: int) -> str:
    """A repeat's bounds, in the notation that all the peers share."""
    short = {(0, 1): "?", (0, UNBOUNDED): "*", (1, UNBOUNDED): "+"}
    limit = "" if most == UNBOUNDED else min(most, _LONGEST_COUNT)
    return short.get((least, most), f"{{{least},{limit}}}")
