"""The shortcuts for plain subschemas allow what the general path allows, and refuse the same."""

import random

import pytest
from json_outputs import accepts, byte_compiler, walk
from random_schemas import random_schema

import maskwright as mw
from maskwright.languages.json_schema import lowering
from maskwright.languages.json_schema.emit.plain import PlainWriter

ODD_VALUES = [None, True, False, -1, 0, 2**31, 1.0, "a", "é", [], ["é"], ["z"], [1], {}, {"a": {}}]
BIG = str(2**31)
ODD_WORDS = {"id": "other.json", "x-note": 1, "minlength": 1, "x-regex-engine": "python-re"}


def plain_schema(rng, depth=3):
    def inner():
        return plain_schema(rng, depth - 1)

    kind = rng.choice(["object", "array", "anyOf"] * depth + ["string", "enum", "number", "other"])
    if kind == "object":
        names = rng.sample("abcd", rng.randint(0, 3))
        optional = {
            "properties": {name: inner() for name in names},
            "required": rng.sample(names, rng.randint(0, len(names))),
            "additionalProperties": rng.choice([True, False, inner()]),
        }
    elif kind == "array":
        optional = {"items": inner(), "minItems": rng.randint(0, 2), "maxItems": 1}
    elif kind == "anyOf":
        return {"anyOf": [inner() for _ in range(rng.randint(1, 3))]}
    elif kind == "string":
        more = rng.choice([{"pattern": "^a+$"}, {"pattern": r"^\w\w$"}, {"format": "date"}, {}])
        optional = {"minLength": rng.randint(0, 2), "maxLength": 1} | more
    elif kind == "enum":
        kind, optional = "string", {"enum": rng.sample(["b", "a", '"\n\x7f'], rng.randint(0, 3))}
    elif kind == "number":
        kind = rng.choice(["number", "integer"])
        optional = {"minimum": rng.randint(-2, 3), "maximum": 2, "format": "int32"}
    else:
        references = [{"$ref": f"#{to}"} for to in ("", "/$defs/a", "/$defs/a", "/$defs/b")]
        return rng.choice([True, False, {}, {"type": "boolean"}, *references])
    schema = {"type": rng.choice([kind, kind, [kind, "null"], ["null", kind]])}
    schema |= {word: value for word, value in optional.items() if rng.random() < 0.7}
    if rng.random() < 0.1:
        schema[rng.choice([*schema])] = rng.choice(ODD_VALUES)
    if rng.random() < 0.1:
        schema.update([rng.choice([*ODD_WORDS.items()])])
    return schema


def with_definitions(rng, depth):
    schema, definitions = plain_schema(rng, depth), {name: plain_schema(rng, 1) for name in "ab"}
    return schema | {"$defs": definitions} if isinstance(schema, dict) else schema


def compile_all(constraints):
    """With a new compiler, which has none of them in its cache. None stands for a refusal."""
    compiler = mw.Compiler(byte_compiler().vocabulary, backend="native")
    for constraint in constraints:
        try:
            yield compiler.compile(constraint)
        except mw.ConstraintError:
            yield None


@pytest.mark.parametrize(("make", "count"), [(with_definitions, 600), (random_schema, 60)])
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
    with_shortcuts = list(compile_all(constraints))
    monkeypatch.setattr(PlainWriter, "node", lambda *arguments: None)
    monkeypatch.setattr(lowering, "plainly_has_value", lambda nodes, root: False)
    without = compile_all(constraints)
    for constraint, quick, slow in zip(constraints, with_shortcuts, without, strict=True):
        assert (quick is None) == (slow is None), constraint
        if quick is not None:
            assert messages(quick) == messages(slow), constraint
            assert accepts(quick, BIG) == accepts(slow, BIG), constraint
            for one, other in [(quick, slow), (slow, quick)] * 3:
                assert accepts(other, walk(one, rng, 25)), constraint


def messages(compiled):
    return {warning.partition(": ")[2] for warning in compiled.warnings}
