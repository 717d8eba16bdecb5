"""The playground, in headless Chromium, against the real model."""

import json
import re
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
        page.locator("#error").get_by_role("button").click()
        selection = "e => e.value.slice(e.selectionStart, e.selectionEnd)"
        assert page.locator("#source").evaluate(selection) == selected


def test_the_output_streams_in_and_stop_aborts_it(page, server):
    generate(page, "regex", "([a-z]+ ){500}")
    expect(page.locator("#output span").first).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("status")).to_have_text("Stopped.")
    server.wait_for(running=0)


def finished(page, word="Finished"):
    expect(page.get_by_role("status")).to_contain_text(word)


def test_the_inputs_survive_a_reload_but_the_key_does_not(page, server):
    page.get_by_label("Kind of constraint").select_option("regex")
    page.get_by_label("Constraint", exact=True).fill("a|b")
    page.get_by_label("Most tokens").fill("17")
    page.reload()
    expect(page.get_by_label("Kind of constraint")).to_have_value("regex")
    expect(page.get_by_label("Constraint", exact=True)).to_have_value("a|b")
    expect(page.get_by_label("Most tokens")).to_have_value("17")
    expect(page.get_by_label("API key")).to_have_value("")
    assert server.key not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_the_kind_that_is_shown_after_going_back_is_sent(page, server):
    page.get_by_label("Kind of constraint").select_option("regex")
    page.goto(f"{server.url}/health")
    page.go_back()
    page.get_by_label("API key").fill(server.key)
    expect(page.get_by_label("Kind of constraint")).to_have_value("regex")
    with page.expect_request("**/chat/completions") as sent:
        page.get_by_role("button", name="Generate").click()
    shown = page.get_by_label("Constraint", exact=True).input_value()
    assert sent.value.post_data_json["structured_outputs"]["regex"] == shown


def test_a_misspelt_entry_far_down_is_marked_and_scrolled_to(page):
    properties = {f"k{n}": {} for n in range(150)} | {"last": {"type": ["null", "strng"]}}
    source = json.dumps({"properties": properties}, indent=1)
    generate(page, "json", source)
    expect(page.locator("#error mark")).to_have_text('"strng"')
    number = page.locator("#lines mark")
    expect(number).to_have_text(str(source[: source.index("strng")].count("\n") + 1))
    expect(number).to_be_in_viewport()
    assert page.evaluate("Math.abs(source.scrollTop - lines.scrollTop) < 1 && source.scrollTop > 0")


def test_a_line_end_after_a_regex_is_left_out_and_it_says_so(page):
    generate(page, "regex", "yes\n")
    finished(page)
    assert page.locator("#output").text_content() == "yes"
    expect(page.locator("#warnings")).to_contain_text("line end")


def test_an_overruled_line_end_half_character_or_end_token_can_be_seen_and_read(page):
    generate(page, "regex", r"\n[𓀀𓀁]", "Say hello.")
    finished(page)
    tokens = page.locator("#output .overruled")
    for token, words in [(tokens.first, "“\\n”"), (tokens.nth(1), "part of a character (bytes f0")]:
        assert token.bounding_box()["width"] > 5
        token.dispatch_event("pointerenter")
        expect(page.locator("#token")).to_contain_text(words)
    generate(page, "regex", "The capital of", "What is the capital of France?")
    finished(page)
    tokens.last.hover()
    expect(page.locator("#token")).to_contain_text(re.compile("the end token.*preferred “ France”"))


def test_a_cut_output_says_so_where_a_phone_shows_it(page):
    page.set_viewport_size({"width": 375, "height": 600})
    page.get_by_label("Most tokens").fill("32")
    generate(page, "regex", "([a-z]+\\n){20,50}")
    finished(page, "Cut off")
    expect(page.locator("#notice")).to_contain_text("not finished")
    expect(page.locator("#notice")).to_be_in_viewport(ratio=1)


