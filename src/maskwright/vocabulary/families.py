"""Reads a tokenizer object of any family. It goes by shape, so that no library is imported."""

from dataclasses import replace
from functools import partial
from typing import Any

from maskwright.vocabulary.plamo import read_plamo
from maskwright.vocabulary.table import TokenTable
from maskwright.vocabulary.tokenizer_json import piece_bytes, read_tokenizer_json

# Where wrappers keep the tokenizer that does the work: transformers' two kinds, mistral-common's
# layers, the wrappers that transformers and vLLM put around those, and Kimi's around tiktoken.
_INNER = (
    *("backend_tokenizer", "sp_model", "instruct_tokenizer", "tokenizer", "_model"),
    *("model", "_tokenizer"),
)

# A protobuf that is appended to another overrides its fields. This one is
# `normalizer_spec { add_dummy_prefix: false, remove_extra_whitespaces: false }`.
_KEEP_SPACES = b"\x1a\x04\x18\x00\x20\x00"


def read(tokenizer: Any) -> TokenTable:
    """The table of a tokenizer, or of the one that it wraps."""
    if hasattr(tokenizer, "to_str"):
        return read_tokenizer_json(tokenizer.to_str())
    if hasattr(tokenizer, "id_to_byte_piece"):
        return _read_tekken(tokenizer)
    if hasattr(tokenizer, "serialized_model_proto"):
        return _read_sentencepiece(tokenizer)
    if hasattr(tokenizer, "encode_ordinary"):
        return read_tiktoken(tokenizer)
    if hasattr(tokenizer, "aho_corasick") and hasattr(tokenizer, "data"):
        return _with_wrapper(read_plamo(tokenizer.data), tokenizer)
    for name in _INNER:
        if (inner := getattr(tokenizer, name, None)) is not None:
            return _with_wrapper(read(inner), tokenizer)
    raise TypeError(
        f"cannot read the tokens of a {type(tokenizer).__name__}: "
        "give their bytes to Vocabulary(...) instead"
    )


def read_tiktoken(encoding: Any) -> TokenTable:
    """The table of a `tiktoken.Encoding`. An id that it skips has no bytes."""
    tokens = [b""] * encoding.n_vocab
    for token in encoding.token_byte_values():
        tokens[encoding.encode_single_token(token)] = token
    special = {name: encoding.encode_single_token(name) for name in encoding.special_tokens_set}
    for name, at in special.items():
        tokens[at] = name.encode()
    eos = (special["<|endoftext|>"],) if "<|endoftext|>" in special else ()
    return TokenTable(tokens, frozenset(special.values()), eos, encoding.encode_ordinary)


def _read_tekken(tekken: Any) -> TokenTable:
    special = range(tekken.num_special_tokens)
    tokens = [tekken.id_to_piece(at).encode() for at in special]
    tokens += map(tekken.id_to_byte_piece, range(len(special), tekken.n_words))
    return TokenTable(
        tokens,
        frozenset(special),
        (tekken.eos_id,),
        partial(tekken.encode, bos=False, eos=False),
    )


def _read_sentencepiece(processor: Any) -> TokenTable:
    ids = range(processor.get_piece_size())
    special = frozenset(at for at in ids if processor.is_control(at) or processor.is_unknown(at))
    tokens = [
        piece.encode() if at in special else piece_bytes(piece, processor.is_byte(at))
        for at, piece in enumerate(processor.id_to_piece(list(ids)))
    ]
    exact = type(processor)(model_proto=processor.serialized_model_proto() + _KEEP_SPACES)
    eos = (processor.eos_id(),) if processor.eos_id() >= 0 else ()
    word = next((at for at in ids if tokens[at][:1] == b" " and tokens[at][1:].isalpha()), None)
    drops_space = word is not None and not processor.decode([word]).startswith(" ")
    return TokenTable(tokens, special, eos, partial(_encode_with, exact), drops_space)


def _encode_with(processor: Any, text: str) -> list[int]:
    return list(processor.encode(text))


def _with_wrapper(table: TokenTable, wrapper: Any) -> TokenTable:
    """Adds what a transformers tokenizer knows beyond the one inside it."""
    added = getattr(wrapper, "added_tokens_decoder", None)
    if isinstance(added, dict):
        table = table.with_added({at: (t.content, t.special) for at, t in added.items()})
    eos = getattr(wrapper, "eos_token_id", None)
    named = [at for at in getattr(wrapper, "all_special_ids", ()) if at is not None]
    return replace(
        table,
        special_ids=table.special_ids.union(named),
        eos_ids=table.eos_ids if eos is None else (eos, *table.eos_ids),
    )
