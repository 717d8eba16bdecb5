import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

CAR = Path(__file__).parents[2] / "examples/car.json"
DIGITS = "[0-9]{12}"


@pytest.fixture
def generate(run, tiny_model):
    return lambda *arguments: run("generate", "--model", tiny_model, *arguments)


def test_the_demo_prints_valid_json_and_a_summary(smol_name):
    arguments = ["--model", smol_name, "--json-schema", CAR, "The most iconic car of the 90s"]
    result = subprocess.run(
        [sys.executable, "-m", "maskwright", "generate", *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    jsonschema.validate(json.loads(result.stdout), json.loads(CAR.read_text()))
    assert re.fullmatch(r"\d+ tokens \(\d+ jumped\) in .* tokens/s\n", result.stderr)


def test_a_seed_makes_sampling_repeatable(generate):
    first, again, other = (
        generate("--regex", DIGITS, "--temperature", 2, "--seed", seed, "Hi").stdout
        for seed in (1, 1, 2)
    )
    assert re.fullmatch(DIGITS + "\n", first)
    assert first == again != other


def test_stdout_holds_the_true_text(generate):
    assert generate("--choice", " [b]naïve 🦙", "Hi").stdout == " [b]naïve 🦙\n"


def test_scored_labels_come_with_their_probabilities(generate):
    result = generate("--choice", "yes", "--choice", "no", "--score", "Hi")
    best, first, second = re.search(r"(\w+) (.*)%, \w+ (.*)%\n$", result.stderr).groups()
    assert result.stdout == best + "\n"
    assert float(first) >= float(second) and float(first) + float(second) == pytest.approx(
        100, abs=0.11
    )


def test_an_output_that_is_cut_off_fails(generate):
    result = generate("--regex", DIGITS, "--max-tokens", 3, "Hi")
    assert result.exit_code == 3
    assert re.fullmatch(r"[0-9]+\n", result.stdout)
    assert "cut off at the limit of 3 tokens" in result.stderr


def test_an_output_can_be_closed_within_its_budget(generate):
    schema = '{"type": "array", "items": {"type": "string", "minLength": 3}, "minItems": 1}'
    result = generate("--json-schema", schema, "--max-tokens", 12, "--finish-within-budget", "Hi")
    assert result.exit_code == 0
    jsonschema.validate(json.loads(result.stdout), json.loads(schema))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["Hi"], 1, "no/such/model"),
        (["--regex", "a(", "Hi"], 1, "error: --regex: "),
        (["--speculative-config", '{"tokens": 3}', "Hi"], 1, 'unknown key "tokens"'),
        (["--input", "missing.jsonl"], 1, "missing.jsonl: No such file"),
        (["--score", "Hi"], 2, "--score goes with --choice"),
        (["--choice", "a", "--calibrate", "none", "Hi"], 2, "--calibrate goes with --score"),
        (["--system", "Be brief.", "--raw", "Hi"], 2, "not with --raw"),
        (["--template", "{a}", "Hi"], 2, "--template goes with --input"),
        (["--template", "{{a}}", "--input", "-"], 1, "--template names no field"),
        (["--json-schema", '{"x-quote-from": true, "type": "txt"}', "Hi"], 1, "unknown type"),
        ([], 2, "either a prompt or --input"),
        (["--output", "out.jsonl", "Hi"], 2, "--output goes with --input"),
    ],
)
def test_mistakes_are_named(run, arguments, status, message):
    result = run("generate", "--model", "no/such/model", *arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr.splitlines()[-1]
    assert status == 2 or result.stderr.count("\n") == 1


def test_the_command_line_starts_without_torch_and_names_the_missing_extra(tiny_model):
    program = "import sys; sys.modules['torch'] = None; from maskwright.cli import main; main()"
    command = [sys.executable, "-c", program, "generate", "--model", tiny_model, "Hi"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert re.fullmatch(r"error: .*maskwright\[engine\].*\n", result.stderr)


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
@pytest.mark.parametrize("content", [b"version https://git-lfs.github.com/spec/v1\n", b""])
def test_damaged_weights_get_one_line(run, tiny_model, tmp_path, weights, content):
    shutil.copytree(tiny_model, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    (tmp_path / "copy" / weights).write_bytes(content)
    result = run("generate", "--model", "copy", "Hi")
    assert result.exit_code == 1
    assert result.stderr.startswith("error: the weights of copy cannot be read")
    assert result.stderr.count("\n") == 1
