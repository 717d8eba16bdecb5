from collections.abc import Sequence
from enum import Enum

class InstructionSet(Enum):
    PORTABLE = 0
    AVX2 = 1
    AVX512 = 2

def instruction_sets() -> list[InstructionSet]: ...
def apply_bitmask(
    logits: object,
    mask: object,
    rows: Sequence[int] | None,
    threads: int,
    instruction_set: InstructionSet | None = None,
) -> None: ...
