"""Fuzzes structural tags with atheris. constraint_checks.py says what must hold.

python fuzz/structural_tags.py -max_total_time=60
"""

import sys

import atheris

with atheris.instrument_imports(include=["maskwright.languages"]):
    from constraint_checks import check

    import maskwright as mw
    from maskwright.languages.tags.formats import _FIELDS

TEXTS = ["", "a", "ab", "aba", "<a>", "<a", "b<a>", "<eos>", "é", "\ud800"]
TOKENS = [97, 98, 256, 257, 999, "<a>", "ab"]
SCHEMAS = [
    True,
    False,
    {"properties": {"a": {"type": "string", "maxLength": 2}, "b": {"enum": [1, " "]}}},
    {"properties": {"a": {"pattern": "</parameter>", "type": "string"}}, "required": ["a"]},
]
CHOICES = {
    "pattern": ["a*", "[]", "(?=a).b?", "("],
    "grammar": ['root ::= root "a" | ""', 'start: /b*/ <a>\n%ignore " "', "root ::= root"],
    "syntax": ["ebnf", "lark", None],
    "style": ["json", "qwen_xml"],
    "json_schema": SCHEMAS,
    "token": TOKENS,
    **dict.fromkeys(["value", "separator"], TEXTS),
    **dict.fromkeys(["min", "max", "max_chars", "max_tokens"], (None, 0, 1, 3, -1)),
    "max_whitespace_cnt": [None, 0, 2],
}
JUNK = [None, 1.5, True, "a", [], {}, [[]], {"type": []}]


def some(source, make):
    return [make() for _ in range(source.ConsumeIntInRange(0, 3))]


def make_field(source, name, depth):
    pick = source.PickValueInList
    if source.ConsumeIntInRange(0, 40) == 40:
        return pick(JUNK)
    match name:
        case "content":
            return make_format(source, depth)
        case "elements" | "tags":
            return some(
                source, lambda: make_format(source, depth, "tag" if name == "tags" else None)
            )
        case "rules":
            return some(source, lambda: [pick(TEXTS + TOKENS), make_format(source, depth)])
        case "begin" | "end":
            return pick([*TEXTS, ["a", "b"], {"token": pick(TOKENS)}])
        case "triggers" | "excludes":
            return some(source, lambda: pick(TEXTS))
        case "trigger_tokens" | "exclude_tokens":
            return some(source, lambda: pick(TOKENS))
    return pick(list(CHOICES.get(name, [False, True])))


def make_format(source, depth, kind=None):
    kind = kind or (source.PickValueInList(list(_FIELDS)) if depth < 5 else "any_text")
    return {"type": kind} | {name: make_field(source, name, depth + 1) for name in _FIELDS[kind]}


def fuzz(data):
    format = make_format(atheris.FuzzedDataProvider(data), 0)
    check(mw.StructuralTag, {"type": "structural_tag", "format": format})


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
