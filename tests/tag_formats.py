"""Short ways to write structural tags."""

import maskwright as mw


def form(kind, **fields):
    return {"type": kind, **fields}


def const(value):
    return form("const_string", value=value)


def token(name):
    return form("token", token=name)


def tag(begin, content, end):
    return form("tag", begin=begin, content=content, end=end)


def schema(value, **fields):
    return form("json_schema", json_schema=value, **fields)


def record(required=(), **properties):
    closed = {"type": "object", "additionalProperties": False}
    return closed | {"properties": properties, "required": list(required)}


def constraint(format, **options):
    return mw.StructuralTag({"type": "structural_tag", "format": format}, **options)


ANY_TEXT = form("any_text")
