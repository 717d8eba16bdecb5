"""Schemas and grammars as people save them."""

import json

import pytest
import yaml

SCHEMA = {"type": "object", "properties": {"größe": {"enum": ["groß"]}}, "required": ["größe"]}
TEXT = json.dumps(SCHEMA, indent=2, ensure_ascii=False)
NAMED = {"name": "size", "strict": True, "schema": SCHEMA}
FORMAT = {"type": "json_schema", "json_schema": NAMED}
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.fixture
def accepts(run):
    def check(flag, name, text):
        result = run("check", flag, name, "-", stdin=text)
        assert not result.stderr
        return result.exit_code == 0

    return check


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("s.json", TEXT.encode(encoding)) for encoding in ENCODINGS),
        *(("s.json", f"\n{TEXT}\n".replace("\n", end)) for end in ("\r\n", "\r", "\n\n")),
        ("s.yaml", yaml.dump(SCHEMA, allow_unicode=True).encode("utf-16")),
        ("s.yml", yaml.dump(SCHEMA, default_flow_style=True)),
        ("schema", yaml.dump({"response_format": FORMAT})),
        *(
            ("s.json", json.dumps(envelope))
            for envelope in [
                NAMED,
                FORMAT,
                {"model": "m", "messages": [], "response_format": FORMAT},
                {"text": {"format": {"type": "json_schema", **NAMED}}},
                {"structured_outputs": {"json": SCHEMA}},
                {"type": "function", "function": {"name": "f", "parameters": SCHEMA}},
                {"name": "f", "input_schema": SCHEMA},
            ]
        ),
    ],
)
def test_every_form_of_a_schema_means_the_same(accepts, save, name, content):
    save(name, content)
    assert accepts("--json-schema", name, '{"größe": "groß"}')
    assert not accepts("--json-schema", name, '{"größe": "klein"}')


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_form_of_a_grammar_means_the_same(accepts, save, encoding):
    name = save("g.gbnf", '\r\nroot ::= word+\r\n\r\nword ::= "é"\r\n'.encode(encoding))
    assert accepts("--grammar", name, "éé")
    assert not accepts("--grammar", name, "e")


@pytest.mark.parametrize(
    ("source", "accepted", "rejected"),
    [
        ("enum: [no, on]", '"no"', "false"),
        ("const: 2024-01-31", '"2024-01-31"', '"2024-01-30"'),
        ("enum: [12:30, 007]", '"007"', "750"),
        ("{type: integer, maximum: 1e3}", "1000", "1001"),
        ("properties: {200: {const: ~}}", '{"200": null}', '{"200": 1}'),
        ("$defs: {a: &a {type: integer}}\nitems: {<<: *a, minimum: 2}", "[2]", "[2.5]"),
    ],
)
def test_yaml_means_what_it_looks_like(accepts, save, source, accepted, rejected):
    name = save("s.yaml", source)
    assert accepts("--json-schema", name, accepted)
    assert not accepts("--json-schema", name, rejected)


def test_a_schema_with_an_envelopes_key_is_still_a_schema(accepts, save):
    name = save("s.json", json.dumps({"name": "x", "properties": {"schema": {"const": 1}}}))
    assert accepts("--json-schema", name, '{"schema": 1}')
    assert not accepts("--json-schema", name, '{"schema": 2}')


@pytest.mark.parametrize("key", ["body", "extra_body"])
def test_a_request_is_taken_out_of_what_carries_it(accepts, save, key):
    name = save("s.json", json.dumps({"custom_id": "1", key: {"guided_json": {"type": "null"}}}))
    assert accepts("--json-schema", name, "null")
    assert not accepts("--json-schema", name, "1")


def test_a_schema_may_allow_anything_on_purpose(accepts, save):
    assert accepts("--json-schema", save("s.json", '{"title": "Anything"}'), "[1]")


def test_stdin_stands_for_one_file_only(run):
    result = run("check", "--json-schema", "-", "-", stdin='{"type": "null"}')
    assert result.stderr == "error: only one of the files can be - (stdin)\n"


LAUGHS = "a0: &a0 [%s]\n" % ("x" * 9000) + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.json", '{\r\n  "type": "string"\r\n  "x": 1}', "line 3, column 3: not JSON"),
        ("s.json", '{"type": "string", "type": "null"}', 'the key "type" appears twice'),
        ("s.json", '{"enum": [1, ]}', "remove the comma"),
        ("s.json", "{\n// Note\n}", "line 2, column 1: not JSON: remove the comment"),
        ("s.json", "```json\n{}\n```", "remove the Markdown fence"),
        ("s.json", " \n", "the file is empty"),
        ("s.json", '{\n"const": "é"}'.encode("cp1252"), "line 2, column 11: the byte 0xE9"),
        ("s.json", "{}".encode("utf-16")[:-1], "not text"),
        ("s.json", '{"name": "car", "shema": {"type": "null"}}', "no schema object in it"),
        ("s.json", '{"name": "car", "schema": "car.json"}', "no schema object in it"),
        ("s.json", '{"type": "json_schema"}', "no schema object in it"),
        ("s.json", '{"type": "object", "schema": {"required": ["a"]}}', "keep one of the two"),
        ("s.yaml", "type: [string\nenum: 1", "line 2, column 5: not YAML"),
        (
            "s.yaml",
            "type: string\ntype: 'null'",
            "line 2, column 1: not YAML: this key is repeated",
        ),
        ("s.yaml", "const: !!binary aGk=", "/const: a bytes is not JSON"),
        ("s.yaml", "const: !!bool maybe", "line 1, column 8: not YAML: remove the tag !!bool"),
        ("s.yaml", "const: !!timestamp noon", "remove the tag !!timestamp"),
        ("s.json", '{"config": {"responseSchema": {"type": "null"}}}', "would allow anything"),
        ("s.json", '{"title": "Car", "$defs": {"a": {"type": "null"}}}', 'it has "$defs" but no'),
        ("s.json", '{"name": "car", "schema": {"year": "int"}}', 'it has "year" but no'),
        ("s.yaml", "&a {items: *a}", "contains itself"),
        pytest.param("s.yaml", LAUGHS, "source_bytes", id="aliases"),
    ],
)
def test_a_broken_file_gets_one_line_that_says_why(run, save, name, content, message):
    result = run("check", "--json-schema", save(name, content))
    assert result.exit_code == 1
    assert result.stderr.startswith(f"error: {name}: ")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_missing_file_is_named(run):
    result = run("check", "--grammar", "nowhere.lark")
    assert result.stderr == "error: nowhere.lark: No such file or directory\n"
