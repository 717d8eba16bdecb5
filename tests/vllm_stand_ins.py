"""Stand-ins with the names and signatures of vLLM's seams, for testing the plugin without vLLM.

The tests under `integrations/vllm/opt_in` run the same paths on vLLM's own classes.
"""

import json
from collections import namedtuple
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import pydantic
import xgrammar

ConstraintBounds = namedtuple("ConstraintBounds", "grammar_start constraint_start")
KINDS = ("json", "json_object", "regex", "choice", "grammar", "structural_tag")


class VLLMValidationError(Exception):
    def __init__(self, message, *, parameter=None):
        super().__init__(message)
        self.parameter = parameter


@pydantic.dataclasses.dataclass
class StructuredOutputsParams:
    json: str | dict | None = None
    json_object: bool | None = None
    regex: str | None = None
    choice: list[str] | None = None
    grammar: str | None = None
    structural_tag: str | None = None
    disable_any_whitespace: bool = False
    whitespace_pattern: str | None = None


class Function(pydantic.BaseModel):
    name: str
    parameters: dict | None = None
    strict: bool | None = None


class Tool(pydantic.BaseModel):
    type: str
    function: Function


class Detokenizer:
    """Text is its tokens' bytes."""

    def __init__(self, tokenizer, params):
        self.tokenizer, self.tokens, self.output_text = tokenizer, [], ""
        self.stop = params.stop

    def update(self, new_token_ids, stop_terminated):
        self.tokens += new_token_ids
        self.output_text = self.tokenizer.decode(self.tokens[: -1 if stop_terminated else None])


