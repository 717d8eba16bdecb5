"""Reads the vocabulary of a loaded GGUF model. llama.cpp says what each token's bytes are."""

import ctypes
from typing import Any
from weakref import WeakKeyDictionary

from maskwright.vocabulary import Vocabulary

_known: WeakKeyDictionary[Any, Vocabulary] = WeakKeyDictionary()


def vocabulary_of(llm: Any) -> Vocabulary:
    """The vocabulary of a `llama_cpp.Llama`. Its EOS ids are all that end a generation there.

    It holds no reference to the model, so it pickles, and outlives `llm.close()`.
    """
    if llm not in _known:
        _known[llm] = _read(llm)
    return _known[llm]


def _read(llm: Any) -> Vocabulary:
    import llama_cpp as host

    vocab = host.llama_model_get_vocab(llm.model)
    ids = range(host.llama_vocab_n_tokens(vocab))
    not_text = host.LLAMA_TOKEN_ATTR_CONTROL | host.LLAMA_TOKEN_ATTR_UNKNOWN
    buffer = ctypes.create_string_buffer(256)

    def piece(token: int) -> bytes:
        nonlocal buffer
        while (size := host.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, True)) < 0:
            buffer = ctypes.create_string_buffer(-size)
        return ctypes.string_at(buffer, size)

    return Vocabulary(
        list(map(piece, ids)),
        eos_token_ids=[token for token in ids if host.llama_vocab_is_eog(vocab, token)],
        special_token_ids=[t for t in ids if host.llama_vocab_get_attr(vocab, t) & not_text],
    )
