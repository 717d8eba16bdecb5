"""`TextSearch` finds what a plain search of the whole text finds, however the text is cut."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maskwright.decoding import DecodingRules, RequestError
from maskwright.decoding.text_search import TextSearch

texts = st.text("ab]^", min_size=1, max_size=4).map(str.encode)


@given(st.sets(texts, max_size=5), st.lists(texts, max_size=6))
def test_it_agrees_with_a_plain_search(patterns, pieces):
    search, held, whole, found = TextSearch(patterns), b"", b"", set()
    for piece in pieces:
        offset, whole = len(whole) - len(held), whole + piece
        held, spans = search.step(held, piece)
        found |= {(offset + start, offset + end) for start, end in spans}
        tails = (whole[at:] for at in range(len(whole)))
        growing = (t for t in tails if any(p != t and p.startswith(t) for p in patterns))
        assert held == next(growing, b"")
    places = range(len(whole))
    assert found == {
        (at, at + len(p)) for p in patterns for at in places if whole.startswith(p, at)
    }


@pytest.mark.parametrize(
    ("stop", "message"), [(["x"] * 10_001, "limit is 10,000"), (["x" * 1_025], "limit is 1,024")]
)
def test_stop_strings_have_limits(stop, message):
    with pytest.raises(RequestError, match=message):
        DecodingRules(stop=stop)
