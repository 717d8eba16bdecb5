"""The tags that XGrammar builds for each model family, which vLLM sends."""

import pytest
import xgrammar
from tag_formats import record
from text_outputs import COMPILER
from xgrammar.builtin_structural_tag import _structural_tag_registry as FAMILIES

import maskwright as mw

PLOT = record(["name"], name={"type": "string"}, rows={"type": "array", "items": {"enum": [1, 2]}})
PARAMETERS = record(["seed"], seed={"type": "string"}, wet={"type": "boolean"}, plot=PLOT)
TOOLS = [{"type": "function", "function": {"name": "sow", "parameters": PARAMETERS}}]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_compiles_and_can_finish(family):
    for choice in ("auto", "required"):
        for reasoning in (False, True):
            tag = xgrammar.get_model_structural_tag(
                family, tools=TOOLS, tool_choice=choice, reasoning=reasoning
            )
            matcher = COMPILER.compile(mw.StructuralTag(tag.model_dump_json())).matcher()
            assert all(map(matcher.accept, matcher.completion())) and matcher.is_accepting