def test_an_output_that_is_closed_within_the_limit_says_that_it_ends_in_fillers(page):
    page.get_by_label("Most tokens").fill("32")
    page.get_by_label("Close within the limit").check()
    page.get_by_role("button", name="Generate").click()
    finished(page, "Closed at the token limit")
    expect(page.locator("#notice")).to_contain_text("The last values are fillers")
    assert "paint_colour" in json.loads(page.locator("#output").text_content())
    page.locator("#output .filler").first.hover()
    expect(page.locator("#token")).to_contain_text("is a filler")
    assert page.locator("#output .filler.overruled").count() == 0


def test_an_output_that_ends_exactly_at_the_limit_is_complete(page):
    page.get_by_label("Most tokens").fill("3")
    generate(page, "regex", "[0-9]{3}")  # Each digit is a token, which leaves none for the end.
    finished(page)
    expect(page.locator("#output span")).to_have_count(3)
    expect(page.locator("#notice")).to_be_hidden()


@pytest.mark.parametrize("size", [(1200, 620), (375, 600)])
def test_the_panel_of_a_token_in_a_long_output_is_in_view(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    generate(page, "regex", r"(line\n){30}")
    finished(page)
    for token in (page.locator("#output span").first, page.locator("#output span").last):
        token.hover()
        expect(token).to_have_class(re.compile("chosen"))
        expect(page.locator("#token")).to_be_in_viewport(ratio=0.99)


def test_two_tabs_keep_each_others_inputs(page, server):
    other = page.context.new_page()
    other.goto(server.url)
    page.get_by_label("Constraint", exact=True).fill('{"const": "mine"}')
    other.get_by_label("Kind of constraint").select_option("regex")
    other.get_by_label("Constraint", exact=True).fill("theirs")
    page.reload()
    expect(page.get_by_label("Constraint", exact=True)).to_have_value('{"const": "mine"}')

    other.get_by_label("Kind of constraint").select_option("json")
    expect(other.get_by_label("Constraint", exact=True)).to_have_value('{"const": "mine"}')
    other.get_by_label("Constraint", exact=True).fill("{}")
    page.reload()
    expect(page.get_by_label("Constraint", exact=True)).to_have_value('{"const": "mine"}')


def test_enter_twice_edits_nothing_and_mending_a_typo_clears_its_error(page):
    source = page.get_by_label("Constraint", exact=True)
    source.fill('{"type": "intger"}')
    page.get_by_role("button", name="Generate").focus()
    for _ in range(2):
        with page.expect_response("**/chat/completions"):
            page.keyboard.press("Enter")
        expect(page.locator("#error mark")).to_have_text('"intger"')
    expect(source).to_have_value('{"type": "intger"}')

    page.locator("#error").get_by_role("button").press("Enter")
    page.keyboard.type('"integer"')
    expect(source).to_have_value('{"type": "integer"}')
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("#lines mark")).to_have_count(0)


def test_a_warning_shows_at_its_line(page):
    generate(page, "json", '{"const": {},\n"properties": {"a": {}, "a: b": {\n"requird": []}}}')
    finished(page)
    expect(page.get_by_label("Warnings")).to_contain_text('did you mean "required"')
    expect(page.locator("#warnings mark")).to_have_text('"requird"')
    expect(page.locator("#lines mark")).to_have_text("3")


def test_the_example_can_be_brought_back_and_that_undone(page):
    source = page.get_by_label("Constraint", exact=True)
    example = source.input_value()
    source.fill("{}")
    page.reload()
    page.get_by_role("button", name="Restore the example").click()
    expect(source).to_have_value(example)
    page.get_by_role("button", name="Undo").click()
    expect(source).to_have_value("{}")


def test_a_full_queue_says_so_and_a_later_try_works(browser, cramped):
    with browser.new_page() as page:
        page.goto(cramped.url)
        page.get_by_label("Most tokens").fill("1")
        with cramped.chat(max_tokens=90_000, extra={"ignore_eos": True}, stream=True):
            cramped.wait_for(running=1, waiting=0)
            with cramped.chat(stream=True), cramped.chat(stream=True):
                generate(page, "regex", "a")
                expect(page.get_by_role("alert")).to_contain_text("try again later")
        cramped.wait_for(running=0, waiting=0)
        generate(page, "regex", "a")
        finished(page, "Tokens: ")
        expect(page.get_by_role("alert")).to_be_hidden()


