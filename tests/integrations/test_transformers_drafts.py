"""`draft=True` changes the number of passes, and nothing that the caller gets."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from host_schemas import PLAIN
from transformers import AutoConfig, AutoModelForCausalLM

import maskwright as mw
from maskwright.decoding.draft_cost import PassTimes
from maskwright.integrations.transformers import ConstraintLogitsProcessor

PROMPT = torch.tensor([list(b"A car:")])
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 257}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 2}


def random_model(kind="llama", **settings):
    torch.manual_seed(0)
    tokens = {"eos_token_id": 256, "pad_token_id": 0, "bos_token_id": 1}
    config = AutoConfig.for_model(
        kind, initializer_range=0.5, **SIZES, **HEADS, **tokens, **settings
    )
    model = AutoModelForCausalLM.from_config(config).eval()
    model.passes = []
    model.lm_head.register_forward_hook(lambda *_: model.passes.append(None))
    return model


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    monkeypatch.setattr(PassTimes, "best_count", lambda self, odds: len(odds))


@pytest.fixture(scope="module")
def compiled(byte_vocabulary):
    return mw.Compiler(byte_vocabulary).compile(mw.JsonSchema(PLAIN["car"][1]))


def run(model, compiled, draft, prompt=PROMPT, **options):
    torch.manual_seed(1)
    model.passes.clear()
    options = {"max_new_tokens": 80, "output_logits": True, **options}
    processors = [ConstraintLogitsProcessor(compiled, draft=draft)]
    result = model.generate(
        prompt, logits_processor=processors, return_dict_in_generate=True, **options
    )
    assert "forward" not in vars(model)
    return result, len(model.passes)


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({}, {"do_sample": True, "temperature": 3.0}),
        ({}, {"repetition_penalty": 1.5, "max_new_tokens": 6}),
        ({}, {"guidance_scale": 1.5}),
        ({"kind": "mistral", "sliding_window": 9}, {"do_sample": True}),
    ],
)
def test_drafts_save_passes_and_leave_the_output_logits_and_cache(compiled, settings, options):
    model = random_model(**settings)
    (plain, passes), (drafted, fewer) = (
        run(model, compiled, on, **options) for on in (False, True)
    )
    assert drafted.sequences.tolist() == plain.sequences.tolist() and fewer < passes
    torch.testing.assert_close(drafted.logits, plain.logits, atol=1e-3, rtol=1e-3)
    caches = [
        next(one for one in result.values() if hasattr(one, "layers"))
        for result in (plain, drafted)
    ]
    for theirs, ours in zip(*(cache.layers for cache in caches), strict=True):
        assert ours.get_seq_length() == theirs.get_seq_length()
        torch.testing.assert_close(ours.keys, theirs.keys, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"prompt": PROMPT.repeat(2, 1)},
        {"num_beams": 2},
        {"prompt_lookup_num_tokens": 3},
        {"cache_implementation": "static"},
        {"use_cache": False},
        {"output_hidden_states": True},
    ],
)
def test_other_modes_decode_as_they_do_without(compiled, options):
    model = random_model()
    (plain, passes), (drafted, same) = (run(model, compiled, on, **options) for on in (False, True))
    assert (drafted.sequences.tolist(), same) == (plain.sequences.tolist(), passes)


def test_threads_share_a_model_and_a_processor(compiled):
    model, prompts = random_model(), [torch.tensor([[65, byte]]) for byte in range(97, 105)]

    def outputs(draft, threads):
        options = {"logits_processor": [ConstraintLogitsProcessor(compiled, draft=draft)]}
        with ThreadPoolExecutor(threads) as pool:
            return list(
                pool.map(
                    lambda ids: model.generate(ids, max_length=40, **options).tolist(), prompts
                )
            )

    assert outputs(True, 4) == outputs(False, 1) and "forward" not in vars(model)


def test_a_real_model_takes_fewer_passes(smol_model, smol_tokenizer, smol_vocabulary):
    prompt, schema = PLAIN["person"]
    compiled = mw.Compiler(smol_vocabulary).compile(mw.JsonSchema(schema))
    inputs, passes = smol_tokenizer(prompt, return_tensors="pt"), []
    processor = ConstraintLogitsProcessor(compiled, draft=True)
    with smol_model.lm_head.register_forward_hook(lambda *_: passes.append(None)):
        (ids,) = smol_model.generate(**inputs, logits_processor=[processor], max_new_tokens=60)
    assert ids[-1] in smol_vocabulary.eos_token_ids
    assert len(passes) < 0.7 * (len(ids) - inputs.input_ids.shape[1])
