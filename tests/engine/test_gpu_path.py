"""`make test-gpu`'s script, on a CPU: Triton's interpreter, and sampling a whole batch at once."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu.py"


def test_every_check_passes_without_a_gpu():
    pytest.importorskip("triton")
    run = subprocess.run(
        [sys.executable, SCRIPT, "--device", "cpu"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count("ok: ") == 5 and "batch of 2" in run.stdout
