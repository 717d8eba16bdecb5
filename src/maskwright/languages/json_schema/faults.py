"""What becomes of a part of a schema that is malformed or cannot be enforced.

The reader hands each such fault to a policy. The default one refuses the schema. A policy that
returns lets the reader go on, and so learns of all the faults in one pass. The program of such a
pass enforces nothing reliably, and is thrown away: see tools/lenient.py.
"""

from collections.abc import Callable
from typing import NamedTuple, NoReturn

from maskwright.errors import ConstraintError


class Fault(NamedTuple):
    """`culprit` is the pointer of the smallest part without which the error would not arise.

    `key` is set if the culprit is an object's schema, and only this key of it is at fault.
    """

    error: ConstraintError
    culprit: str
    key: str | None = None


Policy = Callable[[Fault], object]


def refuse(fault: Fault) -> NoReturn:
    """The policy under which a schema is enforced exactly or not at all."""
    raise fault.error
