"""The regex dialects. Syntax that only one of them can read is accepted by all."""

from enum import Enum, auto


class Dialect(Enum):
    """Settles what the dialects read differently, and whether a match must cover the whole text."""

    SCHEMA = auto()
    """ECMA-262, as a search."""
    REGEX = auto()
    """ECMA-262, matched whole. `{,3}` and `[^]]` mean what they do in Python."""
    XGRAMMAR = auto()
    """The same as `REGEX`, but only ASCII letters have another case."""
    LARK = auto()
    """Python's syntax and Unicode classes, matched whole, as a terminal of a grammar."""
    PYTHON = auto()
    """Exactly `re.fullmatch`."""
    PYTHON_SEARCH = auto()
    """Exactly `re.search`."""
    RUST_SEARCH = auto()
    """Exactly a search with Rust's `regex` crate, which is Pydantic's default."""

    @property
    def is_search(self) -> bool:
        """Whether the match may be anywhere in the text."""
        return self in (Dialect.SCHEMA, Dialect.PYTHON_SEARCH, Dialect.RUST_SEARCH)

    @property
    def is_ecma(self) -> bool:
        """Whether `\\w` and `\\d` are ASCII by default, and `.` stops at any kind of line end."""
        return self in (Dialect.SCHEMA, Dialect.REGEX, Dialect.XGRAMMAR)


ENGINE_DIALECTS = {"rust-regex": Dialect.RUST_SEARCH, "python-re": Dialect.PYTHON_SEARCH}
"""The values of a schema's `x-regex-engine`, which are those of Pydantic's `regex_engine`."""
