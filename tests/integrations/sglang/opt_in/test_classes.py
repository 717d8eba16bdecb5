"""The plugin on SGLang's own classes, in this process, for what a CPU cannot serve live."""

import json
import random
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import host_cases
import jsonschema
import pytest
import sglang.srt.runtime_context
import torch
from host_models import allowed, marker_tokenizer, sampler, scripted
from host_schemas import LONG_LIST
from host_servers import copy_smol
from sglang.srt.constrained.base_grammar_backend import GrammarRow
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, Tool, ToolChoice
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.managers.detokenizer_manager import DetokenizerManager
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import get_tokenizer
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_parallel, publish
from sglang.srt.sampling.sampling_params import SamplingParams
from sglang.srt.server_args import ServerArgs

from maskwright.integrations.sglang.plugin import create_backend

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
        request = Req(
            "r",
            "",
            [1],
            params,
            eos_token_ids={self.tokenizer.eos_token_id},
            require_reasoning=reasons,
        )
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

    def text(self, request):
        """What the detokenizer makes of a finished request."""
        tokens = [token for token in request.output_ids[: request.finished_len] if token != EOS]
        text, reason = self.tokenizer.decode(tokens), request.finished_reason.to_json()
        return DetokenizerManager.trim_matched_stop(None, text, reason, False)

    def masks(self, *requests):
        first = requests[0].grammar
        mask = first.allocate_vocab_mask(len(self.tokenizer), len(requests), "cpu")
        entries = [GrammarRow(row, one.grammar) for row, one in enumerate(requests)]
        first.fill_vocab_mask_batched(entries, mask)
        return rows_of(mask)


def rows_of(mask):
    return [set(allowed(row)) for row in mask.numpy()]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    host = Host(copy_smol(tmp_path_factory.mktemp("model")))
    with get_parallel().override(pp_rank=0, tp_rank=0):
        host.manager = GrammarManager(host)
        yield host


def walk_tree(request, drafts, children, siblings):
    mask = request.grammar.allocate_vocab_mask(SIZE, len(drafts), "cpu")
    traverse_tree(*map(torch.tensor, (children, siblings, drafts)), request.grammar, mask, SIZE)
    return rows_of(mask)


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
    assert set(range(SIZE)) - rows[1] <= {EOS, *host.encode("<tool_call>")} and EOS not in rows[1]
    assert (rows[2], rows[3]) == ({one}, {EOS})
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


@pytest.mark.skipif(sglang.__version__ < "1", reason="no call ends the reasoning before 1.0")
def test_a_call_may_start_straight_from_the_reasoning(host):
    nine, call, one = host.encode("9<tool_call>1")
    assert call not in host.masks(host.add(regex="1", reasons=True))[0]
    request = host.add(ebnf=f'start: <[{call}]> "1"', reasons=True)
    for _ in range(2):
        rows = walk_tree(request, [nine, nine, call, one], [1, 2, 3, -1], [-1] * 4)
        assert call in rows[1] and (rows[2], rows[3]) == ({one}, {EOS})
    assert host.commit(request, [nine, call, one, EOS]) == {"type": "stop", "matched": EOS}


@pytest.mark.parametrize("field", ["stop", "stop_regex"])
def test_a_stop_among_drafts_ends_only_a_complete_answer(host, field):
    request = host.add(regex="a;b(;c)*", reasons=True, **{field: [";"]})
    assert host.commit(request, host.encode("Hm;</think>a;")) is None
    assert host.commit(request, host.encode("b;c;c"))["matched"] == ";"
    assert host.text(request) == "Hm;</think>a;b"


def test_a_grammar_that_is_a_step_ahead_ends_nothing_early(host):
    """So it is under overlap scheduling."""
    request, tokens = host.add(regex="a(;c)*", stop=[";"]), host.encode("a;")
    for token in tokens:
        request.grammar.accept_token(token)
    for token in tokens:
        assert not request.finished()
        request.output_ids.append(token)
        request.update_finish_state()
    assert host.text(request) == "a"


@host_cases.every_case
def test_the_promise_holds(host, case):
    def run(case):
        is_regex = isinstance(case.spec, str)
        constraint = {"regex": case.spec} if is_regex else {"json_schema": json.dumps(case.spec)}
        request = host.add(
            case.reasons, max_new_tokens=case.max_tokens, stop=case.stop, **constraint
        )
        if request.to_finish:
            raise host_cases.Refused(request.to_finish.message)
        sample = sampler(case.bias([EOS], *host.encode("</think>")))
        while not request.finished():
            reason = host.commit(request, [sample(sorted(host.masks(request)[0]))])
        return host.text(request).removeprefix("</think>"), reason["type"]

    host_cases.check(case, run)


