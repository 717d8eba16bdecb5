"""The processor without its host. `Llama` below calls it as llama-cpp-python does."""

import contextlib
import json
import sys
import types
from importlib.machinery import ModuleSpec

import numpy as np
import pytest

import maskwright as mw
from maskwright.integrations.llama_cpp import ConstraintLogitsProcessor, seams

EOS, LONG = 256, 257
TOKENS = [*(bytes([byte]) for byte in range(256)), b"<eos>", b"a" * 40]


class Llama:
    """Its logits are random. It shows a processor its drafts, and discards what that raises."""

    def __init__(self, drafts=()):
        self.drafts = list(drafts)
        self.random = np.random.default_rng(0)

    def detokenize(self, tokens):
        return b"".join(TOKENS[token] for token in tokens if len(TOKENS[token]) <= 32)

    def generate(self, tokens, processors):
        sample_idx = len(tokens) - 1
        while True:
            scores = self.random.random(len(TOKENS), np.float32)
            scores[LONG] = 2
            with contextlib.suppress(BaseException):
                for processor in processors:
                    scores = processor(np.array(tokens + self.drafts, np.intc), scores)
            tokens.append(int(scores.argmax()))
            sample_idx += 1
            yield tokens[-1]

    def _create_completion(self, prompt, processors, max_tokens=30, stop=()):
        completion_tokens = remaining_tokens = []
        for token in self.generate(list(prompt), processors):
            if token == EOS:
                break
            completion_tokens.append(token)
            text = self.detokenize(completion_tokens)
            if found := [one.encode() for one in stop if one.encode() in text]:
                return text[: text.index(found[0])]
            if len(completion_tokens) == max_tokens:
                break
        return self.detokenize(remaining_tokens)


@pytest.fixture(autouse=True)
def host(monkeypatch):
    module = types.ModuleType("llama_cpp")
    module.Llama, module.__spec__ = Llama, ModuleSpec("llama_cpp", None)
    monkeypatch.setitem(sys.modules, "llama_cpp", module)
    monkeypatch.setattr(seams, "_MODULE", __name__)


@pytest.fixture(scope="module")
def compiler():
    return mw.Compiler(mw.Vocabulary(TOKENS, eos_token_ids=[EOS]))


@pytest.mark.parametrize("drafts", [b"", b"ab!"])
def test_each_completion_starts_anew_whatever_its_prompt(compiler, drafts):
    processor, llm = ConstraintLogitsProcessor(compiler.compile(mw.Choice(["abc"]))), Llama(drafts)
    for prompt in [b"x", b"xa", b"xab", b"xabc"]:
        assert llm._create_completion(prompt, [processor]) == b"abc"
        processor.check()


def test_a_token_that_the_host_cannot_decode_is_barred(compiler):
    processor = ConstraintLogitsProcessor(compiler.compile(mw.Regex("a{45}")))
    assert Llama()._create_completion(b"x", processor, 50) == b"a" * 45


def test_a_schema_can_ask_to_finish_within_the_budget(compiler):
    schema = {"type": "array", "items": {"type": "string"}, "minItems": 2}
    schema["x-maskwright"] = {"finish_within_budget": True}
    processor = ConstraintLogitsProcessor(compiler.compile(mw.JsonSchema(schema)))
    assert len(json.loads(Llama()._create_completion(b"x", processor, 12))) >= 2


def bars_b(input_ids, scores):
    scores[ord("b")] = -np.inf
    return scores


def overrules(input_ids, scores):
    scores[ord("!")] = 9 if len(input_ids) == 2 else -np.inf
    return scores


def test_a_stop_string_ends_only_a_valid_output_and_the_model_is_left_as_it_was(compiler):
    processor, llm = ConstraintLogitsProcessor(compiler.compile(mw.Regex("a,b,c|a,b"))), Llama()
    texts = {llm._create_completion(b"x", processor, stop=[","]) for _ in range(8)}
    assert texts == {b"a,b"} and "detokenize" not in vars(llm)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [([bars_b], [], "barred every token"), ([], [overrules], "against the mask")],
)
def test_a_failure_raises_from_the_hosts_call(compiler, before, after, reason):
    processor, llm = ConstraintLogitsProcessor(compiler.compile(mw.Choice(["abc"]))), Llama()
    with pytest.raises(RuntimeError, match=reason):
        llm._create_completion(b"x", [*before, processor, *after])
    assert reason in processor.error and "detokenize" not in vars(llm)
    with pytest.raises(RuntimeError, match=reason):
        processor.check()
    assert Llama()._create_completion(b"x", processor) == b"abc"
    assert processor.error is None


@pytest.mark.parametrize(
    ("raised", "seen"), [(MemoryError, RuntimeError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_what_the_host_would_discard_is_raised_after(compiler, monkeypatch, raised, seen):
    def broken(*arguments):
        raise raised

    monkeypatch.setattr("maskwright.integrations.llama_cpp.processor.apply_bitmask", broken)
    processor = ConstraintLogitsProcessor(compiler.compile(mw.Choice(["abc"])))
    with pytest.raises(seen):
        Llama()._create_completion(b"x", processor)


def test_a_processor_that_never_ran_says_so(compiler):
    with pytest.raises(RuntimeError, match="never called"):
        ConstraintLogitsProcessor(compiler.compile(mw.Choice(["abc"]))).check()


def test_a_host_without_the_seams_is_refused_at_once(compiler, monkeypatch):
    monkeypatch.setattr(Llama, "generate", lambda self: None)
    with pytest.raises(RuntimeError, match="version of llama-cpp-python is not supported"):
        ConstraintLogitsProcessor(compiler.compile(mw.Choice(["abc"])))
