"""The texts of a terminal that share a guard, and the nodes for them."""

from typing import NamedTuple

from maskwright.languages.context import Context
from maskwright.languages.grammar.lexer.algebra import without_empty
from maskwright.languages.grammar.lexer.overlaps import NO_EXTENSIONS
from maskwright.languages.simplify import Embedded
from maskwright.languages.texts import bounded_text
from maskwright.program.nodes import Guarded, Literals
from maskwright.program.regular import Regular

Texts = Regular | list[str]


class Piece(NamedTuple):
    """Some texts of a terminal, and the texts that the next terminal may have. None allows all."""

    texts: Texts
    allowed: Regular | None = None
    extensions: int = NO_EXTENSIONS


def any_piece(pieces: list[Piece], context: Context) -> int:
    """The graph's node for any of the pieces. It never matches the empty text."""
    graph, options = context.graph, []
    for piece in pieces:
        if piece.allowed is not None:
            options.append(unmerged(piece, context))
        elif isinstance(piece.texts, list):
            options.append(graph.literals(piece.texts))
        else:
            options.append(graph.text(without_empty(piece.texts)))
    return graph.one_of(options)


def unmerged(piece: Piece, context: Context) -> int:
    """The same for one piece, as a node that the simplifier leaves as it is."""
    texts, builder = piece.texts, context.builder
    body = Literals(tuple(texts)) if isinstance(texts, list) else bounded_text(without_empty(texts))
    node = builder.add(body)
    if piece.allowed is not None:
        node = builder.add(Guarded(node, piece.allowed))
    return context.graph.add(Embedded(node))
