"""Draws constraints of the shapes that make masks slow, each with a valid text.

    python benchmarks/cliffs.py --search 100 --seed 1

The shapes are counts within counts, texts that overlap what follows them, markup that nests,
lookaheads, and items that must differ. Each gets random classes, marks, counts and wrappers.
"""

import json

import maskwright as mw

NOUNS = (
    "amber bridge cedar delta ember field grove harbor island juniper kettle lantern meadow north "
    "orchard pebble quarry river stone"
)
WORDS = NOUNS.split()
# Each takes all that `prose` writes.
CLASSES = [".", r"[^\n]", "[a-z ]", r"[\w ]", "[^;!]", r"[\s\S]", "[ -~]"]
MARKS = [("*", "*"), ("**", "**"), ("_", "_"), ("(", ")"), ("[", "]"), ("<b>", "</b>"), ("`", "`")]


def prose(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


def as_constraint(rng, pattern, text):
    """The pattern by itself, or in a JSON string, which may have lengths of its own."""
    if rng.random() < 0.4:
        return mw.Regex(pattern), text
    string = {"type": "string", "pattern": f"^{pattern}$"}
    if rng.random() < 0.6:
        string |= {"minLength": len(text) // 3, "maxLength": len(text) + rng.choice([10, 500])}
    return mw.JsonSchema({"type": "object", "properties": {"a": string}}), json.dumps({"a": text})


def counted_parts(rng):
    ending = rng.choice(["\n", ". ", ", ", "; ", " and "])
    least, most = rng.choice([0, 1, 10]), rng.choice([60, 80, 200])
    spelled = ending.replace("\n", r"\n").replace(".", r"\.")
    part = f"{rng.choice(CLASSES)}{{{least},{most}}}({spelled})"
    pattern = f"({part}{rng.choice(['', '?'])}){{1,{rng.choice([20, 50])}}}"
    return as_constraint(rng, pattern, "".join(prose(rng, 6) + ending for _ in range(16)))


def counted_words(rng):
    word, gap = rng.choice([(r"\w", r"\W"), (r"\S", r"\s"), (r"\p{L}", "[ ,.]"), ("[a-z]", " ")])
    pattern = f"({word}{{1,{rng.choice([12, 30])}}}{gap}{{{rng.choice([0, 1])},3}}){{5,150}}"
    return as_constraint(rng, pattern, prose(rng, 100) + " ")


def banned_words(rng):
    words = "|".join(rng.sample([a + b for a in WORDS for b in WORDS], rng.choice([1, 10, 100])))
    ban = rng.choice([rf"(?!.*\b({words})\b)", f"(?!.*({words}))"])
    body = rng.choice([".{1,1500}", r".{5,80}\. .{20,1500}", r"(.{1,200}\. ){1,20}"])
    return as_constraint(rng, ban + body, "".join(prose(rng, 6) + ". " for _ in range(16)))


def needed_words(rng):
    words = rng.sample(WORDS, rng.randint(1, 2))
    needs = "".join(rf"(?=.*\b{word}s\b)" for word in words)
    body = rng.choice([".{50,1500}", r"(.{10,200}\. ){1,20}"])
    sentences = "".join(prose(rng, 6) + ". " for _ in range(12))
    return as_constraint(rng, needs + body, f"{sentences}the last {'s '.join(words)}s. ")


def late_count(rng):
    (start, written), count = (
        rng.choice([("[a-z]", "e"), (" ", " "), ("e", "e")]),
        rng.choice([8, 20]),
    )
    return as_constraint(rng, f".*{start}.{{{count}}}", prose(rng, 100) + written + "x" * count)


def markup(rng):
    marks = rng.sample(MARKS, rng.randint(1, 3))
    barred = "".join(sorted({mark[0] for pair in marks for mark in pair}))
    barred = barred.replace("]", r"\]").replace("[", r"\[")
    plain = rng.choice([f"[^{barred}]", r"[^\n]", ".", f"[a-z {barred}]"])
    ways = [plain + rng.choice(["", "+", "{1,200}", "{1,30}"])]
    ways += [f"{json.dumps(start)} span+ {json.dumps(end)}" for start, end in marks]
    grammar = f"root ::= span{rng.choice(['+', '{1,2000}'])}\nspan ::= {' | '.join(ways)}"
    marked = (f"{prose(rng, 6)} {prose(rng, 2).join(rng.choice(marks))} " for _ in range(12))
    return mw.Grammar(grammar), "".join(marked)


def query(rng):
    both, either = rng.choice([(" AND ", " OR "), (" and ", " or "), (" & ", " | ")])
    term = rng.choice(["[a-z]+", "[a-zA-Z0-9]{1,30}", "[^ ()]{1,20}"])
    grammar = f'root ::= {term} | root " "? root | root "{both}" root | root "{either}" root'
    groups = (f"({prose(rng, 2)}{both}{prose(rng, 1)})" for _ in range(14))
    return mw.Grammar(grammar + ' | "(" root ")"'), either.join(groups)


def unique_records(rng):
    codes = rng.sample([f"{a} {b} {c}" for a in WORDS for b in WORDS for c in WORDS], 1500)
    fields = {"code": ({"enum": codes[: rng.choice([200, 1500])]}, lambda at: codes[at])}
    others = {
        "score": ({"type": "integer", "minimum": 1, "maximum": 5}, lambda at: at % 5 + 1),
        "done": ({"type": "boolean"}, lambda at: at % 2 == 0),
        "place": ({"enum": WORDS}, lambda at: WORDS[at % len(WORDS)]),
    }
    fields |= rng.sample(sorted(others.items()), rng.randint(0, 2))
    names = rng.sample(sorted(fields), len(fields))
    item = {"type": "object", "properties": {name: fields[name][0] for name in names}}
    item |= {"required": names, "additionalProperties": False}
    records = [{name: fields[name][1](at) for name in names} for at in range(100)]
    return mw.JsonSchema({"type": "array", "items": item, "uniqueItems": True}), json.dumps(records)


SHAPES = [
    counted_parts,
    counted_words,
    banned_words,
    needed_words,
    late_count,
    markup,
    query,
    unique_records,
]


def cases(rng, count):
    """Each one's name, constraint and a valid text."""
    for at in range(count):
        shape = SHAPES[at % len(SHAPES)]
        yield f"{shape.__name__} {at}", *shape(rng)
