"""The plugin on vLLM's own classes, in this process. No model runs, so any wheel will do."""

import inspect
import json
import random
from types import SimpleNamespace

import host_cases
import jsonschema
import numpy as np
import pytest
import torch
import vllm.v1.structured_output
from host_models import allowed, sampler
from host_schemas import HARD, LONG_LIST, response_format
from vllm.config import ModelConfig, StructuredOutputsConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.exceptions import VLLMValidationError
from vllm.parser import ParserManager
from vllm.plugins import load_general_plugins
from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams
from vllm.tokenizers.hf import CachedHfTokenizer
from vllm.v1.engine import EngineCoreOutput, EngineCoreRequest, FinishReason
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.output_processor import OutputProcessor
from vllm.v1.request import Request
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder

from maskwright.integrations.vllm import register
from maskwright.integrations.vllm.seams import find_seams
from maskwright.integrations.vllm.stop_strings import guard_stop_strings

DRAFTS = 3
LOGS_STATS = next(
    name for name in inspect.signature(OutputProcessor).parameters if "_stats" in name
)
EOS = 2
SEAMS = find_seams()  # Before the plugin replaces any.
STOPS = {0, EOS}
SEVENS = HARD["multipleOf"][1]
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": SEVENS}}]


@pytest.fixture(scope="module", autouse=True)
def plugin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MASKWRIGHT_VLLM", "1")
        load_general_plugins()
        assert AsyncLLM.generate.__wrapped__
        register()
        yield


@pytest.fixture(scope="module")
def tokenizer(smol_name):
    return CachedHfTokenizer.from_pretrained(smol_name)


class Host:
    """Takes a request as an API server does, and sends it to an engine's manager."""

    def __init__(self, model_config, tokenizer, **options):
        self.tokenizer = tokenizer
        self.config = SimpleNamespace(
            model_config=model_config,
            structured_outputs_config=StructuredOutputsConfig(**options),
            parallel_config=SimpleNamespace(distributed_executor_backend="external_launcher"),
            scheduler_config=SimpleNamespace(max_num_seqs=4),
            speculative_config=None,
            num_speculative_tokens=DRAFTS,
            num_spec_tokens_for_verification=DRAFTS,
        )
        with pytest.MonkeyPatch.context() as patch:
            module = vllm.v1.structured_output
            patch.setattr(module, "cached_tokenizer_from_config", lambda **_: tokenizer)
            self.manager = module.StructuredOutputManager(self.config)
            self.outputs = OutputProcessor(tokenizer, **{LOGS_STATS: False})
            guard_stop_strings(self.outputs, self.config, SEAMS)

    def validated(self, structured_outputs, **fields):
        params = SamplingParams(
            structured_outputs=structured_outputs, **{"max_tokens": 99} | fields
        )
        config = self.config
        params._validate_structured_outputs(
            config.model_config, config.structured_outputs_config, self.tokenizer
        )
        params.update_from_generation_config({"eos_token_id": [0, EOS]}, EOS)
        return MsgpackDecoder(SamplingParams).decode(MsgpackEncoder().encode(params))

    def add(self, structured_outputs, **fields):
        request = Request("r", [1], self.validated(structured_outputs, **fields), None)
        self.manager.grammar_init(request)
        return request

    def detokenize(self, params, tokens, step):
        """The text and the last piece that a client gets, if the engine writes these tokens."""
        params.output_kind = RequestOutputKind.DELTA
        unset = dict.fromkeys(("mm_features", "pooling_params", "lora_request", "cache_salt"))
        request = EngineCoreRequest(
            request_id="r",
            external_req_id="r",
            prompt_token_ids=[1],
            sampling_params=params,
            arrival_time=0,
            data_parallel_rank=None,
            **unset,
        )
        self.outputs.add_request(request, None)
        pieces, ending = [], FinishReason.STOP if tokens[-1] in STOPS else FinishReason.LENGTH
        for at in range(0, len(tokens), step):
            reason = ending if at + step >= len(tokens) else None
            output = EngineCoreOutput("r", tokens[at : at + step], finish_reason=reason)
            [reply] = self.outputs.process_outputs([output]).request_outputs
            pieces.append(reply.outputs[0].text)
            if reply.finished:
                return "".join(pieces), reply.outputs[0]

    def cut(self, regex, text, step, **fields):
        params = self.validated(StructuredOutputsParams(regex=regex), **fields)
        text, last = self.detokenize(params, [*self.encode(text), EOS], step)
        return text, last.stop_reason

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def commit(self, request, tokens):
        request.append_output_token_ids(tokens)
        return self.manager.accept_tokens(request, tokens)

    def takes(self, structured_outputs, text):
        return self.commit(self.add(structured_outputs), [*self.encode(text), EOS])

    def masks(self, request, drafts=()):
        rows = self.manager.grammar_bitmask({"r": request}, ["r"], {"r": list(drafts)})
        return [set(allowed(row)) for row in rows[: len(drafts) + 1]]

    def adjusted(self, tool_parser="hermes", **body):
        """The constraint that vLLM makes of a chat request's body."""
        messages = [{"role": "user", "content": "Hello"}]
        request = ChatCompletionRequest(model="m", messages=messages, **body)
        parser = ParserManager.get_parser(tool_parser_name=tool_parser, enable_auto_tools=True)
        request = parser(self.tokenizer, request.tools).adjust_request(request)
        return request.extract_structured_outputs()


