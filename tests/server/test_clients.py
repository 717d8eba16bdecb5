"""Clients with different keys are kept apart, and hidden reasoning stays hidden."""

import base64

import openai
import pytest

from maskwright.server.clients import Client
from maskwright.server.store import ResponseStore, StoreMemory

HELLO = {"role": "user", "content": "Hello"}


@pytest.fixture
def other(server):
    return server.with_key("other-key")


@pytest.mark.parametrize("salt", [None, "1:", "2:"])
def test_each_key_has_its_own_prefix_cache(server, other, salt):
    def cached(client):
        reply = client.chat(f"My secret is {salt}. " * 5, max_tokens=1, extra={"cache_salt": salt})
        return reply.usage.prompt_tokens_details.cached_tokens, reply.usage.prompt_tokens

    cached(server)
    mine, everything = cached(server)
    assert mine >= everything - 16
    assert cached(other)[0] <= 32 < everything - 16  # At most its own earlier system prompt.


def test_each_key_has_its_own_stored_responses(server, other):
    stored = server.client.responses.create(input="Hello", max_output_tokens=1)
    theirs = other.client.responses
    for attempt in (
        lambda: theirs.retrieve(stored.id),
        lambda: theirs.delete(stored.id),
        lambda: theirs.create(input="More", previous_response_id=stored.id),
        lambda: theirs.create(input=[{"type": "item_reference", "id": stored.output[0].id}]),
    ):
        with pytest.raises(openai.NotFoundError):
            attempt()
    assert server.client.responses.retrieve(stored.id) == stored


def test_only_the_client_that_got_encrypted_reasoning_can_send_it_back():
    one, another = (Client(number, ResponseStore(StoreMemory(0))) for number in (1, 2))
    token = one.encrypt("The answer is 稲.")
    assert b"answer" not in base64.urlsafe_b64decode(token)
    assert one.decrypt(token) == "The answer is 稲."
    assert [another.decrypt(token), one.decrypt(token[:-9]), one.decrypt("é")] == [None] * 3


@pytest.fixture
def thinks(smol_tokenizer):
    """Fields that make the random model reason "zebra" eight times, and then answer "ok"."""
    bias = {smol_tokenizer.encode(" zebra")[0]: 100}
    return {"logit_bias": bias, "thinking_token_budget": 8, "guided_regex": "ok", "max_tokens": 30}


@pytest.mark.parametrize("stream", [False, True])
def test_reasoning_that_a_response_leaves_out_reaches_only_the_next_turn(cramped, thinks, stream):
    def tokens(*items):
        body = {"input": [HELLO, *items, {"role": "assistant", "content": "ok"}, HELLO]}
        return cramped.http.post("/v1/responses/input_tokens", json=body).json()

    body = {"input": "Hello", "include": ["reasoning.encrypted_content"], **thinks}
    shown = cramped.http.post("/v1/responses", json=body).json()["output"][0]
    reply = cramped.http.post(
        "/v1/responses", json=body | {"include_reasoning": False, "stream": stream}
    )
    assert "zebra" in str(shown) and "zebra" not in reply.text
    hidden = cramped.client.responses.retrieve(f"resp_{reply.headers['x-request-id']}").output[0]
    assert tokens(hidden.to_dict()) == tokens(shown) != tokens()

    foreign = tokens(hidden.to_dict() | {"encrypted_content": "gAAAAAB"})
    assert foreign["input_tokens"] == tokens()["input_tokens"]
    assert "left out" in foreign["structured_outputs"]["warnings"][0]


def test_omitted_thinking_travels_in_its_signature(cramped, thinks):
    def reply(display):
        with cramped.anthropic.messages.stream(
            model=cramped.model,
            messages=[HELLO],
            max_tokens=30,
            thinking={"type": "adaptive", "display": display},
            extra_body=thinks,
        ) as stream:
            return stream.get_final_message()

    def tokens(blocks):
        turns = [HELLO, {"role": "assistant", "content": blocks}, HELLO]
        return cramped.anthropic.messages.count_tokens(model=cramped.model, messages=turns)

    shown, hidden = reply("summarized"), reply("omitted")
    assert "zebra" in shown.to_json() and "zebra" not in hidden.to_json()
    assert tokens(hidden.content) == tokens(shown.content) != tokens(shown.content[1:])
