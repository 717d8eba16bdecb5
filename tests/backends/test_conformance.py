"""One table of cases for all four backends. Each enforces a case, or refuses it where it says."""

import json
import random
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from typing import Literal

import jsonschema
import numpy as np
import pydantic
import pytest

import maskwright as mw
from maskwright.backends.catalog import BACKENDS, PEERS
from maskwright.errors import UnsupportedError

EOS, CALL = 256, 257
MERGED = [b'{"', b'":', b'",', b'"}', b"00", b".5", b"ab", b"\\u", b">\n", "é".encode(), b'\xa9"']
VOCABULARY = mw.Vocabulary(
    [*(bytes([byte]) for byte in range(256)), b"<eos>", b"<call>", b"", *MERGED],
    eos_token_ids=[EOS],
    special_token_ids=[CALL],
)
CLOSERS = [EOS, *b'"}],']


@dataclass
class Case:
    """`accept` and `reject` hold texts, or lists of tokens. `refused` maps a backend to a place."""

    constraint: object
    accept: list
    reject: list
    refused: dict = field(default_factory=dict)


def record(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def value(schema, accept, reject, refused=None, **options):
    """A case for the schema as the property `v`, so that a refusal has to find its way there."""
    return Case(
        mw.JsonSchema(record(v=schema), **options),
        [f'{{"v": {text}}}' for text in accept],
        [f'{{"v": {text}}}' for text in reject],
        {backend: f"/properties/v{place}" for backend, place in (refused or {}).items()},
    )


def by_peers(place):
    return dict.fromkeys(PEERS, place)


def tag(format):
    return mw.StructuralTag({"type": "structural_tag", "format": format})


def call(begin, end, schema, **options):
    content = {"type": "json_schema", "json_schema": schema, **options}
    return {"type": "tag", "begin": begin, "content": content, "end": end}


class Tide(str, Enum):
    EBB = "ebb"
    FLOOD = "flood"


class Berth(pydantic.BaseModel):
    number: int = pydantic.Field(ge=1, le=40)
    tide: Tide


class Vessel(pydantic.BaseModel):
    name: str
    berths: list[Berth]
    draught: float | None = None
    flag: Literal["red", "blue"] = "red"


INTEGER, BOOLEAN, NULL = ({"type": name} for name in ("integer", "boolean", "null"))
COLOURS = {"type": "object", "properties": {"r": NULL, "g": NULL, "b": NULL}}

CASES = {
    "choice": Case(
        mw.Choice(["a", "ab", "C++ (new)", 'x|"\n\0\\', "é😀", ""]),
        ["a", "ab", "C++ (new)", 'x|"\n\0\\', "é😀", ""],
        ["b", "abb", "CC (new)", "x"],
    ),
    "regex-ascii-classes": Case(mw.Regex(r"\d\w\s?"), ["1a", "0_ "], ["٣a", "1é", "1"]),
    "regex-short-option-first": Case(mw.Regex("a|ab|a*?c"), ["a", "ab", "aac"], ["aa", "b"]),
    "regex-optional-loops": Case(mw.Regex("(a+b)?(cd*)?"), ["", "aab", "cdd"], ["a", "d", "abd"]),
    "regex-valid-utf8": Case(
        mw.Regex("[^a]{1,70}"),
        ["é", "\0", "\ud7ff\ue000😀", "b" * 70],
        ["", "a", "b" * 71, *map(list, [b"\xed\xa0\x80", b"\xe0\x80\x80", b"\xf0\x80\x80\x80"])],
    ),
    "regex-special-token-is-no-text": Case(mw.Regex(".*"), ["<call>"], [[CALL], [CALL + 1], "\n"]),
    "regex-lookahead": Case(mw.Regex(r"(?!no)(?=.*\d)[a-z\d]{2,4}"), ["n1", "ab2c"], ["no1", "ab"]),
    "regex-word-boundary": Case(mw.Regex(r"[a ]+\b[ b]"), ["a ", " b"], ["ab"], by_peers("")),
    "gbnf-recursive": Case(
        mw.Grammar('root ::= "(" root* ")" | [x-z]'),
        ["x", "((((x)y)))"],
        ["(", "xy"],
        {"outlines": ""},
    ),
    "gbnf-left-recursive": Case(mw.Grammar('root ::= root "+" [0-9] | [0-9]'), ["1+2+3"], ["1+"]),
    "lark-has-no-greedy-lexer": Case(mw.Grammar('start: A "ab"\nA: /a+/'), ["aab"], ["ab"]),
    "json-object": Case(mw.JsonObject(), ["{}", '{"a": [1.5e-7, null]}'], ["[]", '{"a":}', "{} "]),
    "pydantic": Case(
        mw.JsonSchema(Vessel),
        [Vessel(name='"é\n', berths=[Berth(number=40, tide="ebb")], draught=2.5).model_dump_json()],
        [
            '{"name": "a", "berths": [{"number": 41, "tide": "ebb"}]}',
            '{"name": "a", "berths": [], "crew": 1}',
            '{"name": "a"}',
        ],
    ),
    "string-escapes": value(
        {"type": "string"},
        [r'"\"\/\u00e9\ud83d\ude00"', '"\x7f"'],
        ['"\t"', r'"\x"', r'"\ud83d"', r'"\ude00"'],
    ),
    "string-length": value(
        {"type": "string", "minLength": 2, "maxLength": 5},
        [r'"\n\ud83d\ude00"', '"ééééé"'],
        ['"a\t"', r'"\ud83d\ude00"', '"abcdef"'],
    ),
    "pattern-is-a-search": value(
        {"type": "string", "pattern": 'a.\\d|"$'},
        ['"xa-1x"', r'"a\"1"', r'"\""'],
        ['"a-٣"', '"a"1"', r'"a\n1"'],
    ),
    "pattern-with-length": value(
        {"type": "string", "pattern": "^[A-H]\\d+$", "maxLength": 3}, ['"A12"'], ['"A123"', '"A"']
    ),
    "format": value({"type": "string", "format": "date"}, ['"2024-02-29"'], ['"2023-02-29"']),
    "number-bounds": value(
        {"type": "number", "exclusiveMinimum": -0.25, "maximum": 1200},
        ["-0.249", "0", "1200.0", "1e-07", "9.9e+02"],
        ["-0.25", "-0.2499999999999999999", "1200.01", "1.3e3", "01", "1."],
    ),
    "int64": value(
        {"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1},
        [-(2**63), 2**63 - 1],
        [-(2**63) - 1, 2**63, 1.5],
    ),
    "multiple-of-listed": value(
        {"type": "integer", "multipleOf": 7, "minimum": -7, "maximum": 99},
        [-7, 0, 98],
        [-14, 8, 105],
    ),
    "multiple-of-cents": value({"type": "number", "multipleOf": 0.01}, [19.99, -3], [19.999]),
    "multiple-of-decimal": value(
        {"type": "number", "multipleOf": 0.25},
        [7, -0.5, 1234.75],
        [0.3, 0.125],
        {"outlines": "/multipleOf"},
    ),
    "not-an-integer": value({"type": "number", "not": INTEGER}, [0.5], [1], by_peers("/not")),
    "one-of-overlapping": value(
        {"oneOf": [{"type": "integer", "maximum": 5}, {"type": "integer", "minimum": 3}]},
        [2, 6],
        [3, 5],
    ),
    "tuple": value(
        {
            "type": "array",
            "prefixItems": [NULL, NULL],
            "items": BOOLEAN,
            "minItems": 1,
            "maxItems": 3,
        },
        ["[null]", "[null,null, true]"],
        ["[]", "[null,true]", "[null,null,true,true]", "[null,]"],
    ),
    "unique-items": value(
        record(
            uniqueItems={"type": "array", "items": NULL, "uniqueItems": False},
            set={"type": "array", "items": INTEGER, "uniqueItems": True},
        ),
        ['{"uniqueItems": [], "set": [1, 2]}'],
        ['{"uniqueItems": [], "set": [1, 1]}'],
        by_peers("/properties/set/uniqueItems"),
    ),
    "quote": value(
        record(said={"type": "string", "x-quote-from": "ebb and flood"}),
        ['{"said": "and flood"}'],
        ['{"said": "ebb flood"}'],
        by_peers("/properties/said/x-quote-from"),
    ),
    "contains": value(
        {"items": BOOLEAN, "type": "array", "contains": {"const": True}},
        ["[false, true]"],
        ["[false]"],
        by_peers("/contains"),
    ),
    "declared-key-never-repeats": value(
        {"type": "object", "properties": {"a": NULL}, "additionalProperties": BOOLEAN},
        ['{"a": null}', "{}"],
        ['{"a": null, "a": true}', r'{"a": null, "\u0061": true}', '{"a": true}', '{"b": 1}'],
    ),
    "required-but-undeclared": value(
        {"type": "object", "required": ["a"], "additionalProperties": NULL}, ['{"a": null}'], ["{}"]
    ),
    "pattern-properties": value(
        {"type": "object", "patternProperties": {"^is": BOOLEAN}, "additionalProperties": NULL},
        ['{"is_up": true, "up": null}'],
        ['{"is_up": null}', r'{"\u0069s": null}', '{"up": true}'],
    ),
    "key-count-and-dependency": value(
        COLOURS | {"minProperties": 1, "maxProperties": 2, "dependentRequired": {"g": ["r"]}},
        ['{"b": null}', '{"r": null, "g": null}'],
        ["{}", '{"g": null}', '{"r": null, "g": null, "b": null}'],
        extra_keys="forbid",
    ),
    "key-count-in-open-object": value(
        {"type": "object", "additionalProperties": NULL, "minProperties": 2},
        ['{"a": null, "b": null}'],
        ['{"a": null, "a": null}'],
        by_peers("/minProperties"),
    ),
    "any-key-order": value(
        COLOURS | {"required": ["g"]},
        ['{"r": null, "g": null}'],
        ['{"r": null}', '{"g": null, "g": null}'],
        key_order="any",
        extra_keys="forbid",
    ),
    "compact": Case(
        mw.JsonSchema(record(a=NULL), whitespace="compact"), ['{"a":null}'], ['{"a": null}']
    ),
    "whitespace-pattern": Case(
        mw.JsonSchema(record(a=NULL), whitespace="\n"), ['{\n"a"\n:\nnull\n}'], ['{"a":null}']
    ),
    "recursive-schema": Case(
        mw.JsonSchema({"type": "array", "items": {"$ref": "#"}}), ["[[[]], []]"], ["[[1]]", "[[]"]
    ),
    "tag-in-free-text": Case(
        tag(
            {
                "type": "triggered_tags",
                "triggers": ["<f="],
                "tags": [call("<f=a>", "</f>", record(x=INTEGER)), call("<f=ab>", "</f>", NULL)],
            }
        ),
        ["", "a <f b", 'so <<f=a>{"x": 1}</f><f=ab>null</f> done'],
        ["<f=c>", '<f=a>{"x": null}</f>', "<f=ab>null"],
    ),
    "tag-with-special-token": Case(
        tag(call("<call>", "!", NULL)),
        [[CALL, *b"null!"], "<call>null!"],
        [[CALL, CALL, *b"null!"], "null!"],
        {"outlines": ""},
    ),
    "tag-with-any-token": Case(
        tag({"type": "exclude_token", "exclude_tokens": [ord("a")]}),
        ["b"],
        ["a", "bb", [0xC3]],
        {"outlines": ""},
    ),
    "tag-with-trailing-whitespace": Case(
        tag(call("<f>\n", "\n</f>", COLOURS | {"additionalProperties": False}, style="qwen_xml")),
        ["<f>\n\n</f>", "<f>\n<parameter=r>null</parameter>\n<parameter=b>null</parameter>\n</f>"],
        ["<f>\n<parameter=r>1</parameter>\n</f>"],
    ),
    "tag-with-undeclared-keys": Case(
        tag(call("<f>", "</f>", {"additionalProperties": {"type": "null"}}, style="qwen_xml")),
        ["<f><parameter=r>null</parameter><parameter=b>null</parameter></f>"],
        ["<f><parameter=r>null</parameter><parameter=r>null</parameter></f>"],
        dict.fromkeys(PEERS, ""),
    ),
}

MALFORMED = [
    mw.JsonSchema(record(count={"type": "intger"})),
    mw.JsonSchema({"enum": []}),
    mw.JsonSchema({"$ref": "#/nowhere"}),
    mw.JsonSchema({"$ref": "https://example.com/elsewhere.json"}),
    mw.JsonSchema({}, whitespace="x"),
    mw.Regex("(a"),
    mw.Regex(r"(a)\1"),
    mw.Choice([]),
    mw.Grammar("root ::= missing"),
    tag({"type": "const_strin", "value": "a"}),
]


@pytest.fixture(scope="module")
def compiler():
    return mw.Compiler(VOCABULARY)


def allowed(matcher):
    mask = mw.allocate_bitmask(1, VOCABULARY.size)
    matcher.fill_bitmask(mask, 0)
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()


def admits(compiled, output):
    """Whether the output can finish. On the way, each mask must agree with `accept`."""
    matcher = compiled.matcher()
    for token in [*(output.encode() if isinstance(output, str) else output), EOS]:
        in_mask = token in allowed(matcher)
        assert matcher.accept(token) == in_mask
        if not in_mask:
            return False
    return True


def walk(matcher, rng):
    """Random tokens from the masks, with a growing taste for closing."""
    tokens = []
    while not matcher.is_finished and len(tokens) < 150:
        options = allowed(matcher)
        closers = [token for token in CLOSERS if token in options]
        token = closers[0] if closers and rng.random() < len(tokens) / 40 else rng.choice(options)
        assert matcher.accept(token), (VOCABULARY.decode(tokens), matcher.error)
        tokens.append(token)
    return tokens


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CASES)
def test_a_case_is_enforced_or_refused_with_its_place(compiler, name, backend):
    case = CASES[name]
    if backend in case.refused:
        with pytest.raises(UnsupportedError, match=f"the {backend} backend") as caught:
            compiler.compile(case.constraint, backend)
        assert caught.value.location == case.refused[backend]
        return
    compiled = compiler.compile(case.constraint, backend)
    assert compiled.backend == backend
    assert [output for output in case.accept if not admits(compiled, output)] == []
    assert [output for output in case.reject if admits(compiled, output)] == []


def without_indentation(tokens):
    kept = []
    for token in tokens:
        if kept[-1:] != [ord("\n")] or token not in (ord(" "), ord("\t")):
            kept.append(token)
    return kept


@pytest.mark.parametrize(
    ("name", "backend"),
    [(name, peer) for name, case in CASES.items() for peer in PEERS if peer not in case.refused],
)
def test_a_walk_through_a_peers_masks_ends_valid(compiler, name, backend):
    constraint, rng = CASES[name].constraint, random.Random(name)
    for _ in range(4):
        matcher = compiler.compile(constraint, backend).matcher()
        tokens = walk(matcher, rng)
        if isinstance(constraint, mw.JsonSchema) and matcher.is_finished:
            parsed = json.loads(VOCABULARY.decode(tokens[:-1]), parse_float=Decimal)
            jsonschema.validate(parsed, json.loads(constraint.text, parse_float=Decimal))
        if not any(
            "repeat" in warning for warning in compiler.compile(constraint, backend).warnings
        ):
            if isinstance(constraint, mw.JsonSchema | mw.JsonObject | mw.StructuralTag):
                tokens = without_indentation(tokens)  # A peer does not bound it by the depth.
            assert compiler.compile(constraint, "native").matcher().validate(tokens) == len(tokens)


@pytest.mark.parametrize("backend", PEERS)
@pytest.mark.parametrize("constraint", MALFORMED, ids=lambda constraint: repr(constraint)[:60])
def test_a_bad_constraint_gets_natives_error(compiler, constraint, backend):
    errors = []
    for name in ("native", backend):
        with pytest.raises(mw.ConstraintError) as caught:
            compiler.compile(constraint, name)
        errors.append((type(caught.value), str(caught.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize("backend", PEERS)
@pytest.mark.parametrize(
    ("constraint", "words"),
    [
        (mw.JsonSchema(COLOURS, key_order="any", extra_keys="forbid"), "schema's order"),
        (mw.JsonSchema({"type": "object", "additionalProperties": NULL}), "repeat an undeclared"),
        (mw.JsonSchema({"type": "number"}), "digits"),
        (mw.JsonSchema({"type": "string", "format": "colour"}), "colour"),
    ],
)
def test_a_peer_warns_of_what_it_does_differently(compiler, constraint, words, backend):
    assert any(words in warning for warning in compiler.compile(constraint, backend).warnings)


@pytest.mark.parametrize("backend", ["guidance", "xgrammar"])
def test_indentation_and_undeclared_keys_are_allowed(compiler, backend):
    compiled = compiler.compile(mw.JsonSchema(COLOURS), backend)
    assert admits(compiled, json.dumps({"g": None, "gg": [{"": [[[1]]]}], "": "é"}, indent=4))


@pytest.mark.parametrize("default", ["auto", *BACKENDS])
@pytest.mark.parametrize("order", [1, -1], ids=["plain-first", "multiple-first"])
def test_a_plain_schema_and_multiple_of_in_either_order(default, order):
    digits = {"type": "integer", "minimum": 0, "maximum": 99}
    pair = [(digits, range(100)), (digits | {"multipleOf": 7}, range(0, 100, 7))][::order]
    compiler = mw.Compiler(VOCABULARY, default)
    compiled = [compiler.compile(mw.JsonSchema(schema)) for schema, _ in pair]
    for one, (_, numbers) in zip(compiled, pair, strict=True):
        assert [n for n in range(110) if admits(one, str(n))] == list(numbers)


def test_all_four_backends_fill_one_bitmask(compiler):
    constraint = mw.JsonSchema({"type": "integer", "multipleOf": 7, "minimum": 20, "maximum": 29})
    mask = mw.allocate_bitmask(5, VOCABULARY.size)
    for row, backend in enumerate(BACKENDS):
        matcher = compiler.compile(constraint, backend).matcher()
        assert matcher.accept(ord("2"))
        matcher.fill_bitmask(mask, row)
    bits = np.unpackbits(mask.view(np.uint8), axis=1, bitorder="little")
    assert [np.flatnonzero(row).tolist() for row in bits[:4]] == [list(b"18")] * 4
    assert bits[4].all()
