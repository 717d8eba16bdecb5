"""A choice admits exactly its options."""

import pytest
from text_outputs import check, refusal

import maskwright as mw


@pytest.mark.parametrize(
    ("options", "rejected"),
    [
        (["approx. 5", "C++ (new)", "yes|no"], ["approxx 5", "yes", "CC new"]),
        (["keep", "keep\nand file", "é😀", "keep"], ["keep\n", "keep\\nand file", "é"]),
        (["", "a"], ["aa"]),
        ([""], ["a"]),
    ],
)
def test_the_options_are_plain_text(options, rejected):
    check(mw.Choice(options), options, rejected)


def test_a_choice_may_be_large():
    check(mw.Choice(f"label {n}" for n in range(50_000)), ["label 49999"], ["label 50000"])


def test_an_option_never_matches_a_special_token():
    check(mw.Choice(["<open>"]), ["<open>"], [[257]])


def test_there_must_be_an_option():
    assert "at least one" in refusal(mw.Choice([])).reason
