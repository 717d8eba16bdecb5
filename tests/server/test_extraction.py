"""`"extract": true`, on each wire that has messages."""

import json

import httpx
import openai
import pytest
from manual import examples, run

TEXT = "🦜 Customer: Ada Lovelace"
FORM = {"properties": {"customer": {"type": "string"}}, "required": ["customer"]}
USER = {"role": "user", "content": TEXT}


def extracting(**options):
    return {"structured_outputs": {"json": FORM, "extract": True, **options}}


def test_every_wire_gives_the_values_with_their_places(server):
    chat = server.chat(TEXT, extra=extracting(), max_tokens=None)
    assert json.loads(chat.choices[0].message.content) == {"customer": "Ada Lovelace"}
    field = chat.choices[0].fields["/customer"]
    assert TEXT[slice(*field["span"])] == field["value"] and 0 < field["probability"] <= 1
    assert chat.usage.prompt_tokens > 0 and chat.usage.completion_tokens > 0

    *_, last = server.client.responses.create(input=TEXT, extra_body=extracting(), stream=True)
    message = server.anthropic.messages.create(
        model="smol", messages=[USER], max_tokens=1, extra_body=extracting()
    )
    for reply in (last.response, message):
        assert reply.fields["/customer"]["span"] == field["span"]
    assert message.usage.cache_read_input_tokens > 0
    assert message.structured_outputs["warnings"][0].startswith("max_tokens: this is ignored")


def test_the_manuals_requests_work(server):
    code = examples("docs/requests.md")
    assert "extract=True" in code
    run(code.replace("http://127.0.0.1:8000", server.url).replace("unused", server.key))


def test_a_text_that_cannot_fill_the_form_is_a_422(server):
    form = {"properties": {"iban": {"type": "string"}}, "minProperties": 1}
    with pytest.raises(openai.UnprocessableEntityError, match="do not fit the schema"):
        server.chat("Hello", extra=extracting(json=form, min_probability=1))


def test_a_disconnect_stops_all_its_requests(cramped):
    before = cramped.metrics()["outputs_total:abort"]
    body = {"messages": [USER | {"content": "A word. " * 2000}], **extracting()}
    body["structured_outputs"]["json"] = {"properties": {f"f{n}": {} for n in range(200)}}
    with pytest.raises(httpx.ReadTimeout):
        cramped.http.post("/v1/chat/completions", json=body, timeout=0.5)
    cramped.wait_for(**{"outputs_total:abort": before + 1}, running=0, waiting=0)


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (extracting(json=None, regex="a"), "needs a JSON schema"),
        (extracting(json={"type": "intger"}), "intger"),
        (extracting(extract=False, locale="de"), 'needs "extract"'),
        (extracting(min_probability=2), "from 0 to 1"),
        (extracting(source="a"), "no source"),
        (extracting() | {"n": 2}, "cannot be used with"),
        (extracting() | {"messages": [USER, USER]}, "one user message"),
    ],
)
def test_what_an_extraction_cannot_use_is_a_400(server, extra, words):
    with pytest.raises(openai.BadRequestError) as caught:
        server.chat(extra=extra)
    assert words in caught.value.body["message"]
