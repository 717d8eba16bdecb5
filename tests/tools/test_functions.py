"""A tool made from a Python function or a class."""

from functools import partial
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field
from tool_calls import allows, written

import maskwright as mw
from maskwright.tools import Tool, Toolset


class Plot(BaseModel):
    wet: bool


def sow(
    seed: Annotated[str, Field(description="What to sow", pattern=r"^\w+$")],
    rows: "int" = Field(ge=1),  # noqa: B008
    plots: list["Plot"] = [],  # noqa: B006
    way: Literal["drill", "scatter"] = "drill",
    *more,
    **options,
):
    """Sows a field."""


class Sower:
    def __call__(self, seed: str):
        pass

    async def rest(self, hours: float = 1):
        """Rests."""


def test_the_name_the_description_and_the_parameters_come_from_the_function():
    function = Tool(sow).definition["function"]
    assert (function["name"], function["description"]) == ("sow", "Sows a field.")
    properties = function["parameters"]["properties"]
    assert list(properties) == ["seed", "rows", "plots", "way"]
    assert properties["seed"]["description"] == "What to sow"
    assert function["parameters"]["required"] == ["seed", "rows"]


def test_calls_must_fit_the_annotations():
    toolset, fine = Toolset([sow], choice=Tool(sow)), {"seed": "Søren", "rows": 1}
    assert allows(toolset, written(toolset, fine | {"plots": [{"wet": True}]}, "sow"))
    for wrong in ({"seed": "a b"}, {"rows": 0}, {"way": "throw"}, {"plots": [{}]}, {"more": 1}):
        assert not allows(toolset, written(toolset, fine | wrong, "sow"))


@pytest.mark.parametrize(
    ("function", "name", "description", "keys"),
    [
        (partial(sow, "rye", way="drill"), "sow", "Sows a field.", ["rows", "plots"]),
        (Sower().rest, "rest", "Rests.", ["hours"]),
        (Sower(), "Sower", "", ["seed"]),
        (Plot, "Plot", "", ["wet"]),
    ],
)
def test_anything_that_can_be_called_serves(function, name, description, keys):
    tool = Tool(function)
    assert (tool.name, tool.description, list(tool.schema["properties"])) == (
        name,
        description,
        keys,
    )


def test_an_annotation_that_cannot_be_read_is_named():
    def broken(plot: "Missing"):  # noqa: F821
        pass

    with pytest.raises(mw.ConstraintError, match=r"broken.*Missing"):
        Tool(broken)


def test_only_the_annotations_of_a_calls_arguments_are_evaluated():
    def harvest(store: "Missing", plot: "Plot", **options: "Missing") -> "Missing":  # noqa: F821
        pass

    assert list(Tool(partial(harvest, None)).schema["properties"]) == ["plot"]
