"""The file of results, which is also the only record of how far a run has come.

Each result is one record, written with one call, so an interruption tears the last one at most.
The file is only ever changed in place: resuming needs no room for a copy, and makes no other file.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np

from maskwright.cli.files import read_leniently, unix_lines

Result = dict[str, Any]

RESERVED = (
    *("index", "text", "parsed", "probabilities", "uncalibrated", "reasoning"),
    *("finish_reason", "error", "key"),
)
"""The names of a result's own fields."""

_JSON_START = '{"index": '


class Record(NamedTuple):
    """A record of an existing file. `result` is None if it is something else."""

    number: int
    text: str
    result: Result | None


class Format(Protocol):
    """How results are written. A result holds the input's fields under "input"."""

    @property
    def header(self) -> str:
        """What comes before the first record."""

    def records(self, text: str) -> Iterable[Record]:
        """Those of a file, without blank ones and without a torn last one."""

    def record(self, result: Result) -> str:
        """The text for a result, with its line end."""


class JsonLines:
    """One JSON object a line."""

    header = ""

    def records(self, text: str) -> Iterator[Record]:
        """Those of a file, without blank ones and without a torn last one."""
        lines = unix_lines(text).split("\n")
        for number, line in enumerate(lines, 1):
            result = _parse(line)
            is_torn = number == len(lines) and line.startswith(_JSON_START[: len(line)])
            if result is not None or not (is_torn or not line.strip()):
                yield Record(number, line + "\n", result)

    def record(self, result: Result) -> str:
        """The text for a result, with its line end."""
        own = {name: value for name, value in result.items() if name != "input"}
        names = renamed(result["input"], RESERVED, "input_")
        fields = {names[name]: value for name, value in result["input"].items()}
        return json.dumps({"index": result["index"], **fields, **own}, ensure_ascii=False) + "\n"


class Results:
    """The results so far, by index. They go to a file, or else to stdout."""

    def __init__(self, path: Path | None, form: Format) -> None:
        self.by_index: dict[int, Result] = {}
        self._path, self._format = path, form
        self._records: dict[int, str] = {}
        self._file: BinaryIO | None = None

    def resume(self, keys: Sequence[Sequence[str]]) -> None:
        """Take the results that the file has for these keys, and leave it ready to append to.

        It loses a torn last record, and the errors of lines that have since been mended.
        """
        if self._path is None:
            return
        if not self._path.is_file():
            if not self._path.is_fifo():  # Its reader would take the closing for the end.
                self._path.open("a").close()  # A bad path should fail before the model is loaded.
            return
        for number, text, result in self._format.records(read_leniently(str(self._path))):
            index = len(keys) if result is None else result["index"]
            if result is not None and index < len(keys) and result["key"] in keys[index]:
                self.by_index[index], self._records[index] = result, text
            elif result is None or result["finish_reason"] != "error":
                raise ValueError(
                    f"{self._path}: line {number} is not a result for these prompts, this model "
                    "and these flags: choose another --output, or delete the file to start again"
                )
        self._rewrite()

    @contextmanager
    def appending(self) -> Iterator[None]:
        """Keep the file open for `add`."""
        if self._path is None:
            yield
            return
        with self._path.open("ab") as self._file:
            yield

    def add(self, result: Result) -> None:
        """Append a result."""
        header = "" if self._records else self._format.header
        record = self._format.record(result)
        if self._file is None:
            print(header + record, end="", flush=True)
        else:
            self._file.write(_encoded(header + record))
            self._file.flush()
        self.by_index[result["index"]], self._records[result["index"]] = result, record

    def replace(self, results: Mapping[int, Result]) -> None:
        """Put these in place of the results that the file has at their indices."""
        for index, result in results.items():
            self.by_index[index], self._records[index] = result, self._format.record(result)
        self._rewrite()

    def _rewrite(self) -> None:
        if self._path is not None:
            header = self._format.header if self._records else ""
            _overwrite(self._path, _encoded(header + "".join(self._records.values())))


def holds_json_lines(path: Path) -> bool:
    """Whether the file starts with a result in JSON, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_JSON_START)) == _JSON_START.encode()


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


def _parse(line: str) -> Result | None:
    try:
        result = json.loads(line)
    except (ValueError, RecursionError):
        return None
    match result:
        case {"index": int(index), "key": str(), "finish_reason": str()} if index >= 0:
            return dict(result)
    return None


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _overwrite(path: Path, content: bytes) -> None:
    """Change the file in place. If the disk has no room for the content, it stays as it was."""
    old = path.read_bytes()
    if old == content:
        return
    if old.startswith(content):
        os.truncate(path, len(content))
        return
    try:
        with path.open("ab") as file:
            file.write(b"\n" * (len(content) - len(old)))
    except OSError:
        os.truncate(path, len(old))
        raise
    size = min(len(old), len(content))
    differs = np.frombuffer(old, np.uint8, size) != np.frombuffer(content, np.uint8, size)
    same = int(differs.argmax()) if differs.any() else size
    with path.open("r+b") as file:
        file.seek(same)
        # Blank lines cover the old end, so the file is sound even if it is never cut to size.
        file.write(content.ljust(len(old), b"\n")[same:])
        file.flush()
        os.fsync(file.fileno())
        file.truncate(len(content))
