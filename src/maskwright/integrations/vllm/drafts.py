"""`--speculative-config '{"method": "maskwright"}'`: each request's sequence drafts for it.

Up to 0.33 the scheduler puts the drafts in, beside the live grammars. From 0.35 a worker verifies
only its own, so `speculator.py` drafts there.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from maskwright.decoding import SequenceState, draft_sequences
from maskwright.integrations.answers import free_sequence
from maskwright.integrations.vllm.compilers import compiler_for
from maskwright.integrations.vllm.grammar import VllmGrammar
from maskwright.integrations.vllm.seams import BACKEND_NAME, VLLM
from maskwright.vocabulary import Vocabulary

DEFAULT_DRAFTS = 8
REASONING_KEY = "maskwright_reasoning"
"""In `extra_args`: what the API server told the engine about the reasoning, for the workers."""

_PROPOSER = f"{__name__}.EmptyProposer"


def offer_method() -> None:
    """Makes ours a speculative method. Raises `ImportError` if vLLM lacks a seam."""
    configure = VLLM.find("engine.arg_utils:EngineArgs.create_speculative_config", "self")
    if VLLM.release in ("0.32", "0.33"):
        update = VLLM.find("v1.core.sched.scheduler:Scheduler.update_draft_token_ids", "self")
        update.replace(_putting_drafts_in(update.original))
        own = {"method": "custom_class", "model": _PROPOSER}
    else:
        module = "v1.worker.gpu.spec_decode.speculator_config"
        register = VLLM.find(f"{module}:register_speculative_method", "name", "config_cls").original
        register(BACKEND_NAME, f"{__package__}.speculator_config.SpeculatorConfig")
        own = {}

    @wraps(configure.original)
    def create_speculative_config(arguments: Any, *args: Any, **kwargs: Any) -> Any:
        given = arguments.speculative_config or {}
        if given.get("method") == BACKEND_NAME:
            has_count = arguments.spec_tokens or "num-speculative-tokens" in given
            count = {} if has_count else {"num_speculative_tokens": DEFAULT_DRAFTS}
            arguments.speculative_config = count | given | own
        return configure.original(arguments, *args, **kwargs)

    configure.replace(create_speculative_config)


def telling_the_workers(grammar_init: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    """`grammar_init`, which also sets `REASONING_KEY` if our speculator runs in the workers."""

    def tell_and_init(manager: Any, request: Any) -> None:
        state, params = request.structured_output_request, request.sampling_params
        method = getattr(manager.vllm_config.speculative_config, "custom_method", None)
        if state is not None and method == BACKEND_NAME:
            reasoning = state.reasoning_ended, state.reasoning_parser_kwargs
            params.extra_args = (params.extra_args or {}) | {REASONING_KEY: reasoning}
        grammar_init(manager, request)

    return tell_and_init


def sequence_of(request: Any, vocabulary: Vocabulary) -> SequenceState:
    """What drafts for one of vLLM's `Request`s: its answer, once that has started."""
    state = request.structured_output_request
    if state is not None and state.reasoning_ended and isinstance(state.grammar, VllmGrammar):
        return state.grammar.answer.sequence
    prompt = request.prompt_token_ids or ()
    return free_sequence(request, vocabulary, prompt, request.output_token_ids)


class EmptyProposer:
    """A proposer is told of no request, so this one only has vLLM verify drafts."""

    def __init__(self, vllm_config: Any) -> None:
        pass

    def load_model(self, target_model: object) -> None:
        """It has no model."""

    def propose(
        self, sampled_token_ids: Sequence[Any], *args: Any, **kwargs: Any
    ) -> list[list[int]]:
        """No drafts for each request."""
        return [[] for _ in sampled_token_ids]


def _putting_drafts_in(original: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    @wraps(original)
    def update_draft_token_ids(scheduler: Any, proposed: Any) -> None:
        config = scheduler.vllm_config
        if config.speculative_config.model == _PROPOSER:
            tokenizer = scheduler.structured_output_manager.tokenizer
            vocabulary = compiler_for(config.model_config, tokenizer).vocabulary
            ids = [name for name in proposed.req_ids if name in scheduler.requests]
            sequences = [sequence_of(scheduler.requests[name], vocabulary) for name in ids]
            limits = [config.num_speculative_tokens] * len(ids)
            proposed = type(proposed)(ids, draft_sequences(sequences, limits))
        original(scheduler, proposed)

    return update_draft_token_ids
