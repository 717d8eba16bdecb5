"""The plugin on vLLM's own classes, in this process. No model runs, so any wheel will do."""

import inspect
import json
from types import SimpleNamespace

import numpy as np
import pytest
import vllm.v1.structured_output
from vllm.config import ModelConfig, StructuredOutputsConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.parser import ParserManager
from vllm.plugins import load_general_plugins
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.tokenizers.hf import CachedHfTokenizer
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.request import Request
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder
from vllm_schemas import HARD, response_format

from maskwright.integrations.vllm import register
from maskwright.integrations.vllm.seams import _TOOL_FORMATS

DRAFTS = 3
EOS = 2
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
            num_speculative_tokens=DRAFTS,
        )
        with pytest.MonkeyPatch.context() as patch:
            module = vllm.v1.structured_output
            patch.setattr(module, "cached_tokenizer_from_config", lambda **_: tokenizer)
            self.manager = module.StructuredOutputManager(self.config)

    def add(self, structured_outputs, **fields):
        params = SamplingParams(structured_outputs=structured_outputs, **fields)
        config = self.config
        params._validate_structured_outputs(
            config.model_config, config.structured_outputs_config, self.tokenizer
        )
        params.update_from_generation_config({}, EOS)
        params = MsgpackDecoder(SamplingParams).decode(MsgpackEncoder().encode(params))
        request = Request("r", [1], params, None)
        self.manager.grammar_init(request)
        return request

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def commit(self, request, tokens):
        request.append_output_token_ids(tokens)
        return self.manager.accept_tokens(request, tokens)

    def takes(self, structured_outputs, text):
        return self.commit(self.add(structured_outputs), [*self.encode(text), EOS])

    def masks(self, request, drafts=()):
        rows = self.manager.grammar_bitmask({"r": request}, ["r"], {"r": list(drafts)})
        bits = np.unpackbits(rows[: len(drafts) + 1].view(np.uint8), axis=1, bitorder="little")
        return [set(np.flatnonzero(row).tolist()) for row in bits]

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


def test_reasoning_may_end_inside_the_drafts(model_config, smol_name):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(smol_name)
    tokenizer.add_tokens(["<think>", "</think>"])
    host = Host(model_config, tokenizer, reasoning_parser="deepseek_r1")
    nine, end, one = host.encode("9</think>1")
    request = host.add(StructuredOutputsParams(regex="1"))
    free, still_free, first, last = host.masks(request, [nine, end, one])
    assert nine in free and nine in still_free
    assert first == {one} and last == STOPS
    assert host.commit(request, [nine, end, one, EOS])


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


def test_the_formats_that_are_made_strict_compile(host):
    from vllm.tool_parsers.structural_tag_registry import (
        SUPPORTED_STRUCTURAL_TAG_MODELS,
        get_model_structural_tag,
    )

    strict = [{"type": "function", "function": {**TOOLS[0]["function"], "strict": True}}]
    tools = ChatCompletionRequest(messages=[], tools=strict).tools
    for name in _TOOL_FORMATS & SUPPORTED_STRUCTURAL_TAG_MODELS:
        tag = json.dumps(get_model_structural_tag(name, tools, "required", False).model_dump())
        assert "multipleOf" in tag
        assert not host.takes(StructuredOutputsParams(structural_tag=tag), "Hello")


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
