"""Finds the numbers and dates in a text, and reads them with Babel, text2num and dateparser.

`1,250` and `03/04/2026` can be read two ways. The caller's locale decides, or else the rest of the
text, if all its other numbers or dates agree. Otherwise both readings are kept, and none is used.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache, cached_property
from threading import Lock
from typing import Any

try:
    from babel import Locale, UnknownLocaleError, numbers
    from dateparser.date import DateDataParser
    from text_to_num import text2num
except ImportError as error:
    message = "extracting numbers and dates needs more packages: install maskwright[extract]"
    raise ImportError(message) from error

from maskwright.decoding import RequestError
from maskwright.model.extraction.result import Span
from maskwright.model.extraction.slots import Kind
from maskwright.model.extraction.source import in_one_line, overlaps

_SIGN = r"(?:(?<![\w.,)%-])[-\u2212])?"
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽] ?|(?<!\w)[A-Z]{2,3} ?)"
_SCALES = {
    "k": 3,
    "K": 3,
    "thousand": 3,
    "M": 6,
    "million": 6,
    "bn": 9,
    "billion": 9,
    "trillion": 12,
}
_SCALE = r"(?:\s+(?i:thousand|[mb]illion|trillion)|[kKM]| ?bn)(?!\w)"
_DIGITS = r"(?:\d+(?:[.,'\u2019\u00a0\u202f]\d+)*|(?<![\w.])\.\d+)"
_SPACED_DIGITS = r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)"
_NUMBERS = [
    re.compile(
        rf"(?P<sign>{_SIGN})(?P<currency>{_CURRENCY})?(?P<inner>(?<=[$€£¥₹₩₽])-)?"
        rf"(?P<bare>(?P<digits>{digits})(?P<scale>{_SCALE})?)(?P<unit> ?[%€£])?"
    )
    for digits in (_DIGITS, _SPACED_DIGITS)
]
_NUMBER_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand"
    r"|[mb]illion|(?:twen|thir|fou?r|fif|six|seven|eigh|nine)(?:teen|ty))"
)
_IN_WORDS = re.compile(rf"\b{_NUMBER_WORD}(?:(?:-|\s+(?:and\s+)?){_NUMBER_WORD})*\b", re.IGNORECASE)
_SEPARATORS = {".": ("en_US", "en_IN"), ",": ("de_DE",)}
"""Locales that group digits in each way there is, by their decimal separator."""

_MONTH, _DAY = r"[^\W\d_]{3,10}\.?", r"\d{1,2}(?:st|nd|rd|th|er|\.|º)?"
_NUMERIC_DATE = r"\d{1,2}(?P<mark>[./-])\d{1,2}(?P=mark)(?:\d{4}|\d\d)"
_DATE = (
    rf"(?<![\d./-])(?:{_NUMERIC_DATE}|\d{{4}}[./-]\d{{1,2}}[./-]\d{{1,2}}"
    rf"|{_DAY}[\s/-]*(?:(?:day\s+)?of\s+|de\s+)?{_MONTH},?[\s/-]*(?:de\s+)?"
    rf"(?:\d{{4}}|\d\d(?![.,:]\d|,?\s+\d{{4}}))"
    rf"|\b{_MONTH}\s+{_DAY},?\s+\d{{4}}"
    rf"|\d{{4}}[年년] ?\d{{1,2}}[月월] ?\d{{1,2}}[日일])(?!\d|[./-]\d)"
)
_TIME = (
    r"(?<![\d:])(?:\d{1,2}(?::\d\d){0,2} ?[AaPp]\.?[Mm]\b|\d{1,2}(?::\d\d){1,2}(?:\.\d+)?(?!\d))"
    r"(?:Z\b|(?<=:\d\d:\d\d) ?[+-]\d\d:?\d\d(?![:\d])| (?:UTC|GMT|[ECMP][SD]T|CES?T)\b)?"
)
_MOMENTS = {
    Kind.DATE: re.compile(rf"(?=(?P<moment>{_DATE}))"),
    Kind.DATE_TIME: re.compile(
        rf"(?=(?P<moment>{_DATE}(?:(?:T|,?\s+(?:at\s+|um\s+|à\s+)?){_TIME})?))"
    ),
    Kind.TIME: re.compile(rf"(?P<moment>{_TIME})"),
}
_LANGUAGES = "en de fr es it pt nl pl sv da nb fi cs tr ru uk id zh ja ko"
"""Trying all of dateparser's languages takes seconds, and finds months in more stray words."""
_parsing_a_date = Lock()  # dateparser's parsers share their settings and caches.


@dataclass(frozen=True)
class Mention:
    """A number or a date in the text."""

    span: Span
    excerpt: str
    readings: tuple[Any, ...]
    """Each `Decimal` or `datetime` that it can stand for."""


def locale_named(name: str) -> Locale:
    """The locale for a name such as `de` or `en-GB`."""
    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError, AttributeError):
        raise RequestError(
            f'locale must be a name such as "en_GB", not {name!r}', "locale"
        ) from None


