"""Workbooks, Parquet and OpenAI's batch files, in and out."""

import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from openai.types.chat import ChatCompletion

from maskwright.cli.prompts import Input
from maskwright.cli.results import ResultsFile
from maskwright.cli.template import Template

ROWS = [
    {"id": "007", "review": "=1+1", "day": date(2024, 2, 1), "big": 12345678901234567},
    {"id": "008", "review": " a\r\x07_x000D_ ", "day": None, "big": 2},
    {"id": "009", "review": "Fine", "day": None, "big": 3},
]
PROPERTIES = {"sum": {"const": "=SUM(A1)"}, "n": {"const": 1.5}, "tags": {"const": ["a"]}}
SCHEMA = json.dumps({"type": "object", "properties": PROPERTIES, "required": list(PROPERTIES)})


@pytest.fixture
def batch(run, tiny_model):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "in.parquet")

    def generate(output, *flags):
        files = ["--input", "in.parquet", "--template", "{review}", "--output", output]
        form = ["--json-schema", SCHEMA, "--whitespace", "compact", "--no-describe"]
        return run("generate", "--model", tiny_model, *files, *form, *flags)

    return generate


def read_back(name):
    return [line.fields for line in Input(name, Template("{review}")).read()[0]]


@pytest.mark.parametrize("output", ["out.xlsx", "out.parquet"])
def test_every_value_comes_back_as_it_was_after_an_interruption(batch, monkeypatch, output):
    def add_and_interrupt(results, result, add=ResultsFile.add):
        if result["index"] == 2:
            add(results, result)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ResultsFile, "add", add_and_interrupt)
        assert batch(output).exit_code == 130
    assert "3 complete, 0 cut off, 0 failed (1 from an earlier run)" in batch(output).stderr
    rows, is_workbook = read_back(output), output.endswith(".xlsx")
    big = {"big": "12345678901234567"} if is_workbook else {}  # Excel keeps 15 digits.
    assert [{name: row[name] for name in ROWS[0]} for row in rows] == [ROWS[0] | big, *ROWS[1:]]
    values = [rows[0][name] for name in PROPERTIES]
    assert values == ["=SUM(A1)", 1.5, '["a"]' if is_workbook else ["a"]]
    assert {path.name for path in Path().iterdir()} == {"in.parquet", output}


def test_results_that_a_kill_left_in_the_journal_are_kept(batch, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ResultsFile, "_save", lambda results: None)
        batch("out.xlsx")
    journal = Path("out.xlsx.maskwright-journal")
    journal.write_bytes(journal.read_bytes()[:-9])
    assert "(2 from an earlier run)" in batch("out.xlsx").stderr
    assert [row["id"] for row in read_back("out.xlsx")] == ["007", "008", "009"]


def test_a_workbook_keeps_the_users_formulas_and_sheets(batch):
    assert batch("out.xlsx", "--max-tokens", 2).exit_code == 3
    book = openpyxl.load_workbook("out.xlsx")
    book.active["P1"], book.active["P2"] = "mine", "=LEN(C2)"
    book.create_sheet("Notes")["A1"] = "Hello"
    book.save("out.xlsx")
    assert batch("out.xlsx").exit_code == 0
    book = openpyxl.load_workbook("out.xlsx")
    formulas = [cell.value for row in book.active for cell in row if cell.data_type == "f"]
    assert (formulas, book["Notes"]["A1"].value) == (["=LEN(C2)"], "Hello")
    rows = [(row["finish_reason"], row["mine"]) for row in read_back("out.xlsx")]
    assert rows == [("stop", "=LEN(C2)"), ("stop", None), ("stop", None)]


def test_a_text_that_no_cell_can_hold_goes_on_in_another(run, save):
    text = "word " * 8000
    rows = save("in.jsonl", json.dumps({"review": "", "long": text}))
    run("generate", "--model", "m", "--input", rows, "--template", "{review}", "--output", "o.xlsx")
    (row,) = read_back("o.xlsx")
    assert row["long"] + row["long (2)"] == text


def test_a_workbook_is_read_as_it_looks(run):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("May")
    for row in (["Reviews"], [], ["id", "review", "day"], [7, "Good", date(2024, 5, 1)]):
        sheet.append(row)
    sheet["A4"].number_format = "000\\-00"
    book.save("in.xlsx")
    assert read_back("in.xlsx") == [{"id": "000-07", "review": "Good", "day": date(2024, 5, 1)}]

    book.copy_worksheet(sheet).title = "June"
    book.save("in.xlsx")
    with pytest.raises(ValueError, match=r'"May", "June" all have the columns.*--sheet'):
        read_back("in.xlsx")
    assert len(Input("in.xlsx", Template("{review}"), sheet="June").read()[0]) == 1


def test_parquets_values_are_text_in_a_prompt(run):
    row = {"a": Decimal("1.50"), "b": date(2024, 5, 1), "c": [1, None], "d": float("nan")}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), "in.parquet")
    (line,), _ = Input("in.parquet", Template("{a} {b} {c} <{d}>")).read()
    assert line.prompt == "1.50 2024-05-01 [1, null] <>"


@pytest.mark.parametrize("name", ["in.xlsx", "in.parquet"])
def test_a_damaged_file_gets_one_line(run, save, name):
    result = run("generate", "--model", "m", "--input", save(name, "id,prompt\n1,Hi\n"))
    assert result.stderr.startswith(f"error: {name}: this cannot be read as")


def test_an_openai_batch_file_gives_one_back(run, save, tiny_model):
    form = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"const": [1]}}}
    bodies = [
        {"response_format": form, "temperature": 0.5, "stream": False},
        {"structured_outputs": {"regex": "[0-9]{9}"}, "max_completion_tokens": 2},
        {"tools": [{"type": "function", "function": {"name": "f"}}]},
    ]
    ask = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hi"}]}
    head = {"method": "POST", "url": "/v1/chat/completions"}
    lines = [{"custom_id": f"00{at}", **head, "body": ask | own} for at, own in enumerate(bodies)]
    text = "".join(json.dumps(line) + "\n" for line in lines)

    def results(text):
        run("generate", "--model", tiny_model, "--input", save("in", text), "--output", "out")
        return list(map(json.loads, Path("out").read_text().splitlines()))

    first, cut, refused = results(text)
    assert [line["custom_id"] for line in (first, cut, refused)] == ["000", "001", "002"]
    reply = ChatCompletion.model_validate(first["response"]["body"])
    assert (json.loads(reply.choices[0].message.content), first["error"]) == ([1], None)
    assert reply.usage.prompt_tokens > reply.usage.completion_tokens > 0
    assert cut["response"]["body"]["choices"][0]["finish_reason"] == "length"
    assert refused["response"] is None and '"tools"' in refused["error"]["message"]

    again, whole, _ = results(text.replace('tokens": 2', 'tokens": 12'))
    assert again == first and len(whole["text"]) == 9
