import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from sklearn import metrics, svm
from sklearn.datasets import dump_svmlight_file

import qpsvm
from qpsvm.cli.options import ModelName


def test_the_model_is_scikit_learns_on_prepared_features(run, plants, prepared):
    report = run("train plants.csv -o m -C 3 --tol 1e-7 --json").json
    assert report["status"] == "optimal"
    assert report["certificate"]["kkt_violation"] <= 1e-7
    assert report["data"]["classes"] == {"fern": 30, "moss": 30, "reed": 30}
    assert (report["data"]["features"], report["data"]["target"]) == (3, "kind")
    peer = svm.SVC(C=3, tol=1e-7).fit(prepared, plants["kind"])
    expected = peer.predict(prepared)

    outcome = run("predict m plants.csv --decision-values")
    written = pd.read_csv(io.StringIO(outcome.out))
    assert written["prediction"].tolist() == expected.tolist()
    np.testing.assert_allclose(written.iloc[:, 1:], peer.decision_function(prepared), atol=1e-4)
    assert "accuracy" in outcome.err
    scores = run("predict m plants.csv --json").json["scores"]
    assert scores["confusion_matrix"] == metrics.confusion_matrix(plants["kind"], expected).tolist()
    assert scores["accuracy"] == pytest.approx(peer.score(prepared, plants["kind"]))
    assert qpsvm.load("m").predict(plants).tolist() == expected.tolist()


def test_a_regression_is_that_of_the_scaled_target(run, plants):
    plants.dropna().to_csv("full.csv", index=False)
    report = run("train full.csv -o m -m svr -t height --json").json
    y = plants["height"].dropna()
    assert report["parameters"] == pytest.approx(
        {"C": y.std(ddof=0), "epsilon": y.std(ddof=0) / 10}, rel=0.01
    )
    found = run("predict m full.csv --json").json
    assert found["scores"]["r2"] == pytest.approx(metrics.r2_score(y, found["prediction"]))
    assert found["scores"]["r2"] > 0.6
    gapped = run("predict m plants.csv --json").json
    assert (gapped["rows"], gapped["scores"]["rows"]) == (90, 89)


@pytest.mark.parametrize("model", ModelName)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_every_model_trains_predicts_and_explains(run, plants, model, kernel):
    target = "-t width" * (model.task == "regression")
    trained = run(f"train plants.csv -o m -m {model} -k {kernel} {target}")
    assert "optimal: KKT violation" in trained.out, trained.err
    assert run("predict m plants.csv -o out.csv").status == 0
    assert pd.read_csv("out.csv")["prediction"].tolist() == pytest.approx(
        qpsvm.load("m").predict(plants).tolist()
    )
    assert "minimise" in run("explain m").out
    assert run("explain m --json").json["model"] == model


def test_labels_keep_their_spelling_and_are_never_formulas(run):
    labels = ["=1+1", "-1", "a;=b", "two\nlines", "007"]
    with open("d.csv", "w", newline="") as file:
        csv.writer(file).writerows([("x", "y"), *((i % 5 * 1.5, labels[i % 5]) for i in range(20))])
    assert run("train d.csv -o m -C 100").status == 0
    rows = list(csv.reader(io.StringIO(run("predict m d.csv").out)))
    assert rows[1:6] == [["'=1+1"], ["-1"], ["a;=b"], ["two\nlines"], ["007"]]
    assert run("predict m d.csv --json").json["prediction"][:5] == labels


def test_unknown_labels_count_as_wrong(run, plants):
    run("train plants.csv -o m")
    right = run("predict m plants.csv --json").json["scores"]
    plants.replace({"kind": {"fern": "Fern.", "moss": "vine"}}).to_csv("new.csv")
    outcome = run("predict m new.csv --json")
    assert outcome.json["scores"]["correct"] == right["correct"] - right["confusion_matrix"][1][1]
    assert outcome.json["scores"]["rows"] == 90
    assert '"vine"' in outcome.err


def test_columns_in_another_order_are_noticed_without_a_header(run, plants):
    run("train plants.csv -o m")
    plants[["width", "height", "soil"]].to_csv("new.csv", header=False, index=False)
    assert "same order" in run("predict m new.csv").err


def test_a_libsvm_file_may_be_narrower_or_wider(run):
    Path("train").write_text("1 1:2 3:1\n1 1:3\n-1 2:2\n-1 2:4\n")
    Path("same").write_text("1 1:2 3:0\n-1 2:3\n")
    Path("narrow").write_text("1 1:2\n-1 2:3\n")
    Path("wide").write_text("1 1:2 9:5\n-1 2:3\n")
    Path("table").write_text("2,0,0\n0,3,0\n")
    run("train train -o m")
    names = "same", "narrow", "wide", "table"
    outcomes = [run("predict m --json --decision-values", name).json for name in names]
    for found in outcomes:
        assert found["prediction"] == [1, -1]
        assert found["decision_value"] == pytest.approx(outcomes[0]["decision_value"], abs=1e-5)
    assert "past 3" in outcomes[2]["notes"][0]


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_model_of_libsvm_predicts_as_libsvm_does(run, blobs, zero_based):
    X, y = blobs
    dump_svmlight_file(X, y, "train", zero_based=False)
    dump_svmlight_file(np.column_stack([X, X[::-1, 0]]), y, "test", zero_based=zero_based)
    model = svmutil.svm_train(*svmutil.svm_read_problem("train"), "-q")
    svmutil.svm_save_model("m", model)
    labels, rows = svmutil.svm_read_problem("test")
    found = run("predict m test --json --decision-values").json
    if zero_based:  # the Python wrapper drops index 0, so it is moved to another unused one
        rows = [{index or 9: value for index, value in row.items()} for row in rows]
    expected, _, values = svmutil.svm_predict(labels, rows, model, "-q")
    assert found["prediction"] == expected
    np.testing.assert_allclose(np.abs(found["decision_value"]), np.abs(values).ravel(), atol=1e-4)


