"""Each type that Pydantic or msgspec knows is refused, or every output of it parses."""

import collections
import dataclasses
import enum
import ipaddress
import json
import pathlib
import random
import re
import typing
import uuid
import zoneinfo
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import pydantic
import pydantic.networks
import pydantic.types
import pydantic.v1
import pytest
from hypothesis import given
from hypothesis import strategies as st
from json_outputs import accepts, check, compile_schema, walk
from msgspec import Meta, Struct
from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType

import maskwright as mw
from maskwright.constraints import Quote
from maskwright.constraints.forms import parse
from maskwright.constraints.python_types import ranges

SAMPLES = 8
THEN = pydantic.AfterValidator(lambda value: value)
Corner = enum.Enum("Corner", {"ORIGIN": (0, 0), "FAR": (1, 1)})
Colour = enum.Enum("Colour", {"RED": "red", "BLUE": "blue"})
Level = enum.IntEnum("Level", "LOW HIGH")


class Pair(NamedTuple):
    left: int
    right: str = ""


class Thawed(BaseModel):
    size: int


class Frozen(BaseModel, frozen=True):
    size: int


def holder(hint, **config):
    return pydantic.create_model("Holder", __config__=ConfigDict(**config), value=(hint, ...))


def having(hint, **constraints):
    return Annotated[hint, Field(**constraints)]


def exported_types():
    """All that Pydantic exports as a type, so that one which it adds later is tried too."""
    others = r"Strict$|Secret$|Enc|.*Encoder|Get|Tag|Discr|FailFast|Allow|.*Constraints|OnError"
    return {
        name: getattr(module, name)
        for module in (pydantic.types, pydantic.networks)
        for name in module.__all__
        if name[0].isupper() and not re.match(others, name)
    }


EXPORTED = exported_types()
REFUSED_BY_NAME = {"FilePath", "DirectoryPath", "NewPath", "SocketPath", "ImportString"}
REFUSED_BY_NAME |= {"Json", "PaymentCardNumber"}
PLAIN = [
    *(bool, int, float, str, bytes, complex, Decimal, Fraction, Any, typing.Hashable, Pair, Colour),
    *(date, time, datetime, timedelta, uuid.UUID, pathlib.Path, zoneinfo.ZoneInfo, set, frozenset),
    *(
        getattr(ipaddress, f"IPv{v}{kind}")
        for v in "46"
        for kind in ("Address", "Interface", "Network")
    ),
    *(collections.deque[int], collections.Counter[Level], collections.OrderedDict[int, bool]),
    *(collections.defaultdict[int, bool], typing.Mapping[date, bool], set[Frozen]),
    *(dict[key, bool] for key in (float, bool, Colour, Level, timedelta, bytes, int | None)),
]
CONSTRAINED = [
    *(having(float, multiple_of=step) for step in (0.1, 0.01, 0.3, 0.25, 3, 1e-7)),
    having(float, multiple_of=0.1, ge=10_000_000),
    having(float, multiple_of=0.07, ge=4_000_000),
    having(Decimal, multiple_of=Decimal("0.05")),
    having(Fraction, gt=Fraction(1, 3), le=Fraction(7, 10)),
    having(Fraction, multiple_of=Fraction(3, 2)),
    dict[having(int, gt=-13, le=1024), bool],
    dict[having(int, ge=0, le=50, multiple_of=7), bool],
    dict[having(float, gt=0.5, lt=3), bool],
    dict[having(Decimal, max_digits=2), bool],
    dict[having(date, ge=date(2024, 2, 28)), bool],
    having(dict[int, bool], min_length=2),
    having(time, gt=time(9, 30), le=time(17, 0, 30)),
    having(time, ge=time(9, tzinfo=timezone(timedelta(hours=5)))),
    having(timedelta, gt=timedelta(0)),
    having(timedelta, ge=timedelta(minutes=15), lt=timedelta(hours=2, seconds=1)),
    having(timedelta, gt=timedelta(days=-2), le=timedelta(seconds=-1.5)),
    having(pydantic.AwareDatetime, lt=datetime(1, 1, 2, tzinfo=timezone.utc)),
    having(pydantic.HttpUrl, max_length=16),
    having(pydantic.SecretStr, min_length=3),
    having(typing.Sequence[bool], min_length=2),
    having(str | list[bool], min_length=2),
    Annotated[str, pydantic.StringConstraints(ascii_only=True)],
    Annotated[date, THEN, Field(gt=date(9000, 1, 1))],
    Annotated[Decimal, THEN, Field(max_digits=2)],
    Annotated[float, THEN, Field(multiple_of=0.5)],
    Annotated[timedelta, THEN, Field(lt=timedelta(0))],
    Annotated[datetime, THEN, Field(gt=datetime(2020, 1, 1))],
    Annotated[int | None, THEN, Field(gt=3)],
    having(pydantic.Base64Str, max_length=4),
    having(float, gt=2**53, lt=2**53 + 4),
    having(Decimal, max_digits=1, decimal_places=1),
    pydantic.OnErrorOmit[int],
]
CONFIGURED = [
    holder(having(bytes, min_length=2, max_length=4), val_json_bytes="base64"),
    holder(having(bytes, min_length=1), val_json_bytes="hex"),
    holder(timedelta, ser_json_timedelta="float"),
    holder(Pair, str_min_length=3),
    holder(having(int, validation_alias=AliasChoices(AliasPath("a", 0), "b"))),
    holder(having(int, validation_alias=AliasPath("a", 0)), populate_by_name=True),
]
REFUSED = [
    *(
        Corner,
        Literal[Colour.RED],
        Literal[b"x"],
        re.Pattern,
        pydantic.Json[int],
        SkipJsonSchema[int],
    ),
    *(set[Thawed], set[list[int]], dict[tuple[int, int], int], dict[Literal[1], int]),
    having(int, validation_alias=AliasPath("a", 0)),
    having(set[datetime], min_length=2),
    having(set[int | bool], min_length=2),
    having(dict[float, int], min_length=2),
    having(date | datetime, gt=date(2020, 1, 1)),
    having(pathlib.Path, min_length=3),
    dataclasses.make_dataclass("Twins", [("a", int), ("b", having(str, validation_alias="a"))]),
    having(set[Annotated[str, pydantic.StringConstraints(to_lower=True)]], min_length=2),
    having(pydantic.Base64Bytes, min_length=3),
    having(timedelta, multiple_of=timedelta(minutes=5)),
    dict[having(int, multiple_of=3), int],
    Annotated[float, THEN, Field(multiple_of=0.1)],
    *(EXPORTED[name] for name in sorted(REFUSED_BY_NAME)),
]


