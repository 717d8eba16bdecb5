"""Every place where the plugin reaches into SGLang, and all that depends on SGLang's version."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from maskwright.integrations.hooks import Host, Seam

if TYPE_CHECKING:
    from maskwright.integrations.sglang.grammar import SglangGrammar
    from maskwright.integrations.sglang.request_grammar import RequestGrammar

SGLANG = Host("SGLang", "sglang.srt", ("0.5.23", "1.0"))

BACKEND_NAME = "maskwright"
BASE = "constrained.base_grammar_backend"
_REASONER = "constrained.reasoner_grammar_backend"


@dataclass(frozen=True)
class ReplySeams:
    """The methods that the plugin wraps in the HTTP server's process and the detokenizer's."""

    handle_abort: Seam
    config_value: Seam
    trim: Seam


@dataclass(frozen=True, kw_only=True)
class Seams:
    """The methods that the plugin wraps in the scheduler's process, and what it uses there."""

    ready_requests: Seam
    update_finish_state: Seam
    grammar_class: "type[SglangGrammar]"
    request_grammar_class: "type[RequestGrammar]"
    reasoner_backend: type
    reasoning_parser: Callable[..., Any]
    invalid_grammar: Callable[[str], Any]
    grammar_stats: Callable[..., Any]
    abort: Callable[..., Any]
    matched_string: Callable[[str], Any]
    set_token_filter: Callable[..., None]
    can_pin_memory: Callable[[], bool]
    has_rust_server: Callable[[], bool]
    serving_settings: Callable[[], Any]


def offer_backend(factory: Callable[..., Any]) -> bool:
    """Makes ours a value of `--grammar-backend`. False if it is one already."""
    if BACKEND_NAME in SGLANG.find(f"{BASE}:GRAMMAR_BACKEND_REGISTRY").original:
        return False
    SGLANG.find(f"{BASE}:register_grammar_backend").original(BACKEND_NAME, factory)
    SGLANG.find("server_args:add_grammar_backend_choices").original([BACKEND_NAME])
    return True


def find_reply_seams() -> ReplySeams:
    """Raises `ImportError` if this SGLang lacks one."""
    find, manager = SGLANG.find, "managers.tokenizer_manager:TokenizerManager"
    return ReplySeams(
        find(f"{manager}._handle_abort_finish_reason", "self", "out", "state", "is_stream"),
        find(f"{manager}.config_value", "self", "name"),
        find(
            "managers.detokenizer_manager:DetokenizerManager.trim_matched_stop",
            *("self", "output", "finished_reason", "no_stop_trim"),
        ),
    )


def find_seams() -> Seams:
    """Raises `ImportError` if this SGLang lacks one."""
    from maskwright.integrations.sglang.grammar import SglangGrammar
    from maskwright.integrations.sglang.request_grammar import RequestGrammar

    find = SGLANG.find
    find_reply_seams()  # SGLang only logs an error that `register` raises.
    # What the plugin overrides, or calls on SGLang's objects.
    find(f"{BASE}:BaseGrammarBackend.get_cached_or_future_value", "self", "key")
    find(f"{BASE}:BaseGrammarBackend.set_cache", "self", "key", "value")
    find(f"{BASE}:BaseGrammarBackend._init_value_dispatch", "self", "key", "require_reasoning")
    find(f"{_REASONER}:ReasonerGrammarObject._is_generation")
    find(f"{_REASONER}:ReasonerGrammarObject._is_thinking")
    find("managers.schedule_batch:Req.set_finish_with_abort", "self", "error_msg")

    grammar = f"{BASE}:BaseGrammarObject"
    jumps = ("try_jump_forward", "jump_forward_str_state", "jump_and_retokenize")
    reasons = "managers.schedule_batch" if SGLANG.release == "0.5.23" else "managers.req_types"
    return Seams(
        ready_requests=find(
            "constrained.grammar_manager:GrammarManager.get_ready_grammar_requests", "self"
        ),
        update_finish_state=find("managers.schedule_batch:Req.update_finish_state", "self"),
        grammar_class=SGLANG.derive(SglangGrammar, grammar, *jumps),
        request_grammar_class=SGLANG.derive(RequestGrammar, grammar, *jumps),
        reasoner_backend=find(
            f"{_REASONER}:ReasonerGrammarBackend", "grammar_backend", "reasoning_parser"
        ).original,
        reasoning_parser=find("parser.reasoning_parser:ReasoningParser").original,
        invalid_grammar=find(f"{BASE}:InvalidGrammarObject").original,
        grammar_stats=find(f"{BASE}:GrammarStats").original,
        abort=find(f"{reasons}:FINISH_ABORT", "message", "status_code").original,
        matched_string=find(f"{reasons}:FINISH_MATCHED_STR", "matched").original,
        set_token_filter=find(
            "constrained.torch_ops.token_filter_torch_ops:set_token_filter_torch"
        ).original,
        can_pin_memory=find("utils:is_pin_memory_available").original,
        has_rust_server=find("environ:envs.SGLANG_RUST_SERVER.get").original,
        serving_settings=find("runtime_context:get_serving").original,
    )
