"""Never worse than stock: every tool parser of this vLLM, with the plugin and without it.

Valid calls are random walks through the tags that stock vLLM writes for strict tools. Whichever of
them XGrammar admits under stock's constraint for a request, ours must admit too.
"""

import ast
import base64
import contextlib
import copy
import json
import random
import re
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import vllm
import xgrammar
from host_models import allowed, marker_tokenizer, scripted
from mistral_common.tokens.tokenizers.base import SpecialTokens
from vllm.config import StructuredOutputsConfig
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.exceptions import VLLMValidationError
from vllm.parser import ParserManager
from vllm.reasoning import ReasoningParserManager
from vllm.sampling_params import SamplingParams
from vllm.tokenizers.mistral import MistralTokenizer
from vllm.tool_parsers import ToolParserManager
from vllm.v1 import structured_output
from vllm.v1.request import Request

from maskwright.decoding import ReasoningMarkers, SequenceState
from maskwright.decoding.reasoning_parsers import PARSERS as KNOWN_MARKERS
from maskwright.integrations.vllm import register
from maskwright.integrations.vllm.compilers import compiler_for
from maskwright.integrations.vllm.validation import constraint_in

PARSERS = ToolParserManager.list_registered()
WALKS = 2
CONFIG = StructuredOutputsConfig()
NAMED = {"type": "function", "function": {"name": "book"}}
ANSWER = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
FORMAT = {"type": "json_schema", "json_schema": {"name": "answer", "schema": ANSWER}}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


FIELDS = {
    "city": {"type": "string"},
    "nights": {"type": "integer"},
    "rooms": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2},
}
TOOLS = {"book": record(**FIELDS), "book_all": {"type": "object", "properties": {}}, "now": None}
VALID = [
    {"book": TOOLS["book"]},
    {"book": record(**dict(reversed(FIELDS.items())))},
    {"book": record(**FIELDS, note={"type": "integer"})},
    {"book_all": TOOLS["book_all"], "now": TOOLS["book_all"]},
]
INVALID = {"book": record(**FIELDS | {"nights": {"type": "string", "enum": ["many"]}})}
SLOPPY = {
    "a": {"type": "object", "properties": {"x": {"type": "float"}}, "required": None},
    "b": {"type": "dict", "properties": []},
    "c": record(x={"$ref": "#/$defs/gone"}, y={"type": "string", "required": True}),
    "d": record(**{"a>b": {"type": "string", "pattern": "(a)\\1"}}) | {"maxProperties": 3},
}
SLOPPY_CALLS = {  # For each, a sound schema whose values it is meant to allow.
    "a": record(x={"type": "integer"}),
    "b": record(),
    "c": record(x={"type": "integer"}, y={"type": "string"}),
    "d": record(**{"a>b": {"type": "string", "enum": ["aa"]}}),
}
AROUND = [
    ("", ""),
    ("Sure.\n\n", ""),
    ("</think>\n\n", ""),
    ("<|python_tag|>", ""),
    ("", "\nDone."),
]
RESPONSE_TEMPLATE = {  # For the parsers that read a model's format from its tokenizer.
    "start_anchor": "<|start|>assistant",
    "fields": {
        "thinking": {"open": "<think>", "close": "</think>"},
        "content": {"open": "<answer>", "close": "</answer>"},
        "tool_calls": {
            "open_pattern": r"<call=(?P<name>\w+)>",
            "close": "</call>",
            "content": "json",
            "repeats": True,
            "transform": {
                "type": "function",
                "function": {"name": "{name}", "arguments": "{content}"},
            },
        },
    },
}
PLAIN_REPLIES = ["Hello.", "", '{"name": "Bob"}', "<think>Hm.</think>No.", '{"ok": true}']


