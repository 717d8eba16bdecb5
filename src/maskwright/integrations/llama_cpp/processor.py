"""The logits processor for llama-cpp-python.

The host calls it from C, which discards any exception and samples without the mask. So it never
raises there: it forces the end of the output, and raises as soon as the host is back in Python.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskwright.backends.interface import CompiledConstraint
from maskwright.bitmask import apply_bitmask
from maskwright.decoding import ReasoningMarkers, SequenceState
from maskwright.integrations.llama_cpp import seams
from maskwright.integrations.llama_cpp.completion import watch_completion
from maskwright.integrations.llama_cpp.drafts import start_drafting
from maskwright.integrations.processors import Generation, Sequences, state_in

_Scores = NDArray[np.float32]


class _Run:
    """One output: its sequence, unless that was refused, and what has gone wrong with it."""

    def __init__(self) -> None:
        self.generation: Generation | None = None
        self.failure: BaseException | None = None

    def raise_failure(self, result: Any = None) -> Any:
        if self.failure is not None:
            raise self.failure
        return result

    def follow(self, output: list[int]) -> SequenceState:
        self.raise_failure()
        assert self.generation is not None
        try:
            self.generation.follow(output)
        except RuntimeError as error:
            self.failure = error
            raise
        return self.generation.sequence


class ConstraintLogitsProcessor:
    """Keeps completions and chat completions within a compiled constraint.

    Pass it as `logits_processor`. If the constraint fails, the host's call raises `RuntimeError`.
    With `lead_in`, the output may start with a space that is no part of the value, and which the
    caller has to remove. With `reasoning`, the model may reason before its answer. With `draft`,
    it checks guessed tokens in each pass.
    """

    def __init__(
        self,
        compiled: CompiledConstraint,
        *,
        lead_in: bool = False,
        reasoning: ReasoningMarkers | None = None,
        draft: bool = False,
    ) -> None:
        seams.check()
        self._sequences = Sequences(compiled, (), lead_in, reasoning)
        self._draft = draft
        vocabulary = compiled.vocabulary
        self._eos = vocabulary.eos_token_ids[0]
        self._long_tokens = [
            token
            for token, text in enumerate(vocabulary.tokens)
            if len(text) > seams.LONGEST_DECODED and token not in vocabulary.special_token_ids
        ]
        self._dropped_tokens: list[int] | None = None
        """Those of the long tokens that the host would leave out of the output's text."""
        self._run = _Run()
        self._has_run = False

    @property
    def sequence(self) -> SequenceState | None:
        """The latest output."""
        return None if self._run.generation is None else self._run.generation.sequence

    @property
    def error(self) -> str | None:
        """Why the latest output was ended early, if it was. Its text is then not valid."""
        return None if self._run.failure is None else str(self._run.failure) or "it was interrupted"

    def check(self) -> None:
        """Raises `RuntimeError` if the latest output failed, or none ran since the last check."""
        has_run, self._has_run = self._has_run, False
        self._run.raise_failure()
        if not has_run:
            raise RuntimeError(
                "the output was not constrained, since the processor was never called. With "
                "logit_bias, llama-cpp-python drops a list of processors: pass this one by itself"
            )

    def __call__(self, input_ids: NDArray[np.intc], scores: _Scores) -> _Scores:
        self._has_run = True
        try:
            return self._masked(input_ids, scores)
        except RuntimeError as error:
            self._run.failure = error
        except Exception as error:
            self._run.failure = RuntimeError(f"the constraint failed: {error!r}")
        except BaseException as interrupt:  # Ctrl-C would be discarded too.
            self._run.failure = interrupt
        ending = np.full(len(scores), -np.inf, np.float32)
        ending[self._eos : self._eos + 1] = 0
        return ending

    def __iter__(self) -> Iterator["ConstraintLogitsProcessor"]:
        """The host expects a list of processors, and this one can stand for a list of itself."""
        yield self

    def extend(self, others: Iterable[Callable[..., _Scores]]) -> list[Callable[..., _Scores]]:
        """For `logit_bias`, the host replaces its processors with what their `extend` returns."""
        return [*others, self]

    def _masked(self, input_ids: NDArray[np.intc], scores: _Scores) -> _Scores:
        call, last = seams.generating_call(), self._run.generation
        if call is not None:
            input_ids = input_ids[: seams.settled_length(call)]
            self._run = state_in(call, self, lambda: self._start(seams.model_of(call)))
        elif last is None or not last.could_reach(input_ids.tolist()):
            self._run = _Run()
        run = self._run
        run.raise_failure()
        if run.generation is None:
            prompt, completion = input_ids.tolist(), seams.completion_call()
            max_tokens, stop = seams.limits_of(completion) if completion else (None, [])
            run.generation = Generation(self._sequences.new(prompt, max_tokens, stop), prompt)
            if self._draft and call is not None:
                start_drafting(call, run.generation.sequence)

        output = input_ids[run.generation.prompt_length :].tolist()
        masked = np.array(scores, np.float32)
        apply_bitmask(masked, run.generation.mask_after(output, self._sequences.vocabulary.size))
        masked[self._dropped_tokens or []] = -np.inf
        if not masked.max() > -np.inf:
            reason = "other processors barred every token that it allows"
            raise RuntimeError(f"the constraint failed: {reason}")
        return masked

    def _start(self, llm: Any) -> _Run:
        """A run for the host's call, with the hook through which it raises from that call."""
        self._run = run = _Run()
        if (completion := seams.completion_call()) is not None:
            watch_completion(completion, llm, run.follow)
        else:
            seams.after_each_sample(llm, run.raise_failure)
        if self._dropped_tokens is None:
            texts = self._sequences.vocabulary.tokens
            self._dropped_tokens = [t for t in self._long_tokens if llm.detokenize([t]) != texts[t]]
        return run
