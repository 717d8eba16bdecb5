"""The file of results, which is also the record of how far a run has come.

A result is on disk as soon as it is made: appended to the file if it is new and the format allows
that, and otherwise to a journal beside it. To put the results in order, the file is written anew
and renamed. So a kill or a full disk tears one record at most, and never loses an older one.
"""

import fcntl
import os
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from maskwright.cli.files import read_leniently, unix_lines
from maskwright.cli.values import as_json, parse_json

Result = dict[str, Any]
"""The fields in `RESERVED`, those of the row under "input", and any of the user's under "added"."""

Record = dict[str, Any]
"""A result as a file has it, with whatever the user has added."""

Adopt = Callable[[Result], Result | None]

RESERVED = (
    *("index", "text", "parsed", "fields", "probabilities", "uncalibrated", "reasoning"),
    *("is_complete", "finish_reason", "error", "key"),
)
AWAITS_CALIBRATION = "scored"
"""The `finish_reason` of a result until every row is scored, under `--calibrate batch`."""

_JSON_START = '{"index": '


class Format(ABC):
    """How results are written to a file, and read back."""

    can_append = False

    @abstractmethod
    def read(self, path: Path) -> Iterable[tuple[int, Record]]:
        """Each record with its line's number, without blank ones and without a torn last one."""

    @abstractmethod
    def result(self, record: Record) -> Result:
        """As much of a record's result as resuming and scoring need. May raise `ValueError`."""

    @abstractmethod
    def record(self, result: Result, old: Record) -> Record:
        """The record for a result. It keeps what the user added to the `old` one."""

    @abstractmethod
    def whole(self, records: Sequence[Record]) -> bytes:
        """A file of these records."""

    def appended(self, record: Record) -> bytes | None:
        """What adds the record to the file. None if the file would have to be written anew."""
        return None


class JsonLines(Format):
    """One JSON object a line."""

    can_append = True

    def read(self, path: Path) -> Iterator[tuple[int, Record]]:
        lines = unix_lines(read_leniently(str(path))).split("\n")
        for number, line in enumerate(lines, 1):
            try:
                record = parse_json(line)
            except (ValueError, RecursionError):
                is_torn = number == len(lines) and line.startswith(_JSON_START[: len(line)])
                if is_torn or not line.strip():
                    continue
                record = {}
            yield number, record if isinstance(record, dict) else {}

    def result(self, record: Record) -> Result:
        return {name: record[name] for name in RESERVED if name in record}

    def record(self, result: Result, old: Record) -> Record:
        names = renamed(result["input"], RESERVED, "input_")
        inputs = {names[name]: value for name, value in result["input"].items()}
        own = {name: result[name] for name in RESERVED if name in result}
        kept = {name: value for name, value in old.items() if name not in (*RESERVED, *inputs)}
        return {"index": result["index"], **inputs, **own, **kept}

    def whole(self, records: Sequence[Record]) -> bytes:
        return b"".join(map(self.appended, records))

    def appended(self, record: Record) -> bytes:
        return (as_json(record) + "\n").encode(errors="backslashreplace")


class Results:
    """The results so far, by index. This class prints them in order, to stdout or to a pipe."""

    def __init__(self, format: Format, stream: BinaryIO | None = None) -> None:
        self.by_index: dict[int, Result] = {}
        self._format, self._stream = format, stream
        self._printed = 0

    def add(self, result: Result) -> None:
        """Take a result, in place of any at its index."""
        self.by_index[result["index"]] = result
        stream = self._stream or sys.stdout.buffer
        while (due := self.by_index.get(self._printed)) is not None:
            if due["finish_reason"] == AWAITS_CALIBRATION:
                break
            record = self._format.record(due, {})
            stream.write(self._format.appended(record) or self._format.whole([record]))
            self._printed += 1
        stream.flush()


