"""Reads JSON or YAML as JSON values. Numbers stay exact, and a repeated key is an error."""

import json
import re
from collections import Counter
from decimal import Decimal
from typing import Any, ClassVar

import yaml

from maskwright.cli.files import place
from maskwright.constraints import json_text
from maskwright.errors import LimitError
from maskwright.limits import Limits

_TAG = "tag:yaml.org,2002:"
_PARSED_TAGS = {_TAG + kind for kind in ("bool", "int", "timestamp")}


def parse(text: str, name: str) -> Any:
    """The document's value. The file's name decides the format, or else its first character."""
    if not text.strip():
        raise ValueError("the file is empty")
    name = name.lower()
    is_json = name.endswith(".json") or text.lstrip()[0] in "{["
    try:
        if is_json and not name.endswith((".yaml", ".yml")):
            json.loads(text, object_pairs_hook=_refuse_repeats)
            return json_text.loads(text)
        return yaml.load(text, _JsonLikeLoader)
    except json.JSONDecodeError as error:
        raise ValueError(f"{place(text[: error.pos])}: {json_problem(error)}") from None
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.index if error.problem_mark else 0
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise ValueError(f"{place(text[:at])}: not YAML: {problem}") from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"{place(text[: error.position])}: not YAML: {error.reason}") from None


def json_problem(error: json.JSONDecodeError) -> str:
    """What is wrong, with the usual slips called by their names."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith("```"):
        return "not JSON: remove the Markdown fence"
    if after.startswith(("//", "/*", "#")):
        return "not JSON: remove the comment"
    if re.match(r",?\s*[]}]", after) and "," in (before[-1:], after[0]):
        return "not JSON: remove the comma before the closing bracket"
    return f"not JSON: {error.msg}"


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {json.dumps(key)} appears twice in one object")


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

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._size = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        """Counts an alias at its full size, since a few lines of them can stand for gigabytes."""
        before = self._size
        node = super().compose_node(parent, index)
        if isinstance(node, yaml.ScalarNode) and node.tag in _PARSED_TAGS:
            self._check_form(node)
        own = 1 + len(node.value) if isinstance(node, yaml.ScalarNode) else 1
        self._size = before + self._sizes.setdefault(node, self._size - before + own)
        if self._size > Limits.source_bytes:
            raise LimitError.past("source_bytes", Limits.source_bytes, "the document is too large")
        return node

    def _check_form(self, node: yaml.ScalarNode) -> None:
        """PyYAML trusts a tag that is written out, as in `!!bool maybe`."""
        if node.tag != self.resolve(yaml.ScalarNode, node.value, (True, False)):  # type: ignore[no-untyped-call]
            problem = f"remove the tag !!{node.tag.removeprefix(_TAG)}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: set[str] = set()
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
