import dataclasses
import datetime
import enum
import json
import random
import re
import subprocess
import sys
import typing
import uuid
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest
from json_outputs import check, compile_schema, walk
from pydantic import BaseModel, Field
from typing_extensions import TypeAliasType

import maskwright as mw
from maskwright.constraints import Quote
from maskwright.constraints.forms import parse


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: set[str]


class Owner(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]


class Tree(BaseModel):
    label: str
    children: list["Tree"] = []


class Size(enum.IntEnum):
    SMALL = 1
    LARGE = 2


@dataclasses.dataclass
class Parcel:
    size: Size
    weights: tuple[float, float]
    note: str | None = None


class Address(typing.TypedDict, total=False):
    street: str
    former: list["Address"]


class Letter(typing.TypedDict):
    to: Address | None
    pages: Annotated[int, Field(gt=0)]


@dataclasses.dataclass
class Bag:
    letters: dict[str, Letter]
    sealed: bool = False


def field(hint):
    return pydantic.create_model("Holder", value=hint)


def matching(pattern):
    return Annotated[str, Field(pattern=pattern)]


LOCAL = "2024-05-01T07:15:00"
NAME = TypeAliasType("NAME", str)
KEEP = pydantic.BeforeValidator(lambda value: value)
TRIMMED = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=2)]
IN_2020 = Annotated[
    datetime.date, Field(gt=datetime.date(2019, 12, 31), le=datetime.date(2020, 12, 31))
]
AFTERNOON = Annotated[
    datetime.datetime,
    Field(
        ge=datetime.datetime.fromisoformat("2020-06-01T14:00:00.500+02:00"),
        lt=datetime.datetime(2020, 6, 1, 18),
    ),
]
FIELDS = [
    Decimal,
    Annotated[Decimal, Field(gt=Decimal("0.1"), le=5)],
    Annotated[Decimal, Field(max_digits=5, decimal_places=2)],
    Annotated[Decimal, Field(max_digits=3)],
    Annotated[Decimal, Field(decimal_places=1)],
    datetime.datetime,
    pydantic.NaiveDatetime,
    pydantic.AwareDatetime,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    uuid.UUID,
    pydantic.UUID4,
    pydantic.HttpUrl,
    frozenset[Size],
    Annotated[set[tuple[bool, Size]], Field(min_length=2)],
    Annotated[set[int], Field(min_length=3)],
    Annotated[float, Field(default=float("inf"), le=float("inf"))],
    Annotated[int | float, Field(gt=3)],
    Annotated[int, KEEP, Field(gt=3, le=9)],
    Annotated[Decimal, KEEP, Field(ge=Decimal("0.5"))],
    Annotated[str, KEEP, Field(pattern="^a+$")],
    Annotated[str, Field(pattern=r"^\w+\s[^\d]$")],
    Annotated[str, Field(pattern=re.compile(r"^\W[^k]\S+$", re.IGNORECASE))],
    dict[Annotated[str, Field(pattern="^[a-z&&[^aeiou]]+$")], bool],
    TRIMMED,
    IN_2020,
    AFTERNOON,
    dict[Literal["a"] | uuid.UUID | None, bool],
    dict[int, bool],
    dict[Decimal, bool],
    dict[Size, bool],
    dict[uuid.UUID, bool],
    dict[Annotated[str, Field(pattern="^a+$")], bool],
]


@pytest.mark.parametrize("model", [Owner, Tree, Parcel, list[Cat], *map(field, FIELDS)])
def test_random_outputs_parse_back(model):
    compiled, rng = compile_schema(model, whitespace="compact"), random.Random(0)
    adapter = pydantic.TypeAdapter(model)
    parsed = [adapter.validate_json(walk(compiled, rng, 60)) for _ in range(25)]
    assert any(value != parsed[0] for value in parsed)


@pytest.mark.parametrize(
    ("model", "accepted", "rejected"),
    [
        (Owner, [{"pet": {"kind": "cat"}}], [{"pet": {}}, {"pet": {"kind": "cat", "tricks": []}}]),
        (Dog, [{"tricks": ["a", "b"]}], [{"tricks": ["a", "a"]}]),
        (Tree, [{"label": "a", "children": [{"label": "b"}]}], [{"label": "a", "extra": 1}]),
        (field(Decimal), [{"value": "19.99"}, {"value": 19.99}], [{"value": "cheap"}]),
        (field(datetime.datetime), [], [{"value": "2016-12-31T23:59:60Z"}]),
        (Annotated[int | float, Field(gt=3)], [4, 3.5], [3, 0.5]),
        (Annotated[int, KEEP, Field(gt=3, le=9)], [4, 9], [3, 10]),
        (Letter, [{"to": {"former": [{}]}, "pages": 1}], [{"to": None}, {"to": None, "pages": 0}]),
        (Bag, [{"letters": {"a": {"to": None, "pages": 1}}}], [{"letters": {"a": {}}}, {}]),
    ],
)
def test_types_are_enforced(model, accepted, rejected):
    check(model, accepted, rejected)


