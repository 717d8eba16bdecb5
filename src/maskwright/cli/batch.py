"""Runs a file of prompts through the engine, and writes one result for each, in their order."""

import hashlib
import json
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from maskwright.cli import results
from maskwright.cli.job import Job
from maskwright.cli.prompts import Line, read_prompts
from maskwright.cli.results import Result
from maskwright.cli.terminal import CUT_OFF, FAILED, note
from maskwright.engine import Engine, Output, Request


class Batch:
    """The prompts of one input file, and the results that there are so far."""

    def __init__(self, job: Job, input_file: str, output_file: str | None) -> None:
        self._job = job
        self._lines = read_prompts(input_file)
        self._path = None if output_file in (None, "-") else Path(str(output_file)).expanduser()
        if self._path and self._path.resolve() == Path(input_file).expanduser().resolve():
            raise ValueError(f"{output_file} holds the prompts: choose another --output")
        shared = hashlib.sha256(ascii((job.model, job.constraint)).encode()).hexdigest()
        self._keys = [_key(shared, line) for line in self._lines]
        self._results = results.resume(self._path, self._keys) if self._path else {}
        self._resumed = len(self._results)
        self.pending = deque(at for at in range(len(self._lines)) if at not in self._results)

    def run(self, engine: Engine) -> None:
        """Generate and write the pending results."""
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        task = progress.add_task("Generating", total=len(self._lines), completed=self._resumed)
        try:
            with results.appending(self._path) as file, progress:
                for index, result in self._as_completed(engine):
                    self._results[index] = result
                    progress.advance(task)
                    while self.pending and self.pending[0] in self._results:
                        results.write(file, self._results[self.pending.popleft()])
        except KeyboardInterrupt:
            left = f"{len(self.pending)} of {len(self._lines)} prompts are left"
            again = "; run the same command to go on" if self._path else ""
            raise KeyboardInterrupt(left + again) from None

    def summarize(self) -> int:
        """Say in one line how all the prompts ended. Returns the exit status."""
        reasons = [result["finish_reason"] for result in self._results.values()]
        counts = Counter(
            "complete" if self._job.is_complete(reason) else reason for reason in reasons
        )
        errors = [result["error"] for result in self._results.values() if result.get("error")]
        note(
            f"{len(reasons)} prompts: {counts['complete']} complete, "
            f"{counts['length']} cut off, {counts['error']} failed"
            + (f" ({self._resumed} from an earlier run)" if self._resumed else "")
            + (f"; {errors[0]}" if errors else "")
        )
        return FAILED if counts["error"] else CUT_OFF if counts["length"] else 0

    def _as_completed(self, engine: Engine) -> Iterator[tuple[int, Result]]:
        submitted: list[int] = []
        refused: deque[tuple[int, Result]] = deque()

        def requests() -> Iterator[Request]:
            for index in list(self.pending):
                try:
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
        if line.error is not None:
            raise ValueError(line.error)
        # Equal prompts should not get equal samples, and a resumed run should get the same ones.
        own_seed = {} if seed is None else {"seed": (seed + index) % (1 << 64)}
        return self._job.request(engine, line.prompt, **(own_seed | line.sampling))

    def _result(self, index: int, output: Output) -> Result:
        if output.finish_reason not in ("stop", "length"):
            return self._failure(index, output.error or output.finish_reason)
        reasoning = {"reasoning": output.reasoning} if output.reasoning else {}
        return self._record(
            index, text=output.text, **reasoning, finish_reason=output.finish_reason
        )

    def _failure(self, index: int, why: object) -> Result:
        error = f"line {self._lines[index].number}: {why}"
        return self._record(index, finish_reason="error", error=error)

    def _record(self, index: int, **fields: str) -> Result:
        return {"index": index, **self._lines[index].echo, **fields, "key": self._keys[index]}


def _key(shared: str, line: Line) -> str:
    asked = json.dumps([shared, line.echo, line.sampling, line.error], sort_keys=True)
    return hashlib.sha256(asked.encode()).hexdigest()[:12]
