"""`maskwright sample`: prints varied outputs that a constraint allows."""

import json
import sys
from typing import Annotated

import typer
from typer import Option

from maskwright import samples
from maskwright.cli import constraints as flags
from maskwright.constraints.options import GENERATING


def sample(
    json_schema: flags.JsonSchemaFlag = None,
    json_object: flags.JsonObjectFlag = False,
    regex: flags.RegexFlag = None,
    choice: flags.ChoiceFlag = None,
    grammar: flags.GrammarFlag = None,
    structural_tag: flags.StructuralTagFlag = None,
    key_order: flags.KeyOrderFlag = GENERATING.key_order,
    whitespace: flags.WhitespaceFlag = GENERATING.whitespace,
    extra_keys: flags.ExtraKeysFlag = GENERATING.extra_keys,
    lexer: flags.LexerFlag = True,
    lark_lexer: flags.LarkLexerFlag = None,
    quote_from: flags.QuoteFromFlag = None,
    count: Annotated[int, Option("--count", "-n", min=1, help="How many outputs.")] = 5,
    seed: Annotated[int, Option(help="The same seed gives the same outputs.")] = 0,
    jsonl: Annotated[
        bool, Option("--jsonl", help="Print each output as a JSON string, on one line.")
    ] = False,
) -> None:
    """Print varied outputs that a constraint allows. Needs no model."""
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
        raise typer.BadParameter("give a constraint, such as --grammar FILE")
    with source.located():
        outputs = samples.sample(constraint, count, seed=seed)
    has_lines = any("\n" in output for output in outputs)
    for number, output in enumerate(outputs, 1):
        if jsonl:
            print(json.dumps(output, ensure_ascii=False))
            continue
        if has_lines:
            print(f"--- {number}")
        print(_escaped(output) if sys.stdout.isatty() else output)
    if len(outputs) < count:
        print(f"found only {len(outputs)} different outputs", file=sys.stderr)


def _escaped(output: str) -> str:
    """Control characters would act on the terminal."""
    return "".join(c if c.isprintable() or c in "\t\n" else json.dumps(c)[1:-1] for c in output)