def test_an_error_in_mid_stream_shows_beside_what_came_before_it(page, smol_tokenizer):
    def with_stop_token(route):
        """The server fails an output that needs one of its own stop tokens."""
        stops = {"stop_token_ids": smol_tokenizer.encode("7")}
        route.continue_(post_data=json.dumps(route.request.post_data_json | stops))

    page.route("**/chat/completions", with_stop_token)
    generate(page, "regex", "[12]{40}7")  # More than one step can draft.
    finished(page, "Failed")
    expect(page.get_by_role("alert")).to_contain_text("stop")
    expect(page.locator("#output")).to_have_text(re.compile("^[12]"))
    expect(page.get_by_role("button", name="Generate")).to_be_enabled()


def test_the_model_gets_the_scored_example_right(page):
    page.get_by_label("Kind of constraint").select_option("choice")
    page.get_by_role("button", name="Generate").click()
    finished(page)
    expect(page.locator("#output")).to_have_text("sport")


def test_a_wrong_key_and_a_lost_server_get_plain_messages_that_clear(locked_page, server):
    page = locked_page
    page.get_by_label("API key").fill("wrong")
    generate(page, "regex", "a")
    expect(page.get_by_role("alert")).to_have_text("That API key is not the server's.")
    page.get_by_label("API key").fill(server.key)
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.locator("#key-state")).to_be_empty()

    page.context.set_offline(True)
    generate(page, "regex", "a")
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    page.context.set_offline(False)
    generate(page, "regex", "a")
    finished(page)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_keyboard_keeps_its_place_and_the_output_is_one_stop(page):
    page.get_by_label("Constraint", exact=True).fill('{"const": "one two three"}')
    page.get_by_role("button", name="Generate").press("Enter")
    finished(page)
    expect(page.get_by_role("button", name="Generate")).to_be_focused()
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#output")).to_be_focused()
    expect(page.locator("#output span").nth(1)).to_have_class(re.compile("chosen"))
    page.keyboard.press("Tab")
    assert not page.evaluate("output.contains(document.activeElement) && document.hasFocus()")


def test_on_a_phone_the_result_comes_into_view(page):
    page.set_viewport_size({"width": 375, "height": 600})
    generate(page, "regex", "hello")
    finished(page)
    expect(page.locator("#output span").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_scored_labels_are_shown_as_bars(page):
    generate(page, "choice", "Paris\n<b>Rome</b>\n\n", "What is the capital of France?")
    finished(page)
    bars = page.get_by_role("progressbar")
    values = bars.evaluate_all("bars => bars.map(bar => [bar.ariaLabel, bar.value])")
    assert {label for label, _ in values} == {"Paris", "<b>Rome</b>"}
    assert values[0][1] >= values[1][1] and sum(dict(values).values()) == pytest.approx(1, abs=1e-3)


def test_an_extractions_values_are_highlighted_in_its_text(page):
    text = "🦜 <b>Invoice</b>\nCustomer: Ada Lovelace\nTotal: $1,250.00"
    form = {"properties": {"customer": {"type": "string"}, "total": {"type": "number"}}}
    page.get_by_label("Kind of constraint").select_option("extract")
    page.get_by_label("Constraint", exact=True).fill(json.dumps(form))
    page.get_by_label("Text", exact=True).fill(text)
    page.get_by_role("button", name="Generate").click()
    finished(page)
    expect(page.get_by_label("Warnings")).to_be_hidden()
    assert page.locator("#excerpts").text_content() == text
    expect(page.locator("#excerpts mark")).to_have_text(["Ada Lovelace", re.compile("1,250.00")])
    page.get_by_role("row").filter(has_text="/customer").hover()
    expect(page.locator("#excerpts .chosen")).to_have_text("Ada Lovelace")
