"""The formats by name, which are the names of vLLM's tool parsers.

These serve where a chat template is missing or never writes a call. They also hold the spellings
that a family's models use but its template does not show.
"""

from dataclasses import replace

from maskwright.languages.tags.styles import CDATA, PYTHON_WORDS, STYLES, Style
from maskwright.tools.formats import ToolFormat
from maskwright.vocabulary import Vocabulary

_NAME, _ARGUMENTS = '{"name": "', '", "arguments": '


def _calls(
    trigger: str,
    begin: str,
    middle: str,
    end: str,
    style: Style = STYLES["json"],
    *,
    opening: str = "",
    separator: str = "",
    closing: str = "",
) -> ToolFormat:
    """A format in which each call has the same `begin`, and the run an `opening` before it."""
    return ToolFormat(
        triggers=(trigger,),
        starts=(opening + begin,),
        middles=(middle,),
        style=style,
        ends=(end,),
        joints=(separator + begin,),
        closings=(closing,),
    )


def _tagged_json(tag: str, end: str, space: str = "\n") -> ToolFormat:
    return _calls(tag, tag + space + _NAME, _ARGUMENTS, "}" + space + end, separator="\n")


def _json_list(tag: str, end: str = "") -> ToolFormat:
    return _calls(tag, _NAME, _ARGUMENTS, "}", opening=tag + "[", separator=", ", closing="]" + end)


def _python_list(tag: str, end: str) -> ToolFormat:
    style = STYLES["python"]
    return _calls(tag, "", "(", ")", style, opening=tag + "[", separator=", ", closing="]" + end)


def _functions(tag: str, style: Style = STYLES["qwen_xml"], space: str = "\n") -> ToolFormat:
    begin, end = f"<{tag}>{space}<function=", f"</function>{space}</{tag}>"
    return _calls(f"<{tag}>", begin, ">" + space, end, style, separator=space)


def _invocations(tag: str, invoke: str, style: Style, mark: str = "") -> ToolFormat:
    block = f"{mark}<{tag}>"
    begin, end = f'{mark}<{invoke} name="', f"{mark}</{invoke}>"
    closing, middle = f"\n{mark}</{tag}>", '">' + style.spacing
    return _calls(
        block, begin, middle, end, style, opening=block + "\n", separator="\n", closing=closing
    )


def _arg_keys(prefix: str = "") -> Style:
    key = f"<{prefix}arg_key>{{key}}</{prefix}arg_key>{{gap}}<{prefix}arg_value>"
    return Style(key=key, end=f"</{prefix}arg_value>")


def _hunyuan(separator: str) -> ToolFormat:
    return _calls(
        "<tool_calls>",
        "<tool_call>",
        separator,
        "</tool_call>",
        _arg_keys(),
        opening="<tool_calls>{gap}",
        separator="{gap}",
        closing="{gap}</tool_calls>",
    )


def _section(
    section: str, call: str, begin: str, middle: str, end: str = "", style: Style = STYLES["json"]
) -> ToolFormat:
    """A format whose markers come in pairs. `section` and `call` have a % for "begin" or "end"."""
    opening, closing = section.replace("%", "begin"), section.replace("%", "end")
    begin, end = call.replace("%", "begin") + begin, end + call.replace("%", "end")
    return _calls(
        opening, begin, middle, end, style, opening=opening, separator="{gap}", closing=closing
    )


def _deepseek(begin: str, middle: str, end: str = "") -> ToolFormat:
    return _section("<｜tool▁calls▁%｜>", "<｜tool▁call▁%｜>", begin, middle, end)


def _dsml(space: str, tag: str, style: str) -> ToolFormat:
    return _invocations(f"｜DSML｜{space}{tag}", f"｜DSML｜{space}invoke", STYLES[style])


def _cohere(text: str) -> ToolFormat:
    begin = '{"tool_call_id": "{id}", "tool_name": "'
    calls = _calls(
        "<|START_ACTION|>",
        begin,
        '", "parameters": ',
        "}",
        opening="<|START_ACTION|>[{gap}",
        separator=",{gap}",
        closing="{gap}]<|END_ACTION|>",
    )
    return replace(calls, text_starts=(f"<|START_{text}|>",), text_ends=(f"<|END_{text}|>",))


