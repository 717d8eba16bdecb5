"""Requests for the engine's tests, and a way to run them as one batch."""

import maskwright as mw
from maskwright.engine import Request, SamplingParams

WAIT = 60  # Only a test that has already failed waits this long.
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 6},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
        "tags": {"type": "array", "items": {"enum": ["red", "green"]}, "maxItems": 3},
    },
    "required": ["name", "age", "tags"],
    "additionalProperties": False,
}
PERSON = mw.JsonSchema(SCHEMA, whitespace="compact")


def request(prompt="hello", constraint=None, backend=None, **sampling):
    params = SamplingParams(**{"temperature": 0, "max_tokens": 80, **sampling})
    return Request(prompt, constraint, params, backend)


def mixed(**sampling):
    """Free and constrained, greedy and seeded, with prompts of many lengths."""
    return [
        request(
            '{"name":"Ada","age":12} ' * (1 + at % 3) + str(at),
            [PERSON, None, mw.Regex("(red,|green,){6}"), PERSON][at % 4],
            **{"temperature": at // 4, "seed": at, "max_tokens": 40, **sampling},
        )
        for at in range(8)
    ]


def run(engine, requests):
    """Each request's first output, or its error."""
    results = dict(engine.as_completed(requests))
    return [r if isinstance(r, Exception) else r[0] for _, r in sorted(results.items())]


def token_ids(output):
    return [token.id for token in output.tokens]


def essence(outputs):
    return [(token_ids(o), o.text, o.reasoning, o.finish_reason, o.error) for o in outputs]