@pytest.fixture(scope="module")
def tokenizer():
    folders = [
        Path(vllm.__file__).parent / name for name in ("parser", "tool_parsers", "reasoning")
    ]
    files = [path for folder in folders for path in folder.rglob("*.py")]
    tokenizer = marker_tokenizer(
        files, "<|python_tag|>", "<|constrain|>", "<|message|>", "<|channel|>"
    )
    tokenizer.response_template = RESPONSE_TEMPLATE
    return tokenizer


class Hosts:
    """The constraints that stock vLLM and the plugin make of a request, and what they admit."""

    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.model = SimpleNamespace(
            model="markers",
            is_diffusion=False,
            skip_tokenizer_init=False,
            runner_type="generate",
            max_model_len=4096,
            get_vocab_size=lambda: len(tokenizer),
            try_get_generation_config=dict,
        )
        self.tokens = cache(self.tokens)
        self.tested = set()

    @cached_property
    def xgrammar(self):
        stops = [self.tokenizer.eos_token_id]
        info = xgrammar.TokenizerInfo.from_huggingface(self.tokenizer, stop_token_ids=stops)
        return xgrammar.GrammarCompiler(info, max_threads=1)

    def parsers(self, name):
        """Stock's parser class, and the plugin's."""
        ours = ParserManager.get_parser(
            tool_parser_name=name, enable_auto_tools=True, is_harmony=name == "openai"
        )
        return ours.__bases__[-1], ours

    def adjusted(self, parser, tools, strict=None, **body):
        functions = [
            {"name": name, "parameters": schema, "strict": strict} for name, schema in tools.items()
        ]
        request = ChatCompletionRequest(
            messages=[{"role": "user", "content": "Hello"}],
            tools=[{"type": "function", "function": one} for one in copy.deepcopy(functions)],
            **copy.deepcopy(body),
        )
        return self.constraint_of(parser, request)

    def constraint_of(self, parser, request):
        return (
            parser(self.tokenizer, request.tools)
            .adjust_request(request)
            .extract_structured_outputs()
        )

    def stock_grammar(self, params):
        if params.structural_tag is not None:
            return self.xgrammar.compile_structural_tag(params.structural_tag)
        text = params.json if isinstance(params.json, str) else json.dumps(params.json)
        return self.xgrammar.compile_json_schema(text)

    def tokens(self, text):
        return [*self.tokenizer.encode(text, add_special_tokens=False), self.tokenizer.eos_token_id]

    def stock_admits(self, params):
        if params is None:
            return lambda text: True
        grammar = self.stock_grammar(params)
        return lambda text: all(
            map(xgrammar.GrammarMatcher(grammar).accept_token, self.tokens(text))
        )

    def we_admit(self, params):
        """Raises vLLM's error for a 400."""
        if params is None:
            return lambda text: True
        SamplingParams(structured_outputs=params)._validate_structured_outputs(
            self.model, CONFIG, self.tokenizer
        )
        compiler = compiler_for(self.model, self.tokenizer)
        compiled = compiler.compile(constraint_in(params, "bounded"))
        return lambda text: SequenceState(compiled.vocabulary, compiled).follow(self.tokens(text))

    def calls(self, stock, tools, choice="required"):
        """Replies that call these tools, as stock vLLM would have a model write them."""
        try:
            params = self.adjusted(
                stock, tools, True, tool_choice=choice, parallel_tool_calls=False
            )
        except VLLMValidationError:
            return []
        if params is None:
            return []
        grammar, rng = self.stock_grammar(params), random.Random(0)
        quoted = re.findall(r'"(?:[^"\\\n]|\\.)+"', str(grammar.grammar))
        literals = sorted({text for one in quoted if (text := unquoted(one))})
        walks = (self.walk(grammar, literals, rng) for _ in range(4 * WALKS))
        calls = list(islice(filter(None, walks), WALKS)) or [hunyuan_call(tools)]
        assert all(map(self.stock_admits(params), calls)), "no walk came to an end"
        return calls

    def walk(self, grammar, literals, rng):
        """Where text is free, it writes one letter and then whatever ends that text."""
        matcher, text = xgrammar.GrammarMatcher(grammar), ""
        mask = xgrammar.allocate_token_bitmask(1, len(self.tokenizer))
        closers = ['"', *literals, *(one for one in self.tokenizer.added_tokens_encoder)]
        for _ in range(400):
            matcher.fill_next_token_bitmask(mask)
            bits = np.unpackbits(mask.numpy().view(np.uint8), bitorder="little")
            allowed = np.flatnonzero(bits[: len(self.tokenizer)]).tolist()
            if self.tokenizer.eos_token_id in allowed:
                return text
            if len(allowed) > 100:
                step = "x" if not text.endswith("x") else way_out(matcher, closers, rng)
            else:
                step = matcher.find_jump_forward_string()
                if not step:
                    steps = [self.tokenizer.decode([token]) for token in allowed]
                    steps = [one for one in steps if one.strip(" \t\r\n\ufffd")] or steps
                    step = rng.choice([one for one in steps if len(one) == 1] or steps)
            if step is None or not all(map(matcher.accept_token, self.tokens(step)[:-1])):
                return None
            text += step
        return None


