"""Sampling fields, streams and reasoning."""

import math

import openai
import pytest

EOS = 2


@pytest.fixture(scope="module")
def token(smol_tokenizer):
    return smol_tokenizer.convert_tokens_to_ids


def regex(pattern):
    return {"structured_outputs": {"regex": pattern}}


def content(reply):
    return reply.choices[0].message.content


def joined(chunks, field="content", index=0):
    deltas = (c.delta for chunk in chunks for c in chunk.choices if c.index == index)
    return "".join(getattr(delta, field, None) or "" for delta in deltas)


def test_a_plain_reply(server):
    reply = server.chat("What is the capital of France?")
    (choice,) = reply.choices
    assert "Paris" in choice.message.content
    assert (choice.finish_reason, choice.stop_reason) == ("stop", None)
    assert (choice.message.role, choice.message.reasoning) == ("assistant", None)
    assert (reply.model, reply.object) == ("smol", "chat.completion")
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + reply.usage.completion_tokens


def test_content_may_come_in_parts_and_from_a_developer(server):
    def prompt_tokens(role, text):
        messages = [{"role": role, "content": "Be brief."}, {"role": "user", "content": text}]
        return server.chat(messages, max_tokens=1).usage.prompt_tokens

    parts = [{"type": "text", "text": "One"}, {"type": "text", "text": "two"}]
    assert prompt_tokens("developer", parts) == prompt_tokens("system", "One\ntwo")


def test_joined_deltas_equal_the_whole_reply_and_split_no_character(server):
    fields = {"extra": regex("[🦜🦩]{2}\u2028[鬱麤]é"), "n": 2, "temperature": 1, "seed": 5}
    whole = server.chat(**fields)
    chunks = list(server.chat(**fields, stream=True, stream_options={"include_usage": True}))
    for choice in whole.choices:
        assert joined(chunks, index=choice.index) == choice.message.content
        assert len(choice.message.content) == 5
    assert chunks[0].choices[0].delta.role == "assistant"
    endings = [c.finish_reason for chunk in chunks for c in chunk.choices if c.finish_reason]
    assert endings == ["stop", "stop"]
    assert (chunks[-1].choices, chunks[-1].usage.total_tokens) == ([], whole.usage.total_tokens)
    assert len({chunk.id for chunk in chunks}) == 1


def test_a_stream_has_no_usage_unless_asked(server):
    assert all(
        chunk.choices and not chunk.usage for chunk in server.chat(stream=True, max_tokens=1)
    )


def test_a_seed_repeats_and_n_outputs_differ(server):
    def texts(seed):
        reply = server.chat(temperature=5, seed=seed, n=2, max_tokens=2)
        return [choice.message.content for choice in reply.choices]

    first = texts(1)
    assert first == texts(1) != texts(2)
    assert first[0] != first[1]


@pytest.mark.parametrize("cut", [{"top_k": 1}, {"top_p": 1e-6}, {"min_p": 1}])
def test_the_narrowest_cut_is_greedy(server, cut):
    hot = server.chat(temperature=50, max_tokens=1, extra=cut)
    assert content(hot) == "Hello"


@pytest.mark.parametrize(
    "penalty", [{"presence_penalty": 2}, {"frequency_penalty": 2}, {"repetition_penalty": 1000}]
)
def test_each_penalty_breaks_a_repeat(cramped, token, penalty):
    def text(extra):
        bias = {token("q"): 21, token("z"): 20}  # The random model's own logits are near 0.
        extra = extra | {"chat_template_kwargs": {"enable_thinking": False}}
        return content(cramped.chat(max_tokens=2, logit_bias=bias, extra=extra))

    assert text({}) == "qq"
    assert text(penalty) == "qz"


@pytest.mark.parametrize(
    "budget", [{"max_tokens": 2}, {"max_tokens": 50, "max_completion_tokens": 2}]
)
def test_running_out_of_tokens_is_length(server, budget):
    reply = server.chat(**budget)
    assert (reply.choices[0].finish_reason, reply.usage.completion_tokens) == ("length", 2)


def test_min_tokens_and_ignore_eos_outlast_the_eos(server):
    def ending(**extra):
        reply = server.chat(logit_bias={EOS: 100}, max_tokens=4, extra=extra)
        return reply.choices[0].finish_reason, reply.usage.completion_tokens

    assert ending() == ("stop", 1)
    assert ending(min_tokens=2) == ("stop", 3)
    assert ending(ignore_eos=True) == ("length", 4)


def test_stop_reason_names_the_string_or_the_token(server, token):
    by_string = server.chat(stop="ll").choices[0]
    assert (by_string.message.content, by_string.stop_reason) == ("He", "ll")
    *_, last = server.chat(extra={"stop_token_ids": [token("Hello")]}, stream=True)
    assert (last.choices[0].finish_reason, last.choices[0].stop_reason) == ("stop", token("Hello"))


def test_a_stop_string_does_not_cut_an_unfinished_output(server):
    assert content(server.chat(stop=[","], extra=regex("a,b,c"))) == "a,b,c"


def test_an_output_that_needs_a_stop_token_fails_and_names_it(server, token):
    extra = regex("[ab]7") | {"stop_token_ids": [token("7")]}
    with pytest.raises(openai.BadRequestError, match=str(token("7"))):
        server.chat(extra=extra)
    with pytest.raises(openai.APIError, match=str(token("7"))):
        list(server.chat(extra=extra, stream=True))


