"""The manual's examples run as they stand, and its links resolve."""

import json
import re
import runpy

import jsonschema
import pytest
from manual import PAGES, ROOT, examples, read, run

from maskwright.constraints.schema.keywords import ASSERTIONS
from maskwright.languages.json_schema.formats import INTEGER_BITS, STRING_FORMATS

# These have tests of their own: below, or beside the engine, the server or the host that they need.
TESTED_APART = {
    "docs/answers.md",
    "docs/backends.md",
    "docs/embedding.md",
    "docs/engine.md",
    "docs/llama-cpp.md",
    "docs/mlx.md",
    "docs/requests.md",
    "docs/server.md",
}


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def anchors(page):
    """The ids that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as a path from the root and an anchor."""
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", without_code):
        path, _, anchor = target.partition("#")
        file = ((ROOT / page).parent / path).resolve() if path else ROOT / page
        yield file.relative_to(ROOT).as_posix(), anchor


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p) and p not in TESTED_APART])
def test_the_examples_run(page):
    assert "assert " in examples(page)
    run(examples(page))


def test_the_backends_example_prints_what_it_says(capsys):
    code = examples("docs/backends.md")
    run(code)
    printed = capsys.readouterr().out
    assert printed and f"# {printed}" in code


def test_the_embedding_loop_ends_with_valid_outputs():
    names = run(examples("docs/embedding.md"))
    person, month, _ = names["texts"]
    jsonschema.validate(json.loads(person), names["schema"])
    assert re.fullmatch(r"\d{4}-\d\d", month)
    assert all(len(sequence.tokens) <= 24 for sequence in names["sequences"])


def test_the_tool_call_example_calls_its_tool_with_a_real_model(capsys):
    runpy.run_path(str(ROOT / "examples/tool_call.py"))
    assert capsys.readouterr().out.endswith("It is 31 °C in Lagos.\n")


def test_every_keyword_and_format_is_listed():
    page = read("docs/json-schema.md")
    words = {*ASSERTIONS, *STRING_FORMATS, *INTEGER_BITS}
    assert {word for word in words if f"`{word}`" not in page} == set()


@pytest.mark.parametrize("page", PAGES)
def test_the_links_resolve(page):
    for target, anchor in links(page):
        assert (ROOT / target).exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links("README.md")} == {"README.md"}