def hunyuan_call(tools):
    """In Hunyuan 4's tag a value is free text that no marker ends, so a walk cannot leave it."""
    name, schema = next(iter(tools.items()))
    values = {"string": "x", "integer": "1", "array": "[]"}
    arguments = "".join(
        f"<arg_key>{key}</arg_key><arg_value>{values[field['type']]}</arg_value>"
        for key, field in schema["properties"].items()
    )
    return f"<tool_calls><tool_call>{name}{arguments}</tool_call></tool_calls>"


def way_out(matcher, closers, rng):
    """A text after which `matcher` no longer takes just anything."""
    for closer in rng.sample(closers, len(closers)):
        probe = matcher.fork()
        if probe.accept_string(closer) and not probe.accept_string("~ ~"):
            return closer
    return None


def unquoted(literal):
    """The text of a string in XGrammar's EBNF."""
    with contextlib.suppress(SyntaxError):
        return ast.literal_eval(literal)


@pytest.fixture(scope="module")
def hosts(tokenizer):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MASKWRIGHT_VLLM", "1")
        register()
    return Hosts(tokenizer)


@pytest.fixture(params=PARSERS)
def parsers(request, hosts):
    if request.param == "ergo":
        pytest.skip("this parser needs its own model's tokens")
    stock, ours = hosts.parsers(request.param)
    hosts.adjusted(stock, TOOLS)  # Raises if the parser does not find its tokens.
    return stock, ours


SHAPES = [
    {"tool_choice": choice, "strict": strict}
    for choice in ("auto", "required", NAMED, "none")
    for strict in (None, True)
] + [
    {"tool_choice": "auto", "parallel_tool_calls": False},
    {"tool_choice": "auto", "response_format": FORMAT},
    {"tool_choice": "auto", "response_format": FORMAT, "strict": True},
]


