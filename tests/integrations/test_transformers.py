"""`generate` in each of its modes. A small random model stands in where any output will do."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from host_cases import Refused, check, every_case
from tagged_answers import TAGGED
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM, MaxLengthCriteria, pipeline

import maskwright as mw
from maskwright.decoding import ReasoningMarkers
from maskwright.integrations.transformers import ConstraintLogitsProcessor

EOS = 256
WITHIN_BUDGET = {"finish_within_budget": True}
PATTERN = r"[a-c]{2,5}-(yes|no)-[0-9]{1,3}"


def random_model(seed, vocab_size=320):
    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=vocab_size,  # Wider than the vocabulary, as real models are.
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
        eos_token_id=EOS,
        pad_token_id=0,
    )
    return LlamaForCausalLM(config).eval()


@pytest.fixture(scope="module")
def model():
    return random_model(0)


@pytest.fixture(scope="module")
def compiler(byte_vocabulary):
    return mw.Compiler(byte_vocabulary)


@pytest.fixture
def processor(compiler):
    return ConstraintLogitsProcessor(compiler.compile(mw.Regex(PATTERN)))


def generate(model, processor, prompts, **options):
    """The text of each output, or None for one that did not finish. Pads on the left."""
    width = max(map(len, prompts))
    ids = torch.tensor([list(prompt.encode().rjust(width, b"\0")) for prompt in prompts])
    torch.manual_seed(0)
    outputs = model.generate(
        ids, attention_mask=ids != 0, logits_processor=[processor], max_new_tokens=20, **options
    )
    return [
        bytes(row[: row.index(EOS)]).decode() if EOS in row else None
        for row in outputs[:, width:].tolist()
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "top_k": 3, "num_return_sequences": 4},
        {"num_beams": 4, "num_return_sequences": 4},
        {"num_beams": 3, "do_sample": True},
        {"min_new_tokens": 19, "do_sample": True},
    ],
)
def test_every_output_of_a_padded_batch_is_valid(model, processor, options):
    texts = generate(model, processor, ["a", "a longer prompt", "abc-yes"], **options)
    assert len(texts) == 3 * options.get("num_return_sequences", 1)
    assert all(re.fullmatch(PATTERN, text) for text in texts), texts


def test_a_batch_gives_what_each_prompt_gives_alone_and_the_processor_is_reusable(model, processor):
    prompts = ["one", "two", "another", "one", "o"]
    alone = [generate(model, processor, [prompt])[0] for prompt in prompts]
    assert generate(model, processor, prompts) == alone
    assert len(set(alone)) > 1


def test_a_later_turn_starts_a_new_output(model, processor):
    (first,) = generate(model, processor, ["turn one"])
    (second,) = generate(model, processor, [f"turn one{first} turn two"])
    assert re.fullmatch(PATTERN, second)


def test_a_prompt_that_extends_the_last_one_starts_a_new_output(model, compiler):
    processor = ConstraintLogitsProcessor(compiler.compile(mw.Choice(["abc"])))
    for prompt in ["x", "xa", "xab", "xab"]:
        assert generate(model, processor, [prompt]) == ["abc"]


def test_a_pipeline_keeps_its_prompts_apart(smol_model, smol_tokenizer, smol_vocabulary):
    labels = [" never wet", " always wet"]
    processor = ConstraintLogitsProcessor(mw.Compiler(smol_vocabulary).compile(mw.Choice(labels)))
    complete = pipeline("text-generation", smol_model, tokenizer=smol_tokenizer)
    outputs = complete(
        ["Rain is", "Rain is never"], logits_processor=[processor], return_full_text=False
    )
    assert all(output["generated_text"] in labels for (output,) in outputs), outputs


def test_a_loop_of_ones_own_is_followed_by_its_tokens_until_a_reset(compiler):
    processor = ConstraintLogitsProcessor(compiler.compile(mw.Choice(["abc"])))

    def allowed(text):
        return chr(processor(torch.tensor([list(text)]), torch.zeros(1, 320)).argmax())

    assert list(map(allowed, [b"x", b"xa", b"xab", b"xa", b"y", b"ya"])) == list("abcbab")
    processor.reset()
    assert allowed(b"yab") == "a"


def test_two_threads_can_share_a_processor(model, processor):
    prompts = ["one", "two", "six", "ten"]
    alone = [generate(model, processor, [prompt]) for prompt in prompts]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda text: generate(model, processor, [text]), prompts)) == alone


@pytest.mark.parametrize("options", [{}, {"num_beams": 3, "length_penalty": 0.0}])
def test_a_forced_start_token_passes_and_the_model_chooses_after_it(model, processor, options):
    def output(start, **more):
        ids = torch.tensor([start])
        return model.generate(ids, logits_processor=[processor], max_length=20, **options, **more)

    assert output([7], forced_bos_token_id=300).tolist() == output([7, 300]).tolist()


@pytest.mark.parametrize(("drops_space", "first"), [(True, {" ", "a"}), (False, {"a"})])
def test_a_space_that_the_decoder_drops_is_allowed_first(byte_vocabulary, drops_space, first):
    tokens = byte_vocabulary.tokens
    vocabulary = mw.Vocabulary(tokens, eos_token_ids=[EOS], drops_leading_space=drops_space)
    processor = ConstraintLogitsProcessor(mw.Compiler(vocabulary).compile(mw.Choice(["a"])))
    scores = processor(torch.ones(1, 1, dtype=torch.long), torch.zeros(1, 320))
    assert set(map(chr, scores[0].isfinite().nonzero().flatten().tolist())) == first


def test_a_schema_can_ask_to_finish_within_the_budget(model, compiler):
    schema = {"type": "array", "items": {"type": "string"}, "minItems": 2}
    compiled = compiler.compile(mw.JsonSchema(schema | {"x-maskwright": WITHIN_BUDGET}))
    processors = [ConstraintLogitsProcessor(compiled)]
    (output,) = model.generate(torch.tensor([[7]]), logits_processor=processors, max_new_tokens=14)
    assert len(json.loads(bytes(token for token in output[1:].tolist() if token != EOS))) >= 2


@pytest.mark.parametrize("constraint", TAGGED, ids=["grammar", "tag"])
def test_grammars_and_structural_tags_hold(model, compiler, constraint):
    processor = ConstraintLogitsProcessor(compiler.compile(constraint))
    assert generate(model, processor, ["x"])[0] in ("<a>yes</a>", "<a>no</a>")


def test_more_beams_than_allowed_tokens(model, compiler):
    processor = ConstraintLogitsProcessor(compiler.compile(mw.Choice(["north", "no"])))
    texts = generate(model, processor, ["go"], num_beams=6, num_return_sequences=2)
    assert sorted(texts) == ["no", "north"]


@pytest.mark.parametrize("drafter", ["model", "lookup"])
def test_assisted_generation_gives_the_plain_output(model, processor, drafter):
    if drafter == "model":
        options = {"assistant_model": random_model(1)}
        options["assistant_model"].generation_config.assistant_confidence_threshold = 0
    else:
        options = {"prompt_lookup_num_tokens": 4}
    for prompt in ["ab-yes-12 cc-no-7 bb-maybe ab", "aaaa-no-bc-yes!"]:
        plain = generate(model, processor, [prompt])
        assert generate(model, processor, [prompt], **options) == plain
        (sampled,) = generate(model, processor, [prompt], do_sample=True, **options)
        assert re.fullmatch(PATTERN, sampled)


def test_each_prompt_may_have_its_own_constraint(model, compiler):
    constraints = [compiler.compile(mw.Choice([text])) for text in ("left", "right")]
    processor = ConstraintLogitsProcessor(constraints)
    assert generate(model, processor, ["same", "same"], num_beams=2) == ["left", "right"]
    with pytest.raises(ValueError, match="2 constraints do not fit a batch of 3"):
        generate(model, processor, ["a", "b", "c"])


def test_a_free_row_and_the_given_scores_are_untouched(compiler):
    processor = ConstraintLogitsProcessor([None, compiler.compile(mw.Choice(["a"]))])
    scores = torch.zeros(2, 320)
    assert processor(torch.ones(2, 1, dtype=torch.long), scores).isfinite().sum(1).tolist() == [
        320,
        1,
    ]
    assert not scores.any()


def test_a_failed_matcher_is_never_taken_for_a_finished_output(model, compiler):
    compiled = compiler.compile(mw.Choice(["a.b"]))
    processor = ConstraintLogitsProcessor(compiled, stop_token_ids=[ord(".")])
    with pytest.raises(RuntimeError, match="the constraint failed in row 0"):
        generate(model, processor, ["x"])


def test_a_real_model_writes_valid_json(smol_model, smol_tokenizer, smol_vocabulary):
    schema = {"properties": {"capital": {"enum": ["Rome", "Paris"]}}, "required": ["capital"]}
    constraint = mw.JsonSchema({"type": "object", **schema}, extra_keys="forbid")
    processor = ConstraintLogitsProcessor(mw.Compiler(smol_vocabulary).compile(constraint))
    inputs = smol_tokenizer("The capital of France is Paris. As JSON:\n", return_tensors="pt")
    output = smol_model.generate(**inputs, logits_processor=[processor], max_new_tokens=40)
    *tokens, last = output[0, inputs.input_ids.shape[1] :].tolist()
    assert last in smol_vocabulary.eos_token_ids
    assert json.loads(smol_vocabulary.decode(tokens)) == {"capital": "Paris"}


def test_a_constraint_must_be_compiled_first():
    with pytest.raises(TypeError, match=r"Compiler\.compile returns, not a Regex"):
        ConstraintLogitsProcessor(mw.Regex("a"))


@pytest.fixture(scope="module")
def smol_parts(smol_name, smol_vocabulary):
    tokenizer = AutoTokenizer.from_pretrained(smol_name)
    return random_model(0, len(tokenizer)), tokenizer, mw.Compiler(smol_vocabulary)


@every_case
@pytest.mark.parametrize("beams", [1, 2])
def test_the_promise_holds(smol_parts, case, beams):
    model, tokenizer, compiler = smol_parts
    (eos,) = compiler.vocabulary.eos_token_ids

    def run(case):
        markers = ReasoningMarkers("", "§") if case.reasons else None
        processor = ConstraintLogitsProcessor(compiler.compile(case.constraint), reasoning=markers)
        bias = case.bias([eos], *tokenizer.encode("§"))
        try:
            (ids,) = model.generate(
                torch.tensor([[5]]),
                logits_processor=[processor],
                sequence_bias=[[[token], float(value)] for token, value in bias.items()],
                max_new_tokens=case.max_tokens,
                stop_strings=case.stop or None,
                tokenizer=tokenizer,
                eos_token_id=eos,
                num_beams=beams,
            )[:, 1:].tolist()
        except RuntimeError as error:
            raise Refused(error) from None
        text = tokenizer.decode(ids, skip_special_tokens=True)
        ending = "length" if len(ids) == case.max_tokens and ids[-1] != eos else "stop"
        return text.split("§", 1)[1] if case.reasons else text, ending

    check(case, run)


@pytest.mark.filterwarnings("ignore:Using the model-agnostic default")
def test_a_length_criterion_of_the_callers_own_is_the_limit(model, compiler):
    processor = ConstraintLogitsProcessor(compiler.compile(mw.Regex("[0-9]{60}")))
    options = {"logits_processor": [processor], "stopping_criteria": [MaxLengthCriteria(99)]}
    assert model.generate(torch.tensor([[5]]), **options)[0].tolist().index(EOS) == 61
