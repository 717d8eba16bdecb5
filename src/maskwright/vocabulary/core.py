"""`Vocabulary`: all that the engine knows of a tokenizer. It never changes once it is built."""

import os
from collections.abc import Callable, Iterable, Sequence
from operator import index
from typing import Any

from maskwright.vocabulary import families, pretrained
from maskwright.vocabulary.table import TokenTable


class Vocabulary:
    """The bytes of each token, which tokens are special, and which ones end an output.

    `tokens[i]` is the text of id `i`, or its spelling if it is special. An empty token is never
    allowed as text. `size` is the width of the model's logits, where that exceeds the tokenizer's.
    `encode` splits text as the tokenizer would, with no special token and no added prefix.
    `drops_leading_space` says that its decoder drops the space that a text starts with.
    """

    def __init__(
        self,
        tokens: Sequence[bytes],
        *,
        eos_token_ids: Iterable[int],
        special_token_ids: Iterable[int] = (),
        size: int | None = None,
        encode: Callable[[str], list[int]] | None = None,
        drops_leading_space: bool = False,
    ) -> None:
        self._tokens = tuple(tokens)
        if not set(map(type, self._tokens)) <= {bytes}:
            at = next(i for i, token in enumerate(self._tokens) if type(token) is not bytes)
            raise TypeError(f"token {at} is {type(self._tokens[at]).__name__}, not bytes")
        count = len(self._tokens)
        self._size = count if size is None else index(size)
        if self._size < count:
            raise ValueError(f"size is {self._size:,}, but there are {count:,} tokens")
        self._eos_token_ids = _checked_ids("eos_token_ids", eos_token_ids, count)
        if not self._eos_token_ids:
            raise ValueError("no token can end an output: name one in eos_token_ids")
        special = _checked_ids("special_token_ids", special_token_ids, count)
        self._special_token_ids = frozenset(special + self._eos_token_ids)
        self._encode = encode
        self._drops_leading_space = drops_leading_space

    @classmethod
    def from_pretrained(
        cls, name: str | os.PathLike[str], *, revision: str | None = None
    ) -> "Vocabulary":
        """The vocabulary of a model on the Hugging Face hub or in a folder. Reads no weights.

        The size is the model's. The EOS ids are those of the tokenizer, the model's config and
        its generation config together. Raises `OSError` if there is no such model.
        """
        table, size = pretrained.read(os.fspath(name), revision)
        return cls._from_table(table, size, ())

    @classmethod
    def from_tokenizer(
        cls, tokenizer: Any, size: int | None = None, *, eos_token_ids: Iterable[int] = ()
    ) -> "Vocabulary":
        """The vocabulary of a transformers, tokenizers, sentencepiece or mistral-common tokenizer.

        `size` is the width of the model's logits. `eos_token_ids` join the tokenizer's own.
        """
        return cls._from_table(families.read(tokenizer), size, eos_token_ids)

    @classmethod
    def from_tiktoken(
        cls, encoding: Any, size: int | None = None, *, eos_token_ids: Iterable[int] = ()
    ) -> "Vocabulary":
        """The vocabulary of a `tiktoken.Encoding`.

        `size` is the width of the model's logits. `eos_token_ids` join `<|endoftext|>`, if the
        encoding has it.
        """
        return cls._from_table(families.read_tiktoken(encoding), size, eos_token_ids)

    @classmethod
    def _from_table(
        cls, table: TokenTable, size: int | None, eos_token_ids: Iterable[int]
    ) -> "Vocabulary":
        if size is not None:
            table = table.cut(size)
        return cls(
            table.tokens,
            eos_token_ids=[*table.eos_ids, *eos_token_ids],
            special_token_ids=table.special_ids,
            size=size,
            encode=table.encode,
            drops_leading_space=table.drops_leading_space,
        )

    @property
    def tokens(self) -> tuple[bytes, ...]:
        """Each token's bytes, by id. Ids from `len(tokens)` up to `size` are padding."""
        return self._tokens

    @property
    def size(self) -> int:
        """The number of ids that a mask covers."""
        return self._size

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        """The tokens that end an output."""
        return self._eos_token_ids

    @property
    def special_token_ids(self) -> frozenset[int]:
        """The tokens that never match text. They include the EOS ids."""
        return self._special_token_ids

    @property
    def encode(self) -> Callable[[str], list[int]] | None:
        """The function that splits text into ordinary tokens, if there is one.

        One that was read from a tokenizer raises `ValueError` for a text that no tokens spell.
        """
        return self._encode

    @property
    def drops_leading_space(self) -> bool:
        """Whether the tokenizer's decoder drops a text's first space, as SentencePiece's does."""
        return self._drops_leading_space

    def decode(self, ids: Iterable[int]) -> bytes:
        """The tokens' bytes, joined. A special token gives its spelling, and padding nothing."""
        tokens, pieces = self._tokens, []
        for token in ids:
            if not 0 <= token < self._size:
                raise ValueError(f"token {token} is outside the vocabulary of {self._size:,}")
            if token < len(tokens):
                pieces.append(tokens[token])
        return b"".join(pieces)

    def __deepcopy__(self, memo: object) -> "Vocabulary":
        return self

    def __repr__(self) -> str:
        return f"Vocabulary(size={self._size}, eos_token_ids={self._eos_token_ids})"


def _checked_ids(name: str, ids: Iterable[int], count: int) -> tuple[int, ...]:
    distinct = tuple(dict.fromkeys(map(index, ids)))
    for token in distinct:
        if not 0 <= token < count:
            raise ValueError(f"{name} has {token}, but the tokens' ids are below {count:,}")
    return distinct
