"""The value in the start of a JSON text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskwright.model.partial_json import PartialJson

SCALARS = st.none() | st.booleans() | st.integers() | st.text(max_size=4)
VALUES = st.recursive(
    SCALARS, lambda own: st.lists(own, max_size=3) | st.dictionaries(st.text(max_size=2), own)
)


@pytest.mark.parametrize(
    ("text", "so_far", "finished"),
    [
        ("", None, None),
        ('"ab', "ab", None),
        ("[1, 2", [1], [1]),
        ('{"a": 1, "b', {"a": 1}, {"a": 1}),
        ('{"a": 1, "b": "x\\', {"a": 1, "b": "x"}, {"a": 1}),
        ('{"a": "\\ud83d', {"a": ""}, {}),
        ('{"a": {"b": true, "c": nu', {"a": {"b": True}}, {"a": {"b": True}}),
        ('{"a": [{"n": 1}, {"n": 2, "m', {"a": [{"n": 1}, {"n": 2}]}, {"a": [{"n": 1}]}),
        ('["]", "[', ["]", "["], ["]"]),
    ],
)
def test_what_is_open_is_closed_or_left_out(text, so_far, finished):
    assert (PartialJson(text).so_far(), PartialJson(text).finished()) == (so_far, finished)


@settings(max_examples=40)
@given(st.lists(VALUES, max_size=3), st.sampled_from([None, 1]))
def test_finished_items_are_a_prefix_of_the_whole(items, indent):
    growing = PartialJson()
    for character in json.dumps(items, indent=indent):
        growing.add(character)
        assert growing.finished() == items[: len(growing.finished())]
        assert len(growing.so_far()) - len(growing.finished()) in (0, 1)
    assert growing.finished() == growing.so_far() == items
