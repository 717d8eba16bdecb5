"""The promise, as one table of cases that runs against our engine and against every host.

A host's test gives `check` a function that runs one case, with any model. The cases steer the model
through logit biases alone, so that each tempts the host to break the promise.
"""

import json
import re
from dataclasses import dataclass, field

import jsonschema
import pytest
from host_schemas import COLOUR, LONG_LIST, record

import maskwright as mw

CLOSED_LIST = LONG_LIST | {"x-maskwright": {"finish_within_budget": True}}


class Refused(Exception):
    """What a host's function raises if the host refuses the request, with the host's message."""


@dataclass(frozen=True)
class Case:
    spec: dict | str
    """A schema, or a regex."""
    max_tokens: int = 24
    stop: list = field(default_factory=list)
    eos_bias: int = 0
    reasons: bool = False
    """The output starts inside reasoning, and the end marker's token has a bias of 50."""
    endings: tuple = ("stop",)
    is_valid: bool = True
    text: str = ".*"
    """A regex for the answer."""
    refusal: str | None = None

    @property
    def constraint(self):
        is_regex = isinstance(self.spec, str)
        return mw.Regex(self.spec) if is_regex else mw.JsonSchema(self.spec, whitespace="compact")

    def bias(self, eos_token_ids, end_marker=None):
        biases = dict.fromkeys(eos_token_ids, self.eos_bias)
        return biases | ({end_marker: 50} if self.reasons else {})


CASES = {
    "an eager end waits for a valid output": Case(record(colour=COLOUR), eos_bias=100),
    "a stop string inside the output is text": Case("a,b,c", stop=[","], text="a,b,c"),
    # A host that leaves the stop string in the text gives "a,b,".
    "a stop string that came too early stops later": Case(
        "a,b(,7?){0,40}", stop=[","], eos_bias=-100, text="a,b,*"
    ),
    "an output that is cut off says so": Case(
        LONG_LIST, max_tokens=4, endings=("length",), is_valid=False
    ),
    "a budget closes the output": Case(
        CLOSED_LIST, max_tokens=16, eos_bias=-100, endings=("stop", "length")
    ),
    "a budget that nothing fits is refused": Case(CLOSED_LIST, max_tokens=2, refusal="max_tokens"),
    "a turn cannot end while it reasons": Case(record(colour=COLOUR), eos_bias=100, reasons=True),
}

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def check(case, run):
    """`run(case)` gives the answer, without any reasoning, and "stop" or "length"."""
    if case.refusal is not None:
        with pytest.raises(Refused, match=case.refusal):
            run(case)
        return
    text, ending = run(case)
    assert ending in case.endings and re.fullmatch(case.text, text, re.DOTALL), (text, ending)
    if isinstance(case.spec, str):
        assert re.fullmatch(case.spec, text)
    elif case.is_valid:
        jsonschema.validate(json.loads(text), case.spec)
