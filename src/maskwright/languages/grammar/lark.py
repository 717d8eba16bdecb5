"""Reads Lark, with the extensions of llguidance and XGrammar."""

import json
import re
from dataclasses import replace
from typing import Any

from maskwright.constraints import json_text
from maskwright.constraints.kinds import LexerChoice
from maskwright.errors import ConstraintError
from maskwright.languages.grammar.imports import Imports
from maskwright.languages.grammar.options import RuleOptions, write_stops_once
from maskwright.languages.grammar.parametric import read_condition, read_value
from maskwright.languages.grammar.reader import Reader
from maskwright.languages.grammar.syntax import (
    Alternatives,
    Both,
    Conditional,
    Declared,
    Definition,
    Expression,
    Json,
    Loop,
    Name,
    Nested,
    Not,
    Pattern,
    Rules,
    Word,
)
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.regex.classes import ignoring_case
from maskwright.languages.regex.excerpts import substrings, word_chunks
from maskwright.languages.source import Source
from maskwright.program.regular import Regular, chars, concat

_NAME = re.compile(r"[A-Za-z_]\w*(?:-\w+)*", re.ASCII)
_TREE_MARKS = re.compile(r"[?!]{1,2}")
_PLAIN_HEAD = re.compile(r"[?!]?([A-Za-z_]\w*) *:(?!:)", re.ASCII)
_PRIORITY = re.compile(r"\.[+-]?[0-9]{1,18}")
_DIRECTIVE = re.compile(r"%\w*")
_MODULE_PATH = re.compile(r"\.?\w+(?:\.\w+)*")
_REGEX = re.compile(r"/([^/\\]*(?:\\.[^/\\]*)*)/([a-z]*)", re.DOTALL)
_TILDE_COUNTS = re.compile(r"~ *([0-9]+)(?: *\.\. *([0-9]+))?")
_TEMPLATE_USE = re.compile(r"\{(?![ 0-9,}]*\})")
_ANY_CASE = re.compile(r"i(?!\w)")
_BLANKS = re.compile(r"[^\S\n]*(?:\\[ \r]*\n[^\S\n]*)*(?:(?:#|//)[^\n]*)?")
_LINE_ENDS = re.compile(r"\n\s*(?:(?:#|//)[^\n]*\s*)*")
_OPTIONS = ("allow_initial_skip", "ignore_once", "no_forcing", "allow_invalid_utf8")
_EXTENT = json.JSONDecoder(parse_float=str, parse_int=str)


def read_lark(source: Source, lexer: LexerChoice) -> Rules:
    """The rules and terminals of the grammar. What only shapes Lark's parse tree is dropped."""
    return _LarkReader(source, lexer).read()


