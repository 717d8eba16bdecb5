import dataclasses
import datetime
import enum
import random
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

import maskwright as mw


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


FIELDS = [
    Decimal,
    Annotated[Decimal, Field(gt=Decimal("0.1"), le=5)],
    Annotated[Decimal, Field(max_digits=5, decimal_places=2)],
    Annotated[Decimal, Field(max_digits=3)],
    Annotated[Decimal, Field(decimal_places=1)],
    datetime.datetime,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    uuid.UUID,
    pydantic.UUID4,
    pydantic.HttpUrl,
    frozenset[Size],
    Annotated[set[int], Field(min_length=3)],
    Annotated[float, Field(default=float("inf"), le=float("inf"))],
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
        (Letter, [{"to": {"former": [{}]}, "pages": 1}], [{"to": None}, {"to": None, "pages": 0}]),
        (Bag, [{"letters": {"a": {"to": None, "pages": 1}}}], [{"letters": {"a": {}}}, {}]),
    ],
)
def test_types_are_enforced(model, accepted, rejected):
    check(model, accepted, rejected)


def test_extra_keys_can_be_allowed():
    check(Tree, [{"label": "a", "extra": 1}], [], extra_keys="allow")


@pytest.mark.parametrize("model", [type("Opaque", (), {}), field(typing.Callable[[], int])])
def test_a_type_without_a_schema_is_refused(model):
    with pytest.raises(mw.ConstraintError, match="has no JSON Schema"):
        mw.JsonSchema(model)


def test_pydantic_is_imported_only_for_types():
    code = "import sys, maskwright as mw; mw.JsonSchema({}); sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
