import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimspot.io.cells import plain_text, spreadsheet_text


@pytest.mark.parametrize("text", ["=1+1", "+1", "-a.png", "@SUM(A1)", "\t=1"])
def test_formulas_become_text(text):
    assert spreadsheet_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "bird", "a=b", "'tis.png"])
def test_other_text_is_left_alone_both_ways(text):
    assert spreadsheet_text(text) == plain_text(text) == text


@given(st.text("'=+-@\ta ", max_size=5))
def test_round_trip(text):
    assert plain_text(spreadsheet_text(text)) == text
