"""The playground, in headless Chromium, against the real model."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def locked_page(browser, server):
    with browser.new_context() as context:
        page, faults, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(server.url)
        yield page
    assert not faults
    assert all(url.startswith(server.url) for url in urls)


@pytest.fixture
def page(locked_page, server):
    locked_page.get_by_label("API key").fill(server.key)
    return locked_page


def generate(page, kind, source, prompt="Hello"):
    page.get_by_label("Kind of constraint").select_option(kind)
    page.get_by_label("Constraint", exact=True).fill(source)
    page.get_by_label("Prompt").fill(prompt)
    page.get_by_role("button", name="Generate").click()


def test_it_needs_the_key_and_then_runs_its_example(locked_page, server):
    page = locked_page
    page.get_by_role("button", name="Generate").click()
    expect(page.get_by_role("alert")).to_contain_text("API key")

    page.get_by_label("API key").fill(server.key)
    page.get_by_role("button", name="Generate").click()
    expect(page.get_by_role("status")).to_contain_text("Finished")
    assert json.loads(page.locator("#output").text_content())["year"] == 1994
    expect(page.locator("#model")).to_have_text("smol")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_tokens_show_their_origin_and_what_the_model_preferred(page):
    prompt = "Repeat: red fish blue fish red fish blue fish"
    generate(page, "regex", "[0-9] is here again: red( fish| blue| red){5}", prompt)
    expect(page.get_by_role("status")).to_contain_text("Finished")
    colours = {
        page.locator(f"#output .{origin}").first.evaluate("e => getComputedStyle(e).background")
        for origin in ("sampled", "drafted", "jumped")
    }
    assert len(colours) == 3
    page.locator("#output .overruled").first.hover()
    expect(page.locator("#token")).to_contain_text("The model preferred")


def test_text_stays_text(page):
    markup = "<img src=x onerror=alert(1)>🦜</div>"
    generate(page, "json", json.dumps({"const": markup, "format": markup}), markup)
    expect(page.get_by_role("status")).to_contain_text("Finished")
    assert json.loads(page.locator("#output").text_content()) == markup
    expect(page.locator("#warnings")).to_contain_text("<img")
    generate(page, "json", json.dumps({"type": markup}))
    expect(page.get_by_role("alert")).to_contain_text("<img")
    assert page.locator("img").count() == 0


def test_an_error_shows_at_its_place(page):
    for kind, source, selected in [
        (
            "json",
            '{"title": "type",\n "anyOf": [{}, {"properties": {"a/b": {"type": "x"}}}]}',
            '"x"',
        ),
        ("json", '{"title": "🦜",\n "🦜": ?}', "?"),
        ("regex", "ab)c", ")"),
        ("grammar", 'root ::= "a" rest\nrest ::= "b" @', "@"),
    ]:
        generate(page, kind, source)
        expect(page.locator("#error mark")).to_have_text(selected)
        selection = "e => e.value.slice(e.selectionStart, e.selectionEnd)"
        assert page.locator("#source").evaluate(selection) == selected


def test_the_output_streams_in_and_stop_aborts_it(page, server):
    generate(page, "regex", "([a-z]+ ){500}")
    expect(page.locator("#output span").first).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("status")).to_have_text("Stopped.")
    server.wait_for(running=0)
