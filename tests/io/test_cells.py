import pytest

from qpsvm.io.cells import printable, spreadsheet_safe


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "-", "＝1"])
def test_a_formula_stays_text(text):
    assert spreadsheet_safe(text) == "'" + text


@pytest.mark.parametrize("value", [-1, -0.5, "-1", "+1", "-1.5e-3", "a=b", "", None])
def test_numbers_and_plain_text_are_unchanged(value):
    assert spreadsheet_safe(value) == value


def test_a_terminal_gets_no_control_characters():
    assert printable("é\x1b[2J\n") == "é\\x1b[2J\\n"