def assert_outputs_parse(model):
    compiled, rng = compile_schema(model, whitespace="compact"), random.Random(0)
    assert compiled.warnings == ()
    for _ in range(SAMPLES):
        parse(walk(compiled, rng, 60), model)


@pytest.mark.parametrize("name", sorted(EXPORTED.keys() - REFUSED_BY_NAME))
def test_every_output_of_pydantics_own_types_parses(name):
    assert_outputs_parse(holder(EXPORTED[name]))


@pytest.mark.parametrize("model", [*map(holder, PLAIN + CONSTRAINED), *CONFIGURED])
def test_every_output_parses(model):
    assert_outputs_parse(model)


@pytest.mark.parametrize("hint", [dict[Level, bool], pydantic.Base64Str, pydantic.ByteSize, set])
def test_every_output_of_a_shared_alias_parses(hint):
    alias = TypeAliasType("Alias", hint)
    assert_outputs_parse(tuple[alias, alias, dict[TypeAliasType("Key", int), alias]])


@pytest.mark.parametrize("hint", PLAIN)
def test_every_output_parses_in_strict_mode(hint):
    assert_outputs_parse(holder(hint, strict=True))


@pytest.mark.parametrize("hint", REFUSED)
def test_what_cannot_be_enforced_is_refused_at_its_place(hint):
    with pytest.raises(mw.ConstraintError) as caught:
        mw.JsonSchema(holder(hint))
    assert re.match(r"/properties/value|/\$defs/(Corner|Twins)", caught.value.location)


TODAY = date.today()