def stand_ins(tokenizer, version):
    """Fresh classes, by the module that they are in."""

    class StructuredOutputManager:
        _use_async_grammar_compilation = False

        def __init__(self, vllm_config):
            self.vllm_config, self.tokenizer = vllm_config, tokenizer
            self.executor = ThreadPoolExecutor(1)

        def _get_constraint_bounds(self, request, spec_tokens, spec_tokens_committed=False):
            """With a reasoning parser, the token "!" ends the reasoning."""
            start = 0
            if self.vllm_config.structured_outputs_config.reasoning_parser:
                start = [*spec_tokens, *tokenizer.encode("!")].index(*tokenizer.encode("!")) + 1
            return ConstraintBounds(start, start)

        def grammar_init(self, request):
            return "vLLM's own"

        def grammar_bitmask(
            self, requests, structured_output_request_ids, scheduled_spec_decode_tokens
        ): ...

        def accept_tokens(self, request, new_token_ids): ...

    class StructuredOutputRequest:
        reasoning_ended = None
        reasoner = SimpleNamespace(reasoning_end_str="!")

        def __init__(self, params):
            self.params = params

        @property
        def grammar(self):
            return self._grammar.result() if isinstance(self._grammar, Future) else self._grammar

        @grammar.setter
        def grammar(self, grammar):
            self._grammar = grammar

    class Request:
        request_id, prompt_token_ids, num_prompt_tokens = "r", (1,), 1

        def __init__(self, params):
            self.sampling_params, self.output_token_ids = params, []
            self.append_output_token_ids = self.output_token_ids.append
            self.structured_output_request = StructuredOutputRequest(params.structured_outputs)

        @classmethod
        def from_engine_core_request(cls, request, block_hasher):
            return cls(request.sampling_params)

    class SamplingParams:
        min_tokens, include_stop_str_in_output = 0, False

        def __init__(self, stops=(), stop=(), max_tokens=None, extra_args=None, **fields):
            defaults = {"disable_any_whitespace": False, "whitespace_pattern": None}
            self.structured_outputs = SimpleNamespace(**dict.fromkeys(KINDS) | defaults | fields)
            self.all_stop_token_ids, self.ignore_eos = set(stops), True
            self.stop, self.max_tokens, self.extra_args = stop, max_tokens, extra_args

        def _validate_structured_outputs(
            self, model_config, structured_outputs_config, tokenizer
        ): ...

    class EngineArgs(SimpleNamespace):
        def create_speculative_config(self):
            return SimpleNamespace(**self.speculative_config)

    class Scheduler(SimpleNamespace):
        def update_draft_token_ids(self, draft_token_ids):
            self.drafts = dict(zip(*draft_token_ids, strict=True))

    class OutputProcessor:
        def __init__(self):
            self.request_states = {}

        def add_request(self, request):
            detokenizer = Detokenizer(tokenizer, request.sampling_params)
            self.request_states[request.request_id] = SimpleNamespace(detokenizer=detokenizer)

    class LLMEngine:
        def __init__(self, vllm_config):
            self.vllm_config, self.output_processor = vllm_config, OutputProcessor()
            self.input_processor = SimpleNamespace(tokenizer=tokenizer)

    class AsyncLLM(LLMEngine):
        async def generate(self, prompt, sampling_params, request_id):
            yield "output"

        @staticmethod
        def _validate_streaming_input_sampling_params(params): ...

    class ChatRequest(pydantic.BaseModel, extra="allow"):
        structured_outputs: Any = None
        tools: list[Tool] | None = None
        tool_choice: str = "auto"
        use_beam_search: bool = False

        def extract_structured_outputs(self):
            return self.structured_outputs

    class OnlineRenderer:
        def __init__(self, vllm_config):
            self.renderer = SimpleNamespace(config=vllm_config, tokenizer=tokenizer)

        async def render_chat(self, request):
            return "prompt"

        render_completion = render_responses = render_chat

    class ToolParser:
        """Writes the tags of one of XGrammar's families, for a request that forces or is strict."""

        def __init__(self, family):
            self.family = family

        def get_structural_tag(self, request):
            tools = [tool.model_dump() for tool in request.tools]
            for tool in tools:
                tool["function"]["strict"] = bool(tool["function"]["strict"])
            return xgrammar.get_model_structural_tag(
                self.family, tools=tools, tool_choice=request.tool_choice, reasoning=False
            )

    unset = "auto" if version < "0.33" else None

    class ParserManager:
        @classmethod
        def get_parser(cls, family, level=unset):
            class Parser:
                tool_parser_cls, tool_parser, tool_strict_level = (
                    ToolParser,
                    ToolParser(family),
                    level,
                )

                def adjust_request(self, request):
                    if request.tool_choice == "required" or self.tool_strict_level != unset:
                        tag = json.dumps(self.tool_parser.get_structural_tag(request).model_dump())
                        request.structured_outputs = StructuredOutputsParams(structural_tag=tag)
                    return request

            return Parser

    requests = ("chat_completion", "ChatCompletion"), ("completion", "Completion")
    return {
        "": {"__version__": version},
        ".exceptions": {"VLLMValidationError": VLLMValidationError},
        ".sampling_params": {
            "SamplingParams": SamplingParams,
            "StructuredOutputsParams": StructuredOutputsParams,
        },
        ".engine.arg_utils": {"EngineArgs": EngineArgs},
        ".v1.core.sched.scheduler": {"Scheduler": Scheduler},
        ".v1.worker.gpu.spec_decode.speculator_config": {
            "register_speculative_method": lambda name, config_cls: None
        },
        ".v1.request": {"Request": Request},
        ".v1.structured_output": {"StructuredOutputManager": StructuredOutputManager},
        ".v1.structured_output.backend_types": {
            "StructuredOutputGrammar": type("StructuredOutputGrammar", (), {}),
        },
        ".reasoning": {"ReasoningParser": SimpleNamespace(reasoning_end_str=None)},
        ".v1.engine.async_llm": {"AsyncLLM": AsyncLLM},
        ".v1.engine.llm_engine": {"LLMEngine": LLMEngine},
        ".v1.engine.output_processor": {"OutputProcessor": OutputProcessor},
        ".v1.engine.detokenizer": {"BaseIncrementalDetokenizer": Detokenizer},
        ".renderers.online_renderer": {"OnlineRenderer": OnlineRenderer},
        ".entrypoints.generate.base.protocol": {"validate_structural_tag_payload": None},
        ".entrypoints.serve.engine.protocol": {"_REMOVED_GUIDED_FIELDS": {"guided_json"}},
        **{
            f".entrypoints.openai.{module}.protocol": {
                f"{name}Request": type(name, (ChatRequest,), {"__module__": __name__})
            }
            for module, name in (*requests, ("responses", "Responses"))
        },
        ".parser.abstract_parser": {
            "_xgrammar_supports": lambda structured_outputs: False,
            "Parser": SimpleNamespace(tool_strict_level=unset),
        },
        ".parser.parser_manager": {"ParserManager": ParserManager},
        ".tool_parsers.abstract_tool_parser": {"ToolParser": ToolParser},
        ".tool_parsers.tool_strict_level": {
            "ToolStrictLevel": SimpleNamespace(FUNCTION="function")
        },
    }
