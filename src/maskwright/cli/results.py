"""The file of results, which is also the only record of how far a run has come.

Each result is one line, written whole and flushed, so an interruption tears the last one at most.
Its `key` is a digest of what was asked, so that a run never resumes from another's results.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from maskwright.cli.files import read_leniently, unix_lines

Result = dict[str, Any]

_START = '{"index": '


def resume(path: Path, keys: Sequence[str]) -> dict[int, Result]:
    """The results that the file holds for these keys, by index. Leaves it ready to append to.

    It loses a torn last line, and the errors of lines that have since been mended.
    """
    if not path.is_file():
        path.open("a").close()  # A bad path should fail before the model is loaded.
        return {}
    results: dict[int, Result] = {}
    lines = unix_lines(read_leniently(str(path))).split("\n")
    for number, line in enumerate(lines, 1):
        result = _parse(line)
        if result is None:
            is_torn = number == len(lines) and line.startswith(_START[: len(line)])
            if is_torn or not line.strip():
                continue
        elif result["index"] < len(keys) and keys[result["index"]] == result["key"]:
            results[result["index"]] = result
            continue
        elif result["finish_reason"] == "error":
            continue
        raise ValueError(
            f"{path}: line {number} is not a result for these prompts, this model and this "
            "constraint: choose another --output, or delete the file to start again"
        )

    kept = "".join(map(_line, results.values())).encode(errors="backslashreplace")
    if kept != path.read_bytes():
        _replace(path.resolve(), kept)
    return results


@contextmanager
def appending(path: Path | None) -> Iterator[TextIO]:
    """The end of the file, or else stdout."""
    if path is None:
        yield sys.stdout
    else:
        with path.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file


def write(file: TextIO, result: Result) -> None:
    """Add one result. `index` must be its first field."""
    file.write(_line(result))
    file.flush()


def _line(result: Result) -> str:
    return json.dumps(result, ensure_ascii=False) + "\n"


def _parse(line: str) -> Result | None:
    try:
        result = json.loads(line)
    except (ValueError, RecursionError):
        return None
    match result:
        case {"index": int(index), "key": str(), "finish_reason": str()} if index >= 0:
            return dict(result)
    return None


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with draft.open("wb") as file:
        shutil.copymode(path, draft)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
