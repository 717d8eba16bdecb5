"""The SGLang plugin on stand-ins that have the names and signatures of SGLang's seams.

The tests in `opt_in` run the same paths on SGLang's own classes.
"""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace

import jsonschema
import numpy as np
import pytest
import torch
from host_schemas import LONG_LIST

from maskwright.integrations.sglang import register

EOS = 2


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

    class ReasonerGrammarBackend:
        def __init__(self, grammar_backend, reasoning_parser, tokenizer, enable_strict_thinking):
            self.grammar_backend = grammar_backend

    class GrammarManager(SimpleNamespace):
        def get_ready_grammar_requests(self):
            return self.queue

    class Req:
        def __init__(self, grammar, tokenizer, **sampling):
            self.grammar, self.tokenizer, self.rid = grammar, tokenizer, "r"
            defaults = {"stop_token_ids": None, "stop_strs": [], "stop_regex_strs": []}
            defaults |= {"max_new_tokens": 99, "min_new_tokens": 0, "no_stop_trim": False}
            self.sampling_params = SimpleNamespace(**defaults | sampling)
            self.eos_token_ids, self.output_ids = {EOS}, []
            self.finished_reason = self.finished_len = self.to_finish = None

        def finished(self):
            return self.finished_reason is not None

        def set_finish_with_abort(self, error_msg):
            self.to_finish = error_msg

        def update_finish_state(self):
            text = self.tokenizer.decode(self.output_ids)
            matches = [stop for stop in self.sampling_params.stop_strs if stop in text]
            if matches or self.output_ids[-1] == EOS:
                self.finished_reason = SimpleNamespace(matched=[*matches, EOS][0])

    class TokenizerManager(SimpleNamespace):
        def config_value(self, name):
            return getattr(self, name)

        async def _handle_abort_finish_reason(self, out, state, is_stream):
            return "an event" if is_stream else "a status"

    detector = SimpleNamespace(get_think_end_token_ids=lambda tokenizer: [5])
    return {
        "": {"__version__": "0.5.23"},
        ".srt.server_args": {"add_grammar_backend_choices": choices.extend, "choices": choices},
        ".srt.constrained.base_grammar_backend": {
            "GRAMMAR_BACKEND_REGISTRY": registry,
            "register_grammar_backend": registry.__setitem__,
            "BaseGrammarBackend": BaseGrammarBackend,
            "BaseGrammarObject": type(
                "Base", (), {"fill_vocab_mask_batched": staticmethod(lambda entries, vocab_mask: 0)}
            ),
            "InvalidGrammarObject": str,
            "GrammarStats": SimpleNamespace,
        },
        ".srt.constrained.reasoner_grammar_backend": {
            "ReasonerGrammarBackend": ReasonerGrammarBackend,
            "ReasonerGrammarObject": SimpleNamespace(_is_generation=None),
        },
        ".srt.constrained.grammar_manager": {"GrammarManager": GrammarManager},
        ".srt.constrained.torch_ops.token_filter_torch_ops": {"set_token_filter_torch": None},
        ".srt.managers.tokenizer_manager": {"TokenizerManager": TokenizerManager},
        ".srt.managers.schedule_batch": {
            "Req": Req,
            "FINISH_ABORT": lambda message, status_code, err_type: (status_code, message),
        },
        ".srt.parser.reasoning_parser": {
            "ReasoningParser": lambda **_: SimpleNamespace(detector=detector)
        },
        ".srt.utils": {"is_pin_memory_available": lambda: False},
        ".srt.runtime_context": {
            "get_serving": lambda: settings,
            "get_spec": lambda: SimpleNamespace(speculative_num_draft_tokens=None),
        },
    }


class Host:
    """Drives the plugin as SGLang's scheduler does."""

    def __init__(self, monkeypatch, tokenizer, **settings):
        unset = ("whitespace_pattern", "max_whitespace_cnt", "disable_any_whitespace")
        defaults = {f"constrained_json_{name}": None for name in unset}
        defaults |= {"reasoning_parser": None, "enable_strict_thinking": False}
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

    def add(self, kind, text, **sampling):
        future, is_hit = self.backend.get_cached_or_future_value((kind, text), False)
        assert not is_hit
        request = self.Req(future.result(), self.tokenizer, **sampling)
        return self.GrammarManager(queue=[request]).get_ready_grammar_requests()[0]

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
        assert (reason == SimpleNamespace(matched=EOS)) == is_valid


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
def test_a_stream_is_refused_with_a_status_under_our_backend_only(host, backend, status, expected):
    out = {"meta_info": {"finish_reason": {"status_code": status}}}
    manager = host.TokenizerManager(grammar_backend=backend)
    assert asyncio.run(manager._handle_abort_finish_reason(out, None, True)) == expected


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
    assert host.masks(*requests) == [[EOS], [two]]
    requests[0].grammar.rollback(2)
    assert host.masks(*requests) == [[two], [two]]


@pytest.mark.parametrize(("regex", "matched"), [("a,b;c", EOS), ("a,b(;c)?", ";")])
def test_a_stop_string_ends_only_a_complete_output(host, regex, matched):
    request = host.add("regex", regex, stop_strs=[",", ";"])
    assert host.write(request, [*host.encode("a,b;c"), EOS]).matched == matched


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


def test_a_schema_can_ask_to_finish_within_the_budget(host):
    schema = json.dumps(LONG_LIST | {"x-maskwright": {"finish_within_budget": True}})
    assert "finish_within_budget needs" in host.add("json", schema, max_new_tokens=3).to_finish
    request = host.add("json", schema, max_new_tokens=20)
    while len(request.output_ids) < 20 and not request.finished():
        host.write(request, host.masks(request)[0][-1:])
    text = host.tokenizer.decode(request.output_ids, skip_special_tokens=True)
    jsonschema.validate(json.loads(text), LONG_LIST)


def test_an_answer_can_be_framed_by_a_reasoning_format(host):
    def frame(content):
        return {"format": {"type": "tag", "begin": "<a>", "content": content, "end": "</a>"}}

    grammar = host.backend.compile_framed_grammar(host.add("regex", "1").grammar, frame)
    for token in (*host.encode("<a>1</a>"), EOS):
        grammar.accept_token(token)
    assert grammar.is_terminated()