class Mentions:
    """The mentions in one text. Each kind is looked for once, when it is first asked for."""

    def __init__(self, text: str, locale: Locale | None) -> None:
        self._text, self._locale = text, locale
        self._found: dict[Kind, list[Mention]] = {}

    def of_kind(self, kind: Kind) -> list[Mention]:
        """In the order of the text. `$5` is there twice: with its currency, and without."""
        if kind not in self._found:
            found = self._numbers() if kind is Kind.NUMBER else self._moments(kind)
            self._found[kind] = sorted(set(found), key=lambda one: (one.span[0], -one.span[1]))
        return self._found[kind]

    def _numbers(self) -> Iterator[Mention]:
        matches = [match for pattern in _NUMBERS for match in pattern.finditer(self._text)]
        readings = [_by_separator(match["digits"]) for match in matches]
        # Dates such as 3.4.26 have no reading, so they are no evidence.
        evidence = {next(iter(own)) for own in readings if len(own) == 1}
        if self._locale is not None:
            evidence = {numbers.get_decimal_symbol(self._locale)}
        for match, own in zip(matches, readings, strict=True):
            values = set(own.values())
            if len(values) > 1 and len(evidence) == 1:
                values = {own[mark] for mark in evidence if mark in own} or values
            elif (
                len(values) > 1 and "," in match["digits"] and match["currency"] in ("$", "£", "¥")
            ):
                values = {own["."]}
            factor = Decimal(10) ** _SCALES.get(_scale_name(match["scale"]), 0)
            is_negative = bool(match["sign"] or match["inner"])
            scaled = tuple(sorted((-value if is_negative else value) * factor for value in values))
            starts = [match.start()] if is_negative else [match.start(), match.start("bare")]
            for span in {(a, b) for a in starts for b in (match.end("bare"), match.end())}:
                if scaled:
                    yield self._mention(span, scaled)
        for match in _IN_WORDS.finditer(self._text):
            if (
                not self._text[max(match.start() - 2, 0) : match.start()].strip().isdigit()
            ):  # Not as in "2 million".
                try:
                    value = text2num(in_one_line(match[0]).lower(), "en")
                except ValueError:
                    continue
                yield self._mention(match.span(), (Decimal(value),))

    def _moments(self, kind: Kind) -> Iterator[Mention]:
        last = (0, 0)
        for match in _MOMENTS[kind].finditer(self._text):
            span, excerpt = match.span("moment"), in_one_line(match["moment"])
            if overlaps(span, last):
                continue
            if kind is Kind.TIME:
                excerpt = f"1 January 2000 {excerpt}"
            orders = self._date_orders if re.match(_NUMERIC_DATE, excerpt) else ("DMY",)
            if excerpt[:4].isdigit():
                orders = ("YMD",)
            values = {self._parsed(excerpt, order) for order in orders} - {None}
            if values:
                last = span
                yield self._mention(span, tuple(sorted(values, key=str)))

    @cached_property
    def _date_orders(self) -> tuple[str, ...]:
        if self._locale is not None:
            pattern = self._locale.date_formats["short"].pattern
            return ("".join(sorted("yMd", key=pattern.find)).upper(),)
        shown = set()
        for match in re.finditer(rf"(?<![\d./-]){_NUMERIC_DATE}(?!\d|[./-]\d)", self._text):
            first, second = map(int, match[0].split(match["mark"])[:2])
            if min(first, second) <= 12 < max(first, second) <= 31:
                shown.add("DMY" if first > 12 else "MDY")
        return tuple(shown) if len(shown) == 1 else ("DMY", "MDY")

    def _parsed(self, excerpt: str, order: str) -> datetime | None:
        language = None if self._locale is None else self._locale.language
        with _parsing_a_date:
            value: datetime | None = _date_parser(order, language).get_date_data(excerpt).date_obj
        return value

    def _mention(self, span: Span, readings: tuple[Any, ...]) -> Mention:
        return Mention(span, in_one_line(self._text[slice(*span)]), readings)


def _scale_name(scale: str | None) -> str:
    name = (scale or "").strip()
    return name.lower() if len(name) > 1 else name


def _by_separator(digits: str) -> dict[str, Decimal]:
    """The number under each decimal separator with which it is well formed."""
    plain = re.sub(r"[^\d.,]", "", digits)
    values = {}
    for separator, locales in _SEPARATORS.items():
        for locale in locales:
            try:
                values[separator] = numbers.parse_decimal(plain, locale, strict=True)
                break
            except numbers.NumberFormatError:
                continue
    return values


@cache
def _date_parser(order: str, language: str | None) -> DateDataParser:
    from dateparser.data.languages_info import language_order

    own = [language] if language in language_order else []
    settings = {"STRICT_PARSING": True, "DATE_ORDER": order, "PARSERS": ["absolute-time"]}
    return DateDataParser(
        languages=list(dict.fromkeys(own + _LANGUAGES.split())),
        use_given_order=True,
        settings=settings | {"PREFER_LOCALE_DATE_ORDER": False},
    )
