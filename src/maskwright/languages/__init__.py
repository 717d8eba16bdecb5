"""Lowers every kind of constraint to a program. No vocabulary is needed, only its tokens' names."""

from dataclasses import dataclass

from maskwright.constraints import (
    Choice,
    Constraint,
    Grammar,
    JsonObject,
    JsonSchema,
    Regex,
    StructuralTag,
    json_text,
)
from maskwright.constraints.size import checked_size
from maskwright.errors import ConstraintError, LimitError
from maskwright.languages.budget import Budget
from maskwright.languages.json_schema import lower_json
from maskwright.languages.regex import Dialect, parse_dialect
from maskwright.languages.regex.measures import surely_has_text
from maskwright.languages.source import Source
from maskwright.languages.texts import add_language, add_literals
from maskwright.languages.tokens import TokenNames
from maskwright.limits import Limits
from maskwright.program import Builder, Program
from maskwright.program.solver import Solver

__all__ = ["Lowered", "TokenNames", "lower"]


@dataclass(frozen=True)
class Lowered:
    """A constraint's program, and what its author should know about it."""

    program: Program
    warnings: tuple[str, ...]


def lower(constraint: Constraint, limits: Limits, tokens: TokenNames | None = None) -> Lowered:
    """Raises `ConstraintError`. Without `tokens`, a named token is checked for its form only."""
    checked_size(constraint, limits)
    builder = Builder()
    warnings: list[str] = []
    try:
        match constraint:
            case JsonSchema() | JsonObject():
                root = lower_json(constraint, builder, Budget(limits), warnings)
            case Regex():
                root = _lower_regex(constraint, builder, limits, warnings)
            case Choice(options=()):
                raise ConstraintError("there must be at least one choice")
            case Choice():
                root = add_literals(builder, constraint.options)
            case _:
                root = _lower_through_graph(constraint, builder, limits, tokens, warnings)
    except RecursionError:
        reason = "the constraint nests too deeply for Python's stack, whatever the limit nesting is"
        raise LimitError(reason) from None
    return Lowered(builder.finish(root), tuple(dict.fromkeys(warnings)))


def _lower_regex(regex: Regex, builder: Builder, limits: Limits, warnings: list[str]) -> int:
    source, flags = Source(regex.pattern, Budget(limits)), regex.python_flags
    dialect = Dialect.REGEX if flags is None else Dialect.PYTHON
    language = parse_dialect(source, dialect, flags or "", warnings)
    if not surely_has_text(language) and Solver(limits).is_empty(language):
        raise ConstraintError("no text matches this regex", "line 1, column 1")
    return add_language(builder, language)


def _lower_through_graph(
    constraint: Grammar | StructuralTag,
    builder: Builder,
    limits: Limits,
    tokens: TokenNames | None,
    warnings: list[str],
) -> int:
    # Most programs only ever compile JSON, and need not pay for loading these.
    from maskwright.languages.context import Context
    from maskwright.languages.grammar import write_grammar

    if isinstance(constraint, Grammar):
        context = Context(builder, limits, tokens, warnings)
        return context.finish(write_grammar(constraint.text, "", None, context, constraint.lexer))
    from maskwright.languages.tags import write_tag

    options = (
        constraint.whitespace,
        constraint.extra_keys,
        constraint.key_order,
        constraint.quote_from,
    )
    context = Context(builder, limits, tokens, warnings, *options)
    return context.finish(write_tag(json_text.loads(constraint.text), context))
