"""How each model family spells a call's arguments, as data.

One `Style` gives the constraint (`styled.py`), and the reader and the writer in `maskwright.tools`.
Its texts are templates, as `patterns.py` defines them.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from maskwright.languages.tags.patterns import Wildcard
from maskwright.program.regular import UNBOUNDED

KINDS = ("string", "number", "boolean", "null", "array", "object")
JSON_WORDS = ("true", "false", "null")
PYTHON_WORDS = ("True", "False", "None")
CDATA = ("<![CDATA[", "]]>")
ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}

_TAG_KEY = Wildcard(r'[^<>"&/\x00-\x1f]', 1, UNBOUNDED)
_ATTRIBUTE_KEY = Wildcard(r'[^<>"\x00-\x1f]', 1, UNBOUNDED)
_BARE_KEY = Wildcard(r"""[^<>"':=,(){}\[\]\x00-\x1f]""", 1, UNBOUNDED)


@dataclass(frozen=True, kw_only=True)
class Style:
    """An object is its members between `brackets`, and a member is `key`, a value and `end`.

    There are two families. In markup, `end` closes a member, and a string stands raw before it.
    In a literal notation such as Python's, a string stands between `quotes`, and there is no `end`.
    """

    key: str
    """What comes before a value. It has `{key}`, and has `{type}` if there are `types`."""

    end: str = ""
    """What comes after a value. It may have `{key}`."""

    separator: str = ""
    """What stands between two members or items. Whitespace around it is free."""

    brackets: tuple[str, str] = ("", "")

    spacing: str = ""
    """The whitespace that the family writes after a member, and for `{gap}`."""

    padding: str = ""
    """What the family writes on each side of a raw value, and a reader takes off again."""

    wrapper: tuple[str, str] = ("", "")
    """In markup, two texts that may enclose a string and are no part of it, as XML's CDATA."""

    quotes: tuple[str, ...] = ()
    escapes: bool = False
    """Whether a backslash in a quoted string starts an escape, as in JSON and Python."""

    loose_quotes: bool = False
    """Whether a string with escapes may also hold line ends and its own quote as they are.

    Such a string ends as one without escapes does. It is for templates that never escape.
    """

    quoted_keys: bool = False
    """Whether a key is written as a string is. If not, it stands raw."""

    entities: str = ""
    """The characters of a raw key that are written as XML entities."""

    types: tuple[tuple[str, str], ...] = ()
    """For each of `KINDS`, the label that `{type}` stands for.

    A further label for a kind is admitted only where the schema allows several kinds.
    """

    words: tuple[str, str, str] = JSON_WORDS
    """How the family writes true, false and null. JSON's words are always admitted too."""

    nested: Literal["json", "python", "same"] = "json"
    """How arrays and objects are written inside a member."""

    item: tuple[str, str] = ("", "")
    """In markup that nests, what comes before and after an item of an array."""

    @property
    def inner(self) -> "Style":
        """The style of the arrays and objects inside a member."""
        return {"json": JSON, "python": PYTHON_LITERAL, "same": self}[self.nested]

    @property
    def key_wildcard(self) -> Wildcard:
        """Any undeclared key, where keys stand raw."""
        if self.quotes:
            return _BARE_KEY
        return _TAG_KEY if "{key}" in self.end else _ATTRIBUTE_KEY

    def spell_key(self, key: str) -> str:
        """A raw key as it is written."""
        return key.translate({ord(character): ENTITIES[character] for character in self.entities})

    def read_key(self, spelled: str) -> str:
        """The raw key that is written like this."""
        for character in sorted(self.entities, key="&".__eq__):
            spelled = spelled.replace(ENTITIES[character], character)
        return spelled.rstrip(" ") if self.quotes else spelled

    def as_data(self) -> str | dict[str, Any]:
        """The value of a structural tag's `style`: XGrammar's name for it, or else its fields."""
        for name, style in STYLES.items():
            if style == self:
                return name
        changed = [field for field in fields(self) if getattr(self, field.name) != field.default]
        return {field.name: getattr(self, field.name) for field in changed}


JSON = Style(
    key="{key}{gap}: {gap}",
    separator=", ",
    brackets=("{", "}"),
    quotes=('"',),
    escapes=True,
    quoted_keys=True,
    nested="same",
)
PYTHON_LITERAL = replace(JSON, quotes=("'", '"'), words=PYTHON_WORDS)


def _labels(**labels: str) -> tuple[tuple[str, str], ...]:
    """The labels by kind. `other` is that of the kinds that are not named."""
    return tuple((kind, labels.get(kind) or labels.get("other") or kind) for kind in KINDS)


def _deepseek(tag: str) -> Style:
    return Style(
        key=f'<{tag} name="{{key}}" string="{{type}}">',
        end=f"</{tag}>",
        spacing="\n",
        types=_labels(string="true", other="false"),
    )


_MINIMAX = "]<]minimax[>["

STYLES = {
    "json": JSON,
    "qwen_xml": Style(
        key="<parameter={key}>", end="</parameter>", spacing="\n", padding="\n", words=PYTHON_WORDS
    ),
    "minimax_xml": Style(key='<parameter name="{key}">', end="</parameter>", spacing="\n"),
    "minimax_m3_xml": Style(
        key=_MINIMAX + "<{key}>",
        end=_MINIMAX + "</{key}>",
        nested="same",
        item=(_MINIMAX + "<item>", _MINIMAX + "</item>"),
    ),
    "deepseek_xml": _deepseek("｜DSML｜parameter"),
    "deepseek_v4_1_xml": _deepseek("｜DSML｜ parameter"),
    "glm_xml": Style(key="<arg_key>{key}</arg_key>{gap}<arg_value>", end="</arg_value>"),
    "cohere_xml": Style(
        key='<cofl:value name="{key}" type="{type}">',
        end="</cofl:value>",
        entities='&<>"',
        types=_labels(string="raw", array="list", object="dict", other="json"),
        nested="same",
        item=('<cofl:value type="{type}">', "</cofl:value>"),
    ),
    "kimi_k3_xml": Style(
        key='<|open|>argument key="{key}" type="{type}"<|sep|>',
        end="<|close|>argument<|sep|>",
        entities='&"',
        types=(*_labels(), ("number", "integer")),
    ),
    "gemma": Style(
        key="{key}{gap}:{gap}",
        separator=",",
        brackets=("{", "}"),
        quotes=('<|"|>',),
        words=("true", "false", "None"),
        nested="same",
    ),
    "python": Style(
        key="{key}{gap}={gap}",
        separator=", ",
        quotes=('"', "'"),
        escapes=True,
        words=PYTHON_WORDS,
        nested="python",
    ),
}
"""The styles by name. All but "python", the arguments of a Python call, are XGrammar's."""
