import datetime
import ipaddress
import json
import random
import uuid

import pytest
from json_outputs import check, compile_schema, walk

CASES = {
    "date": (["2024-02-29", "2000-02-29"], ["2023-02-29", "1900-02-29", "2024-04-31", "24-01-01"]),
    "time": (["07:05:00.25+05:30", "23:59:60Z"], ["07:05:00", "24:00:00Z", "12:00:60Z"]),
    "date-time": (["2031-07-04T09:00:00Z"], ["2031-07-04 09:00:00Z", "2031-06-31T09:00:00Z"]),
    "duration": (["P3Y1M", "PT5M20S", "P6W"], ["P", "PT", "P3S", "P1W1D"]),
    "email": (
        ["a.b+c@mail.example", '"a b"@x.org', "a@[10.0.0.1]"],
        ["a", "a..b@x.org", "a@-x", "a" * 65 + "@x"],
    ),
    "hostname": (
        ["a--b.example", "ab-c", "abc--d", "a" * 63],
        ["a_b", "-a", "a" * 64, "a." * 127 + "a", "xn--a"],
    ),
    "ipv4": (["10.0.0.255"], ["10.0.0.256", "10.0.0", "010.0.0.1"]),
    "ipv6": (["::", "fd00::7", "::ffff:10.0.0.1"], [":::", "1::2::3", "1:2:3:4:5:6:7"]),
    "uuid": (["0f8fad5b-d9cb-469f-a165-70867728950e"], ["0f8fad5bd9cb469fa16570867728950e"]),
    "uri": (["https://u@[::1]:80/a%20b?c#d", "urn:a:b"], ["/a", "http://a b", "http://é", "a:%2"]),
    "uri-reference": (["", "../a?b", "//host"], ["a b", "1:a"]),
    "iri": (["https://bücher.example/ß"], ["bücher"]),
    "iri-reference": (["bücher#ß"], ["a\\b"]),
    "uri-template": (["/a/{b}{?c,d*}{e:3}"], ["{a", "{}", "{a:0}"]),
    "json-pointer": (["", "/a~1b/0"], ["a", "/~2"]),
    "relative-json-pointer": (["0", "2/a", "1#"], ["/a", "01"]),
}


@pytest.mark.parametrize("name", CASES)
def test_formats(name):
    accepted, rejected = (
        [json.dumps(t, ensure_ascii=False) for t in texts] for texts in CASES[name]
    )
    check({"format": name}, [*accepted, 1], rejected)


@pytest.mark.parametrize(
    ("name", "parse"),
    [
        ("date", datetime.date.fromisoformat),
        ("ipv4", ipaddress.IPv4Address),
        ("ipv6", ipaddress.IPv6Address),
        ("uuid", uuid.UUID),
    ],
)
def test_random_outputs_parse(name, parse):
    compiled, rng = compile_schema({"type": "string", "format": name}), random.Random(0)
    for _ in range(40):
        assert parse(json.loads(walk(compiled, rng)))


@pytest.mark.parametrize(("name", "rest"), [("date", ""), ("date-time", "T00:00:00Z")])
def test_the_year_zero_is_written_neither_as_a_date_nor_as_something_else(name, rest):
    first, zero = f'"0001-01-01{rest}"', f'"0000-02-29{rest}"'
    check({"format": name}, [first], [zero])
    check({"not": {"format": name}}, [f'"0000-02-30{rest}"'], [first, zero])


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("time", "07:15:00", "Z"),
        ("time-local", "07:15:00", ""),
        ("date-time", "2024-02-29T07:15:00", "+01:00"),
        ("date-time-local", "2024-02-29T07:15:00", ""),
    ],
)
def test_a_fraction_of_a_second_has_at_most_nine_digits(name, start, end):
    whole, nine, ten = (f'"{start}{part}{end}"' for part in ("", "." + "0" * 9, "." + "0" * 10))
    other_offset = f'"{start}{"" if end else "Z"}"'
    check({"format": name}, [whole, nine], [ten, other_offset])
    check({"not": {"format": name}}, [other_offset], [whole, nine, ten])
