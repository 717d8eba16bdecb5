"""The `Matcher` protocol, on all four backends."""

import random

import numpy as np
import pytest

import maskwright as mw
from maskwright.backends.catalog import BACKENDS, PEERS

EOS, OTHER_EOS, SPECIAL, EMPTY, AB, PADDING = 256, 257, 258, 259, 260, 300
A, B, C, X = b"abcx"
VOCABULARY = mw.Vocabulary(
    [*(bytes([byte]) for byte in range(256)), b"<eos>", b"<end>", b"<special>", b"", b"ab"],
    eos_token_ids=[EOS, OTHER_EOS],
    special_token_ids=[SPECIAL],
    size=330,
)
STOPS = {EOS, OTHER_EOS}


@pytest.fixture(scope="module", params=BACKENDS)
def compiler(request):
    return mw.Compiler(VOCABULARY, request.param)


def start(compiler, pattern, text=b"", stops=()):
    matcher = compiler.compile(mw.Regex(pattern)).matcher(stops)
    assert all(map(matcher.accept, text))
    return matcher


def allowed(matcher, size=VOCABULARY.size + 64):
    mask = mw.allocate_bitmask(1, size)
    matcher.fill_bitmask(mask, 0)
    return set(np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist())


def test_the_mask_has_every_split_of_forced_text(compiler):
    assert allowed(start(compiler, "abc")) == {A, AB}


def test_only_text_tokens_match_a_class(compiler):
    matcher = start(compiler, "[^]+")
    assert allowed(matcher) == {*range(0x80), *range(0xC2, 0xF5), AB}
    for token in (EOS, SPECIAL, EMPTY, AB + 1, AB + 2, PADDING, -1, 10**6, 0xFF):
        assert not matcher.accept(token)
    assert matcher.error is None
    assert matcher.accept(np.int64(A))


def test_each_request_has_its_own_stop_tokens(compiler):
    plain, stopping = start(compiler, "a[bx]*"), start(compiler, "a[bx]*", stops=[X, SPECIAL])
    assert allowed(stopping) == {A, AB}
    assert plain.accept(A) and stopping.accept(A)
    assert allowed(plain) == {B, X, *STOPS}
    assert allowed(stopping) == {B, X, SPECIAL, *STOPS}
    assert plain.accept(X) and stopping.accept(X)
    assert (plain.is_finished, stopping.is_finished) == (False, True)


def test_a_stop_token_outside_the_vocabulary_is_an_error(compiler):
    with pytest.raises(ValueError, match="330"):
        start(compiler, "a", stops=[330])


def test_rollback_crosses_the_stop_token(compiler):
    matcher = start(compiler, "ab?", [A, EOS, OTHER_EOS])
    assert allowed(matcher) == STOPS
    assert not matcher.accept(B)
    matcher.rollback(1)
    assert matcher.is_finished
    matcher.rollback(1)
    assert matcher.is_accepting and not matcher.is_finished
    assert allowed(matcher) == {B, *STOPS}
    assert matcher.accept(B) and matcher.accept(EOS)
    matcher.rollback(3)
    assert allowed(matcher) == {A, AB}
    with pytest.raises(ValueError, match="1"):
        matcher.rollback(1)


def test_validate_changes_nothing(compiler):
    matcher = start(compiler, "abc?")
    assert [matcher.validate(tokens) for tokens in ([], [B], [A, B, X], [AB, EOS, EOS, C])] == [
        0,
        0,
        2,
        3,
    ]
    assert allowed(matcher) == {A, AB}


def test_a_fork_goes_its_own_way_and_keeps_the_history(compiler):
    matcher = start(compiler, "a(bb|cc)", b"a", stops=[X])
    fork = matcher.fork()
    assert matcher.accept(B) and fork.accept(C)
    assert (allowed(matcher), allowed(fork)) == ({B}, {C})
    assert fork.validate([C, X]) == 2
    fork.rollback(2)
    assert (allowed(matcher), allowed(fork)) == ({B}, {A, AB})


