import math

from qpsvm import Progress
from qpsvm.progress import converging, counting


def test_counting_keeps_its_label_as_text_and_stdout_as_it_is(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # Rich then draws as on a terminal
    with counting("[/red] {x}", 1200) as advance:
        advance()
        advance(1000)
        print("result")
    out, err = capsys.readouterr()
    assert out == "result\n"
    assert "[/red] {x}" in err
    assert "1,001 of 1,200" in err


def test_converging_takes_any_violation(capsys):
    with converging("SVC", 1e-3) as report:
        for violation in (math.inf, math.nan, 2.0, 5.0, 0.1, 0.0):
            report(Progress(1234, violation, 0.0))
    assert "1,234 iterations, KKT violation 0.0e+00" in capsys.readouterr().err


def test_hidden_bars_write_nothing(capsys):
    with counting("a", 3, show=False) as advance, converging("b", 1e-3, show=False) as report:
        advance()
        assert report is None
    assert capsys.readouterr() == ("", "")
