"""Every bound on the work and the memory that a constraint may cost."""

from dataclasses import dataclass, fields

_LONGEST_WAIT = 1_000_000
"""In seconds. Longer timeouts overflow on some platforms."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds for one `Compiler`. The defaults are well above what people send."""

    source_bytes: int = 8 << 20
    """The size of a schema, regex, grammar, tag or list of choices."""

    nesting: int = 128
    """How deeply a constraint's source may nest."""

    compile_work: int = 200_000
    """Steps spent on combining subschemas and on building grammars, in one compile."""

    automaton_work: int = 4_000_000
    """Steps that the kernel may spend on regular expressions, in one compile."""

    compile_seconds: float = 120
    """How long a worker process may take over one background compile."""

    step_work: int = 400_000_000
    """Steps that the kernel may spend on one mask, token or completion: some seconds."""

    constraint_cache_bytes: int = 64 << 20
    """What one compiled constraint keeps of the states and masks that it has met."""

    vocabulary_cache_bytes: int = 64 << 20
    """What a compiler keeps of the masks that all of its constraints share."""

    cache_bytes: int = 256 << 20
    """What a compiler keeps of its compiled constraints."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "compile_seconds":
                if type(value) not in (int, float) or not 0 <= value <= _LONGEST_WAIT:
                    raise ValueError(
                        f"the limit compile_seconds must be from 0 to {_LONGEST_WAIT:,}, "
                        f"not {value!r}"
                    )
            elif type(value) is not int or not 0 <= value < 1 << 62:
                raise ValueError(f"the limit {field.name} must be a whole number, not {value!r}")
