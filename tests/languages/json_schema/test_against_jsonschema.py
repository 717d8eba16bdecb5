"""Random schemas, held to the `jsonschema` package in both directions."""

import contextlib
import json
import random
from decimal import Decimal, localcontext

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st
from json_outputs import accepts, compile_schema, walk
from random_schemas import random_schema, random_value

import maskwright as mw
from maskwright.constraints.json_text import dumps
from maskwright.errors import LimitError, UnsupportedError

Base = jsonschema.Draft202012Validator


def is_integer(_, value):
    return type(value) is int or (isinstance(value, Decimal) and value == value.to_integral_value())


Validator = jsonschema.validators.extend(
    Base, type_checker=Base.TYPE_CHECKER.redefine("integer", is_integer)
)


def is_valid(schema, value):
    with localcontext() as context:
        context.prec = 1200
        return Validator(schema, format_checker=Base.FORMAT_CHECKER).is_valid(value)


def parse(text):
    def without_repeats(pairs):
        assert len(dict(pairs)) == len(pairs), text
        return dict(pairs)

    return json.loads(text, parse_float=Decimal, object_pairs_hook=without_repeats)


def hold_to_jsonschema(schema, rng):
    values = [random_value(rng) for _ in range(30)]
    try:
        compiled = compile_schema(schema, key_order="any")
    except (UnsupportedError, LimitError):
        return
    except mw.ConstraintError:
        assert not any(is_valid(schema, value) for value in values)
        return
    for value in values:
        assert accepts(compiled, dumps(value)) == is_valid(schema, value), value
    narrowed = [compiled, compile_schema(schema, whitespace="compact")]
    loose = compile_schema(schema, key_order="loose")
    narrowed.append(loose)
    for text in map(dumps, values):
        assert (
            accepts(narrowed[1], text.replace(" ", ""))
            <= accepts(loose, text)
            <= accepts(compiled, text)
        ), text
    with contextlib.suppress(mw.ConstraintError):
        narrowed.append(compile_schema(schema, extra_keys="forbid", whitespace="compact"))
    for constraint in narrowed * 2:
        output = walk(constraint, rng)
        assert is_valid(schema, parse(output)), output


@settings(max_examples=250)
@given(st.randoms(use_true_random=True), st.integers(1, 3), st.integers())
def test_acceptance_and_walks_agree_with_jsonschema(source, depth, seed):
    hold_to_jsonschema(random_schema(source, depth), random.Random(seed))


def test_few_random_schemas_are_beyond_us():
    rng, refused = random.Random(1), 0
    for _ in range(200):
        try:
            compile_schema(random_schema(rng, 2))
        except mw.ConstraintError as error:
            refused += isinstance(error, UnsupportedError | LimitError)
    assert refused <= 20
