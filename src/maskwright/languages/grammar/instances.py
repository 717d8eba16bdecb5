"""Replaces templates and parametric rules with one plain rule for each way that they are used."""

from collections.abc import Mapping
from dataclasses import replace

from maskwright.languages.grammar.syntax import (
    Alternatives,
    Chain,
    Conditional,
    Definition,
    Expression,
    Loop,
    Name,
    Rules,
    Word,
)

Arguments = tuple[Expression, ...]


def instantiate(rules: Rules) -> None:
    """Afterwards no rule that the start leads to has parameters, and no expression is shared."""
    if any(rule.parameters or rule.parametric for rule in rules.definitions.values()):
        rules.definitions = _Instances(rules).definitions


class _Instances:
    def __init__(self, rules: Rules) -> None:
        self.definitions = {name: d for name, d in rules.definitions.items() if d.terminal}
        self._rules = rules
        self._keys: dict[tuple[str, tuple[object, ...], int], str] = {}
        self._pending: list[tuple[str, Definition, Arguments, int]] = []
        self._anonymous: dict[tuple[int, str], str] = {}
        self._instance(rules.start, (), 0)
        for key, definition, arguments, value in self._pending:
            self._current, self._offset = key, definition.offset
            scope = dict(zip(definition.parameters, arguments, strict=True))
            body = self._copy(definition.body, scope, value)
            self.definitions[key] = replace(definition, body=body, parameters=(), parametric=False)
        # Rules that only terminals use, as GBNF's lazy rules may, stay as they are.
        self.definitions = rules.definitions | self.definitions

    def _instance(self, name: str, arguments: Arguments, value: int) -> str:
        definition = self._rules.definitions[name]
        if definition.terminal:
            return name
        identity = tuple(a.name if isinstance(a, Name) else a for a in arguments)
        if (name, identity, value) not in self._keys:
            is_plain = not (arguments or definition.parametric)
            key = name if is_plain else f"{name}#{len(self._keys)}"
            self._keys[name, identity, value] = key
            self._pending.append((key, definition, arguments, value))
        return self._keys[name, identity, value]

    def _copy(
        self, expression: Expression, scope: Mapping[str, Expression], value: int
    ) -> Expression:
        self._rules.source.spend(1, self._offset)
        match expression:
            case Name(name) if name in scope:
                return replace(scope[name])
            case Name(name, offset, arguments, parameter):
                given = tuple([self._argument(self._copy(a, scope, value)) for a in arguments])
                return Name(
                    self._instance(name, given, parameter(value) if parameter else 0), offset
                )
            case Chain(items):
                return Chain(tuple([self._copy(item, scope, value) for item in items]))
            case Alternatives(options):
                kept = [o for o in options if not isinstance(o, Conditional) or o.holds(value)]
                return Alternatives(tuple([self._copy(option, scope, value) for option in kept]))
            case Conditional(body, holds):
                return self._copy(body, scope, value) if holds(value) else Alternatives(())
            case Loop(body, least, most):
                return Loop(self._copy(body, scope, value), least, most)
        return replace(expression)

    def _argument(self, expression: Expression) -> Expression:
        """An argument that is more than a name or a word becomes a rule of its own."""
        if isinstance(expression, (Name, Word)):
            return expression
        identity = self._offset, repr(expression)
        if identity not in self._anonymous:
            key = self._anonymous[identity] = f"argument#{len(self._anonymous)}"
            name = self._current.partition("#")[0]
            self.definitions[key] = Definition(name, self._offset, expression)
        return Name(self._anonymous[identity], self._offset)
