"""The peers' numbers, against exact arithmetic."""

from decimal import Decimal

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import maskwright as mw

DECIMALS = st.builds(
    lambda digits, power: Decimal(digits).scaleb(power),
    st.integers(-1200, 1200),
    st.integers(-3, 1),
)
STEPS = [None, None, *map(Decimal, ["1", "3", "0.01", "0.25", "1.5", "100", "70", "0.007", "0.16"])]


@pytest.fixture(scope="module")
def compiler(byte_vocabulary):
    return mw.Compiler(byte_vocabulary, "guidance")


@settings(max_examples=80)
@given(DECIMALS, DECIMALS, st.sampled_from(STEPS), st.sampled_from(["integer", "number"]), DECIMALS)
def test_a_number_is_admitted_exactly_if_it_is_valid(compiler, one, other, step, kind, probe):
    low, high = sorted([one, other])
    schema = {"type": kind, "minimum": low, "exclusiveMaximum": high}
    try:
        compiled = compiler.compile(mw.JsonSchema(schema | ({"multipleOf": step} if step else {})))
    except mw.ConstraintError as error:
        assume("backend" in error.reason)  # Otherwise no number fits.
        raise
    unit = step or Decimal(1)
    centres = [end // unit * unit for end in (low, high, (low + high) / 2)] + [low, high, probe, 0]
    for value in {centre + by * unit for centre in centres for by in (-1, 0, Decimal("0.1"), 1)}:
        tokens = [*f"{(value + 0).normalize():f}".encode(), 256]
        is_valid = low <= value < high and (kind == "number" or value % 1 == 0)
        is_valid = is_valid and (step is None or value % step == 0)
        assert (compiled.matcher().validate(tokens) == len(tokens)) == is_valid, value
        tokens = [*f"{value:e}".encode(), 256]
        assert is_valid or compiled.matcher().validate(tokens) < len(tokens), value
