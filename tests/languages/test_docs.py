"""The examples in the pages on regexes, grammars and structural tags run as they stand."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["regex.md", "grammars.md", "structural-tags.md"])
def test_the_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)
    assert any("assert " in example for example in examples)
    names = {}
    for example in examples:
        exec(example, names)
