"""A form is how a caller gives the shape of an answer: a constraint, a schema or a Python type.

It becomes a constraint before the model runs, and turns the finished text into a value after.
"""

import json
from collections.abc import Mapping
from typing import Any

from maskwright.constraints import python_types
from maskwright.constraints.kinds import Choice, Constraint, JsonObject, JsonSchema
from maskwright.constraints.options import GENERATING


def as_constraint(form: Any) -> Constraint | None:
    """The constraint that a form stands for. None stands for none."""
    if form is None or isinstance(form, Constraint):
        return form
    return JsonSchema(form, **GENERATING._asdict())


def parse(text: str, form: Any) -> Any:
    """The value in a complete output. None if the form describes plain text, as a regex does.

    Raises `ValueError` if a Python type's own validators reject the value.
    """
    if isinstance(form, JsonSchema) and form.python_type is not None:
        form = form.python_type
    if isinstance(form, JsonSchema | JsonObject | Mapping | str | bool):
        return json.loads(text)
    if isinstance(form, Choice):
        return form.parse(text)
    if form is None or isinstance(form, Constraint):
        return None
    return python_types.parse(text, form)
