"""The plugin on SGLang's own classes, in this process, for what a CPU cannot serve live."""

import json
import random
from types import SimpleNamespace

import jsonschema
import numpy as np
import pytest
import torch
from host_schemas import LONG_LIST
from host_servers import copy_smol
from sglang.srt.constrained.base_grammar_backend import GrammarRow
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, Tool, ToolChoice
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import get_tokenizer
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_parallel, publish
from sglang.srt.sampling.sampling_params import SamplingParams
from sglang.srt.server_args import ServerArgs

try:
    from sglang.srt.sampling.grammar_mask import traverse_tree
except ImportError:  # Before 1.0.
    from sglang.srt.speculative.spec_utils import traverse_tree

EOS = 2
SIZE = 49_152


class Host:
    """As much of a scheduler as its `GrammarManager` reads."""

    def __init__(self, folder):
        load_plugins()
        self.server_args = ServerArgs(
            model_path=str(folder),
            device="cpu",
            attention_backend="torch_native",
            grammar_backend="maskwright",
            reasoning_parser="qwen3",
        )
        publish(self.server_args, role="test")
        self.tokenizer = get_tokenizer(str(folder))
        self.model_config = SimpleNamespace(
            vocab_size=SIZE, hf_eos_token_id={EOS}, think_end_ids=self.encode("</think>")
        )
        self.dp_tp_cpu_group = self.pp_group = None
        self.dp_tp_group = SimpleNamespace(world_size=1, first_rank=0, is_first_rank=True)

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def add(self, reasons=False, **sampling):
        params = SamplingParams(**{"max_new_tokens": 99} | sampling)
        params.normalize(self.tokenizer)
        request = Req("r", "", [1], params, eos_token_ids={EOS}, require_reasoning=reasons)
        request.tokenizer = self.tokenizer
        assert self.manager.process_req_with_grammar(request)
        while not self.manager.get_ready_grammar_requests():
            pass
        if request in self.manager.grammar_queue:  # From 1.0, the scheduler takes it out.
            self.manager.grammar_queue._leave([request])
        return request

    def commit(self, request, tokens):
        """As after a step of speculative decoding."""
        for token in tokens:
            request.grammar.accept_token(token)
        request.output_ids.extend(tokens)
        request.update_finish_state(len(tokens))
        return request.finished_reason and request.finished_reason.to_json()

    def masks(self, *requests):
        first = requests[0].grammar
        mask = first.allocate_vocab_mask(SIZE, len(requests), "cpu")
        entries = [GrammarRow(row, one.grammar) for row, one in enumerate(requests)]
        first.fill_vocab_mask_batched(entries, mask)
        return allowed(mask)


def allowed(mask):
    bits = np.unpackbits(mask.numpy().view(np.uint8), axis=1, bitorder="little")
    return [set(np.flatnonzero(row).tolist()) for row in bits]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    host = Host(copy_smol(tmp_path_factory.mktemp("model"), is_tiny=False))
    with get_parallel().override(pp_rank=0, tp_rank=0):
        host.manager = GrammarManager(host)
        yield host


def walk_tree(request, drafts, children, siblings):
    mask = request.grammar.allocate_vocab_mask(SIZE, len(drafts), "cpu")
    traverse_tree(*map(torch.tensor, (children, siblings, drafts)), request.grammar, mask, SIZE)
    return allowed(mask)


def test_a_tree_of_drafts_gets_plain_decodings_masks_and_leaves_no_trace(host):
    one, two, three, nine = host.encode("1239")
    request = host.add(regex="12|3")
    #          0     1    2    3    4      5
    drafts = [nine, one, two, EOS, nine, three]
    rows = walk_tree(request, drafts, [1, 2, 3, -1, -1, -1], [-1, 4, -1, -1, 5, -1])
    assert (rows[0], rows[1], rows[2], rows[5]) == ({one, three}, {two}, {EOS}, {EOS})
    assert host.masks(request) == [{one, three}]


