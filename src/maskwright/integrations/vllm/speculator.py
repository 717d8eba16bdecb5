"""Drafts in a worker of vLLM's V2 model runner, which imports this module by name.

A worker has no grammars, so it makes its own for each request, and gives them the sampled tokens.
Only the first tensor-parallel rank does: the others' compiles would be done at other steps.
"""

from dataclasses import dataclass, field
from typing import Any

import torch

from maskwright.decoding import draft_sequences
from maskwright.integrations.vllm.admission import grammar_for
from maskwright.integrations.vllm.compilers import compiler_for
from maskwright.integrations.vllm.drafts import REASONING_KEY, sequence_of
from maskwright.integrations.vllm.engine import advance
from maskwright.integrations.vllm.grammar import VllmGrammar
from maskwright.integrations.vllm.plugin import installed_seams
from maskwright.integrations.vllm.seams import VLLM


@dataclass
class _Slot:
    request: Any
    unread: list[int] = field(default_factory=list)
    """The last tokens of its output, which wait for its grammar to be compiled."""


class _Speculator:
    def __init__(self, vllm_config: Any, device: torch.device, req_states: Any) -> None:
        self._seams, self._states = installed_seams(), req_states
        self._ranks = VLLM.find("distributed.parallel_state:get_tp_group").original()
        self._manager = self._seams.second_manager(vllm_config)
        self._vocabulary = compiler_for(
            vllm_config.model_config, self._manager.tokenizer
        ).vocabulary
        self._width = vllm_config.speculative_config.num_speculative_tokens
        self._device = device
        self._slots: dict[int, _Slot] = {}

    def init_cudagraph_manager(self, cudagraph_mode: object) -> None:
        """It runs nothing on the device."""

    def capture(self) -> None:
        """It runs nothing on the device."""

    def add_request(self, req_index: int, new_req_data: Any) -> None:
        """Takes a request that is new, or that was preempted and has some output."""
        if not self._ranks.is_first_rank:
            return
        params, tokens = new_req_data.sampling_params, new_req_data.prefill_token_ids
        prompt, output = tokens[: new_req_data.prompt_len], tokens[new_req_data.prompt_len :]
        request = self._seams.request_class(new_req_data.req_id, prompt, params, None)
        if (state := request.structured_output_request) is not None:
            state.reasoning_ended, state.reasoning_parser_kwargs = params.extra_args[REASONING_KEY]
            manager = self._manager
            state.grammar = manager.executor.submit(grammar_for, manager, request, self._seams)
        self._slots[req_index] = _Slot(request)
        self._follow(self._slots[req_index], output)

    def on_requests_finished(self, finished_req_ids: set[str]) -> None:
        """Frees their sequences."""
        for name in finished_req_ids:
            self._slots.pop(self._states.req_id_to_index.get(name), None)

    def propose(self, input_batch: Any, *args: Any, dummy_run: bool = False, **kwargs: Any) -> Any:
        """A row of drafts for each request. All of a row is verified, so it is padded with 0."""
        shape = (input_batch.num_reqs, self._width)
        if dummy_run or not self._ranks.is_first_rank:
            drafts = torch.zeros(shape, dtype=torch.int64, device=self._device)
        else:
            rows = [own + [0] * (self._width - len(own)) for own in self._drafts(input_batch)]
            drafts = torch.tensor(rows, dtype=torch.int64, device=self._device).view(shape)
        return drafts if dummy_run else self._ranks.broadcast(drafts)

    def _drafts(self, batch: Any) -> list[list[int]]:
        # A step adds at most one token more than the drafts. One copy brings those of the batch.
        indices = batch.idx_mapping[: batch.num_reqs, None].long()
        lengths = self._states.total_len.gpu[indices]
        places = (lengths + torch.arange(-self._width - 1, 0, device=lengths.device)).clamp(min=0)
        tails = self._states.all_token_ids.gpu[indices, places]
        sequences = []
        for index, length, *tail in torch.cat([indices, lengths, tails], 1).tolist():
            slot = self._slots[index]
            self._follow(slot, tail[len(tail) - (length - slot.request.num_tokens) :])
            sequences.append(sequence_of(slot.request, self._vocabulary))
        return draft_sequences(sequences, [self._width] * len(sequences), min_odds=0)

    def _follow(self, slot: _Slot, tokens: list[int]) -> None:
        slot.request.append_output_token_ids(tokens)
        if (state := slot.request.structured_output_request) is not None:
            slot.unread += tokens
            if isinstance(state.grammar, VllmGrammar):
                advance(self._manager, slot.request, slot.unread)
                slot.unread = []


Speculator = VLLM.derive(_Speculator, "v1.worker.gpu.spec_decode.speculator:BaseSpeculator")
