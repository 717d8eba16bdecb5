"""Compiles JSON constraints over single bytes, and finds out what they let through."""

import json
from functools import cache

import numpy as np

import maskwright as mw

EOS = 256
_CLOSERS = [EOS, *b'"}],']
_PLAIN = [*b'abcx01259-.:,{["tfnrusel']


@cache
def byte_compiler(limits=None):
    tokens = [*(bytes([byte]) for byte in range(256)), b"<eos>"]
    vocabulary = mw.Vocabulary(tokens, eos_token_ids=[EOS])
    return mw.Compiler(vocabulary, backend="native", limits=limits or mw.Limits())


def compile_schema(schema, limits=None, **options):
    return byte_compiler(limits).compile(mw.JsonSchema(schema, **options))


def accepts(compiled, text):
    tokens = [*text.encode(), EOS]
    return compiled.matcher().validate(tokens) == len(tokens)


def check(schema, accepted, rejected, **options):
    """Strings are texts as they stand. Any other value is written as JSON first."""
    compiled = compile_schema(schema, **options)
    for values, expected in ((accepted, True), (rejected, False)):
        for value in values:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            assert accepts(compiled, text) == expected, text


def walk(compiled, rng, wander=40):
    """A random output. It fails the test at a dead end."""
    matcher, output = compiled.matcher(), bytearray()
    mask = mw.allocate_bitmask(1, EOS + 1)
    for _ in range(wander):
        matcher.fill_bitmask(mask)
        bits = np.unpackbits(mask[0].view(np.uint8), bitorder="little")
        allowed = np.flatnonzero(bits).tolist()
        assert allowed and matcher.error is None, f"dead end after {bytes(output)!r}"
        liked = _CLOSERS if rng.random() < 0.35 else _PLAIN if rng.random() < 0.9 else []
        token = rng.choice([token for token in liked if bits[token]] or allowed)
        if token == EOS:
            return output.decode()
        assert matcher.accept(token)
        output.append(token)
    rest = matcher.completion()
    assert matcher.validate([*rest, EOS]) == len(rest) + 1, f"no end to {bytes(output)!r}"
    return (output + bytes(rest)).decode()
