"""Where ignored text may stand.

Spaces and closed comments can follow any terminal. A comment that runs to the end of its line must
be followed by a newline. If newlines are not ignored themselves, such a comment is offered only in
front of the terminals that can end it, and at the end of the output.
"""

from maskwright.languages.grammar.lexer import algebra
from maskwright.languages.grammar.lexer.guards import Guards, Piece
from maskwright.languages.grammar.lexer.overlaps import Verdict
from maskwright.languages.grammar.lexer.table import Terminal
from maskwright.languages.regex.classes import ranges_of
from maskwright.languages.texts import compact_union
from maskwright.program.regular import NOTHING, Kind, Regular, repeat


def separators_of(ignored: list[Terminal]) -> Regular:
    """The class of characters that are ignored one by one, or `NOTHING`."""
    found = [characters for terminal in ignored if (characters := _characters(terminal))]
    return compact_union(found) if found else NOTHING


class Gaps:
    """Sorts the ignored terminals by what has to follow them."""

    def __init__(self, ignored: list[Terminal], used: list[Terminal], guards: Guards) -> None:
        self.anywhere: list[Piece] = []
        """Those with a guard that some separator passes."""
        self.leading: list[Piece] = []
        """Those that only certain terminals can follow."""
        self._guards = guards
        follow = sum(terminal.bit for terminal in used)
        plain, guarded = [], []
        for terminal in ignored:
            characters = _characters(terminal)
            pieces = [] if characters else guards.ignored_pieces(terminal, follow)
            if any(piece.allowed for piece in pieces):
                guarded += pieces
            else:
                plain.append(characters or algebra.without_empty(terminal.language))
                guards.separators |= terminal.bit
        self.plain = repeat(compact_union(plain), 1) if plain else None
        """One or more of those that need no guard."""
        for piece in guarded:
            is_closed = guards.is_separable(piece.extensions)
            (self.anywhere if is_closed else self.leading).append(piece)

    def leading_to(self, terminal: Terminal) -> list[Piece]:
        """The pieces of `leading` that the terminal can follow."""
        verdict = self._guards.verdict
        return [p for p in self.leading if verdict(p.extensions, terminal) == Verdict.FREE]


def _characters(terminal: Terminal) -> Regular | None:
    """The class, if the terminal is one character or a run of them."""
    language = terminal.language
    if language.kind is Kind.REPEAT and language.numbers[0] <= 1 <= language.numbers[1]:
        language = language.parts[0]
    merged = compact_union(algebra.flattened(language, Kind.UNION))
    return merged if merged.kind is Kind.CHARS and ranges_of(merged) else None
