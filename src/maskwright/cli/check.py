"""`maskwright check`: compiles a constraint, and holds a text to it."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

import typer
from typer import Argument, Option

from maskwright.cli import constraints as flags
from maskwright.cli.expected import expected_after
from maskwright.cli.files import read_text
from maskwright.cli.mismatch import Checker
from maskwright.cli.terminal import FAILED
from maskwright.compiler import Compiler
from maskwright.constraints import Constraint, Grammar, JsonSchema, StructuralTag
from maskwright.constraints.options import GENERATING
from maskwright.errors import ConstraintError
from maskwright.languages import TokenNames, lower
from maskwright.languages.grammar.advice import advise
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

_RELAXED = {"key_order": "any", "whitespace": "any", "extra_keys": "allow"}


def check(
    text_file: Annotated[
        str | None, Argument(metavar="[TEXT_FILE]", help="A text to check. - is stdin.")
    ] = None,
    json_schema: flags.JsonSchemaFlag = None,
    json_object: flags.JsonObjectFlag = False,
    regex: flags.RegexFlag = None,
    choice: flags.ChoiceFlag = None,
    grammar: flags.GrammarFlag = None,
    structural_tag: flags.StructuralTagFlag = None,
    key_order: flags.KeyOrderFlag = GENERATING.key_order,
    whitespace: flags.WhitespaceFlag = GENERATING.whitespace,
    extra_keys: flags.ExtraKeysFlag = GENERATING.extra_keys,
    backend: flags.BackendFlag = "auto",
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="Use this model's tokens, for a constraint that names some."),
    ] = None,
    lexer: flags.LexerFlag = True,
    lark_lexer: flags.LarkLexerFlag = None,
    quote_from: flags.QuoteFromFlag = None,
) -> None:
    """Compile a constraint, list its warnings, and show where a text fails it. Needs no model."""
    source = flags.ConstraintFlags(
        json_schema,
        json_object,
        regex,
        choice,
        grammar,
        structural_tag,
        key_order,
        whitespace,
        extra_keys,
        lexer,
        lark_lexer,
        quote_from,
    )
    if (constraint := source.read()) is None:
        raise typer.BadParameter("give a constraint, such as --json-schema FILE")
    text = None if text_file is None else read_text(text_file)
    compiler = Compiler(Vocabulary.from_pretrained(model) if model else _bytes_only(), backend)
    with source.located():
        if model is None and _names_tokens(constraint, compiler.limits):
            if text is not None:
                raise ValueError("it names tokens, so checking a text needs them: add --model")
            _print_warnings(
                lower(constraint, compiler.limits).warnings, constraint, compiler.limits
            )
            print(
                "ok: the constraint is well formed; add --model to check the tokens that it names"
            )
            return
        compiled = compiler.compile(constraint)
    _print_warnings(compiled.warnings, constraint, compiler.limits)
    if text is None:
        print(f"ok: the {compiled.backend} backend enforces the constraint")
        return

    if (mismatch := Checker(compiled, compiler.vocabulary).mismatch(text)) is None:
        print(f"ok: {text_file} is valid")
        return
    print(f"{text_file}: {mismatch}")
    if isinstance(constraint, Grammar) and not _names_tokens(constraint, compiler.limits):
        with suppress(ConstraintError):
            for line in expected_after(mismatch.before, constraint, compiler.limits):
                print(line)
    if options := _options_that_accept(compiler, constraint, text):
        print(f"hint: it is valid with {options}")
    sys.exit(FAILED)


def _print_warnings(warnings: Iterable[str], constraint: Constraint, limits: Limits) -> None:
    advice = []
    if isinstance(constraint, Grammar):
        with suppress(ConstraintError):  # Another backend may take what ours cannot read.
            advice = advise(constraint, limits)
    for warning in (*warnings, *advice):
        print(f"warning: {warning}")


def _names_tokens(constraint: Constraint, limits: Limits) -> bool:
    """Whether it fails for a model with no tokens, though it is well formed."""

    def lowers(tokens: TokenNames | None) -> bool:
        try:
            lower(constraint, limits, tokens)
        except ConstraintError:
            return False
        return True

    may_name = isinstance(constraint, Grammar | StructuralTag)
    return may_name and not lowers(TokenNames((), frozenset(), ())) and lowers(None)


def _bytes_only() -> Vocabulary:
    tokens = [*(bytes([byte]) for byte in range(256)), b""]
    return Vocabulary(tokens, eos_token_ids=[256], encode=lambda text: list(text.encode()))


def _options_that_accept(compiler: Compiler, constraint: Constraint, text: str) -> str:
    """The flags with which the text passes, if it fits the schema and only breaks our defaults."""

    def admits(other: Constraint) -> bool:
        try:
            compiled = compiler.compile(other)
        except ConstraintError:
            return False
        return Checker(compiled, compiler.vocabulary).mismatch(text) is None

    if isinstance(constraint, Grammar) and admits(replace(constraint, lexer=False)):
        return "--no-lexer, but Lark's lexer would split it into other terminals"
    if not isinstance(constraint, JsonSchema):
        return ""
    given = {name: getattr(constraint, name) for name in (*_RELAXED, "quote_from")}

    def accepts(changes: dict[str, Any]) -> bool:
        return admits(JsonSchema(constraint.text, **(given | changes)))

    if not accepts(needed := _RELAXED):
        return ""
    for name in _RELAXED:
        fewer = {other: value for other, value in needed.items() if other != name}
        needed = fewer if accepts(fewer) else needed
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in needed.items())
