import json
import math
import random

import pytest
from json_outputs import check, compile_schema, walk

CASES = {
    "types": ({"type": ["null", "integer"]}, ["null", "-3"], ["1.5", "true", '"1"']),
    "an integer has no fraction": ({"type": "integer"}, ["0", "9" * 40], ["1.0", "1e2", "01"]),
    "numbers stay finite": ({"type": "number"}, ["1.5e300", "-0.0", "2E-400"], ["2e308", "1."]),
    "true is not 1": ({"enum": [1, False]}, ["1", "false"], ["true", "0"]),
    "whole constants": ({"enum": [1, 2.0]}, ["1", "2", "2.0"], ["1.0"]),
    "constants keep their type's spelling": ({"type": "integer", "enum": [1, 2.5]}, ["1"], ["1.0"]),
    "small constants": ({"const": 1e-8}, ["1e-08", "0.00000001"], ["0"]),
    "constants meet other keywords": (
        {"enum": ["a", "bb", "cc", 3, 7], "minLength": 2, "pattern": "b", "maximum": 5},
        ['"bb"', "3"],
        ['"a"', '"cc"', "7"],
    ),
    "containers as constants": (
        {"enum": [{"a": [1, None]}, "x"]},
        ['{"a":[1,null]}', '{\n  "a": [1, null]\n}', '"x"'],
        ['{"a": [1]}', '{"a": [1, null], "b": 2}', "{}"],
    ),
    "64-bit bounds": (
        {"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1},
        [2**63 - 1, -(2**63)],
        [2**63, -(2**63) - 1],
    ),
    "bounds past the usual width": ({"type": "integer", "minimum": 10**100}, [10**100], [10**99]),
    "int32": ({"type": "integer", "format": "int32"}, [2**31 - 1], [2**31]),
    "an open bound holds after rounding": (
        {"exclusiveMinimum": 0, "exclusiveMaximum": 1},
        ["0.5", "5e-324", "0.9999999999999999"],
        ["0", "1", "1e-400", "0.99999999999999999999"],
    ),
    "a bound that no double holds": (
        {"maximum": 2**53 + 3},
        [2**53 + 3, "9007199254740994.0"],
        ["9007199254740995.0"],
    ),
    "draft 4's open bounds": ({"minimum": 1, "exclusiveMinimum": True}, ["1.5"], ["1"]),
    "decimal steps": ({"multipleOf": 0.01}, ["19.99", "3", "1.5e1"], ["19.995"]),
    "steps combine": (
        {"allOf": [{"multipleOf": 0.4}, {"multipleOf": 0.6}], "minimum": 1, "maximum": 3},
        ["1.2", "2.4"],
        ["1.6", "1.8", "3.6"],
    ),
    "an integer step": ({"type": "integer", "multipleOf": 1.5}, ["3", "-6"], ["4", "4.5"]),
    "1.0 is an integer": (
        {"not": {"type": "integer"}},
        ["1.5"],
        ["1.0", "1e2", "1." + "0" * 20 + "1"],
    ),
    "excluded numbers": (
        {"not": {"enum": [0, 2.5]}},
        ["1", "2.4", "-1e-5"],
        ["0", "2.50", "1e-999"],
    ),
    "lengths count code points": ({"maxLength": 1}, ['"🌲"', '"\\ud83c\\udf32"'], ['"ab"']),
    "a pattern is a search": ({"pattern": "b\\d"}, ['"ab1c"', "5"], ['"b"', '"b٤"']),
    "a pattern with lengths": ({"pattern": "^a+$", "minLength": 2}, ['"aa"'], ['"a"', '"ab"']),
    "excluded strings": ({"type": "string", "not": {"const": "a"}}, ['"ab"'], ['"a"', '"\\u0061"']),
}


@pytest.mark.parametrize(("schema", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_scalar_keywords(schema, accepted, rejected):
    check(schema, accepted, rejected)


def test_decimals_in_json_text_are_not_rounded():
    check('{"const": 0.10000000000000000001}', ["0.10000000000000000001"], ["0.1"])


def test_random_numbers_are_within_bounds_as_doubles():
    compiled = compile_schema({"type": "number", "exclusiveMinimum": 0.1})
    rng = random.Random(0)
    for _ in range(100):
        assert 0.1 < json.loads(walk(compiled, rng)) < math.inf