@pytest.mark.parametrize(
    ("hint", "accepted", "rejected"),
    [
        (TRIMMED, ["a b"], ["a ", "  "]),
        (IN_2020, ["2020-01-01", "2020-12-31"], ["2019-12-31", "2021-01-01"]),
        (
            AFTERNOON,
            ["2020-06-01T12:00:01Z", "2020-06-01T17:59:59Z", "2020-06-01T14:00:01"],
            ["2020-06-01T12:00:00Z", "2020-06-01T18:00:00Z", "2020-06-01T13:00:00"],
        ),
        (datetime.datetime, [LOCAL, LOCAL + ".5", LOCAL + "Z", LOCAL + "-05:00"], [LOCAL + "."]),
        (pydantic.NaiveDatetime, [LOCAL], [LOCAL + "Z"]),
        (pydantic.AwareDatetime, [LOCAL + "Z"], [LOCAL]),
        (
            datetime.datetime,
            ["2024-05-01 07:15", "2024-05-01T07:15+0100", "2024-05-01", LOCAL + ".123456789"],
            ["2024-05-01T07", "2024-05-01T07:15.5", "2023-02-29", LOCAL + ".0000000000"],
        ),
        (Annotated[datetime.datetime, Field(strict=True)], [LOCAL], ["2024-05-01"]),
        (datetime.time, ["07:15:00", "07:15:00Z", "07:15"], ["24:00:00", "23:59:60Z"]),
        (datetime.timedelta, ["PT1.5S", "-P1D", "PT1H30S", "P1Y2D"], ["P", "PT", "P1.5Y2D"]),
        (Annotated[bytes, Field(max_length=3)], ["abc"], ["éé"]),
        (matching(r"^\w+$"), ["Søren"], ["a b", "a\n"]),
        (matching("^[a-z&&[^aeiou]]+$"), ["xyz"], ["a]", "a"]),
        (matching(re.compile("^[a-z]+$", re.IGNORECASE)), ["Abc", "abc\n"], ["a1"]),
        (matching(re.compile(r"^\w . # note", re.A | re.S | re.X)), ["a\n"], ["ø\n"]),
        (Annotated[str, KEEP, Field(pattern=re.compile("^a", re.I))], ["A"], ["b"]),
        (Annotated[str, Quote("to New York")], ["New York"], ["", "Paris", "New Yo"]),
        (Annotated[str | None, Quote("a 12"), Field(pattern=r"^\d")], ["12", None], ["a", "3"]),
        (Annotated[set[str], Quote("a b")], [["a", "a b"]], [["a", "a"], ["c"]]),
        (Annotated[tuple[str, int], Quote("a b")], [["a", 1]], [["c", 1]]),
        (Annotated[str | Literal["none"], Quote("a b")], ["a", "none"], ["c"]),
        (Annotated[str, Quote("a b"), Quote("b c")], ["b"], ["a", "c"]),
        (tuple[Annotated[list[NAME], Quote("a b")], NAME], [[["a"], "c"]], [[["c"], "c"]]),
    ],
)
def test_strings_are_held_to_what_pydantic_checks(hint, accepted, rejected):
    model = field(hint)
    check(model, *([{"value": text} for text in texts] for texts in (accepted, rejected)))
    for text in accepted:
        model.model_validate_json(json.dumps({"value": text}))


def test_a_dataclass_around_a_typed_dict_is_parsed_to_itself():
    letters = {"a": {"to": None, "pages": 1}}
    assert parse(json.dumps({"letters": letters}), Bag) == Bag(letters)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_each_model_has_its_own_regex_engine():
    class Inner(BaseModel, regex_engine="python-re"):
        code: matching("^(?!x)[[:alpha:]]$")

    class Outer(BaseModel):
        inner: Inner
        code: matching("^[[:alpha:]]$")

    good = {"inner": {"code": "a]"}, "code": "b"}
    Outer.model_validate(good)
    check(Outer, [good], [good | {"code": "a]"}, good | {"inner": {"code": "b"}}])


def test_a_dataclass_has_the_settings_of_the_model_around_it():
    @dataclasses.dataclass
    class Inner:
        code: matching("^(?!x).$")
        when: datetime.datetime

    class Outer(BaseModel, regex_engine="python-re", strict=True):
        inner: Inner

    bad = [{"code": "x", "when": LOCAL}, {"code": "a", "when": "2024-05-01"}]
    check(Outer, [{"inner": {"code": "a", "when": LOCAL}}], [{"inner": inner} for inner in bad])


def test_a_pattern_that_pydantic_refuses_is_refused_with_its_reason():
    with pytest.raises(mw.ConstraintError, match="look-around"):
        mw.JsonSchema(matching("^(?=a)a$"))


def test_a_recursive_model_carries_options():
    class Node(BaseModel, json_schema_extra={"x-maskwright": {"whitespace": "compact"}}):
        below: list["Node"]

    check(Node.model_json_schema(), ['{"below":[]}'], ['{"below": []}'])
    assert not compile_schema(Node).warnings


def test_a_pattern_that_all_dialects_read_alike_names_no_engine():
    assert mw.JsonSchema(matching("^[A-Z]{3}-[0-9]+$")).schema.keys() == {"type", "pattern"}


def test_a_quote_can_wait_for_the_requests_text():
    check(list[Annotated[str, Quote()]], [["b"]], [["c"]], quote_from="a b")
    with pytest.raises(mw.ConstraintError, match="Quote applies to a string"):
        mw.JsonSchema(Annotated[int, Quote()])
    with pytest.raises(mw.ConstraintError, match="parentheses"):
        mw.JsonSchema(Annotated[str, Quote])


def test_extra_keys_can_be_allowed():
    check(Tree, [{"label": "a", "extra": 1}], [], extra_keys="allow")


@pytest.mark.parametrize("model", [type("Opaque", (), {}), field(typing.Callable[[], int])])
def test_a_type_without_a_schema_is_refused(model):
    with pytest.raises(mw.ConstraintError, match="has no JSON Schema"):
        mw.JsonSchema(model)


def test_pydantic_is_imported_only_for_types():
    code = "import sys, maskwright as mw; mw.JsonSchema({}); sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_alias_is_a_type():
    check(pydantic.JsonValue, [{"a": [1, None]}], ["{"])
    check(typing.NewType("Age", int), [7], ['"7"'])
