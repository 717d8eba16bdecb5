"""`maskwright generate`: one prompt, streamed to stdout, or a file of prompts."""

import sys
import time
from collections.abc import Collection
from contextlib import closing, suppress
from typing import Annotated

import typer
from typer import Argument, Option

from maskwright.cli import constraints as flags
from maskwright.cli import models
from maskwright.cli.batch import Batch
from maskwright.cli.job import Calibration, Job
from maskwright.cli.prompts import Input
from maskwright.cli.template import Template
from maskwright.cli.terminal import CUT_OFF, note
from maskwright.constraints.kinds import without_request_quotes
from maskwright.constraints.options import GENERATING
from maskwright.engine import Engine, EngineConfig, Output, SamplingParams
from maskwright.errors import UnsupportedError
from maskwright.languages import lower


def generate(
    model: Annotated[
        str, Option(metavar="NAME", help="A model on the Hugging Face hub, or a folder.")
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
    max_tokens: Annotated[int, Option(min=1, help="The most tokens in an output.")] = 1024,
    finish_within_budget: Annotated[
        bool, Option("--finish-within-budget", help="Close the output before the tokens run out.")
    ] = False,
    temperature: Annotated[float, Option(min=0, help="0 is greedy.")] = 0.0,
    seed: Annotated[int | None, Option(help="Makes sampling repeatable.")] = None,
    input_file: Annotated[
        str | None,
        Option(
            "--input", metavar="FILE", help="Prompts or rows, as JSON Lines or CSV. - is stdin."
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
    output_file: Annotated[
        str | None,
        Option(
            "--output",
            metavar="FILE",
            help="The results of --input, as JSON Lines or *.csv. Run again to resume.",
        ),
    ] = None,
    reasoning_parser: models.ReasoningParserFlag = None,
    speculative_config: models.SpeculativeConfigFlag = None,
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
    )
    params = SamplingParams(
        max_tokens=max_tokens,
        finish_within_budget=finish_within_budget,
        temperature=temperature,
        seed=seed,
    )
    scoring = (calibrate or "blank") if score else None
    job = Job(model, source.read(), params, system, raw, describe, scoring)
    config = EngineConfig(
        device=device,
        dtype=dtype,
        max_model_len=max_model_len,
        max_num_seqs=max_num_seqs,
        backend=backend,
        reasoning=reasoning_parser,
        speculative=models.read_speculative_config(speculative_config),
        jump_forward=jump_forward,
    )

    # A model takes long to load, so whatever can be found wrong without it is found first.
    shared = job.constraint and without_request_quotes(job.constraint)
    if shared is not None and backend in ("auto", "native"):
        with source.located(), suppress(UnsupportedError):
            lower(shared, config.limits)
    batch = None
    if input_file is not None:
        pattern = None if template is None else Template(template)
        batch = Batch(job, Input(input_file, pattern, text_field, encoding), output_file)
        if not batch.pending:
            sys.exit(batch.finish())

    if sys.stderr.isatty():
        note(f"Loading {model}")
    with Engine(model, config) as engine:
        if system is not None and not engine.has_chat_template:
            raise ValueError(f"{model} has no chat template: put the --system text in the prompt")
        warnings: Collection[str] = ()
        if shared is not None:
            with source.located():
                warnings = engine.compiler.compile(shared).warnings
        for warning in warnings:
            note(f"warning: {warning}")
        if batch is None:
            sys.exit(_stream(engine, job, prompt or "", warnings))
        batch.run(engine, warnings)
        sys.exit(batch.finish())


def _stream(engine: Engine, job: Job, prompt: str, known_warnings: Collection[str]) -> int:
    """Print the output as it comes, then a summary. Returns the exit status."""
    start, updates = time.perf_counter(), []
    with closing(engine.stream(job.request(engine, prompt))) as stream:
        for warning in stream.admission.warnings:
            if warning not in known_warnings:
                note(f"warning: {warning}")
        try:
            for update in stream:
                print(update.text, end="", flush=True)
                updates.append(update)
        finally:
            print(flush=True)
    output, seconds = Output.joined(updates), time.perf_counter() - start

    if output.probabilities:
        ranked = sorted(output.probabilities.items(), key=lambda pair: -pair[1])
        note(", ".join(f"{label} {probability:.1%}" for label, probability in ranked))
        return 0
    count = len(output.tokens)
    if job.is_complete(output.finish_reason):
        jumped = sum(token.origin == "jumped" for token in output.tokens)
        ending = ", closed at the token limit" if output.finish_reason == "length" else ""
        speed = f"{seconds:.1f} s, {count / seconds:.1f} tokens/s"
        note(f"{count} tokens ({jumped} jumped) in {speed}{ending}")
        return 0
    if output.finish_reason != "length":
        raise ValueError(f"the output is unfinished: {output.error or output.finish_reason}")
    remedy = "raise --max-tokens" if count == job.params.max_tokens else "the context is full"
    closer = ", or add --finish-within-budget" if job.constraint is not None else ""
    note(f"error: the output was cut off at the limit of {count} tokens: {remedy}{closer}")
    return CUT_OFF
