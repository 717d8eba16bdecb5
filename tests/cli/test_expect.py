"""`generate --expect`, with constraints that leave the model no choice."""

import json

import pytest

ANSWER = {"city": "St. John's", "price": 12.5, "tags": ["a", "b"]}
SCHEMA = json.dumps({"const": ANSWER, "properties": {name: {} for name in ANSWER}})


@pytest.fixture
def score(run, save, tiny_model):
    def generate(name, rows, *flags):
        source = ["--input", save(name, rows), "--template", "{text}", "--whitespace", "compact"]
        return run("generate", "--model", tiny_model, *source, *flags)

    return generate


def figures(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_accuracy_counts_a_failed_row_and_skips_one_without_a_label(score):
    rows = "text,Label\na,+1\nb,no\nc,\n,+1\n"
    for _ in range(2):  # The second time, from the file.
        result = score("in.csv", rows, "--regex", "[+]1", "--expect", "label", "--output", "o.csv")
        assert result.stdout == "accuracy 33.3% (1 of 3 rows)\n"


def test_objects_are_scored_by_field(score):
    labels = [
        {"city": "st johns", "price": "12.50", "tags": ["b", "a"]},
        {"city": "Oslo", "price": None, "tags": ["a", "c", "d"]},
    ]
    rows = "".join(json.dumps({"text": "Hi", "right": label}) + "\n" for label in labels)
    result = score("in.jsonl", rows, "--json-schema", SCHEMA, "--expect", "right")
    assert figures(result.stderr)[-6:] == [
        "accuracy 50.0% (1 of 2 rows)",
        "field precision recall F1 labels",
        "city 50.0% 50.0% 50.0% 2",
        "price 50.0% 100.0% 66.7% 1",
        "tags 75.0% 60.0% 66.7% 5",
        "(all) 62.5% 62.5% 62.5% 8",
    ]


def test_a_column_may_hold_one_property(score):
    flags = ["--json-schema", SCHEMA, "--expect", "price", "--expect", "city", "--output", "o.xlsx"]
    result = score("in.csv", "text,city,price\na,Oslo,12.5\nb,,125\n", *flags)
    assert figures(result.stdout)[2:4] == ["price 50.0% 50.0% 50.0% 2", "city 0.0% 0.0% 0.0% 1"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--expect", "lable"], 'no field "lable"'),
        (["--expect", "label", "--choice", "yes"], 'line 2: "maybe" is no --choice'),
        (["--expect", "label", "--json-schema", SCHEMA], "line 2: the label is no JSON object"),
    ],
)
def test_labels_that_cannot_be_right_are_named_before_the_run(score, flags, message):
    assert message in score("in.csv", "text,label\na,maybe\n", *flags).stderr
