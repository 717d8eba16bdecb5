"""`/v1/responses`, through OpenAI's own client."""

import json
import re
from typing import Literal

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

CITY = {"type": "object", "properties": {"city": {"enum": ["Paris", "Oslo"]}}, "required": ["city"]}
WEATHER = {"type": "function", "name": "weather", "parameters": CITY, "strict": True}
CALL_ONCE = {"tools": [WEATHER], "tool_choice": "required", "parallel_tool_calls": False}
QUESTION = "What is the weather in Paris?"
EVENT = TypeAdapter(ResponseStreamEvent)


class Forecast(BaseModel):
    sky: Literal["rain", "sun"]


def create(server, input="Hello", *, extra=None, **fields):
    fields = {"temperature": 0, "max_output_tokens": 60, **fields}
    return server.client.responses.create(
        model=server.model, input=input, extra_body=extra, **fields
    )


def prompt_tokens(server, input, **fields):
    return server.client.responses.input_tokens.count(input=input, **fields).input_tokens


def custom(syntax, definition):
    format = {"type": "grammar", "syntax": syntax, "definition": definition}
    return {"type": "custom", "name": "run", "format": format}


def events_of(server, **body):
    """The raw events, each held to the client's own type for it."""
    lines = server.http.post("/v1/responses", json={**body, "stream": True}).text.splitlines()
    events = [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data")]
    assert [f"event: {event['type']}" for event in events] == lines[::3]
    assert [EVENT.validate_python(event).sequence_number for event in events] == [
        *range(len(events))
    ]
    return events


def without_ids(response):
    items = json.dumps(response["output"])
    return re.sub(r'"(call_)?id": "\w+"', "", items), response["status"]


def test_a_loop_of_call_result_and_typed_answer(server):
    (call,) = (first := create(server, QUESTION, **CALL_ONCE)).output
    assert (call.type, call.name, json.loads(call.arguments)) == (
        ("function_call", "weather", {"city": "Paris"})
    )
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "It is rain."}
    with server.client.responses.stream(
        model="smol",
        input=[result],
        previous_response_id=first.id,
        text_format=Forecast,
        temperature=0,
    ) as stream:
        assert stream.get_final_response().output_parsed == Forecast(sky="rain")


@pytest.mark.parametrize(
    ("fields", "types"),
    [
        ({"guided_regex": "[🦜🦩]{2}é", "top_logprobs": 1}, ["message"]),
        ({"guided_regex": "a", "reasoning": {"summary": "auto"}}, ["message"]),
        ({"guided_regex": "(ab ){99}", "max_output_tokens": 20}, ["message"]),
        (CALL_ONCE, ["function_call"]),
        (CALL_ONCE | {"tools": [custom("regex", "a{2}")]}, ["custom_tool_call"]),
    ],
)
def test_a_whole_reply_is_its_stream_folded_up(cramped, fields, types):
    body = {
        "input": "Hi",
        "temperature": 0,
        "max_output_tokens": 300,
        "thinking_token_budget": 3,
        **fields,
    }
    body["structured_outputs"] = {"disable_any_whitespace": True}
    events = events_of(cramped, **body)
    final = events[-1]["response"]
    assert [item["type"] for item in final["output"]] == ["reasoning", *types]
    assert [e["item"] for e in events if e["type"].endswith("item.done")] == final["output"]
    for item in final["output"]:
        text = item.get("arguments") or item.get("input") or item["content"][0]["text"]
        assert "".join(e.get("delta", "") for e in events if e.get("item_id") == item["id"]) == text

    whole = cramped.http.post("/v1/responses", json=body).json()
    Response.model_validate(whole)
    if "top_logprobs" not in fields:  # The prefix cache moves their last digits.
        assert without_ids(whole) == without_ids(final)
    else:
        logprobs = whole["output"][1]["content"][0]["logprobs"]
        assert b"".join(bytes(one["bytes"]) for one in logprobs).startswith(text.encode())


