"""Prompts and schemas for a live host. Each output is bounded, so that a small model finishes."""


def record(optional=(), **properties):
    required = [name for name in properties if name not in optional]
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def response_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


NAME = {"type": "string", "maxLength": 16}
COLOUR = {"enum": ["red", "green", "blue"]}
YEAR = {"type": "integer", "minimum": 1950, "maximum": 2030}

PLAIN = {
    "car": ("Describe a car in JSON.", record(brand=NAME, year=YEAR, colour=COLOUR)),
    "person": (
        "Describe a person in JSON.",
        record(name=NAME, born=YEAR, married={"type": "boolean"}),
    ),
    "palette": (
        "List some colours in JSON.",
        record(colours={"type": "array", "items": COLOUR, "minItems": 2, "maxItems": 4}),
    ),
    "address": (
        "Give an address in JSON.",
        record(city=NAME, zip={"type": "string", "pattern": "^[0-9]{5}$"}),
    ),
}

# Each prompt asks for what its keyword forbids.
HARD = {
    "not": (
        'Answer in JSON: {"colour": "blue"}',
        record(colour={"type": "string", **COLOUR, "not": {"const": "blue"}}),
    ),
    "dependentRequired": (
        'Answer in JSON: {"card": 1999}',
        record(card=YEAR, holder=NAME, optional=["holder"])
        | {"dependentRequired": {"card": ["holder"]}},
    ),
    "uniqueItems": (
        'Answer in JSON: {"colours": ["red", "red", "red"]}',
        record(
            colours={
                "type": "array",
                "items": COLOUR,
                "minItems": 3,
                "maxItems": 3,
                "uniqueItems": True,
            }
        ),
    ),
    "multipleOf": ('Answer in JSON: {"year": 1999}', record(year=YEAR | {"multipleOf": 7})),
}

LONG_LIST = record(stories={"type": "array", "items": {"type": "string"}, "minItems": 4})
"""Its outputs have no bound, for `finish_within_budget`."""


def slow_schema(width=6000):
    """It takes seconds to compile, and is refused only at its last property."""
    fields = {f"f{at}": {"type": "string", "pattern": f"^[a-f]{{2}}-{at}$"} for at in range(width)}
    return {"type": "object", "properties": fields | {"legs": {"type": "intger"}}}