@pytest.fixture(scope="module")
def host(model_config, tokenizer):
    return Host(model_config, tokenizer)


def test_the_stand_in_has_the_names_of_the_real_model_config(model_config):
    fields = {*dir(ModelConfig), *ModelConfig.__dataclass_fields__}
    assert vars(model_config).keys() - fields <= {"runner_type"}
    assert "self.runner_type =" in inspect.getsource(ModelConfig)


@pytest.mark.parametrize(
    ("fields", "valid", "invalid"),
    [
        ({"json": SEVENS}, '{"year": 2002}', '{"year": 2001}'),
        ({"json": {"const": 10**30}}, str(10**30), "1"),
        ({"json": SEVENS, "disable_any_whitespace": True}, '{"year":2002}', '{"year": 2002}'),
        ({"json_object": True, "whitespace_pattern": "\t?"}, '{"a":\t1}', '{"a": 1}'),
        ({"regex": "a+"}, "aa", "ab"),
        ({"regex": ""}, "", "a"),
        ({"choice": ["a", "b"]}, "b", "ab"),
        ({"grammar": 'root ::= "a" root?'}, "aa", ""),
    ],
)
def test_a_constraint_and_its_options_reach_the_engine(host, fields, valid, invalid):
    params = StructuredOutputsParams(**fields)
    assert host.takes(params, valid)
    assert not host.takes(params, invalid)


def test_the_servers_whitespace_setting_holds(model_config, tokenizer):
    host = Host(model_config, tokenizer, backend="xgrammar", disable_any_whitespace=True)
    assert host.takes(StructuredOutputsParams(json=SEVENS), '{"year":2002}')
    assert not host.takes(StructuredOutputsParams(json=SEVENS), '{"year": 2002}')
    host.manager.clear_backend()
    host.manager.clear_backend()


def test_drafts_of_any_kind_get_plain_decodings_masks_and_leave_no_trace(host):
    one, two, nine = host.encode("129")
    request = host.add(StructuredOutputsParams(regex="12"))
    plain = [{one}, {two}, STOPS]
    for drafts, reached in [
        ([one, two, EOS], 3),
        ([one, nine, two], 2),
        ([one, -1, -1], 2),
        ([-1, -1, -1], 1),
        ([EOS, one, two], 1),
    ]:
        assert host.masks(request, drafts)[:reached] == plain[:reached]
    assert host.commit(request, [one, two, EOS])


def test_a_constraint_wins_over_ignore_eos(host):
    request = host.add(StructuredOutputsParams(regex="1"), ignore_eos=True)
    assert request.sampling_params.eos_token_id == EOS


@pytest.fixture(scope="module")
def reasoning_host(model_config, smol_name):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(smol_name)
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    return Host(model_config, tokenizer, reasoning_parser="qwen3")


