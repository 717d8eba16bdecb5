"""How one of vLLM's tool parsers spells a call, and the tags that are made from that.

The spelling is read off the tag that the parser writes for a probe tool, so no family is named.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from maskwright.integrations.vllm.tool_schemas import permissive

PROBE_NAME = "maskwright_probe"
PROBE_SCHEMA = {"type": "object", "properties": {PROBE_NAME: {"type": "integer"}}}

_Format = dict[str, Any]
_Schemas = Mapping[str, dict[str, Any] | None]
"""Each tool's parameters, by its name."""

_SPACE = r"[ \t\r\n]{0,32}"


@dataclass(frozen=True)
class CallForm:
    """A call is `head`, the tool's name, `tail`, `content` and `end`."""

    head: str
    tail: str
    content: _Format
    """It holds `PROBE_SCHEMA` in the place of the tool's."""
    end: str
    style: str

    @property
    def is_json_object(self) -> bool:
        """Whether the name and the arguments are members of one JSON object."""
        return self.style == "json" and self.head.endswith('"') and self.tail.startswith('",')

    def arguments(self, schema: dict[str, Any] | None) -> _Format:
        """`content` for a tool with these parameters."""
        return dict(_with_schema(self.content, permissive(schema, self.style)))


def forms_in(probe_tag: _Format) -> list[CallForm]:
    """The forms of the probe's calls. There is none where vLLM spells the schema out itself."""
    forms = []
    for tag in _formats(probe_tag, "tag"):
        begin, end = tag["begin"], tag["end"]
        if isinstance(begin, str) and begin.count(PROBE_NAME) == 1:
            head, _, tail = begin.partition(PROBE_NAME)
            forms += [
                CallForm(head, tail, tag["content"], end if isinstance(end, str) else "", style)
                for schema in _formats(tag["content"], "json_schema")
                if schema["json_schema"] == PROBE_SCHEMA and (style := schema.get("style", "json"))
            ]
    return forms


def enforce_arguments(tag: _Format, forms: Sequence[CallForm], schemas: _Schemas) -> None:
    """In a tag of vLLM's, makes the arguments of these tools fit their schemas."""
    calls = {form.head + name + form.tail: (form, name) for form in forms for name in schemas}
    for call in list(_formats(tag, "tag")):
        if isinstance(call["begin"], str) and call["begin"] in calls:
            form, name = calls[call["begin"]]
            if schemas[name]:
                call["content"] = form.arguments(schemas[name])


def calls_in_free_text(forms: Sequence[CallForm], schemas: _Schemas) -> _Format:
    """A tag for a reply that vLLM leaves free: once a call begins, its name and arguments hold.

    It says nothing about the text around a call, where models differ from vLLM's own tags.
    """
    rules: dict[str, dict[str, _Format]] = {}
    for form, (name, schema) in product(forms, schemas.items()):
        opening = name + '"' if form.is_json_object else name
        after_name = _after_name(form, schema)
        for head in _with_and_without_spaces(form.head):
            if head.startswith("<"):
                rules.setdefault(head, {})[name] = _sequence(_text(opening), *after_name)
            else:  # With no marker, `{"name": "` may be the start of an ordinary answer.
                rules[head + opening] = {name: _sequence(*after_name)}
    dispatch = [
        [start, {"type": "or", "elements": [*calls.values()]}] for start, calls in rules.items()
    ]
    return {"type": "structural_tag", "format": {"type": "dispatch", "rules": dispatch}}


def _after_name(form: CallForm, schema: dict[str, Any] | None) -> list[_Format]:
    arguments = form.arguments(schema)
    if form.is_json_object:
        key = _regex(f'{_SPACE},{_SPACE}"(arguments|parameters)"{_SPACE}:{_SPACE}')
        if schema and schema.get("required"):
            return [key, arguments]
        return [{"type": "or", "elements": [_sequence(key, arguments), _regex(_SPACE + r"\}")]}]
    start = [_text(form.tail.rstrip()), _regex(_SPACE), arguments]
    if form.style == "json":
        return start
    # Parameters in markup have no end of their own, so the call's first closing marker is needed.
    return [*start, _regex(_SPACE), _text("".join(form.end.strip().partition(">")[:2]))]


def _with_and_without_spaces(text: str) -> list[str]:
    """The text with each run of whitespace next to punctuation kept or left out."""
    parts = re.split(r"(?<=[>:{])(\s+)", text)
    choices = [(part, "") if at % 2 else (part,) for at, part in enumerate(parts)]
    return ["".join(choice) for choice in product(*choices)]


def _formats(data: Any, kind: str) -> Iterator[_Format]:
    """The formats of one type in a tag. It does not look inside schemas."""
    if isinstance(data, dict):
        # A tag's type may be left out.
        if data.get("type") == kind or (kind == "tag" and "begin" in data):
            yield data
        data = [value for key, value in data.items() if key != "json_schema"]
    for inner in data if isinstance(data, list | tuple) else ():
        yield from _formats(inner, kind)


def _with_schema(data: Any, schema: Any) -> Any:
    if data == PROBE_SCHEMA:
        return schema
    if isinstance(data, dict):
        return {key: _with_schema(value, schema) for key, value in data.items()}
    return [_with_schema(item, schema) for item in data] if isinstance(data, list) else data


def _sequence(*elements: _Format) -> _Format:
    return {"type": "sequence", "elements": list(elements)}


def _text(value: str) -> _Format:
    return {"type": "const_string", "value": value}


def _regex(pattern: str) -> _Format:
    return {"type": "regex", "pattern": pattern}
