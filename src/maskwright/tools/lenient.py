"""Repairs the schema of a tool that is not `strict`.

Agents send dozens of third-party tools, and one sloppy schema should not fail the request. What has
only one sensible meaning is read that way. Then the schema is lowered under a policy that collects
its faults, and each fault costs only its own keyword or key. Every repair is reported.
"""

from functools import lru_cache
from typing import Any

from maskwright.constraints import ExtraKeys, json_text
from maskwright.constraints.options import QUOTE_KEYWORD
from maskwright.constraints.schema import SchemaNode
from maskwright.constraints.schema.corrections import Report, correct
from maskwright.constraints.schema.keywords import ASSERTIONS
from maskwright.constraints.schema.quotes import drop_request_quotes
from maskwright.errors import ConstraintError, LimitError
from maskwright.languages.context import Context
from maskwright.languages.json_schema.faults import Fault
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.schemas import write_schema
from maskwright.languages.tags.styles import JSON, Style
from maskwright.limits import Limits
from maskwright.program import Builder

_LONGEST_REMEMBERED = 1 << 15
_TRIAL = "/json_schema"
"""The pointer of the schema in the format that it is tried in."""
_OUTLINES = (("type", "properties", "required", "items"), ("type", "required"), ())
"""What is left of a subschema each time that it is loosened as a whole."""


def repair(
    schema: Any,
    limits: Limits | None = None,
    location: str = "",
    extra_keys: ExtraKeys = "allow",
    style: Style = JSON,
) -> tuple[Any, list[str]]:
    """A schema for a tool's arguments that can be enforced, and a warning for each change.

    `location` is the schema's pointer. A schema that is past the limits is left to be refused.
    """
    try:
        text = json_text.dumps(schema)
    except ConstraintError:
        return schema, []
    # An agent sends the same tools every turn, and trying a schema costs as much as lowering it.
    run = _repaired if len(text) <= _LONGEST_REMEMBERED else _repaired.__wrapped__
    repaired, notes = run(text, limits or Limits(), extra_keys, style)
    warnings = [f"{location}{pointer}: {note}" for pointer, note in notes]
    return json_text.loads(repaired) if notes else schema, warnings


def tidied(schema: Any) -> Any:
    """A copy with only the mistakes corrected that have one meaning, to show to a model."""
    copy = json_text.copy(schema)
    correct(copy, lambda pointer, note: None)
    return copy


@lru_cache(maxsize=1024)
def _repaired(
    text: str, limits: Limits, extra_keys: ExtraKeys, style: Style
) -> tuple[str, tuple[tuple[str, str], ...]]:
    if len(text) > limits.source_bytes or not isinstance(schema := json_text.loads(text), dict):
        return text, ()
    notes: list[tuple[str, str]] = []

    def report(pointer: str, note: str) -> None:
        notes.append((pointer, note))

    correct(schema, report)
    kinds = schema.get("type", "object")
    if "object" not in (kinds if isinstance(kinds, list) else [kinds]):
        report("/type", "a tool's arguments are an object, so it was read as one")
        schema["type"] = "object"
    # A pass finds all the faults but those that another one hides. The last pass finds none.
    while faults := _faults(schema, limits, extra_keys, style, QUOTE_KEYWORD in text):
        if not _mend(schema, faults, report):
            break
    return json_text.dumps(schema) if notes else text, tuple(notes)


def _faults(
    schema: dict[str, Any], limits: Limits, extra_keys: ExtraKeys, style: Style, has_quotes: bool
) -> list[Fault]:
    """None for a schema that is past a limit: compiling refuses it, and names the limit."""
    faults: list[Fault] = []
    trial = schema | {"type": "object"}
    if has_quotes:
        trial = drop_request_quotes(json_text.copy(trial))
    context = Context(Builder(), limits, None, [], extra_keys=extra_keys, policy=faults.append)
    style_field = Field(json_text.loads(json_text.dumps(style.as_data())), "/style")
    try:
        write_schema(Field({"json_schema": trial}, ""), style_field, context)
    except (LimitError, RecursionError):
        return []
    except ConstraintError as error:
        if not faults and error.location.startswith(_TRIAL):  # Else it may only follow from those.
            faults.append(Fault(error, error.location))
    return faults


