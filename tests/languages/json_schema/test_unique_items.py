"""`uniqueItems` over containers that can run out of ways to differ."""

import json
import random
from itertools import permutations, product

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from json_outputs import EOS, accepts, byte_compiler, compile_schema
from reference import mask_of

import maskwright as mw
from maskwright.errors import UnsupportedError

FLAG = {"type": "boolean"}


def record(optional=(), **fields):
    required = [name for name in fields if name not in optional]
    closed = {"type": "object", "additionalProperties": False}
    return {**closed, "properties": fields, "required": required}


def listed(items, **keywords):
    return {"type": "array", "items": items, **keywords}


def unique(items, **keywords):
    return listed(items, uniqueItems=True, **keywords)


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def allowed(matcher):
    bytes_ = mask_of(matcher, byte_compiler(None).vocabulary)
    assert matcher.error is None
    return bytes_


def all_outputs(matcher, start=b""):
    """Every text that the masks lead to. A dead end fails the test."""
    for byte in allowed(matcher):
        if byte == EOS:
            yield start.decode()
            continue
        assert matcher.accept(byte)
        yield from all_outputs(matcher, start + bytes([byte]))
        matcher.rollback(1)


SMALL_ITEMS = {
    "nothing inside": (record(), [{}]),
    "two flags": (
        record(a=FLAG, b=FLAG),
        [{"a": a, "b": b} for a, b in product([True, False], repeat=2)],
    ),
    "a constant last": (
        record(a={"type": "integer", "minimum": 9, "maximum": 11}, b={"const": "x"}),
        [{"a": a, "b": "x"} for a in (9, 10, 11)],
    ),
    "optional keys": (
        record("ab", a={"const": 1}, b={"const": 1}),
        [{}, {"a": 1}, {"b": 1}, {"a": 1, "b": 1}],
    ),
    "a pattern": (
        record(a={"type": "string", "pattern": "^(x|xy|yx)$"}),
        [{"a": "x"}, {"a": "xy"}, {"a": "yx"}],
    ),
    "short arrays": (listed({"const": 1}, maxItems=2), [[], [1], [1, 1]]),
    "sets": (unique({"enum": ["a", "b"]}), [[], ["a"], ["b"], ["a", "b"], ["b", "a"]]),
    "sets of records": (
        unique(record(a=FLAG), minItems=2),
        [[{"a": True}, {"a": False}], [{"a": False}, {"a": True}]],
    ),
    "constants": ({"enum": [[1], {"a": [1]}, 1, "1"]}, [[1], {"a": [1]}, 1, "1"]),
}


@pytest.mark.parametrize(("item", "values"), SMALL_ITEMS.values(), ids=SMALL_ITEMS)
def test_the_outputs_are_exactly_the_arrays_without_a_repeat(item, values):
    matcher = compile_schema(unique(item), whitespace="compact").matcher()
    arrays = (array for size in range(len(values) + 1) for array in permutations(values, size))
    assert sorted(all_outputs(matcher)) == sorted(map(compact, arrays))


def test_a_least_count_can_take_every_value():
    item, values = SMALL_ITEMS["two flags"]
    matcher = compile_schema(unique(item, minItems=4), whitespace="compact").matcher()
    assert sorted(all_outputs(matcher)) == sorted(map(compact, permutations(values)))
    with pytest.raises(mw.ConstraintError) as caught:
        compile_schema(unique(item, minItems=5))
    assert caught.value.location == "/uniqueItems"


def test_too_many_orders_of_narrow_keys_are_refused():
    schema = unique(record(**dict.fromkeys("abcde", FLAG)))
    assert accepts(compile_schema(schema), json.dumps([dict.fromkeys("abcde", True)]))
    with pytest.raises(UnsupportedError, match="key_order"):
        compile_schema(schema, key_order="any")


LEAVES = [
    (FLAG, [True, False]),
    ({"const": "k"}, ["k"]),
    ({"enum": ["a", "ab", None]}, ["a", "ab", None]),
    ({"type": "integer", "minimum": 1, "maximum": 12}, [1, 10, 12]),
    ({"type": "number"}, [1, 1.5]),
    ({"type": "string"}, ["", "a"]),
    ({"type": "string", "maxLength": 2}, ["a", "ab"]),
    ({"type": "string", "format": "date"}, ["2024-02-28", "2024-02-29"]),
]


def random_item(rng, depth):
    """A schema, and a function that draws from a few of its values."""
    if depth == 0:
        schema, values = rng.choice(LEAVES)
        return schema, lambda: rng.choice(values)
    parts = [random_item(rng, rng.randrange(depth)) for _ in range(rng.randint(1, 3))]
    match rng.randrange(4):
        case 0:
            schema, draw = parts[0]
            schema = listed(schema, maxItems=2, uniqueItems=rng.random() < 0.5)
            return schema, lambda: [draw() for _ in range(rng.randint(0, 2))]
        case 1:
            return {"anyOf": [schema for schema, _ in parts]}, lambda: rng.choice(parts)[1]()
    fields, optional = dict(zip("abc", parts, strict=False)), rng.sample("abc", 1)
    return record(optional, **{name: schema for name, (schema, _) in fields.items()}), lambda: {
        name: draw()
        for name, (_, draw) in fields.items()
        if name not in optional or rng.random() < 0.5
    }


@settings(max_examples=150)
@given(st.integers(), st.sampled_from(["schema", "any"]))
def test_a_model_that_copies_itself_is_turned_aside_in_time(seed, key_order):
    rng = random.Random(seed)
    item, draw = random_item(rng, rng.randint(1, 3))
    try:
        compiled = compile_schema(unique(item), key_order=key_order)
    except UnsupportedError:
        assert key_order == "any"
        return
    is_valid = jsonschema.Draft202012Validator(unique(item)).is_valid
    for _ in range(6):
        array = [draw() for _ in range(rng.randint(2, 5))]
        wish, matcher = [*json.dumps(array).encode(), EOS], compiled.matcher()
        taken = 0
        while taken < len(wish) and wish[taken] in allowed(matcher):
            assert matcher.accept(wish[taken])
            taken += 1
        assert (taken == len(wish)) == is_valid(array), array
        if taken < len(wish):
            assert not matcher.accept(wish[taken])
            assert is_valid(json.loads(bytes(wish[:taken] + matcher.completion())))
