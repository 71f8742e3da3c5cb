import json

import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from typer.testing import CliRunner

from qpsvm.cli import app


def run(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments])


def compare(*arguments):
    return run("compare", "--repeats", 1, *arguments)


@pytest.fixture
def wine(tmp_path):
    load_wine(as_frame=True).frame.to_csv(path := tmp_path / "[red]wine & $x^$.csv", index=False)
    return path


def test_no_file_means_the_standardised_breast_cancer_data(tmp_path):
    report, rows = tmp_path / "out.html", tmp_path / "out.csv"
    done = compare("-b", "smo", "-b", "libsvm", "--report", report, "--csv", rows)
    assert done.exit_code == 0, done.output
    X, y = load_breast_cancer(return_X_y=True)
    peer = SVC(tol=1e-8).fit(scale(X), y)
    assert pd.read_csv(rows).b.tolist() == pytest.approx([peer.intercept_[0]] * 2, abs=1e-3)
    assert "Certified: 2 of 2" in done.stdout
    assert "libsvm (ref.)" in report.read_text(encoding="utf-8")


def test_it_solves_the_problem_that_train_solves(wine, tmp_path):
    same = [wine, "-m", "svr", "--target", "proline", "-k", "poly", "--degree", 2, "--json"]
    trained = json.loads(run("train", *same, "-o", tmp_path / "model").stdout)
    (row,) = json.loads(compare(*same, "-b", "auto").stdout)["rows"]
    assert row["objective"] == pytest.approx(trained["certificate"]["dual_objective"], rel=1e-9)


def test_sweep_on_the_two_largest_classes(wine, tmp_path):
    sweeps = ["--sweep", "n=30,130", "--sweep", "C=1,10"]
    done = compare(wine, "-b", "smo", *sweeps, "--json", "--report", tmp_path / "out.html")
    assert 'two largest of 3 classes, "1" and "0"' in done.stderr
    cases = json.loads(done.stdout)["cases"]
    described = [(each["problem"][:11], each["problem"].split(" on ")[1]) for each in cases]
    assert described == [
        (C, f"{n} × 13") for n in (30, 130) for C in ("C-SVC, C=1,", "C-SVC, C=10")
    ]
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "<h1>Solvers on [red]wine &amp; $x^$.csv</h1>" in page


def test_it_fails_if_no_backend_succeeds():
    done = compare("-k", "sigmoid", "-b", "osqp")
    assert done.exit_code == 1
    assert "not_convex" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sweep", "n=many"], "as in n=500,2000"),
        (["--sweep", "depth=1"], "one of n, C"),
        (["--sweep", "n=570"], "from 1 to 569"),
        (["--sweep", "gamma=1", "-k", "linear"], "--sweep gamma does not apply"),
        (["--nu", "0.1"], "--nu does not apply"),
        (["--target", "y"], "need a FILE"),
        (["-b", "simplex"], "Unknown backend"),
        (["--report", "no/such/folder.html"], "No such folder"),
    ],
)
def test_bad_options_take_one_line(arguments, message):
    done = compare(*arguments)
    assert done.exit_code == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_the_input_is_never_overwritten(wine):
    before = wine.read_bytes()
    assert compare(wine, "--csv", wine).exit_code == 1
    assert wine.read_bytes() == before
