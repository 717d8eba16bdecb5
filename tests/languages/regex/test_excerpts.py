"""Where quotes and substrings may start and end."""

import pytest

from maskwright.errors import LimitError
from maskwright.languages.budget import Budget
from maskwright.languages.regex.excerpts import quotes, substrings, word_chunks
from maskwright.limits import Limits
from maskwright.program.solver import Solver


def admitted(language, texts):
    return [text for text in texts if Solver(Limits()).matches(language, text)]


@pytest.mark.parametrize(
    ("text", "accepted", "rejected"),
    [
        (
            "Fly to New York, at 7:30pm.\n",
            ["New York", "York,", "7:30pm.", "30pm", ", at", "Fly to New York, at 7:30pm."],
            ["", " ", "ew York", "New Yor", " New", "New ", "30", "to York", "new york", ".\n"],
        ),
        ("the theme of another", ["the", "theme", "another"], ["them", "other", "the of"]),
        ("Søren's café, Москва", ["Søren", "Søren's café", "Москва"], ["S", "caf", "Моск"]),
        ("cafe\u0301 नमस्ते 서울에서", ["cafe\u0301", "नमस्ते"], ["cafe", "नमस", "서울"]),
        (
            "明日は東京タワーでiPhone15を買う",
            ["東京", "京タ", "ワー", "iPhone15を"],
            ["iPhone", "東タ"],
        ),
        ("ฉันกำลังกิน", ["กำลัง", "งกิ"], ["ฉ", "กำล"]),
        ("ok👨‍👩‍👧🇩🇪🇫🇷", ["ok", "👨‍👩‍👧", "🇫🇷"], ["👨", "🇪🇫"]),
        (" \n", [], ["", " "]),
    ],
)
def test_a_quote_cuts_no_word(text, accepted, rejected):
    assert admitted(quotes(text, Budget(Limits())), accepted + rejected) == accepted


@pytest.mark.parametrize(
    ("chunks", "accepted", "rejected"),
    [
        ("a fox", ["", " f", "a fox"], ["af"]),
        (["ab", "", "a", "b", "ba"], ["", "ab", "aba", "bba"], ["abb", "bb", "bab"]),
        (word_chunks("Hi,  a_1 é!?"), ["Hi", ",  a_1", " é!?"], ["H", ", ", "a", "é!"]),
        ([], [""], ["a"]),
    ],
)
def test_substrings_are_whole_chunks(chunks, accepted, rejected):
    assert admitted(substrings(chunks, Budget(Limits())), accepted + rejected) == accepted


def test_a_text_is_charged_once_and_a_huge_one_is_refused():
    budget = Budget(Limits(compile_work=1000))
    for _ in range(3):
        quotes("word " * 1000, budget)
    with pytest.raises(LimitError, match="compile_work"):
        quotes("word " * 2000, budget)