def test_reasoning_may_end_inside_a_tree(host):
    nine, end, one = host.encode("9</think>1")
    request = host.add(regex="1", reasons=True)
    rows = walk_tree(request, [nine, nine, end, one], [1, 2, 3, -1], [-1] * 4)
    assert len(rows[1]) > SIZE - 4 and (rows[2], rows[3]) == ({one}, {EOS})
    assert host.commit(request, [nine, end, one, EOS]) == {"type": "stop", "matched": EOS}


def test_a_dead_end_in_a_tree_fails_only_its_request(host):
    one, seven = host.encode("17")
    request = host.add(regex="17", stop_token_ids=[seven])
    walk_tree(request, [one, one, EOS, one], [1, 2, 3, -1], [-1] * 4)
    reason = host.commit(request, [one, EOS])
    assert reason["status_code"] == 500 and "without the stop token" in reason["message"]


def test_one_call_fills_a_batch_in_which_some_still_reason(host):
    one, two = host.encode("12")
    requests = [host.add(regex="1", reasons=True), host.add(regex="1"), host.add(regex="2")]
    free, *others = host.masks(*requests)
    assert len(free) > SIZE - 4 and others == [{one}, {two}]


def test_a_stop_string_among_drafts_ends_only_a_complete_answer(host):
    request = host.add(regex="a,b(;c)*", stop=[",", ";", "."], reasons=True)
    assert host.commit(request, host.encode("Hm.</think>a,")) is None
    assert host.commit(request, host.encode("b;c;c")) == {"type": "stop", "matched": ";"}


def test_a_stop_string_in_the_reasoning_cuts_nothing_when_drafts_repeat_it(host):
    request = host.add(regex="a(;c)*", stop=[";"], reasons=True)
    assert host.commit(request, host.encode("Hm;</think>a;c")) is None


@pytest.mark.parametrize("seed", range(3))
def test_an_answer_finishes_within_what_the_reasoning_leaves(host, seed):
    rng, schema = random.Random(seed), LONG_LIST | {"x-maskwright": {"finish_within_budget": True}}
    request = host.add(json_schema=json.dumps(schema), max_new_tokens=40, reasons=True)
    reasoning = host.encode("Let me see. " * seed + "</think>")
    host.commit(request, reasoning)
    while not request.finished():
        host.commit(request, [rng.choice(sorted(host.masks(request)[0]))])
    text = host.tokenizer.decode(request.output_ids[len(reasoning) :], skip_special_tokens=True)
    jsonschema.validate(json.loads(text), LONG_LIST)


def test_sglangs_own_caches_stay_empty(host):
    for number in range(3):
        host.add(regex=str(number))
        host.add(regex=f"({number}")
    backend = host.manager.grammar_backend
    assert not backend.cache and not backend.grammar_backend.cache


@pytest.mark.parametrize("name", FunctionCallParser.ToolCallParserEnum)
def test_the_constraints_of_every_tool_parser_compile(host, name):
    """Those that name tokens that this tokenizer lacks cannot be tried."""
    named = ToolChoice(function={"name": "f"})
    for choice in ("auto", "required", named):
        for strict in (False, True):
            tools = [
                Tool(function={"name": "f", "parameters": LONG_LIST, "strict": strict}),
                Tool(function={"name": "without_parameters", "strict": strict}),
            ]
            try:
                parser = FunctionCallParser(tools, name, tokenizer=host.tokenizer)
                constraint = parser.get_structure_constraint(choice)
            except ValueError as error:
                pytest.skip(f"SGLang cannot use this parser here: {error}")
            params = ChatCompletionRequest(messages=[], model="m").to_sampling_params(
                [], {}, tool_call_constraint=constraint
            )
            if constraint is not None:
                fields = ("json_schema", "ebnf", "ebnf_full_assistant", "structural_tag")
                refusal = host.add(
                    **{key: params[key] for key in fields if key in params}
                ).to_finish
                if refusal is not None and "token" in refusal.message:
                    pytest.skip(refusal.message)
                assert refusal is None, refusal.message
