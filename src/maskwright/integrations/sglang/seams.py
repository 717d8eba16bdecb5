"""Every place where the plugin reaches into SGLang, and all that depends on SGLang's version."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from maskwright.integrations.hooks import Host, Seam

SGLANG = Host("SGLang", "sglang.srt", ("0.5.23", "1.0"))

_BASE = "constrained.base_grammar_backend"
GRAMMAR = f"{_BASE}:BaseGrammarObject"
JUMPS = ("try_jump_forward", "jump_forward_str_state", "jump_and_retokenize")
_REASONER = "constrained.reasoner_grammar_backend"


@dataclass(frozen=True)
class Seams:
    """The two methods that the plugin wraps, and the classes and functions that it uses."""

    ready_requests: Seam
    update_finish_state: Seam
    base_backend: type
    reasoner_backend: type
    reasoning_parser: Callable[..., Any]
    invalid_grammar: Callable[[str], Any]
    grammar_stats: Callable[..., Any]
    abort: Callable[..., Any]
    set_token_filter: Callable[..., None]
    can_pin_memory: Callable[[], bool]
    serving_settings: Callable[[], Any]
    speculation_settings: Callable[[], Any]


def offer_backend(name: str, factory: Callable[..., Any]) -> bool:
    """Makes `name` a value of `--grammar-backend`. False if it is one already."""
    if name in SGLANG.find(f"{_BASE}:GRAMMAR_BACKEND_REGISTRY").original:
        return False
    SGLANG.find(f"{_BASE}:register_grammar_backend").original(name, factory)
    SGLANG.find("server_args:add_grammar_backend_choices").original([name])
    return True


def find_abort_handler() -> Seam:
    """The one seam in the HTTP server's process. The others are in the scheduler's."""
    manager = "managers.tokenizer_manager:TokenizerManager"
    SGLANG.find(f"{manager}.config_value", "self", "name")
    return SGLANG.find(
        f"{manager}._handle_abort_finish_reason", "self", "out", "state", "is_stream"
    )


def find_seams() -> Seams:
    """Raises `ImportError` if this SGLang lacks one."""
    find = SGLANG.find
    find_abort_handler()  # SGLang only logs an error that `register` raises.
    # What the plugin overrides, or calls on SGLang's objects.
    find(f"{_BASE}:BaseGrammarBackend.get_cached_or_future_value", "self", "key")
    find(f"{_BASE}:BaseGrammarBackend.set_cache", "self", "key", "value")
    find(f"{_BASE}:BaseGrammarBackend._init_value_dispatch", "self", "key", "require_reasoning")
    find(f"{_BASE}:BaseGrammarObject.fill_vocab_mask_batched", "entries", "vocab_mask")
    find(f"{_REASONER}:ReasonerGrammarObject._is_generation")
    find("managers.schedule_batch:Req.set_finish_with_abort", "self", "error_msg")
    return Seams(
        find("constrained.grammar_manager:GrammarManager.get_ready_grammar_requests", "self"),
        find("managers.schedule_batch:Req.update_finish_state", "self"),
        find(f"{_BASE}:BaseGrammarBackend").original,
        find(f"{_REASONER}:ReasonerGrammarBackend", "grammar_backend", "reasoning_parser").original,
        find("parser.reasoning_parser:ReasoningParser").original,
        find(f"{_BASE}:InvalidGrammarObject").original,
        find(f"{_BASE}:GrammarStats").original,
        find("managers.schedule_batch:FINISH_ABORT", "message", "status_code").original,
        find("constrained.torch_ops.token_filter_torch_ops:set_token_filter_torch").original,
        find("utils:is_pin_memory_available").original,
        find("runtime_context:get_serving").original,
        find("runtime_context:get_spec").original,
    )


def is_past_reasoning(wrapper: Any) -> bool:
    """Whether a `ReasonerGrammarObject` leaves its masks to the grammar inside it."""
    return bool(wrapper._is_generation())
