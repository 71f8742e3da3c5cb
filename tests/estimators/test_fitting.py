"""Settings that steer a fit, and life among scikit-learn's tools, threads and processes."""

import gc
import multiprocessing
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qpsvm
from qpsvm.estimators import BY_NAME


def coefficients(X, y, n_jobs=None):
    """By both routes: the pairs together, and each by itself."""
    models = [qpsvm.SVC(backend=name, n_jobs=n_jobs).fit(X, y) for name in ("auto", "smo")]
    return b"".join(a.tobytes() for m in models for a in (m.dual_coef_, m.intercept_, m.predict(X)))


def test_the_same_bits_on_any_threads_and_after_a_fork(clusters):
    X, y = clusters(4, 900)
    expected = coefficients(X, y, 1)
    assert coefficients(X, y, 3) == expected
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: coefficients(X, y), range(3))) == {expected}
    if "fork" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("fork")
        queue = context.Queue()
        child = context.Process(target=lambda: queue.put(coefficients(X, y, 2)), daemon=True)
        child.start()
        assert queue.get(timeout=120) == expected


def test_in_a_pipeline_in_a_parallel_search(clusters):
    X, y = clusters()
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), home.SVC(tol=1e-6)), {"svc__C": [0.1, 10]}, n_jobs=jobs
        ).fit(X, y)
        for home, jobs in ((qpsvm, 2), (svm, 1))
    )
    scores = "mean_test_score"
    np.testing.assert_allclose(ours.cv_results_[scores], theirs.cv_results_[scores])


def test_inside_other_estimators(clusters):
    X, y = clusters()
    for wrap, method in (
        (CalibratedClassifierCV, "predict_proba"),
        (OneVsRestClassifier, "decision_function"),
    ):
        ours, theirs = (wrap(home.SVC(tol=1e-6)).fit(X, y) for home in (qpsvm, svm))
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)


@pytest.mark.parametrize("kernel", ["precomputed", qpsvm.Precomputed(), qpsvm.Precomputed])
def test_cross_validation_cuts_a_precomputed_kernel_both_ways(kernel, clusters):
    X, y = clusters()
    scores = cross_val_score(qpsvm.SVC(kernel=kernel), qpsvm.RBF(0.3)(X, X), y)
    np.testing.assert_allclose(scores, cross_val_score(qpsvm.SVC(gamma=0.3), X, y))


@pytest.mark.parametrize("name", BY_NAME)
def test_the_training_set_is_not_kept(name, clusters):
    X, y = clusters()
    model, watcher = BY_NAME[name]().fit(X, y), weakref.ref(X)
    size = len(pickle.dumps(model))
    model.predict(X[:20].copy())
    assert len(pickle.dumps(model)) == size
    del X
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "SVDD"])
def test_a_warm_start_begins_at_the_last_answer(name, clusters):
    X, y = clusters(3)
    model = BY_NAME[name](warm_start=True, tol=1e-5).fit(X, y)
    cold = np.sum(model.n_iter_)
    assert np.sum(model.set_params(tol=1e-3).fit(X, y).n_iter_) == 0 < cold


@pytest.mark.parametrize("name", BY_NAME)
def test_a_warm_start_never_changes_the_answer(name, clusters):
    model = BY_NAME[name](warm_start=True, tol=1e-7)
    for seed, (k, n) in enumerate([(3, 150), (3, 150), (2, 150), (2, 90)]):
        X, y = clusters(k, n, seed)
        model.set_params(**({"nu": 0.6 - seed / 10} if hasattr(model, "nu") else {"C": 4 - seed}))
        cold = BY_NAME[name](**model.get_params()).fit(X, y)
        np.testing.assert_allclose(model.fit(X, y).intercept_, cold.intercept_, atol=1e-4)


@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"time_limit": 0}])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "OneClassSVM"])
def test_a_limit_gives_an_unfinished_model_that_says_so(name, limit, clusters):
    X, y = clusters()
    with pytest.warns(ConvergenceWarning, match=f"{next(iter(limit))}="):
        model = BY_NAME[name](**limit).fit(X, y)
    assert (model.status_, model.fit_status_) == (next(iter(limit)), 1)
    assert len(model.predict(X)) == len(X)


def test_all_pairs_share_one_deadline(clusters):
    deadlines = []

    class Watched:
        def solve(self, problem, tol, budget, start, progress):
            deadlines.append(budget.deadline)
            return qpsvm.SMO().solve(problem, tol, budget, start, progress)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.perf_counter", lambda: 10.0 * len(deadlines))
        model = qpsvm.SVC(backend=Watched(), time_limit=1000).fit(*clusters())
    assert deadlines == [1000] * 6
    assert {result.backend for result in model.results_} == {"Watched"}


def test_each_pair_keeps_its_certificate(clusters):
    X, y = clusters(3)
    model = qpsvm.SVC(gamma=0.3, tol=1e-8).fit(X, np.array(["a", "b", "c"])[y])
    assert [result.classes for result in model.results_] == [("a", "b"), ("a", "c"), ("b", "c")]
    alone = qpsvm.solve(qpsvm.svc_problem(X[y > 0], y[y > 0], qpsvm.RBF(0.3)), tol=1e-8)
    kept = model.results_[2]
    assert kept.certificate.dual_objective == pytest.approx(alone.certificate.dual_objective)
    assert (kept.free, kept.bound) == (len(alone.free_support), len(alone.bound_support))
    assert qpsvm.SVC(kernel="sigmoid").fit(X, y).status_ == "stationary"


@pytest.mark.parametrize("backend", ["auto", "smo"])
def test_cache_size_reaches_smo(backend, blobs, monkeypatch):
    sizes, solve = [], qpsvm.SMO.solve
    monkeypatch.setattr(
        qpsvm.SMO, "solve", lambda s, *a: sizes.append(s.cache_size) or solve(s, *a)
    )
    small = qpsvm.SVR(backend=backend, cache_size=0.01).fit(*blobs)
    assert sizes == [0.01]
    assert small.results_[0].reason == qpsvm.SVR(backend=backend).fit(*blobs).results_[0].reason


def test_the_steps_of_a_fit_can_run_apart(clusters):
    X, y = clusters()
    model = qpsvm.NuSVC()
    plan = pickle.loads(pickle.dumps(model._plan(X, y)))
    solutions = [plan.summarise(i, qpsvm.solve(plan.problem(i))) for i in range(len(plan))]
    model._assemble(plan, pickle.loads(pickle.dumps(solutions)))
    np.testing.assert_array_equal(model.dual_coef_, qpsvm.NuSVC().fit(X, y).dual_coef_)


@pytest.mark.parametrize(("k", "shown"), [(2, "KKT violation"), (4, "6 of 6")])
def test_verbose_shows_a_bar_on_stderr(k, shown, clusters, capsys):
    qpsvm.SVC().fit(*clusters(k))
    assert capsys.readouterr() == ("", "")
    qpsvm.SVC(verbose=True).fit(*clusters(k))
    out, err = capsys.readouterr()
    assert not out
    assert shown in err
