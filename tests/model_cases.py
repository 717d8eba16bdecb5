"""One table of cases that every kind of model passes, with SmolLM2-135M-Instruct behind it.

Each takes the model, and the names of what its kind refuses: "regex", "quote" or "score".
"""

import asyncio
import datetime
import re
from contextlib import nullcontext

import pytest
from pydantic import BaseModel, Field, field_validator

import maskwright as mw
from maskwright.engine import RequestError

GREEDY = {"temperature": 0, "max_tokens": 40}
REVIEW = "I love it, it is wonderful."
REVIEW_SCORES = {"so so": 0.1218, "so good": 0.8557, "bad": 0.0225}
"""What the model gives that review, in float32."""


class Person(BaseModel):
    name: str = Field(max_length=12)
    age: int


def refusing(what, lacks):
    return pytest.raises(RequestError, match="cannot") if what in lacks else nullcontext()


def a_type(model, lacks):
    output = model.generate("Ada is 36.", Person, **GREEDY)
    assert (output.parsed, output.is_complete) == (Person(name="Ada", age=36), True)
    assert output.prompt_tokens > output.completion_tokens > 5


def a_batch_under_asyncio(model, lacks):
    prompts = ["Is fire hot or cold?", [{"role": "user", "content": "Is ice hot or cold?"}]]
    outputs = asyncio.run(model.agenerate(prompts, mw.Choice(["hot", "cold"]), **GREEDY))
    assert [output.parsed in ("hot", "cold") for output in outputs] == [True, True]


def a_regex(model, lacks):
    with refusing("regex", lacks):
        assert re.fullmatch(r"\d{4}", model.generate("A year?", mw.Regex(r"\d{4}"), **GREEDY).text)


def a_quote(model, lacks):
    schema = {"type": "string", "x-quote-from": True}
    with refusing("quote", lacks):
        assert model.generate("Tromsø", schema, **GREEDY).parsed == "Tromsø"


def a_growing_value(model, lacks):
    *growing, whole = model.partials("Ada is 36.", Person, **GREEDY)
    assert whole == Person(name="Ada", age=36)
    assert {"name": "Ada"} in growing or {"name": "Ad"} in growing


def an_output_that_is_cut_off(model, lacks):
    digits = {"type": "array", "items": {"enum": [1, 2]}, "minItems": 50}
    output = model.generate(
        f"Repeat: {[1, 2] * 4}", digits, describe=False, temperature=0, max_tokens=12
    )
    assert (output.finish_reason, output.parsed, output.error) == ("length", None, None)
    assert output.partial and set(output.partial) <= {1, 2}


def a_retry(model, lacks):
    seen = []

    class Fussy(BaseModel):
        ok: bool

        @field_validator("ok")
        @classmethod
        def second_time(cls, value):
            seen.append(value)
            assert len(seen) > 1, "think again"
            return value

    assert model.generate("OK?", Fussy, retries=1, **GREEDY).parsed == Fussy.model_construct(
        ok=seen[1]
    )


def a_bad_schema(model, lacks):
    with pytest.raises(mw.ConstraintError, match="/type"):
        model.generate(["a", "b"], {"type": "intger"}, progress=False)


def scored_labels(model, lacks):
    with refusing("score", lacks):
        texts = ["Paris is in France.", "Tokyo is in Japan."]
        paris, tokyo = model.classify(texts, ["Japan", "France"], progress=False)
        assert paris.probabilities["France"] > tokyo.probabilities["France"]
        turned = model.classify(texts[0], ["France", "Japan"])
        assert turned.parsed == paris.parsed
        assert turned.probabilities == pytest.approx(paris.probabilities, abs=0.1)


def an_extraction(model, lacks):
    class Trip(BaseModel):
        city: str
        day: datetime.date

    text = "Fly me to Oslo on 3 March\n2026."
    result = model.extract(text, Trip)
    assert result.parsed.day == datetime.date(2026, 3, 3)
    assert text[slice(*result.fields["/day"].span)] == "3 March\n2026"
    assert text[slice(*result.fields["/city"].span)] == result.parsed.city == "Oslo"
    assert 0.1 < result.fields["/city"].probability <= 1


CASES = [
    a_type,
    a_batch_under_asyncio,
    a_regex,
    a_quote,
    a_growing_value,
    an_output_that_is_cut_off,
    a_retry,
    a_bad_schema,
    scored_labels,
    an_extraction,
]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
