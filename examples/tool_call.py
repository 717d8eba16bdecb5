"""Has a small model call a tool, and runs the call: python examples/tool_call.py"""

import json
from typing import Literal

from maskwright.engine import Engine
from maskwright.tools import Toolset

CELSIUS = {"Oslo": -3, "Paris": 11, "Lagos": 31}


def temperature(city: Literal["Oslo", "Paris", "Lagos"]):
    return f"It is {CELSIUS[city]} °C in {city}."


toolset = Toolset([temperature], "hermes", choice="required", parallel=False)

with Engine("HuggingFaceTB/SmolLM2-135M-Instruct") as engine:
    output = engine.generate("How warm is it in Lagos?", toolset.constraint, temperature=0)

print(output.text)
for call in toolset.parse(output.text, complete=output.finish_reason == "stop").calls:
    print(temperature(**json.loads(call.arguments)))
