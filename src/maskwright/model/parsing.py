"""From a finished output's text to the value that its request asked for."""

from dataclasses import replace

from maskwright.constraints import Choice, Grammar, Regex, StructuralTag
from maskwright.constraints.forms import parse
from maskwright.model.outputs import Output
from maskwright.model.partial_json import PartialJson
from maskwright.model.request import Chat, Request


def parsed(request: Request, output: Output) -> Output:
    """The output with its `parsed` value, or with `partial` if it is JSON that was cut off.

    Raises `ValueError` if a Python type's own validators reject the value.
    """
    text = answer_start(request) + output.text
    if output.is_complete:
        return replace(output, parsed=parse(text, request.constraint))
    if is_json(request) and output.error is None:
        return replace(output, partial=PartialJson(text).finished())
    return output


def answer_start(request: Request) -> str:
    """The part of the answer that the prompt has, if the model continues a message."""
    return request.prompt.continued_text if isinstance(request.prompt, Chat) else ""


def is_text(request: Request) -> bool:
    """Whether the answer is plain text, which has no other value."""
    return isinstance(request.constraint, Regex | Grammar | StructuralTag | None)


def is_json(request: Request) -> bool:
    """Whether the answer is a JSON text."""
    return not (is_text(request) or isinstance(request.constraint, Choice))