def test_a_valid_reply_that_stock_admits_is_admitted(hosts, parsers):
    stock, ours = parsers
    calls = [call for tools in VALID for call in hosts.calls(stock, tools)]
    calls += hosts.calls(stock, VALID[0], NAMED)
    replies = [before + call + after for call in calls for before, after in AROUND] + PLAIN_REPLIES
    barred = []
    for shape in SHAPES:
        try:
            theirs = hosts.adjusted(stock, TOOLS, **shape)
            stock_admits = hosts.stock_admits(theirs)
        except (RuntimeError, ValueError, VLLMValidationError):
            continue  # Stock refuses this request.
        our = hosts.adjusted(ours, TOOLS, **shape)
        if (case := repr((theirs, our, calls))) in hosts.tested:  # Many parsers share a format.
            continue
        hosts.tested.add(case)
        we_admit = hosts.we_admit(our)
        barred += [(shape, text) for text in replies if not we_admit(text) and stock_admits(text)]
    assert not barred, "\n".join(map(repr, barred[:6]))


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_sloppy_tool_that_stock_serves_is_served_and_can_be_called(hosts, parsers, choice):
    stock, ours = parsers
    for name, schema in SLOPPY.items():
        try:
            stock_admits = hosts.stock_admits(
                hosts.adjusted(stock, {name: schema}, tool_choice=choice)
            )
        except (RuntimeError, ValueError, TypeError, AttributeError, VLLMValidationError):
            continue
        we_admit = hosts.we_admit(hosts.adjusted(ours, {name: schema}, tool_choice=choice))
        calls = hosts.calls(stock, {name: SLOPPY_CALLS[name]})
        assert [call for call in calls if stock_admits(call) and not we_admit(call)] == []


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize(
    "name",
    ["hermes", "llama3_json", "qwen3_coder", "kimi_k2", "deepseek_v32", "glm47", "minimax_m2"],
)
def test_arguments_fit_their_schema_without_strict(hosts, name, choice):
    stock, ours = hosts.parsers(name)
    valid, invalid = hosts.calls(stock, VALID[0]), hosts.calls(stock, INVALID)
    we_admit = hosts.we_admit(hosts.adjusted(ours, TOOLS, tool_choice=choice))
    assert valid and all(map(we_admit, valid))
    assert invalid and not any(map(we_admit, invalid))


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("hermes", '<tool_call>\n{"name": "now"}\n</tool_call>'),
        ("hermes", '<tool_call>{"name":"now","arguments":{}}</tool_call>'),
        ("hermes", '<tool_call>\n{"arguments": {}, "name": "now"}\n</tool_call>'),
        ("llama3_json", '<|python_tag|>{"name": "now", "arguments": {}}; {"name": "book_all"}'),
        ("qwen3_coder", "Hm.</think>\n<tool_call>\n<function=now>\n</function>\n</tool_call>"),
        ("qwen3_coder", "<tool_call>\n<function=book_all>\n</function>\n</tool_call>"),
    ],
)
def test_other_spellings_of_a_call_stay_open(hosts, name, reply):
    assert hosts.we_admit(hosts.adjusted(hosts.parsers(name)[1], TOOLS))(reply)


def test_gpt_oss_can_call_its_built_in_tools(hosts):
    stock, ours = hosts.parsers("openai")
    reply = '<|channel|>analysis to=browser.search <|constrain|>json<|message|>{"query": "a"}'
    for parser, admits in ((stock, hosts.stock_admits), (ours, hosts.we_admit)):
        tools = [{"type": "web_search_preview"}]
        request = ResponsesRequest(input="Hello", tools=tools)
        request.tool_choice = "required"
        params = hosts.constraint_of(parser, request)
        assert params is not None and admits(params)(reply)


@pytest.mark.parametrize("shape", SHAPES, ids=range(len(SHAPES)))
def test_mistrals_own_grammars_are_served(hosts, tmp_path, shape):
    """With a Tekken tokenizer from version 11, its parser writes Lark in place of a tag."""
    special = [token.value for token in SpecialTokens]
    vocab = [
        {"rank": at, "token_bytes": base64.b64encode(bytes([at])).decode(), "token_str": None}
        for at in range(256)
    ]
    config = {"pattern": r"\S+|\s", "version": "v13", "num_vocab_tokens": 256}
    config |= {"default_vocab_size": 256 + len(special), "default_num_special_tokens": len(special)}
    tokens = [
        {"rank": at, "token_str": text, "is_control": True} for at, text in enumerate(special)
    ]
    file = {"config": config, "vocab": vocab, "special_tokens": tokens}
    (tmp_path / "tekken.json").write_text(json.dumps(file))
    mistral = Hosts(MistralTokenizer.from_pretrained(tmp_path))

    def spelled(text):
        ids = []
        for part in re.split(r"(\[[A-Z_]+\])", text):
            is_special = part in special
            ids += (
                [special.index(part)] if is_special else [len(special) + at for at in part.encode()]
            )
        return [*ids, special.index("</s>")]

    mistral.tokens = spelled
    params = mistral.adjusted(hosts.parsers("mistral")[1], TOOLS, **shape)
    assert params.grammar is not None
    we_admit = mistral.we_admit(params)
    call = '[TOOL_CALLS]book[ARGS]{"city": "Oslo", "nights": 2, "rooms": []}'
    assert we_admit("Hello." if shape["tool_choice"] == "none" else call)


