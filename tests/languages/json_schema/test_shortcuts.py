"""The shortcuts for plain subschemas give what the general path gives, errors included."""

import random

import pytest
from random_schemas import random_schema

import maskwright as mw
from maskwright.languages import lower
from maskwright.languages.json_schema import lowering
from maskwright.languages.json_schema.emit import emitter

ODD_VALUES = [None, True, False, -1, 0, 2**31, 1.0, "a", "é", [], ["é"], ["z"], [1], {}, {"a": {}}]


def plain_schema(rng, depth=3):
    kind = rng.choice(["object", "array"] * depth + ["string", "enum", "other"])
    if kind == "object":
        names = rng.sample("abcd", rng.randint(0, 3))
        optional = {
            "properties": {name: plain_schema(rng, depth - 1) for name in names},
            "required": rng.sample(names, rng.randint(0, len(names))),
            "additionalProperties": rng.random() < 0.5,
        }
    elif kind == "array":
        optional = {
            "items": plain_schema(rng, depth - 1),
            "minItems": rng.randint(0, 2),
            "maxItems": 1,
        }
    elif kind == "string":
        optional = {"minLength": rng.randint(0, 2), "maxLength": 1}
    elif kind == "enum":
        kind, optional = "string", {"enum": rng.sample(["b", "a", '"\n\x7f'], rng.randint(0, 3))}
    else:
        return rng.choice([True, False, {"$ref": "#"}, {"type": "boolean"}, {"type": "number"}])
    schema = {
        word: value for word, value in ({"type": kind} | optional).items() if rng.random() < 0.9
    }
    if schema and rng.random() < 0.1:
        schema[rng.choice([*schema])] = rng.choice(ODD_VALUES)
    return schema


def outcome(constraint):
    try:
        return lower(constraint, mw.Limits())
    except mw.ConstraintError as error:
        return str(error)


@pytest.mark.parametrize(("make", "count"), [(plain_schema, 600), (random_schema, 60)])
def test_the_shortcuts_change_nothing(monkeypatch, make, count):
    rng = random.Random(0)
    constraints = [
        mw.JsonSchema(
            make(rng, 2),
            key_order=rng.choice(["schema", "loose", "any"]),
            extra_keys=rng.choice(["allow", "forbid"]),
        )
        for _ in range(count)
    ]
    quick = list(map(outcome, constraints))
    monkeypatch.setattr(emitter, "SHORTCUTS", {})
    monkeypatch.setattr(emitter, "SCALAR_NODES", {})
    monkeypatch.setattr(lowering, "plainly_has_value", lambda nodes, root: False)
    for constraint, expected in zip(constraints, quick, strict=True):
        assert outcome(constraint) == expected, constraint
