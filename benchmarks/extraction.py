"""How right `extract` is, and what it costs beside one generation with every value quoted.

    python benchmarks/extraction.py quality MODEL [--show]
    python benchmarks/extraction.py length MODEL

MODEL is anything that `maskwright.load` takes.
"""

import argparse
import json
import re
import time
from collections import Counter
from pathlib import Path

import yaml

import maskwright as mw

DOCUMENTS = Path(__file__).parent / "texts" / "documents.yaml"


def schema_of(form, quoted=False):
    if isinstance(form, dict):
        return {"type": "object", "properties": {k: schema_of(v, quoted) for k, v in form.items()}}
    if isinstance(form, list):
        is_list = isinstance(form[0], dict)
        return {"type": "array", "items": schema_of(form[0], quoted)} if is_list else {"enum": form}
    kind, _, description = form.partition(": ")
    schema = {"type": "string", "format": "date"} if kind == "date" else {"type": kind}
    if quoted and kind == "string":
        schema["x-quote-from"] = True
    return schema | ({"description": description} if description else {})


def cases(quoted=False):
    """Each document's text, its schema and its right answer."""
    data = yaml.safe_load(DOCUMENTS.read_text(encoding="utf-8"))
    for document in data["documents"]:
        schema = {"title": document["form"]} | schema_of(data["forms"][document["form"]], quoted)
        yield document["text"], schema, document["answer"]


def values(data, key=""):
    """Each scalar with its field. Case, spaces and punctuation do not count in a string."""
    if isinstance(data, dict):
        return sum((values(value, f"{key}/{name}") for name, value in data.items()), Counter())
    if isinstance(data, list):
        return sum((values(item, key) for item in data), Counter())
    plain = re.sub(r"\W", "", data.lower()) if isinstance(data, str) else data
    return Counter([] if data is None else [(key, plain)])


def scores(answers):
    right = given = expected = filled = absent = 0
    for data, (_, schema, answer) in zip(answers, cases(), strict=True):
        found, wanted = values(data), values(answer)
        right, given = right + (found & wanted).total(), given + found.total()
        expected += wanted.total()
        missing = schema["properties"].keys() - answer.keys()
        filled, absent = filled + len(missing & (data or {}).keys()), absent + len(missing)
    return {
        "f1": round(200 * right / (given + expected), 1),
        "precision": round(100 * right / max(given, 1), 1),
        "absent_filled": round(100 * filled / absent, 1),
    }


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    return result, {name: round(value, 1) for name, value in seconds.items()}


def quality(model, show):
    results, cost = timed(lambda: [model.extract(text, schema) for text, schema, _ in cases()])
    for result in results if show else ():
        print(*(f"{name}: {field}" for name, field in result.fields.items()), "", sep="\n")
    print(json.dumps({"way": "extract"} | scores([result.data for result in results]) | cost))
    settings = {"temperature": 0, "max_tokens": 400}
    outputs, cost = timed(lambda: [model.generate(t, s, **settings) for t, s, _ in cases(True)])
    answers = [output.parsed or output.partial for output in outputs]
    print(json.dumps({"way": "generate, quoted"} | scores(answers) | cost))


def length(model):
    """A lease's terms stand in the middle of clauses that say nothing about them."""
    text, schema, _ = next(case for case in cases() if case[1]["title"] == "Contract")
    schema["properties"] = {key: schema["properties"][key] for key in ("tenant", "monthly_rent")}
    for size in (10_000, 100_000):
        clause = "Schedule item {}. Fixtures are to be kept clean, and returned in good order.\n"
        filler = [clause.format(size + at) for at in range(size // len(clause.format(size)))]
        long = "".join([*filler[: len(filler) // 2], text, *filler[len(filler) // 2 :]])
        result, cost = timed(lambda long=long: model.extract(long, schema))
        print(json.dumps({"characters": len(long), "found": result.data} | cost))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["quality", "length"])
    parser.add_argument("model")
    parser.add_argument("--show", action="store_true", help="print every value")
    args = parser.parse_args()
    with mw.load(args.model) as model:
        quality(model, args.show) if args.task == "quality" else length(model)
