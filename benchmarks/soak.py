"""A bounded soak of a server of its own, on loopback, with a tiny random model.

    python benchmarks/soak.py [--requests 4000] [--clients 32] [--schemas 450]

The requests take turns on three wires: chat completions, Responses and Messages. They use four
keys, and mix every kind of constraint with tools, scored labels, decisions, free text, bad
constraints and disconnects. It fails on any unexpected status, any finished output that is invalid,
anything that one key learns of another, any work left in the engine, or memory that still grows in
the second half. The default run compiles most of its schemas in the first half.
Memory is read on Linux only.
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

import anthropic
import jsonschema
import openai
from soak_wires import WIRES

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from live_server import LiveServer, save_random_model

KEYS = ["first", "second", "third", "fourth"]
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

    def __init__(self, wire, seed, schema, stranger):
        self.wire = wire
        self.stranger = stranger
        """The server under another key."""
        self.chance = random.Random(seed)
        self.schema = schema
        self.fields = {"temperature": 1, "seed": seed, "max_tokens": 120}

    def ask(self, **fields):
        """Whole or streamed."""
        send = self.chance.choice((self.wire.whole, self.wire.streamed))
        return send(self.fields | fields)

    def constrained(self, check, options, **fields):
        """At times with a tight budget, and with `n` where the wire has it."""
        closes = self.chance.random() < 0.2
        if self.wire.has_n:
            fields["n"] = self.chance.choice((1, 1, 1, 2))
        options = options | {"finish_within_budget": closes}
        answers = self.ask(structured_outputs=options, **fields)
        for answer in answers:
            assert answer.ending in ("stop", "length"), answer
            if answer.ending == "stop" or closes:
                check(answer.text)
        return answers[0].ending

    def fits(self, text):
        jsonschema.validate(json.loads(text), self.schema)

    def json(self):
        return self.constrained(self.fits, {}, **self.wire.format(self.schema))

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

        return self.constrained(matches, constraint)

    def scored(self):
        labels = list(self.schema["properties"])
        (answer,) = self.ask(structured_outputs={"choice": labels, "score": True})
        assert answer.text in labels, answer
        return answer.ending

    def tools(self):
        """A call, and then a turn that has its result."""
        (answer,) = self.ask(**self.wire.must_call("f", self.schema))
        assert answer.calls or answer.ending == "length", answer
        for arguments in answer.calls:
            self.fits(arguments)
        if answer.ending == "tool_calls":
            self.ask(**self.wire.with_result(answer), max_tokens=4)
        return answer.ending

    def free(self):
        return self.ask(max_tokens=8)[0].ending

    def private(self):
        """Another key finds neither this key's response, nor its prompt in the prefix cache."""
        secret = {"input": f"{self.fields['seed']} is my number. " * 20, "max_output_tokens": 1}
        mine = self.wire.server.client.responses.create(**secret)
        usage = self.stranger.client.responses.create(**secret).usage
        assert usage.input_tokens_details.cached_tokens < usage.input_tokens / 2, usage
        with suppress(openai.NotFoundError):
            self.stranger.client.responses.retrieve(mine.id)
            raise AssertionError("another key read a stored response")
        return "apart"

    def decisions(self):
        labels = list(self.schema["properties"])
        choice = {"type": "choice", "choices": [{"value": label} for label in labels]}
        questions = [kind | {"instructions": "Which?"} for kind in (choice, {"type": "predicate"})]
        server = self.wire.server
        chosen, holds = server.client.decisions.create(
            model=server.model, input="Hello", questions=questions
        ).answers
        assert chosen.choice in labels and 0 <= holds.probability <= 1, (chosen, holds)
        return "stop"

    def bad(self):
        with suppress(openai.BadRequestError, anthropic.BadRequestError):
            self.ask(structured_outputs=self.chance.choice(BAD_CONSTRAINTS))
            raise AssertionError("a bad constraint was served")
        return "400"

    def disconnect(self):
        endless = {"type": "array", "items": self.schema, "minItems": 500}
        fields = self.fields | {"guided_json": endless, "max_tokens": 2000}
        if self.chance.random() < 0.5:
            with self.wire.create(fields, stream=True) as stream:
                for _ in range(self.chance.randint(0, 4)):
                    next(stream)
        else:
            with suppress(openai.APITimeoutError, anthropic.APITimeoutError):
                self.wire.create(fields, timeout=self.chance.uniform(0.01, 0.3))
        return "left"


KINDS = ["json"] * 5 + ["text", "tools", "scored", "free", "bad", "disconnect"]
KINDS += ["private", "decisions"]
FAULTS = (
    *(AssertionError, ValueError, jsonschema.ValidationError),
    *(openai.OpenAIError, anthropic.AnthropicError),
)


def send(servers, number, schemas):
    """`servers` has the server under each key."""
    server, stranger = (servers[(number + step) % len(servers)] for step in (0, 1))
    wire, kind = WIRES[number % len(WIRES)](server), KINDS[number % len(KINDS)]
    # The plain JSON requests alone go through every schema in the first quarter of a default run.
    turn = number // len(KINDS) * KINDS.count("json") + number % len(KINDS)
    try:
        ending = getattr(Client(wire, number, schema_number(turn % schemas), stranger), kind)()
    except FAULTS as fault:
        print(f"request {number} ({wire.name}, {kind}): {fault!r}", file=sys.stderr)
        ending = "FAULT"
    return wire.name, kind, ending


def soak(server, args):
    """How the requests ended, and the server's memory in MB after each phase."""
    endings, memory = Counter(), []
    servers = [server.with_key(key) for key in KEYS]
    with ThreadPoolExecutor(args.clients) as pool:
        for phase in range(PHASES):
            first, last = (args.requests * at // PHASES for at in (phase, phase + 1))
            endings.update(pool.map(lambda n: send(servers, n, args.schemas), range(first, last)))
            server.wait_for(running=0, waiting=0, cached_tokens=0)
            metrics = server.metrics()
            memory.append(metrics.get("process_resident_memory_bytes", float("nan")) / 1e6)
            cache = metrics["compile_cache_bytes"] / 1e6
            print(
                f"{last:6} requests: {memory[-1]:.0f} MB resident, {cache:.1f} MB of constraints, "
                f"{metrics['stored_bytes'] / 1e6:.1f} MB of stored responses"
            )
    return endings, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=4000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--schemas", type=int, default=450)
    args = parser.parse_args()

    flags = ["--speculative-config", '{"method": "ngram"}', *(f"--api-key={k}" for k in KEYS[1:])]
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveServer(save_random_model(folder), *flags, key=KEYS[0]) as server,
    ):
        server.chat(max_tokens=1)
        endings, memory = soak(server, args)
        has_logged = "Traceback" in server.log
        if has_logged:
            print(server.log, file=sys.stderr)

    for (wire, kind, ending), count in sorted(endings.items()):
        print(f"{wire:12}{kind:12}{ending:12}{count:6}")
    growth = memory[-1] / memory[PHASES // 2 - 1] - 1
    print(f"memory grew by {growth:.1%} over the second half")
    has_faults = any(ending == "FAULT" for *_, ending in endings)
    return int(has_faults or has_logged or growth > GROWTH_LIMIT)


if __name__ == "__main__":
    sys.exit(main())
