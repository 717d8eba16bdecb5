"""Each family's reasoning markers, by the name of its reasoning parser in vLLM.

An entry holds the arguments of `ReasoningMarkers`. Parsers that have no fixed markers, such as
`hf`, are left out: `maskwright.tools.detect_reasoning` reads those from the chat template.
"""

_Markers = tuple[str, str, tuple[str, ...], str]


def _pair(start: str, end: str, *call_starts: str) -> _Markers:
    return start, end, call_starts, ""


_THINK = ("<think>", "</think>")
_HARMONY_NEXT = "<|end|><|start|>assistant"
_HARMONY_FINAL = "<|channel|>final<|message|>"
_MUSE_FINAL = " to=user<|message|>"

_FAMILIES: dict[str, _Markers] = {
    "deepseek_r1 deepseek_v3 ernie45 holo2 hy_v3 hy_v4 olmo3 poolside_v1 step3 step5": _pair(
        *_THINK
    ),
    "qwen3 glm45 glm47 granite_thinking_parser ling3 mimo minicpmv nemotron_v3 ripple step3p5": (
        _pair(*_THINK, "<tool_call>")
    ),
    "zaya": _pair(*_THINK, "<zyphra_tool_call>"),
    "cohere_command3 cohere_command4": _pair("<|START_THINKING|>", "<|END_THINKING|>"),
    "deepseek_v4": _pair(*_THINK, "<｜DSML｜tool_calls>"),
    "deepseek_v41": _pair(*_THINK, "<｜DSML｜ calls>"),
    "gemma4": _pair("<|channel>thought\n", "<channel|>", "<|tool_call>"),
    "granite": _pair("Here is my thought process:", "Here is my response:"),
    "hunyuan_a13b": _pair("<think>", "</think>\n<answer>"),
    "inkling": (
        "<|content_thinking|>",
        "<|end_message|><|message_model|><|content_text|>",
        ("<|end_message|><|message_model|>",),
        "<|content_text|>",
    ),
    "k2_horizon": _pair("<ifm|think>", "</ifm|think>", "<ifm|tool_calls>"),
    "kimi_k2": _pair(*_THINK, "<|tool_calls_section_begin|>"),
    "kimi_k3": _pair("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    "minimax_m2 minimax_m2_append_think": _pair(*_THINK, "<minimax:tool_call>"),
    "minimax_m3": _pair("<mm:think>", "</mm:think>"),
    "mistral": _pair("[THINK]", "[/THINK]", "[TOOL_CALLS]"),
    "muse muse_glimmer musespark musespark1x": (
        "to=self<|message|>",
        f"<|eom|><|start|>assistant{_MUSE_FINAL}",
        ("<|eom|><|start|>assistant to=",),
        _MUSE_FINAL.lstrip(),
    ),
    "openai_gptoss": (
        "<|channel|>analysis<|message|>",
        _HARMONY_NEXT + _HARMONY_FINAL,
        tuple(
            _HARMONY_NEXT + call
            for call in ("<|channel|>commentary", "<|channel|>analysis to=", " to=")
        ),
        _HARMONY_FINAL,
    ),
    "plamo3": _pair("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
    "seed_oss": _pair("<seed:think>", "</seed:think>", "<seed:tool_call>"),
}

PARSERS = {name: markers for names, markers in _FAMILIES.items() for name in names.split()}
