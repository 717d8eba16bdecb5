"""A grammar and a structural tag, each of which admits just `<a>yes</a>` and `<a>no</a>`."""

import maskwright as mw

_TAG = {
    "type": "tag",
    "begin": "<a>",
    "content": {"type": "regex", "pattern": "yes|no"},
    "end": "</a>",
}
TAGGED = [
    mw.Grammar('root ::= "<a>" ("yes" | "no") "</a>"'),
    mw.StructuralTag({"type": "structural_tag", "format": _TAG}),
]
