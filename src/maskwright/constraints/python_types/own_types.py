"""The types that Pydantic checks with Python code of its own, of which its schemas say nothing."""

import re
import zoneinfo
from collections.abc import Mapping
from typing import Any

from maskwright.constraints.python_types.core_schemas import Core, encoding_of, own_validator
from maskwright.constraints.python_types.fragments import Schema, matching, narrowed, refused
from maskwright.constraints.python_types.ranges import integers
from maskwright.constraints.schema.keywords import NOTES

_HOST = r"(?:(?!xn--)[a-z0-9-]+\.)*(?!xn--)[a-z][a-z0-9-]*"
_LOGIN = r"[\w.~-]+(?::[\w.~-]+)?@"
_USUAL_URL_LENGTH = 2083

# email-validator takes no quotes and no IP address, and only a domain that mail can reach.
_RESERVED = "arpa|invalid|local|localhost|onion|test"
_MAILBOX = rf'[^"]+@[a-z0-9.-]+\.(?!(?:{_RESERVED})$)[a-z]{{2,}}'
_NAMED_MAILBOX = (
    r"(?:[A-Za-z]{1,30}(?: [A-Za-z]{1,30}){0,3} )?<[a-z0-9]{1,30}(?:[._+-][a-z0-9]{1,30})?@"
    rf"(?:[a-z0-9]{{1,30}}(?:-[a-z0-9]{{1,30}})?\.){{1,2}}(?!(?:{_RESERVED})>)[a-z]{{2,20}}>"
)
# What a `Base64Str` decodes must be text. The top bit of each of three bytes falls in one of the
# first three of their four characters.
_BASE64_OF_ASCII = "(?:[A-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589=].)*"
_BYTE_SIZE = r"[0-9]{1,15}(?:\.[0-9]{1,6})? ?(?:[KMGTPE]i?B|[kmgtpe]?b|B)?"

_ON_THE_FILE_SYSTEM = "what exists on the file system cannot be enforced: use Path, or a Literal"
_REFUSED = {
    "PathType.": _ON_THE_FILE_SYSTEM,
    "import_string": "what can be imported cannot be enforced: use a Literal of the names",
    "PaymentCardNumber.": "a check digit cannot be enforced: use a str with a pattern",
    "pattern_": "that a string is a regular expression cannot be enforced: use str",
    "Color.": "a Color cannot be enforced: use a str with a pattern",
}
"""The reason, by the start of the validator's name."""


def mended(schema: Schema, core: Core) -> Schema:
    """Pydantic's schema for a core schema, narrowed for the function that this calls."""
    validator = own_validator(core)
    if not validator and "format" not in schema:
        return schema
    for start, reason in _REFUSED.items():
        if validator.startswith(start):
            return refused(reason)
    notes = {word: value for word, value in schema.items() if word in NOTES}
    match validator.partition(".")[0], schema.get("format"):
        case "ByteSize", _:
            return notes | {"anyOf": [matching(_BYTE_SIZE), {"type": "integer", "minimum": 0}]}
        case "EncodedStr", _ if encoding_of(core) in ("base64", "base64url"):
            return narrowed(schema, {"pattern": f"^{_BASE64_OF_ASCII}$"})
        case "EmailStr", _:
            return narrowed(schema, {"pattern": f"^{_MAILBOX}$"})
        case _, "name-email":
            return notes | matching(_NAMED_MAILBOX)
        case _, "zoneinfo":
            return notes | {"type": "string", "enum": sorted(zoneinfo.available_timezones())}
        case _, "path" | "password":  # Any string will do, so there is nothing to warn of.
            return {word: value for word, value in schema.items() if word != "format"}
    return schema


def url(settings: Mapping[str, Any]) -> Schema:
    """One of the allowed schemes, by default HTTP's, and a host by its name."""
    names = settings.get("allowed_schemes") or ["http", "https"]
    authority = _HOST if "file" in names else f"(?:{_LOGIN})?{_HOST}(?::{integers(0, 65535)})?"
    schemes = "|".join(map(re.escape, names))
    schema: Schema = {"type": "string", "format": "uri"}
    if (most := settings.get("max_length")) is not None:
        schema["maxLength"] = most
    # The length is checked once the URL is normalized, which adds a "/" and escapes each "'".
    is_short = most is not None and most < _USUAL_URL_LENGTH
    rest = "/[^']*$" if is_short else "(?:[/?#]|$)"
    return schema | {"pattern": f"^(?:{schemes})://{authority}{rest}"}
