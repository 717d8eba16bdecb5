"""Masks stay exact while a container uses up its values, when earlier verdicts are reused."""

import json
import random

import pytest
from reference import mask_of, reference_mask, start

import maskwright as mw

WORDS = ["a", "b", "ab", "ba", "aa", "bb", "aab", "aba", "b\n"]
PIECES = [
    *map(str, range(14)),
    *WORDS,
    "00",
    "05",
    "120",
    "0.",
    ".5",
    ".0",
    "1.5",
    "-1",
    "e1",
    "e-",
]
LEADS, ENDS = (
    ["", " ", ",", ", ", '"', ' "', ',"', '","'],
    ["", ",", "]", '"', '",', '"]', '":', "e"],
)
TOKENS = {lead + piece + end for lead in LEADS for piece in ["", *PIECES] for end in ENDS}
TOKENS = sorted({text.encode() for text in TOKENS if text} | {bytes([b]) for b in range(256)})
VOCABULARY = mw.Vocabulary([*TOKENS, b"<eos>"], eos_token_ids=[len(TOKENS)])
COMPILER = mw.Compiler(VOCABULARY, "native")

SMALL = {"type": "integer", "minimum": -1, "maximum": 12}
HALVES = {"type": "number", "minimum": 0, "maximum": 5, "multipleOf": 0.5}
LETTERS = {"type": "string", "pattern": "^[ab]{1,2}$"}


def unique(items, **more):
    return {"type": "array", "items": items, "uniqueItems": True, **more}


def spelled(*values):
    return [json.dumps(value) for value in values]