def test_a_stop_token_that_bars_the_way_fails_the_matcher_until_a_rollback(compiler):
    matcher = start(compiler, "[ac]xb", b"c", stops=[X])
    assert allowed(matcher) == {X, *STOPS}
    assert f"stop token {X}" in matcher.error
    assert not any(map(matcher.accept, [X, EOS, B]))
    assert (matcher.validate([EOS]), matcher.forced_tokens()) == (0, [])
    assert not matcher.is_accepting and not matcher.is_finished
    assert matcher.fork().error == matcher.error
    matcher.rollback(1)
    assert matcher.error is None
    assert allowed(matcher) == {A, C}


@pytest.mark.parametrize(
    "mask",
    [np.zeros((1, 10), np.int32), np.zeros((1, 11), np.int64), np.zeros((0, 11), np.int32)],
    ids=["narrow", "int64", "no-such-row"],
)
def test_a_wrong_mask_is_an_error(compiler, mask):
    with pytest.raises((TypeError, ValueError, IndexError)):
        start(compiler, "a").fill_bitmask(mask, 0)


def test_the_state_depends_on_the_tokens_only(compiler):
    """Branches of equal length end in the same terminal, which is where a stale mask shows."""
    grammar = mw.Grammar('root ::= "a" x "b" | "c" x "c"\nx ::= "(" x ")" | [x-y]+')
    constraint = mw.Regex(r"a\(?x+b|c\(?x+c") if compiler.backend == "outlines" else grammar
    compiled, rng = compiler.compile(constraint), random.Random(0)
    matcher, tokens = compiled.matcher(), []
    for _ in range(400):
        fresh = compiled.matcher()
        if rng.random() < 0.4:
            count = rng.randint(0, len(tokens))
            matcher.rollback(count)
            del tokens[len(tokens) - count :]
        assert all(map(fresh.accept, tokens))
        for _ in range(rng.randint(0, 3)):
            tokens.append(rng.choice(sorted(allowed(fresh))))
            assert fresh.accept(tokens[-1]) and matcher.accept(tokens[-1])
        if rng.random() < 0.2:
            matcher.forced_tokens()
            matcher = matcher.fork()
        assert allowed(matcher) == allowed(fresh)
        assert matcher.is_accepting == fresh.is_accepting


@pytest.mark.parametrize("backend", PEERS)
def test_a_peer_cannot_complete_an_output(backend):
    with pytest.raises(NotImplementedError, match="native"):
        start(mw.Compiler(VOCABULARY, backend), "a").completion()


@pytest.fixture(scope="module", params=BACKENDS)
def smol_compiler(request, smol_vocabulary):
    return mw.Compiler(smol_vocabulary, request.param)


@pytest.mark.parametrize(
    ("pattern", "forced"),
    [
        (r"The harbour opens at \d", "The harbour opens at "),
        (r"The harbour is clos(ed|ing)", "The harbour is"),
        (r"Café ☕ open\.", "Café ☕ open."),
        (r"yes|no", ""),
        (r"(The end)?", ""),
    ],
)
def test_forced_tokens_are_the_tokenizers_own(smol_compiler, pattern, forced):
    assert start(smol_compiler, pattern).forced_tokens() == smol_compiler.vocabulary.encode(forced)


def test_masks_equal_natives_with_a_real_tokenizer(smol_compiler):
    vocabulary, constraint = smol_compiler.vocabulary, mw.Regex(r'"[^"\\]*", [a-z]{1,3}\d?')
    matcher, native = (
        smol_compiler.compile(constraint, name).matcher() for name in (None, "native")
    )
    for token in [*vocabulary.encode('"Hello, 世界 🌊", ab1'), vocabulary.eos_token_ids[0]]:
        assert allowed(matcher, vocabulary.size) == allowed(native, vocabulary.size)
        assert matcher.accept(token) and native.accept(token)