def _parameters(prefix: str) -> Style:
    return Style(
        key=f'<{prefix}parameter name="{{key}}">', end=f"</{prefix}parameter>", spacing="\n"
    )


def _gemma(tag: str, end: str, quote: str) -> ToolFormat:
    style = replace(STYLES["gemma"], quotes=(quote,))
    return replace(_calls(tag, tag + "call:", "", end, style), sorts_keys=True)


def _llama(tag: str) -> ToolFormat:
    """Bare JSON, which the tag may precede."""
    begins = (_NAME, '{"type": "function", "name": "')  # Meta's encoder writes the second.
    return ToolFormat(
        triggers=('{"name":', '{"type": "function", "name":', tag),
        starts=tuple(lead + begin for lead in ("", tag) for begin in begins),
        middles=('", "parameters": ',),
        ends=("}",),
        joints=("; " + _NAME,),
    )


_MISTRAL = replace(
    _json_list("[TOOL_CALLS]"),
    starts=("[TOOL_CALLS][" + _NAME, "[TOOL_CALLS] [" + _NAME),  # SentencePiece adds the space.
    ends=("}", ', "id": "{id}"}'),
    id_prefix="",
    id_length=9,
)
MISTRAL_V11 = replace(
    _calls("[TOOL_CALLS]", "[TOOL_CALLS]", "[ARGS]", ""),
    name="mistral",
    middles=("[ARGS]", "[CALL_ID]{id}[ARGS]"),
    id_prefix="",
    id_length=9,
)

_NEXT = "<|start|>assistant"
_CHANNELS = ("<|channel|>commentary", "<|channel|>analysis")  # gpt-oss calls on either.
_RECIPIENTS = tuple(f"{channel} to=functions." for channel in ("", *_CHANNELS))
_HARMONY = ToolFormat(
    triggers=(f"<|end|>{_NEXT}",),
    starts=tuple(f"<|end|>{_NEXT}{start}" for start in _RECIPIENTS),
    first_starts=_RECIPIENTS,
    middles=tuple(
        f"{channel}{kind}<|message|>"
        for channel in (*_CHANNELS, "")
        for kind in (" json", " <|constrain|>json", "<|constrain|>json", "")
    ),
    preambles=(f"<|end|>{_NEXT}",),
    text_starts=("<|channel|>final<|message|>", "<|channel|>commentary<|message|>"),
    text_ends=("<|return|>", "<|end|>"),
    turn_ends=("<|call|>",),
)
_MUSE_INVOKE = '<|message|><atem:function_calls>\n<atem:invoke name="{name}">\n'
_MUSE = ToolFormat(
    triggers=(f"<|eom|>{_NEXT}",),
    starts=(f"<|eom|>{_NEXT} to=",),
    first_starts=(" to=",),
    middles=(_MUSE_INVOKE,),
    style=_parameters("atem:"),
    ends=("</atem:invoke>\n</atem:function_calls>",),
    joints=(f"<|eom|>{_NEXT} to=",),
    preambles=(f"<|eom|>{_NEXT}",),
    text_starts=(" to=user<|message|>", " to=commentary<|message|>"),
)
_INKLING_NEXT = "<|end_message|><|message_model|>"
_INKLING = ToolFormat(
    triggers=(_INKLING_NEXT,),
    starts=(_INKLING_NEXT,),
    first_starts=("<|message_model|>", ""),
    middles=('<|content_invoke_tool_json|>{"name":"{name}","args":',),
    ends=("}<|end_message|>",),
    joints=("<|message_model|>",),
    preambles=("<|end_message|>",),
    text_starts=("<|message_model|><|content_text|>", "<|content_text|>", ""),
    text_ends=("<|end_message|>",),
    sorts_keys=True,
)
_K3_RESPONSE_END, _K3_END = "<|close|>response<|sep|>", "<|close|>message<|sep|>"
_KIMI_K3 = replace(
    _calls(
        _K3_RESPONSE_END + "<|open|>",
        '<|open|>call tool="',
        '" index="{index}"<|sep|>',
        "<|close|>call<|sep|>",
        STYLES["kimi_k3_xml"],
        opening=_K3_RESPONSE_END + "<|open|>tools<|sep|>",
        closing="<|close|>tools<|sep|>",
    ),
    preambles=("<|open|>response<|sep|>",),
    text_ends=(_K3_RESPONSE_END + _K3_END,),
    turn_ends=(_K3_END,),
    sorts_keys=True,
)
_PYTHONIC = replace(_python_list("", ""), triggers=(), starts=(), first_starts=("[",))
_PLAMO = "<|plamo:%_tool_{}:plamo|>".format
_PLAMO_ARGUMENTS = "<|plamo:begin_tool_arguments:plamo|><|plamo:constrain|>json<|plamo:msg|>"
_UNPADDED = replace(STYLES["qwen_xml"], padding="")