CASES = {
    "ranking": (unique(SMALL, minItems=14), spelled(*range(-1, 13))),
    "halves": (
        unique(HALVES),
        ["-0", "0.50", "1e0", "15e-1", "2.0", "2.5", "3", "3.5", "4", "4.5", "5"],
    ),
    "scores": (
        unique({"type": "number", "minimum": 0, "maximum": 1}),
        ["0", "1", "0.5", "0.1", "1e-2", "0.12", "0.05", "0.99999999999999", "0.10000000000000005"],
    ),
    "listed": (
        unique({"enum": [*WORDS, 1, 12, 120, 1.5, None]}),
        spelled(*WORDS, 1, 12, 120, 1.5, None),
    ),
    "letters": (unique(LETTERS, maxItems=6), spelled(*WORDS[:6])),
    "short": (
        unique({"type": "string", "maxLength": 2}),
        [*spelled(*WORDS[:5], "b\n"), '"\\u0062b"'],
    ),
    "mixed": (unique({"anyOf": [LETTERS, SMALL]}), spelled(*WORDS[:6], 1, 10, 11, 12)),
    "two arrays": (
        {"anyOf": [unique(SMALL), {"items": SMALL, "maxItems": 6}]},
        spelled(*range(13)),
    ),
    "keys": (
        {"type": "object", "propertyNames": LETTERS, "additionalProperties": SMALL},
        [f"{key}:1" for key in spelled(*WORDS[:6])],
    ),
    "keys beside a name": (
        {
            "properties": {"aab": {"enum": WORDS}},
            "patternProperties": {"^a[ab]?$": {"enum": WORDS}, "^b[ab]?$": SMALL},
            "additionalProperties": False,
            "x-maskwright": {"key_order": "any"},
        },
        ['"aab":"a"', '"a":"b"', '"ab":"a"', '"aa":"ab"', '"b":1', '"ba":12', '"bb":1'],
    ),
    "records": (
        unique(
            {
                "type": "object",
                "properties": {"a": LETTERS, "b": {"type": "integer", "minimum": 0, "maximum": 2}},
                "required": ["a", "b"],
                "additionalProperties": False,
            }
        )
        | {"x-maskwright": {"key_order": "any"}},
        ['{"a":"a","b":0}', '{"b":1,"a":"a"}', '{"a":"a","b":2}', '{"a":"b","b":0 }'],
    ),
    "points": (
        unique({"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}),
        ["[1,0.5]", "[1.0,0]", "[0,0]"],
    ),
    "pairs": (
        unique(
            {
                "type": "array",
                "items": {"type": "integer", "minimum": 10, "maximum": 12},
                "minItems": 2,
                "maxItems": 2,
            }
        ),
        [f"[{x},{y}]" for x in (10, 12) for y in (10, 11, 12)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_masks_equal_the_reference_as_the_values_run_out(name):
    schema, entries = CASES[name]
    constraint, rng = mw.JsonSchema(schema), random.Random(name)
    opening, closing = "{}" if name.startswith("keys") else "[]"
    matcher, written = COMPILER.compile(constraint).matcher(), ""
    # The second time, after a rollback, the later entries come in another order.
    for _ in range(2):
        kept = len(entries) // 2 if written else 0
        entries = entries[:kept] + rng.sample(entries[kept:], len(entries) - kept)
        text = opening + ", ".join(entries) + closing
        start = len(opening + ", ".join(entries[:kept])) if written else 0
        matcher.rollback(len(written) - start)
        tokens = [TOKENS.index(bytes([byte])) for byte in text.encode()]
        for at in range(start, len(tokens)):
            wrong = mask_of(matcher, VOCABULARY) ^ reference_mask(
                constraint, VOCABULARY, tokens[:at]
            )
            assert not wrong, (text[:at], [TOKENS[token] for token in wrong][:9])
            assert matcher.accept(tokens[at])
        written = text


@pytest.mark.parametrize(
    ("used", "start", "can_be_new"),
    [
        ("0.5, 5", "5", False),
        ("0.5", "5.000", True),
        ("5, 50e-2", "0.05", False),
        ("0", "0.", True),
        ("0", "0e", False),
        ("0", "-", False),
        ("1, 1.5", "1", False),
        ("1", "0.1", True),
    ],
)
def test_a_number_can_start_only_if_it_can_become_an_unused_value(used, start, can_be_new):
    tokens = [TOKENS.index(bytes([byte])) for byte in f"[{used}, {start}".encode()]
    matcher = COMPILER.compile(mw.JsonSchema(unique(HALVES))).matcher()
    assert (matcher.validate(tokens) == len(tokens)) == can_be_new


@pytest.mark.parametrize("declared", [{}, {"c": True}])
def test_no_comma_follows_the_last_possible_key(declared):
    schema = {"properties": declared, "patternProperties": {"^[ab]$": True}}
    matcher = COMPILER.compile(mw.JsonSchema(schema, extra_keys="forbid")).matcher()
    for text, allowed in [('{"a": "b", "b": "a"', {"}"}), ('{"b": ["a", "b"]', {"}", ","})]:
        tokens = [TOKENS.index(bytes([byte])) for byte in text.encode()]
        for mark in "},":
            whole = [*tokens, TOKENS.index(mark.encode())]
            assert (matcher.validate(whole) == len(whole)) == (mark in allowed)


def test_memory_does_not_grow_with_the_square_of_the_keys():
    keys = [f"k{at}" for at in range(2000)]
    schema = {"properties": dict.fromkeys(keys, SMALL), "additionalProperties": False}
    compiled = COMPILER.compile(mw.JsonSchema(schema, key_order="any"))
    ids = {token[0]: at for at, token in enumerate(TOKENS) if len(token) == 1}
    tokens = [ids[byte] for byte in json.dumps(dict.fromkeys(reversed(keys), 1)).encode()]
    matcher = compiled.matcher()
    assert all(map(matcher.accept, tokens)) and matcher.is_accepting
    assert compiled.nbytes < 20e6

    # Back in the middle of an early key, whose list of keys has since been forgotten.
    matcher.rollback(len(tokens) - len('{"k1999": 1, "k199'))
    assert matcher.validate([ids[ord("9")]]) == 0
    assert matcher.validate([ids[ord("8")], ids[ord('"')]]) == 2


@pytest.mark.parametrize("seed", range(4))
def test_records_can_use_up_all_their_values_and_never_reach_a_dead_end(byte_vocabulary, seed):
    """The reference shares the steps' rules, so this holds those to a plain list of the records."""
    fields = {
        "a": {"enum": ["x", "xy", "z"]},
        "b": {"type": "integer", "minimum": 1, "maximum": 2},
        "c": {"enum": ["x", "w"]},
    }
    item = {
        "type": "object",
        "properties": fields,
        "required": [*fields],
        "additionalProperties": False,
    }
    schema = mw.JsonSchema(
        {"type": "array", "items": item, "uniqueItems": True}, whitespace="compact"
    )
    left = [
        f'{{"a":"{a}","b":{b},"c":"{c}"}}'.encode()
        for a in ("x", "xy", "z")
        for b in (1, 2)
        for c in "xw"
    ]
    random.Random(seed).shuffle(left)
    matcher = start(byte_vocabulary, schema, b"[")
    while left:
        record = left[-1]
        for at, byte in enumerate(record):
            expected = {other[at] for other in left if other.startswith(record[:at])}
            assert mask_of(matcher, byte_vocabulary) - set(b"]") == expected and matcher.accept(
                byte
            )
        left.pop()
        assert matcher.accept(ord(",")) == bool(left)
