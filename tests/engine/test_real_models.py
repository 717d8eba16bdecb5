"""SmolLM2: the manual's examples, and the engine against transformers."""

import torch
from engine_requests import token_ids
from manual import examples, run


def greedy(model, prompt, count, **options):
    ids = torch.tensor([prompt])
    output = model.generate(ids, max_new_tokens=count, do_sample=False, **options)
    return output[0, len(prompt) :].tolist()


def test_the_manuals_examples_run_and_the_engine_agrees_with_transformers(smol_model):
    names = run(examples("docs/engine.md"))
    assert names["result"][0].text in ("blue", "green") and names["update"].is_complete

    with names["engine"] as engine:
        prompt = engine.chat_prompt([{"role": "user", "content": "Name three rivers."}])
        output = engine.generate(prompt, temperature=0, max_tokens=8)
    assert token_ids(output) == greedy(smol_model, prompt, 8)


def test_the_examples_on_right_answers_get_them():
    names = run(examples("docs/answers.md"))
    names["model"].close()
    assert [verdict.text for verdict in names["verdicts"]] == ["positive", "negative"]
    assert names["result"].data == {"date": "2026-03-03", "total": 1250}
