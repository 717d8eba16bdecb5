"""Reads a body of `/v1/chat/completions`, as OpenAI and vLLM define it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from maskwright.server.errors import ApiError
from maskwright.server.request import Conversation, Json, NeutralRequest, Structure, call_in_history
from maskwright.server.wires.bodies import ConversationBody, Effort
from maskwright.server.wires.choices import ChoicesBody
from maskwright.server.wires.decoding import Fields
from maskwright.server.wires.openai_input import read_tool, read_tool_choice, text_of_parts

_Text = Annotated[str, BeforeValidator(text_of_parts)]


class CalledFunction(Fields):
    name: str
    arguments: Any = "{}"


class CalledCustom(Fields):
    name: str
    input: str = ""


class EarlierCall(Fields):
    id: str | None = None
    function: CalledFunction | None = None
    custom: CalledCustom | None = None

    def neutral(self, place: str) -> Json:
        if self.function is not None:
            return call_in_history(self.id, self.function.name, self.function.arguments)
        if self.custom is not None:
            return call_in_history(self.id, self.custom.name, {"input": self.custom.input})
        raise ApiError(f'{place}: a call needs "function" or "custom"', place)


class Message(Fields):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: _Text = ""
    refusal: str = ""
    name: str | None = None
    reasoning: _Text = ""
    reasoning_content: _Text = ""
    tool_calls: list[EarlierCall] = Field(default=[])
    tool_call_id: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_thinking_apart(cls, data: Any) -> Any:
        """Moves thinking parts from the content to `reasoning`."""
        if not isinstance(data, dict) or not isinstance(data.get("content"), list):
            return data
        thoughts, others = [], []
        for part in data["content"]:
            match part:
                case {"type": "thinking" | "reasoning" | "redacted_thinking" as kind}:
                    thought = part.get(kind) or part.get("text") or []
                    thoughts += thought if isinstance(thought, list) else [thought]
                case _:
                    others.append(part)
        return data | {"content": others, "reasoning": data.get("reasoning") or thoughts}

    def neutral(self, place: str) -> Json:
        calls = [call.neutral(f"{place}.tool_calls.{i}") for i, call in enumerate(self.tool_calls)]
        optional = {
            "name": self.name,
            "reasoning": self.reasoning or self.reasoning_content,
            "tool_calls": calls,
            "tool_call_id": self.tool_call_id,
        }
        message = {
            "role": self.role,
            "content": "\n".join(filter(None, (self.content, self.refusal))),
        }
        return message | {key: value for key, value in optional.items() if value}


class ChatBody(ChoicesBody, ConversationBody):
    messages: list[Message] = Field(min_length=1)
    tool_choice: Any = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Effort | None = None
    logprobs: bool = False
    top_logprobs: int = Field(default=0, ge=0, le=20)
    add_generation_prompt: bool | None = None
    continue_final_message: bool = False


def read_chat(body: ChatBody, structure: Structure) -> NeutralRequest:
    """Raises `ApiError` for fields that do not go together."""
    if body.top_logprobs and not body.logprobs:
        raise ApiError("top_logprobs needs logprobs to be true", "top_logprobs")
    if body.prompt_logprobs is not None and body.stream:
        raise ApiError("prompt_logprobs cannot be streamed", "prompt_logprobs")
    tools = (read_tool(tool, f"tools.{i}") for i, tool in enumerate(body.tools))
    conversation = Conversation(
        messages=[message.neutral(f"messages.{i}") for i, message in enumerate(body.messages)],
        tools=list(filter(None, tools)),
        tool_choice=read_tool_choice(
            body.tool_choice, parallel=body.parallel_tool_calls, max_calls=body.max_tool_calls
        ),
        documents=body.documents,
        template_variables=body.chat_template_kwargs,
        add_generation_prompt=body.add_generation_prompt,
        continue_final_message=body.continue_final_message,
        reasoning_effort=body.reasoning_effort,
    )
    return body.neutral(
        conversation,
        structure,
        n=body.n,
        logprobs=body.top_logprobs if body.logprobs else None,
        prompt_logprobs=body.prompt_logprobs,
        report_overruled=body.return_token_details,
    )
