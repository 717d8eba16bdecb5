"""A bounded soak of a server of its own, on loopback, with a tiny random model.

    python benchmarks/soak.py [--requests 2000] [--clients 32] [--schemas 500]

The requests mix every kind of constraint with tools, free text, bad constraints and disconnects.
It fails on any unexpected status, any finished output that is invalid, any work left in the
engine, or memory that still grows once every schema has been seen. Memory is read on Linux only.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import jsonschema
import openai

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from live_server import LiveServer, save_random_model

PHASES = 8
GROWTH_LIMIT = 0.05
"""How much memory may grow over the second half of the run."""

BAD_CONSTRAINTS = [
    {"json": {"type": "intger"}},
    {"json": {"type": "integer", "minimum": 2, "maximum": 1}},
    {"json": {"$ref": "#/nowhere"}},
    {"json": "{"},
    {"regex": "(a"},
    {"grammar": "root ::= missing"},
    {"choice": []},
    {"structural_tag": {"type": "structural_tag", "format": {"type": "other"}}},
    {"regex": "a", "choice": ["a"]},
]


def schema_number(number):
    chance = random.Random(number)
    values = [
        {"type": "boolean"},
        {"type": "string", "maxLength": chance.randint(0, 8)},
        {"type": "string", "pattern": f"^[a-f]{{{chance.randint(1, 4)}}}-[0-9]$"},
        {"type": "integer", "minimum": -number, "maximum": number},
        {"enum": [f"v{number}", None, 1.5]},
        {"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": True},
        {"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 0, "maximum": 99}]},
    ]
    fields = {f"f{number}_{at}": value for at, value in enumerate(chance.sample(values, 3))}
    return {"type": "object", "properties": fields, "required": list(fields)[:2]}


class Client:
    """Sends one request of each kind. A method returns how it ended, and raises on a fault."""

    def __init__(self, server, seed, schema):
        self.server = server
        self.chance = random.Random(seed)
        self.schema = schema
        self.fields = {"temperature": 1, "seed": seed, "max_tokens": 120}

    def constrained(self, constraint, check):
        """Whole or streamed, and at times with `n` or a tight budget."""
        closes = self.chance.random() < 0.2
        extra = {"structured_outputs": constraint | {"finish_within_budget": closes}}
        n = self.chance.choice((1, 1, 1, 2))
        texts, reasons = [""] * n, [None] * n
        if self.chance.random() < 0.5:
            for chunk in self.server.chat(extra=extra, n=n, stream=True, **self.fields):
                (choice,) = chunk.choices
                texts[choice.index] += choice.delta.content or ""
                reasons[choice.index] = choice.finish_reason
        else:
            choices = self.server.chat(extra=extra, n=n, **self.fields).choices
            texts, reasons = zip(
                *((c.message.content, c.finish_reason) for c in choices), strict=True
            )
        for text, reason in zip(texts, reasons, strict=True):
            assert reason in ("stop", "length"), reason
            if reason == "stop" or closes:
                check(text)
        return reasons[0]

    def fits(self, text):
        jsonschema.validate(json.loads(text), self.schema)

    def json(self):
        return self.constrained({"json": self.schema}, self.fits)

    def text(self):
        constraint, pattern = self.chance.choice(
            [
                ({"regex": r"[a-zé]{2,6}@\d{1,3}"}, r"[a-zé]{2,6}@[0-9]{1,3}"),
                ({"choice": ["rye", "oats", "稲"]}, "rye|oats|稲"),
                ({"grammar": 'root ::= [1-9] | [1-9] "+" root'}, r"[1-9](\+[1-9])*"),
            ]
        )

        def matches(text):
            assert re.fullmatch(pattern, text), text

        return self.constrained(constraint, matches)

    def tools(self):
        tool = {"type": "function", "function": {"name": "f", "parameters": self.schema}}
        fields = {"tools": [tool], "tool_choice": "required", **self.fields}
        (choice,) = self.server.chat(**fields).choices
        assert not choice.message.content, choice
        assert choice.message.tool_calls or choice.finish_reason == "length", choice
        for call in choice.message.tool_calls or ():
            self.fits(call.function.arguments)
        return choice.finish_reason

    def free(self):
        return self.server.chat(**self.fields | {"max_tokens": 8}).choices[0].finish_reason

    def bad(self):
        with suppress(openai.BadRequestError):
            self.server.chat(extra={"structured_outputs": self.chance.choice(BAD_CONSTRAINTS)})
            raise AssertionError("a bad constraint was served")
        return "400"

    def disconnect(self):
        extra = {"guided_json": {"type": "array", "items": self.schema, "minItems": 500}}
        fields = self.fields | {"max_tokens": 2000}
        if self.chance.random() < 0.5:
            with self.server.chat(extra=extra, stream=True, **fields) as stream:
                for _ in range(self.chance.randint(0, 4)):
                    next(stream)
        else:
            with suppress(openai.APITimeoutError):
                self.server.chat(extra=extra, timeout=self.chance.uniform(0.01, 0.3), **fields)
        return "left"


KINDS = ["json"] * 5 + ["text", "tools", "free", "bad", "disconnect"]


def send(server, number, schemas):
    kind = KINDS[number % len(KINDS)]
    # The plain JSON requests alone go through every schema in the first half of a default run.
    turn = number // len(KINDS) * KINDS.count("json") + number % len(KINDS)
    try:
        return kind, getattr(Client(server, number, schema_number(turn % schemas)), kind)()
    except (AssertionError, ValueError, jsonschema.ValidationError, openai.OpenAIError) as fault:
        print(f"request {number} ({kind}): {fault!r}", file=sys.stderr)
        return kind, "FAULT"


def soak(server, args):
    """How the requests ended, and the server's memory in MB after each phase."""
    endings, memory = Counter(), []
    with ThreadPoolExecutor(args.clients) as pool:
        for phase in range(PHASES):
            first, last = (args.requests * at // PHASES for at in (phase, phase + 1))
            endings.update(pool.map(lambda n: send(server, n, args.schemas), range(first, last)))
            server.wait_for(running=0, waiting=0, cached_tokens=0)
            metrics = server.metrics()
            memory.append(metrics.get("process_resident_memory_bytes", float("nan")) / 1e6)
            cache = metrics["compile_cache_bytes"] / 1e6
            print(f"{last:6} requests: {memory[-1]:.0f} MB resident, {cache:.1f} MB of constraints")
    return endings, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--schemas", type=int, default=500)
    args = parser.parse_args()

    drafts = ("--speculative-config", '{"method": "ngram"}')
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveServer(save_random_model(folder), *drafts) as server,
    ):
        server.chat(max_tokens=1)
        endings, memory = soak(server, args)
        has_logged = "Traceback" in server.log
        if has_logged:
            print(server.log, file=sys.stderr)

    for (kind, ending), count in sorted(endings.items()):
        print(f"{kind:12}{ending:12}{count:6}")
    growth = memory[-1] / memory[PHASES // 2 - 1] - 1
    print(f"memory grew by {growth:.1%} over the second half")
    has_faults = any(ending == "FAULT" for _, ending in endings)
    return int(has_faults or has_logged or growth > GROWTH_LIMIT)


if __name__ == "__main__":
    sys.exit(main())
