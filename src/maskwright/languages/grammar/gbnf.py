"""Reads GBNF, as llama.cpp and XGrammar write it."""

import re

from maskwright.languages.grammar.macros import MACROS, read_macro
from maskwright.languages.grammar.options import RuleOptions
from maskwright.languages.grammar.reader import Reader
from maskwright.languages.grammar.syntax import (
    Chain,
    Definition,
    Expression,
    Name,
    Pattern,
    Rules,
    Word,
)
from maskwright.languages.regex.classes import negate, shorthand
from maskwright.languages.source import Source
from maskwright.program.regular import ANY_CHARACTER, chars

_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*", re.ASCII)
_BLANKS = re.compile(r"\s*(?:#[^\n]*\s*)*")
_AFTER_RULE_NAME = re.compile(r"(?:\[ *[a-z_][^\]\n]{0,500}\])?\s*::=")
_RULE_ON_NEXT_LINE = re.compile(r"\n[ \t]*[\w.-]+[ \t]*::=", re.ASCII)
_SHORTHAND = re.compile(r"\\([dswDSW])")


def read_gbnf(source: Source) -> Rules:
    """The rules of the grammar. A rule runs until the next one begins."""
    return _GbnfReader(source, "root").read()


class _GbnfReader(Reader):
    def read(self) -> Rules:
        while self.at < len(self.text):
            start = self.at
            name = _NAME.match(self.text, start)
            if not name:
                raise self.expected("a rule, as in name ::= ...")
            self.advance(name.end())
            options = RuleOptions(self) if self.take("[") else None
            self.expect("::=")
            rule = Definition(name[0], start, self.alternatives())
            self.define(options.applied_to(rule) if options else rule)
        return self.rules

    def atom(self) -> Expression | None:
        start = self.at
        match self.next:
            case '"':
                text, end = self.string()
                self.advance(end)
                return Word(text, start)
            case "[":
                return self._class()
            case "(" if self.text.startswith("(=", start):
                return self._hint()
            case "(":
                return self.group("(", ")")
            case ".":
                self.advance(start + 1)
                return Pattern(ANY_CHARACTER, start, ".")
            case "\\" if letter := self.match(_SHORTHAND):
                return Pattern(chars(shorthand(letter[1], "")), start)
            case "<" | "!":
                return self.token(negated=self.take("!"))
            case "" | "|" | ")":
                return None
        name = _NAME.match(self.text, start)
        if not name:
            raise self.expected('a "literal", a [class], a rule or a (group)')
        if _AFTER_RULE_NAME.match(self.text, name.end()):
            return None
        self.advance(name.end())
        if name[0] in MACROS and self.text.startswith("(", name.end()):
            return read_macro(self, name[0], start)
        self.rules.uses.append(use := Name(name[0], start))
        return use

    def past_blanks(self, position: int) -> int:
        blanks = _BLANKS.match(self.text, position)
        return blanks.end() if blanks else position

    def is_text(self, line_end: int) -> bool:
        """As in llama.cpp, unless a rule follows: then the closing mark is missing."""
        self.spend()
        return not _RULE_ON_NEXT_LINE.match(self.text, line_end)

    def other_escape(self, start: int) -> str:
        character = self.text[start + 1]
        if character.isalnum():
            raise self.source.error(f"unknown escape \\{character}", start)
        return character

    def _class(self) -> Pattern:
        start = self.at
        negated = self.text.startswith("^", start + 1)
        at = start + 1 + negated
        ranges: list[tuple[int, int]] = []
        while not self.text.startswith("]", at):
            first = at
            if letter := _SHORTHAND.match(self.text, at):
                ranges += shorthand(letter[1], "")
                at = letter.end()
                continue
            low, at = self._class_member(at)
            high = low
            if self.text.startswith("-", at) and not self.text.startswith("-]", at):
                high, at = self._class_member(at + 1)
            if low > high:
                raise self.source.error(f"the range {self.text[first:at]} is out of order", first)
            ranges.append((ord(low), ord(high)))
        self.advance(at + 1)
        return Pattern(
            chars(negate(ranges) if negated else ranges), start, self.text[start : at + 1]
        )

    def _class_member(self, at: int) -> tuple[str, int]:
        self.spend()
        character = self.text[at : at + 1]
        if not character or (character == "\n" and not self.is_text(at)):
            raise self.source.error("this [ is not closed", self.at)
        return self.escape(at) if character == "\\" else (character, at + 1)

    def _hint(self) -> Expression:
        """XGrammar's `(= ...)` promises what follows a rule, and is no part of the language."""
        if not self.rules.warnings:
            place = self.source.locate(self.at)
            self.rules.warnings.append(f"{place}: lookahead hints (= ...) have no effect")
        self.group("(=", ")")
        return Chain(())
