"""The slow, obvious way to make a mask: try every token, one byte at a time.

It runs on a vocabulary of single bytes and only ever calls `validate` and `accept`, so none of
the code that makes masks has a say in it.
"""

import numpy as np

import maskwright as mw
from maskwright.backends.native import Stretch, fill_stretches

_BYTES = mw.Compiler(
    mw.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], eos_token_ids=[256]),
    backend="native",
)


def mask_of(matcher, vocabulary):
    """The ids in a matcher's mask. The row starts out as junk, which must all be overwritten."""
    mask = np.full((1, (vocabulary.size + 31) // 32), 0x5A5A5A5A, np.int32)
    matcher.fill_bitmask(mask, 0)
    return set(np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist())


def reference_mask(constraint, vocabulary, tokens, stop_token_ids=()):
    """The ids that may follow `tokens`."""
    matcher = _BYTES.compile(constraint).matcher()
    for byte in vocabulary.decode(tokens):
        assert matcher.accept(byte)
    stops = {*vocabulary.eos_token_ids, *stop_token_ids}
    hidden = stops | vocabulary.special_token_ids
    first = {byte for byte in range(256) if matcher.validate([byte])}
    allowed = {
        token
        for token, text in enumerate(vocabulary.tokens)
        if text and text[0] in first and token not in hidden and matcher.validate(text) == len(text)
    }
    return allowed | stops if matcher.is_accepting else allowed


def start(vocabulary, constraint, text=b"", stops=(), **limits):
    """A native matcher that has taken the tokens `text`."""
    compiler = mw.Compiler(vocabulary, "native", limits=mw.Limits(**limits))
    matcher = compiler.compile(constraint).matcher(stops)
    assert all(map(matcher.accept, text))
    return matcher


def fill_rows(jobs, mask, threads=1, allowance=None):
    """For each `(matcher, row, drafts)`: how many drafts are allowed, or None if not ready."""
    stretches = [Stretch([], ()) for _ in jobs]
    for stretch, (matcher, _, drafts) in zip(stretches, jobs, strict=True):
        stretch.start(matcher, None, 1 << 30, 0, frozenset(), b"", [], [], 0, False, False)
        stretch.propose(drafts)
    rows = [row for _, row, _ in jobs]
    _, allowed, others, _, _ = fill_stretches(stretches, mask, threads, allowance, first_rows=rows)
    return [None if at in others else len(drafts) for at, drafts in enumerate(allowed)]
