import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import maskwright as mw
from maskwright.backends.catalog import BACKENDS
from maskwright.errors import LimitError, UnsupportedError

IGNORES_WORDS = mw.Grammar(
    'start: "<" ">"\n%ignore WORDS\nWORDS: %regex {"substring_words": "a b c"}'
)


def admits(compiled, text):
    tokens = [*text.encode(), 256]
    return compiled.matcher().validate(tokens) == len(tokens)


def test_auto_takes_native_where_it_can(byte_vocabulary):
    compiled = mw.Compiler(byte_vocabulary).compile(mw.Regex("a+"))
    assert (compiled.backend, compiled.warnings) == ("native", ())


def test_auto_falls_back_for_one_constraint_and_says_why(byte_vocabulary):
    compiler = mw.Compiler(byte_vocabulary)
    with pytest.raises(UnsupportedError) as refusal:
        compiler.compile(IGNORES_WORDS, "native")
    compiled = compiler.compile(IGNORES_WORDS)
    assert compiled.backend == "guidance"
    assert "guidance" in compiled.warnings[0] and str(refusal.value) in compiled.warnings[0]
    assert admits(compiled, "<a b>") and not admits(compiled, "<d>")
    assert compiler.compile(mw.Regex("a")).backend == "native"


@pytest.mark.parametrize(
    "constraint", [mw.Regex(r"(a)\1"), mw.Grammar("start: word\nword[temperature=2]: /[a-z]+/")]
)
def test_auto_gives_natives_reason_if_no_peer_enforces_it(byte_vocabulary, constraint):
    compiler, reasons = mw.Compiler(byte_vocabulary), []
    for backend in ("native", "auto"):
        with pytest.raises(UnsupportedError) as refusal:
            compiler.compile(constraint, backend)
        reasons.append(str(refusal.value))
    assert reasons[0] == reasons[1]


def test_no_peer_is_imported_for_a_constraint_that_is_fine_or_malformed():
    script = """
import sys
import maskwright as mw
compiler = mw.Compiler(mw.Vocabulary([b"a", b"<eos>"], eos_token_ids=[1]))
compiler.compile(mw.Regex("a"))
try:
    compiler.compile(mw.Regex("(a"))
except mw.ConstraintError:
    print(sorted({"llguidance", "xgrammar", "outlines_core", "torch"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("backend", "package"),
    [("guidance", "llguidance"), ("xgrammar", "xgrammar"), ("outlines", "outlines_core")],
)
def test_a_missing_backend_says_what_to_install(byte_vocabulary, monkeypatch, backend, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"{package}.*pip install .maskwright\[{backend}\]"):
        mw.Compiler(byte_vocabulary, backend)
    with pytest.raises(mw.ConstraintError, match="pip install"):
        mw.Compiler(byte_vocabulary).compile(mw.Regex("a"), backend)


def test_auto_passes_over_a_missing_backend(byte_vocabulary, monkeypatch):
    monkeypatch.setitem(sys.modules, "llguidance", None)
    with pytest.raises(UnsupportedError, match="only a literal or a regex can be ignored"):
        mw.Compiler(byte_vocabulary).compile(IGNORES_WORDS)


def test_wrong_arguments_are_named(byte_vocabulary):
    with pytest.raises(ValueError, match=r"'llguidance'.*guidance"):
        mw.Compiler(byte_vocabulary, "llguidance")
    compiler = mw.Compiler(byte_vocabulary)
    with pytest.raises(ValueError, match="''"):
        compiler.compile(mw.Regex("a"), "")
    with pytest.raises(TypeError, match=r"JsonSchema.*not dict"):
        compiler.compile({"type": "object"})


@pytest.mark.parametrize(
    "constraint",
    [
        mw.Regex("é" * 51),
        mw.Choice(["ab"] * 51),
        mw.JsonSchema({"description": "a" * 100}),
        mw.JsonObject(whitespace=" ?" * 51),
    ],
)
def test_an_oversized_source_is_refused_before_it_is_read(byte_vocabulary, constraint):
    compiler = mw.Compiler(byte_vocabulary, limits=mw.Limits(source_bytes=100))
    with pytest.raises(LimitError, match="source_bytes is 100"):
        compiler.compile(constraint)
    assert compiler.cache_info().misses == 0


def test_the_cache_key_covers_every_option_and_the_backend(byte_vocabulary):
    compiler, schema = mw.Compiler(byte_vocabulary), {"properties": {"a": {"type": "null"}}}
    options = [{}, {"key_order": "any"}, {"whitespace": "compact"}, {"extra_keys": "forbid"}]
    requests = [(option, backend) for option in options for backend in ("native", "guidance")]
    assert compiler.cached(mw.JsonSchema(schema), "native") is None
    first, again = (
        [compiler.compile(mw.JsonSchema(schema, **option), name) for option, name in requests]
        for _ in range(2)
    )
    assert len(set(map(id, first))) == 8
    assert list(map(id, again)) == list(map(id, first))
    assert compiler.cached(mw.JsonSchema(schema), "native") is first[0]
    info = compiler.cache_info()
    assert (info.hits, info.misses, info.entries) == (9, 8, 8)


def test_threads_share_a_compiler_while_its_caches_evict(byte_vocabulary):
    def masks(compiler, length, backend):
        schema = {"type": "string", "pattern": f"^[a-{chr(ord('a') + length)}]{{{length}}}\\d*$"}
        matcher = compiler.compile(mw.JsonSchema(schema), backend).matcher()
        tokens = f'"{"a" * length}12"'.encode()
        rows = mw.allocate_bitmask(len(tokens), byte_vocabulary.size)
        for row, token in enumerate(tokens):
            matcher.fill_bitmask(rows, row)
            assert matcher.accept(token)
        return rows

    roomy = mw.Compiler(byte_vocabulary)
    expected = {length: masks(roomy, length, "native") for length in range(1, 13)}
    limits = mw.Limits(cache_bytes=200_000, constraint_cache_bytes=1, vocabulary_cache_bytes=1)
    shared = mw.Compiler(byte_vocabulary, limits=limits)

    def work(seed):
        rng = random.Random(seed)
        for _ in range(40):
            length = rng.randint(1, 12)
            assert np.array_equal(masks(shared, length, rng.choice(BACKENDS)), expected[length])
            assert shared.cache_info().nbytes <= limits.cache_bytes

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    info = shared.cache_info()
    assert info.hits + info.misses == 240
    assert info.hits > 0 and info.misses > 48


def test_a_tokenizer_in_place_of_a_vocabulary_is_named(smol_tokenizer):
    with pytest.raises(TypeError, match="from_tokenizer"):
        mw.Compiler(smol_tokenizer)
