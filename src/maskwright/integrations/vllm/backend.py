"""vLLM's `StructuredOutputBackend`, on a compiler and its cache."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, cast

from maskwright.bitmask import allocate_bitmask
from maskwright.compiler import Compiler
from maskwright.constraints.request_fields import Kind, constraint_of, finishes_within_budget
from maskwright.integrations.vllm.grammar import VllmGrammar

if TYPE_CHECKING:
    import torch

_log = logging.getLogger("vllm.maskwright")


@dataclass(frozen=True)
class Spec:
    """vLLM's text of a constraint, with the whitespace option, which vLLM does not pass on."""

    text: str
    whitespace: str = "bounded"


class VllmBackend:
    """Makes a grammar for each sequence. vLLM calls it from a pool of threads."""

    def __init__(self, compiler: Compiler, grammar_class: type[VllmGrammar] = VllmGrammar) -> None:
        self._compiler = compiler
        self._grammar_class = grammar_class

    def compile_grammar(
        self,
        request_type: Enum,
        grammar_spec: Spec | str,
        stop_token_ids: Iterable[int] | None = None,
    ) -> VllmGrammar:
        """Raises only for what skipped validation, and vLLM then fails that one request."""
        spec = Spec(grammar_spec) if isinstance(grammar_spec, str) else grammar_spec
        kind = cast(Kind, request_type.name.lower())
        value = json.loads(spec.text) if kind == "choice" else spec.text
        constraint = constraint_of(kind, value, spec.whitespace)
        # A large one is lowered in a worker process, and leaves the GIL to the scheduler.
        compiled = self._compiler.submit(constraint).result()
        for warning in compiled.warnings:
            _log.debug("Constraint warning: %s", warning)
        return self._grammar_class(
            compiled, stop_token_ids or (), finishes_within_budget(constraint)
        )

    def allocate_token_bitmask(self, max_num_seqs: int) -> "torch.Tensor":
        """A mask with that many rows, in which every token is allowed."""
        import torch

        return torch.from_numpy(allocate_bitmask(max_num_seqs, self._compiler.vocabulary.size))

    def destroy(self) -> None:
        """There is nothing to release but memory."""
