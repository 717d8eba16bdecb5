"""SmolLM2: the engine against transformers, and the small model drafting for the larger one."""

import pydantic
import torch
from engine_requests import token_ids
from manual import examples, run

import maskwright as mw
from maskwright.engine import Engine, EngineConfig, SpeculativeConfig
from maskwright.engine.drafters import ModelDrafter

LARGE = "HuggingFaceTB/SmolLM2-360M-Instruct"


class Person(pydantic.BaseModel):
    name: str
    city: str


def greedy(model, prompt, count, **options):
    ids = torch.tensor([prompt])
    output = model.generate(ids, max_new_tokens=count, do_sample=False, **options)
    return output[0, len(prompt) :].tolist()


def test_the_manuals_examples_run_and_the_engine_agrees_with_transformers(smol_model):
    names = run(examples("docs/engine.md"))
    assert isinstance(names["output"].parsed, names["Person"])
    assert "Ada" in names["output"].parsed.name

    with names["engine"] as engine:
        prompt = engine.chat_prompt([{"role": "user", "content": "Name three rivers."}])
        output = engine.generate(prompt, temperature=0, max_tokens=8)
    assert token_ids(output) == greedy(smol_model, prompt, 8)


def test_the_examples_on_right_answers_get_them():
    names = run(examples("docs/answers.md"))
    names["engine"].close()
    assert [verdict.text for verdict in names["verdicts"]] == ["positive", "negative"]
    assert names["trip"].city in "Book me a train to Tromsø."


def test_a_sequence_that_outgrows_the_draft_models_context(smol_name, smol_tokenizer, monkeypatch):
    prompt = smol_tokenizer.encode("Ada lives in London. Her name and city as JSON:")
    drafted = 6
    speculative = SpeculativeConfig(
        method="draft_model", model=smol_name, max_model_len=len(prompt) + drafted
    )
    person = mw.JsonSchema(Person, whitespace="compact")
    config = EngineConfig(speculative=speculative, jump_forward=False)
    with Engine(LARGE, config) as engine:
        output = engine.generate(prompt, person, temperature=0, max_tokens=40)
        # Plain decoding on the same engine, since loading the model again takes long.
        monkeypatch.setattr(ModelDrafter, "propose", lambda self, rooms: None)
        plain = engine.generate(prompt, person, temperature=0, max_tokens=40)

    assert Person.model_validate_json(output.text) == Person(name="Ada", city="London")
    assert (token_ids(output), output.finish_reason) == (token_ids(plain), "stop")
    origins = [token.origin for token in output.tokens]
    assert "drafted" in origins[:drafted]
    assert set(origins[drafted:]) == {"sampled"}
