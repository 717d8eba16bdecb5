"""The logits processor for llama-cpp-python.

The host calls it from C, which discards any exception and samples without the mask. So it never
raises there: it forces the end of the output, and keeps the reason for the caller.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import apply_bitmask
from maskwright.integrations.llama_cpp import seams
from maskwright.integrations.processors import Cursors, Generation, state_in

_log = logging.getLogger(__name__)

_Scores = NDArray[np.float32]


class ConstraintLogitsProcessor:
    """Keeps completions and chat completions within a compiled constraint.

    Pass it as `logits_processor`, and call `check` afterwards. With `lead_in`, the output may start
    with a space that is no part of the value, and which the caller has to remove.
    """

    def __init__(self, compiled: CompiledConstraint, *, lead_in: bool = False) -> None:
        seams.check()
        self._cursors = Cursors(compiled, (), lead_in)
        vocabulary = compiled.vocabulary
        self._eos = vocabulary.eos_token_ids[0]
        self._long_tokens = [
            token
            for token, text in enumerate(vocabulary.tokens)
            if len(text) > seams.LONGEST_DECODED and token not in vocabulary.special_token_ids
        ]
        self._dropped_tokens: list[int] | None = None
        """Those of the long tokens that the host would leave out of the output's text."""
        self._last: Generation | None = None
        self._has_run = False
        self._interrupt: BaseException | None = None
        self.error: str | None = None
        """Why the latest output was ended early, if it was. Its text is then not valid."""

    def check(self) -> None:
        """Raises `RuntimeError` if the latest output failed, or none ran since the last check."""
        has_run, self._has_run = self._has_run, False
        interrupt, self._interrupt = self._interrupt, None
        if interrupt is not None:
            raise interrupt
        if self.error is not None:
            raise RuntimeError(f"the constraint failed: {self.error}")
        if not has_run:
            raise RuntimeError(
                "the output was not constrained, since the processor was never called. With "
                "logit_bias, llama-cpp-python drops a list of processors: pass this one by itself"
            )

    def __call__(self, input_ids: NDArray[np.intc], scores: _Scores) -> _Scores:
        self._has_run = True
        try:
            return self._masked(input_ids, scores)
        except Exception as error:
            return self._end(f"{type(error).__name__}: {error}", len(scores))
        except BaseException as interrupt:  # Ctrl-C would be discarded too.
            self._interrupt = interrupt
            return self._end("it was interrupted", len(scores))

    def __iter__(self) -> Iterator["ConstraintLogitsProcessor"]:
        """The host expects a list of processors, and this one can stand for a list of itself."""
        yield self

    def extend(self, others: Iterable[Callable[..., _Scores]]) -> list[Callable[..., _Scores]]:
        """For `logit_bias`, the host replaces its processors with what their `extend` returns."""
        return [*others, self]

    def _masked(self, input_ids: NDArray[np.intc], scores: _Scores) -> _Scores:
        if (call := seams.generating_call()) is not None:
            input_ids = input_ids[: seams.settled_length(call)]
            generation = state_in(call, self, lambda: self._start(input_ids))
            if self._dropped_tokens is None:
                self._dropped_tokens = self._dropped_by(seams.model_of(call))
        elif self._last is not None and self._last.could_reach(input_ids.tolist()):
            generation = self._last
        else:
            generation = self._last = self._start(input_ids)

        mask = generation.mask_after(input_ids[generation.prompt_length :].tolist(), len(scores))
        if (error := generation.cursor.error) is not None:
            return self._end(error, len(scores))
        masked = np.array(scores, np.float32)
        apply_bitmask(masked, mask)
        masked[self._dropped_tokens or []] = -np.inf
        if not masked.max() > -np.inf:
            return self._end("other processors barred every token that it allows", len(scores))
        return masked

    def _start(self, prompt: NDArray[np.intc]) -> Generation:
        self.error = self._interrupt = None
        return Generation(self._cursors.new(seams.max_tokens()), prompt.tolist())

    def _dropped_by(self, llm: Any) -> list[int]:
        texts = self._cursors.compiled.vocabulary.tokens
        return [token for token in self._long_tokens if llm.detokenize([token]) != texts[token]]

    def _end(self, reason: str, width: int) -> _Scores:
        if self.error is None:
            self.error = reason
            _log.error("the constraint failed, and its output is cut short: %s", reason)
        scores = np.full(width, -np.inf, np.float32)
        scores[self._eos : self._eos + 1] = 0
        return scores