@pytest.mark.parametrize("reasons", [True, False])
@pytest.mark.parametrize("name", ReasoningParserManager.list_registered())
def test_a_reply_that_stops_has_a_valid_answer_under_every_reasoning_parser(
    hosts, monkeypatch, name, reasons
):
    """The model tries to end its turn at every step. vLLM's own parser then reads its reply."""
    tokenizer, thinking = hosts.tokenizer, {"thinking": True, "enable_thinking": True}
    if name in ("ergo", "hunyuan_a13b", "olmo3", "openai_gptoss"):
        pytest.skip("this parser needs its own model's tokens")
    fields = RESPONSE_TEMPLATE["fields"] | {"content": {"close": "</answer>"}}
    monkeypatch.setattr(tokenizer, "response_template", RESPONSE_TEMPLATE | {"fields": fields})
    monkeypatch.setattr(structured_output, "cached_tokenizer_from_config", lambda **_: tokenizer)
    config = SimpleNamespace(
        model_config=hosts.model,
        structured_outputs_config=StructuredOutputsConfig(reasoning_parser=name),
        parallel_config=SimpleNamespace(distributed_executor_backend="external_launcher"),
        scheduler_config=SimpleNamespace(max_num_seqs=1),
        speculative_config=None,
        num_speculative_tokens=0,
    )
    manager = structured_output.StructuredOutputManager(config)
    chat = ChatCompletionRequest(messages=[], response_format=FORMAT, chat_template_kwargs=thinking)
    parser_class = ParserManager.get_parser(
        reasoning_parser_name=name, is_harmony=name == "openai_gptoss"
    )
    parser = parser_class(tokenizer, None, chat_template_kwargs=thinking)
    chat, prompt = parser.adjust_request(chat), hosts.tokens("Hello")[:-1]
    params = chat.to_sampling_params(200, {})
    params._validate_structured_outputs(hosts.model, CONFIG, tokenizer)
    request = Request(
        "r", prompt, params, None, reasoning_parser_kwargs={"chat_template_kwargs": thinking}
    )
    request.structured_output_request.reasoning_ended = chat._grammar_from_parser or None
    manager.grammar_init(request)

    own = parser.reasoning_parser
    markers = ReasoningMarkers.named(name) if name in KNOWN_MARKERS else None
    start, end = (
        (markers.start, markers.end)
        if markers
        else (own.reasoning_start_str, own.reasoning_end_str)
    )
    text = (f"{start}Hm{end}" if reasons else "Sure") + '{"ok": true}'
    sample, output = scripted(hosts.tokens(text), tokenizer.eos_token_id), []
    while len(output) < 200 and tokenizer.eos_token_id not in output:
        output.append(sample(allowed(manager.grammar_bitmask({"r": request}, ["r"], {})[0])))
        request.append_output_token_ids(output[-1])
        assert manager.accept_tokens(request, output[-1:])
    assert len(output) < 200 or not reasons, tokenizer.decode(output)
    if len(output) < 200:
        reply = tokenizer.decode(output[:-1], skip_special_tokens=False)
        _, content, _ = parser.parse(reply, chat, model_output_token_ids=output)
        if name == "minimax_m2_append_think":  # It is meant to leave the reasoning in.
            content = content.partition(end)[2]
        assert json.loads(content) in ({"ok": True}, {"ok": False}), reply
