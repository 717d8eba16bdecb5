import re
import subprocess
import sys
from pathlib import Path


def test_the_examples_run():
    page = (Path(__file__).parents[1] / "docs/library.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_importing_the_package_needs_numpy_only():
    program = """
import sys, numpy
before = set(sys.modules)
import maskwright
loaded = {name.partition(".")[0] for name in sys.modules.keys() - before}
print(*sorted(loaded - sys.stdlib_module_names - {"numpy"}))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("maskwright\n", "")
