"""Fuzzes the JSON Schema front end with atheris.

    python fuzz/json_schema.py -max_total_time=60

Schemas are built from real keywords with values of any type, so most are malformed somewhere deep.
Only `ConstraintError` may come out, and a schema that compiles must have an output.
"""

import json
import sys
from decimal import Decimal

import atheris

with atheris.instrument_imports(include=["maskwright"]):
    import maskwright as mw
    from maskwright.constraints.json_text import dumps
    from maskwright.constraints.schema.keywords import ASSERTIONS

BYTES = mw.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], eos_token_ids=[256])
COMPILER = mw.Compiler(BYTES, "native", limits=mw.Limits(compile_work=5_000, cache_bytes=1 << 20))

KEYWORDS = sorted(ASSERTIONS | {"$defs", "$id", "id", "$anchor", "$dynamicAnchor", "$schema"})
NAMES = ["a", "b", "^a", "", "\ud800"]
TEXTS = [
    *NAMES,
    *("null", "boolean", "integer", "number", "string", "array", "object"),
    *("#", "#a", "#/$defs/a", "#/properties/a", "#/allOf/0", "#/not", "a#", "http://[", "urn:a"),
    *("date", "hostname", "int32", "(", "[^a]+$", "http://json-schema.org/draft-04/schema#"),
]
NUMBERS = [
    0,
    1,
    2,
    3,
    -1,
    2**31,
    2**53 + 1,
    10**30,
    10**399,
    0.5,
    0.1,
    1e-320,
    1.7976931348623157e308,
]
SCALARS = [None, True, False, *TEXTS, *NUMBERS, Decimal("1e-390"), Decimal("-1e390")]


def pick(data, options):
    return options[data.ConsumeIntInRange(0, len(options) - 1)]


def value(data, depth):
    kind = data.ConsumeIntInRange(0, 3) if depth else 0
    if kind == 0:
        return pick(data, SCALARS)
    size = range(data.ConsumeIntInRange(0, 4))
    if kind == 1:
        return [value(data, depth - 1) for _ in size]
    return {pick(data, NAMES if kind == 2 else KEYWORDS): value(data, depth - 1) for _ in size}


def run(source):
    data = atheris.FuzzedDataProvider(source)
    options = {
        "key_order": pick(data, ["schema", "any"]),
        "extra_keys": pick(data, ["allow", "forbid"]),
    }
    text = dumps(
        {pick(data, KEYWORDS): value(data, 5) for _ in range(data.ConsumeIntInRange(1, 5))}
    )
    if data.ConsumeIntInRange(0, 15) == 15:
        cut = data.ConsumeIntInRange(0, len(text))
        text = text[:cut] + data.ConsumeUnicode(4) + text[cut:]
    try:
        matcher = COMPILER.compile(mw.JsonSchema(text, **options)).matcher()
    except mw.ConstraintError:
        return
    if "min" not in text:  # A least size can ask for an output of gigabytes.
        output = matcher.completion()
        assert matcher.validate([*output, 256]) == len(output) + 1
        json.loads(bytes(output))


if __name__ == "__main__":
    atheris.Setup(sys.argv, run)
    atheris.Fuzz()
