"""The neutral request: what a client asks for, whichever wire format it came in.

A wire's reader makes one, and `Service` turns it into requests to the engine. Nothing here depends
on the model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from maskwright.constraints import Constraint, ExtraKeys, KeyOrder
from maskwright.tools import Tool

Json = dict[str, Any]

DEFAULT_MAX_TOOL_CALLS = 64


@dataclass(frozen=True, kw_only=True)
class Structure:
    """What a request asks of its output's form."""

    constraint: Constraint | None
    param: str
    """The field that the constraint came from."""
    whitespace: str
    key_order: KeyOrder
    extra_keys: ExtraKeys
    backend: str | None
    finish_within_budget: bool
    describe: bool | None
    """Whether the prompt shows the constraint. None leaves that to the server's setting."""
    description: str | None
    """The text that would show it. It is made with the constraint, since that can take a while."""
    source: str | None
    """The text that quotes are taken from and calibration blanks, if not the last message."""
    score: bool
    calibrate: bool
    extraction: Json | None
    """The options for `Model.extractor`, if the schema is to be filled from the user's text."""


@dataclass(frozen=True)
class OfferedTool:
    """A tool, and where the body has its parts, so that an error can point at them."""

    tool: Tool
    place: str
    """The JSON pointer of the object that has its name."""
    input_key: str = "parameters"
    """The path from there to its schema or its grammar."""
    is_deferred: bool = False
    """Whether it has `defer_loading`: the model is to see it only once a search has found it."""


@dataclass(frozen=True, kw_only=True)
class ToolChoice:
    """Which calls a reply may have."""

    mode: Literal["none", "auto", "required", "named"] = "auto"
    names: Sequence[str] | None = None
    """The one tool of the mode "named", or else the allowed ones. None allows all."""
    parallel: bool = True
    max_calls: int = DEFAULT_MAX_TOOL_CALLS


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """Messages for the chat template, and the tools on offer."""

    messages: Sequence[Json]
    """In the shape of OpenAI's chat messages, with text as their content."""
    tools: Sequence[OfferedTool] = ()
    tool_choice: ToolChoice = ToolChoice()
    documents: Sequence[Json] = ()
    template_variables: Mapping[str, Any] = field(default_factory=dict)
    add_generation_prompt: bool | None = None
    continue_final_message: bool = False
    thinking: bool | None = None
    """Sets the chat template's switch for reasoning. None leaves the model's default."""
    reasoning_effort: str | None = None


@dataclass(frozen=True)
class RawPrompts:
    """Texts or token ids, which go to the model as they stand."""

    prompts: Sequence[str | list[int]]
    add_special_tokens: bool = True


@dataclass(frozen=True)
class Question:
    """A question whose answer is one of some labels, each of which is scored."""

    wording: str
    """What the model reads after the text: the question, and its labels."""
    labels: Sequence[str]


@dataclass(frozen=True)
class Questions:
    """Questions about the text of a conversation's last message. Each has one output."""

    about: Conversation
    questions: Sequence[Question]


@dataclass(frozen=True, kw_only=True)
class NeutralRequest:
    """One HTTP request. Prompt `p` has the outputs from `p * n` on."""

    input: Conversation | RawPrompts | Questions
    structure: Structure
    sampling: Mapping[str, Any]
    """The fields of `SamplingParams` that the client gave. The model's defaults fill the rest."""
    prompt_only: bool = False
    """Whether the client wants no output, as when it only scores its prompt."""
    include_reasoning: bool = True
    cache_salt: str | None = None
    field_names: Mapping[str, str] = field(default_factory=dict)
    """The wire's own name for a field that the engine may name in an error."""
    warnings: Sequence[str] = ()
    """One for each thing that the client sent, and that has no effect."""


def call_in_history(id: str | None, name: str, arguments: Any) -> Json:
    """An entry of a message's `tool_calls`. The arguments are data, or JSON text in any state."""
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return call if id is None else {"id": id} | call


def result_in_history(call_id: str | None, content: str) -> Json:
    """The message that holds a call's result."""
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def tools_found(names: Sequence[str]) -> str:
    """What the model reads as the result of a search for tools."""
    return f"You can now call: {', '.join(names)}" if names else "No tools were found."
