"""The part of the hosts' `generate` that needs no host."""

import subprocess
import sys
from enum import Enum
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import maskwright as mw
from maskwright.decoding import DecodingRules, SequenceState
from maskwright.integrations.questions import Question
from maskwright.model import IncompleteOutputError


class City(BaseModel):
    name: Annotated[str, mw.Quote()] = Field(description="as the text spells it")


class Mood(Enum):
    GOOD = "good"


@pytest.fixture(scope="module")
def compiler(byte_vocabulary):
    return mw.Compiler(byte_vocabulary)


def answer(question, text, max_tokens=None):
    compiled = question.compiled
    output = SequenceState(compiled.vocabulary, compiled, DecodingRules(max_tokens=max_tokens))
    output.commit(text.encode())
    return question.answer(output)


@pytest.mark.parametrize(
    ("form", "text", "value"),
    [
        (City, '{"name":"Oslo"}', City(name="Oslo")),
        (mw.JsonSchema(City), '{"name":"Oslo"}', City(name="Oslo")),
        ({"type": "array"}, "[1]", [1]),
        (mw.Choice(Mood), "good", Mood.GOOD),
        (mw.Regex("[0-9]+"), "12", "12"),
    ],
)
def test_an_answer_becomes_a_value(compiler, form, text, value):
    assert answer(Question(compiler, "I live in Oslo.", form, True), text) == value


def test_the_model_is_shown_the_form_unless_that_is_turned_off(compiler):
    assert "as the text spells it" in Question(compiler, "Oslo", City, True).messages[0]["content"]
    assert Question(compiler, "Oslo", City, False).messages == [{"role": "user", "content": "Oslo"}]


def test_a_cut_answer_raises_with_its_text(compiler):
    with pytest.raises(IncompleteOutputError, match="max_tokens") as caught:
        answer(Question(compiler, "A number?", mw.Regex("[0-9]{2,}"), True), "123", 3)
    assert caught.value.text == "123"


def test_a_schema_gets_the_defaults_of_everything_that_generates(compiler):
    schema = {"properties": {"a": {}}}
    assert Question(compiler, "", schema, False).compiled.matcher().validate(b'{"b') == 2
    assert compiler.compile(mw.JsonSchema(schema)).matcher().validate(b'{"b') == 3


def test_the_adapters_import_neither_torch_nor_their_hosts():
    code = (
        "import sys, maskwright.integrations.llama_cpp, maskwright.integrations.mlx;"
        "print({'torch', 'llama_cpp', 'mlx', 'mlx_lm'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
