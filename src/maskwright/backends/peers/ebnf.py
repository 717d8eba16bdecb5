"""Writes a plain grammar in XGrammar's EBNF.

It keeps to the part that XGrammar enforces exactly. A negated class there admits surrogates, and
its `Regex(…)` lets `(a+b)?` match `a`, so neither is used where it could go wrong.
"""

from maskwright.backends.peers.automaton import Automaton, determinize
from maskwright.backends.peers.rules import PlainGrammar, Rule, count_syntax
from maskwright.backends.peers.rust_regex import write_regex
from maskwright.backends.peers.terminals import BOOLEAN, descendants, either, is_wide, ranges_within
from maskwright.backends.peers.tokens import PeerTokens
from maskwright.languages.budget import Budget
from maskwright.limits import Limits
from maskwright.program.nodes import OneOf, Repeat, Series, Tokens
from maskwright.program.regular import UNBOUNDED, Kind, Regular, chars

_FEW_STATES = 48
"""XGrammar stores a mask for each state within a rule, but works hard where a token leaves one.

So free text is written as one automaton, if that has no more states than this.
"""

_UTF8_BLOCKS = [
    (0, 0x7F),
    (0x80, 0x7FF),
    (0x800, 0xFFF),
    (0x1000, 0xD7FF),
    (0xE000, 0xFFFF),
    (0x10000, 0x3FFFF),
    (0x40000, 0x10FFFF),
]
"""In `Regex(…)`, a class that spans several of these admits overlong UTF-8."""


def write_ebnf(grammar: PlainGrammar, tokens: PeerTokens, work: Budget, limits: Limits) -> str:
    """The grammar's text."""
    terminals = _Terminals(work, limits)

    def body(rule: Rule) -> str:
        match rule:
            case Series(parts):
                return " ".join(f"r{part}" for part in parts) or '""'
            case OneOf(parts):
                return " | ".join(f"r{part}" for part in parts)
            case Repeat(part, least, most):
                return f"r{part}{count_syntax(least, most)}"
            case Tokens(_, True):
                others = sorted(set(range(tokens.end + 1)).difference(tokens.members(rule)))
                return f"ExcludeToken({', '.join(map(str, others))})"
            case Tokens():
                return f"Token({', '.join(map(str, tokens.members(rule)))})"
        return terminals.name(rule)

    rules = [f"r{number} ::= {body(rule)}" for number, rule in grammar.rules.items()]
    return "\n".join([f"root ::= r{grammar.root}", *rules, *terminals.lines, ""])


class _Terminals:
    """Writes regular languages as rules, each distinct part once."""

    def __init__(self, work: Budget, limits: Limits) -> None:
        self.lines: list[str] = []
        self._work = work
        self._limits = limits
        self._names: dict[Regular, str] = {}

    def name(self, language: Regular) -> str:
        if language.kind is Kind.TEXT:
            return f'"{"".join(map(_character, language.numbers))}"'
        if language.kind is Kind.CHARS:
            spans = (f"{_character(a)}-{_character(b)}" for a, b in ranges_within(language))
            return f"[{''.join(spans)}]"
        if language not in self._names:
            name = self._names[language] = f"t{len(self._names)}"
            self.lines.append(f"{name} ::= {self._body(language, name)}")
        return self._names[language]

    def _body(self, language: Regular, name: str) -> str:
        if language.kind in BOOLEAN or is_wide(language):
            most = UNBOUNDED if language.kind in BOOLEAN else _FEW_STATES
            if automaton := determinize(language, self._work, most):
                return self._states(automaton, name)
            if _is_counted_run(language):
                return f'Regex("{self._regex(language)}")'
        parts = list(map(self.name, language.parts))
        if language.kind is Kind.REPEAT:
            return parts[0] + count_syntax(*language.numbers)
        return (" " if language.kind is Kind.CONCAT else " | ").join(parts)

    def _states(self, automaton: Automaton, name: str) -> str:
        for state, edges in automaton.edges.items():
            options = [f"{self.name(label)} {name}_{target}" for target, label in edges.items()]
            options += ['""'] * (state in automaton.accepting)
            self.lines.append(f"{name}_{state} ::= {' | '.join(options)}")
        return f"{name}_0"

    def _regex(self, language: Regular) -> str:
        return write_regex(_by_block(language), self._limits).replace("\\", "\\\\")


def _by_block(language: Regular) -> Regular:
    """The language with each class split into alternatives, one for each of the `_UTF8_BLOCKS`."""
    if language.kind is Kind.CHARS:
        return either(chars(ranges_within(language, [block])) for block in _UTF8_BLOCKS)
    return Regular(language.kind, tuple(map(_by_block, language.parts)), language.numbers)


def _is_counted_run(language: Regular) -> bool:
    """Whether it repeats something that has no repeats and no boolean operators in it."""
    simple = (Kind.CHARS, Kind.TEXT, Kind.CONCAT, Kind.UNION)
    return language.kind is Kind.REPEAT and all(
        node.kind in simple and (node.parts or node.numbers)
        for node in descendants(language.parts[0])
    )


def _character(point: int) -> str:
    return chr(point) if point < 0x80 and chr(point).isalnum() else f"\\U{point:08x}"
