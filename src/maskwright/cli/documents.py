"""Reads JSON or YAML as JSON values. Numbers stay exact, and a repeated key is an error."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import Any, ClassVar

import yaml

from maskwright.cli.files import place
from maskwright.errors import LimitError
from maskwright.limits import Limits

_TAG = "tag:yaml.org,2002:"


def parse(text: str, name: str) -> Any:
    """The document's value. The file's name decides the format, or else its first character."""
    if not text.strip():
        raise ValueError("the file is empty")
    name = name.lower()
    is_json = name.endswith(".json") or text.lstrip()[0] in "{["
    try:
        if is_json and not name.endswith((".yaml", ".yml")):
            return json.loads(text, parse_float=Decimal, object_pairs_hook=_object)
        return yaml.load(text, _JsonLikeLoader)
    except json.JSONDecodeError as error:
        raise ValueError(f"{place(text[: error.pos])}: not JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.index if error.problem_mark else 0
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise ValueError(f"{place(text[:at])}: not YAML: {problem}") from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"{place(text[: error.position])}: not YAML: {error.reason}") from None


def json_text(value: Any) -> str:
    """The value as JSON. YAML's aliases can make it far longer than its file, so it is bounded."""
    limit, size, pieces = Limits().source_bytes, 0, []
    for piece in _pieces(value):
        pieces.append(piece)
        if (size := size + len(piece)) > limit:
            raise LimitError.past("source_bytes", limit, "the document is too large")
    return "".join(pieces)


def _pieces(value: Any) -> Iterator[str]:
    match value:
        case dict():
            yield "{"
            for at, (key, item) in enumerate(value.items()):
                yield f"{',' if at else ''}{json.dumps(key, ensure_ascii=False)}:"
                yield from _pieces(item)
            yield "}"
        case list():
            yield "["
            for at, item in enumerate(value):
                yield "," if at else ""
                yield from _pieces(item)
            yield "]"
        case Decimal():
            yield str(value)
        case str() | int() | float() | None:
            yield json.dumps(value, ensure_ascii=False)
        case _:
            raise ValueError(f"JSON has no value like {value!r}")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {json.dumps(key)} appears twice in one object")
    return value


class _JsonLikeLoader(yaml.SafeLoader):
    """Keys are text, and so are `no`, `on`, `12:30`, `007` and dates, unlike in YAML 1.1."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (_TAG + kind, re.compile(f"(?:{pattern})$"))
            for kind, pattern in {
                "null": "~|null|Null|NULL|",
                "bool": "true|True|TRUE|false|False|FALSE",
                "int": "[-+]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+",
                "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]{1,9})?",
                "merge": "<<",
            }.items()
        ]
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: set[Hashable] = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                problem = "this key is repeated, or is not text"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"
        return node


def _exact_number(_: yaml.SafeLoader, node: yaml.Node) -> Decimal:
    try:
        return Decimal(node.value)
    except ArithmeticError:
        problem = "this is not a number"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


_JsonLikeLoader.add_constructor(_TAG + "float", _exact_number)
