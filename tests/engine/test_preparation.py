"""What the engine adds to a request: the form, the text to quote, the lead-in and the defaults."""

import json
import shutil
from dataclasses import dataclass
from typing import Annotated, Literal

import pydantic
import pytest
from engine_requests import request, run

import maskwright as mw
from maskwright.engine import Chat, Engine, Request, RequestError, SamplingParams

HELLO = Chat([{"role": "user", "content": "hello"}])
YES_NO = mw.Choice(["yes", "no"])
CLOSED = {"seed": 0, "max_tokens": 40, "finish_within_budget": True, "progress": False}


@pytest.mark.parametrize(
    ("asked", "shown"),
    [
        (
            Request(HELLO, YES_NO),
            "hello\n\nAnswer with exactly one of these labels and nothing else: yes, no<",
        ),
        (Request(HELLO, YES_NO, describe=False), "hello<"),
        (
            Request(HELLO, None, describe=YES_NO),
            "hello\n\nAnswer with exactly one of these labels and nothing else: yes, no<",
        ),
        (Request(HELLO, YES_NO, describe="Well?"), "hello\n\nWell?<"),
        (Request("hello<", YES_NO), "hello<"),
    ],
)
def test_a_chat_shows_the_form(engine, asked, shown):
    stream = engine.stream(asked)
    assert shown in engine.tokenizer.decode(stream.admission.prompt)
    assert list(stream.admission.prompt) == engine.tokenize(asked)


@pytest.mark.parametrize("length", [170, 250, 100_000])
def test_a_form_that_crowds_out_the_answer_is_left_out_with_a_warning(engine, caplog, length):
    output = engine.generate("hello", {"description": "x" * length, "const": 1}, max_tokens=50)
    assert output.parsed == 1
    assert "does not fit" in output.warnings[0]
    assert "does not fit" in caplog.text


def test_tokenize_counts_a_prompt_that_is_too_long(engine):
    assert len(engine.tokenize(Request(Chat([{"role": "user", "content": "x" * 300}])))) > 300


def test_a_list_gives_its_outputs_in_order_and_a_bad_prompt_fails_alone(engine, capsys):
    prompts = ["a" * 30, HELLO.messages, [7, 8], "x" * 300, "b"]
    *outputs, long, last = engine.generate(prompts, temperature=0, max_tokens=5)
    assert "5/5" in capsys.readouterr().err
    alone = [engine.generate(p, temperature=0, max_tokens=5) for p in prompts if p != "x" * 300]
    assert [*outputs, last] == alone
    assert (long.finish_reason, "max_model_len" in long.error) == ("error", True)
    assert engine.generate([]) == []
    with pytest.raises(mw.ConstraintError):
        engine.generate(["a", "b"], {"type": "intger"}, progress=False)


def test_a_value_that_a_validator_rejects_keeps_its_text_in_a_batch(engine):
    def never(value):
        raise ValueError("not this one")

    (output,) = engine.generate(["a"], Annotated[bool, pydantic.AfterValidator(never)], **CLOSED)
    assert (output.parsed, json.loads(output.text) in (True, False)) == (None, True)
    assert "not this one" in output.error


def test_a_request_takes_a_python_type_and_a_choice_is_parsed(engine):
    closed = {"max_tokens": 20, "finish_within_budget": True}
    numbers, one = run(
        engine, [request("a", list[int], **closed), request("a", mw.Choice(Literal[1]))]
    )
    assert (type(numbers.parsed), one.parsed) == (list, 1)


def test_each_request_quotes_its_own_text(engine):
    @dataclass
    class Found:
        word: Annotated[str, mw.Quote()]

    texts = ["red green", "Ada Bo"]
    for text, output in zip(texts, engine.generate(texts, Found, **CLOSED), strict=True):
        assert output.parsed.word in (text, *text.split())
    own = Request(
        HELLO, Found, SamplingParams(max_tokens=40, finish_within_budget=True), source="Cy"
    )
    assert run(engine, [own])[0].parsed == Found("Cy")


def test_a_raw_prompts_answer_may_start_with_a_space_that_is_left_out(engine):
    params = SamplingParams(temperature=0, logit_bias={engine.vocabulary.encode(" ")[0]: 100})
    raw, chat = run(engine, [Request(prompt, YES_NO, params) for prompt in ("hello", HELLO)])
    assert (raw.tokens[0].bytes, raw.text in YES_NO.options) == (b" ", True)
    assert chat.tokens[0].bytes != b" "


def test_a_continued_message_goes_on_under_the_constraint(engine):
    def continuing(text):
        messages = [*HELLO.messages, {"role": "assistant", "content": text}]
        return Chat(messages, options={"continue_final_message": True})

    schema = {"enum": [{"name": "Wren"}]}
    output = engine.generate(continuing('{"name": "Wr'), schema, **CLOSED)
    assert (output.text[:3], output.parsed) == ('en"', {"name": "Wren"})
    with pytest.raises(RequestError):
        engine.generate(continuing('{"age'), schema)


def test_special_tokens_are_shown_on_request(engine):
    turn = {"logit_bias": {engine.tokenizer.convert_tokens_to_ids("<|turn|>"): 100}}
    assert engine.generate("a", max_tokens=1, **turn).text == ""
    assert engine.generate("a", max_tokens=1, skip_special_tokens=False, **turn).text == "<|turn|>"


def test_the_models_own_files_give_the_defaults(tiny, tmp_path, engine):
    assert (engine.sampling_defaults, engine.tool_format) == ({}, None)
    shutil.copytree(tiny, tmp_path, dirs_exist_ok=True)
    settings = {"do_sample": True, "top_k": 1, "temperature": 0.5, "max_new_tokens": 6}
    (tmp_path / "generation_config.json").write_text(json.dumps(settings))
    (tmp_path / "chat_template.jinja").write_text(
        "{{ tools | tojson }}{% for m in messages %}<|turn|>{{ m.role }}\n"
        "{% if m.reasoning_content %}[THINK]{{ m.reasoning_content }}[/THINK]{% endif %}"
        "{{ m.content }}{% for call in m.tool_calls or [] %}"
        "<call>{{ call.function | tojson }}</call>{% endfor %}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
    )
    with Engine(tmp_path) as own:
        assert own.sampling_defaults == {"top_k": 1, "temperature": 0.5, "max_tokens": 6}
        assert own.generate([7]).tokens == engine.generate([7], temperature=0, max_tokens=6).tokens
        assert len(own.generate([7], max_tokens=2).tokens) == 2
        assert (own.reasoning.start, own.reasoning.end) == ("[THINK]", "[/THINK]")
        assert own.tool_format is not None
