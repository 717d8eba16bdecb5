"""`maskwright generate`: one prompt, streamed to stdout, or a file of prompts."""

import sys
import time
from contextlib import closing, suppress
from typing import Annotated

import typer
from typer import Argument, Option

from maskwright.cli import constraints as flags
from maskwright.cli import models
from maskwright.cli.batch import Batch
from maskwright.cli.job import Job
from maskwright.cli.terminal import CUT_OFF, note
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
    key_order: flags.KeyOrderFlag = "schema",
    whitespace: flags.WhitespaceFlag = "bounded",
    extra_keys: flags.ExtraKeysFlag = "forbid",
    backend: flags.BackendFlag = "auto",
    max_tokens: Annotated[int, Option(min=1, help="The most tokens in an output.")] = 1024,
    finish_within_budget: Annotated[
        bool, Option("--finish-within-budget", help="Close the output before the tokens run out.")
    ] = False,
    temperature: Annotated[float, Option(min=0, help="0 is greedy.")] = 0.0,
    seed: Annotated[int | None, Option(help="Makes sampling repeatable.")] = None,
    input_file: Annotated[
        str | None, Option("--input", metavar="FILE", help="Prompts, as JSON Lines. - is stdin.")
    ] = None,
    output_file: Annotated[
        str | None,
        Option("--output", metavar="FILE", help="The results of --input. Run again to resume."),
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
    )
    params = SamplingParams(
        max_tokens=max_tokens,
        finish_within_budget=finish_within_budget,
        temperature=temperature,
        seed=seed,
    )
    job = Job(model, source.read(), params)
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
    if job.constraint is not None and backend in ("auto", "native"):
        with source.located(), suppress(UnsupportedError):
            lower(job.constraint, config.limits)
    batch = None if input_file is None else Batch(job, input_file, output_file)
    if batch is not None and not batch.pending:
        sys.exit(batch.summarize())

    if sys.stderr.isatty():
        note(f"Loading {model}")
    with Engine(model, config) as engine:
        if job.constraint is not None:
            with source.located():
                warnings = engine.compiler.compile(job.constraint).warnings
            for warning in warnings:
                note(f"warning: {warning}")
        if batch is None:
            sys.exit(_stream(engine, job, prompt or ""))
        batch.run(engine)
        sys.exit(batch.summarize())


def _stream(engine: Engine, job: Job, prompt: str) -> int:
    """Print the output as it comes, then a summary. Returns the exit status."""
    start, updates = time.perf_counter(), []
    with closing(engine.stream(job.request(engine, prompt))) as stream:
        try:
            for update in stream:
                print(update.text, end="", flush=True)
                updates.append(update)
        finally:
            print(flush=True)
    output, seconds = Output.joined(updates), time.perf_counter() - start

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