def test_logprobs_cover_every_token_whole_or_streamed(server):
    fields = {"logprobs": True, "top_logprobs": 2, "extra": regex("(Hello|Bye) my friend")}
    reply = server.chat(**fields)
    entries = reply.choices[0].logprobs.content
    assert len(entries) == reply.usage.completion_tokens
    assert b"".join(bytes(entry.bytes) for entry in entries[:-1]).decode() == content(reply)
    assert entries[0].top_logprobs[0].logprob == entries[0].logprob
    for entry in entries:
        assert len(entry.top_logprobs) == 2
        assert 0 < sum(math.exp(top.logprob) for top in entry.top_logprobs) <= 1.0001

    choices = [chunk.choices[0] for chunk in server.chat(**fields, stream=True)]
    streamed = [entry for c in choices if c.logprobs for entry in c.logprobs.content]
    assert [entry.token for entry in streamed] == [entry.token for entry in entries]


@pytest.mark.parametrize(
    ("extra", "param"),
    [
        ({"temperature": -1}, "temperature"),
        ({"temperature": "warm"}, "temperature"),
        ({"n": 0}, "n"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"logit_bias": {"999999": 1}}, "logit_bias"),
        ({"stop_token_ids": [10**30]}, "stop_token_ids"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"use_beam_search": True}, "use_beam_search"),
        ({"modalities": ["text", "audio"]}, "modalities"),
        ({"best_of": 2}, "best_of"),
        ({"reasoning_effort": "great"}, "reasoning_effort"),
        ({"cache_salt": ""}, "cache_salt"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "king", "content": "a"}]}, "messages.0.role"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "messages.0.content",
        ),
        ({"messages": [{"role": "user", "content": "word " * 2000}]}, "messages"),
        ({"chat_template_kwargs": {"chat_template": "x"}}, "chat_template_kwargs"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(server, extra, param):
    with pytest.raises(openai.BadRequestError) as caught:
        server.chat(extra=extra)
    assert caught.value.param == param


def test_reasoning_is_free_until_its_budget_forces_the_answer(cramped, token):
    fields = {"extra": regex("yes|no") | {"thinking_token_budget": 3}}
    fields["logit_bias"] = {token("q"): 100}
    reply = cramped.chat(**fields)
    assert reply.choices[0].message.reasoning == "qqq"
    assert content(reply) in ("yes", "no")
    assert reply.usage.completion_tokens_details.reasoning_tokens > 3

    chunks = list(cramped.chat(**fields, stream=True))
    assert (joined(chunks, "reasoning"), joined(chunks)) == ("qqq", content(reply))


def test_a_reply_that_is_cut_off_while_it_reasons_has_no_content(cramped, token):
    (choice,) = cramped.chat(logit_bias={token("q"): 100}, max_tokens=2).choices
    assert (choice.message.reasoning, choice.message.content) == ("qq", None)
    assert choice.finish_reason == "length"


def test_with_thinking_off_the_first_token_is_constrained(cramped):
    extra = regex("yes") | {"chat_template_kwargs": {"enable_thinking": False}}
    message = cramped.chat(extra=extra).choices[0].message
    assert (message.reasoning, message.content) == (None, "yes")


def test_reasoning_effort_sets_the_switch_or_a_budget(cramped, token):
    def reasoning(effort):
        extra = regex("yes") | {"reasoning_effort": effort}
        reply = cramped.chat(extra=extra, logit_bias={token("q"): 100}, max_tokens=300)
        return reply.choices[0].message.reasoning

    assert (reasoning("none"), reasoning("minimal")) == (None, "q" * 256)


def test_a_model_that_cannot_reason_says_so(server):
    reply = server.chat(reasoning_effort="high", max_tokens=1)
    assert "no reasoning" in reply.structured_outputs["warnings"][0]


def test_reasoning_can_be_left_out_with_its_tokens(cramped):
    extra = regex("y") | {"thinking_token_budget": 3, "include_reasoning": False}
    reply = cramped.chat(extra=extra | {"return_token_ids": True})
    (choice,), usage = reply.choices, reply.usage
    assert (choice.message.reasoning, choice.message.content) == (None, "y")
    assert usage.completion_tokens_details.reasoning_tokens > 3
    hidden = usage.completion_tokens - len(choice.token_ids)
    assert hidden == usage.completion_tokens_details.reasoning_tokens


def test_token_ids_are_returned_whole_or_streamed(server, smol_tokenizer):
    fields = {"max_tokens": 3, "extra": {"return_token_ids": True}}
    reply, chunks = server.chat(**fields), list(server.chat(**fields, stream=True))
    assert smol_tokenizer.decode(reply.choices[0].token_ids) == content(reply)
    assert smol_tokenizer.decode(reply.prompt_token_ids).endswith("assistant\n")
    assert chunks[0].prompt_token_ids == reply.prompt_token_ids
    assert [id for c in chunks for id in c.choices[0].token_ids] == reply.choices[0].token_ids


@pytest.mark.parametrize(("skips", "text"), [(None, ""), (False, "<|im_start|>")])
def test_special_tokens_are_skipped_unless_the_request_says(server, token, skips, text):
    fields = {"logit_bias": {token("<|im_start|>"): 100}, "max_tokens": 1}
    assert content(server.chat(**fields, extra={"skip_special_tokens": skips})) == text


def test_a_prefix_is_read_once_for_each_salt(cramped):
    def cached(salt):
        reply = cramped.chat("A long story. " * 20, max_tokens=1, extra={"cache_salt": salt})
        return reply.usage.prompt_tokens_details.cached_tokens

    before = cramped.metrics()["prefix_cache_hits_total"]
    first, again, other = cached("a"), cached("a"), cached("b")
    assert first == other == 0 and again > 60
    assert cramped.metrics()["prefix_cache_hits_total"] == before + again


def test_sampling_defaults_are_the_models(cramped):
    def top_p(**fields):
        return cramped.client.responses.create(input="Hi", max_output_tokens=1, **fields).top_p

    assert (top_p(), top_p(top_p=1)) == (0.999, 1)
