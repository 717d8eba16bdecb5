"""The engine's side of the plugin, driven as vLLM's scheduler drives it."""

import enum
import json
import logging

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import maskwright as mw
from maskwright.integrations.vllm.backend import Spec, VllmBackend
from maskwright.integrations.vllm.grammar import VllmGrammar

Options = enum.Enum("Options", "JSON JSON_OBJECT REGEX GRAMMAR CHOICE STRUCTURAL_TAG")
EOS = 256
A, B, C = b"abc"
OPEN = json.dumps({"type": "object", "properties": {"a": {"type": "integer"}}})
TAG = f'{{"type": "structural_tag", "format": {{"type": "json_schema", "json_schema": {OPEN}}}}}'


@pytest.fixture(scope="module")
def compiler(byte_vocabulary):
    return mw.Compiler(byte_vocabulary)


@pytest.fixture(scope="module")
def backend(compiler):
    return VllmBackend(compiler)


def allowed(grammar):
    mask = torch.full((3, 9), -1, dtype=torch.int32)
    grammar.fill_bitmask(mask, 1)
    assert (mask[0] == -1).all() and (mask[2] == -1).all()
    bits = np.unpackbits(mask[1].numpy().view(np.uint8), bitorder="little")
    return set(np.flatnonzero(bits).tolist())


@pytest.mark.parametrize(
    ("kind", "spec", "valid", "invalid"),
    [
        (Options.JSON, OPEN, '{"a": 1}', '{"a": 1, "b": 2}'),
        (Options.JSON, Spec(OPEN, "compact"), '{"a":1}', '{"a": 1}'),
        (Options.JSON_OBJECT, "", '{"b": []}', "[]"),
        (Options.JSON_OBJECT, Spec("", "\t?"), '{"b":\t1}', '{"b": 1}'),
        (Options.REGEX, "a+", "aa", "ab"),
        (Options.CHOICE, '["a", "\\u00e9"]', "é", "e"),
        (Options.GRAMMAR, 'root ::= "a" root?', "aa", ""),
        (Options.STRUCTURAL_TAG, TAG, '{"a": 1}', '{"b": 1}'),
        (Options.STRUCTURAL_TAG, Spec(TAG, "compact"), '{"a":1}', '{"a": 1}'),
    ],
)
def test_every_kind_has_the_servers_defaults_and_its_own_options(
    backend, kind, spec, valid, invalid
):
    grammar = backend.compile_grammar(kind, spec)
    assert not grammar.accept_tokens("r", [*invalid.encode(), EOS])
    assert grammar.accept_tokens("r", [*valid.encode(), EOS])
    assert grammar.is_terminated()
    grammar.reset()
    assert not grammar.is_terminated()


def test_sequences_share_one_compile_and_keep_their_own_stop_tokens(backend, compiler):
    misses = compiler.cache_info().misses
    plain = backend.compile_grammar(Options.REGEX, "[ab]b?", None)
    stopping = backend.compile_grammar(Options.REGEX, "[ab]b?", {B, EOS, 10**6})
    assert compiler.cache_info().misses == misses + 1
    assert (allowed(plain), allowed(stopping)) == ({A, B}, {A})
    assert stopping.accept_tokens("r", [A])
    assert allowed(stopping) == {B, EOS}
    assert stopping.accept_tokens("r", [B]) and stopping.is_terminated()


@pytest.mark.parametrize(
    ("drafts", "kept"),
    [
        ([A, B, C], [A, B]),
        ([A, -1, -1], [A]),
        ([-1, A], []),
        ([EOS, A], []),
        ([A, EOS, EOS, B], [A, EOS]),
        ([A, 2**40], [A]),
    ],
)
def test_drafts_are_cut_at_a_rejection_or_after_a_stop_token(backend, drafts, kept):
    grammar = backend.compile_grammar(Options.REGEX, "ab?")
    assert grammar.validate_tokens(drafts) == kept
    assert allowed(grammar) == {A}


@given(st.lists(st.lists(st.sampled_from([A, B, C, EOS, -1]), max_size=4), max_size=6))
def test_untrimmed_and_padded_drafts_get_plain_masks_and_leave_no_trace(backend, steps):
    def plain(tokens):
        grammar = backend.compile_grammar(Options.REGEX, "(ab|c)+")
        assert grammar.accept_tokens("r", tokens)
        return allowed(grammar)

    grammar, output = backend.compile_grammar(Options.REGEX, "(ab|c)+"), []
    for drafts in steps:
        taken = []
        for token in drafts:
            mask = allowed(grammar)
            assert mask == plain(output + taken)
            if grammar.is_terminated():
                break
            assert grammar.accept_tokens("r", [token]) == (token in mask)
            if token not in mask:
                break
            taken.append(token)
        grammar.rollback(len(taken))
        assert allowed(grammar) == plain(output) and not grammar.is_terminated()
        output.append(min(allowed(grammar)))
        assert grammar.accept_tokens("r", output[-1:])


def test_a_rejection_is_quiet_and_takes_no_token(backend, caplog):
    grammar = backend.compile_grammar(Options.REGEX, "abc")
    with caplog.at_level(logging.DEBUG):
        assert not grammar.accept_tokens("r", [A, B, B])
    assert allowed(grammar) == {A}
    assert not caplog.records


def test_a_dead_end_fails_the_request_and_says_why(backend, caplog):
    grammar = backend.compile_grammar(Options.REGEX, "ab", {B})
    assert grammar.accept_tokens("r", [A])
    assert allowed(grammar) == {B, EOS}
    assert not grammar.accept_tokens("r7", [EOS])
    assert not grammar.is_terminated()
    assert "r7" in caplog.text and "without the stop token 98" in caplog.text


class Faulty:
    """A compiled constraint whose matchers raise in one method."""

    def __init__(self, compiled, method):
        self._matcher, self._method = compiled.matcher(), method
        self.vocabulary = compiled.vocabulary

    def matcher(self, stop_token_ids):
        return self

    def __getattr__(self, name):
        def fail(*args):
            raise MemoryError

        return fail if name == self._method else getattr(self._matcher, name)


@pytest.mark.parametrize("method", ["fill_bitmask", "validate", "accept", "rollback"])
def test_an_exception_fails_the_request_and_never_reaches_the_scheduler(compiler, caplog, method):
    grammar = VllmGrammar(Faulty(compiler.compile(mw.Regex("a*")), method), frozenset({31, EOS}))
    grammar.validate_tokens([A])
    allowed(grammar)
    grammar.rollback(grammar.accept_tokens("r", [A]))
    assert allowed(grammar) == {31, EOS}
    assert grammar.validate_tokens([EOS]) == []
    assert not grammar.accept_tokens("r", [EOS]) and not grammar.is_terminated()
    assert "MemoryError" in caplog.text


def test_a_new_mask_allows_everything(backend):
    mask = backend.allocate_token_bitmask(4)
    assert (mask.shape, mask.dtype) == ((4, 9), torch.int32)
    assert (mask == -1).all()
