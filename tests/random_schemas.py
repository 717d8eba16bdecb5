"""Random schemas and values, from pools so small that keywords overlap and values often fit."""

from decimal import Decimal

NAMES = ["a", "b", "c", "ab"]
TEXTS = ["", "a", "b", "ab", "ba", "abc", "x1", "1.2.3.4"]
NUMBERS = [-1, 0, 1, 2, 3, 4, 6, Decimal("0.5"), Decimal("1.5"), Decimal("0.3")]
PATTERNS = ["^a", "b", "^[ab]{1,2}(?![^a])", "[0-9]", "^(?!ab)", "^(?:a|c|x1)(?![\\s\\S])"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
REFERENCE = {"$ref": "#/$defs/shared"}


def random_value(rng, depth=2):
    kind = rng.choice("nbiisso" + "aaooo" * bool(depth))
    if kind == "a":
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    if kind == "o":
        names = rng.sample([*NAMES, "x1"], rng.randint(0, 3 * bool(depth)))
        return {name: random_value(rng, depth - 1) for name in names}
    return rng.choice({"n": [None], "b": [True, False], "i": NUMBERS, "s": TEXTS}[kind])


def random_schema(rng, depth=3):
    """A 2020-12 schema. It recurs, but only by way of a property or an item."""
    focus = rng.choice(["object", "object", "array", "scalar"])
    root = _keywords(rng, depth, focus, [REFERENCE])
    root["$defs"] = {"shared": _subschema(rng, depth - 1, focus, [])}
    return root


def _subschema(rng, depth, focus, references):
    roll = rng.random()
    if roll < 0.08:
        return rng.random() < 0.5
    if roll < 0.2 and references:
        return dict(rng.choice(references))
    if roll < 0.3 or depth < 0:
        return {"type": rng.choice(TYPES)}
    return _keywords(rng, depth, focus, references)


def _keywords(rng, depth, focus, references):
    def same():
        return _subschema(rng, depth - 1, focus, references)

    def inner():
        kind = rng.choice(["scalar", "scalar", "object", "array"])
        return _subschema(rng, depth - 2, kind, [REFERENCE, {"$ref": "#"}])

    def some(pool, most=2):
        return rng.sample(pool, rng.randint(1, most))

    def count():
        return rng.randint(0, 3)

    def branches():
        return [same() for _ in range(rng.randint(1, 3))]

    makers = {
        "scalar": {
            "type": lambda: some(TYPES, 3),
            "enum": lambda: [random_value(rng, rng.randint(0, 1)) for _ in range(1 + count())],
            "const": lambda: random_value(rng, rng.randint(0, 1)),
            "minimum": lambda: rng.choice(NUMBERS),
            "maximum": lambda: rng.choice(NUMBERS),
            "exclusiveMinimum": lambda: rng.choice(NUMBERS),
            "exclusiveMaximum": lambda: rng.choice(NUMBERS),
            "multipleOf": lambda: rng.choice([2, 3, Decimal("0.5"), Decimal("0.1")]),
            "minLength": count,
            "maxLength": count,
            "pattern": lambda: rng.choice(PATTERNS),
            "format": lambda: "ipv4",
        },
        "array": {
            "type": lambda: "array",
            "items": inner,
            "prefixItems": lambda: [inner() for _ in range(rng.randint(1, 2))],
            "contains": inner,
            "minContains": count,
            "maxContains": count,
            "minItems": count,
            "maxItems": count,
            "uniqueItems": lambda: True,
            "unevaluatedItems": lambda: rng.random() < 0.5 and inner(),
        },
        "object": {
            "type": lambda: "object",
            "properties": lambda: {name: inner() for name in some(NAMES, 3)},
            "patternProperties": lambda: {pattern: inner() for pattern in some(PATTERNS)},
            "additionalProperties": lambda: rng.random() < 0.5 and inner(),
            "required": lambda: some(NAMES),
            "minProperties": count,
            "maxProperties": count,
            "propertyNames": lambda: _subschema(rng, 0, "scalar", []),
            "dependentRequired": lambda: {name: some(NAMES) for name in some(NAMES)},
            "dependentSchemas": lambda: {rng.choice(NAMES): same()},
            "unevaluatedProperties": lambda: rng.random() < 0.5 and inner(),
        },
    }[focus]
    words = some(list(makers), 3)
    if focus == "object" and rng.random() < 0.4:
        words.append("properties")
    if depth > 0:
        makers |= {"allOf": branches, "anyOf": branches, "oneOf": branches}
        makers |= {"not": same, "if": same, "then": same, "else": same}
        for group in rng.sample(["allOf", "anyOf", "oneOf", "not", "if then else"], count() % 3):
            words += group.split()
    rng.shuffle(words)
    return {word: makers[word]() for word in words}
