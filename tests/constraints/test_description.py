"""The text that shows a model the form, and where it goes in a chat."""

import json

import pytest

import maskwright as mw
from maskwright.constraints.description import describe, with_description


def test_a_schema_is_shown_without_what_is_addressed_to_the_compiler():
    def schema(**hidden):
        name = {"type": "string", "description": "Søren's name", **hidden}
        properties = {
            "enum": {"anyOf": [{"items": name}]},
            "x-quote-from": {"const": {"x-maskwright": 1}},
        }
        return {"properties": properties, "$defs": {"default": name}}

    given = schema(**{"x-quote-from": "a secret"}) | {"x-maskwright": {"key_order": "any"}}
    shown = describe(mw.JsonSchema(given))
    assert json.loads(shown.splitlines()[1]) == schema()
    assert "Søren" in shown


@pytest.mark.parametrize(
    ("labels", "listed"),
    [
        (["book flight", "é"], "book flight, é"),
        (["a, b", "c"], '"a, b", "c"'),
        (["", " a", "b\nc"], '"", " a", "b\\nc"'),
    ],
)
def test_labels_are_quoted_only_where_a_list_would_be_ambiguous(labels, listed):
    assert describe(mw.Choice(labels)).endswith(f": {listed}")


def test_a_grammar_is_not_shown():
    assert describe(mw.Grammar('root ::= "a"')) is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("user:a assistant:b user:c", "user:a assistant:b user:c\n\nFORM"),
        ("user:a assistant:b tool:c", "user:a\n\nFORM assistant:b tool:c"),
        ("system:a", "system:a user:FORM"),
        ("system:a assistant:b", "system:a user:FORM assistant:b"),
    ],
)
def test_labels_follow_the_users_last_words(before, after):
    def chat(text):
        return [dict(zip(("role", "content"), m.split(":"), strict=True)) for m in text.split(" ")]

    messages = chat(before)
    assert with_description(messages, mw.Choice(["a"]), "FORM") == chat(after)
    assert messages == chat(before)


def test_a_schema_comes_before_them():
    schema, part = mw.JsonSchema({}), {"type": "text", "text": "a"}
    opening = f"{describe(schema)}\n\n"
    for content, shown in [("a", f"{opening}a"), ([part], [part | {"text": opening}, part])]:
        (message,) = with_description([{"role": "user", "content": content}], schema)
        assert message["content"] == shown
