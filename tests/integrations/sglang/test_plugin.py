"""The SGLang plugin on stand-ins that have the names and signatures of SGLang's seams.

The tests in `opt_in` run the same paths on SGLang's own classes.
"""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace

import host_cases
import numpy as np
import pytest
import torch
from host_models import sampler
from host_schemas import LONG_LIST

from maskwright.integrations.sglang import register

EOS, BANG = 2, 17


def stand_ins(settings):
    """Fresh classes, by the module that they are in."""
    registry, choices = {}, []

    class BaseGrammarBackend:
        def __init__(self):
            self.executor = ThreadPoolExecutor(1)

        def get_cached_or_future_value(self, key, require_reasoning): ...

        def set_cache(self, key, value): ...

        def _init_value_dispatch(self, key, require_reasoning):
            return getattr(self, f"dispatch_{key[0]}")(key[1])

    class BaseGrammarObject:
        def try_jump_forward(self, tokenizer):
            raise NotImplementedError

    class ReasonerGrammarObject(SimpleNamespace):
        """The token "!" ends its reasoning."""

        think_end_ids, reasoning_in_grammar, after_end = (BANG,), False, -1

        def _is_thinking(self):
            return self.after_end < 0

        def _is_generation(self):
            return self.after_end >= 0

        def accept_token(self, token):
            if self._is_generation():
                self.grammar.accept_token(token)
            self.after_end += self._is_generation() or token == BANG

        def rollback(self, k):
            self.grammar.rollback(max(min(k, self.after_end), 0))
            self.after_end = max(self.after_end - k, -1)

        def fill_vocab_mask(self, vocab_mask, idx):
            if self._is_generation():
                self.grammar.fill_vocab_mask(vocab_mask, idx)

    class ReasonerGrammarBackend:
        def __init__(self, grammar_backend, reasoning_parser, tokenizer, enable_strict_thinking):
            self.grammar_backend = grammar_backend

    class Matched(SimpleNamespace):
        def __init__(self, matched):
            self.matched = matched

        def to_json(self):
            return {"type": "stop", "matched": self.matched}

    class SpeculativeAlgorithm:
        @classmethod
        def register(cls, name, supports_overlap, spec_class):
            return lambda factory: None

    class DetokenizerManager:
        def trim_matched_stop(self, output, finished_reason, no_stop_trim):
            return output

    class GrammarManager(SimpleNamespace):
        def get_ready_grammar_requests(self):
            return self.queue

    class Req:
        def __init__(self, grammar, tokenizer, **sampling):
            self.grammar, self.tokenizer, self.rid = grammar, tokenizer, "r"
            defaults = {"stop_token_ids": None, "stop_strs": [], "stop_regex_strs": []}
            defaults |= {"max_new_tokens": 99, "min_new_tokens": 0, "no_stop_trim": False}
            self.sampling_params = SimpleNamespace(**defaults | sampling)
            self.eos_token_ids, self.output_ids, self.origin_input_ids_unpadded = {EOS}, [], [1]
            self.finished_reason = self.finished_len = self.to_finish = None

        def finished(self):
            return self.finished_reason is not None

        def set_finish_with_abort(self, error_msg):
            self.to_finish = error_msg

        def update_finish_state(self):
            text = self.tokenizer.decode(self.output_ids)
            matches = [stop for stop in self.sampling_params.stop_strs if stop in text]
            if matches or self.output_ids[-1] == EOS:
                self.finished_reason = Matched([*matches, EOS][0])
            elif len(self.output_ids) == self.sampling_params.max_new_tokens:
                self.finished_reason = SimpleNamespace(to_json=lambda: {"type": "length"})

    class TokenizerManager(SimpleNamespace):
        def config_value(self, name):
            return getattr(self, name)

        async def _handle_abort_finish_reason(self, out, state, is_stream):
            return "an event" if is_stream else "a status"

    rust_server = SimpleNamespace(get=lambda: settings.has_rust_server)
    detector = SimpleNamespace(get_think_end_token_ids=lambda tokenizer: [5])
    return {
        "": {"__version__": "0.5.23"},
        ".srt.server_args": {"add_grammar_backend_choices": choices.extend, "choices": choices},
        ".srt.constrained.base_grammar_backend": {
            "GRAMMAR_BACKEND_REGISTRY": registry,
            "register_grammar_backend": registry.__setitem__,
            "BaseGrammarBackend": BaseGrammarBackend,
            "BaseGrammarObject": BaseGrammarObject,
            "InvalidGrammarObject": str,
            "GrammarStats": SimpleNamespace,
        },
        ".srt.constrained.reasoner_grammar_backend": {
            "ReasonerGrammarBackend": ReasonerGrammarBackend,
            "ReasonerGrammarObject": ReasonerGrammarObject,
        },
        ".srt.constrained.grammar_manager": {"GrammarManager": GrammarManager},
        ".srt.constrained.torch_ops.token_filter_torch_ops": {"set_token_filter_torch": None},
        ".srt.managers.tokenizer_manager": {"TokenizerManager": TokenizerManager},
        ".srt.managers.detokenizer_manager": {"DetokenizerManager": DetokenizerManager},
        ".srt.managers.schedule_batch": {
            "Req": Req,
            "FINISH_MATCHED_STR": Matched,
            "FINISH_ABORT": lambda message, status_code, err_type: (status_code, message),
        },
        ".srt.parser.reasoning_parser": {
            "ReasoningParser": lambda **_: SimpleNamespace(detector=detector)
        },
        ".srt.speculative.spec_info": {"SpeculativeAlgorithm": SpeculativeAlgorithm},
        ".srt.speculative.spec_registry": {"CustomSpecAlgo": object},
        ".srt.utils": {"is_pin_memory_available": lambda: False},
        ".srt.runtime_context": {"get_serving": lambda: settings},
        ".srt.environ": {"envs": SimpleNamespace(SGLANG_RUST_SERVER=rust_server)},
    }


