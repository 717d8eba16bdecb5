"""What an extraction makes of a model's answers."""

import datetime
import json
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field
from scripted_model import ScriptedModel

import maskwright as mw
from maskwright.engine import RequestError

INVOICE = """ACME  Ltd
12 Mill Lane,\r
   Leeds
Date: 3 March 2026
Bolts   2   $4.00
Nuts    2   $6.00
Subtotal $10.00
Total    $10.00"""


class Vendor(BaseModel):
    name: str
    address: str | None = None
    city: str | None = None


class Line(BaseModel):
    item: str
    count: int
    price: Decimal


class Invoice(BaseModel):
    vendor: Vendor
    date: datetime.date
    iban: str | None
    currency: Literal["USD", "EUR"]
    lines: list[Line]
    total: float
    summary: Annotated[str, mw.Generated()]


def answering(answers, fields=None):
    """`answers` has each key's value, or that and its probability, or a function of the text."""

    def script(request):
        (key, schema), *_ = request.constraint.schema["properties"].items()
        if request.prompt.messages[0]["content"].startswith("Say which field"):
            owners = [name for name, own in answers.items() if key in repr(own)] or schema["enum"]
            said = (fields or {}).get(key, owners[0])
        else:
            said = answers[key]
            said = said(request.prompt.user_text) if callable(said) else said
        value, probability = said if isinstance(said, tuple) else (said, 1.0)
        return json.dumps({key: value}, ensure_ascii=False), probability

    return ScriptedModel(script)


def form(required=(), **properties):
    schemas = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    return {"type": "object", "properties": schemas, "required": list(required)}


def test_each_kind_of_value_has_its_place():
    line = {"item": "Bolts", "count": "2", "price": "$4.00"}
    answers = {
        "vendor.name": "ACME Ltd",
        "vendor.address": "12 Mill Lane, Leeds",
        "vendor.city": ("Leeds", 0.9),
        "date": "2026-03-03",
        "iban": ("Leeds", 0.8),
        "currency": ("USD", 0.7),
        "lines": [line, {"item": "Nuts", "count": 2, "price": 6}, line, line],
        "total": "10.00",
        "summary": "Hardware.",
    }
    result = answering(answers, {"Leeds": "vendor.city"}).extract(INVOICE, Invoice)
    assert result.parsed == Invoice(
        vendor=Vendor(name="ACME Ltd", address="12 Mill Lane, Leeds", city="Leeds"),
        date=datetime.date(2026, 3, 3),
        iban=None,
        currency="USD",
        lines=[Line(item="Bolts", count=2, price="4.00"), Line(item="Nuts", count=2, price="6.00")],
        total=10,
        summary="Hardware.",
    )
    spans = {pointer: field.span for pointer, field in result.fields.items()}
    assert INVOICE[slice(*spans["/vendor/address"])] == "12 Mill Lane,\r\n   Leeds"
    assert INVOICE[: spans["/lines/1/count"][1]].endswith("Nuts    2")
    assert spans["/total"][1] == len(INVOICE)
    assert (spans["/currency"], spans["/summary"], "/iban" in spans) == (None, None, False)
    assert result.fields["/currency"].probability == pytest.approx(0.4)  # Chance is 0.5.


@pytest.mark.parametrize(
    ("required", "least", "data"),
    [((), None, {"a": "x"}), ("b", None, {"a": "x", "b": "y"}), ((), 0.05, {"a": "x", "b": "y"})],
)
def test_a_value_that_the_model_doubts_stays_only_if_it_must(required, least, data):
    model = answering({"a": "x", "b": ("y", 0.2)})
    result = model.extract("x y", form(required, a="string", b="string"), min_probability=least)
    assert result.parsed == data
    assert "b" not in data or result.fields["/b"].probability <= 0.2


def test_an_optional_object_is_left_out_whole():
    schema = form(payer=form(["name"], name="string"))
    assert answering({"payer.name": ("x", 0.1)}).extract("x", schema).parsed == {}


