import json
from pathlib import Path

import pytest

CAR = Path(__file__).parents[2] / "examples/car.json"
VALID = '{"year": 1994, "make": "Škoda", "model": "Felicia", "car_type": "sedan"}'


def test_it_compiles_and_lists_the_warnings(run):
    result = run("check", "--json-schema", '{"type": "string", "minlength": 2}')
    warning, verdict = result.stdout.splitlines()
    assert warning.startswith("warning: ") and "minlength" in warning
    assert (verdict, result.exit_code) == ("ok: the native backend enforces the constraint", 0)


def test_a_bad_constraint_gets_one_line_with_its_file_and_place(run, save):
    schema = save("bad.json", '{"properties": {"legs": {"type": "intger"}}}')
    result = run("check", "--json-schema", schema)
    assert result.exit_code == 1
    assert result.stderr.startswith("error: bad.json: /properties/legs/type: ")
    assert result.stderr.count("\n") == 1


def test_it_shows_where_a_text_fails_and_what_was_allowed(run, save):
    text = save("car.txt", '{"year": 1994, "make": "名", "model": "F",\n "car_type": "van"}')
    result = run("check", "--json-schema", CAR, text)
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "car.txt: line 2, column 15: 'v' is not allowed",
        '   "car_type": "van"}',
        "                ^",
        """allowed here: 'SUV"', 'coupe"', 'sedan"', 'truck"'""",
    ]


@pytest.mark.parametrize(
    ("flags", "text", "expected"),
    [
        (["--regex", "[a-z]+[0-9]"], "ab", "column 3: the text ends too early"),
        (["--regex", "[a-z]+"], "ab!", "allowed here: 'a' to 'z', the end of the text"),
        (["--regex", "[a-z]+[0-9]"], "\r\nab\r\n", "line 2, column 3: the text ends too early"),
        (["--regex", "é+"], "éè", "column 2: 'è' is not allowed"),
        (["--choice", "yes", "--choice", "no"], "maybe", "allowed here: 'no', 'yes'"),
        (["--json-object"], "[]", "column 1: '[' is not allowed"),
        (["--json-schema", CAR], VALID[:-1] + ', "x": 1}', "',' is not allowed"),
    ],
)
def test_failures(run, flags, text, expected):
    result = run("check", *flags, "-", stdin=text)
    assert result.exit_code == 1
    assert expected in result.stdout


@pytest.mark.parametrize(
    "text", [VALID, VALID + "\n", f"\r\n{json.dumps(json.loads(VALID), indent=2)}\r\n\r\n"]
)
def test_a_valid_text_passes_however_it_was_saved(run, save, text):
    result = run("check", "--json-schema", CAR, save("car.txt", text.encode("utf-16")))
    assert (result.stdout, result.exit_code) == ("ok: car.txt is valid\n", 0)


def test_line_ends_count_where_the_constraint_asks_for_them(run, save):
    assert run("check", "--regex", r"a\r\nb\r\n", save("text", "a\r\nb\r\n")).exit_code == 0
    assert run("check", "--regex", r"a\r\nb\r\n", save("text", "a\nb\n")).exit_code == 1


def test_it_names_the_option_that_would_let_a_text_pass(run):
    reordered = json.dumps(dict(reversed(json.loads(VALID).items())))
    result = run("check", "--json-schema", CAR, "-", stdin=reordered)
    assert result.stdout.endswith("hint: it is valid with --key-order any\n")
    assert (
        run("check", "--json-schema", CAR, "--key-order", "any", "-", stdin=reordered).exit_code
        == 0
    )


@pytest.mark.parametrize(("text", "status"), [("((x))", 0), ("((x)", 1)])
def test_grammars_and_tags(run, save, text, status):
    grammar = 'root ::= "(" root ")" | "x"'
    tag = {"type": "structural_tag", "format": {"type": "grammar", "grammar": grammar}}
    for flag, content in [("--grammar", grammar), ("--structural-tag", json.dumps(tag))]:
        assert run("check", flag, save("source", content), "-", stdin=text).exit_code == status


def test_a_model_supplies_the_special_tokens(run, save, smol_name):
    flags = ["--grammar", save("turn.lark", 'start: <|im_start|> "user"'), "--model", smol_name]
    assert run("check", *flags, "-", stdin="<|im_start|>user").exit_code == 0
    assert "allowed here: <|im_start|>" in run("check", *flags, "-", stdin="user").stdout


@pytest.mark.parametrize("token", ["<|im_start|>", "<[97]>"])
def test_without_a_model_named_tokens_are_never_mistaken_for_bytes(run, save, token):
    flags = ["--grammar", save("turn.lark", f"start: {token}")]
    assert run("check", *flags).stdout.startswith("ok: the constraint is well formed")
    result = run("check", *flags, "-", stdin="a")
    assert result.exit_code == 1
    assert result.stderr.endswith("add --model\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "give a constraint"), (["--regex", "a", "--choice", "b"], "not --regex and --choice")],
)
def test_it_takes_exactly_one_constraint(run, flags, message):
    result = run("check", *flags)
    assert result.exit_code == 2
    assert message in result.stderr
