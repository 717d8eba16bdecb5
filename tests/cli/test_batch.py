"""`generate --input --output`."""

import json
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from maskwright.cli.prompts import Input
from maskwright.cli.results import ResultsFile

PATTERN = "[0-9]{6}"
PROMPTS = "".join(json.dumps({"id": n, "prompt": "Größe?"}) + "\n" for n in range(6))
OUTPUT = Path("out.jsonl")


@pytest.fixture
def batch(run, tiny_model):
    def generate(*more, pattern=PATTERN, output=OUTPUT):
        flags = ["--regex", pattern, "--temperature", 2, "--seed", 1, "--max-num-seqs", 2, *more]
        return run("generate", "--model", tiny_model, *flags, "--input", "in", "--output", output)

    return generate


def read_prompts(path):
    return Input(path).read()[0]


def written():
    return [json.loads(line) for line in OUTPUT.read_bytes().splitlines()]


def test_a_bad_line_fails_alone_and_runs_once_it_is_mended(batch, save):
    lines = [
        '"A bare string"',
        "",
        "{oops",
        '{"messages": [{"role": "user", "content": "Hi"}], "id": "chat"}',
        '{"question": "Hi"}',
        '{"prompt": "Hi", "temperature": -1}',
        '{"prompt": "Hi", "max_tokens": 2}',
        json.dumps({"prompt": "word " * 300}),
        r'{"prompt": "\ud800"}',
        '{"prompt": "Hi", "regex": "a"}',
    ]
    save("in", "\n".join(lines))
    result = batch()
    assert (result.exit_code, result.stdout) == (1, "")
    assert "9 prompts: 2 complete, 1 cut off, 6 failed; line 3: not JSON" in result.stderr
    first = written()
    assert [row["index"] for row in first] == list(range(9))
    assert [row.get("error", "").split(":")[0] or row["finish_reason"] for row in first] == [
        *("stop", "line 3", "stop", "line 5", "line 6", "length", "line 8", "line 9", "line 10")
    ]
    assert first[2]["id"] == "chat" and re.fullmatch(PATTERN, first[2]["text"])

    save("in", "\n".join(lines).replace("{oops", '"Mended"'))
    batch()
    kept = written()
    mended = kept.pop(1)
    assert kept == [first[0], *first[2:]]
    assert (mended["index"], mended["finish_reason"]) == (1, "stop")


def test_an_interrupted_run_resumes_to_the_same_file(batch, save, monkeypatch):
    save("in", PROMPTS)
    assert batch().exit_code == 0
    whole = OUTPUT.read_bytes()
    assert len({row["text"] for row in written()}) == 6
    OUTPUT.unlink()

    def add_and_interrupt(results, result, add=ResultsFile.add):
        if len(results.by_index) == 2:
            with OUTPUT.open("a") as file:
                file.write('{"index": 2, "id": 2, "prom')
            raise KeyboardInterrupt
        add(results, result)

    with monkeypatch.context() as patch:
        patch.setattr(ResultsFile, "add", add_and_interrupt)
        interrupted = batch()
    assert interrupted.exit_code == 130
    assert interrupted.stderr.endswith("run the same command to go on\n")
    assert "(2 from an earlier run)" in batch().stderr
    assert OUTPUT.read_bytes() == whole
    assert "(6 from an earlier run)" in batch().stderr
    assert OUTPUT.read_bytes() == whole

    assert "is not a result for these prompts" in batch(pattern="[a-z]").stderr
    save("in", PROMPTS.replace('"id": 3', '"id": 30'))
    assert "line 4 is not a result for these prompts" in batch().stderr
    assert OUTPUT.read_bytes() == whole


