"""Numbers and dates as people write them."""

import pytest

from maskwright.model.extraction.readings import Mentions, locale_named
from maskwright.model.extraction.slots import Kind


def readings(kind, text, excerpt, locale=None):
    mentions = Mentions(text, locale and locale_named(locale)).of_kind(kind)
    return [own for one in mentions if one.excerpt == excerpt for own in one.readings]


@pytest.mark.parametrize(
    ("text", "excerpt", "locale", "values"),
    [
        ("Total $1,250.00.", "$1,250.00", None, [1250]),
        ("Summe 1.250,00 €", "1.250,00 €", None, [1250]),
        ("1 250,50 EUR", "1 250,50", None, [1250.5]),
        ("CHF 1'250.50", "1'250.50", None, [1250.5]),
        ("₹1,25,000", "1,25,000", None, [125_000]),
        ("RM12.50", "12.50", None, [12.5]),
        ("RM12.50", "12", None, []),
        ("a loss of -$3.5 million", "-$3.5 million", None, [-3_500_000]),
        ("a loss of -$3.5 million", "3.5", None, []),
        ("pages 3-5", "5", None, [5]),
        ("Twenty-one days", "Twenty-one", None, [21]),
        ("1,250 kg", "1,250", None, [1.25, 1250]),
        ("1,250 kg at 0.50", "1,250", None, [1250]),
        ("1,250 kg zu 0,50", "1,250", None, [1.25]),
        ("1,250 kg, 0.50 or 0,50", "1,250", None, [1.25, 1250]),
        ("1.250 kg", "1.250", "de", [1250]),
        ("$1,250", "$1,250", None, [1250]),
        ("0.125 l", "0.125", None, [0.125]),
        ("version 1.2.3", "1.2.3", None, []),
    ],
)
def test_numbers(text, excerpt, locale, values):
    assert readings(Kind.NUMBER, text, excerpt, locale) == values


@pytest.mark.parametrize(
    ("text", "excerpt", "locale", "days"),
    [
        ("on 3 March\n2026.", "3 March 2026", None, ["2026-03-03"]),
        ("Mar. 4th, 2026", "Mar. 4th, 2026", None, ["2026-03-04"]),
        ("this 3rd day of May, 2026", "3rd day of May, 2026", None, ["2026-05-03"]),
        ("am 4. März 2026", "4. März 2026", None, ["2026-03-04"]),
        ("于2026年3月4日", "2026年3月4日", None, ["2026-03-04"]),
        ("2026-03-04", "2026-03-04", "en_GB", ["2026-03-04"]),
        ("DATE:25/12/18 10:00", "25/12/18", None, ["2018-12-25"]),
        ("05-Mar-18", "05-Mar-18", None, ["2018-03-05"]),
        ("03/04/2026", "03/04/2026", None, ["2026-03-04", "2026-04-03"]),
        ("03/04/2026 to 25/04/2026", "03/04/2026", None, ["2026-04-03"]),
        ("03/04/2026", "03/04/2026", "en-US", ["2026-03-04"]),
        ("31/02/2026", "31/02/2026", None, []),
        ("table 7 March 14, 2025", "March 14, 2025", None, ["2025-03-14"]),
        ("12 Elm 2024", "12 Elm 2024", None, []),
    ],
)
def test_dates(text, excerpt, locale, days):
    assert [str(own.date()) for own in readings(Kind.DATE, text, excerpt, locale)] == days


def test_a_time_has_a_zone_only_if_the_text_gives_one():
    text = "3 March 2026 at 2:30 pm, or 2026-03-04T10:00:00+02:00, open 9:00-17:00"
    found = Mentions(text, None)
    assert [one.readings[0].isoformat() for one in found.of_kind(Kind.DATE_TIME)] == [
        "2026-03-03T14:30:00",
        "2026-03-04T10:00:00+02:00",
    ]
    assert [one.excerpt for one in found.of_kind(Kind.TIME)][-2:] == ["9:00", "17:00"]
