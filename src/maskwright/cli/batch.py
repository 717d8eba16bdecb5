"""Runs a file of prompts through a model, and writes one result for each."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from maskwright.cli import openai_batch, table_files
from maskwright.cli.accuracy import Labels
from maskwright.cli.job import Job, parsed_field
from maskwright.cli.migration import migrated
from maskwright.cli.prompts import Input, Line
from maskwright.cli.results import (
    AWAITS_CALIBRATION,
    Format,
    JsonLines,
    Result,
    Results,
    ResultsFile,
)
from maskwright.cli.spreadsheet import Csv, Parquet, Workbook
from maskwright.cli.tables import Table
from maskwright.cli.terminal import CUT_OFF, FAILED, note
from maskwright.cli.values import as_json
from maskwright.engine.local import LocalModel
from maskwright.model.answers import answer
from maskwright.model.extraction import Extractor
from maskwright.model.labels import subtract_batch_mean
from maskwright.model.model import Model
from maskwright.model.plans import Plan
from maskwright.model.request import ServerUnavailableError

_OTHER_TABLES = (".xls", ".xlsm", ".ods", ".numbers", ".feather", ".arrow", ".gz", ".zip")


class Batch:
    """The prompts of one input file, and the results that there are so far."""

    def __init__(
        self, job: Job, source: Input, output_file: str | None, expect: Sequence[str] = ()
    ) -> None:
        self._job, self._source = job, source
        self._lines, table = source.read()
        self._path = None if output_file in (None, "-") else Path(str(output_file)).expanduser()
        if self._path and self._path.resolve() == Path(source.path).expanduser().resolve():
            raise ValueError(f"{output_file} holds the prompts: choose another --output")
        if job.scoring == "batch" and sum(line.error is None for line in self._lines) < 2:
            raise ValueError(f"{source.path}: --calibrate batch needs more than one prompt")
        self._labels = Labels(job, self._lines, expect) if expect else None
        self._keys = list(map(job.key, self._lines))
        self._format = self._choose_format(table)
        self._results = Results(self._format)
        self._warnings: Counter[str] = Counter()
        self._resumed = 0
        self.pending: list[int] = []
        """The rows that need the model: all but the bad ones and those with a complete result."""

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Take the results of earlier runs. On leaving, the output has all that there are."""
        left = set(range(len(self._lines)))
        try:
            with self._opened_results() as self._results:
                done = self._results.by_index
                left -= {at for at, result in done.items() if _is_settled(result)}
                self._resumed, self._left = len(self._lines) - len(left), left
                for index in sorted(left):
                    if (error := self._lines[index].error) is None:
                        self.pending.append(index)
                    else:
                        self._add(self._failure(index, error))
                yield
                if any(own["finish_reason"] == AWAITS_CALIBRATION for own in done.values()):
                    self._calibrate()
        except (KeyboardInterrupt, ServerUnavailableError) as stop:
            again = "; run the same command to go on" if self._path else ""
            state = f"{len(left)} of {len(self._lines)} prompts are left{again}"
            raise type(stop)("; ".join((*map(str, stop.args), state))) from None

    def run(self, model: Model, known_warnings: Collection[str] = ()) -> None:
        """Generate and write the pending results, and print any other warnings."""
        job, lines = self._job, self._lines
        if job.extraction:
            extractor = job.extractor(model, self._source.template)
            plans = (self._extraction(extractor, index) for index in self.pending)
        else:
            model.check(job.request(model, Line(0, prompt="?")))
            control = _control_tokens(model) if job.is_raw(model) else None
            plans = (self._generation(model, index, control) for index in self.pending)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        task = progress.add_task(
            "Generating", total=len(lines), completed=len(lines) - len(self._left)
        )
        with progress, closing(model.run(plans)) as completed:
            for _, result in completed:
                if isinstance(result, Exception):
                    raise result
                self._add(result)
                progress.advance(task)
        for warning, count in self._warnings.items():
            if warning not in known_warnings:
                note(f"warning: for {count} of {len(lines)} prompts, {warning}")

    def report(self) -> int:
        """Say how the prompts ended, and how they agree with labels. Returns the exit status."""
        results = [own for _, own in sorted(self._results.by_index.items())]
        errors = [own.get("error") for own in results if own["finish_reason"] == "error"]
        complete = sum(bool(own.get("is_complete")) for own in results)
        cut_off = len(results) - complete - len(errors)
        again = ": run again with a larger --max-tokens" if self._path else ""
        note(
            f"{len(results)} prompts: {complete} complete, {cut_off} cut off, {len(errors)} failed"
            + (f" ({self._resumed} from an earlier run)" if self._resumed else "")
            + (f"; {errors[0]}" if errors else again * bool(cut_off))
        )
        if self._labels is not None:
            print(
                self._labels.report(self._results.by_index), file=None if self._path else sys.stderr
            )
        return FAILED if errors else CUT_OFF if cut_off else 0

    def _choose_format(self, table: Table | None) -> Format:
        suffix = self._path.suffix.lower() if self._path else ""
        names = dict.fromkeys(name for line in self._lines for name in line.fields)
        if suffix in _OTHER_TABLES:
            raise ValueError(f"{self._path}: name the --output *.jsonl, *.csv, *.xlsx or *.parquet")
        if self._path and suffix in table_files.PACKAGES:
            table_files.check_installed(self._path)
            types = table.types if table else {}
            is_parquet = suffix == ".parquet"
            return Parquet(self._job, names, types) if is_parquet else Workbook(self._job, names)
        if suffix in (".csv", ".tsv"):
            # Where the input has semicolons, that is what the user's spreadsheet expects.
            usual = ";" if table and table.reading == ";" else ","
            return Csv(self._job, names, "\t" if suffix == ".tsv" else usual)
        is_openai = any(openai_batch.is_request(line.fields) for line in self._lines)
        return openai_batch.BatchOutput(self._job.model) if is_openai else JsonLines()

    @contextmanager
    def _opened_results(self) -> Iterator[Results]:
        if self._path is None:
            yield Results(self._format)
        elif self._path.exists() and not self._path.is_file():  # Such as a pipe.
            with self._path.open("wb") as stream:
                yield Results(self._format, stream)
        else:
            results = ResultsFile(self._format, self._path, self._adopted)
            with results.opened(len(self._lines)):
                yield results

    def _adopted(self, stored: Result) -> Result | None:
        line, key = self._lines[stored["index"]], self._keys[stored["index"]]
        result = stored if stored["key"] == key else migrated(stored, self._job, self._source, line)
        return result and result | {"input": line.fields, "key": key}

    def _add(self, result: Result) -> None:
        self._results.add(result)
        self._left.discard(result["index"])

    def _calibrate(self) -> None:
        """Give the rows that have scores for `--calibrate batch` their final form."""
        results = self._results.by_index
        scores = {
            index: {label: float(chance) for label, chance in result["uncalibrated"].items()}
            for index, result in results.items()
            if "uncalibrated" in result
        }
        if len(scores) == 1:
            return self._add(self._failure(min(scores), "no other prompt was scored"))
        for index, row in zip(scores, subtract_batch_mean(list(scores.values())), strict=True):
            best = max(row, key=row.__getitem__)
            fields = {"text": best, "parsed": best, "probabilities": row}
            self._add(self._result(index, "stop", True, **fields, uncalibrated=scores[index]))

    def _generation(
        self, model: Model, index: int, control: re.Pattern[str] | None
    ) -> Plan[Result]:
        job, line = self._job, self._lines[index]
        try:
            if control and (token := control.search("\n".join(line.inserted))):
                raise ValueError(
                    f"a field holds {token[0]}, which is a control token in a raw prompt"
                )
            output = yield from answer(job.request(model, line, index), job.retries)
        except ValueError as error:
            return self._failure(index, error)
        self._warnings.update(output.warnings)
        fields: dict[str, Any] = {"text": output.text}
        fields |= {"reasoning": output.reasoning} if output.reasoning else {}
        if output.error is not None or output.finish_reason not in ("stop", "length"):
            kept = fields if output.text else {}
            return self._failure(index, output.error or output.finish_reason) | kept
        if job.scoring == "batch":
            return self._result(index, AWAITS_CALIBRATION, uncalibrated=output.probabilities)
        fields["usage"] = [output.prompt_tokens, output.completion_tokens]
        if output.is_complete:
            fields |= parsed_field(output.text, line.constraint or job.constraint)
        fields |= {"probabilities": output.probabilities} if output.probabilities else {}
        return self._result(index, output.finish_reason, output.is_complete, **fields)

    def _extraction(self, extractor: Extractor, index: int) -> Plan[Result]:
        try:
            line = self._lines[index]
            if not isinstance(text := line.quoted or line.prompt, str):
                raise ValueError('--extract takes a "prompt", and no "messages"')
            found = yield from extractor.plan(text)
        except ValueError as error:
            return self._failure(index, error)
        self._warnings.update(found.warnings)
        if found.error is not None:
            return self._failure(index, found.error)
        fields = {at: asdict(field) for at, field in found.fields.items()}
        text = as_json(found.data)
        return self._result(index, "stop", True, text=text, parsed=found.data, fields=fields)

    def _failure(self, index: int, why: object) -> Result:
        return self._result(index, "error", error=f"line {self._lines[index].number}: {why}")

    def _result(
        self, index: int, finish_reason: str, is_complete: bool = False, **fields: Any
    ) -> Result:
        ending = {"is_complete": is_complete, "finish_reason": finish_reason}
        own = {"index": index, "input": self._lines[index].fields, "key": self._keys[index]}
        return own | fields | ending


def _is_settled(result: Result) -> bool:
    return bool(result.get("is_complete")) or result["finish_reason"] == AWAITS_CALIBRATION


def _control_tokens(model: Model) -> re.Pattern[str]:
    """The texts that the tokenizer would read as control tokens in a raw prompt."""
    if not isinstance(model, LocalModel):  # A server does not say, so this goes by their shapes.
        return re.compile(r"<[|\uff5c][^<>\s]+>|</?s>|<\w+_of_\w+>|\[/?INST\]")
    tokens = model.vocabulary.tokens
    texts = [tokens[token].decode(errors="replace") for token in model.vocabulary.special_token_ids]
    added: dict[str, int] = getattr(model.tokenizer, "get_added_vocab", dict)()
    texts += [text for text in added if text[:1] in "<["]
    return re.compile("|".join(map(re.escape, filter(None, texts))) or "(?!)")
