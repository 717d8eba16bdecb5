"""What follows from the way in which Lark writes a terminal as one regex."""

import re
from collections.abc import Iterator

from maskwright.languages.grammar import syntax
from maskwright.languages.grammar.syntax import Expression, Rules
from maskwright.program.regular import UNBOUNDED, Kind

# The escapes that Lark turns into characters, and those that it leaves as they are.
_ESCAPE = re.compile(r'\\(?:[nftr"]|x..|u....|U........)|(\\.)', re.DOTALL)
_ATOM = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[()|]", re.DOTALL)
_GROUP, _FLAG = len("(?:)"), len("(?i:)")


def pattern_length(expression: Expression, rules: Rules, is_part: bool = False) -> int:
    """The length of that regex, by which Lark orders patterns. A part is escaped and has flags."""
    match expression:
        case syntax.Name(name) if rules.definitions[name].terminal:
            rule = rules.definitions[name]
            return 0 if rule.may_use_rules else pattern_length(rule.body, rules, is_part)
        case syntax.Word(text):
            return len(re.escape(text) if is_part else text)
        case syntax.Pattern(word=word) if word:
            return len(re.escape(word)) + _FLAG if is_part else len(word)
        case syntax.Pattern(spelling=spelling) if spelling.startswith("/"):
            regex, _, flags = spelling[1:].rpartition("/")
            length = len(_ESCAPE.sub(lambda escape: escape[1] or "-", regex))
            return length + is_part * _FLAG * len(flags)
        case syntax.Pattern(length=length):
            return length
        case syntax.Chain(items):
            return sum(pattern_length(item, rules, True) for item in items)
        case syntax.Alternatives(options):
            return _GROUP - 1 + sum(pattern_length(option, rules, True) + 1 for option in options)
        case syntax.Words(texts):
            return _GROUP - 1 + sum(len(re.escape(text)) + 1 for text in texts)
        case syntax.Loop(body, least, most):
            is_mark = most == UNBOUNDED or (least, most) == (0, 1)
            counts = (
                1 if is_mark else len(f"{{{least}}}" if least == most else f"{{{least},{most}}}")
            )
            return _GROUP + pattern_length(body, rules, True) + counts
    return 0


def anonymous_terminals(rules: Rules) -> Iterator[Expression]:
    """The literals and regexes in the rules, as Lark numbers them: in each, the deepest first."""
    for rule in rules.definitions.values():
        levels = [] if rule.terminal else [(rule.body, 0, True)]
        for expression, depth, is_bracketed in levels:
            is_loop = isinstance(expression, syntax.Loop)
            depth += 1 if is_loop else 2 * (not is_bracketed)
            is_choice = isinstance(expression, syntax.Alternatives)
            for part in syntax.parts_of(expression):
                levels.append((part, depth, is_choice and isinstance(part, syntax.Chain)))
        leaves = [level for level in levels if isinstance(level[0], (syntax.Word, syntax.Pattern))]
        for leaf, _, _ in sorted(
            leaves, key=lambda leaf: (-leaf[1], getattr(leaf[0], "offset", 0))
        ):
            yield leaf


def has_loose_alternatives(expression: Expression, rules: Rules, is_item: bool = False) -> bool:
    """Whether it is like `/a|b/ "c"`, which Lark reads as `a|bc`."""
    if isinstance(expression, syntax.Name):
        rule = rules.definitions[expression.name]
        return (
            rule.terminal
            and not rule.may_use_rules
            and has_loose_alternatives(rule.body, rules, is_item)
        )
    if not isinstance(expression, syntax.Pattern):
        is_chain = isinstance(expression, syntax.Chain)
        return any(has_loose_alternatives(p, rules, is_chain) for p in syntax.parts_of(expression))
    if not is_item or expression.language.kind is not Kind.UNION or expression.spelling[-1:] != "/":
        return False
    depth = 0
    for atom in _ATOM.findall(expression.spelling):
        depth += (atom == "(") - (atom == ")")
        if atom == "|" and not depth:
            return True
    return False