class Host:
    """Drives the plugin as SGLang's scheduler does."""

    def __init__(self, monkeypatch, tokenizer, **settings):
        unset = ("whitespace_pattern", "max_whitespace_cnt", "disable_any_whitespace")
        defaults = {f"constrained_json_{name}": None for name in unset}
        defaults |= {"reasoning_parser": None, "enable_strict_thinking": False}
        defaults |= {"has_rust_server": False}
        for path, names in stand_ins(SimpleNamespace(**defaults | settings)).items():
            module = ModuleType(f"sglang{path}")
            vars(module).update(names)
            vars(self).update(names)
            monkeypatch.setitem(sys.modules, module.__name__, module)
        self.tokenizer, self.encode = tokenizer, tokenizer.encode
        register()

    def start(self):
        factory = self.GRAMMAR_BACKEND_REGISTRY["maskwright"]
        self.backend = factory(None, self.tokenizer, len(self.tokenizer), {EOS, 10**6})
        return self

    def add(self, kind, text, reasons=False, mode="null", **sampling):
        future, is_hit = self.backend.get_cached_or_future_value((kind, text), False)
        assert not is_hit
        grammar = (
            self.ReasonerGrammarObject(grammar=future.result()) if reasons else future.result()
        )
        queue, arguments = [self.Req(grammar, self.tokenizer, **sampling)], SimpleNamespace()
        arguments.disaggregation_mode = mode
        return self.GrammarManager(queue=queue, server_args=arguments).get_ready_grammar_requests()[
            0
        ]

    def write(self, request, tokens):
        for token in tokens:
            if not request.finished():
                request.output_ids.append(token)
                request.update_finish_state()
                request.grammar.accept_token(token)
        return request.finished_reason

    def masks(self, *requests):
        first = requests[0].grammar
        mask = first.allocate_vocab_mask(len(self.tokenizer), len(requests), "cpu")
        first.fill_vocab_mask_batched([*enumerate(one.grammar for one in requests)], mask)
        logits = torch.zeros(len(requests), len(self.tokenizer))
        first.apply_vocab_mask(logits=logits, vocab_mask=first.move_vocab_mask(mask, "cpu"))
        return [np.flatnonzero(row == 0).tolist() for row in logits.numpy()]


@pytest.fixture(scope="module")
def host(smol_tokenizer):
    with pytest.MonkeyPatch.context() as patch:
        yield Host(patch, smol_tokenizer).start()


def test_the_name_is_offered_once_and_a_missing_seam_stops_the_start(monkeypatch, smol_tokenizer):
    host = Host(monkeypatch, smol_tokenizer)
    register()
    assert host.choices == ["maskwright"]
    del host.Req.update_finish_state
    with pytest.raises(RuntimeError, match=r"SGLang 0.5.23 has no .*update_finish_state"):
        host.start()


def test_the_servers_settings_hold(monkeypatch, smol_tokenizer):
    settings = {"constrained_json_max_whitespace_cnt": 1, "reasoning_parser": "qwen3"}
    host = Host(monkeypatch, smol_tokenizer, **settings).start()
    host.backend = host.backend.grammar_backend
    for text, is_valid in (("[1, 2]", True), ("[1,  2]", False)):
        reason = host.write(host.add("json", "$$ANY$$"), [*host.encode(text), EOS])
        assert (getattr(reason, "matched", None) == EOS) == is_valid


