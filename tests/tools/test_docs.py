"""The tool-call examples run as they stand."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_manuals_example():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tools.md").read_text("utf-8"), re.S)
    names = {}
    exec(code, names)
    assert names["reply"].calls


def test_the_example_calls_its_tool_with_a_real_model(capsys):
    runpy.run_path(str(ROOT / "examples/tool_call.py"))
    assert capsys.readouterr().out.endswith("It is 31 °C in Lagos.\n")
