"""Expands rules into plain productions, as Lark does, since its parser's states depend on that.

A symbol is a terminal's number, or `~n` for the rule `n`. Rule 0 is the start.
"""

from collections import defaultdict
from collections.abc import Callable

from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.syntax import Definition, Expression, Rules
from maskwright.program.regular import UNBOUNDED

Options = list[tuple[int, ...]]

_MOST_SPELLED_ROUNDS = 49
_MOST_OPTIONS = 4096
_MOST_OPTIONS_WITHOUT_EMPTY = 32


class Productions:
    """`terminal` gives the options for an expression that is no rule."""

    def __init__(self, rules: Rules, terminal: Callable[[Expression], Options]) -> None:
        self.options: list[Options] = []
        """By rule."""
        self.definitions: dict[int, Definition] = {}
        """For the rules that the grammar names."""
        self.is_as_in_lark = True
        self.empty_rules: set[int] = set()
        """Those that could be empty before `remove_empty_rules`."""
        self._rules = rules
        self._terminal = terminal
        self._spend = rules.source.budget.spend
        self._symbols: dict[object, int] = {}
        self._pending: list[tuple[int, Definition]] = []
        self._most_options = _MOST_OPTIONS
        if rules.definitions[rules.start].terminal:  # As with `start[lazy]: ...`.
            self.options.append(terminal(rules.root))
        else:
            self._expand(rules.root)
        for symbol, definition in self._pending:
            self.options[~symbol] = self._expand(definition.body)

    def remove_empty_rules(self) -> None:
        """Afterwards only the start can be empty. A parser that keeps every parse needs that."""
        empty = self.empty_rules = self._find_empty_rules()
        self._most_options = _MOST_OPTIONS_WITHOUT_EMPTY
        for rule, options in enumerate(self.options[:]):
            changed: Options = []
            for option in options:
                steps: list[Options] = [[(at,), ()] if at in empty else [(at,)] for at in option]
                changed += [option] if empty.isdisjoint(option) else self._product(steps)
            self.options[rule] = list(filter(None, dict.fromkeys(changed)))
        if ~0 in empty:
            self._start_anew()

    def _find_empty_rules(self) -> set[int]:
        users = defaultdict(list)
        ready = []
        for rule, options in enumerate(self.options):
            for option in options:
                if max(option, default=-1) < 0:
                    missing = set(option)
                    ready += [] if missing else [~rule]
                    for symbol in missing:
                        users[symbol].append((~rule, missing))
        found = set()
        for symbol in ready:
            found.add(symbol)
            for user, missing in users.pop(symbol, ()):
                missing.discard(symbol)
                ready += [] if missing else [user]
        return found

    def _start_anew(self) -> None:
        """Rule 0 becomes the old start or nothing, and is used by no rule."""
        moved = ~len(self.options)
        self.options.append(self.options[0])
        self.options = [
            [tuple(moved if symbol == ~0 else symbol for symbol in option) for option in options]
            for options in self.options
        ]
        self.options[0] = [(moved,), ()]

    def _expand(self, expression: Expression) -> Options:
        if type(expression) is syntax.Name:
            definition = self._rules.definitions[expression.name]
            if definition.terminal:
                return self._terminal(expression)
            if expression.name not in self._symbols:
                self._pending.append((symbol := self._new_rule(expression.name), definition))
                self.definitions[~symbol] = definition
            return [(self._symbols[expression.name],)]
        if type(expression) is syntax.Chain:
            return self._product(list(map(self._expand, expression.items)))
        if type(expression) is syntax.Alternatives:
            self._spend(len(expression.options))
            found = [option for each in expression.options for option in self._expand(each)]
            return list(dict.fromkeys(found))
        if type(expression) is syntax.Loop:
            if not expression.most:
                return [()]
            return self._rounds(self._expand(expression.body), expression.least, expression.most)
        return self._terminal(expression)

    def _product(self, steps: list[Options]) -> Options:
        found: Options = [()]
        for step in steps:
            if len(found) * len(step) > self._most_options and len(step) > 1 < len(found):
                self.is_as_in_lark = False
                self._most_options = _MOST_OPTIONS_WITHOUT_EMPTY
                found, step = self._as_rule(found), self._as_rule(step)
            found = [before + after for before in found for after in step]
            self._spend(len(found) * (1 + len(found[0]) // 64) / 4 if found else 0)
        return list(dict.fromkeys(found)) if len(found) > 1 else found

    def _new_rule(self, key: object, options: Options | None = None) -> int:
        if key not in self._symbols:
            self._symbols[key] = ~len(self.options)
            self.options.append(options or [])
        return self._symbols[key]

    def _as_rule(self, options: Options) -> Options:
        """The same texts in at most two options. The new rule is never empty."""
        some = list(filter(None, options))
        if len(some) > 1 or any(len(option) > 1 for option in some):
            some = [(self._new_rule(tuple(some), some),)]
        return some + [()] * (() in options)

    def _rounds(self, body: Options, least: int, most: int) -> Options:
        if most == UNBOUNDED:
            loop = self._new_rule(("loop", *body))
            self.options[~loop] = [*body, *[(loop, *option) for option in body]]
            if least <= 1:
                return [(loop,)] if least else [(loop,), ()]
            return self._product([self._rounds(body, least - 1, least - 1), [(loop,)]])
        if most <= _MOST_SPELLED_ROUNDS:
            counts = [self._product([body] * count) for count in range(least, most + 1)]
            return list(dict.fromkeys(option for options in counts for option in options))
        # Large counts go by powers of two, in a form that has no conflicts.
        powers = [self._as_rule(body)]
        while 1 << len(powers) <= most:
            powers.append(self._as_rule(self._product([powers[-1]] * 2)))
        required = [power for at, power in enumerate(powers) if least >> at & 1]
        fewer: list[Options] = [[()]]  # Fewer than each power.
        spare: Options = [()]
        for at, power in enumerate(powers):
            if most - least >> at & 1:
                spare = self._as_rule(fewer[at] + self._product([power, spare]))
            fewer.append(self._as_rule(fewer[at] + self._product([power, fewer[at]])))
        return self._product([*reversed(required), spare])
