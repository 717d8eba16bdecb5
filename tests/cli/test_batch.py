"""`generate --input --output`."""

import json
import re
import resource
from pathlib import Path

import pytest

from maskwright.cli.prompts import Input
from maskwright.cli.results import JsonLines, Results

PATTERN = "[0-9]{6}"
PROMPTS = "".join(json.dumps({"id": n, "prompt": "Größe?"}) + "\n" for n in range(6))
OUTPUT = Path("out.jsonl")


@pytest.fixture
def batch(run, tiny_model):
    def generate(pattern=PATTERN, output=OUTPUT):
        flags = ["--regex", pattern, "--temperature", 2, "--seed", 1, "--max-num-seqs", 2]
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
    *kept, mended = written()
    assert kept == [first[0], *first[2:]]
    assert (mended["index"], mended["finish_reason"]) == (1, "stop")


def test_an_interrupted_run_resumes_to_the_same_file(batch, save, monkeypatch):
    save("in", PROMPTS)
    assert batch().exit_code == 0
    whole = OUTPUT.read_bytes()
    assert len({row["text"] for row in written()}) == 6
    OUTPUT.unlink()

    def add_and_interrupt(results, result, add=Results.add):
        if result["index"] == 2:
            with OUTPUT.open("a") as file:
                file.write('{"index": 2, "id": 2, "prom')
            raise KeyboardInterrupt
        add(results, result)

    with monkeypatch.context() as patch:
        patch.setattr(Results, "add", add_and_interrupt)
        interrupted = batch()
    assert interrupted.exit_code == 130
    assert interrupted.stderr.endswith("run the same command to go on\n")
    assert "(2 from an earlier run)" in batch().stderr
    assert OUTPUT.read_bytes() == whole
    assert "(6 from an earlier run)" in batch().stderr
    assert OUTPUT.read_bytes() == whole

    assert "is not a result for these prompts" in batch("[a-z]").stderr
    save("in", PROMPTS.replace('"id": 3', '"id": 30'))
    assert "line 4 is not a result for these prompts" in batch().stderr
    assert OUTPUT.read_bytes() == whole


def test_resuming_changes_the_file_in_place(batch, save):
    save("in", '{oops\n"Hi"\n')
    batch()
    before, good = OUTPUT.stat().st_ino, OUTPUT.read_bytes().splitlines()[1]
    save("in", '"Mended"\n"Hi"\n')
    save(OUTPUT, OUTPUT.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert batch().exit_code == 0
    assert OUTPUT.read_bytes().splitlines()[0] == good and len(written()) == 2
    assert (OUTPUT.stat().st_ino, {path.name for path in Path().iterdir()}) == (
        before,
        {"in", OUTPUT.name},
    )


def test_a_full_disk_costs_no_result(tmp_path):
    def result(index, **fields):
        return {"index": index, "input": {}, "finish_reason": "stop", "key": "k"} | fields

    path, form = tmp_path / "out", JsonLines()
    path.write_text(
        form.record(result(0, finish_reason="error", key="old")) + form.record(result(1))
    )
    results, limits = Results(path, form), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, limits[1]))
    try:
        results.resume([["k"], ["k"]])
        with pytest.raises(OSError, match="too large"):
            results.replace({1: result(1, text="long" * 100)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == form.record(result(1))


# Written by version 0.1.0, whose results have no "parsed" and whose default key order is "schema".
FIRST_FORMAT = Path(__file__).with_name("first_format.jsonl").read_text("utf-8").splitlines()
FIRST_PROMPTS = (
    '{"id": 7, "prompt": "Größe?", "shop": "a", "max_tokens": 12}\n'
    '{"messages": [{"role": "user", "content": "Hi"}]}\n'
)


@pytest.mark.parametrize("case", [json.loads(line) for line in FIRST_FORMAT])
def test_results_in_the_first_format_still_resume(run, save, case):
    save("g", 'root ::= "é" | "it\'s"\n')
    content = "\n".join(case["results"]) + "\n"
    files = ["--input", save("in", FIRST_PROMPTS), "--output", save("old.csv", content)]
    command = ["generate", "--model", "model", *files, *case["flags"]]
    assert "(2 from an earlier run)" in run(*command).stderr
    assert "line 1 is not a result" in run(*command, "--system", "Be brief.").stderr
    assert Path("old.csv").read_text("utf-8") == content


def test_an_error_in_the_first_format_stays_in_its_place(run, save):
    error = 'line 1: give either "prompt" or "messages"'
    result = {"index": 0, "finish_reason": "error", "error": error, "key": "f36d93de225d"}
    files = ["--input", save("in", '{"x": 1}'), "--output", save(OUTPUT, json.dumps(result) + "\n")]
    assert "1 failed (1 from an earlier run)" in run("generate", "--model", "model", *files).stderr


def test_a_file_in_the_first_format_can_be_finished(run, save, tiny_model):
    Path("model").symlink_to(tiny_model)
    case = json.loads(FIRST_FORMAT[1])
    files = [
        "--input",
        save("in", FIRST_PROMPTS),
        "--output",
        save(OUTPUT, case["results"][0] + "\n"),
    ]
    for earlier in (1, 2):
        result = run("generate", "--model", "model", *files, *case["flags"])
        assert f"2 complete, 0 cut off, 0 failed ({earlier} from an" in result.stderr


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
