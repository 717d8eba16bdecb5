"""Keeps a caller's text from becoming control tokens, such as `<|im_start|>` or `<tool_call>`.

A chat template joins its own control tokens and the caller's strings into one text, in which a
tokenizer cannot tell them apart. So `mark` first puts a secret number after each character of the
caller's that could start a control token. `encode` takes the numbers out of the rendered text, and
spells any control token that covers a marked character with ordinary tokens.
"""

import re
import secrets
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from itertools import accumulate
from typing import Any

from tokenizers import AddedToken, Tokenizer

from maskwright.vocabulary.core import Vocabulary

_BRACKET = re.compile(r"[<>\[\]|\uff5c\u25c1\u25b7\u3010\u3011]")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_BLANK_TO_END = re.compile(r"\s*\Z")
_HTML_TAG = re.compile(
    r"</?(a|b|i|s|u|em|strong|su[bp]|code|h[1-6]|t[dhr]|t(able|head|body|foot)|caption"
    r"|blockquote|html|body|div|span|img|iframe|footer|[ou]l|li)>"
)


class Marks:
    """Marks a caller's text wherever it could start one of the given control tokens."""

    def __init__(self, spellings: Iterable[str]) -> None:
        # In lower case, because a template may change the case of a string.
        self._whole = {spelling.lower() for spelling in spellings if spelling}
        self._prefixes = {text[:end] for text in self._whole for end in range(1, len(text))}
        starts = "|".join(map(re.escape, {text[0] for text in self._whole}))
        self._starts = re.compile(starts or "(?!)", re.IGNORECASE)
        # Digits come through `tojson`, `upper` and `trim` unchanged.
        self.marker = str(10**30 + secrets.randbelow(9 * 10**30))

    def mark(self, value: Any) -> Any:
        """A copy of a template's input, with every string in it marked, keys included."""
        value = as_data(value)
        if isinstance(value, str):
            # A lone word, such as a role, is left alone: templates compare it, and may write it.
            return value if value.isalpha() else self._starts.sub(self._marked, value)
        if isinstance(value, Mapping):
            return {self.mark(key): self.mark(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.mark, value))
        return value

    def _marked(self, match: re.Match[str]) -> str:
        text, start = match.string, match.start()
        end = start + 1
        while (piece := text[start:end].lower()) not in self._whole:
            if piece not in self._prefixes or end > len(text):
                # A string that ends in half a control token may meet the other half in the next.
                is_half = not match[0].isalnum() and _BLANK_TO_END.match(text, end - 1)
                return match[0] + self.marker if is_half else match[0]
            end += 1
        return match[0] + self.marker


class ControlTokens(Marks):
    """The control tokens of one transformers tokenizer."""

    def __init__(self, tokenizer: Any, vocabulary: Vocabulary) -> None:
        self._tokenizer = tokenizer
        template = str(tokenizer.chat_template)
        self._spellings: dict[int, str] = {
            token: added.content
            for token, added in tokenizer.added_tokens_decoder.items()
            if added.special
            or token in vocabulary.special_token_ids
            or is_markup(added.content, template)
        }
        super().__init__(self._spellings.values())
        self._plain = self._without_added_tokens() if tokenizer.is_fast else None

    def encode(self, rendered: str) -> list[int]:
        """The tokens of what a template made of marked input."""
        pieces = rendered.split(self.marker)
        options = {"add_special_tokens": False, "verbose": False}
        if self._plain is None:  # It gives no offsets, but no piece holds a whole marked token.
            return [token for piece in pieces for token in self._tokenizer.encode(piece, **options)]

        text = "".join(pieces)
        marked = [end - 1 for end in accumulate(map(len, pieces[:-1]))]
        encoding = self._tokenizer(text, return_offsets_mapping=True, **options)
        tokens: list[int] = []
        run: list[int] = []  # The tokens since the template's last control token.
        run_start, is_forged = 0, False
        for token, (start, end) in zip(encoding.input_ids, encoding.offset_mapping, strict=True):
            spelling = self._spellings.get(token)
            if spelling is None:
                run.append(token)
                continue
            is_marked = bisect_left(marked, start) < bisect_left(marked, end)
            if spelling.strip() in text[start:end] and not is_marked:
                tokens += self._as_text(text, run_start, start) if is_forged else run
                tokens.append(token)
                run, run_start, is_forged = [], end, False
            else:
                # It is marked, or a normalizer made it of look-alikes such as full-width brackets.
                run.append(token)
                is_forged |= is_marked or token != self._tokenizer.unk_token_id
        return tokens + (self._as_text(text, run_start, len(text)) if is_forged else run)

    def _without_added_tokens(self) -> Tokenizer:
        """The same tokenizer, with the marker as its only added token. They share their tables."""
        backend = self._tokenizer.backend_tokenizer
        plain = Tokenizer(backend.model)
        plain.normalizer, plain.pre_tokenizer = backend.normalizer, backend.pre_tokenizer
        plain.add_tokens([AddedToken(self.marker, normalized=False)])
        return plain

    def _as_text(self, text: str, start: int, end: int) -> list[int]:
        assert self._plain is not None
        # The marker stands for the control token before the run: only a text's start gets a space.
        lead = self.marker if start else ""
        tokens = []
        for token in self._plain.encode(lead + text[start:end]).ids[bool(lead) :]:
            if token in self._spellings and token != self._tokenizer.unk_token_id:
                # A Unigram model has control tokens among its own pieces.
                for character in self._spellings[token]:
                    tokens += self._plain.encode(self.marker + character).ids[-1:]
            else:
                tokens.append(token)
        return tokens


def as_data(value: Any) -> Any:
    """A dataclass or a Pydantic model as a dict, as transformers gives it to a chat template."""
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.model_dump() if hasattr(type(value), "model_dump") else value


def is_markup(spelling: str, template: str) -> bool:
    """Whether an added token that is not flagged as special is a control token all the same.

    Tokenizers also add plain text: words, runs of spaces, and in Gemma's case HTML tags.
    """
    if not (_BRACKET.search(spelling) and len(spelling) > 1):
        return False
    is_named = _ALPHANUMERIC.search(spelling) and not _HTML_TAG.fullmatch(spelling)
    return bool(is_named) or spelling in template