_FAMILIES = {
    "hermes qwen3_json granite4 ernie45 ripple": _tagged_json("<tool_call>", "</tool_call>"),
    "longcat": _tagged_json("<longcat_tool_call>", "</longcat_tool_call>"),
    "granite-20b-fc": _calls(
        "<function_call>", "<function_call> " + _NAME, _ARGUMENTS, "}", separator="\n"
    ),
    "gigachat3": replace(_tagged_json("<|function_call|>", "", ""), joints=()),
    "internlm": ToolFormat(
        triggers=("<|action_start|>",),
        starts=("<|action_start|><|plugin|>{gap}" + _NAME,),
        middles=('", "parameters": ', _ARGUMENTS),
        ends=("}{gap}<|action_end|>",),
    ),
    "llama3_json": _llama("<|python_tag|>"),
    "llama4_json": replace(
        _llama("<|python_end|>"), closings=("", "<|python_end|>"), preambles=("<|python_start|>",)
    ),
    "mistral": _MISTRAL,
    "granite": _json_list("<|tool_call|>"),
    "phi4_mini_json": replace(_json_list("functools"), triggers=("functools[",)),
    "jamba hunyuan_a13b": replace(
        _json_list("<tool_calls>"),
        starts=("<tool_calls>{gap}[{gap}" + _NAME,),
        joints=(",{gap}" + _NAME,),
        closings=("{gap}]{gap}</tool_calls>",),
    ),
    "xlam": replace(_json_list(""), triggers=("[" + _NAME[:-2],)),
    "apertus": _calls(
        "<|tools_prefix|>",
        '{"',
        '": ',
        "}",
        opening="<|tools_prefix|>[",
        separator=", ",
        closing="]<|tools_suffix|>",
    ),
    "cohere_command3": _cohere("RESPONSE"),
    "cohere_command4": _cohere("TEXT"),
    "cohere_xml": _calls(
        "<cofl:tool_calls>",
        '<cofl:tool_call id="{index}" name="',
        '">',
        "</cofl:tool_call>",
        STYLES["cohere_xml"],
        opening="<cofl:tool_calls>",
        closing="</cofl:tool_calls>",
    ),
    "openai harmony": _HARMONY,
    "muse muse_glimmer musespark musespark1x": _MUSE,
    "inkling": _INKLING,
    "kimi_k2": replace(
        _section(
            "<|tool_calls_section_%|>",
            "<|tool_call_%|>",
            "functions.",
            ":{index}<|tool_call_argument_begin|>",
        ),
        id_prefix="functions.{name}:",
        id_length=0,
    ),
    "kimi_k3": _KIMI_K3,
    "plamo3": _section(
        _PLAMO("requests"),
        _PLAMO("request"),
        _PLAMO("name").replace("%", "begin"),
        _PLAMO("name").replace("%", "end") + _PLAMO_ARGUMENTS,
        _PLAMO("arguments").replace("%", "end"),
    ),
    "deepseek_v3": _deepseek("function<｜tool▁sep｜>", "\n```json\n", "\n```"),
    "deepseek_v31": _deepseek("", "<｜tool▁sep｜>"),
    "deepseek_v32": _dsml("", "function_calls", "deepseek_xml"),
    "deepseek_v4": _dsml("", "tool_calls", "deepseek_xml"),
    "deepseek_v41": _dsml(" ", "calls", "deepseek_v4_1_xml"),
    "qwen3_xml qwen3_coder granite_toolcall_parser step3p5 step5": _functions("tool_call"),
    "zaya zaya_xml": _functions("zyphra_tool_call"),
    "seed_oss": _functions("seed:tool_call", replace(_UNPADDED, nested="python")),
    "mimo": _functions("tool_call", replace(_UNPADDED, spacing=""), ""),
    "minimax_m2": _invocations("minimax:tool_call", "invoke", STYLES["minimax_xml"]),
    "minimax_m3": _invocations("tool_call", "invoke", STYLES["minimax_m3_xml"], "]<]minimax[>["),
    "dots": _invocations("dots_function_call", "invoke", STYLES["minimax_xml"]),
    "step3": _section(
        "<｜tool_calls_%｜>",
        "<｜tool_call_%｜>",
        'function<｜tool_sep｜><steptml:invoke name="',
        '">',
        "</steptml:invoke>",
        _parameters("steptml:"),
    ),
    "minicpm5": _calls(
        '<function name="',
        '<function name="',
        '">',
        "</function>",
        Style(
            key='<param name="{key}">',
            end="</param>",
            wrapper=CDATA,
            words=PYTHON_WORDS,
            nested="python",
        ),
        separator="{gap}",
    ),
    "glm45 glm47 ling3 poolside_v1": _calls(
        "<tool_call>", "<tool_call>", "", "</tool_call>", _arg_keys(), separator="{gap}"
    ),
    "hy_v3": _hunyuan("<tool_sep>"),
    "hy_v4": _hunyuan(""),
    "k2_horizon": _calls(
        "<ifm|tool_calls>",
        "\n<ifm|tool_call>",
        "\n",
        "</ifm|tool_call>",
        _arg_keys("ifm|"),
        opening="<ifm|tool_calls>",
        closing="\n</ifm|tool_calls>",
    ),
    "gemma4": _gemma("<|tool_call>", "<tool_call|>", '<|"|>'),
    "functiongemma": _gemma("<start_function_call>", "<end_function_call>", "<escape>"),
    "pythonic": _PYTHONIC,
    "llama4_pythonic": replace(
        _python_list("<|python_start|>", ""), first_starts=("[",), closings=("]", "]<|python_end|>")
    ),
    "lfm2": replace(
        _python_list("<|tool_call_start|>", "<|tool_call_end|>"),
        style=replace(STYLES["python"], loose_quotes=True),
    ),
    "olmo3": replace(
        _python_list("<function_calls>", ""),
        starts=("<function_calls>",),
        joints=("\n",),
        closings=("</function_calls>",),
    ),
}

