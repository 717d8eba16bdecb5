"""From a finished output's text to the value that its request asked for."""

from dataclasses import replace

from maskwright.constraints.forms import parse
from maskwright.model.outputs import Output
from maskwright.model.request import Chat, Request


def parsed(request: Request, output: Output) -> Output:
    """The output with its `parsed` value, if its text is complete.

    Raises `ValueError` if a Python type's own validators reject the value.
    """
    if not output.is_complete:
        return output
    start = request.prompt.continued_text if isinstance(request.prompt, Chat) else ""
    return replace(output, parsed=parse(start + output.text, request.constraint))
