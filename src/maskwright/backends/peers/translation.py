"""Translates a program into a plain grammar whose outputs are all the program's too.

No peer sees a schema or a regex as the user wrote it, so none can drop a keyword or read another
dialect. Where the grammar has fewer outputs than the program, a note says so.
"""

from functools import cache

from maskwright.backends.peers.containers import Containers, Spacing
from maskwright.backends.peers.numbers import DIGITS, needs_remainders, number_rule
from maskwright.backends.peers.refusal import Refusal
from maskwright.backends.peers.rules import PlainGrammar, Rules, translation_budget
from maskwright.backends.peers.strings import free_string, literal_string, string_in
from maskwright.backends.peers.terminals import Terminals, either
from maskwright.limits import Limits
from maskwright.program import Program
from maskwright.program.nodes import (
    Array,
    Literals,
    Lr,
    Members,
    Number,
    Object,
    OneOf,
    Punctuation,
    Repeat,
    Series,
    String,
    Text,
    TokenLimited,
    Tokens,
)
from maskwright.program.regular import (
    ANYTHING,
    Regular,
    complement,
    intersection,
    text,
)
from maskwright.program.solver import Solver


class Translation:
    """One program's `grammar`, and `notes` on what that leaves out or lets repeat."""

    def __init__(self, program: Program, limits: Limits) -> None:
        self.work = translation_budget(limits)
        self.notes: set[str] = set()
        self._root = program.root
        self._rules = Rules(self.work)
        self._terminals = Terminals(Solver(limits))
        self._nodes = program.nodes
        self._has_remainders = any(
            needs_remainders(n) for n in program.nodes if isinstance(n, Number)
        )
        self._numbers: dict[int, int] = {}
        self._undefined: list[int] = []
        self._containers = cache(self._containers_for)

    def grammar(self) -> PlainGrammar:
        """Raises a `Refusal` for what a plain grammar cannot say."""
        root = self._rule_of(self._root)
        for index in self._undefined:
            self._rules.define(self._numbers[index], self._translate(index))
        if (grammar := self._rules.finish(root)) is None:
            raise Refusal(
                "a constraint that it can meet in no spelling",
                *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
                "minProperties",
            )
        return grammar

    def _rule_of(self, index: int) -> int:
        if index not in self._numbers:
            self._numbers[index] = self._rules.reserve()
            self._undefined.append(index)
        return self._numbers[index]

    def _translate(self, index: int) -> int:
        rules = self._rules
        match node := self._nodes[index]:
            case Literals(texts):
                return rules.add(either(map(text, texts)))
            case Text():
                return rules.add(self._terminals.plain(*node))
            case String():
                return rules.add(self._string(node))
            case Number():
                self.notes.add(f"allows {DIGITS} digits on each side of a number's point at most")
                return number_rule(node, rules, by_character=self._has_remainders)
            case Array():
                return self._containers(node.punctuation).array(node)
            case Object():
                return self._object(node)
            case Members():
                return self._members(node)
            case Lr():
                raise Refusal("Lark's lexer (lexer=False does without it)")
            case TokenLimited():
                raise Refusal("max_tokens")
            case Series(parts):
                return rules.series(*map(self._rule_of, parts))
            case OneOf(parts):
                return rules.one_of(*map(self._rule_of, parts))
            case Repeat(body, least, most):
                return rules.repeat(self._rule_of(body), least, most)
        assert isinstance(node, Tokens)
        return rules.add(node)

    def _string(self, node: String) -> Regular:
        if node.language == ANYTHING and node.least <= node.most:
            return free_string(node.least, node.most)
        return string_in(self._terminals.plain(*node))

    def _undeclared(self, key: String, names: tuple[str, ...]) -> Regular:
        """The keys other than the names, in one spelling, so that no escape can disguise a name."""
        if not names:
            return self._string(key)
        declared = either(map(literal_string, names))
        keys = string_in(self._terminals.plain(*key))
        return self._terminals.plain(intersection(keys, complement(declared)))

    def _members(self, node: Members) -> int:
        shape = node.object
        self.note_departures(shape)
        containers = self._containers(shape.punctuation._replace(comma=node.separator))
        extras = [self._rule_of(extra.value) for extra in shape.extras]
        return containers.members(shape, list(map(self._rule_of, shape.values)), extras)

    def note_departures(self, node: Object) -> None:
        """Note where a peer treats this object's keys differently."""
        if node.extras:
            self.notes.add("may repeat an undeclared key")
        if not node.ordered and len(node.names) + len(node.extras) > 1:
            self.notes.add("allows the keys in the schema's order only")

    def _object(self, node: Object) -> int:
        self.note_departures(node)
        keys = [self._nodes[extra.key] for extra in node.extras]
        spelled = [self._undeclared(key, node.names) for key in keys if isinstance(key, String)]
        return self._containers(node.punctuation).object(node, spelled)

    def _containers_for(self, punctuation: Punctuation) -> Containers:
        texts = [self._nodes[index] for index in punctuation]
        languages = [self._terminals.plain(*node) for node in texts if isinstance(node, Text)]
        return Containers(self._rules, Spacing(*languages), self._rule_of)
