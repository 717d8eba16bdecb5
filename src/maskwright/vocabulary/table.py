"""What reading a tokenizer gives, whatever its family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property


@dataclass(frozen=True)
class TokenTable:
    """A tokenizer's tokens by id, and its own way to split text, which may be lossy."""

    tokens: list[bytes]
    special_ids: frozenset[int]
    eos_ids: tuple[int, ...]
    split: Callable[[str], list[int]]
    """It must pickle, so it is no lambda."""
    drops_leading_space: bool = False

    def with_added(self, added: Mapping[int, tuple[str, bool]]) -> "TokenTable":
        """With added tokens, given by id as (text, is special). A known token keeps its bytes."""
        tokens = self.tokens + [b""] * (max(added, default=0) + 1 - len(self.tokens))
        for at, (text, _) in added.items():
            tokens[at] = tokens[at] or text.encode()
        special = (at for at, (_, is_special) in added.items() if is_special)
        return replace(self, tokens=tokens, special_ids=self.special_ids.union(special))

    def cut(self, size: int) -> "TokenTable":
        """Without the tokens that a model with `size` logits cannot produce."""
        return replace(
            self,
            tokens=self.tokens[:size],
            special_ids=frozenset(token for token in self.special_ids if token < size),
            eos_ids=tuple(token for token in self.eos_ids if token < size),
        )

    def encode(self, text: str) -> list[int]:
        """Ordinary tokens that spell `text` exactly. Raises `ValueError` if there are none.

        Tokenizers normalize, turn `▁` into a space and match special tokens by their spelling.
        Text that suffers from that is halved until each part survives, down to single bytes.
        """
        data = text.encode()
        ids = self.split(text)
        if self._spells(ids, data):
            return ids
        if len(text) > 1:
            half = len(text) // 2
            return self.encode(text[:half]) + self.encode(text[half:])
        if not self._byte_ids.keys() >= set(data):
            raise ValueError(f"no token of this vocabulary spells {text!r} (U+{ord(text):04X})")
        return [self._byte_ids[byte] for byte in data]

    def _spells(self, ids: list[int], data: bytes) -> bool:
        return (
            max(ids, default=0) < len(self.tokens)
            and self.special_ids.isdisjoint(ids)
            and set(self.eos_ids).isdisjoint(ids)
            and b"".join([self.tokens[token] for token in ids]) == data
        )

    @cached_property
    def _byte_ids(self) -> dict[int, int]:
        return {
            token[0]: at
            for at, token in enumerate(self.tokens)
            if len(token) == 1 and at not in self.special_ids and at not in self.eos_ids
        }
