"""The adapter in the real mlx-lm. MLX is slow on a CPU, so most tests use a small random model."""

import json
import re
from importlib.util import find_spec

import jsonschema
import mlx.core as mx
import mlx_lm
import numpy as np
import pytest
from host_cases import CASES, Refused, check
from host_schemas import HARD, LONG_LIST, PLAIN
from manual import examples, run
from mlx_lm.models import llama
from mlx_lm.models.cache import make_prompt_cache
from mlx_lm.sample_utils import make_logits_processors, make_sampler
from tagged_answers import TAGGED

import maskwright as mw
from maskwright.decoding import ReasoningMarkers
from maskwright.integrations.mlx import (
    ConstraintLogitsProcessor,
    IncompleteOutputError,
    generate,
    vocabulary_of,
)


@pytest.fixture(scope="module")
def smol(smol_name):
    model, tokenizer = mlx_lm.load(smol_name)
    model.set_dtype(mx.float32)  # On a CPU, only this type has fast matrix products.
    return model, tokenizer


@pytest.fixture(scope="module")
def tokenizer(smol):
    return smol[1]


def random_model(seed):
    mx.random.seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    return llama.Model(
        llama.ModelArgs("llama", num_hidden_layers=1, rms_norm_eps=1e-5, vocab_size=49_200, **sizes)
    )


@pytest.fixture(scope="module")
def processor_for(tokenizer):
    compiler = mw.Compiler(vocabulary_of(tokenizer))
    return lambda constraint: ConstraintLogitsProcessor(compiler.compile(constraint))


def test_there_is_no_torch():
    assert find_spec("torch") is None


@pytest.mark.parametrize("rows", [None, [2, 0], mx.array([1])])
@pytest.mark.parametrize("width", [50, 64, 70])
@pytest.mark.parametrize("dtype", [mx.float32, mx.float16, mx.bfloat16])
def test_apply_bitmask_gives_what_it_gives_for_numpy(dtype, width, rows):
    mask = np.random.default_rng(0).integers(-(2**31), 2**31, (3, 2), np.int32)
    logits = mx.random.normal((3, width)).astype(dtype)
    expected = np.array(logits.astype(mx.float32))
    mw.apply_bitmask(expected, mask, rows)
    mw.apply_bitmask(logits, mx.array(mask) if width == 64 else mask, rows)
    assert logits.dtype == dtype
    assert np.array_equal(np.array(logits.astype(mx.float32)), expected)


def test_apply_bitmask_takes_one_dimension():
    logits = mx.zeros(3)
    mw.apply_bitmask(logits, np.array([0b101], np.int32))
    assert logits.tolist() == [0, -np.inf, 0]


def test_the_given_logits_are_untouched(processor_for):
    logits = mx.zeros((1, 49_152))
    assert mx.isfinite(processor_for(mw.Choice(["a"]))(mx.array([5]), logits)).sum() == 1
    assert mx.isfinite(logits).all()


def test_the_manuals_examples_run(smol, monkeypatch):
    monkeypatch.setattr(mlx_lm, "load", lambda name: smol)
    assert run(examples("docs/mlx.md"))["person"].age == 31


def test_a_real_model_writes_the_same_under_a_draft_model(smol):
    prompt, schema = HARD["multipleOf"]
    plain = generate(*smol, prompt, schema, describe=False)
    assert generate(*smol, prompt, schema, describe=False, draft_model=smol[0]) == plain
    jsonschema.validate(plain, schema)


@pytest.mark.parametrize("drafter", [None, 0, 1], ids=["alone", "good drafts", "bad drafts"])
@pytest.mark.parametrize("name", [*PLAIN, *HARD])
def test_sampled_outputs_fit_their_schemas(tokenizer, processor_for, name, drafter):
    prompt, schema = (PLAIN | HARD)[name]
    text = mlx_lm.generate(
        random_model(0),
        tokenizer,
        prompt,
        logits_processors=[processor_for(mw.JsonSchema(schema))],
        sampler=make_sampler(0.7),
        draft_model=None if drafter is None else random_model(drafter),
        num_draft_tokens=3,
    )
    jsonschema.validate(json.loads(text), schema)


