"""Reads the vocabulary of a loaded GGUF model. llama.cpp says what each token's bytes are."""

import ctypes
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from maskwright.vocabulary import Vocabulary
from maskwright.vocabulary.control_tokens import Marks, is_markup
from maskwright.vocabulary.speller import spell

_known: WeakKeyDictionary[Any, Vocabulary] = WeakKeyDictionary()


def vocabulary_of(llm: Any) -> Vocabulary:
    """The vocabulary of a `llama_cpp.Llama`. Its EOS ids are all that end a generation there.

    It holds no reference to the model, so it pickles, and outlives `llm.close()`.
    """
    if llm not in _known:
        _known[llm] = _read(llm)
    return _known[llm]


class ControlTokens(Marks):
    """Keeps a caller's text from becoming one model's control tokens. It holds no model."""

    def __init__(self, llm: Any) -> None:
        import llama_cpp as host

        vocab, vocabulary = host.llama_model_get_vocab(llm.model), vocabulary_of(llm)
        template = llm.metadata.get("tokenizer.chat_template", "")
        spellings = []
        for token, piece in enumerate(vocabulary.tokens):
            is_special = token in vocabulary.special_token_ids
            is_added = host.llama_vocab_get_attr(vocab, token) & host.LLAMA_TOKEN_ATTR_USER_DEFINED
            if is_special or (is_added and is_markup(piece.decode(errors="replace"), template)):
                spellings.append(piece.decode(errors="replace"))
        super().__init__(spellings)
        self._vocabulary = vocabulary

    def tokenize(
        self,
        plain: Callable[[bytes, bool, bool], list[int]],
        text: bytes,
        add_bos: bool = True,
        special: bool = True,
    ) -> list[int]:
        """The tokens of marked text: `plain`, the host's function, takes each piece apart."""
        vocabulary = self._vocabulary
        first, *others = text.split(self.marker.encode())
        tokens = plain(first, add_bos, special)
        for piece in filter(None, others):
            head, *tail = plain(piece, False, special)
            if vocabulary.decode([head, *tail]).startswith(b" " + piece[:8]) and piece[:8].strip():
                # SentencePiece has put a space before the piece, as before any text.
                tokens += (spell(vocabulary, vocabulary.tokens[head][1:]) or []) + tail
            else:
                tokens += [head, *tail]
        return tokens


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
