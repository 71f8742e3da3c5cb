"""Paths and searches give what separate fits give."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import qpsvm

X, y = load_iris(return_X_y=True)
GRID = {"C": [10, 0.01, 1], "gamma": [0.1, "scale"]}


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    "build", [qpsvm.svc_problem, qpsvm.svr_problem, qpsvm.nu_svr_problem, qpsvm.ls_svm_problem]
)
def test_a_path_is_the_separate_solves(build, kernel, blobs):
    Cs, weights = [30, 0.01, 1, 1, 0.1], np.arange(100) % 3
    path = qpsvm.solve_path(build(*blobs, kernel, 7, sample_weight=weights), Cs, tol=1e-8)
    for C, result in zip(Cs, path, strict=True):
        problem = build(*blobs, kernel, C, sample_weight=weights)
        assert result.problem.model.parameters["C"] == C
        assert qpsvm.certify(problem, result.alpha).holds(1e-7)


def test_a_path_shares_costly_columns():
    problem = qpsvm.svc_problem(*make_classification(2200, 300, random_state=0), qpsvm.RBF(0.003))
    path = qpsvm.solve_path(problem, [0.5, 1, 2])
    alone = qpsvm.solve(path[-1].problem)
    assert qpsvm.certify(path[-1].problem, path[-1].alpha).holds(1e-3)
    assert path[-1].counters["kernel evaluations"] < alone.counters["kernel evaluations"]
    assert problem.points.memo is path[0].problem.points.memo is None


def test_a_path_may_end_at_the_hard_margin():
    path = qpsvm.solve_path(qpsvm.svc_problem([[-1], [1]], [0, 1]), [0.1, math.inf], tol=1e-9)
    assert [result.w[0] for result in path] == pytest.approx([0.2, 1])
    with pytest.raises(qpsvm.InputError, match="finite C"):
        qpsvm.solve_path(qpsvm.one_class_problem(X), [1])


def same_as_grid_search(estimator, grid, X, y, fit=None, peer=None, **options):
    ours = qpsvm.SearchCV(estimator, grid, **options).fit(X, y, **fit or {})
    theirs = GridSearchCV(peer or estimator, grid, **options).fit(X, y, **fit or {})
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert list(ours.cv_results_[key]) == list(expected)
        elif not key.endswith("_time"):
            assert ours.cv_results_[key] == pytest.approx(expected, abs=1e-5, nan_ok=True), key
    assert {name for name in vars(theirs) if name[-1] == "_"} == set(vars(ours)) - set(
        vars(clone(ours))
    )
    assert ours.best_params_ == theirs.best_params_
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)
    return ours


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, pd.DataFrame, np.ndarray.tolist])
def test_many_classes_as_scikit_learn(form):
    search = same_as_grid_search(qpsvm.SVC(tol=1e-8), GRID, form(X), y, peer=svm.SVC(tol=1e-8))
    assert search.predict(form(X[:1])).tolist() == [0]


def test_a_pipeline_is_fitted_on_the_training_rows_only():
    pipeline = make_pipeline(StandardScaler(), qpsvm.SVR(tol=1e-9))
    grid = {
        "svr__C": [0.1, 10],
        "svr__epsilon": [0.1, 0.3],
        "standardscaler__with_std": [True, False],
    }
    same_as_grid_search(pipeline, grid, X[:, 1:], X[:, 0], return_train_score=True)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_step_that_transforms_its_training_rows_otherwise():
    pipeline = make_pipeline(TargetEncoder(shuffle=False), qpsvm.SVR(tol=1e-9))
    same_as_grid_search(pipeline, {"svr__C": [0.1, 10]}, X[:, 1:], X[:, 0])


def test_several_scores_weights_and_groups():
    fit = {"sample_weight": 1 + np.arange(150) % 3, "groups": np.arange(150) % 7}
    options = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "cv": GroupKFold(3)}
    same_as_grid_search(qpsvm.SVC(tol=1e-8, class_weight="balanced"), GRID, X, y, fit, **options)


def test_a_fold_without_one_of_the_classes_and_a_precomputed_kernel():
    estimator, K = qpsvm.SVC(kernel="precomputed", tol=1e-8), qpsvm.RBF()(X, X)
    same_as_grid_search(estimator, {"C": [0.1, 10]}, K, y, cv=KFold(3))


def test_lists_of_grids_and_models_without_C():
    grid = [{"kernel": ["linear"], "C": [0.1, 1]}, {"gamma": [0.1, 1]}]
    same_as_grid_search(qpsvm.LSSVC(tol=1e-8), grid, X, y)
    same_as_grid_search(qpsvm.NuSVC(tol=1e-8), {"nu": [0.2, 0.6]}, X, y)


def test_probabilities_are_fitted_with_each_candidates_own_C():
    search = qpsvm.SearchCV(qpsvm.SVC(probability=True), {"C": [1e-3, 10]}, scoring="neg_log_loss")
    alone = cross_val_score(qpsvm.SVC(probability=True, C=10), X, y, scoring="neg_log_loss")
    assert search.fit(X, y).best_score_ == pytest.approx(alone.mean(), abs=0.03)


def test_failed_fits():
    grid = {"C": [1, math.inf, -1]}
    with pytest.warns(FitFailedWarning, match="fits failed"):
        search = qpsvm.SearchCV(qpsvm.SVC(kernel="linear"), grid).fit(X, y)
    assert search.cv_results_["rank_test_score"].tolist() == [1, 2, 2]
    with pytest.raises(qpsvm.InputError, match="C must be greater than 0"):
        qpsvm.SearchCV(qpsvm.SVC(), {"C": [1, -1]}, error_score="raise").fit(X, y)
    with pytest.raises(qpsvm.InputError, match="Use GridSearchCV"):
        qpsvm.SearchCV(svm.SVC(), grid).fit(X, y)