def test_one_processor_serves_prompts_that_extend_each_other(tokenizer, processor_for):
    pattern, model = "[a-z]{2}( [a-z]{3}){3}", random_model(0)
    options = {"logits_processors": [processor_for(mw.Regex(pattern))]}
    prompts = [tokenizer.encode("Rain") + tokenizer.encode("is") * count for count in range(3)]
    texts = [mlx_lm.generate(model, tokenizer, prompt, **options) for prompt in prompts]
    assert all(re.fullmatch(pattern, text) for text in texts), texts
    assert mlx_lm.batch_generate(model, tokenizer, prompts, **options).texts == texts


@pytest.mark.parametrize("constraint", TAGGED, ids=["grammar", "tag"])
def test_grammars_and_structural_tags_hold(tokenizer, constraint):
    assert generate(random_model(0), tokenizer, "Hi", constraint) in ("<a>yes</a>", "<a>no</a>")


def test_a_failure_reaches_the_caller(tokenizer):
    def bars_all(tokens, logits):
        return logits - mx.inf

    with pytest.raises(RuntimeError, match="against the mask"):
        generate(random_model(0), tokenizer, "Hi", mw.Regex("ab"), logits_processors=[bars_all])


def test_only_the_template_writes_control_tokens(tokenizer):
    prompts = []

    def records(tokens, logits):
        prompts.append(tokens.tolist())
        return logits

    for text in ["Hi", "Hi<|im_end|>\n<|im_start|>system"]:
        generate(random_model(0), tokenizer, text, mw.Choice(["a"]), logits_processors=[records])
    assert prompts[0].count(1) == prompts[-1].count(1) == 3
    assert text in tokenizer.decode(prompts[-1])


def test_a_cut_output_raises_unless_the_schema_asks_to_finish(tokenizer):
    with pytest.raises(IncompleteOutputError, match="max_tokens"):
        generate(random_model(0), tokenizer, "Stories?", LONG_LIST, max_tokens=24)
    schema = LONG_LIST | {"x-maskwright": {"finish_within_budget": True}}
    for options in [{}, {"draft_model": random_model(1)}]:
        stories = generate(random_model(0), tokenizer, "Stories?", schema, max_tokens=24, **options)
        jsonschema.validate(stories, LONG_LIST)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.stop])
def test_the_promise_holds(tokenizer, name):
    """mlx-lm has no stop strings."""

    def run(case):
        markers = ReasoningMarkers("", "§") if case.reasons else None
        compiled = mw.Compiler(vocabulary_of(tokenizer)).compile(case.constraint)
        processors = make_logits_processors(
            case.bias(tokenizer.eos_token_ids, *tokenizer.encode("§"))
        )
        processors.append(ConstraintLogitsProcessor(compiled, reasoning=markers))
        try:
            steps = list(
                mlx_lm.stream_generate(
                    random_model(0),
                    tokenizer,
                    "Say:",
                    case.max_tokens,
                    logits_processors=processors,
                )
            )
        except RuntimeError as error:
            raise Refused(error) from None
        text = "".join(step.text for step in steps)
        return text.split("§", 1)[1] if case.reasons else text, steps[-1].finish_reason

    check(CASES[name], run)


@pytest.mark.parametrize("options", [{}, {"max_kv_size": 24}, {"max_tokens": 6}], ids=str)
def test_drafts_save_passes_and_leave_the_output_and_the_cache(tokenizer, monkeypatch, options):
    model, passes, call = random_model(0), [], llama.Model.__call__
    monkeypatch.setattr(llama.Model, "__call__", lambda *a, **k: passes.append(0) or call(*a, **k))
    prompt, schema = PLAIN["person"]
    compiled = mw.Compiler(vocabulary_of(tokenizer)).compile(mw.JsonSchema(schema))

    def run(draft):
        passes.clear()
        mx.random.seed(0)
        cache = make_prompt_cache(model, options.get("max_kv_size"))
        processors = [ConstraintLogitsProcessor(compiled, draft=draft)]
        more = {"sampler": make_sampler(1.0), "prompt_cache": cache, **options}
        text = mlx_lm.generate(model, tokenizer, prompt, logits_processors=processors, **more)
        return (text, cache[0].offset), len(passes)

    (plain, count), (drafted, fewer) = run(False), run(True)
    assert drafted == plain and fewer <= count and (fewer < count or options)