@pytest.mark.parametrize(
    ("kind", "text", "location"),
    [
        ("json", '{"properties": {"a": {"type": "intger"}}}', "/properties/a/type: "),
        ("regex", "a(b", "line 1, column 2: "),
        ("ebnf", "root ::= gone", "line 1, column 10: "),
        ("structural_tag", '{"format": {"type": "nope"}}', "/format/type: "),
    ],
)
def test_a_bad_constraint_is_an_invalid_grammar_that_says_where(host, kind, text, location):
    assert host.add(kind, text).grammar.startswith(location)


@pytest.mark.parametrize(
    ("backend", "status", "expected"),
    [
        ("maskwright", 400, "a status"),
        ("maskwright", 500, "an event"),
        ("xgrammar", 400, "an event"),
    ],
)
def test_a_stream_gets_a_status_and_tools_get_xgrammars_tags(host, backend, status, expected):
    out = {"meta_info": {"finish_reason": {"status_code": status}}}
    manager = host.TokenizerManager(grammar_backend=backend)
    assert asyncio.run(manager._handle_abort_finish_reason(out, None, True)) == expected
    assert manager.config_value("grammar_backend") == "xgrammar"


def test_only_a_cached_constraint_is_served_on_the_schedulers_thread(host, monkeypatch):
    host.add("regex", "cached")
    monkeypatch.setattr(host.backend.executor, "submit", lambda *_: "for the pool")
    future, _ = host.backend.get_cached_or_future_value(("regex", "cached"), False)
    assert future.result(0).grammar_stats.is_cache_hit
    assert host.backend.get_cached_or_future_value(("regex", "new"), False)[0] == "for the pool"


def test_a_draft_that_is_refused_raises_nothing_and_rolls_back(host):
    one, two = host.encode("12")
    requests = host.add("regex", "12"), host.add("regex", "2")
    for token in (one, -1, two):
        requests[0].grammar.accept_token(token)
    requests[0].grammar.rollback(2)
    assert host.masks(*requests) == [[two], [two]]


@host_cases.every_case
def test_the_promise_holds(host, case):
    def run(case):
        key = (
            ("regex", case.spec) if isinstance(case.spec, str) else ("json", json.dumps(case.spec))
        )
        request = host.add(*key, case.reasons, max_new_tokens=case.max_tokens, stop_strs=case.stop)
        if request.to_finish:
            raise host_cases.Refused(request.to_finish)
        sample = sampler(case.bias([EOS], BANG))
        while not request.finished():
            host.write(request, [sample(host.masks(request)[0])])
        text, reason = host.tokenizer.decode(request.output_ids), request.finished_reason.to_json()
        text = host.DetokenizerManager().trim_matched_stop(text, reason, False)
        return text.removeprefix("!" * case.reasons).removesuffix("<|im_end|>"), reason["type"]

    host_cases.check(case, run)


def test_the_rust_server_takes_no_stop_string(monkeypatch, smol_tokenizer):
    host = Host(monkeypatch, smol_tokenizer, has_rust_server=True).start()
    assert "Rust server" in host.add("regex", "a,b", stop_strs=[","]).to_finish
    assert host.add("regex", "a,b").to_finish is None


def test_a_dead_end_is_refused_at_once_or_fails_its_request(host):
    one, seven = host.encode("17")
    assert "without the stop token" in host.add("regex", "71", stop_token_ids={seven}).to_finish
    status, message = host.write(host.add("regex", "17", stop_token_ids={seven}), [one, EOS])
    assert status == 500 and "without the stop token" in message


def test_min_new_tokens_never_empties_a_mask(host):
    [one] = host.encode("1")
    request = host.add("regex", "11?", min_new_tokens=5)
    assert request.sampling_params.min_new_tokens == 0
    for expected in ([one], [EOS]):
        host.write(request, [one])
        assert host.masks(request) == [expected]


def test_a_prefill_node_leaves_the_budget_to_the_decode_node(host):
    schema = json.dumps(LONG_LIST | {"x-maskwright": {"finish_within_budget": True}})
    assert "finish_within_budget needs" in host.add("json", schema, max_new_tokens=1).to_finish
    assert host.add("json", schema, mode="prefill", max_new_tokens=1).to_finish is None


def test_the_tokens_that_frame_an_answer_stay_out_of_it(host):
    start, end = host.encode("<"), host.encode(">")

    def frame(content):
        begin, close = ({"type": "token", "token": token} for token in (*start, *end))
        return {"format": {"type": "sequence", "elements": [begin, content, close]}}

    host.backend.reserve_framing_tokens([*start, *end])
    framed = host.backend.compile_framed_grammar(host.backend.dispatch_regex(".1"), frame)
    one = host.encode("1")
    assert framed.compiled.matcher().validate([*start, *one, *one, *end, EOS]) == 5
    assert framed.compiled.matcher().validate([*start, *end, *one, *end, EOS]) == 1