def test_a_call_that_the_limit_cuts_is_incomplete(server):
    tool = WEATHER | {"parameters": CITY | {"properties": {"city": {"const": "a b " * 50}}}}
    reply = create(server, **CALL_ONCE | {"tools": [tool]}, max_output_tokens=40)
    assert (reply.status, reply.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (reply.output[0].status, reply.output[0].name) == ("incomplete", "weather")


@pytest.mark.parametrize("name", ["server", "cramped"])  # Arguments as JSON, and as XML.
@pytest.mark.parametrize(
    ("tool", "pattern"),
    [
        (custom("regex", r'say "\d"\n'), r'say "\d"\n'),
        (custom("lark", 'start: "(" start ")" "!" | "\\"" /[0-9]/'), r'\(*"\d(\)!)*'),
    ],
)
def test_a_custom_tools_input_fits_its_format(request, name, tool, pattern):
    server = request.getfixturevalue(name)
    extra = {"structured_outputs": {"finish_within_budget": True}, "thinking_token_budget": 0}
    choice = {"type": "custom", "name": "run"}
    call = create(server, tools=[tool], tool_choice=choice, extra=extra).output[-1]
    assert (call.type, call.status) == ("custom_tool_call", "completed")
    assert re.fullmatch(pattern, call.input)


def test_a_namespaces_tool_is_called_by_its_two_names(cramped):
    group = {"type": "namespace", "name": "sky", "description": "Skies.", "tools": [WEATHER]}
    extra = {"structured_outputs": {"disable_any_whitespace": True}, "thinking_token_budget": 0}
    call = create(cramped, **CALL_ONCE | {"tools": [group]}, extra=extra).output[-1]
    assert (call.namespace, call.name) == ("sky", "weather")


def test_a_search_for_tools_is_an_item_of_its_own_kind(server):
    search = {"type": "tool_search", "execution": "client", "parameters": CITY}
    events = events_of(server, input=QUESTION, temperature=0, **CALL_ONCE | {"tools": [search]})
    (call,) = Response.model_validate(events[-1]["response"]).output
    assert (call.type, call.execution) == ("tool_search_call", "client")
    assert call.arguments == {"city": "Paris"}


def test_an_id_a_reference_and_the_items_themselves_give_the_same_prompt(server):
    first = create(server, instructions="Only for this turn.", max_output_tokens=3)
    hello, more = ({"role": "user", "content": text} for text in ("Hello", "More"))
    chat = [hello, {"role": "assistant", "content": first.output_text}, more]
    expected = server.http.post("/tokenize", json={"messages": chat}).json()["count"]

    (item,) = first.output
    assert prompt_tokens(server, [more], previous_response_id=first.id) == expected
    for earlier in (item.to_dict(), {"type": "item_reference", "id": item.id}, {"id": item.id}):
        assert prompt_tokens(server, [hello, earlier, more]) == expected


def test_a_response_is_kept_until_it_is_deleted_and_only_with_store(cramped):
    kept, dropped = (create(cramped, max_output_tokens=1, store=store) for store in (True, False))
    assert cramped.client.responses.retrieve(kept.id) == kept
    cramped.client.responses.delete(kept.id)
    for response in (kept, dropped):
        with pytest.raises(openai.NotFoundError, match=response.id) as caught:
            create(cramped, previous_response_id=response.id)
        assert caught.value.param == "previous_response_id"
    with pytest.raises(openai.NotFoundError, match="msg_0"):
        create(cramped, [{"type": "item_reference", "id": "msg_0"}])


def test_an_output_that_fails_midway_raises_in_the_client(server, smol_tokenizer):
    extra = {"guided_regex": "[ab]7", "stop_token_ids": smol_tokenizer.encode("7")}
    assert [e["type"] for e in events_of(server, input="Hi", **extra)][-2:] == [
        "error",
        "response.failed",
    ]
    with pytest.raises(openai.APIError, match="stop"):
        list(create(server, extra=extra, stream=True))


CIPHERTEXT = {"type": "encrypted_content", "encrypted_content": "gAAAAABp"}
SECRET_TASK = {"type": "agent_message", "author": "a", "recipient": "b", "content": [CIPHERTEXT]}
BAD_TYPE = {"type": "object", "properties": {"a": {"type": "intger"}}}


@pytest.mark.parametrize(
    ("extra", "param", "words"),
    [
        ({"tools": [{"type": "web_search"}], "tool_choice": "required"}, "tool_choice", "hosted"),
        (
            {"tools": [WEATHER], "tool_choice": {"type": "file_search"}},
            "tool_choice",
            "file_search",
        ),
        (
            {"tools": [WEATHER | {"parameters": BAD_TYPE}]},
            "tools",
            "/tools/0/parameters/properties",
        ),
        ({"tools": [custom("lark", "start: missing")]}, "tools", "/tools/0/format/definition"),
        ({"tools": [custom("peg", "a")]}, "tools.0.format.syntax", "lark"),
        (
            {"text": {"format": {"type": "json_schema", "schema": BAD_TYPE}}},
            "text.format",
            "intger",
        ),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema", "required"),
        ({"input": [{"type": "compaction", "id": "a"}]}, "input.0.type", "compaction"),
        ({"input": [SECRET_TASK]}, "input.0.content", "only the server that encrypted"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_image"}]}]},
            "input.0.content",
            "input_image",
        ),
        ({"input": []}, "input", "at least one"),
        ({"input": "word " * 2000}, "input", "context"),
        ({"max_output_tokens": 0}, "max_output_tokens", "at least 1"),
        ({"background": True}, "background", "not supported"),
        ({"conversation": "conv_1"}, "conversation", "not supported"),
        ({"n": 2}, "n", "not supported"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(server, extra, param, words):
    with pytest.raises(openai.BadRequestError, match=words) as caught:
        create(server, extra=extra, stream=True)
    assert caught.value.param == param
