"""Tool calls over the wire."""

import json

import openai
import pytest


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


WEATHER = tool("weather", city={"enum": ["Paris", "Oslo"]})
CLOCK = {"type": "function", "function": {"name": "clock"}}
NAMED = {"type": "function", "function": {"name": "weather"}}
QUESTION = "What is the weather in Paris?"
CALLED = {"name": "weather", "arguments": '{"city": "Oslo"}'}
EARLIER = [
    {"role": "user", "content": "What is the weather in Oslo?"},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "call_1", "function": CALLED}]},
]
COMPACT = {"structured_outputs": {"disable_any_whitespace": True}}
ANSWER = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"const": True}}}


@pytest.fixture(scope="module")
def token(smol_tokenizer):
    return smol_tokenizer.convert_tokens_to_ids


def calls_of(message):
    return [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or []]


@pytest.mark.parametrize(("tool_choice", "reason"), [("required", "tool_calls"), (NAMED, "stop")])
def test_a_call_fits_its_tool(server, tool_choice, reason):
    fields = {"tools": [WEATHER], "tool_choice": tool_choice, "parallel_tool_calls": False}
    (choice,) = server.chat(QUESTION, **fields).choices
    assert calls_of(choice.message) == [("weather", {"city": "Paris"})]
    assert (choice.message.content, choice.finish_reason) == (None, reason)


def test_auto_follows_an_earlier_call(server):
    messages = [*EARLIER, {"role": "user", "content": QUESTION}]
    (choice,) = server.chat(messages, tools=[WEATHER], parallel_tool_calls=False).choices
    assert calls_of(choice.message) == [("weather", {"city": "Paris"})]
    assert choice.finish_reason == "tool_calls"


def test_a_tools_result_reaches_the_model(server):
    result = {"role": "tool", "tool_call_id": "call_1", "content": "It is 37 degrees."}
    reply = server.chat([*EARLIER, result], extra={"guided_regex": r"It is \d\d"})
    assert reply.choices[0].message.content == "It is 37"


def test_auto_may_answer_in_text_and_none_hides_the_tools(server, token):
    def reply(**fields):
        return server.chat(max_tokens=1, logit_bias={token("Hi"): 100}, **fields)

    plain, auto, none = reply(), reply(tools=[CLOCK]), reply(tools=[CLOCK], tool_choice="none")
    assert auto.choices[0].message.content == none.choices[0].message.content == "Hi"
    assert auto.usage.prompt_tokens > none.usage.prompt_tokens == plain.usage.prompt_tokens


def test_parallel_calls_stream_as_they_come_whole_and_a_half_written_one_never(server):
    fields = {"tools": [CLOCK], "tool_choice": "required", "logit_bias": {2: -100}}
    fields |= {"max_tokens": 60, "extra": COMPACT}
    (whole,) = server.chat(**fields).choices
    assert calls_of(whole.message) == [("clock", {})] * 2
    assert (whole.message.content, whole.finish_reason) == (None, "length")
    assert len({call.id for call in whole.message.tool_calls}) == 2

    deltas = [chunk.choices[0].delta for chunk in server.chat(**fields, stream=True)]
    assert [call for delta in deltas for call in calls_of(delta)] == calls_of(whole.message)
    assert [call.index for delta in deltas for call in delta.tool_calls or []] == [0, 1]
    assert not any(delta.content for delta in deltas)


def test_the_clients_stream_helper_parses_a_strict_call(server):
    strict = WEATHER | {"function": WEATHER["function"] | {"strict": True}}
    messages = [{"role": "user", "content": QUESTION}]
    with server.client.chat.completions.stream(
        model="smol", messages=messages, tools=[strict], tool_choice=NAMED, temperature=0
    ) as stream:
        (call,) = stream.get_final_completion().choices[0].message.tool_calls
    assert call.function.parsed_arguments == {"city": "Paris"}


@pytest.mark.parametrize(
    ("first", "content", "calls"), [("true", "true", []), ("<", None, [("clock", {})])]
)
def test_with_a_response_format_the_reply_is_a_call_or_an_answer(
    server, token, first, content, calls
):
    fields = {"tools": [CLOCK], "response_format": ANSWER, "parallel_tool_calls": False}
    message = (
        server.chat(**fields, logit_bias={token(first): 100}, extra=COMPACT).choices[0].message
    )
    assert (message.content, calls_of(message)) == (content, calls)


def test_an_answer_that_is_closed_within_the_budget_is_whole(server, token):
    extra = {"structured_outputs": {"regex": "<[a-z]{1,99}|<", "finish_within_budget": True}}
    reply = server.chat(tools=[CLOCK], logit_bias={token("<"): 100}, max_tokens=1, extra=extra)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("<", "length")


def test_the_xml_format_gives_typed_arguments_after_reasoning(cramped):
    dig = tool("dig", depth={"const": 3}, label={"const": "3"})
    extra = {"thinking_token_budget": 2, **COMPACT}
    fields = {"tools": [dig], "tool_choice": "required", "parallel_tool_calls": False}
    message = cramped.chat(**fields, max_tokens=500, extra=extra).choices[0].message
    assert message.reasoning
    assert calls_of(message) == [("dig", {"depth": 3, "label": "3"})]


@pytest.mark.parametrize(
    ("extra", "param", "words"),
    [
        ({"tool_choice": "required"}, "tool_choice", "no tools"),
        ({"tools": [CLOCK], "tool_choice": NAMED}, "tool_choice", "weather"),
        ({"tools": [CLOCK], "tool_choice": "any"}, "tool_choice", "required"),
        ({"tools": [CLOCK, CLOCK]}, "tools", "/tools/1/function/name"),
        ({"tools": [{"type": "web_search"}]}, "tools.0.type", "function"),
        (
            {"tools": [CLOCK, tool("a", b={"type": "intger"})]},
            "tools",
            "/tools/1/function/parameters/properties/b/type",
        ),
        ({"tools": [CLOCK], "guided_json": {"type": "intger"}}, "guided_json", "/type: "),
    ],
)
def test_bad_tools_are_a_400_with_their_location(server, extra, param, words):
    with pytest.raises(openai.BadRequestError, match=words) as caught:
        server.chat(extra=extra, stream=True)
    assert caught.value.param == param
