"""Runs a file of prompts through the engine, and writes one result for each, in their order."""

from collections import Counter, deque
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from maskwright.cli.job import Job
from maskwright.cli.keys import Keys
from maskwright.cli.prompts import Input, Line
from maskwright.cli.results import JsonLines, Result, Results, holds_json_lines
from maskwright.cli.spreadsheet import Spreadsheet
from maskwright.cli.terminal import CUT_OFF, FAILED, note
from maskwright.constraints import Choice, JsonObject, JsonSchema
from maskwright.engine import Engine, Output, Request, subtract_batch_mean

_AWAITS_CALIBRATION = "scored"
"""The `finish_reason` of a result until every row is scored, under `--calibrate batch`."""


class Batch:
    """The prompts of one input file, and the results that there are so far."""

    def __init__(self, job: Job, source: Input, output_file: str | None) -> None:
        self._job = job
        self._lines, separator = source.read()
        self._path = None if output_file in (None, "-") else Path(str(output_file)).expanduser()
        if self._path and self._path.resolve() == Path(source.path).expanduser().resolve():
            raise ValueError(f"{output_file} holds the prompts: choose another --output")
        if job.scoring == "batch" and sum(line.error is None for line in self._lines) < 2:
            raise ValueError(f"{source.path}: --calibrate batch needs more than one prompt")
        self._keys = list(map(Keys(job).of, self._lines))
        self._format = self._choose_format(separator)
        self._results = Results(self._path, self._format)
        self._results.resume(self._keys)
        done = self._results.by_index
        self._resumed = len(done)
        self._warnings: Counter[str] = Counter()
        self.pending = deque(at for at in range(len(self._lines)) if at not in done)

    def run(self, engine: Engine, known_warnings: Collection[str] = ()) -> None:
        """Generate and write the pending results, and print any other warnings."""
        if isinstance(self._format, Spreadsheet) and engine.reasoning is not None:
            self._format.add_reasoning()
        # What cannot be rewritten, such as stdout, gets the results only once they are final.
        is_file = self._path is not None and self._path.is_file()
        holds_back = self._job.scoring == "batch" and not is_file
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        task = progress.add_task("Generating", total=len(self._lines), completed=self._resumed)
        ready: dict[int, Result] = {}
        try:
            with (
                self._results.appending(),
                progress,
                closing(self._as_completed(engine)) as completed,
            ):
                for index, result in completed:
                    ready[index] = result
                    progress.advance(task)
                    if not holds_back:
                        self._write(ready)
                self._write(ready | self._calibrated(ready))
        except KeyboardInterrupt:
            raise KeyboardInterrupt(self._what_is_left()) from None
        except OSError as error:
            if not is_file:
                raise
            raise OSError(f"{self._path}: {error.strerror}; {self._what_is_left()}") from None
        for warning, count in self._warnings.items():
            if warning not in known_warnings:
                note(f"warning: for {count} of {len(self._lines)} prompts, {warning}")

    def finish(self) -> int:
        """Calibrate if that is due, and say how all the prompts ended. Returns the exit status."""
        results = self._results.by_index
        if any(result["finish_reason"] == _AWAITS_CALIBRATION for result in results.values()):
            self._results.replace(self._calibrated(results))
        reasons = [result["finish_reason"] for result in results.values()]
        counts = Counter(
            "complete" if self._job.is_complete(reason) else reason for reason in reasons
        )
        errors = [result["error"] for result in results.values() if result.get("error")]
        note(
            f"{len(reasons)} prompts: {counts['complete']} complete, "
            f"{counts['length']} cut off, {counts['error']} failed"
            + (f" ({self._resumed} from an earlier run)" if self._resumed else "")
            + (f"; {errors[0]}" if errors else "")
        )
        return FAILED if counts["error"] else CUT_OFF if counts["length"] else 0

    def _choose_format(self, separator: str | None) -> JsonLines | Spreadsheet:
        suffix = self._path.suffix.lower() if self._path else ""
        if suffix in (".xlsx", ".xls", ".ods") and self._path and not holds_json_lines(self._path):
            raise ValueError(f"{self._path}: for a spreadsheet, name the --output *.csv")
        if self._path is None or suffix not in (".csv", ".tsv") or holds_json_lines(self._path):
            return JsonLines()
        # Where the input has semicolons, that is what the user's spreadsheet expects.
        separator = "\t" if suffix == ".tsv" else ";" if separator == ";" else ","
        names = (name for line in self._lines for name in line.fields)
        return Spreadsheet(self._job, names, separator)

    def _write(self, ready: dict[int, Result]) -> None:
        """Write the results that are next in order, and take them out of `ready`."""
        while self.pending and self.pending[0] in ready:
            self._results.add(ready.pop(self.pending[0]))
            self.pending.popleft()

    def _what_is_left(self) -> str:
        again = "; run the same command to go on" if self._path else ""
        return f"{len(self.pending)} of {len(self._lines)} prompts are left{again}"

    def _calibrated(self, results: dict[int, Result]) -> dict[int, Result]:
        """The final form of those that have scores for `--calibrate batch`."""
        scores = {at: own["uncalibrated"] for at, own in results.items() if "uncalibrated" in own}
        if len(scores) == 1:
            return {at: self._failure(at, "no other prompt was scored") for at in scores}
        final = {}
        for index, row in zip(scores, subtract_batch_mean(list(scores.values())), strict=True):
            best = max(row, key=row.__getitem__)
            answer = {"text": best, "parsed": best, "probabilities": row}
            final[index] = self._record(index, "stop", **answer, uncalibrated=scores[index])
        return final

    def _as_completed(self, engine: Engine) -> Generator[tuple[int, Result], None, None]:
        submitted: list[int] = []
        refused: deque[tuple[int, Result]] = deque()
        control = _control_tokens(engine) if self._job.is_raw(engine) else []

        def requests() -> Iterator[Request]:
            for index in list(self.pending):
                try:
                    _check_line(self._lines[index], control)
                    request = self._request(engine, index)
                except ValueError as error:
                    refused.append((index, self._failure(index, error)))
                else:
                    submitted.append(index)
                    yield request

        with closing(engine.as_completed(requests())) as completed:
            for position, outcome in completed:
                index = submitted[position]
                if isinstance(outcome, Exception):
                    yield index, self._failure(index, outcome)
                else:
                    yield index, self._result(index, outcome[0])
                while refused:
                    yield refused.popleft()
        yield from refused

    def _request(self, engine: Engine, index: int) -> Request:
        line, seed = self._lines[index], self._job.params.seed
        # Equal prompts should not get equal samples, and a resumed run should get the same ones.
        own_seed = {} if seed is None else {"seed": (seed + index) % (1 << 64)}
        source = line.blanked if self._job.scoring else line.quoted
        return self._job.request(engine, line.prompt, source, **(own_seed | line.sampling))

    def _result(self, index: int, output: Output) -> Result:
        self._warnings.update(output.warnings)
        if output.finish_reason not in ("stop", "length"):
            return self._failure(index, output.error or output.finish_reason)
        if self._job.scoring == "batch":
            return self._record(index, _AWAITS_CALIBRATION, uncalibrated=output.probabilities)
        fields: dict[str, Any] = {"text": output.text}
        has_value = isinstance(self._job.constraint, JsonSchema | JsonObject | Choice)
        if has_value and self._job.is_complete(output.finish_reason):
            fields["parsed"] = output.parsed
        if output.probabilities:
            fields["probabilities"] = output.probabilities
        if output.reasoning:
            fields["reasoning"] = output.reasoning
        return self._record(index, output.finish_reason, **fields)

    def _failure(self, index: int, why: object) -> Result:
        return self._record(index, "error", error=f"line {self._lines[index].number}: {why}")

    def _record(self, index: int, finish_reason: str, **fields: Any) -> Result:
        ending = {"finish_reason": finish_reason, "key": self._keys[index][0]}
        return {"index": index, "input": self._lines[index].fields, **fields, **ending}


def _control_tokens(engine: Engine) -> list[str]:
    """The texts that the tokenizer would read as control tokens in a raw prompt."""
    added: dict[str, int] = getattr(engine.tokenizer, "get_added_vocab", dict)()
    special = engine.vocabulary.special_token_ids
    return [text for text, token in added.items() if token in special or text[:1] in "<["]


def _check_line(line: Line, control_tokens: list[str]) -> None:
    if line.error is not None:
        raise ValueError(line.error)
    for text in line.inserted:
        for token in control_tokens:
            if token in text:
                raise ValueError(f"a field holds {token}, which is a control token in a raw prompt")