def _is_terminal(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()


class _LarkReader(Reader):
    def __init__(self, source: Source, lexer: LexerChoice, at: int = 0, level: int = 0) -> None:
        """A grammar inside `%lark` starts at `at`, and has a `level` above zero."""
        self._level = level
        self._parameters: tuple[str, ...] = ()
        self._is_parametric = False
        self._changes: list[tuple[str, Definition]] = []
        self._stops: dict[str, str] = {}
        super().__init__(source, "start", at)
        self.rules.imports = True
        self.rules.lexer = lexer
        self._imports = Imports(self.rules, lambda module: _LarkReader(module, lexer).read())

    def read(self) -> Rules:
        self.match(_LINE_ENDS)
        while not self._is_at_end():
            if self.next == "%":
                self._directive()
            else:
                self.define(self._definition())
            if not self.match(_LINE_ENDS) and not self._is_at_end():
                raise self.expected("the end of the line")
        self._imports.finish()
        for directive, change in self._changes:
            self._change(directive, change)
        if self._stops:
            write_stops_once(self.rules, self._stops)
        if self.rules.start not in self.rules.definitions:
            self._start_at_first_rule()
        return self.rules

    def _is_at_end(self) -> bool:
        return not self.next or (self._level > 0 and self.next == "}")

    def _start_at_first_rule(self) -> None:
        """As vLLM does, though Lark itself refuses such a grammar."""
        for rule in self.rules.definitions.values():
            if not (rule.terminal or rule.parameters):
                self.rules.start = rule.name
                reason = f"no rule is named start, so the grammar starts from {rule.name:.80}"
                self.rules.warnings.append(f"{self.source.locate(rule.offset)}: {reason}")
                return

    def past_blanks(self, position: int) -> int:
        """A line goes on inside brackets, and where the next one starts with `|`."""
        if blanks := _BLANKS.match(self.text, position):
            position = blanks.end()
        ends = _LINE_ENDS.match(self.text, position)
        if ends and (self.depth or self.text.startswith("|", ends.end())):
            return ends.end()
        return position

    def option(self) -> Expression:
        start = self.at
        operands = [super().option()]
        if self.next not in ("&", "-", "%"):
            return operands[0]
        while self.take("&"):
            operands.append(super().option())
        if self.take("->"):
            self._name()
        self.rules.is_as_in_lark &= len(operands) == 1
        option = operands[0] if len(operands) == 1 else Both(tuple(operands), start)
        if not self.text.startswith("%if", self.at):
            return option
        if not self._is_parametric:
            raise self.source.error("%if needs a parametric rule, as in name::_ : ...", self.at)
        self.take("%if")
        return Conditional(option, read_condition(self))

    def counts(self) -> tuple[int, int] | None:
        start = self.at
        if self.next == "~" and (counts := self.match(_TILDE_COUNTS)):
            return self.bounds(counts[1], counts[2] or counts[1], start)
        self.rules.is_as_in_lark &= self.next != "{"
        return super().counts()

    def atom(self) -> Expression | None:
        start = self.at
        if name := _NAME.match(self.text, start):
            return self._use(name)
        match self.next:
            case "\n" | "|" | ")":
                return None
            case '"' | "'":
                return self._literal()
            case "/":
                return self._regex()
            case "(":
                return self.group("(", ")")
            case "[":
                return Loop(self.group("[", "]"), 0, 1)
            case "<":
                return self.token()
            case "~":
                return self._negation()
            case "%":
                return self._inline()
            case "@":
                raise self.source.unsupported("a grammar cannot refer to another with @", start)
        return None

    def other_escape(self, start: int) -> str:
        character = self.text[start + 1]
        return character if character in "\"'\\/" else "\\" + character

    def _negation(self) -> Expression:
        start, negated = self.at, False
        while self.take("~"):
            negated = not negated
        operand, self.rules.is_as_in_lark = self.required_atom(), False
        return Not(operand, start) if negated else operand

    def _name(self) -> str:
        if name := self.match(_NAME):
            return name[0]
        raise self.expected("a name")

    def _names(self, closing: str) -> tuple[str, ...]:
        names = [self._name()]
        while self.take(","):
            names.append(self._name())
        self.expect(closing)
        return tuple(names)

    def _definition(self) -> Definition:
        if head := _PLAIN_HEAD.match(self.text, self.at):
            self.advance(head.end())
            return Definition(head[1], head.start(1), self.alternatives(), _is_terminal(head[1]))
        self.match(_TREE_MARKS)
        start = self.at
        if not _NAME.match(self.text, start):
            raise self.expected("a rule, as in name: ...")
        name = self._name()
        self._parameters = self._names("}") if self.take("{") else ()
        priority = int(found[0][1:]) if (found := self.match(_PRIORITY)) else 0
        self._is_parametric = self.take("::")
        if self._is_parametric and not self.take("_"):
            raise self.expected('":", or "::_ :" for a parametric rule')
        options = RuleOptions(self) if self.take("[") else None
        self.expect(":")
        body, terminal = self.alternatives(), _is_terminal(name)
        parameters, parametric = self._parameters, self._is_parametric
        self._parameters, self._is_parametric = (), False
        rule = Definition(name, start, body, terminal, False, parameters, parametric, priority)
        self.rules.is_as_in_lark &= options is None and not parametric
        if options is not None:
            rule = options.applied_to(rule)
            if isinstance(options.stop, Word):
                self._stops[name] = options.stop.text
        if rule.terminal and (parameters or parametric):
            what = f"the terminal {name}" if terminal else f"{name}, with these options,"
            raise self.source.error(f"{what} cannot be a template or have a parameter", start)
        return rule

    def _directive(self) -> None:
        start = self.at
        directive = self._directive_name()
        match directive:
            case "%import":
                self._import()
            case "%ignore":
                self.rules.ignored.append(self.alternatives())
            case "%override" | "%extend":
                self._changes.append((directive, self._definition()))
            case "%llguidance" | "%grammar_options":
                self._options(start)
            case "%declare":
                self._declare(start)
            case _:
                raise self.source.unsupported(f"the directive {directive} is not supported", start)

    def _declare(self, start: int) -> None:
        while found := self.match(_NAME):
            if found[0].lstrip("_") not in ("INDENT", "DEDENT"):
                reason = (
                    f"%declare takes only _INDENT and _DEDENT: {found[0]:.80} would have to come "
                    'from a program beside the parser. Give it a text, as in NAME: "text"'
                )
                raise self.source.unsupported(reason, found.start())
            if not self.rules.lexer:
                raise self.source.unsupported("indentation needs Lark's lexer", start)
            self.define(Definition(found[0], start, Declared(found[0], start), True))

    def _directive_name(self) -> str:
        directive = self.match(_DIRECTIVE)
        return directive[0] if directive else ""

    def _import(self) -> None:
        start, path = self.at, self.match(_MODULE_PATH)
        if not path:
            raise self.expected("a name such as common.INT")
        if self.take("("):
            names = {name: f"{path[0]}.{name}" for name in self._names(")")}
        else:
            names = {self._name() if self.take("->") else path[0].rpartition(".")[2]: path[0]}
        for name, full_name in names.items():
            self._imports.add(name, full_name, start)

    def _change(self, directive: str, change: Definition) -> None:
        earlier = self.rules.definitions.get(change.name)
        if earlier is None:
            reason = f"{directive} needs a definition of {change.name}"
            raise self.source.error(reason, change.offset)
        if directive == "%extend":
            if change.parameters != earlier.parameters:
                reason = f"%extend must give {change.name} the same parameters"
                raise self.source.error(reason, change.offset)
            body = earlier.body
            options = body.options if isinstance(body, Alternatives) else (body,)
            self.spend(len(options) // 64)
            change = replace(earlier, body=Alternatives((*options, change.body)))
        self.rules.definitions[change.name] = change

    def _options(self, start: int) -> None:
        options = self._json()
        if not isinstance(options, dict):
            raise self.source.error("the options must be a JSON object", start)
        for name, value in options.items():
            if name not in _OPTIONS or (name == "allow_invalid_utf8" and value):
                raise self.source.unsupported(f"the option {name!r} is not supported", start)
            if not isinstance(value, bool):
                raise self.source.error(f"the option {name} must be true or false", start)
        rules = self.rules
        rules.is_as_in_lark = False
        rules.ignores_at_start = options.get("allow_initial_skip", rules.ignores_at_start)
        rules.ignores_once = options.get("ignore_once", rules.ignores_once)

    def _inline(self) -> Expression | None:
        start = self.at
        if self.text.startswith("%if", start):
            return None
        match directive := self._directive_name():
            case "%json":
                return Json(self._json(), start)
            case "%regex":
                return Pattern(self._substrings(start), start)
            case "%lark":
                return self._nested(start)
        raise self.source.unsupported(f"{directive} is not supported inside a rule", start)

    def _substrings(self, start: int) -> Regular:
        form = self._json()
        match list(form.items()) if isinstance(form, dict) else None:
            case [("substring_chunks", list(chunks))] if all(type(c) is str for c in chunks):
                return substrings(chunks, self.source.budget)
            case [("substring_words", str(text))]:
                return substrings(word_chunks(text), self.source.budget)
            case [("substring_chars", str(text))]:
                return substrings(list(text), self.source.budget)
        forms = "substring_chunks (a list of strings), substring_words or substring_chars"
        raise self.source.unsupported(f"%regex takes one of {forms}", start)

    def _nested(self, start: int) -> Nested:
        self.match(_LINE_ENDS)
        if not self.text.startswith("{", self.at):
            raise self.expected('"{"')
        if self._level >= self.source.limits.nesting:
            raise self.source.too_deep("the grammar", start)
        inner = _LarkReader(self.source, self.rules.lexer, self.at + 1, self._level + 1)
        rules = inner.read()
        if not self.text.startswith("}", inner.at):
            raise self.source.error("this %lark is never closed", start)
        self.advance(inner.at + 1)
        return Nested(rules, start)

    def _json(self) -> Any:
        self.match(_LINE_ENDS)
        start = self.at
        try:
            _, end = _EXTENT.raw_decode(self.text, start)
            value = json_text.loads(self.text[start:end])
        except json.JSONDecodeError as error:
            raise self.source.error(f"not valid JSON: {error.msg}", error.pos) from None
        except ConstraintError as error:
            raise type(error)(error.reason, self.source.locate(start)) from None
        self.advance(end)
        return value

    def _literal(self) -> Expression:
        start = self.at
        self.rules.is_as_in_lark &= self.next == '"'
        text, end = self.string()
        if _ANY_CASE.match(self.text, end):
            self.advance(end + 1)
            return self._in_any_case(text, start)
        self.advance(end)
        if self.next != "." or not self.take(".."):
            return Word(text, start)
        if not self.text.startswith(('"', "'"), self.at):
            raise self.expected("the literal that ends the range")
        last, end = self.string()
        self.advance(end)
        if len(text) != 1 or len(last) != 1 or text > last:
            raise self.source.error("a range goes from one character up to another", start)
        return Pattern(
            chars([(ord(text), ord(last))]), start, self.text[start:end], length=len("[a-z]")
        )

    def _in_any_case(self, text: str, start: int) -> Expression:
        classes = []
        for point in map(ord, text):
            self.spend()
            classes.append(chars(ignoring_case([(point, point)])))
        return (
            Pattern(concat(*classes), start, f"{json.dumps(text)}i", text) if classes else Word("")
        )

    def _regex(self) -> Pattern:
        start, regex = self.at, _REGEX.match(self.text, self.at)
        if not regex or ("\n" in regex[1] and "x" not in regex[2]):
            raise self.source.error("this / is not closed on its line", start)
        for position, flag in enumerate(regex[2], regex.start(2)):
            if flag not in "imsux":
                raise self.source.unsupported(f"the regex flag {flag} is not supported", position)
        language = parse_dialect(
            self.source.excerpt(*regex.span(1)), Dialect.LARK, regex[2], self.rules.warnings
        )
        self.advance(regex.end())
        return Pattern(language, start, regex[0])

    def _use(self, found: re.Match[str]) -> Name:
        start, name = self.at, found[0]
        self.advance(found.end())
        arguments = []
        if self.next == "{" and _TEMPLATE_USE.match(self.text, self.at):
            with self.nested():
                self.expect("{")
                arguments.append(self.alternatives())
                while self.take(","):
                    arguments.append(self.alternatives())
            self.expect("}")
        value = read_value(self) if self.next == ":" and self.take("::") else None
        use = Name(name, start, tuple(arguments), value)
        if name not in self._parameters:
            self.rules.uses.append(use)
        elif arguments:
            raise self.source.unsupported(f"the parameter {name} cannot take arguments", start)
        return use
