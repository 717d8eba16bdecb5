"""Every place where the plugin reaches into vLLM, and all that depends on vLLM's version.

vLLM has no registry of backends, so the plugin replaces some of its functions. It finds all of
them before it replaces any.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from maskwright.integrations.hooks import Host, Seam
from maskwright.integrations.vllm.grammar import VllmGrammar

VLLM = Host("vLLM", "vllm", ("0.32", "0.33", "0.34", "0.35", "0.36"))

BACKEND_NAME = "maskwright"
MANAGER = "v1.structured_output:StructuredOutputManager"


@dataclass(frozen=True, kw_only=True)
class Seams:
    """What the plugin replaces, as a `Seam`, and the classes and values that it uses."""

    # In the engine.
    manager_init: Seam
    grammar_init: Seam
    grammar_bitmask: Seam
    accept_tokens: Seam

    # In the API server, or in the process that holds an `LLM`.
    client_inits: tuple[Seam, ...]
    validation: Seam
    generate: Seam
    chunk_check: Seam
    renders: tuple[Seam, ...]
    constraint_getters: tuple[Seam, ...]
    ignored_fields: Seam
    get_parser: Seam
    tag_check: Seam
    answer_check: Seam

    grammar_class: type[VllmGrammar]
    client_error: Callable[..., Exception]
    constraint_params: Callable[..., Any]
    chat_request: Callable[..., Any]
    request_class: Any
    function_strictness: object
    unset_strictness: object
    """A parser's level without `--tool-strict-level`: `AUTO` in older versions, and then None."""

    def second_manager(self, config: Any) -> Any:
        """A `StructuredOutputManager` outside the engine, which finds the same end of reasoning."""
        manager = object.__new__(self.manager_init.owner)
        self.manager_init.original(manager, config)
        return manager


def find_seams() -> Seams:
    """Raises `ImportError` if this vLLM lacks one."""
    find = VLLM.find
    chat = "entrypoints.openai.chat_completion.protocol:ChatCompletionRequest"
    completion = "entrypoints.openai.completion.protocol:CompletionRequest"
    responses = "entrypoints.openai.responses.protocol:ResponsesRequest"

    # What the plugin calls on vLLM's objects.
    find(
        f"{MANAGER}._get_constraint_bounds",
        *("self", "request", "spec_tokens", "spec_tokens_committed"),
    )
    find("reasoning:ReasoningParser.reasoning_end_str")
    find("v1.engine.output_processor:OutputProcessor.add_request", "self", "request")
    find(
        "v1.engine.detokenizer:BaseIncrementalDetokenizer.update",
        *("self", "new_token_ids", "stop_terminated"),
    )
    find("tool_parsers.abstract_tool_parser:ToolParser.get_structural_tag", "self", "request")

    return Seams(
        manager_init=find(f"{MANAGER}.__init__", "self", "vllm_config"),
        grammar_init=find(f"{MANAGER}.grammar_init", "self", "request"),
        grammar_bitmask=find(
            f"{MANAGER}.grammar_bitmask",
            *("self", "requests", "structured_output_request_ids", "scheduled_spec_decode_tokens"),
        ),
        accept_tokens=find(f"{MANAGER}.accept_tokens", "self", "request", "new_token_ids"),
        client_inits=(
            find("v1.engine.async_llm:AsyncLLM.__init__", "self", "vllm_config"),
            find("v1.engine.llm_engine:LLMEngine.__init__", "self", "vllm_config"),
        ),
        validation=find(
            "sampling_params:SamplingParams._validate_structured_outputs",
            *("self", "model_config", "structured_outputs_config", "tokenizer"),
        ),
        generate=find("v1.engine.async_llm:AsyncLLM.generate", "self", "prompt", "sampling_params"),
        chunk_check=find(
            "v1.engine.async_llm:AsyncLLM._validate_streaming_input_sampling_params", "params"
        ),
        renders=tuple(
            find(f"renderers.online_renderer:OnlineRenderer.render_{route}", "self", "request")
            for route in ("chat", "completion", "responses")
        ),
        constraint_getters=tuple(
            find(f"{request}.extract_structured_outputs", "self")
            for request in (chat, completion, responses)
        ),
        ignored_fields=find("entrypoints.serve.engine.protocol:_REMOVED_GUIDED_FIELDS"),
        get_parser=find("parser.parser_manager:ParserManager.get_parser"),
        tag_check=find("entrypoints.generate.base.protocol:validate_structural_tag_payload"),
        answer_check=find("parser.abstract_parser:_xgrammar_supports", "structured_outputs"),
        grammar_class=VLLM.derive(
            VllmGrammar, "v1.structured_output.backend_types:StructuredOutputGrammar"
        ),
        client_error=find("exceptions:VLLMValidationError").original,
        constraint_params=find("sampling_params:StructuredOutputsParams").original,
        chat_request=find(chat).original,
        request_class=find("v1.request:Request.from_engine_core_request", "request").owner,
        function_strictness=find(
            "tool_parsers.tool_strict_level:ToolStrictLevel.FUNCTION"
        ).original,
        unset_strictness=find("parser.abstract_parser:Parser.tool_strict_level").original,
    )


def mask_heights(config: Any, drafts: Sequence[Sequence[int]]) -> list[int]:
    """How many rows of a step's bitmask each request has, given its drafts."""
    if VLLM.release == "0.32":
        return [len(own) + 1 for own in drafts]
    # From 0.36, a prefill node may draft without verifying.
    most = getattr(config, "num_spec_tokens_for_verification", config.num_speculative_tokens)
    return [most + 1] * len(drafts)
