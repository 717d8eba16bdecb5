"""What `Model` does for every kind of model."""

import asyncio
from concurrent.futures import Future

import pytest
from pydantic import BaseModel, ValidationError, field_validator
from scripted_model import ScriptedModel

import maskwright as mw
from maskwright.engine import Request, RequestError
from maskwright.model import IncompleteOutputError
from maskwright.model.handle import Handle


class Even(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def is_even(cls, n):
        assert n % 2 == 0, f"{n} is odd"
        return n


def counting(*numbers):
    numbers = iter(numbers)
    return ScriptedModel(lambda request: f'{{"n": {next(numbers)}}}')


def test_a_retry_shows_the_model_its_answer_and_the_error():
    model = counting(1, 3, 4)
    assert model.generate("A number?", Even, retries=2).parsed == Even(n=4)
    *_, answer, error = model.requests[-1].prompt.messages
    assert answer == {"role": "assistant", "content": '{"n": 3}'}
    assert "n: " in error["content"] and "3 is odd" in error["content"]
    assert model.requests[-1].source == "A number?"


def test_the_last_rejection_is_raised_for_one_prompt_and_kept_in_a_batch():
    with pytest.raises(ValidationError, match="3 is odd"):
        counting(1, 3).generate("?", Even, retries=1)
    bad, good = counting(1, 2).generate(["?", "?"], Even, progress=False)
    assert (bad.parsed, "1 is odd" in bad.error, good.parsed) == (None, True, Even(n=2))


def test_partials_grow_and_end_in_the_parsed_value():
    model = ScriptedModel(lambda request: '["ab", "c"]')
    assert list(model.partials("?", tuple[str, ...]))[-4:] == [
        ["ab"],
        ["ab", ""],
        ["ab", "c"],
        ("ab", "c"),
    ]
    texts = ScriptedModel(lambda request: "12").partials("?", mw.Regex(r"\d+"))
    assert list(texts) == ["1", "12", "12"]


def test_an_output_that_is_cut_off_is_never_parsed():
    model = ScriptedModel(lambda request: '[{"n": 2}, {"n": 4')
    output = model.generate("?", list[Even])
    assert (output.parsed, output.partial) == (None, [{"n": 2}])
    with pytest.raises(IncompleteOutputError, match="token limit"):
        list(model.partials("?", list[Even]))


class DataFrame:
    columns = ("text",)

    def __iter__(self):
        return iter(self.columns)


@pytest.mark.parametrize("given", [DataFrame(), b"bytes", [{"text": "a row"}], {"text": "a"}, 5])
def test_what_is_no_prompt_is_refused(given):
    model = ScriptedModel(lambda request: "")
    for call in (model.generate, model.classify, model.extract):
        with pytest.raises(RequestError):
            call(given, bool)
    assert not model.requests


def test_a_refusal_ends_its_own_plan_only():
    def script(request):
        if request.prompt == "bad":
            raise RequestError("no")
        return request.prompt

    def plan(*prompts):
        outputs = yield list(map(Request, prompts))
        yield []
        return [output.text for output in outputs + (yield [Request("z")])]

    plans = [plan("a", "b", "c"), plan("a", "bad", "c", "d"), plan()]
    results = dict(ScriptedModel(script, window=2).run(plans))
    assert (results[0], str(results[1]), results[2]) == (["a", "b", "c", "z"], "no", ["z"])


def test_cancelling_agenerate_aborts_its_requests():
    model, aborted = ScriptedModel(None, window=2), []
    model.submit = lambda request, _: Handle(Future(), lambda: aborted.append(request))

    async def give_up():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(model.agenerate(["a", "b", "c"]), 0.05)

    asyncio.run(give_up())
    assert [request.prompt.user_text for request in aborted] == ["a", "b"]


@pytest.mark.parametrize(
    ("model", "settings", "error", "words"),
    [
        ("missing.gguf", {}, FileNotFoundError, "missing.gguf"),
        ("org/name", {"max_len": 5}, TypeError, "max_len"),
        (object(), {}, TypeError, "a URL"),
    ],
)
def test_load_names_what_it_cannot_take(model, settings, error, words):
    with pytest.raises(error, match=words):
        mw.load(model, **settings)