def test_reasoning_may_end_inside_the_drafts(reasoning_host):
    host = reasoning_host
    nine, end, one = host.encode("9</think>1")
    request = host.add(StructuredOutputsParams(regex="1"))
    free, still_free, first, last = host.masks(request, [nine, end, one])
    assert nine in free and free == still_free and not free & {*STOPS, *host.encode("<tool_call>")}
    assert first == {one} and last == STOPS
    assert host.commit(request, [nine, end, one, EOS])


def test_a_call_may_start_straight_from_the_reasoning(reasoning_host):
    host = reasoning_host
    nine, call, one = host.encode("9<tool_call>1")
    request = host.add(StructuredOutputsParams(regex="<tool_call>1"))
    _, free, first, last = host.masks(request, [nine, call, one])
    assert call in free and (first, last) == ({one}, STOPS)
    assert host.commit(request, [nine, call, one, EOS])


def test_a_batch_has_the_rows_that_vllm_would_fill_one_by_one(reasoning_host):
    host = reasoning_host
    nine, end, one, two = host.encode("9</think>12")
    cases = {  # The output so far, the drafts, and the rows that are the answer's.
        "plain": ([end], [], [0]),
        "reasoning": ([nine], [nine, end, one], [2, 3]),
        "refused": ([end], [one, nine, two], [0, 1]),
        "drafting": ([end, one], [two, one], [0, 1, 2]),
    }
    requests = {name: host.add(StructuredOutputsParams(regex="(12)+")) for name in cases}
    for name, (output, _, _) in cases.items():
        assert host.commit(requests[name], output)
    arguments = (requests, list(cases), {name: case[1] for name, case in cases.items()})
    ours = host.manager.grammar_bitmask(*arguments)
    host.manager._grammar_bitmask = torch.full((99, ours.shape[1]), -1, dtype=torch.int32)
    theirs = SEAMS.grammar_bitmask.original(host.manager, *arguments)
    assert ours.shape == theirs.shape
    row = 0
    for _, drafts, rows in cases.values():
        assert np.array_equal(ours[row:][rows], theirs[row:][rows])
        row += DRAFTS + 1 if len(ours) == len(cases) * (DRAFTS + 1) else len(drafts) + 1


def generate(host, request, sample, drafter):
    """Decodes as with speculation, where `drafter` gives a step's drafts."""
    while not request.num_output_tokens or request.output_token_ids[-1] not in STOPS:
        drafts, tokens = drafter(), []
        for mask, draft in zip(host.masks(request, drafts), [*drafts, None], strict=True):
            tokens.append(sample(sorted(mask), draft))
            if tokens[-1] != draft or draft in STOPS:
                break
        assert host.commit(request, tokens[: request.max_tokens - request.num_output_tokens])
        if request.num_output_tokens == request.max_tokens:
            break
    return list(request.output_token_ids)


@host_cases.every_case
def test_the_promise_holds(host, reasoning_host, case):
    host = reasoning_host if case.reasons else host

    def run(case):
        constraint = {"regex" if isinstance(case.spec, str) else "json": case.spec}
        fields = {"max_tokens": case.max_tokens, "stop": case.stop}
        try:
            request = host.add(StructuredOutputsParams(**constraint), **fields)
        except VLLMValidationError as error:
            raise host_cases.Refused(str(error)) from None
        sample = sampler(case.bias(STOPS, host.encode("</think>")[0]))
        tokens = generate(host, request, lambda mask, _: sample(mask), list)
        text, last = host.detokenize(request.sampling_params, tokens, 1)
        return text.removeprefix("</think>"), last.finish_reason

    host_cases.check(case, run)


@pytest.mark.parametrize("seed", range(6))
def test_a_budget_holds_wherever_the_reasoning_ends_among_drafts(reasoning_host, seed):
    host, rng = reasoning_host, random.Random(seed)
    schema = LONG_LIST | {"x-maskwright": {"finish_within_budget": True}}
    request = host.add(StructuredOutputsParams(json=schema), max_tokens=30)
    end, *others = host.encode('</think>Hm{"stories": ["a')
    choices = [end] * (seed % 2) + others  # Without the marker, the budget has to force it.
    tokens = generate(
        host,
        request,
        lambda mask, draft: draft if draft in mask else rng.choice(mask),
        lambda: rng.choices(choices, k=DRAFTS),
    )
    answer = [token for token in tokens[tokens.index(end) + 1 :] if token not in STOPS]
    jsonschema.validate(json.loads(host.tokenizer.decode(answer)), LONG_LIST)