def _mend(schema: dict[str, Any], faults: list[Fault], report: Report) -> bool:
    """Takes each culprit out of the schema. False if that changes nothing."""
    before = json_text.dumps(schema)
    # The nodes are found before anything changes, since a change can move them.
    root = SchemaNode(schema, _TRIAL)
    nodes = {node.pointer: node for node in root.walk()}
    for error, culprit, key in {fault[1:]: fault for fault in faults}.values():
        way = _way_to(culprit, nodes)
        conditions = [(node, steps[0]) for node, steps in way if steps[0] in ("not", "if")]
        if key is not None:
            _leave_out_key(nodes.get(culprit, root), key)
            culprit, outcome = culprit + json_text.pointer("properties", key), "this key"
        elif conditions:  # To loosen a part of one could bar values that were valid.
            node, word = conditions[0]
            node.data.pop(word, None)
            culprit, outcome = node.pointer + json_text.pointer(word), "this keyword"
        elif way and (culprit not in nodes or way[-1][1][0] == "patternProperties"):
            _leave_out_part(way[-1][0].data, way[-1][1])
            outcome = "this part"
        else:
            outcome = _loosen(nodes.get(culprit, root).data)
        for node, steps in way:  # A branch that is looser could overlap another.
            if steps[0] == "oneOf" and "oneOf" in node.data:
                branches = {"anyOf": node.data.pop("oneOf")}
                others = node.data.get("allOf")
                rest = [*others, branches] if isinstance(others, list) else [branches]
                node.data |= {"allOf": rest} if "anyOf" in node.data else branches
        report(culprit.removeprefix(_TRIAL), f"{error.reason}; {outcome} was left out")
    return json_text.dumps(schema) != before


def _way_to(pointer: str, nodes: dict[str, SchemaNode]) -> list[tuple[SchemaNode, list[str]]]:
    """Each subschema around a pointer, the outermost first, with the steps from it to there."""
    steps = json_text.steps_of(pointer)
    around = [(json_text.pointer(*steps[:at]), steps[at:]) for at in range(len(steps))]
    return [(nodes[location], rest) for location, rest in around if location in nodes]


def _leave_out_key(node: SchemaNode, key: str) -> None:
    for part in node.applying():
        if isinstance(required := part.data.get("required"), list) and key in required:
            part.data["required"] = [name for name in required if name != key]
        if isinstance(properties := part.data.get("properties"), dict) and key in properties:
            properties[key] = False


def _leave_out_part(data: dict[str, Any], steps: list[str]) -> None:
    """A keyword, or one entry of it. An entry that should be a subschema then takes any value."""
    word = steps[0]
    if word == "patternProperties" or steps == ["properties"]:
        data["additionalProperties"] = True  # The keys that it was meant for stay possible.
    if len(steps) == 1 or word == "type":
        data.pop(word, None)
        return
    holder: Any = data
    try:
        for step in steps[:-1]:
            holder = holder[int(step) if isinstance(holder, list) else step]
        last = int(steps[-1]) if isinstance(holder, list) else steps[-1]
        if word in ("required", "patternProperties") or word.startswith(("dependen", "x-")):
            del holder[last]
        else:
            holder[last] = {}
    except (LookupError, TypeError, ValueError):  # It comes in through a reference or a branch.
        _loosen(data)


def _loosen(data: dict[str, Any]) -> str:
    """For a fault that is in no single keyword. Says what the subschema has lost."""
    stated = [word for word in data if word in ASSERTIONS]
    for kept in _OUTLINES:
        if lost := [word for word in stated if word not in kept]:
            for word in lost:
                del data[word]
            return "what " + " and ".join(f'"{word}"' for word in lost) + " said"
    return "nothing"
