"""The pages of the manual, and their Python examples."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]


def read(page):
    return (ROOT / page).read_text("utf-8")


def examples(page):
    """The page's Python examples, joined in order."""
    return "\n".join(re.findall(r"```python\n(.*?)```", read(page), re.DOTALL))


def run(code):
    """Runs the code, and returns the names that it defined."""
    assert code
    names = {"__name__": __name__}
    exec(code, names)
    return names
