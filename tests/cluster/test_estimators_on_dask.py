"""Estimators, searches, prediction and the command line."""

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import qpsvm
from qpsvm.cli import main


@pytest.mark.parametrize(
    ("model", "classes"), [(qpsvm.SVC(), 2), (qpsvm.NuSVC(), 3), (qpsvm.SVR(), 5)], ids=str
)
def test_fit_on_a_dask_array_with_gamma_scale(client, left_over, rings, model, classes):
    X, y = rings(600, classes)
    X[:250] += 3  # the blocks differ in their means, and the first has no weight
    weights = (np.arange(600) >= 50) * (1 + np.arange(600) % 2)
    local = clone(model).fit(X, y, weights)
    chunks = (50, 200, 350)
    remote = clone(model).set_params(backend="dask")
    remote.fit(da.from_array(X, (chunks, 3)), da.from_array(y, (chunks,)), weights)
    assert remote.status_ == "optimal"
    assert remote.kernel_.gamma == pytest.approx(local.kernel_.gamma, rel=1e-12)
    assert np.array_equal(remote.support_vectors_, X[remote.support_])
    assert remote.intercept_ == pytest.approx(local.intercept_, abs=0.02)
    assert remote.score(da.from_array(X, 200), y) == pytest.approx(local.score(X, y), abs=0.005)
    assert not left_over()


@pytest.mark.parametrize("model", [qpsvm.SVC(probability=True), qpsvm.LSSVC()], ids=str)
def test_pairs_are_spread_and_the_data_is_sent_once(client, scattered, left_over, rings, model):
    X, y = rings(400, 4)
    local, remote = clone(model).fit(X, y), clone(model).set_params(backend="dask").fit(X, y)
    assert len(scattered) == 1
    assert [result.backend for result in remote.results_] == ["dask"] * 6
    assert remote.dual_coef_ == pytest.approx(local.dual_coef_)
    if model.probability:
        assert remote.predict_proba(X) == pytest.approx(local.predict_proba(X))
    assert not left_over()


def test_a_pair_brings_back_its_error_and_its_limit(client, left_over, rings):
    X, y = rings(150, 3)
    with pytest.raises(qpsvm.NoMarginError, match="This was for the classes"):
        qpsvm.SVC(kernel="linear", C=np.inf, backend="dask").fit(X, y)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        qpsvm.SVC(time_limit=0, backend="dask").fit(X, y)
    assert not left_over()


@pytest.mark.parametrize("grid", [{"C": [10, 0.1]}, {"C": [1, 10], "gamma": [0.1, 1, 10]}], ids=len)
def test_search_scores_as_on_one_machine(client, scattered, left_over, rings, grid):
    X, y = rings(300, 3)
    local = qpsvm.SearchCV(qpsvm.SVC(), grid, cv=3).fit(X, y)
    remote = qpsvm.SearchCV(qpsvm.SVC(backend="dask"), grid, cv=3, refit=False).fit(X, y)
    for fold in range(3):
        key = f"split{fold}_test_score"
        assert remote.cv_results_[key] == pytest.approx(local.cv_results_[key])
    assert len(scattered) == 1
    assert not left_over()


def test_search_on_a_dask_array(client, left_over, rings):
    X, y = rings(300)
    grid = {"C": [0.1, 10]}
    local = qpsvm.SearchCV(qpsvm.SVC(gamma=1), grid, cv=2).fit(X, y)
    remote = qpsvm.SearchCV(qpsvm.SVC(gamma=1, backend="dask"), grid, cv=2)
    remote.fit(da.from_array(X, (200, 3)), y)
    key = "mean_test_score"
    assert remote.cv_results_[key] == pytest.approx(local.cv_results_[key], abs=0.004)
    assert not left_over()


def test_prediction_is_lazy_and_blockwise(client, rings):
    X, y = rings(200, 3)
    names = np.array(["core", "mantle", "crust"])[y]
    lazy = da.from_array(X, ((120, 0, 80), (1, 2)))
    classifier = qpsvm.SVC(probability=True).fit(X, names)
    detector, regressor = qpsvm.SVDD().fit(X), qpsvm.SVR().fit(X, y)
    result = qpsvm.solve(qpsvm.svc_problem(X, names == "core", "rbf"))
    for method in (
        *(classifier.predict, classifier.decision_function, classifier.predict_log_proba),
        *(detector.predict, detector.score_samples, regressor.predict),
        *(result.predict, result.decision_function),
    ):
        found, expected = method(lazy), method(X)
        assert (found.chunks[0], found.shape) == ((120, 0, 80), expected.shape)
        assert found.dtype == expected.dtype
        assert found.compute() == pytest.approx(expected)
    # Nothing is computed until it is asked for, and a later fit does not change it.
    assert regressor.predict(da.zeros((10**12, 3), chunks=(10**10, 3))).shape == (10**12,)
    before, expected = regressor.predict(lazy), regressor.predict(X)
    regressor.fit(X, -y)
    assert before.compute() == pytest.approx(expected)


def test_lazy_prediction_refuses_at_once(blobs):
    with pytest.raises(NotFittedError):
        qpsvm.SVC().predict(da.ones((5, 2)))
    with pytest.raises(qpsvm.InputError, match="3 features"):
        qpsvm.SVC().fit(*blobs).predict(da.ones((5, 3)))


@pytest.mark.parametrize("command", [["train"], ["tune", "-C", "1,10", "--gamma", "0.5"]], ids=len)
def test_the_command_line_takes_a_scheduler(cluster, rings, tmp_path, capsys, command):
    X, y = rings(200)
    data, saved = tmp_path / "rings.csv", tmp_path / "rings.model"
    np.savetxt(data, np.column_stack([X, y]), delimiter=",")
    line = [*command, str(data), "-o", str(saved), "--scheduler", cluster.scheduler_address]
    with pytest.raises(SystemExit, match="0"):
        main(line)
    assert qpsvm.load(saved)[-1].results_[0].backend == "dask"
    with pytest.raises(SystemExit, match="1"):
        main([*line, "--backend", "osqp"])
    assert "--scheduler uses the backend dask" in capsys.readouterr().err
