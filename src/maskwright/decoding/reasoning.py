"""The texts with which a model family marks its reasoning."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from maskwright.decoding.reasoning_parsers import PARSERS
from maskwright.vocabulary import Vocabulary


@dataclass(frozen=True)
class ReasoningMarkers:
    """The texts that open and close a model's reasoning. `start` may be empty.

    Each of `call_starts` ends the reasoning too, and is itself the start of the answer.
    `answer_start` is what a model writes in place of `start` when it answers without reasoning.
    Markers are equal if their `start` and `end` are.
    """

    start: str
    end: str
    call_starts: Sequence[str] = field(default=(), compare=False)
    answer_start: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        calls = (self.call_starts,) if isinstance(self.call_starts, str) else self.call_starts
        object.__setattr__(self, "call_starts", tuple(calls))
        if not all(isinstance(text, str) for text in self.texts) or not all((self.end, *calls)):
            raise ValueError("the reasoning markers must be text, and the end marker not empty")

    @classmethod
    def named(cls, name: str) -> "ReasoningMarkers":
        """The markers of a model family, by the name of its reasoning parser in vLLM."""
        if name not in PARSERS:
            raise ValueError(f"unknown reasoning parser {name!r}: use {', '.join(sorted(PARSERS))}")
        return cls(*PARSERS[name])

    @property
    def texts(self) -> tuple[str, ...]:
        """Every marker."""
        return (self.start, self.end, self.answer_start, *self.call_starts)

    def closed_in(self, prompt: Sequence[int], vocabulary: Vocabulary) -> bool:
        """Whether the prompt's last turn has already ended its reasoning."""
        turn = self._last_turn(prompt, vocabulary)
        if self.answer_start and turn.endswith(self.answer_start.encode()):
            return True
        _, end, after = turn.rpartition(self.end.encode())
        return bool(end) and not (self.start and self.start.encode() in after)

    def opened_in(self, prompt: Sequence[int], vocabulary: Vocabulary) -> bool:
        """Whether the output starts inside reasoning, as it does for a family with no `start`."""
        is_started = self.start.encode() in self._last_turn(prompt, vocabulary)
        return is_started and not self.closed_in(prompt, vocabulary)

    def is_foreign(self, token: int, vocabulary: Vocabulary) -> bool:
        """Whether it is a special token that is no part of a marker."""
        if token not in vocabulary.special_token_ids:
            return False
        return not any(vocabulary.tokens[token] in text.encode() for text in self.texts)

    def _last_turn(self, prompt: Sequence[int], vocabulary: Vocabulary) -> bytes:
        """The text after the last special token that is no part of a marker.

        Where a family's markers hold its turn separator too, the turn starts at the last of those.
        """
        turn = len(prompt)
        while turn and not self.is_foreign(prompt[turn - 1], vocabulary):
            turn -= 1
            token = prompt[turn]
            if token in vocabulary.special_token_ids and self._separates_turns(token, vocabulary):
                break
        return vocabulary.decode(prompt[turn:])

    def _separates_turns(self, token: int, vocabulary: Vocabulary) -> bool:
        """Whether it opens an end marker that holds a whole turn header, as gpt-oss's does."""
        return bool(self.answer_start) and self.end.encode().startswith(vocabulary.tokens[token])
