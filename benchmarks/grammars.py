"""Times masks for grammars and for free text with 100 tools, beside llguidance and XGrammar.

    python benchmarks/grammars.py [--engines maskwright ...] [--cases sql c-gbnf c-lark tools]

It uses the Llama 3 vocabulary from the `llama-models` package, and one core's CPU time. A mask is
one fill and one accept, called from Python. `First` is the mean over all the texts right after
compiling, and `Again` the mean over the same texts once more. Each figure is the median of the
rounds, and each round starts from a new compiler. Only texts that every engine accepts are timed,
leaving aside one that accepts none. An engine that needs over three seconds for a pass is timed on
the texts up to there, in one round.
"""

import argparse
import json
import random
from functools import partial
from pathlib import Path
from statistics import median
from time import thread_time
from typing import NamedTuple

import llama
import numpy as np

import maskwright as mw

HERE = Path(__file__).parent
LLAMA = llama.encoding()
SIZE, EOS = LLAMA.n_vocab, LLAMA.eot_token
PATIENCE_SECONDS = 3
VERBS = ["find", "create", "update", "cancel", "list", "export", "share", "archive", "rate", "move"]
THINGS = ["invoice", "flight", "playlist", "ticket", "recipe", "parcel", "meeting", "photo", "plan"]
ARGUMENTS = {
    "query": ({"type": "string"}, ["anything from last week", 'the "blue" one', "café in Lyon"]),
    "note": ({"type": "string", "maxLength": 200}, ["Ring twice, the bell is weak.", "No rush"]),
    "limit": ({"type": "integer", "minimum": 1, "maximum": 500}, [5, 20, 250]),
    "budget": ({"type": "number"}, [19.99, 1200, 0.5]),
    "urgent": ({"type": "boolean"}, [True, False]),
    "order": ({"enum": ["newest", "oldest", "cheapest"]}, ["newest", "cheapest"]),
    "day": ({"type": "string", "format": "date"}, ["2025-02-28", "2024-11-03"]),
    "labels": ({"type": "array", "items": {"type": "string"}}, [["work", "travel"], ["family"]]),
}
SENTENCES = [
    "Let me look that up for you.",
    "I can do that, though it may take a moment if there are many entries.",
    "First I need the current state, since 3 < 5 of the items were changed yesterday.",
    "Here is my plan:\n\n1. Check what exists.\n2. Make the change.\n3. Tell you the result.\n",
    "The page had a <b>bold</b> warning about prices in €, so I will double-check.",
    "That worked. Is there anything else that you would like me to change?",
    "Sorry, I misread the date. I'll try again with the corrected one.",
]


class Case(NamedTuple):
    kind: str
    source: object
    texts: list[str]


def make_tools(rng):
    tools = {}
    for number in range(100):
        names = rng.sample(sorted(ARGUMENTS), rng.randint(2, 5))
        thing = THINGS[number % len(THINGS)]
        tools[f"{VERBS[number // 10]}_{thing}_v{number % 10}"] = {
            "type": "object",
            "properties": {f"{thing}_{name}": ARGUMENTS[name][0] for name in names},
            "required": [f"{thing}_{names[0]}"],
            "additionalProperties": False,
        }
    return tools


def make_reply(rng, tools):
    pieces = []
    for name in rng.sample(sorted(tools), rng.randint(1, 2)):
        keys = tools[name]["properties"]
        arguments = {key: rng.choice(ARGUMENTS[key.split("_")[1]][1]) for key in keys}
        call = f"<function={name}>{json.dumps(arguments, ensure_ascii=False)}</function>"
        pieces += [*rng.sample(SENTENCES, 2), call]
    return " ".join(pieces)


def make_cases():
    rng = random.Random(0)
    tools = make_tools(rng)
    queries = (HERE / "texts/queries.sql").read_text("utf-8").strip().split("\n\n")
    programs = (HERE / "texts/programs.c").read_text("utf-8").split("////\n")
    return {
        "sql": Case("gbnf", (HERE.parent / "examples/select.gbnf").read_text("utf-8"), queries),
        "c-gbnf": Case("gbnf", (HERE / "texts/c_like.gbnf").read_text("utf-8"), programs),
        "c-lark": Case("lark", (HERE.parent / "examples/c_like.lark").read_text("utf-8"), programs),
        "tools": Case("tools", tools, [make_reply(rng, tools) for _ in range(20)]),
    }


def as_tag(tools):
    tags = [
        {
            "type": "tag",
            "begin": f"<function={name}>",
            "content": {"type": "json_schema", "json_schema": schema},
            "end": "</function>",
        }
        for name, schema in tools.items()
    ]
    format = {"type": "triggered_tags", "triggers": ["<function="], "tags": tags}
    return json.dumps({"type": "structural_tag", "format": format})