def test_a_required_value_that_the_text_cannot_give_has_no_place():
    result = answering({"n": 7}).extract("no figures", form("n", n="integer", m="number"))
    assert (result.parsed, result.fields["/n"].span) == ({"n": 7}, None)
    assert result.fields["/n"].probability == 0


def test_only_excerpts_that_fit_their_schema_are_offered():
    model = answering({"age": "36"})
    schema = form(age={"type": "integer", "maximum": 99}, code={"pattern": "^X\\d$"})
    assert model.extract("36 of 120, or 1.5", schema).parsed == {"age": 36}
    assert model.requests[0].constraint.schema["properties"]["age"]["anyOf"][0]["enum"] == ["36"]


def test_a_number_that_the_text_does_not_have_is_never_given():
    result = answering({"a": 15, "b": 1299}).extract(
        "5 and 1200", form("b", a="number", b="number")
    )
    assert (result.parsed, result.fields["/b"].probability) == ({"b": 1200}, 0)


def test_a_bare_number_that_its_comma_cut_short_is_read_whole():
    result = answering({"deposit": 2}).extract(
        "2. Term\nA deposit of $2,175.00", form(deposit="number")
    )
    assert result.parsed == {"deposit": 2175}


def test_what_can_be_read_two_ways_is_not_guessed():
    model, day = answering({"d": "03/04/2026"}), {"type": "string", "format": "date"}
    optional = model.extract("03/04/2026", form(d=day))
    assert optional.parsed == {} and "2026-03-04 or as 2026-04-03" in optional.warnings[0]
    required = model.extract("03/04/2026", form("d", d=day))
    assert required.parsed is None and required.error.startswith("/d: ")
    assert model.extract("03/04/2026", form("d", d=day), locale="de").parsed == {"d": "2026-04-03"}


def test_values_that_do_not_fit_together_are_an_error():
    schema = form(a="string", b="string") | {"dependentRequired": {"a": ["b"]}}
    result = answering({"a": "x", "b": ("y", 0.1)}).extract("x y", schema)
    assert (result.parsed, result.data, "fit the schema" in result.error) == (
        None,
        {"a": "x"},
        True,
    )


@pytest.mark.parametrize("limit", [None, 2500])
def test_a_long_text_is_read_in_parts_and_each_item_counts_once(limit):
    names = [f"Ann{at}" for at in range(30)]
    text = "".join(f"{name} {'and so on ' * 45}\n" for name in names) + "Signed: Bo"

    def found(shown):
        if limit and len(shown) > limit:
            raise RequestError("the prompt is too long")
        return [word for word in shown.split() if word in names]

    model = answering({"all": found, "by": lambda shown: "Bo" if "Bo" in shown else ("so", 0.5)})
    result = model.extract(text, form(all={"type": "array", "items": {}}, by="string"))
    assert result.parsed == {"all": names, "by": "Bo"}
    assert all(text[slice(*field.span)] == field.value for field in result.fields.values())
    assert max(len(request.prompt.user_text) for request in model.requests) < len(text) / 2


def test_a_model_that_cannot_be_held_to_excerpts_declines_by_writing_none():
    model = answering({"a": "N/A", "b": "OSLO", "c": "the Bergen line"})
    model.enforces_quotes = False
    result = model.extract("Oslo to Bergen", form("c", a="string", b="string", c="string"))
    assert result.parsed == {"b": "Oslo", "c": "Bergen"}


class Tree(BaseModel):
    children: list["Tree"]


class Bag(BaseModel):
    things: dict[str, int] = Field(default={})


@pytest.mark.parametrize(
    ("shape", "place"), [(Tree, "items"), (Bag, "/things"), (Line | Vendor, "union")]
)
def test_a_schema_that_does_not_say_what_to_look_for_is_refused(shape, place):
    with pytest.raises(mw.ConstraintError, match=place):
        answering({}).extract("x", shape)


def test_a_notebook_shows_the_text_as_text():
    result = answering({"<i>": "<b>"}).extract("a <b> & c", form(**{"<i>": "string"}))
    page = result._repr_html_()
    assert 'a <mark title="/&lt;i&gt; 1.00">&lt;b&gt;</mark> &amp; c' in page
    assert "<b>" not in page and "<i>" not in page
