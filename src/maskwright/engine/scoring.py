"""Scores every label of a choice as a whole answer to one prompt.

The model reads the prompt once. Each label then runs as a probe: it attends to the prompt's cache,
and leaves that as it was. To calibrate, the same is done for the prompts with a blank text.
"""

from array import array
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from maskwright.engine.models.interface import Chunk, KVCache, Logits
from maskwright.engine.sampler import log_softmax
from maskwright.engine.task import Task
from maskwright.model.labels import Labels, calibrated, likeliest
from maskwright.model.outputs import Token, Update
from maskwright.vocabulary import Vocabulary

_MAX_BLANK_PROMPTS = 768

Scores = NDArray[np.float64]
"""The log probability of each of the labels' spellings, with its end token."""

BlankScores = OrderedDict[bytes, Scores | None]
"""The engine's cache of scores for blank prompts. None means that a task has started on one."""


class Scoring(Task):
    """Reads a request's prompt, and those of its blank prompts that are not cached, in turn."""

    def __init__(
        self,
        prompt: list[int],
        labels: Labels,
        shared: BlankScores,
        vocabulary: Vocabulary,
        *,
        cache_salt: str | None,
        group: Hashable,
    ) -> None:
        super().__init__(prompt, cache_salt, group)
        self._prompt = prompt
        self._labels = labels
        self._shared = shared
        self._vocabulary = vocabulary
        self._blanks = {self._key(blank): blank for blank in labels.blank_prompts}
        self._done: dict[bytes | None, Scores] = {}
        """By the key of a blank prompt, and under None for the request's own."""
        self._cached_tokens: int | None = None
        self._result: Update | None = None
        self._current: bytes | None = None
        """The key of the prompt in `tokens`. Its first `_scored` spellings have whole scores."""
        self._scores: Scores = np.empty(0)
        self._scored = 0
        self._next_prompt()

    @property
    def pending(self) -> list[int]:
        """The rest of the prompt, or after that the tokens of the labels that have no score."""
        unread = self.tokens[0 if self.cache is None else self.cache.length :]
        return unread or [
            t for spelling in self._labels.spellings[self._scored :] for t in spelling
        ]

    @property
    def reusable(self) -> int:
        """All but the last token, whose logits score each label's first token."""
        return len(self.tokens) - 1

    def start(self, cache: KVCache) -> int:
        """See `Task`. Blank prompts are no part of the request's usage."""
        self.cache, self._scored = cache, 0
        if self._current is not None or self._cached_tokens is not None:
            return 0
        self._cached_tokens = cache.length
        return cache.length

    def chunks(self, tokens: list[int]) -> list[Chunk]:
        """What to run for these first pending tokens. A label is never split."""
        assert self.cache is not None
        if unread := len(self.tokens) - self.cache.length:
            return [Chunk(self.cache, tokens, int(len(tokens) == unread))]
        probes: list[Chunk] = []
        room = len(tokens)
        for spelling in self._labels.spellings[self._scored :]:
            room -= len(spelling)
            if room < 0 and probes:
                break
            probes.append(Chunk(self.cache, spelling, len(spelling), is_probe=True))
        return probes

    def take(self, chunks: Sequence[Chunk], logits: Sequence[Logits]) -> None:
        """Use the logits of what `chunks` gave."""
        spellings = self._labels.spellings
        for chunk, rows in zip(chunks, logits, strict=True):
            if not chunk.wanted:
                return
            logprobs = log_softmax(rows)
            ending = np.logaddexp.reduce(logprobs[-1, list(self._labels.end_tokens)])
            if chunk.is_probe:
                inner = logprobs[np.arange(len(rows) - 1), list(chunk.tokens[1:])].sum()
                self._scores[self._scored] += float(inner + ending)
                self._scored += 1
            else:
                row = logprobs[0]
                self._scores = np.array([row[s[0]] if s else ending for s in spellings], np.float64)
            while self._scored < len(spellings) and not spellings[self._scored]:
                self._scored += 1  # The empty label is only its end token.
        if self._scored == len(spellings):
            self._end_prompt()

    def report(self) -> Update | None:
        """The one update, once there is a result."""
        return self._result

    def fail(self, error: Exception) -> None:
        """End it at once with an error."""
        message = f"{type(error).__name__}: {error}"
        self._result = Update(0, finish_reason="error", error=message, is_engine_fault=True)

    def abort(self) -> None:
        """End it at once."""
        self._result = Update(0, finish_reason="abort")

    def _key(self, prompt: Sequence[int]) -> bytes:
        settings = ascii((self.cache_salt, self._labels.spellings, self._labels.end_tokens))
        return sha256(settings.encode() + array("i", prompt).tobytes()).digest()

    def _end_prompt(self) -> None:
        if not np.isfinite(self._scores).all():
            raise ArithmeticError("the model's logits are not finite: try another dtype")
        self._done[self._current] = self._scores
        if self._current is not None:
            self._share(self._current, self._scores)
        self._next_prompt()

    def _next_prompt(self) -> None:
        """Go on to a prompt that has no scores yet, or finish.

        A blank prompt that another task has started comes last. By then it is usually done, and
        if it is not, this task reads it too: no task ever waits for another.
        """
        for key in self._blanks:
            if (scores := self._shared.get(key)) is not None:
                self._done[key] = scores
                self._shared.move_to_end(key)
        fresh = [key for key in self._blanks if key not in self._shared]
        todo = [key for key in (*fresh, None, *self._blanks) if key not in self._done]
        if not todo:
            self._result = self._answer()
            return
        self._current, self._scored = todo[0], 0
        self.cache, self.tokens = None, self._prompt
        if self._current is not None:
            self.tokens = self._blanks[self._current]
            self._share(self._current, None)

    def _share(self, key: bytes, scores: Scores | None) -> None:
        self._shared[key] = scores
        if len(self._shared) > _MAX_BLANK_PROMPTS:
            self._shared.popitem(last=False)

    def _answer(self) -> Update:
        names = self._labels.names
        own = self._done[None].reshape(len(names), -1)  # A row has one label's spellings.
        blanks = [self._done[key].reshape(own.shape) for key in self._blanks]
        scores = [np.logaddexp.reduce(each, axis=1) for each in (own, *blanks)]
        row = calibrated(names, scores[0], scores[1:])
        best = names.index(likeliest(row))
        spelling = self._labels.spellings[best * own.shape[1] + int(own[best].argmax())]
        tokens = (*spelling, self._labels.end_tokens[0])
        return Update(
            0,
            names[best],
            tokens=tuple(Token(t, self._vocabulary.tokens[t], "sampled") for t in tokens),
            finish_reason="stop",
            cached_tokens=self._cached_tokens or 0,
            probabilities=row,
            is_complete=True,
        )