@pytest.mark.parametrize("step", [1, 4])
@pytest.mark.parametrize(
    ("regex", "text", "fields", "expected"),
    [
        ("a, b, c", "a, b, c", {"stop": ","}, ("a, b, c", None)),
        ("a, b(, c)*", "a, b, c, c", {"stop": ","}, ("a, b", ",")),
        ("a, b(, c)*", "a, b, c, c", {"stop": ",", "min_tokens": 5}, ("a, b, c", ",")),
        ("[a-z ]+", "the water is", {"stop": "ter i"}, ("the wa", "ter i")),
        ("é+!é", "éé!é", {"stop": ["é", "!"]}, ("éé!é", None)),
        ("a;b;c?", "a;b;c", {"stop": ";", "include_stop_str_in_output": True}, ("a;b;", ";")),
    ],
)
def test_a_stop_string_ends_only_a_complete_output(host, regex, text, fields, expected, step):
    assert host.cut(regex, text, step, **fields) == expected


def test_no_stop_string_ends_the_reasoning(reasoning_host):
    reply = reasoning_host.cut("[a-z.]*", "Hm. So.</think>ab.c", 2, stop=".")
    assert reply == ("Hm. So.</think>ab", ".")


@pytest.mark.parametrize(
    "make",
    [
        lambda **body: ChatCompletionRequest(messages=[], **body),
        lambda **body: CompletionRequest(prompt="Hello", **body),
        lambda **body: ResponsesRequest(input="Hello", text={"format": {"type": "text"}}, **body),
    ],
)
def test_the_guided_fields_hold(host, make):
    request = make(guided_json=SEVENS, guided_whitespace_pattern="\t?")
    for _ in range(2):
        params = request.to_sampling_params(16, {}).structured_outputs
        assert host.takes(params, '{"year":\t2002}') and not host.takes(params, '{"year": 2002}')
    with pytest.raises(VLLMValidationError, match=r"^guided_choice: "):
        make(guided_choice="yes").to_sampling_params(16, {})
    with pytest.raises(VLLMValidationError, match=r"one of another kind|both"):
        make(guided_regex="a", structured_outputs={"choice": ["b"]}).to_sampling_params(16, {})


def test_a_guided_field_goes_beside_tools(host):
    tag = host.adjusted(tools=TOOLS, tool_choice="auto", guided_choice=["yes"])
    assert host.takes(tag, call(2002)) and host.takes(tag, "yes") and not host.takes(tag, "no")


def call(year):
    return f'<tool_call>\n{{"name": "f", "arguments": {{"year": {year}}}}}\n</tool_call>'


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_tool_arguments_fit_their_schema_without_strict(host, choice):
    tag = host.adjusted(tools=TOOLS, tool_choice=choice)
    assert host.takes(tag, call(2002))
    assert not host.takes(tag, call(2001))


def test_tools_with_a_hard_schema_allow_a_call_or_an_answer(host):
    tag = host.adjusted(tools=TOOLS, tool_choice="auto", response_format=response_format(SEVENS))
    assert host.takes(tag, call(2002))
    assert host.takes(tag, '{"year": 2002}')
    assert not host.takes(tag, '{"year": 2001}')


def test_a_bad_tag_is_refused_with_its_location(host):
    format = {"type": "json_schema", "json_schema": {"type": "intger"}}
    tag = host.adjusted(response_format={"type": "structural_tag", "format": format})
    with pytest.raises(VLLMValidationError, match=r"^/format/json_schema/type: "):
        host.add(tag)


def test_generate_refuses_before_it_is_iterated(host):
    engine = SimpleNamespace(
        model_config=host.config.model_config, vllm_config=host.config, input_processor=host
    )
    params = SamplingParams(structured_outputs=StructuredOutputsParams(regex="a("))
    with pytest.raises(VLLMValidationError, match="line 1, column 2"):
        AsyncLLM.generate(engine, "Hello", params, "r")


def test_a_field_of_another_route_is_ignored_as_in_stock(host):
    request = ChatCompletionRequest(messages=[], text="Hello", guided_regex="a")
    assert host.takes(request.extract_structured_outputs(), "a")
