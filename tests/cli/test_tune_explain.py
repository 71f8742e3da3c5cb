from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import qpsvm


def test_the_scores_are_those_of_a_grid_search(run, plants, prepared):
    line = "tune plants.csv -o m -C 0.1,10 -C 1 -g 0.05,0.5 --folds 3 --tol 1e-7"
    report = run(f"{line} --heat-map map.svg --json").json
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    peer = GridSearchCV(svm.SVC(tol=1e-7), {"C": [0.1, 1, 10], "gamma": [0.05, 0.5]}, cv=folds)
    peer.fit(prepared, plants["kind"])
    scores = [point["score"] for point in report["search"]["grid"]]
    assert scores == pytest.approx(peer.cv_results_["mean_test_score"])
    assert peer.best_params_.items() <= report["search"]["best"].items()
    assert qpsvm.load("m").predict(plants).tolist() == peer.predict(prepared).tolist()
    assert "<svg" in Path("map.svg").read_text()
    assert f"{peer.best_score_:.4f}*" in run(line).out


@pytest.mark.parametrize(
    ("options", "searched"),
    [
        ("-k linear", {"C"}),
        ("-m nu-svc -g 0.3", {"nu", "gamma"}),
        ("-m nu-svr -t width --nu 0.3,0.6 -C 0.01 -g 0.1,1", {"C", "nu", "gamma"}),
    ],
)
def test_each_model_has_its_own_grid(run, plants, options, searched):
    best = run(f"tune plants.csv {options} --folds 2 --json").json["search"]["best"]
    assert {*best} == searched | {"score", "std"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-m svdd", "has none"),
        ("-C 1,x", "positive numbers"),
        ("-k linear -g 1", "does not apply"),
        ("--folds 31", "too few rows"),
        ("--scoring luck", "not a score"),
        ("--scoring roc_auc -C 1 -g 1", "roc_auc"),
        ("--heat-map map.txt", "must end in"),
    ],
)
def test_what_cannot_be_searched_is_refused(run, plants, options, message):
    assert message in run(f"tune plants.csv {options}").error


def test_tuning_reaches_the_accuracy_of_libsvms_guide(run, shared_data):
    assert run("tune -o m", shared_data / "files" / "svmguide1").status == 0
    assert (
        run("predict m --json", shared_data / "files" / "svmguide1.t").json["scores"]["accuracy"]
        >= 0.965
    )


def test_a_problem_that_can_be_done_by_hand(run):
    """The margins are at 10 and 30, so f(x) = 0.1x − 2, whatever the scaling."""
    Path("d.csv").write_text("x,side\n0,left\n10,left\n30,right\n70,right\n")
    run("train d.csv -o m -k linear -C 1000 --tol 1e-8")
    report = run("explain m --json").json
    (solution,) = report["solutions"]
    assert (solution["positive"], solution["negative"]) == ("right", "left")
    assert (solution["w"]["x"], solution["b"]) == pytest.approx((0.1, -2))
    assert [(v["row"], v["class"]) for v in report["vectors"]] == [(2, "left"), (3, "right")]
    assert [v["features"]["x"] for v in report["vectors"]] == pytest.approx([10, 30])
    assert "b = -2" in run("explain m").out


def test_w_and_b_give_each_pairs_f_on_raw_rows(run, plants):
    run("train plants.csv -o m -k linear")
    rows = plants.dropna()
    raw = pd.get_dummies(rows, columns=["soil"], prefix_sep="=")
    model = qpsvm.load("m").set_params(svm__decision_function_shape="ovo")
    solutions = run("explain m --json").json["solutions"]
    for found, f in zip(solutions, model.decision_function(rows).T, strict=True):
        by_hand = found["b"] + sum(w * raw[name] for name, w in found["w"].items())
        np.testing.assert_allclose(by_hand, f, atol=1e-4)
        assert by_hand[raw["kind"] == found["positive"]].mean() > 0
