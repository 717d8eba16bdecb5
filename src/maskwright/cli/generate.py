"""`maskwright generate`: one prompt, streamed to stdout, or a file of prompts."""

import sys
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Annotated

import typer
from typer import Argument, Option

from maskwright.cli import constraints as flags
from maskwright.cli import models
from maskwright.cli.batch import Batch
from maskwright.cli.job import Calibration, Job
from maskwright.cli.prompts import Input
from maskwright.cli.single import answer_one
from maskwright.cli.template import Template
from maskwright.cli.terminal import note
from maskwright.constraints.kinds import without_request_quotes
from maskwright.constraints.options import GENERATING
from maskwright.engine import EngineConfig, SamplingParams
from maskwright.engine.local import LocalModel
from maskwright.errors import UnsupportedError
from maskwright.languages import lower
from maskwright.loading import load


def generate(
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="A name on the Hugging Face hub, a folder, a .gguf file, or a server's URL.",
        ),
    ],
    prompt: Annotated[str | None, Argument(metavar="[PROMPT]", help="One user turn.")] = None,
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
    backend: flags.BackendFlag = "auto",
    system: Annotated[str | None, Option(metavar="TEXT", help="A system message.")] = None,
    raw: Annotated[
        bool, Option("--raw", help="Send prompts as they stand, with no chat template.")
    ] = False,
    describe: Annotated[
        bool, Option(help="Show the model the schema, the regex or the choices.")
    ] = True,
    score: Annotated[
        bool, Option("--score", help="Score each whole --choice, and give the probabilities.")
    ] = False,
    calibrate: Annotated[
        Calibration | None,
        Option(
            help="With --score: subtract what the model prefers for a blank text (the default), "
            "or on average over the batch (for balanced classes), or nothing."
        ),
    ] = None,
    extract: Annotated[
        bool,
        Option("--extract", help="Fill the schema from the text, and say where and how surely."),
    ] = False,
    min_probability: Annotated[
        float | None, Option(min=0, max=1, help="With --extract: leave out what is less likely.")
    ] = None,
    locale: Annotated[
        str | None,
        Option(metavar="NAME", help="With --extract: how to read 1,250 and 03/04, such as en_GB."),
    ] = None,
    retries: Annotated[
        int, Option(min=0, help="How often to ask again if a Python type's validator objects.")
    ] = 0,
    max_tokens: Annotated[int, Option(min=1, help="The most tokens in an output.")] = 1024,
    finish_within_budget: Annotated[
        bool, Option("--finish-within-budget", help="Close the output before the tokens run out.")
    ] = False,
    temperature: Annotated[float, Option(min=0, help="0 is greedy.")] = 0.0,
    seed: Annotated[int | None, Option(help="Makes sampling repeatable.")] = None,
    input_file: Annotated[
        str | None,
        Option(
            "--input",
            metavar="FILE",
            help="Prompts or rows: JSON Lines, CSV, .xlsx or .parquet. - is stdin.",
        ),
    ] = None,
    template: Annotated[
        str | None,
        Option(metavar="TEXT", help="The prompt for each row, with {name} for each field."),
    ] = None,
    text_field: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The field that is quoted from, and that calibration blanks. "
            "By default, all the fields in --template.",
        ),
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="That of --input, if not Unicode, such as cp1252.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    output_file: Annotated[
        str | None,
        Option(
            "--output",
            metavar="FILE",
            help="The results of --input, as JSON Lines, .csv, .xlsx or .parquet. "
            "Run again to resume.",
        ),
    ] = None,
    expect: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Score the results against the right answers in this column."
        ),
    ] = None,
    served_model_name: Annotated[
        str | None, Option(metavar="NAME", help="For a URL that serves several models: which one.")
    ] = None,
    api_key: Annotated[str | None, Option(metavar="KEY", help="For a URL: its key.")] = None,
    max_concurrency: Annotated[
        int | None, Option(min=1, help="For a URL: the most requests at a time.")
    ] = None,
    reasoning_parser: models.ReasoningParserFlag = None,
    speculative_config: models.SpeculativeConfigFlag = None,
    constraint_drafts: models.ConstraintDraftsFlag = EngineConfig.constraint_drafts,
    jump_forward: models.JumpForwardFlag = EngineConfig.jump_forward,
    device: models.DeviceFlag = EngineConfig.device,
    dtype: models.DtypeFlag = EngineConfig.dtype,
    max_model_len: models.MaxModelLenFlag = None,
    max_num_seqs: models.MaxNumSeqsFlag = EngineConfig.max_num_seqs,
) -> None:
    """Have a model write an output that fits a constraint."""
    if (prompt is None) == (input_file is None):
        raise typer.BadParameter("give either a prompt or --input FILE")
    if output_file is not None and input_file is None:
        raise typer.BadParameter("--output goes with --input; redirect stdout for one prompt")
    for flag, is_given, needed, is_there in (
        ("--template", template is not None, "--input", input_file is not None),
        ("--text-field", text_field is not None, "--input", input_file is not None),
        ("--encoding", encoding is not None, "--input", input_file is not None),
        ("--sheet", sheet is not None, "an .xlsx --input", ".xls" in (input_file or "").lower()),
        ("--expect", bool(expect), "--input", input_file is not None),
        ("--extract", extract, "--json-schema", json_schema is not None),
        ("--extract", extract, "a chat, and not with --raw", not raw),
        ("--min-probability", min_probability is not None, "--extract", extract),
        ("--locale", locale is not None, "--extract", extract),
        ("--retries", retries > 0, "--json-schema, without --extract", json_schema and not extract),
        ("--calibrate batch", calibrate == "batch", "--input", input_file is not None),
        ("--calibrate", calibrate is not None, "--score", score),
        ("--score", score, "--choice", bool(choice)),
        ("--system", system is not None, "a chat, and not with --raw", not raw),
    ):
        if is_given and not is_there:
            raise typer.BadParameter(f"{flag} goes with {needed}")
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
    )
    params = SamplingParams(
        max_tokens=max_tokens,
        finish_within_budget=finish_within_budget,
        temperature=temperature,
        seed=seed,
    )
    scoring = (calibrate or "blank") if score else None
    extraction = {"min_probability": min_probability, "locale": locale} if extract else None
    job = Job(model, source.read(), params, system, raw, describe, scoring, extraction, retries)
    config = EngineConfig(
        device=device,
        dtype=dtype,
        max_model_len=max_model_len,
        max_num_seqs=max_num_seqs,
        backend=backend,
        reasoning=reasoning_parser,
        speculative=models.read_speculative_config(speculative_config),
        constraint_drafts=constraint_drafts,
        jump_forward=jump_forward,
    )
    remote = {"name": served_model_name, "api_key": api_key, "max_concurrency": max_concurrency}
    settings = models.load_settings(model, config, remote)

    # A model takes long to load, so whatever can be found wrong without it is found first.
    shared = job.constraint and without_request_quotes(job.constraint)
    if shared is not None and backend in ("auto", "native"):
        with source.located(), suppress(UnsupportedError):
            lower(shared, config.limits)
    with ExitStack() as stack:
        loaded = batch = None
        if models.is_url(model):  # Results belong to what it serves, wherever it runs next time.
            loaded = stack.enter_context(load(model, **settings))
            job = replace(job, model=loaded.model_name)
        if input_file is not None:
            pattern = None if template is None else Template(template)
            rows = Input(input_file, pattern, text_field, encoding, sheet)
            batch = Batch(job, rows, output_file, expect or ())
            stack.enter_context(batch.opened())
        if batch is None or batch.pending:
            if loaded is None and sys.stderr.isatty():
                note(f"Loading {model}")
            loaded = loaded or stack.enter_context(load(model, **settings))
            if system is not None and not loaded.has_chat_template:
                raise ValueError(
                    f"{model} has no chat template: put the --system text in the prompt"
                )
            warnings: Collection[str] = ()
            if shared is not None and isinstance(loaded, LocalModel):
                with source.located():
                    warnings = loaded.compiler.compile(shared).warnings
            for warning in warnings:
                note(f"warning: {warning}")
            if batch is None:
                sys.exit(answer_one(loaded, job, prompt or "", warnings))
            batch.run(loaded, warnings)
    sys.exit(batch.report())
