"""Carries a program from a worker process to the kernel of its parent.

The parent holds the GIL while it unpacks, so the packed form is one that unpickles with no call
into Python. The result serves the kernel only: each regular language is reduced to its `code`.
"""

import io
import pickle
from typing import Any, NamedTuple

from maskwright.program.builder import Program
from maskwright.program.regular import Regular


class _Code(NamedTuple):
    code: bytes


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Regular):
            return tuple.__new__, (_Code, (value.code,))
        if isinstance(value, tuple):  # A named tuple: plain ones never come here.
            return tuple.__new__, (type(value), tuple(value))
        return NotImplemented


def pack(program: Program) -> bytes:
    """The program as bytes, for a process that runs the same version."""
    stream = io.BytesIO()
    _Packer(stream).dump(program)
    return stream.getvalue()


def unpack(packed: bytes) -> Program:
    """The program, as far as the kernel reads it."""
    program: Program = pickle.loads(packed)
    return program
