"""Results files that earlier versions wrote open whole. The fixtures are their own output."""

import csv
import io
import json
from pathlib import Path

import pyarrow.parquet
import pytest


def cases(name):
    return list(map(json.loads, Path(__file__).with_name(name).read_text("utf-8").splitlines()))


FIRST_PROMPTS = (
    '{"id": 7, "prompt": "Größe?", "shop": "a", "max_tokens": 12}\n'
    '{"messages": [{"role": "user", "content": "Hi"}]}\n'
)
FIRST = [
    {
        "flags": ["--input", "in", "--output", "out.jsonl", *case["flags"]],
        "files": {"in": FIRST_PROMPTS, "out.jsonl": "\n".join(case["results"]) + "\n"},
    }
    for case in cases("first_format.jsonl")
]
SECOND = cases("second_format.jsonl")


def rows_of(path):
    data = path.read_bytes()
    if data.startswith(b"PAR1"):
        return pyarrow.parquet.read_table(path).to_pylist()
    text = data.decode("utf-8-sig")
    if text.startswith("{"):
        return list(map(json.loads, text.splitlines()))
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=text[len("index")]))


@pytest.fixture
def old(run, save):
    def prepare(case):
        save("g", 'root ::= "é" | "it\'s"\n')
        for name, content in case["files"].items():
            save(name, content)
        return Path(case["flags"][3]), ["generate", "--model", "model", *case["flags"]]

    return prepare


@pytest.mark.parametrize("case", FIRST + SECOND)
def test_every_result_is_kept_and_another_jobs_file_is_left_alone(run, old, case):
    output, command = old(case)
    before, content = rows_of(output), output.read_bytes()
    assert "line" in run(*command, "--model", "another").stderr and output.read_bytes() == content

    run(*command)  # There is no such model, so nothing runs again.
    after = rows_of(output)
    assert len(after) == len(before)
    for was, now in zip(before, after, strict=True):
        if was["finish_reason"] != "scored":
            same = was.keys() & {"index", "id", "text", "finish_reason", "error", "p(good)", "é"}
            assert {name: now[name] for name in same} == {name: was[name] for name in same}
        assert now.get("input_is_complete") == was.get("is_complete")
        assert now["key"].startswith("r")
        if "parsed" in was or was["finish_reason"] in ("stop", "scored"):
            assert now["is_complete"] in (True, "true")
        else:
            assert now["is_complete"] in (False, "false")


@pytest.mark.parametrize("case", [FIRST[1], SECOND[-1]])
def test_the_rows_that_were_cut_off_are_finished(run, old, tiny_model, case):
    Path("model").symlink_to(tiny_model)
    output, command = old(case)
    assert "2 complete, 0 cut off" in run(*command, "--max-tokens", 20).stderr
    assert [row["finish_reason"] for row in rows_of(output)][:2] == ["stop", "stop"]


def test_a_result_of_the_first_format_gains_its_value(run, old):
    output, command = old(FIRST[3])
    assert run(*command).exit_code == 0
    assert [row["parsed"] for row in rows_of(output)] == ["b", "b"]


def test_json_lines_under_a_tables_name_become_that_table(run, old, save):
    output, command = old(SECOND[5])
    save(output, output.read_text("utf-8").replace('"key"', '"note": "mine", "key"'))
    run(*command)
    assert pyarrow.parquet.read_table(output)["note"].to_pylist() == ["mine"] * 3


def test_a_decimal_in_the_input_is_compared_like_any_other_setting(run, old, save):
    output, command = old(FIRST[3])
    save("in", FIRST_PROMPTS.replace("12", "12.5"))
    content = output.read_bytes()
    assert "line" in run(*command).stderr and output.read_bytes() == content
