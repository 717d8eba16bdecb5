"""Completions of bare prompts."""

import openai
import pytest

# The client marks this whole API as deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

PROMPT = "The capital of France is"


def complete(server, prompt=PROMPT, **fields):
    fields = {"temperature": 0, "max_tokens": 1, **fields}
    return server.client.completions.create(model=server.model, prompt=prompt, **fields)


def test_text_and_token_ids_give_the_same_completion(server, smol_tokenizer):
    ids = smol_tokenizer.encode(PROMPT)
    for prompt in (PROMPT, ids):
        reply = complete(server, prompt, echo=True)
        assert reply.choices[0].text == f"{PROMPT} Paris"
        assert reply.usage.prompt_tokens == len(ids)


def test_each_prompt_gets_n_choices_in_order_whole_or_streamed(server):
    fields = {"n": 2, "max_tokens": 8, "extra_body": {"guided_choice": [" Paris", " Rome"]}}
    prompts = [PROMPT, "The capital of Italy is"]
    expected = [" Paris", " Paris", " Rome", " Rome"]
    reply = complete(server, prompts, **fields)
    assert [(c.index, c.text) for c in reply.choices] == list(enumerate(expected))

    texts = [""] * 4
    for chunk in complete(server, prompts, **fields, stream=True):
        texts[chunk.choices[0].index] += chunk.choices[0].text
    assert texts == expected


def test_logprobs_give_each_tokens_offset(server):
    logprobs = complete(server, max_tokens=2, logprobs=1).choices[0].logprobs
    assert (logprobs.tokens[0], logprobs.text_offset) == (" Paris", [0, 6])
    assert logprobs.top_logprobs[0] == {" Paris": logprobs.token_logprobs[0]}


def test_echo_scores_the_prompt_as_generating_it_does(server, smol_tokenizer):
    generated = complete(server, logprobs=1).choices[0].logprobs
    text = f"{PROMPT} Paris"
    reply = complete(server, text, echo=True, logprobs=1, max_tokens=0)
    (choice,), scored = reply.choices, reply.choices[0].logprobs
    assert (choice.text, choice.finish_reason, reply.usage.completion_tokens) == (text, "length", 0)
    assert [
        text[at:].startswith(t) for at, t in zip(scored.text_offset, scored.tokens, strict=True)
    ] == [True] * 6
    assert (scored.token_logprobs[0], scored.top_logprobs[0]) == (None, None)
    assert scored.token_logprobs[-1] == pytest.approx(generated.token_logprobs[0], abs=1e-3)

    (choice,) = complete(server, text, extra_body={"prompt_logprobs": 1}).choices
    paris = choice.prompt_logprobs[-1][str(smol_tokenizer.encode(text)[-1])]
    assert (paris["rank"], paris["decoded_token"], choice.prompt_logprobs[0]) == (1, " Paris", None)


def test_a_lead_in_space_is_allowed_and_left_out(server):
    extra = {"guided_choice": ["Paris", "Rome"], "return_token_ids": True}
    (choice,) = complete(server, max_tokens=8, extra_body=extra).choices
    spelled = server.http.post("/detokenize", json={"tokens": choice.token_ids[:1]}).json()
    assert (choice.text, spelled["prompt"]) == ("Paris", " Paris")


def test_tokenize_and_detokenize_undo_each_other_and_match_a_request(server):
    text = "<|im_start|>Søren 🦜 ,\n"
    tokens = server.http.post("/tokenize", json={"prompt": text, "return_token_strs": True}).json()
    assert (tokens["count"], tokens["max_model_len"]) == (len(tokens["tokens"]), 1024)
    assert tokens["token_strs"][0] == "<|im_start|>"
    assert server.http.post("/detokenize", json=tokens).json() == {"prompt": text}
    (choice,) = complete(server, text, extra_body={"return_token_ids": True}).choices
    assert choice.prompt_token_ids == tokens["tokens"]
    for bad in ([-1], [10**20], "a"):
        assert server.http.post("/detokenize", json={"tokens": bad}).status_code == 400


def test_the_default_budget_is_sixteen_tokens(cramped):
    reply = complete(cramped, max_tokens=openai.omit, extra_body={"ignore_eos": True})
    assert reply.usage.completion_tokens == 16


@pytest.mark.parametrize(
    ("prompt", "reasons"), [("Hi", False), ("Hi<think>", True), ("Hi<think>a</think>", False)]
)
def test_a_completion_reasons_only_if_its_prompt_opens_that(cramped, prompt, reasons):
    extra = {"guided_regex": "yes", "thinking_token_budget": 2}
    (choice,) = complete(cramped, prompt, max_tokens=20, extra_body=extra).choices
    assert (choice.text, hasattr(choice, "reasoning")) == ("yes", reasons)


@pytest.mark.parametrize("prompt", ["", [], [[]], [10**9], [-1], ["a", 1], ["Fine", ""], 7])
def test_a_bad_prompt_is_a_400(server, prompt):
    with pytest.raises(openai.BadRequestError) as caught:
        complete(server, prompt)
    assert caught.value.param == "prompt"
