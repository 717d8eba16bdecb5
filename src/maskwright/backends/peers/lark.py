"""Writes a plain grammar in llguidance's dialect of Lark."""

import json
from itertools import groupby

from maskwright.backends.peers.refusal import Refusal
from maskwright.backends.peers.rules import PlainGrammar, Rule, count_syntax, parts_of
from maskwright.backends.peers.rust_regex import class_syntax
from maskwright.backends.peers.terminals import ranges_within
from maskwright.backends.peers.tokens import PeerTokens
from maskwright.program.nodes import OneOf, Repeat, Series, Tokens
from maskwright.program.regular import Kind, Regular

_SEPARATORS = {Kind.CONCAT: " ", Kind.UNION: " | ", Kind.INTERSECTION: " & "}

DEEPEST = 700
"""llguidance recurses along the references between rules, and overflows its stack past this."""


def write_lark(grammar: PlainGrammar, tokens: PeerTokens) -> str:
    """The grammar's text. Each of its terminals is one of llguidance's lexemes."""
    if _walk_depth(grammar) > DEEPEST:
        raise Refusal(f"a constraint whose parts refer to each other over {DEEPEST} deep")
    terminals = _Terminals()

    def body(rule: Rule) -> str:
        match rule:
            case Series(parts):
                return " ".join(f"r{part}" for part in parts) or '""'
            case OneOf(parts):
                return " | ".join(f"r{part}" for part in parts)
            case Repeat(part, least, most):
                return f"r{part}{count_syntax(least, most)}"
            case Tokens():
                return f"<[{_id_ranges(tokens.members(rule))}]>"
        return terminals.name(rule)

    rules = [f"r{number}: {body(rule)}" for number, rule in grammar.rules.items()]
    return "\n".join([f"start: r{grammar.root}", *rules, *terminals.lines, ""])


class _Terminals:
    """Gives each distinct part of a regular language a name, so that it is written once."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[Regular, str] = {}

    def name(self, language: Regular) -> str:
        if language.kind is Kind.TEXT:
            return json.dumps("".join(map(chr, language.numbers)))
        if language not in self._names:
            body = self._body(language)
            self._names[language] = f"T{len(self.lines)}"
            self.lines.append(f"{self._names[language]}: {body}")
        return self._names[language]

    def _body(self, language: Regular) -> str:
        if language.kind is Kind.INTERSECTION and language.parts[0].kind is not Kind.COMPLEMENT:
            return " & ".join(  # llguidance has a fast path for `A & ~B`.
                f"~{self.name(part.parts[0])}" if part.kind is Kind.COMPLEMENT else self.name(part)
                for part in language.parts
            )
        parts = list(map(self.name, language.parts))
        match language.kind:
            case Kind.CHARS:
                return f"/{class_syntax(ranges_within(language))}/"
            case Kind.REPEAT:
                return parts[0] + count_syntax(*language.numbers)
            case Kind.COMPLEMENT:  # On its own, `~` matches invalid UTF-8 too.
                return f"/(?s:.*)/ & ~{parts[0]}"
        return _SEPARATORS[language.kind].join(parts)


def _walk_depth(grammar: PlainGrammar) -> int:
    """How deep a walk from the root gets, if it takes each rule's parts in order and once."""
    seen, deepest = set(), 0
    path = [iter([grammar.root])]
    while path:
        if (number := next(path[-1], None)) is None:
            path.pop()
        elif number not in seen:
            seen.add(number)
            path.append(iter(parts_of(grammar.rules[number])))
            deepest = max(deepest, len(path))
    return deepest


def _id_ranges(ids: list[int]) -> str:
    runs = [list(run) for _, run in groupby(enumerate(ids), lambda pair: pair[1] - pair[0])]
    return ",".join(f"{run[0][1]}-{run[-1][1]}" for run in runs)
