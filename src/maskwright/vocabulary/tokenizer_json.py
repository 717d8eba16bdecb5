"""Reads the `tokenizers` library's format: byte-level BPE, and SentencePiece's BPE and unigram.

The decoder says how a token is spelled. One that does not just join the tokens' bytes is refused.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from maskwright.vocabulary.table import TokenTable

_Step = dict[str, Any]

# Byte-level BPE writes printable Latin-1 as it is, and the other bytes in order from U+0100.
_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_BYTE_OF_CHARACTER = dict(enumerate(sorted(set(range(0x100)) - _PRINTABLE), start=0x100))
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_SENTENCEPIECE_STEPS = {"Metaspace", "Replace", "ByteFallback", "Fuse", "Strip"}


def read_tokenizer_json(text: str) -> TokenTable:
    """The table of the tokenizer that `text`, a `tokenizer.json`, describes. It names no EOS."""
    spec = json.loads(text)
    model, added = spec["model"], spec.get("added_tokens") or []
    spell, spell_added = _spelling(spec)
    drops_space = any(map(_drops_leading_space, _flatten(spec.get("decoder"))))
    vocab = model["vocab"]
    if isinstance(vocab, list):
        pieces = {at: piece for at, (piece, _score) in enumerate(vocab)}
        unknown = model.get("unk_id")
    else:
        pieces = {at: piece for piece, at in vocab.items()}
        unknown = vocab.get(model.get("unk_token"))

    tokens = [b""] * (max([*pieces, *(token["id"] for token in added)], default=-1) + 1)
    for at, piece in pieces.items():
        tokens[at] = spell(piece)
    special = set() if unknown is None else {unknown}
    for token in added:
        if token["special"]:
            special.add(token["id"])
            tokens[token["id"]] = token["content"].encode()
        elif pieces.get(token["id"]) != token["content"]:
            tokens[token["id"]] = spell_added(token["content"])
    return TokenTable(tokens, frozenset(special), (), _splitter(spec), drops_space)


def piece_bytes(piece: str, byte_fallback: bool) -> bytes:
    """A SentencePiece token's bytes. `▁` is a space even at the start, where decoders drop it."""
    if byte_fallback and (byte := _BYTE_PIECE.fullmatch(piece)):
        return bytes.fromhex(byte[1])
    return piece.replace("▁", " ").encode()


def _byte_level_bytes(piece: str) -> bytes:
    try:
        return piece.translate(_BYTE_OF_CHARACTER).encode("latin-1")
    except UnicodeEncodeError:  # Outside the byte alphabet, so the decoder takes it as it stands.
        return piece.encode()


def _spelling(spec: _Step) -> tuple[Callable[[str], bytes], Callable[[str], bytes]]:
    """How to spell the model's own tokens, and how to spell added ones."""
    model = spec["model"]
    steps = _flatten(spec.get("decoder")) or _flatten(spec.get("pre_tokenizer"))
    kinds = {step["type"] for step in steps}
    if not (model.get("end_of_word_suffix") or model.get("continuing_subword_prefix")):
        if "ByteLevel" in kinds:
            return _byte_level_bytes, str.encode
        if kinds and kinds <= _SENTENCEPIECE_STEPS:
            fallback = "ByteFallback" in kinds or bool(model.get("byte_fallback"))
            return lambda piece: piece_bytes(piece, fallback), lambda t: piece_bytes(t, False)
    raise ValueError(
        f"the tokens of this {model.get('type', 'kind of')} tokenizer have no fixed bytes: only "
        "byte-level BPE and SentencePiece can be read. Give the bytes to Vocabulary(...) instead"
    )


def _drops_leading_space(step: _Step) -> bool:
    if step["type"] == "Metaspace":
        return step.get("prepend_scheme") != "never" and step.get("add_prefix_space") is not False
    return step["type"] == "Strip" and step.get("content") == " " and step.get("start", 0) > 0


def _flatten(step: _Step | None) -> list[_Step]:
    if step is None:
        return []
    if step["type"] != "Sequence":
        return [step]
    inner = next(value for value in step.values() if isinstance(value, list))
    return [leaf for child in inner for leaf in _flatten(child)]


def _splitter(spec: _Step) -> Callable[[str], list[int]]:
    """The tokenizer as it works in the middle of a text: it adds, strips and cuts nothing."""
    normalizers = [step for step in _flatten(spec.get("normalizer")) if step["type"] == "Replace"]
    for step in _flatten(spec.get("pre_tokenizer")):
        if step["type"] == "Metaspace":
            step.pop("add_prefix_space", None)
            step["prepend_scheme"] = "never"
        elif step["type"] == "ByteLevel":
            step["add_prefix_space"] = False
    for token in spec.get("added_tokens") or []:
        token.update(lstrip=False, rstrip=False)
    spec.update(
        normalizer={"type": "Sequence", "normalizers": normalizers},
        post_processor=None,
        truncation=None,
        padding=None,
    )
    return Splitter(json.dumps(spec))


class Splitter:
    """Splits text with a `tokenizer.json`, and reads a special token's spelling as plain text."""

    def __init__(self, text: str) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_str(text)
        self._tokenizer.encode_special_tokens = True

    def __call__(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def __reduce__(self) -> tuple[Any, ...]:
        # A `Tokenizer` pickles by itself, but loses `encode_special_tokens`.
        return Splitter, (self._tokenizer.to_str(),)