def test_a_file_that_was_saved_otherwise_resumes_and_stays_a_link(batch, save):
    save("in", '{oops\n"Hi"\n')
    OUTPUT.symlink_to("real.jsonl")
    batch()
    OUTPUT.chmod(0o600)
    good = OUTPUT.read_bytes().splitlines()[1]
    save("in", '"Mended"\n"Hi"\n')
    save(OUTPUT, OUTPUT.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert batch().exit_code == 0
    assert OUTPUT.read_bytes().splitlines()[1:] == [good]
    assert OUTPUT.is_symlink() and OUTPUT.stat().st_mode & 0o777 == 0o600
    assert {path.name for path in Path().iterdir()} == {"in", OUTPUT.name, "real.jsonl"}


def test_rows_that_were_cut_off_run_again_and_keep_what_the_user_added(batch, save):
    save("in", PROMPTS)
    cut = batch("--max-tokens", 2)
    assert cut.exit_code == 3 and "6 cut off" in cut.stderr and "--max-tokens" in cut.stderr
    save(OUTPUT, OUTPUT.read_text().replace('"key"', '"note": "mine", "key"'))
    assert batch("--max-tokens", 9).exit_code == 0
    rows = [(row["index"], row["is_complete"], len(row["text"]), row["note"]) for row in written()]
    assert rows == [(at, True, 6, "mine") for at in range(6)]


def test_only_a_row_that_was_closed_within_its_budget_is_complete(run, save, tiny_model):
    schema = '{"type": "array", "items": {"type": "string"}, "minItems": 2}'
    flags = ["--json-schema", schema, "--max-tokens", 8, "--output", OUTPUT]
    command = ["generate", "--model", tiny_model, "--input", save("in", PROMPTS), *flags]
    assert run(*command).exit_code == 3
    for earlier in ("", " (6 from an earlier run)"):
        result = run(*command, "--finish-within-budget")
        assert result.stderr.endswith(f"6 complete, 0 cut off, 0 failed{earlier}\n")
    assert all(row["parsed"] == json.loads(row["text"]) for row in written())


def test_a_second_run_on_one_output_is_refused(batch, save, monkeypatch):
    save("in", PROMPTS)
    command = [sys.executable, "-m", "maskwright", "generate", "--model", "m", "--input", "in"]
    second = []

    def add_beside_another_run(results, result, add=ResultsFile.add):
        if result["index"] == 3:
            second.append(subprocess.run([*command, "--output", OUTPUT], capture_output=True))
        add(results, result)

    monkeypatch.setattr(ResultsFile, "add", add_beside_another_run)
    assert batch().exit_code == 0 and len(written()) == 6
    assert second[0].returncode == 1 and b"out.jsonl: another run" in second[0].stderr


def test_a_full_disk_leaves_the_file_as_it_was_and_costs_no_result(batch, save):
    save("in", PROMPTS.replace("}", f', "padding": "{"x" * 500}"}}'))
    batch("--max-tokens", 2)
    before, limits = OUTPUT.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        full = batch()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert full.stderr.endswith("error: out.jsonl: File too large\n")
    assert OUTPUT.read_bytes() == before
    assert "6 complete, 0 cut off, 0 failed (6 from an earlier run)" in batch().stderr
    assert [row["is_complete"] for row in written()] == [True] * 6


def test_no_number_is_rounded(run, save, tiny_model):
    numbers = '"a": 12345678901234567.89, "b": 1E+400, "c": 1.50'
    rows = save("in", f'{{{numbers}, "d": NaN}}')
    flags = ["--template", "{a}", "--json-schema", '{"const": 0.12345678901234567891}']
    line = run("generate", "--model", tiny_model, "--input", rows, *flags).stdout
    assert f'{numbers}, "d": null' in line and '"parsed": 0.12345678901234567891' in line


@pytest.mark.parametrize("content", ["notes", "notes\n", PROMPTS])
def test_a_file_that_holds_something_else_is_left_alone(batch, save, content):
    save("in", PROMPTS)
    assert batch(output=save("other", content)).exit_code == 1
    assert Path("other").read_text() == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n \n"])
def test_prompts_read_the_same_however_they_were_saved(tmp_path, encoding, end):
    (tmp_path / "in").write_bytes(f'"a\u2028é"{end}{{"prompt": "b"}}{end}'.encode(encoding))
    assert [line.prompt for line in read_prompts(str(tmp_path / "in"))] == ["a\u2028é", "b"]


def test_a_byte_that_is_not_utf8_spoils_its_line_only(tmp_path):
    (tmp_path / "in").write_bytes(b'"caf\xe9"\n"tea"\n')
    bad, good = read_prompts(str(tmp_path / "in"))
    assert "0xE9 is not UTF-8" in bad.error
    assert (good.prompt, good.error) == ("tea", None)


def test_a_json_array_is_not_taken_for_lines(tmp_path):
    (tmp_path / "in").write_text(json.dumps(["first", "last"], indent=2))
    with pytest.raises(ValueError, match="one JSON array"):
        read_prompts(str(tmp_path / "in"))


def test_the_prompts_file_is_not_an_output(batch, save):
    save("in", PROMPTS)
    assert batch(output="./in").stderr == "error: ./in holds the prompts: choose another --output\n"


@pytest.mark.parametrize("name", ["json_object", "choice", "structural_tag"])
def test_a_lines_own_constraint_is_never_ignored(tmp_path, name):
    (tmp_path / "in").write_text(json.dumps({"prompt": "Hi", name: True}))
    (line,) = read_prompts(str(tmp_path / "in"))
    assert f'cannot have its own "{name}"' in line.error
