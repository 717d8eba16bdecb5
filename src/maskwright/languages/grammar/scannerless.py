"""Terminals without a lexer, as in GBNF: each may end wherever the grammar can go on."""

from maskwright.languages.context import Context
from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.lexer import Lexer
from maskwright.languages.grammar.lexer.lookbehind import looks_outside
from maskwright.languages.grammar.syntax import Expression, Name, Rules
from maskwright.languages.grammar.terminals import Terminals
from maskwright.languages.regex.marks import LOOKBEHIND
from maskwright.languages.regex.measures import has_assertion, matches_empty
from maskwright.languages.simplify import EMPTY
from maskwright.languages.simplify.emptiness import nonempty_text
from maskwright.languages.texts import compact_union
from maskwright.program.nodes import Text
from maskwright.program.regular import UNBOUNDED, Kind, Regular, repeat


class Scannerless:
    """With a `lexer`, a terminal has only the texts that it can read as that terminal."""

    def __init__(self, rules: Rules, context: Context, lexer: Lexer | None) -> None:
        self._lexer = lexer
        self._rules = rules
        self._graph = context.graph
        self._terminals = Terminals(rules, context.graph)
        self._named: dict[str, int] = {}
        self.gap = self._ignored()
        """The node for the ignored text that follows each terminal."""

    def terminal(self, expression: Expression) -> int:
        """The node for a use of a terminal, with the gap after it."""
        graph = self._graph
        match expression:
            case syntax.Word(text):
                return graph.series([graph.literal(text), self.gap]) if text else EMPTY
            case syntax.Words(texts):
                return graph.series([graph.literals(texts), self.gap])
            case Name(name):
                if name not in self._named:
                    offset = self._rules.definitions[name].offset
                    self._named[name] = self._spaced(self._language(expression, offset))
                return self._named[name]
        return self._spaced(self._language(expression, getattr(expression, "offset", 0)))

    def _ignored(self) -> int:
        pieces = []
        for expression in self._rules.ignored:
            offset = getattr(expression, "offset", 0)
            piece = self._language(expression, offset)
            if has_assertion(piece):
                reason = "lookaround and anchors in %ignore need the lexer"
                raise self._rules.source.unsupported(reason, offset)
            is_loop = piece.kind is Kind.REPEAT and piece.numbers[0] <= 1 <= piece.numbers[1]
            pieces.append(piece.parts[0] if is_loop and not self._rules.ignores_once else piece)
        most = 1 if self._rules.ignores_once else UNBOUNDED
        return self._graph.text(repeat(compact_union(pieces), 0, most)) if pieces else EMPTY

    def _language(self, expression: Expression, offset: int) -> Regular:
        if self._lexer is not None:
            return self._lexer.language_of(expression)
        language = self._terminals.language(expression, offset)
        if language.kinds & LOOKBEHIND or has_assertion(language):
            edges = looks_outside(language, Kind.BEHIND), looks_outside(language, Kind.AHEAD)
            if any(edges) or language.kinds & LOOKBEHIND:
                reason = "lookaround or \\b at the edge of a terminal needs Lark's lexer"
                raise self._rules.source.unsupported(reason, offset)
            self._rules.warn("lookaround sees only the text of its own terminal", offset)
        return language

    def _spaced(self, language: Regular) -> int:
        graph = self._graph
        if self.gap == EMPTY or not matches_empty(language):
            return graph.series([graph.text(language), self.gap])
        # After an empty terminal the gap would meet the one before it, and split in many ways.
        return graph.repeat(
            graph.series([graph.add(nonempty_text(Text(language))), self.gap]), 0, 1
        )
