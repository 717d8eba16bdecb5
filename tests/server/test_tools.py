"""Tool calls over the wire."""

import json
import re

import openai
import pytest


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def strict(tool):
    return tool | {"function": tool["function"] | {"strict": True}}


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
BRIEF = {"reasoning_effort": "none", **COMPACT}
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


def streamed_calls(chunks):
    """Each call's name, and the pieces of its arguments."""
    calls = []
    for chunk in chunks:
        assert not chunk.choices[0].delta.content
        for call in chunk.choices[0].delta.tool_calls or []:
            assert (call.index == len(calls)) == bool(call.id) == bool(call.function.name)
            if call.id:
                calls.append((call.function.name, []))
            calls[call.index][1].append(call.function.arguments)
    return calls


@pytest.mark.parametrize("name", ["server", "cramped"])  # Arguments as JSON, and as XML.
def test_arguments_stream_as_they_are_written_and_a_cut_call_ends_with_length(request, name):
    server = request.getfixturevalue(name)
    write = tool("write", text={"type": "string", "pattern": "^([ab][0-9]){500}$"})
    fields = {"tools": [write], "tool_choice": "required", "max_tokens": 50}
    fields["extra"] = BRIEF
    chunks = list(server.chat(**fields, stream=True))
    ((called, pieces),) = streamed_calls(chunks)
    assert called == "write" and len(pieces) > 4  # A step can give several drafts.
    assert re.fullmatch(r'\{"text": ?"[ab0-9]+', "".join(pieces))
    assert chunks[-1].choices[0].finish_reason == "length"

    (whole,) = server.chat(**fields).choices
    assert (whole.message.tool_calls, whole.message.content) == (None, None)
    assert whole.finish_reason == "length"


def test_max_tool_calls_ends_a_run_of_calls(cramped, token):
    fields = {"tools": [CLOCK], "tool_choice": "required", "max_tokens": 500}
    fields |= {"logit_bias": {2: -100, token("Ċ"): 100}, "extra": {"max_tool_calls": 3, **BRIEF}}
    (whole,) = cramped.chat(**fields).choices
    assert (calls_of(whole.message), whole.finish_reason) == ([("clock", {})] * 3, "tool_calls")
    assert len({call.id for call in whole.message.tool_calls}) == 3
    streamed = streamed_calls(cramped.chat(**fields, stream=True))
    assert [(name, json.loads("".join(pieces))) for name, pieces in streamed] == [("clock", {})] * 3


def test_allowed_tools_narrows_the_calls_but_not_the_prompt(cramped):
    def reply(choice):
        fields = {"tools": [WEATHER, CLOCK], "parallel_tool_calls": False, "extra": BRIEF}
        return cramped.chat(**fields, tool_choice=choice)

    for allowed in (NAMED, CLOCK):
        narrowed = reply(
            {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [allowed]}}
        )
        assert calls_of(narrowed.choices[0].message)[0][0] == allowed["function"]["name"]
    assert narrowed.usage.prompt_tokens == reply("required").usage.prompt_tokens


def test_none_bars_the_call_marker(cramped):
    def reply(choice):
        started = [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": "<tool_call"},
        ]
        extra = {"continue_final_message": True, "return_token_details": True}
        fields = {"tools": [CLOCK], "tool_choice": choice, "logit_bias": {closer: 100}}
        return cramped.chat(started, **fields, max_tokens=1, extra=extra).choices[0]

    (closer,) = cramped.http.post("/tokenize", json={"prompt": ">"}).json()["tokens"]
    assert reply("auto").token_details[0]["id"] == closer
    assert reply("none").token_details[0]["id"] != closer


def test_a_sloppy_tool_is_served_with_warnings_unless_it_is_strict(cramped):
    sloppy = tool("a", size={"type": "float", "const": 2}, other={"$ref": "#/nowhere"})
    reply = cramped.chat(tools=[CLOCK, sloppy], max_tokens=1)
    assert {warning.split(":")[0] for warning in reply.structured_outputs["warnings"]} >= {
        "/tools/1/function/parameters/properties/size/type",
        "/tools/1/function/parameters/properties/other/$ref",
    }
    with pytest.raises(openai.BadRequestError, match="/tools/1/function/parameters"):
        cramped.chat(tools=[CLOCK, strict(sloppy)])


def test_a_custom_tool_is_called_with_text(cramped):
    grammar = {"type": "grammar", "grammar": {"syntax": "regex", "definition": "ls -[al]"}}
    shell = {"type": "custom", "custom": {"name": "shell", "format": grammar}}
    choice = {"type": "custom", "custom": {"name": "shell"}}
    (call,) = (
        cramped.chat(tools=[shell], tool_choice=choice, extra=BRIEF).choices[0].message.tool_calls
    )
    assert (call.type, call.custom.name, call.custom.input[:4]) == ("custom", "shell", "ls -")


def test_the_clients_stream_helper_parses_a_strict_call(server):
    messages = [{"role": "user", "content": QUESTION}]
    with server.client.chat.completions.stream(
        model="smol", messages=messages, tools=[strict(WEATHER)], tool_choice=NAMED, temperature=0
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
        ({"tools": [{"type": "web_search"}], "tool_choice": "required"}, "tool_choice", "hosted"),
        (
            {"tools": [CLOCK, strict(tool("a", b={"type": "intger"}))]},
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
