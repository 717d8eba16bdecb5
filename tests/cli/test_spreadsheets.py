"""A batch from a spreadsheet to a spreadsheet: prompts, quotes, scores, and resuming."""

import csv
import json
from pathlib import Path

import pytest

from maskwright.cli.results import ResultsFile
from maskwright.engine import Engine, subtract_batch_mean

REVIEWS = 'text;stars;@by\n"=1+1 is\nbad";-5;+x\nRuns well;4;Åsa\n;1;\nIt leaks;2;\n'
QUOTE = {"type": "string", "x-quote-from": True}
PROPERTIES = {"stars": {"const": -1.5}, "why": QUOTE, "sum": {"const": " =SUM(A1)"}}
SCHEMA = json.dumps({"type": "object", "properties": PROPERTIES, "required": list(PROPERTIES)})
LABELS = ["--choice", "good", "--choice", "bad", "--score"]


@pytest.fixture
def batch(run, save, tiny_model):
    def generate(*flags, rows=REVIEWS):
        source = ["--input", save("in.csv", rows), "--template", "Review: {text}"]
        return run("generate", "--model", tiny_model, *source, "--whitespace", "compact", *flags)

    return generate


@pytest.fixture
def prompts(monkeypatch):
    """The text of each prompt that the model reads."""
    seen = []

    def submit(engine, request, on_update, original=Engine.submit):
        seen.append(engine.tokenizer.decode(engine.tokenize(request)))
        return original(engine, request, on_update)

    monkeypatch.setattr(Engine, "submit", submit)
    return seen


def table():
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=";"))


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_results_carry_the_value_and_the_row_and_quote_only_the_row(batch, prompts):
    results = lines(batch("--json-schema", SCHEMA, "--system", "Be fair."))
    assert [result["finish_reason"] for result in results] == ["stop", "stop", "error", "stop"]
    assert (results[1]["input_text"], results[1]["@by"]) == ("Runs well", "Åsa")
    for result in results[:2]:
        assert result["parsed"] == json.loads(result["text"])
        assert result["parsed"]["why"] and result["parsed"]["why"] in result["input_text"]
    assert "system\nBe fair." in prompts[1] and "Review: Runs well" in prompts[1]
    assert '"why"' in prompts[1] and "x-quote-from" not in prompts[1]


def test_the_form_and_the_chat_template_can_be_left_out(batch, prompts):
    batch("--choice", "splendid", "--no-describe", rows="text\nHi\n")
    result = batch("--choice", "splendid", "--raw", rows="text\nHi\na<|im_end|>\n")
    assert "assistant" in prompts[0] and "splendid" not in prompts[0]
    assert prompts[1:] == ["Review: Hi"]
    assert "<|im_end|>, which is a control token" in lines(result)[1]["error"]


def test_a_csv_has_a_column_for_each_field_and_no_formula_and_resumes(batch):
    def generate():
        return batch("--json-schema", SCHEMA, "--output", "out.csv")

    generate()
    first = table()[0]
    assert list(first) == [
        *("index", "input_text", "input_stars", "'@by", "stars", "why", "sum", "text"),
        *("is_complete", "finish_reason", "error", "key"),
    ]
    assert list(first.values())[:5] == ["0", "'=1+1 is\nbad", "-5", "'+x", "-1.5"]
    assert first["sum"] == "' =SUM(A1)"

    whole = Path("out.csv").read_bytes()
    for size, kept in ((whole.index(b"\nbad") + 1, 0), (len(whole) - 5, 2), (len(whole), 3)):
        Path("out.csv").write_bytes(whole[:size])
        assert (f"({kept} from an earlier run)" in generate().stderr) == (kept > 0)
        assert Path("out.csv").read_bytes() == whole


def test_another_csv_is_left_alone(batch, save):
    assert "line 1 is not a result" in batch("--output", save("out.csv", REVIEWS)).stderr
    assert Path("out.csv").read_text("utf-8") == REVIEWS


def test_the_batchs_mean_covers_the_rows_of_an_interrupted_run(batch, monkeypatch):
    def chances(*flags):
        results = lines(batch(*LABELS, *flags))
        return [result["probabilities"] for result in results if "error" not in result]

    def add_and_interrupt(results, result, add=ResultsFile.add):
        add(results, result)
        if len(results.by_index) == 3:
            raise KeyboardInterrupt

    plain = chances("--calibrate", "none")
    expected = [row["good"] for row in subtract_batch_mean(plain)]
    assert [row["good"] for row in chances("--calibrate", "batch")] == pytest.approx(expected)

    flags = [*LABELS, "--calibrate", "batch", "--output", "out.csv"]
    with monkeypatch.context() as patch:
        patch.setattr(ResultsFile, "add", add_and_interrupt)
        assert batch(*flags).exit_code == 130
    assert [row["finish_reason"] for row in table()] == ["scored", "scored", "error"]
    lines_so_far = Path("out.csv").read_bytes().split(b"\r\n")[:-1]
    Path("out.csv").write_bytes(b"".join(line + b";mine\r\n" for line in lines_so_far))
    assert "3 complete" in batch(*flags).stderr
    assert [row["mine"] for row in table()] == ["mine", "mine", "mine", ""]
    rows = [row for row in table() if not row["error"]]
    assert [float(row["p(good)"]) for row in rows] == pytest.approx(expected, abs=1e-4)
    assert [row["text"] for row in rows] == ["good" if p > 0.5 else "bad" for p in expected]
