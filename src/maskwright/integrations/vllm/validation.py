"""Refuses a request that the engine could not enforce.

It compiles just as the engine will. The verdict depends on the request and the model alone, so
every API server and every engine agree.
"""

from contextvars import ContextVar
from typing import Any, get_args

from maskwright.backends.interface import CompiledConstraint
from maskwright.constraints import Constraint, JsonSchema, StructuralTag
from maskwright.constraints.request_fields import Kind, constraint_of, whitespace_of
from maskwright.decoding import DecodingRules, RequestError
from maskwright.errors import ConstraintError
from maskwright.integrations.answers import Answer, request_rules
from maskwright.integrations.vllm.compilers import compiler_for
from maskwright.languages import lower
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

compiled_answer: ContextVar[CompiledConstraint | None] = ContextVar("answer", default=None)
"""While a request with tools is rendered, its own constraint, if that is compiled already."""


def validate(sampling_params: Any, model_config: Any, config: Any, tokenizer: Any) -> None:
    """Raises `RequestError` or `ConstraintError` for a constrained request that cannot be served.

    Otherwise it readies the request for the engine. `config` is vLLM's `StructuredOutputsConfig`.
    """
    if model_config.is_diffusion:
        raise RequestError("a diffusion model does not write left to right, so it takes no masks")
    if tokenizer is None:
        raise RequestError("structured outputs need a tokenizer: turn skip_tokenizer_init off")

    params = sampling_params.structured_outputs
    constraint = constraint_in(params, whitespace_for(params, config))
    compiled = compiler_for(model_config, tokenizer).compile(constraint)

    Answer(compiled, rules_for(sampling_params, compiled.vocabulary, model_config.max_model_len))

    # vLLM would sample on past the end of the output, with no mask.
    sampling_params.ignore_eos = False
    # As data, a long integer or deep nesting would break the message that goes to the engine.
    if isinstance(constraint, JsonSchema):
        params.json = constraint.text
    elif isinstance(constraint, StructuralTag):
        params.structural_tag = constraint.text


def rules_for(params: Any, vocabulary: Vocabulary, room: int) -> DecodingRules:
    """The rules of a `SamplingParams`, where the context has `room` for that many more tokens."""
    transfer = (params.extra_args or {}).get("kv_transfer_params")
    # A prefill node is asked for one token, which is thrown away. The decode node has the budget.
    is_prefill = isinstance(transfer, dict) and transfer.get("do_remote_decode")
    return request_rules(
        vocabulary,
        params.all_stop_token_ids,
        None if is_prefill and params.max_tokens == 1 else min(params.max_tokens or room, room),
        params.min_tokens,
        stop=params.stop or (),
        keep_stop_string=params.include_stop_str_in_output,
    )


def fits_in_tag(params: Any) -> bool:
    """Whether the constraint in a `StructuredOutputsParams` can go in a tag, beside tool calls."""
    if (compiled := compiled_answer.get()) is not None:
        return compiled.backend == "native"
    try:
        lower(constraint_in(params, "bounded"), Limits())
    except (ConstraintError, RequestError):
        return False
    return True


def whitespace_for(params: Any, config: Any) -> str:
    """A request's whitespace option. Its own pattern wins over the server's setting."""
    pattern = params.whitespace_pattern
    compact = params.disable_any_whitespace or (config.disable_any_whitespace and pattern is None)
    return whitespace_of(compact, pattern)


def constraint_in(params: Any, whitespace: str) -> Constraint:
    """The constraint in a `StructuredOutputsParams`."""
    kinds = [kind for kind in get_args(Kind) if getattr(params, kind) is not None]
    if len(kinds) != 1:
        raise RequestError(
            f"a request takes exactly one of {', '.join(get_args(Kind))}", "structured_outputs"
        )
    if params.json_object is False:
        raise RequestError("json_object must be true, or be left out", "structured_outputs")
    return constraint_of(kinds[0], getattr(params, kinds[0]), whitespace)
