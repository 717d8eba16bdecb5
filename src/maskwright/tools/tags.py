"""Spells a tool format as a structural tag, in XGrammar's format.

Each schema is a `json_schema` node of its own, and so the root that its `$ref`s start from.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from maskwright.constraints import (
    Choice,
    Constraint,
    Grammar,
    JsonObject,
    JsonSchema,
    KeyOrder,
    Regex,
    StructuralTag,
    json_text,
)
from maskwright.languages import lower
from maskwright.limits import Limits
from maskwright.tools.formats import ID, ID_PATTERN, ToolFormat

Node = dict[str, Any]


def json_schema(schema: Any, key_order: KeyOrder, style: str = "json") -> Node:
    """A value that fits the schema."""
    node: Node = {"type": "json_schema", "json_schema": schema, "style": style}
    return node | {"any_order": True} if key_order == "any" else node


def one_of(nodes: Sequence[Node]) -> Node:
    """Any one of the nodes."""
    return nodes[0] if len(nodes) == 1 else {"type": "or", "elements": list(nodes)}


def runs_of_calls(
    format: ToolFormat, arguments: Mapping[str, Node], *, many: bool
) -> dict[str, list[Node]]:
    """For each trigger, the nodes that follow it: a run of one call, or of `many`."""
    calls = {
        "type": "tags_with_separator",
        "tags": [_call(name, node, format) for name, node in arguments.items()],
        "separator": format.joint,
        "at_least_one": True,
        "stop_after_first": not many,
    }
    runs = {}
    for trigger in format.triggers:
        rests = [start[len(trigger) :] for start in format.starts if start.startswith(trigger)]
        runs[trigger] = [node for node in (_text(rests), calls, _text(format.closings)) if node]
    return runs


def _call(name: str, arguments: Node, format: ToolFormat) -> Node:
    """A call from its name on."""
    match format.middles, format.ends:
        case [middle], [end]:
            return _tag(name + middle, arguments, end)
    parts = (_text(format.middles), arguments, _text(format.ends))
    return _tag(name, _sequence([part for part in parts if part]), "")


def calls_only(runs: Mapping[str, list[Node]]) -> Node:
    """One of the runs, and nothing else."""
    return one_of([_sequence([_const(trigger), *nodes]) for trigger, nodes in runs.items()])


def text_then_calls(runs: Mapping[str, list[Node]]) -> Node:
    """Free text, and then at most one of the runs."""
    rules = [[trigger, _sequence(nodes)] for trigger, nodes in runs.items()]
    return {"type": "dispatch", "rules": rules, "loop": False}


def of(constraint: Constraint, key_order: KeyOrder) -> Node:
    """Any constraint as a node."""
    match constraint:
        case JsonSchema():
            return json_schema(json_text.loads(constraint.text), key_order)
        case JsonObject():
            return json_schema({"type": "object"}, key_order)
        case Regex():
            return {"type": "regex", "pattern": constraint.pattern}
        case Choice():
            return {"type": "or", "elements": [_const(text) for text in constraint.options]}
        case Grammar():
            return {"type": "grammar", "grammar": constraint.text}
        case StructuralTag():
            lower(constraint, Limits())  # A malformed one is refused before it is taken apart.
            spec = json_text.loads(constraint.text)
            return spec.get("format") or _of_structures(spec["structures"], spec["triggers"])


def _of_structures(structures: list[Node], triggers: list[str]) -> Node:
    """The legacy form of a structural tag as a node."""
    tags = []
    for structure in structures:
        schema = structure.get("schema")
        content = of(JsonSchema(True if schema is None else schema), "schema")
        tags.append(_tag(structure["begin"], content, structure["end"]))
    return {"type": "triggered_tags", "triggers": triggers, "tags": tags}


def relocate(location: str, root: Node, parts: Iterable[tuple[Node, str]]) -> str:
    """A location in the whole tag, as one in the part that holds it. Empty if none does."""
    places = {id(node): place for node, place in parts}
    segments = location.split("/")[1:]
    node: Any = {"format": root}
    while segments and id(node) not in places:
        segment = segments.pop(0)
        try:
            node = node[int(segment) if isinstance(node, list) else segment]
        except (LookupError, TypeError, ValueError):
            return ""
    if id(node) not in places:
        return ""
    inside = "".join(f"/{segment}" for segment in segments)
    return places[id(node)] + re.sub("^/(json_schema|pattern|grammar)", "", inside)


def _text(options: Sequence[str]) -> Node | None:
    """One of the texts, which may include the empty one. None if that is the only one."""
    nodes = [_spelled(text) for text in options if text]
    if not nodes:
        return None
    return {"type": "optional", "content": one_of(nodes)} if "" in options else one_of(nodes)


def _spelled(text: str) -> Node:
    before, has_id, after = text.partition(ID)
    if not has_id:
        return _const(text)
    return _sequence([_const(before), {"type": "regex", "pattern": ID_PATTERN}, _const(after)])


def _const(text: str) -> Node:
    return {"type": "const_string", "value": text}


def _sequence(nodes: list[Node]) -> Node:
    return {"type": "sequence", "elements": nodes}


def _tag(begin: str, content: Node, end: str) -> Node:
    return {"type": "tag", "begin": begin, "content": content, "end": end}