class ResultsFile(Results):
    """Results in a file. `adopt` makes a stored result one of this run's, or else returns None."""

    def __init__(self, format: Format, path: Path, adopt: Adopt) -> None:
        super().__init__(format)
        self._path, self._adopt = path, adopt
        self._real = path.resolve()  # A link stays a link.
        self._journal_path = self._beside("journal")
        self._records: dict[int, Record] = {}
        self._is_saved = True
        """Whether the file has all the records, and in order."""
        self._ends_cleanly = False

    @contextmanager
    def opened(self, count: int) -> Iterator[None]:
        """Take the results that there are for `count` rows, and keep any other run away."""
        with ExitStack() as stack:
            with self._naming_the_file():
                self._journal = stack.enter_context(_locked(self._journal_path, self._path))
                self._resume(count)
            try:
                yield
            except BaseException:
                with suppress(OSError):  # The journal then stays, and has what the file lacks.
                    self._save()
                raise
            with self._naming_the_file():
                self._save()

    def add(self, result: Result) -> None:
        index = result["index"]
        old = self._records.get(index)
        record = self._format.record(result, old or {})
        if record != old:
            with self._naming_the_file():
                if old is None and self._format.can_append:
                    self._append(index, record)
                else:
                    entry = {name: own for name, own in result.items() if name != "input"}
                    _write(self._journal, JsonLines().appended({"index": index} | entry))
                    self._records[index], self._is_saved = record, False
        self.by_index[index] = result

    def _resume(self, count: int) -> None:
        if self._real.is_file() and self._real.stat().st_size:
            # Earlier versions wrote JSON Lines under any name.
            is_misnamed = not isinstance(self._format, JsonLines) and _has_json(self._real)
            self._take(self._path, JsonLines() if is_misnamed else self._format, count)
        if size := self._journal_path.read_bytes().rfind(b"\n") + 1:
            self._take(self._journal_path, JsonLines(), count)
        self._journal.truncate(size)  # Its last line may be torn.
        if self._format.can_append and self._is_saved and self._records:
            self._ends_cleanly = self._real.read_bytes() == self._in_order()

    def _take(self, path: Path, format: Format, count: int) -> None:
        is_as_found = format is self._format
        for number, record in format.read(path):
            stored = _checked(format, record)
            result = self._adopt(stored) if stored and stored["index"] < count else None
            if stored is None or (result is None and stored["finish_reason"] != "error"):
                raise ValueError(
                    f"{path}: line {number} is not a result for these prompts, this model "
                    "and these flags: choose another --output, or delete the file to start again"
                )
            index, kept = stored["index"], self.by_index.get(stored["index"], {})
            is_current = result is not None and result["key"] == stored["key"]
            self._is_saved &= is_as_found and is_current and index not in self._records
            if index >= count or (kept.get("is_complete") and path == self._path):
                continue
            if result is not None:
                self.by_index[index] = result
                if path == self._journal_path:
                    record = self._format.record(record | result, self._records.get(index, {}))
                elif not is_as_found:
                    own = JsonLines().record(result, {})
                    added = {name: value for name, value in record.items() if name not in own}
                    record = self._format.record(result | {"added": added}, {})
                elif not is_current:
                    fresh = self._format.record(result, {})
                    record = fresh | record | {name: fresh[name] for name in ("is_complete", "key")}
            if result is not None or is_as_found:  # A mended row's old error waits to be replaced.
                self._records[index] = record

    def _append(self, index: int, record: Record) -> None:
        data = self._format.appended(record) if self._ends_cleanly else None
        if data is None:
            self._records[index], self._is_saved = record, False
            return self._save()
        with self._real.open("ab", buffering=0) as file:
            _write(file, data)
        self._is_saved &= index > next(reversed(self._records))
        self._records[index] = record

    def _in_order(self) -> bytes:
        self._records = dict(sorted(self._records.items()))
        return self._format.whole(list(self._records.values()))

    def _save(self) -> None:
        if self._is_saved:
            return
        new = self._beside("new")
        try:
            with new.open("wb", buffering=0) as file:
                if self._real.exists():
                    shutil.copymode(self._real, new)
                _write(file, self._in_order())
                os.fsync(file.fileno())
            new.replace(self._real)
        finally:
            new.unlink(missing_ok=True)
        self._journal.truncate(0)
        self._is_saved = self._ends_cleanly = True

    def _beside(self, suffix: str) -> Path:
        return self._real.with_name(f"{self._real.name}.maskwright-{suffix}")

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(f"{self._path}: {error.strerror or error}") from None


def renamed(names: Iterable[str], taken: Iterable[str], prefix: str) -> dict[str, str]:
    """A distinct name for each of the names: itself, or with the prefix if that is taken."""
    found = {name: name for name in names}
    used = set(taken)
    clashes = [name for name in found if name in used]
    used.update(found)
    for name in clashes:
        while found[name] in used:
            found[name] = prefix + found[name]
        used.add(found[name])
    return found


def _checked(format: Format, record: Record) -> Result | None:
    with suppress(ValueError):
        match result := format.result(record):
            case {"index": int(index), "key": str(), "finish_reason": str()} if index >= 0:
                return result
    return None


def _has_json(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_JSON_START)) == _JSON_START.encode()


def _write(file: BinaryIO, data: bytes) -> None:
    """Append all of the data to a file without a buffer, or none of it."""
    size, left = os.fstat(file.fileno()).st_size, memoryview(data)
    try:
        while left:
            left = left[file.write(left) :]
    except BaseException:
        file.truncate(size)
        raise


@contextmanager
def _locked(journal: Path, output: Path) -> Iterator[BinaryIO]:
    """The journal, open for this run alone. It is removed if it is left empty."""
    with journal.open("ab", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.fstat(file.fileno()).st_nlink > 0  # Its last holder may have removed it.
        except BlockingIOError:
            is_ours = False
        if not is_ours:
            raise ValueError(
                f"{output}: another run is writing it: wait, or choose another --output"
            )
        try:
            yield file
        finally:
            if not os.fstat(file.fileno()).st_size:
                journal.unlink(missing_ok=True)
