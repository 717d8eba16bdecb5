"""What lowering may know of a vocabulary: which tokens have which names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property


class TokenNames:
    """Finds tokens by their spelling. Its tables are built on first use."""

    def __init__(
        self,
        tokens: Sequence[bytes],
        special_token_ids: frozenset[int],
        stop_token_ids: Sequence[int],
        *,
        in_free_text: bool = True,
    ) -> None:
        """`in_free_text` says whether a structural tag's free text admits special tokens."""
        self._in_free_text = in_free_text
        self._tokens = tokens
        self._special_ids = special_token_ids
        self.stop_ids = frozenset(stop_token_ids)

    def __len__(self) -> int:
        return len(self._tokens)

    def named(self, spelling: str) -> tuple[int, ...]:
        """The special tokens with this spelling, or else the ordinary ones."""
        key = spelling.encode()
        return tuple(self._special.get(key) or self._ordinary.get(key, ()))

    @property
    def free_special(self) -> dict[str, tuple[int, ...]]:
        """The ids of the special tokens, by their text. Empty unless free text admits them."""
        return self._inline[0] if self._in_free_text else {}

    def special_in(self, text: str) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """The start, the end and the ids of each special token that the text spells."""
        spellings, lengths, first_characters = self._inline
        position = 0
        while found := first_characters.search(text, position):
            start, position = found.span()
            for length in lengths:
                if start + length <= len(text) and (
                    ids := spellings.get(text[start : start + length])
                ):
                    position = start + length
                    yield start, position, ids
                    break

    @cached_property
    def _special(self) -> dict[bytes, list[int]]:
        return self._by_spelling(sorted(self._special_ids))

    @cached_property
    def _ordinary(self) -> dict[bytes, list[int]]:
        return self._by_spelling(range(len(self._tokens)))

    @cached_property
    def _inline(self) -> tuple[dict[str, tuple[int, ...]], list[int], re.Pattern[str]]:
        """The special tokens by their text, their lengths, and how they can begin."""
        spellings = {
            key.decode(errors="surrogateescape"): tuple(ids) for key, ids in self._special.items()
        }
        lengths = sorted(set(map(len, spellings)), reverse=True)
        openings = sorted({re.escape(spelling[0]) for spelling in spellings})
        return spellings, lengths, re.compile("|".join(openings) or "(?!)")

    def _by_spelling(self, ids: Iterable[int]) -> dict[bytes, list[int]]:
        table = defaultdict(list)
        for token in ids:
            if token < len(self._tokens) and self._tokens[token]:
                table[self._tokens[token]].append(token)
        return dict(table)
