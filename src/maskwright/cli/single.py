"""`generate` for one prompt: the output goes to stdout, and a summary to stderr."""

import time
from collections.abc import Collection
from contextlib import closing
from typing import TypeVar

from maskwright.cli.job import Job
from maskwright.cli.prompts import Line
from maskwright.cli.terminal import CUT_OFF, note
from maskwright.cli.values import as_json
from maskwright.model.answers import answer
from maskwright.model.model import Model
from maskwright.model.outputs import Output
from maskwright.model.plans import Plan
from maskwright.model.request import Request

_Result = TypeVar("_Result")


def answer_one(model: Model, job: Job, prompt: str, known_warnings: Collection[str]) -> int:
    """Print the output, then a summary. Returns the exit status."""
    if job.extraction:
        return _extract(model, job, prompt)
    request, start = job.request(model, Line(1, prompt=prompt)), time.perf_counter()
    if getattr(job.constraint, "python_type", None) is None:
        output = _stream(model, request, known_warnings)
    else:  # Its validators may reject the value, so none of it is printed before.
        output = _finish(model, answer(request, job.retries, raises=True))
        print(output.text)
    seconds, count = time.perf_counter() - start, output.completion_tokens

    if output.error is not None or output.finish_reason not in ("stop", "length"):
        raise ValueError(f"the output is unfinished: {output.error or output.finish_reason}")
    if output.probabilities:
        ranked = sorted(output.probabilities.items(), key=lambda pair: -pair[1])
        note(", ".join(f"{label} {probability:.1%}" for label, probability in ranked))
        return 0
    if output.is_complete:
        jumped = sum(token.origin == "jumped" for token in output.tokens)
        ending = ", closed at the token limit" if output.finish_reason == "length" else ""
        speed = f"{seconds:.1f} s, {count / seconds:.1f} tokens/s"
        note(f"{count} tokens ({jumped} jumped) in {speed}{ending}")
        return 0
    remedy = "raise --max-tokens" if count == job.params.max_tokens else "the context is full"
    closer = ", or add --finish-within-budget" if job.constraint is not None else ""
    note(f"error: the output was cut off at the limit of {count} tokens: {remedy}{closer}")
    return CUT_OFF


def _stream(model: Model, request: Request, known_warnings: Collection[str]) -> Output:
    updates = []
    with closing(model.stream(request)) as stream:
        for warning in stream.admission.warnings:
            if warning not in known_warnings:
                note(f"warning: {warning}")
        try:
            for update in stream:
                print(update.text, end="", flush=True)
                updates.append(update)
        finally:
            print(flush=True)
    return Output.joined(updates)


def _extract(model: Model, job: Job, text: str) -> int:
    found = _finish(model, job.extractor(model).plan(text))
    if found.error is not None:
        raise ValueError(found.error)
    print(as_json(found.data))
    for warning in found.warnings:
        note(f"warning: {warning}")
    for pointer, field in found.fields.items():
        place = f", characters {field.span[0]} to {field.span[1]}" if field.span else ""
        note(f"{pointer}: {field.probability:.1%}{place}")
    return 0


def _finish(model: Model, plan: Plan[_Result]) -> _Result:
    ((_, result),) = model.run([plan])
    if isinstance(result, Exception):
        raise result
    return result
