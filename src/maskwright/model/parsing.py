"""From a finished output's text to the value that its request asked for."""

from dataclasses import replace

from maskwright.constraints.forms import as_constraint, parse
from maskwright.constraints.request_fields import finishes_within_budget
from maskwright.model.outputs import Output
from maskwright.model.request import Chat, Request


def parsed(request: Request, output: Output) -> Output:
    """The output with its `parsed` value, if its text is complete.

    Raises `ValueError` if a Python type's own validators reject the value.
    """
    is_complete = output.finish_reason == "stop" or (
        output.finish_reason == "length"
        and finishes_within_budget(
            as_constraint(request.constraint), request.params.finish_within_budget
        )
    )
    if not is_complete:
        return output
    start = request.prompt.continued_text if isinstance(request.prompt, Chat) else ""
    return replace(output, parsed=parse(start + output.text, request.constraint))
