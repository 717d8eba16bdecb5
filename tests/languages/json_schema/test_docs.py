import re
from pathlib import Path

from maskwright.languages.json_schema.formats import INTEGER_BITS, STRING_FORMATS
from maskwright.languages.json_schema.source.keywords import ASSERTIONS

PAGE = (Path(__file__).parents[3] / "docs" / "json-schema.md").read_text()


def test_the_examples_run():
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    names = {"__name__": __name__}
    for example in examples:
        exec(example, names)


def test_every_keyword_and_format_is_listed():
    words = {*ASSERTIONS, *STRING_FORMATS, *INTEGER_BITS}
    assert {word for word in words if f"`{word}`" not in PAGE} == set()