@pytest.mark.parametrize("reasoning", ["</think>", "Let me see.</think>", ""])
def test_an_answer_finishes_within_what_the_reasoning_leaves(host, reasoning):
    rng, schema = random.Random(0), LONG_LIST | {"x-maskwright": {"finish_within_budget": True}}
    request = host.add(json_schema=json.dumps(schema), max_new_tokens=30, reasons=True)
    for token in host.encode(reasoning):
        host.commit(request, [token])
    while not request.finished():
        host.commit(request, [rng.choice(sorted(host.masks(request)[0]))])
    jsonschema.validate(json.loads(host.text(request).partition("</think>")[2]), LONG_LIST)


def test_sglangs_own_caches_stay_empty(host):
    for number in range(3):
        host.add(regex=str(number))
        host.add(regex=f"({number}")
    backend = host.manager.grammar_backend
    assert not backend.cache and not backend.grammar_backend.cache


@pytest.fixture(scope="module")
def tokenizer_of_markers():
    root = Path(sglang.__file__).parent / "srt"
    return marker_tokenizer([*root.glob("parser/*.py"), *root.glob("function_call/*.py")])


@pytest.fixture
def start_with_markers(host, tokenizer_of_markers, monkeypatch):
    """Gives `host` every parser's tokens, and a backend with that reasoning parser."""

    def start(reasoning_parser=None):
        tokenizer, context = tokenizer_of_markers, sglang.srt.runtime_context
        overrides.enter_context(context.get_serving().override(reasoning_parser=reasoning_parser))
        backend = create_backend(tokenizer, len(tokenizer), [tokenizer.eos_token_id])
        monkeypatch.setattr(host, "tokenizer", tokenizer)
        monkeypatch.setattr(host.manager, "grammar_backend", backend)

    with ExitStack() as overrides:
        yield start


def needs_its_own_model(name):
    """These read their format from the tokenizer, or name tokens by their ids."""
    return name in ("ergo", "response_template", "beam", "inkling", "muse")


@pytest.mark.parametrize("name", ReasoningParser.DetectorMap)
def test_a_reply_has_a_valid_answer_under_every_reasoning_parser(host, start_with_markers, name):
    """The model tries to end its turn at every step. SGLang's own parser then reads its reply."""
    if needs_its_own_model(name):
        pytest.skip("this parser needs its own model's tokenizer")
    start_with_markers(name)
    tokenizer, schema = host.tokenizer, {"const": {"ok": True}}
    parser = ReasoningParser(
        name, stream_reasoning=False, force_reasoning=True, tokenizer=tokenizer
    )
    request = host.add(json_schema=json.dumps(schema), reasons=True, max_new_tokens=200)
    if name == "cohere_command4":
        assert "<|START_TEXT|>" in request.to_finish.message
        return
    start, end = (
        parser.detector.think_start_token,
        parser.detector.get_think_end_token_ids(tokenizer),
    )
    script = [*host.encode(f"{start}Hm"), *end, *host.encode('{"ok":true}')]
    sample = scripted(script, tokenizer.eos_token_id)
    while not request.finished():
        reason = host.commit(request, [sample(sorted(host.masks(request)[0]))])
    reply = tokenizer.decode(request.output_ids[:-1])
    assert reason["type"] == "stop", reply
    # One parser is meant to leave the reasoning in.
    expected = {"minimax-append-think": f"<think>{reply}"}
    assert reply.endswith('{"ok":true}')
    assert parser.parse_non_stream(reply)[1] == expected.get(name, '{"ok":true}')


@pytest.mark.parametrize("name", FunctionCallParser.ToolCallParserEnum)
def test_the_constraints_of_every_tool_parser_compile(host, start_with_markers, name):
    if needs_its_own_model(name):
        pytest.skip("this parser needs its own model's tokenizer")
    start_with_markers()
    for choice in ("auto", "required", ToolChoice(function={"name": "f"})):
        for strict in (False, True):
            tools = [
                Tool(function={"name": "f", "parameters": LONG_LIST, "strict": strict}),
                Tool(function={"name": "without_parameters", "strict": strict}),
            ]
            parser = FunctionCallParser(tools, name, tokenizer=host.tokenizer)
            constraint = parser.get_structure_constraint(choice)
            params = ChatCompletionRequest(messages=[], model="m").to_sampling_params(
                [], {}, tool_call_constraint=constraint
            )
            if constraint is not None:
                fields = ("json_schema", "ebnf", "ebnf_full_assistant", "structural_tag")
                request = host.add(**{key: params[key] for key in fields if key in params})
                assert request.to_finish is None, request.to_finish.message