def test_an_export_is_refused_unless_it_loses_nothing(run, blobs):
    dump_svmlight_file(*blobs, "train", zero_based=False)
    assert "would lose" in run("train train -o m --format libsvm").error
    assert not Path("m").exists()
    assert run("train train -o m --format libsvm --no-scale").status == 0
    found = run("predict m train --json").json["prediction"]
    assert found == svm.SVC().fit(*blobs).predict(blobs[0]).tolist()
    problem = svmutil.svm_read_problem("train")
    assert found == svmutil.svm_predict(*problem, svmutil.svm_load_model("m"), "-q")[0]


def test_a_model_saved_in_python_finds_its_columns(run, blobs):
    frame = pd.DataFrame(blobs[0], columns=["a", "b"])
    qpsvm.save(model := qpsvm.SVC().fit(frame, blobs[1]), "m")
    frame.assign(y=blobs[1])[["y", "b", "a"]].to_csv("d.csv", index=False)
    found = run("predict m d.csv -t y --json").json
    assert found["prediction"] == model.predict(frame).tolist()
    assert found["scores"]["accuracy"] == pytest.approx(model.score(frame, blobs[1]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent.csv -o old", "absent.csv: No such file"),
        ("train . -o old", "directory"),
        ("train plants.csv -o plants.csv", "would overwrite"),
        ("train plants.csv -o absent/m", "No such folder"),
        ("train plants.csv -o old -C -1", "C must be"),
        ("train plants.csv -o old --nu 0.2", "--nu does not apply to svc"),
        ("train plants.csv -o old -k linear -g 1", "--gamma does not apply"),
        ("train plants.csv -o old -b guess", "Unknown backend"),
        ("train plants.csv -o old -t width", "--model svr"),
        ("train plants.csv -o old --encoding guess", "not a known encoding"),
        ("train plants.csv -o old --encoding hex", "not a known encoding"),
        ("train plants.csv -o old --skip-lines 3-1", "--skip-lines"),
        ("predict plants.csv plants.csv -o old", "not a model file"),
        ("explain old", "not a model file"),
    ],
)
def test_a_failure_takes_one_line_and_keeps_the_output(run, plants, line, message):
    Path("old").write_text("precious")
    assert message in run(line).error
    assert Path("old").read_text() == "precious"


def test_an_interrupted_run_keeps_the_output(run, plants, monkeypatch):
    def interrupt(stream, columns):
        stream.write("half")
        raise KeyboardInterrupt

    run("train plants.csv -o m")
    Path("old").write_text("precious")
    monkeypatch.setattr("qpsvm.cli.predict._write_csv", interrupt)
    assert run("predict m plants.csv -o old").status == 130
    assert Path("old").read_text() == "precious"
    assert {path.name for path in Path().iterdir()} == {"plants.csv", "m", "old"}


@pytest.mark.parametrize("command", ["", "train", "predict", "tune", "explain"])
def test_help_has_an_example(run, command):
    assert f"Example:\n    qpsvm {command}" in run(f"{command} --help").out


def test_help_and_version_import_nothing_heavy():
    def python(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "qpsvm", *arguments]
        return subprocess.run(
            command, capture_output=True, check=True, cwd=Path(qpsvm.__file__).parents[1]
        )

    assert python("--version").stdout.split() == [b"qpsvm", qpsvm.__version__.encode()]
    imported = python("train", "--help").stderr.split()
    assert b"typer" in imported
    assert not {b"numpy", b"pandas", b"sklearn", b"numba"} & {*imported}


@pytest.mark.parametrize(
    ("name", "rows", "features"),
    [
        ("banknote_authentication.csv", 1372, 4),
        ("breast-cancer-wisconsin.csv", 699, 9),
        ("ionosphere.csv", 351, 34),
        ("sonar.csv", 208, 60),
        ("winequality-red.csv", 1599, 11),
        ("heart_scale", 270, 13),
        ("svmguide2", 391, 20),
    ],
)
def test_published_files_need_no_options(run, shared_data, name, rows, features):
    file = shared_data / "files" / name
    data = run("train -o m --json", file).json["data"]
    assert (data["rows"], data["features"]) == (rows, features)
    scores = run("predict m --json", file).json["scores"]
    assert scores["rows"] == rows
    assert scores["correct"] > max(data["classes"].values())
