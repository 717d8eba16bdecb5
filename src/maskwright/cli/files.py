"""Reads text files as people save them: in UTF-8, UTF-16 or UTF-32, with any line ends."""

import json
import re
import sys
from pathlib import Path

from maskwright.errors import line_and_column

_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def read_text(path: str) -> str:
    """The text of a file, or of stdin for `-`, with its line ends as they are."""
    text = read_leniently(path)
    if bad := _ESCAPED_BYTE.search(text):
        raise ValueError(f"{path}: {place(unix_lines(text[: bad.start()]))}: {bad_byte(text)}")
    return text


def read_leniently(path: str, encoding: str | None = None) -> str:
    """As `read_text`, but a byte that is not UTF-8 stays in the text for `bad_byte` to find."""
    data = _take_stdin() if path == "-" else Path(path).expanduser().read_bytes()
    # Detected by the byte order mark, or else by where the zeros are.
    encoding = encoding or json.detect_encoding(data)
    try:
        return data.decode(encoding, "surrogateescape" if "utf-8" in encoding else "strict")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: not text: byte {error.start} is not {encoding}") from None
    except LookupError:
        raise ValueError(f"there is no text encoding named {encoding}") from None


def _take_stdin() -> bytes:
    if sys.stdin.closed:
        raise ValueError("only one of the files can be - (stdin)")
    with sys.stdin.buffer as stream:
        return stream.read()


def bad_byte(text: str) -> str | None:
    """A message on the first byte in the text that was not UTF-8, if there is one."""
    bad = _ESCAPED_BYTE.search(text)
    return f"the byte 0x{ord(bad[0]) & 0xFF:02X} is not UTF-8: save it as UTF-8" if bad else None


def unix_lines(text: str) -> str:
    """With each line end as a line feed."""
    return re.sub(r"\r+\n?", lambda end: "\n" if "\n" in end[0] else "\n" * len(end[0]), text)


def place(before: str) -> str:
    """The line and column of the character that follows `before`."""
    return line_and_column(before, len(before))