@pytest.mark.parametrize(
    ("hint", "accepted", "rejected"),
    [
        (having(float, multiple_of=0.1), [0.3, -4000000.2, 10000000], [10000000.2, 0.25]),
        (dict[having(int, ge=1, le=12), int], [{"1": 0, "12": 0}], [{"0": 0}, {"13": 0}]),
        (having(time, ge=time(9), lt=time(17)), ["09:00", "16:59:59"], ["08:59:59", "17:00"]),
        (
            having(timedelta, gt=timedelta(0), le=timedelta(hours=2)),
            ["PT1H30M", "PT2H", "PT90M"],
            ["PT0S", "PT2H1S", "-PT1H"],
        ),
        (pydantic.PastDate, ["1999-12-31", str(TODAY - timedelta(1))], [str(TODAY + timedelta(1))]),
        (pydantic.FutureDate, [str(TODAY + timedelta(2))], [str(TODAY)]),
        (pydantic.Base64Str, ["aGk=", "aGVsbG8gd29ybGQh"], ["hi", "/w=="]),
        (Fraction, ["2/3", 0.5], ["1/0", "half"]),
        (complex, ["1.5-2j", "3j", "4"], ["i"]),
        (ipaddress.IPv4Network, ["10.0.0.0/8", "192.168.1.128/25"], ["10.0.0.1/8"]),
        (ipaddress.IPv6Network, ["2001:db8::/32", "fe80::/10", "::/0"], ["2001:db8::/16"]),
        (pydantic.EmailStr, ["ada.l@example.org"], ["ada@localhost", "ada@a.test"]),
        (pydantic.PostgresDsn, ["postgres://ada:pw@db:15432/main"], ["mysql://db/main"]),
    ],
)
def test_ordinary_values_stay_open(hint, accepted, rejected):
    model = holder(hint)
    check(model, *([{"value": value} for value in values] for values in (accepted, rejected)))
    for value in accepted:
        model.model_validate_json(json.dumps({"value": value}))


NUMBERS = st.integers(-1200, 1200) | st.integers(-(10**12), 10**12)


@given(NUMBERS, NUMBERS, NUMBERS)
def test_a_range_of_integers_has_exactly_its_own(low, high, other):
    pattern = ranges.integers(low, high).replace(ranges.NOTHING, "(?!)")
    for value in (other, low - 1, low, low + 1, high - 1, high, high + 1):
        assert bool(re.fullmatch(pattern, str(value))) == (low <= value <= high)


class Cat(Struct, tag=True, rename="camel"):
    """Purrs."""

    lives_left: Annotated[int, Meta(ge=1, le=9)] = 9


class Dog(Struct, tag=True):
    friends: "list[Cat | Dog]"


class Point(Struct, array_like=True, frozen=True):
    x: int
    y: int = 0


@dataclasses.dataclass
class Kennel:
    dog: Dog


def struct(hint):
    return msgspec.defstruct("Holder", [("value", hint)])


STRUCTS = [
    *(bool, int, float, str, bytes, Decimal, Any, Pair, Colour, Level, Literal[1, "a"], set, Point),
    *(date, time, datetime, timedelta, uuid.UUID, Cat | Dog | None, set[Point], tuple[int, str]),
    *(dict[key, bool] for key in (int, float, Level, datetime, Annotated[int, Meta(gt=3, lt=20)])),
    Annotated[bytes, Meta(min_length=2, max_length=4)],
    Annotated[datetime, Meta(tz=True)],
    Annotated[time, Meta(tz=False)],
    Annotated[int, Meta(gt=0, multiple_of=3)],
    Annotated[float, Meta(multiple_of=0.25)],
    Annotated[str, Meta(pattern=r"^\w+\d$", max_length=4)],
    Annotated[set[int], Meta(min_length=2)],
]


@pytest.mark.parametrize("model", [*map(struct, STRUCTS), Dog, list[Cat], Kennel])
def test_every_output_of_a_struct_parses(model):
    assert_outputs_parse(model)


def test_a_struct_is_described_enforced_and_parsed():
    form = mw.JsonSchema(Cat)
    assert form.schema["description"] == "Purrs."
    check(Cat, [{"type": "Cat", "livesLeft": 2}], [{"type": "Cat", "livesLeft": 10}, {}])
    assert parse('{"type": "Cat"}', form) == Cat()
    with pytest.raises(ValueError, match="livesLeft"):
        parse('{"livesLeft": 0}', Cat)


@pytest.mark.parametrize(
    "hint", [complex, set[Cat], Annotated[float, Meta(multiple_of=0.1)], Annotated[str, Quote()]]
)
def test_what_msgspec_would_reject_or_drop_is_refused(hint):
    with pytest.raises(mw.ConstraintError, match=r"msgspec|hashable"):
        mw.JsonSchema(struct(hint))


def test_a_struct_can_quote():
    quote = Annotated[str, Meta(extra_json_schema={"x-quote-from": True})]
    compiled = compile_schema(struct(quote), quote_from="a b")
    assert accepts(compiled, '{"value":"b"}') and not accepts(compiled, '{"value":"c"}')


def test_a_model_of_pydantic_v1_is_refused_by_that_name():
    class Old(pydantic.v1.BaseModel):
        size: int

    for hint in (Old, list[Old], dataclasses.make_dataclass("Box", [("old", Old | None)])):
        with pytest.raises(mw.ConstraintError, match=r"Old is from pydantic\.v1"):
            mw.JsonSchema(hint)
