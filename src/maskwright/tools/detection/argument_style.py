"""Works out the `Style` in which a template prints a call's arguments."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from maskwright.languages.tags.patterns import GAP, SPACE, pattern
from maskwright.languages.tags.style_fields import fault_in
from maskwright.languages.tags.styles import (
    CDATA,
    ENTITIES,
    JSON,
    JSON_WORDS,
    KINDS,
    PYTHON_LITERAL,
    STYLES,
    Style,
)
from maskwright.languages.texts import shared_length
from maskwright.tools.detection.markup import between, pieces, shared_end, shared_start
from maskwright.tools.detection.probes import KEYS, NAMES, VALUES, Prober

_NUMBER = 73519
_SAMPLES: dict[str, Any] = {
    "string": VALUES[0],
    "number": _NUMBER,
    "boolean": True,
    "null": None,
    "array": [],
    "object": {},
}


def candidate_styles(prober: Prober) -> Iterator[Style]:
    """The styles that the template may be using, likeliest first. The caller tries them."""
    text = _printed(prober, VALUES[0])
    if re.search(rf'\{{\s*"{KEYS[0]}"\s*:\s*"{VALUES[0]}"', text):
        yield JSON
    elif f"{{'{KEYS[0]}': " in text:
        yield PYTHON_LITERAL
    else:
        try:
            styles = list(_derived(prober, text))
        except ValueError:
            return  # A key or a value is missing, or they are out of order.
        yield from (style for style in map(_as_known, styles) if fault_in(style) is None)


def arguments_pattern(style: Style) -> re.Pattern[str]:
    """A regex for the arguments of a probe's call, which have one key and one string."""
    quote = "".join(style.quotes[:1])
    key = quote + KEYS[0] + quote if style.quoted_keys else KEYS[0]
    value = style.padding + quote + VALUES[0] + quote + style.padding
    head = style.key.replace(" {gap}", "{gap}")
    inside = (
        *pattern(head, key=key, type=dict(style.types).get("string", "")),
        value,
        *pattern(style.end, key=key),
    )
    opening, closing = style.brackets
    whole = (opening, GAP, *inside, GAP, closing) if opening else inside
    return re.compile("".join(r"\s*" if piece == GAP else re.escape(str(piece)) for piece in whole))


def _printed(prober: Prober, first: Any) -> str:
    """A call with two arguments: this value, and then a string."""
    return prober.reply(prober.turn(None, [{KEYS[0]: first, KEYS[1]: VALUES[1]}])) or ""


def _derived(prober: Prober, text: str) -> Iterator[Style]:
    """`text` is: head KEY infix VALUE link KEY infix VALUE tail."""
    head = text[: text.index(KEYS[0])].rpartition(NAMES[0])[2]
    infix = between(text, KEYS[0], VALUES[0])
    link = between(text, VALUES[0], KEYS[1]).replace(KEYS[0], "{key}")
    tail = text.rpartition(VALUES[1])[2].replace(KEYS[1], "{key}")
    number = _printed(prober, _NUMBER)
    number_infix = between(number, KEYS[0], str(_NUMBER))
    quote = infix.removeprefix(number_infix)
    if infix.startswith(number_infix) and quote and link.startswith(quote):
        style = _quoted_style(prober, head, number_infix, quote, link.removeprefix(quote))
        yield _with_values(prober, style)
        return

    # The link is one member's end and the next one's start. It is cut after what it shares with
    # the tail, which is also a member's end, or else before what it shares with the head.
    for cut in dict.fromkeys(
        (len(shared_start(link, tail)), len(link) - len(shared_end(link, head)))
    ):
        end, opener = link[:cut], link[cut:]
        padding = infix[len(infix.rstrip(SPACE)) :]
        padding = padding if end.startswith(padding) else ""
        types, label_start = _types(prober, infix, number_infix)
        after = infix.removesuffix(padding)
        if types:
            after = after[:label_start] + "{type}" + after[label_start + len(types[0][1]) :]
        style = Style(
            key=opener.lstrip(SPACE) + "{key}" + re.sub(r"(?<=>)\s*(?=</?\w)", "{gap}", after),
            end=end.strip(SPACE),
            spacing="\n" * ("\n" in link[len(end.rstrip(SPACE)) :]),
            padding=padding,
            entities=_entities(prober),
            types=types,
            wrapper=CDATA if CDATA[0] in _printed(prober, "<&\n") else ("", ""),
        )
        yield _with_values(prober, style)


def _quoted_style(prober: Prober, head: str, infix: str, quote: str, separator: str) -> Style:
    is_python = quote in "\"'"
    return Style(
        key=f"{{key}}{{gap}}{infix.strip(SPACE)}{{gap}}",
        separator=separator,
        brackets=("{", "}") if head.rstrip(SPACE).endswith("{") else ("", ""),
        quotes=(quote, *"\"'".replace(quote, "")) if is_python else (quote,),
        escapes=is_python,
        loose_quotes=is_python and "a\\\\b" not in _printed(prober, "a\\b"),
    )


def _entities(prober: Prober) -> str:
    """The characters of a key that the template writes as XML entities."""
    text = prober.reply(prober.turn(None, [{KEYS[0] + "".join(ENTITIES): VALUES[0]}])) or ""
    return "".join(character for character, entity in ENTITIES.items() if entity in text)


def _types(
    prober: Prober, infix: str, number_infix: str
) -> tuple[tuple[tuple[str, str], ...], int]:
    """The label for each kind of value if the template prints one, and its place in the infix."""
    if infix == number_infix:
        return (), 0
    start = len(re.sub(r"\w+$", "", infix[: shared_length([infix, number_infix])]))
    labels = {}
    for kind in KINDS:
        text = _printed(prober, _SAMPLES[kind]).partition(KEYS[0])[2]
        label = re.match(r"\w+", text[start:])
        labels[kind] = label[0] if label else "null"
    return tuple(labels.items()), start


def _with_values(prober: Prober, style: Style) -> Style:
    """The style, with the way in which the template prints words, arrays and objects."""
    words = []
    for word, value in zip(JSON_WORDS, (True, False, None), strict=True):
        printed = _printed(prober, value).partition(KEYS[0])[2].partition(KEYS[1])[0]
        words.append(str(value) if str(value) in pieces(printed) else word)
    style = replace(style, words=(words[0], words[1], words[2]))

    items = [VALUES[0], "Zqitem"]
    array, members = _printed(prober, items), _printed(prober, {"zqinner": VALUES[0]})
    if repr(items[0]) in array or repr(items[0]) in members:
        return replace(style, nested="python")
    if re.search(rf"\[\s*{json.dumps(items[0])}", array):
        return style
    if style.quotes:
        return replace(style, nested="same")
    link = between(array, *items)
    opener = shared_end(link, between(array, KEYS[0], items[0]))
    if "{key}" in style.end:  # An item is then a member with a fixed key.
        before, _, after = style.key.partition("{key}")
        opener = before + link.rpartition(before)[2].removesuffix(after) + after
    elif link.startswith(style.end):
        opener = link.removeprefix(style.end)
    label = dict(style.types).get("string")
    head = opener.strip(SPACE).replace(f'"{label}"', '"{type}"')
    return replace(style, nested="same", item=(head, link.removesuffix(opener).strip(SPACE)))


def _as_known(style: Style) -> Style:
    """The style, with the entities and type labels of the named style that has the same markup."""
    for known in STYLES.values():
        if (known.key, known.end) == (style.key, style.end) and known.end:
            style = replace(style, entities=known.entities or style.entities, types=known.types)
    return style