FORMATS = {
    name: replace(format, name=name)
    for names, format in _FAMILIES.items()
    for name in names.split()
}

_FROM_TEMPLATE = ("hf", "beam")
"""vLLM's parsers that have no format of their own, and read the model's."""


def format_names() -> list[str]:
    """The names that `format_named` takes."""
    return sorted(FORMATS)


def format_named(name: str, vocabulary: Vocabulary | None = None) -> ToolFormat:
    """The format of that name, in the spelling of the model that has this vocabulary."""
    if name in _FROM_TEMPLATE:
        raise ValueError(f'"{name}" has no fixed tool format: leave it out to detect the format')
    if name not in FORMATS:
        raise ValueError(f'unknown tool format "{name}" (known: {", ".join(format_names())})')
    # Mistral changed its spelling with version 11 of its tokenizer, which adds this token.
    if name == "mistral" and has_special_token(vocabulary, "[ARGS]"):
        return MISTRAL_V11
    return FORMATS[name]


def has_special_token(vocabulary: Vocabulary | None, spelling: str) -> bool:
    """Whether there is a vocabulary, and it has that special token."""
    special = vocabulary.special_token_ids if vocabulary is not None else ()
    return vocabulary is not None and any(
        vocabulary.tokens[token] == spelling.encode() for token in special
    )
