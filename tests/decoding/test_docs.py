"""The decoding loop in docs/embedding.md runs as it stands."""

import json
import re
from pathlib import Path

import jsonschema

PAGE = Path(__file__).parents[2] / "docs" / "embedding.md"


def test_the_loop_ends_with_valid_outputs():
    (code,) = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)
    names = {}
    exec(code, names)
    person, month, _ = names["texts"]
    jsonschema.validate(json.loads(person), names["schema"])
    assert re.fullmatch(r"\d{4}-\d\d", month)
    assert all(len(sequence.tokens) <= 24 for sequence in names["sequences"])
