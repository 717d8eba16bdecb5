"""Asks the native backend about texts, through a vocabulary of single bytes."""

import numpy as np
import pytest

import maskwright as mw

EOS, OPEN, CLOSE, CALL, END = range(256, 261)
SPECIAL = {EOS: b"<eos>", OPEN: b"<open>", CLOSE: b"</open>", CALL: b"[CALL]", END: b"<end>"}
VOCABULARY = mw.Vocabulary(
    [*(bytes([byte]) for byte in range(256)), *SPECIAL.values()],
    eos_token_ids=[EOS, END],
    special_token_ids=SPECIAL,
)
COMPILER = mw.Compiler(VOCABULARY, "native")


def tokens_of(output):
    """An output is a text, or a list of texts and token ids."""
    pieces = [output] if isinstance(output, str) else output
    return [token for p in pieces for token in (p.encode() if isinstance(p, str) else [p])]


def allowed(matcher):
    mask = mw.allocate_bitmask(1, VOCABULARY.size)
    matcher.fill_bitmask(mask, 0)
    assert matcher.error is None
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()


def admits(compiled, output):
    """Whether the masks lead through the output and then allow the EOS."""
    matcher = compiled.matcher()
    for token in [*tokens_of(output), EOS]:
        in_mask = token in allowed(matcher)
        assert matcher.accept(token) == in_mask
        if not in_mask:
            return False
    return True


def check(constraint, accepted, rejected):
    compiled = COMPILER.compile(constraint)
    assert [output for output in accepted if not admits(compiled, output)] == []
    assert [output for output in rejected if admits(compiled, output)] == []
    return compiled


def refusal(constraint, limits=None):
    compiler = mw.Compiler(VOCABULARY, "native", limits=limits) if limits else COMPILER
    with pytest.raises(mw.ConstraintError) as caught:
        compiler.compile(constraint)
    return caught.value


def outputs_up_to(compiled, alphabet, length):
    """Every complete output over the alphabet. Fails if any start of one is a dead end."""
    found, pending = set(), [("", compiled.matcher())]
    while pending:
        text, matcher = pending.pop()
        assert allowed(matcher), f"{text!r} is a dead end"
        if matcher.is_accepting:
            found.add(text)
        for character in alphabet if len(text) < length else ():
            longer = matcher.fork()
            if all(map(longer.accept, character.encode())):
                pending.append((text + character, longer))
    return found


def walk(compiled, rng, steps):
    """A random output: up to `steps` tokens from the masks, and then the matcher's completion."""
    matcher, tokens = compiled.matcher(), []
    for _ in range(steps):
        options = [token for token in allowed(matcher) if token not in (EOS, END)]
        if not options:
            break
        tokens.append(rng.choice(options))
        assert matcher.accept(tokens[-1])
    closing = matcher.completion()
    assert all(map(matcher.accept, closing)) and matcher.is_accepting
    return b"".join(VOCABULARY.tokens[token] for token in [*tokens, *closing]).decode()
