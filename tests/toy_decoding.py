"""A vocabulary that is small enough to list whole masks, and ways to drive sequences over it."""

import numpy as np

import maskwright as mw
from maskwright.decoding import BatchManager, DecodingRules, ReasoningMarkers, SequenceState

BACKENDS = ["native", "guidance", "xgrammar", "outlines"]
THINK = ReasoningMarkers("<think>", "</think>")

WORDS = ['{"', '":', '":"', '",', '","', '"}', "ab", "abc", "name", "age", "true", "\n\n", "12"]
WORDS += ["</", "think", ">\n", ">{", ".</", "ink>", " ab", " name", " {"]
SPECIAL = ["<eos>", "<eot>", "<call>", "<user>", "<done>"]
TOKENS = [bytes([byte]) for byte in range(256)] + [text.encode() for text in WORDS + SPECIAL]
EOS, EOT, CALL, USER, DONE = range(len(TOKENS) - len(SPECIAL), len(TOKENS))
STOPS = {EOS, EOT}
WHITESPACE = {token for token, text in enumerate(TOKENS) if not text.strip(b" \t\n\r")}


def encode(text):
    data, tokens = text.encode(), []
    while data:
        fits = (token for token in range(EOS) if data.startswith(TOKENS[token]))
        tokens.append(max(fits, key=lambda token: len(TOKENS[token])))
        data = data[len(TOKENS[tokens[-1]]) :]
    return tokens


def ids(*pieces):
    return [TOKENS.index(piece.encode()) for piece in pieces]


VOCABULARY = mw.Vocabulary(
    TOKENS,
    eos_token_ids=[EOS, EOT],
    special_token_ids=[CALL, USER, DONE],
    size=len(TOKENS) + 5,
    encode=encode,
)
COMPILER = mw.Compiler(VOCABULARY, "native")
BATCH = BatchManager(COMPILER)

PERSON_SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
    "additionalProperties": False,
}
PERSON = mw.JsonSchema(PERSON_SCHEMA, whitespace="compact")


def sequence(constraint=None, backend=None, **rules):
    compiled = None if constraint is None else COMPILER.compile(constraint, backend)
    return SequenceState(VOCABULARY, compiled, DecodingRules(**rules))


def bits(row):
    allowed = np.unpackbits(row.view(np.uint8), count=VOCABULARY.size, bitorder="little")
    return set(np.flatnonzero(allowed).tolist())


def allowed(state):
    return bits(BATCH.fill([state]).bitmask[0])


def fresh_mask(constraint, tokens, backend=None, stop_token_ids=()):
    """What a new matcher allows after the tokens."""
    matcher = COMPILER.compile(constraint, backend).matcher(stop_token_ids)
    assert all(map(matcher.accept, tokens))
    mask = mw.allocate_bitmask(1, VOCABULARY.size)
    matcher.fill_bitmask(mask, 0)
    return bits(mask[0])


def stream(state, tokens):
    """Commit the tokens one by one. Returns the delta after each."""
    deltas = []
    for token in tokens:
        state.commit([token])
        deltas.append(state.read())
    return deltas


def text_of(deltas):
    return "".join(delta.text for delta in deltas)


def reasoning_of(deltas):
    return "".join(delta.reasoning for delta in deltas)