def as_schema(tools):
    calls = [
        {
            "type": "object",
            "properties": {"name": {"const": name}, "arguments": schema},
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for name, schema in tools.items()
    ]
    return json.dumps({"grammars": [{"json_schema": {"anyOf": calls}}]})


class Maskwright:
    """`prepare` returns a function that compiles, and `start` takes what that returns."""

    def __init__(self):
        self.vocabulary = llama.vocabulary()
        self.mask = mw.allocate_bitmask(1, SIZE)

    def prepare(self, case):
        compiler = mw.Compiler(self.vocabulary, "native")
        compiler.compile(mw.JsonSchema({"type": "null"}))
        if case.kind == "tools":
            return partial(compiler.compile, mw.StructuralTag(as_tag(case.source)))
        return partial(compiler.compile, mw.Grammar(case.source))

    def start(self, compiled):
        matcher = compiled.matcher()
        return partial(matcher.fill_bitmask, self.mask, 0), matcher.accept


class Llguidance:
    def __init__(self):
        import llguidance

        self.library = llguidance
        self.tokenizer = llama.llguidance_tokenizer()
        self.mask = np.zeros(SIZE // 32, np.int32)

    def prepare(self, case):
        if case.kind == "schema":
            grammar = as_schema(case.source)
        elif case.kind == "tools":
            tags = [
                self.library.StructTag(
                    trigger="<function=",
                    begin=f"<function={name}>",
                    grammar=schema,
                    end="</function>",
                )
                for name, schema in case.source.items()
            ]
            grammar = self.library.StructTag.to_grammar(tags, assume_special=False)
        else:
            grammar = self.library.grammar_from(case.kind, case.source)
        return partial(self.library.LLMatcher, self.tokenizer, grammar, log_level=0)

    def start(self, compiled):
        matcher = compiled.deep_copy()
        fill = partial(matcher.unsafe_compute_mask_ptr, self.mask.ctypes.data, self.mask.nbytes)
        return fill, matcher.consume_token


class Xgrammar:
    def __init__(self):
        import xgrammar

        self.library = xgrammar
        tokens = [LLAMA.decode_single_token_bytes(at) for at in range(EOS + 1)]
        tokens += [b""] * (SIZE - len(tokens))
        self.info = xgrammar.TokenizerInfo(tokens, vocab_size=SIZE, stop_token_ids=[EOS])
        self.mask = xgrammar.allocate_token_bitmask(1, SIZE)

    def prepare(self, case):
        compiler = self.library.GrammarCompiler(self.info, max_threads=1)
        if case.kind == "tools":
            return partial(compiler.compile_structural_tag, as_tag(case.source))
        compile = compiler.compile_grammar if case.kind == "gbnf" else compiler.compile_lark
        return partial(compile, case.source)

    def start(self, compiled):
        matcher = self.library.GrammarMatcher(compiled)
        return partial(matcher.fill_next_token_bitmask, self.mask), matcher.accept_token


ENGINES = {"maskwright": Maskwright, "llguidance": Llguidance, "xgrammar": Xgrammar}


def timed(call):
    start = thread_time()
    result = call()
    return result, thread_time() - start


def accepts(engine, compiled, tokens):
    _, accept = engine.start(compiled)
    return all(map(accept, tokens))


def mean_mask_time(engine, compiled, texts):
    seconds = masks = 0
    for tokens in texts:
        fill, accept = engine.start(compiled)
        start = thread_time()
        for token in tokens:
            fill()
            accept(token)
        seconds += thread_time() - start
        masks += len(tokens)
        if seconds > PATIENCE_SECONDS:
            break
    return seconds / masks if masks else float("nan")


def run_rounds(engine, case, texts, rounds):
    for _ in range(rounds):
        compiled, seconds = timed(engine.prepare(case))
        start = thread_time()
        yield seconds, *(mean_mask_time(engine, compiled, texts) for _ in range(2))
        if thread_time() - start > PATIENCE_SECONDS:
            return


def report(name, case, engines, rounds):
    texts = [[*LLAMA.encode_ordinary(text), EOS] for text in case.texts]
    accepted = {}
    for label, engine in engines.items():
        compiled = engine.prepare(case)()
        accepted[label] = [text for text in texts if accepts(engine, compiled, text)]
    common = [text for text in texts if all(text in row for row in accepted.values() if row)]
    for label, engine in engines.items():
        runs = run_rounds(engine, case, common if accepted[label] else [], rounds)
        compiling, first, again = map(median, zip(*runs, strict=True))
        figures = f"{compiling * 1e3:.1f} | {first * 1e6:.1f} | {again * 1e6:.1f}"
        print(f"| {name} | {label} | {len(accepted[label])} of {len(texts)} | {figures} |")
    if case.kind == "tools" and "llguidance" in engines:
        compile = engines["llguidance"].prepare(case._replace(kind="schema"))
        seconds = median(timed(compile)[1] for _ in range(rounds))
        print(f"| {name}, as a schema | llguidance | | {seconds * 1e3:.1f} | | |")


def main():
    cases = make_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    engines = {name: ENGINES[name]() for name in options.engines}
    print("| Case | Engine | Texts accepted | Compile, ms | First, µs a mask | Again, µs a mask |")
    print("|---" * 6 + "|")
    for name in options.cases:
        report(name, cases[name], engines, options.rounds)


if __name__ == "__main__":
    main()
