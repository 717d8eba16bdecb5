"""Finds the terminals that Lark's `Indenter` works with: the newline and the brackets."""

from collections.abc import Iterator

from maskwright.languages.grammar.lexer.productions import Productions
from maskwright.languages.grammar.lexer.terminals import Flag, Terminal
from maskwright.languages.grammar.syntax import Declared, Rules
from maskwright.languages.simplify.walks import reachable

_NEWLINES = ("_NEWLINE", "_NL", "NEWLINE", "NL", "python___NEWLINE")
_BRACKETS = ("()", "[]", "{}")


def mark_indentation(rules: Rules, terminals: list[Terminal], productions: Productions) -> None:
    """Set the flags of those terminals, if the grammar declares `_INDENT` and `_DEDENT`."""
    declared = [rule for rule in rules.definitions.values() if type(rule.body) is Declared]
    if not declared:
        return
    by_label = {terminal.label: at for at, terminal in enumerate(terminals) if terminal.language}
    newline = next((by_label[name] for name in _NEWLINES if name in by_label), None)
    if newline is None:
        reason = "indentation needs a rule that uses a newline terminal named _NEWLINE or _NL"
        raise rules.source.unsupported(reason, declared[0].offset)
    terminals[newline].flags |= Flag.NEWLINE

    def having(flag: int) -> set[int]:
        return {at for at, terminal in enumerate(terminals) if terminal.flags & flag}

    if _enclosed(productions, having(Flag.INDENT), having(Flag.DEDENT)) is None:
        reason = "each alternative must have a _DEDENT after each of its _INDENTs, and no other"
        raise rules.source.unsupported(reason, declared[0].offset)

    def symbols_of(symbol: int) -> Iterator[int]:
        for option in productions.options[~symbol] if symbol < 0 else ():
            yield from option

    for pair in _BRACKETS:
        opening, closing = (
            {at for at, terminal in enumerate(terminals) if terminal.words == (bracket,)}
            for bracket in pair
        )
        inside = _enclosed(productions, opening, closing)
        if inside is not None and newline not in reachable(inside, symbols_of):
            for at in opening | closing:
                terminals[at].flags |= Flag.OPENS if at in opening else Flag.CLOSES
        elif opening:
            cause = "not both in one alternative" if inside is None else "around a newline"
            warning = f"line ends count between {pair[0]} and {pair[1]}, since they are {cause}"
            rules.warn(warning, terminals[min(opening)].offset)


def _enclosed(productions: Productions, opening: set[int], closing: set[int]) -> set[int] | None:
    """The symbols that stand between the two. None if a production does not pair them up."""
    found, either = set(), opening | closing
    for options in productions.options:
        for option in options:
            depth = 0
            for symbol in () if either.isdisjoint(option) else option:
                if (depth := depth + (symbol in opening) - (symbol in closing)) < 0:
                    return None
                if depth:
                    found.add(symbol)
            if depth:
                return None
    return found
