"""`/v1/messages`, through Anthropic's own client."""

from typing import Literal

import anthropic
import pytest
from anthropic.types import Message
from pydantic import BaseModel

CITY = {"type": "object", "properties": {"city": {"enum": ["Paris", "Oslo"]}}, "required": ["city"]}
WEATHER = {"name": "weather", "input_schema": CITY}
CALL_ONCE = {"tools": [WEATHER], "tool_choice": {"type": "any", "disable_parallel_tool_use": True}}
THINKS = {"thinking": {"type": "enabled", "budget_tokens": 3}}


class Forecast(BaseModel):
    sky: Literal["rain", "sun"]


def user(content):
    return {"role": "user", "content": content}


def arguments(server, messages="Hello", *, extra=None, **fields):
    return {
        "model": server.model,
        "messages": [user(messages)] if isinstance(messages, str) else messages,
        "max_tokens": 60,
        "extra_body": {"temperature": 0, **(extra or {})},
        **fields,
    }


def create(server, *messages, **fields):
    return server.anthropic.messages.create(**arguments(server, *messages, **fields))


def test_a_loop_of_call_result_and_typed_answer(server):
    messages = [user("What is the weather in Paris?")]
    first = create(server, messages, **CALL_ONCE)
    (call,) = first.content
    assert (first.stop_reason, call.name, call.input) == ("tool_use", "weather", {"city": "Paris"})

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "It is rain."}
    messages += [{"role": "assistant", "content": first.content}, user([result])]
    answer = server.anthropic.messages.parse(**arguments(server, messages), output_format=Forecast)
    assert (answer.stop_reason, answer.parsed_output) == ("end_turn", Forecast(sky="rain"))


@pytest.mark.parametrize(
    ("fields", "extra", "types", "reason"),
    [
        (THINKS, {"guided_regex": "[🦜🦩]{2}é"}, ["thinking", "text"], "end_turn"),
        (THINKS | CALL_ONCE, {}, ["thinking", "tool_use"], "tool_use"),
        ({}, {"guided_regex": "(ab ){999}"}, ["text"], "max_tokens"),
    ],
)
def test_a_whole_reply_is_its_stream_folded_up(cramped, fields, extra, types, reason):
    extra = extra | {"structured_outputs": {"disable_any_whitespace": True}}
    request = arguments(cramped, extra=extra, max_tokens=100, **fields)
    whole = cramped.anthropic.messages.create(**request)
    Message.model_validate(whole.to_dict())
    with cramped.anthropic.messages.stream(**request) as stream:
        streamed = stream.get_final_message()
    assert ([block.type for block in whole.content], whole.stop_reason) == (types, reason)
    assert summary(streamed) == summary(whole)


def summary(message):
    keys = {"type", "text", "thinking", "signature", "name", "input"}
    blocks = [block.model_dump(include=keys) for block in message.content]
    return blocks, message.stop_reason, message.usage.output_tokens


def test_a_stop_sequence_is_named(server):
    reply = create(server, stop_sequences=["ll"])
    assert (reply.stop_reason, reply.stop_sequence) == ("stop_sequence", "ll")
    assert reply.content[0].text == "He"


def test_a_call_that_the_limit_cuts_streams_but_is_no_block_of_a_whole_reply(server):
    tool = WEATHER | {"input_schema": CITY | {"properties": {"city": {"const": "a b " * 50}}}}
    request = arguments(server, **CALL_ONCE | {"tools": [tool]}, max_tokens=40)
    whole = server.anthropic.messages.create(**request)
    assert (whole.content, whole.stop_reason) == ([], "max_tokens")
    with server.anthropic.messages.stream(**request) as stream:
        streamed = stream.get_final_message()
    assert (streamed.content[0].name, streamed.stop_reason) == ("weather", "max_tokens")


def test_a_final_assistant_message_is_continued_under_the_schema(server):
    messages = [user("What is the sky like?"), {"role": "assistant", "content": '{"sky": "su'}]
    format = {"type": "json_schema", "schema": Forecast.model_json_schema()}
    reply = create(server, messages, output_config={"format": format})
    assert Forecast.model_validate_json('{"sky": "su' + reply.content[0].text).sky == "sun"


def test_count_tokens_is_what_a_reply_reads_and_goes_past_the_context(server):
    def count(text, **fields):
        counted = server.anthropic.messages.count_tokens(
            model="smol", messages=[user(text)], **fields
        )
        return counted.input_tokens

    fields = {"system": [{"type": "text", "text": "Be brief."}], "tools": [WEATHER]}
    usage = create(server, **fields, max_tokens=1).usage
    assert count("Hello", **fields) == usage.input_tokens + usage.cache_read_input_tokens
    assert count("word " * 2000) > 2000


def test_the_key_is_x_api_key_and_errors_have_anthropics_shape(server):
    assert [model.id for model in server.anthropic.models.list()] == ["smol"]
    with pytest.raises(anthropic.AuthenticationError) as caught:
        server.anthropic.with_options(api_key="wrong").messages.create(**arguments(server))
    assert caught.value.body["type"] == "error"
    assert caught.value.body["error"]["type"] == "authentication_error"
    with pytest.raises(anthropic.NotFoundError, match="not_found_error"):
        create(server, model="other")


def test_an_output_that_fails_midway_raises_in_the_client(server, smol_tokenizer):
    extra = {"guided_regex": "[ab]7", "stop_token_ids": smol_tokenizer.encode("7")}
    with pytest.raises(anthropic.APIStatusError, match="invalid_request_error"):
        list(create(server, extra=extra, stream=True))


SEARCH = {"type": "web_search_20250305", "name": "web"}
BAD_TYPE = {"type": "object", "properties": {"a": {"type": "intger"}}}


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"max_tokens": None}, "max_tokens"),
        ({"tools": [SEARCH], "tool_choice": {"type": "any"}}, "hosted"),
        ({"tools": [WEATHER, SEARCH], "tool_choice": {"type": "tool", "name": "web"}}, "hosted"),
        (
            {"tools": [WEATHER | {"input_schema": BAD_TYPE, "strict": True}]},
            "/tools/0/input_schema/properties/a/type",
        ),
        ({"tools": [WEATHER], "tool_choice": {"type": "tool", "name": "clock"}}, "clock"),
        ({"tools": [WEATHER], "tool_choice": {"type": "tool"}}, "needs a name"),
        ({"output_config": {"format": {"type": "json_schema", "schema": BAD_TYPE}}}, "intger"),
        ({"messages": [user([{"type": "image"}])]}, "messages.0.content.0.type"),
        ({"messages": [user([{"type": "tool_result"}])]}, "messages.0.content.0.tool_use_id"),
        ({"container": "a"}, "container"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(server, extra, words):
    with pytest.raises(anthropic.BadRequestError, match=words) as caught:
        create(server, extra=extra, stream=True)
    assert caught.value.body["error"]["type"] == "invalid_request_error"
