"""Where a reply's text is Markdown code. A call that stands there is an example, and no call.

The constraint and the parser both take this from `OUTSIDE_CODE`. It is looser than CommonMark about
where a fence opens and closes, since models are.
"""

_INFO = r"A-Za-z0-9\r"
"""What follows backticks that open a block. "Type ``` first" opens none."""

_OPEN_SPAN = rf"(?:`{{1,2}}[^`\n]|`{{3,}}[^`\n{_INFO}])[^`\n]*"
_BLOCK = rf"```[\n{_INFO}](?:`{{0,2}}[^`])*`{{3,}}|`{{4,}}[\n{_INFO}](?:`{{0,3}}[^`])*`{{4,}}"
_LINE_START = r"(?:(?!~~~)|~~~+[^~](?:~{0,2}[^~])*~~~)"

OUTSIDE_CODE = (
    rf"{_LINE_START}"
    rf"(?:[^`\n]|(?:{_OPEN_SPAN}|`{{0,2}})\n{_LINE_START}|(?:{_OPEN_SPAN}`+|{_BLOCK})(?!`))*"
)
"""A regex for the texts that do not end inside a block or a span. A span ends with its line."""
