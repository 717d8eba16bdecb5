"""Vocabularies, compilers and compiled constraints pass between processes. Matchers copy."""

import copy
import pickle
import subprocess
import sys
from importlib.metadata import distribution

import pytest
from toy_decoding import BACKENDS, COMPILER, PERSON, encode

import maskwright as mw

TEXT = "Søren <|im_end|> said  hello"


def mistral_tokenizer(name):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    path = distribution("mistral_common").locate_file(f"mistral_common/data/{name}")
    return mw.Vocabulary.from_tokenizer(MistralTokenizer.from_file(str(path)))


@pytest.fixture
def sentencepiece_vocabulary():
    return mistral_tokenizer("tokenizer.model.v1")


@pytest.fixture
def tekken_vocabulary():
    return mistral_tokenizer("tekken_240911.json")


@pytest.mark.parametrize("family", ["smol", "llama3", "sentencepiece", "tekken"])
def test_a_vocabulary_of_each_family_pickles(family, request):
    vocabulary = request.getfixturevalue(f"{family}_vocabulary")
    twin = pickle.loads(pickle.dumps(vocabulary))
    assert (twin.tokens, twin.eos_token_ids) == (vocabulary.tokens, vocabulary.eos_token_ids)
    assert twin.encode(TEXT) == vocabulary.encode(TEXT)
    assert twin.drops_leading_space == (family == "sentencepiece")


def test_a_compiled_constraint_works_in_another_process(smol_vocabulary):
    compiler = mw.Compiler(smol_vocabulary, limits=mw.Limits(nesting=7))
    program = """
import pickle, sys
compiler, compiled = pickle.load(sys.stdin.buffer)
print(compiler.limits.nesting, compiled.vocabulary.decode(compiled.matcher().completion()))
"""
    sent = pickle.dumps((compiler, compiler.compile(mw.Regex("travel"))))
    result = subprocess.run([sys.executable, "-c", program], input=sent, capture_output=True)
    assert (result.stdout, result.stderr) == (b"7 b'travel'\n", b"")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_deep_copy_of_a_matcher_is_independent(backend):
    compiled = pickle.loads(pickle.dumps(COMPILER.compile(PERSON, backend)))
    start, rest = encode('{"name":"'), encode('","age":1}')
    matcher = compiled.matcher()
    assert compiled.backend == backend and all(map(matcher.accept, start))
    twin = copy.deepcopy(matcher)
    assert all(map(twin.accept, rest)) and twin.is_accepting and not matcher.is_accepting
