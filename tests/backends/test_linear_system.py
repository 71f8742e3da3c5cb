"""LS-SVM's own route, against the bordered system solved by LAPACK and against n separate fits."""

import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import qpsvm
from qpsvm import RBF, LinearSystem, leave_one_out, ls_svm_problem, memory, solve


def data(n, width=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, width))
    return X, np.sin(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=n) + 5


def by_lapack(problem):
    A = problem.A_eq
    bordered = np.block([[problem.P, A.T], [A, np.zeros((len(A), len(A)))]])
    return np.linalg.solve(bordered, np.concatenate([-problem.q, problem.b_eq]))[: -len(A)]


def check(problem, backend, tol=1e-8):
    result, expected = solve(problem, backend, tol), by_lapack(problem)
    assert qpsvm.certify(problem, result.alpha).holds(tol)
    assert_allclose(result.alpha, expected, atol=1e-5 * np.abs(expected).max())
    return result


KERNELS = ["linear", RBF(0.3), qpsvm.Polynomial(3, 0.2), lambda A, B: RBF(0.3)(A, B)]
WAYS = [LinearSystem(), LinearSystem("cholesky"), LinearSystem("cg"), LinearSystem(memory_limit=0)]


@pytest.mark.parametrize("backend", WAYS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n", [2, 129, 850])
def test_every_way_solves_the_system(n, kernel, backend):
    problem = ls_svm_problem(*data(n), kernel, 3, task="regression")
    assert check(problem, backend).status == "optimal"


@pytest.mark.parametrize(
    ("kernel", "C", "said"),
    [
        (RBF(0.3), 1, "cholesky in float32"),
        (RBF(0.3), 1e6, "cholesky in float64"),
        ("linear", 1e4, "features in float64"),
    ],
)
def test_auto_takes_this_route_in_the_precision_that_c_needs(kernel, C, said):
    result = check(ls_svm_problem(*data(300), kernel, C), "auto", 1e-7)
    assert (result.backend, result.attempts[0].said) == ("linear-system", said)


@pytest.mark.parametrize("C", [1, 1e4])
def test_a_larger_problem_goes_from_one_inverse_to_the_next(C):
    result = check(ls_svm_problem(*data(2200), RBF(0.1), C), "auto", 1e-7)
    assert result.attempts[0].said.startswith("rank")


@pytest.mark.parametrize("backend", WAYS)
def test_any_problem_without_bounds(backend):
    rng = np.random.default_rng(0)
    problem = qpsvm.DualProblem(
        data(30)[0],
        "rbf",
        q=rng.normal(size=50),
        d=rng.choice([-1, 1], 50),
        lb=-np.inf,
        diagonal=rng.uniform(0.1, 2, 50),
        sample=rng.integers(0, 30, 50),
        group=np.arange(50) % 3,
        b_eq=[1, 0, -2],
    )
    check(problem, backend)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("shape", [(400, 30), (60, 500)])
def test_the_linear_kernel_is_ridge_regression(form, shape):
    X, y = data(*shape)
    X[np.abs(X) < 1.5] = 0
    X[:, 2] = X[:, 3] = 1e3 * X[:, 3] + 1e5
    weights = np.arange(len(y)) % 3
    result = solve(ls_svm_problem(form(X), y, C=2, sample_weight=weights), tol=1e-6)
    peer = Ridge(alpha=0.5, solver="svd").fit(X, y, weights)
    assert_allclose(result.predict(X), peer.predict(X), atol=1e-5)
    assert not result.alpha[::3].any()


@pytest.mark.parametrize("scale", [1e-60, 1e60])
@pytest.mark.parametrize("backend", WAYS)
def test_targets_beyond_the_range_of_float32(scale, backend):
    X, y = data(100)
    check(ls_svm_problem(X, scale * y, "rbf"), backend)


@pytest.mark.parametrize("backend", WAYS)
def test_an_indefinite_kernel_gives_a_stationary_point(backend):
    X, y = data(100)
    sigmoid = qpsvm.Sigmoid(0.5, -1)
    for problem in ls_svm_problem(X, y, sigmoid), ls_svm_problem(sigmoid(X, X), y, "precomputed"):
        assert check(problem, backend).status == "stationary"


def test_beyond_the_memory_limit_k_is_not_held():
    problem = ls_svm_problem(*data(5000), RBF(0.3), 10)
    solve(ls_svm_problem(*data(800), RBF(0.3)), "linear-system:cg")
    tracemalloc.start()
    result = solve(problem, LinearSystem(memory_limit=15e6))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25e6  # half of K is 50 MB in float32
    assert qpsvm.certify(problem, result.alpha).holds(1e-3)


def test_what_needs_k_is_refused_if_it_would_not_fit(monkeypatch):
    problem = ls_svm_problem(*data(7000), RBF(0.1))
    monkeypatch.setattr(memory, "available", lambda: 60e6)
    with pytest.raises(qpsvm.TooLargeError, match="7,000 × 7,000"):
        solve(problem, "linear-system:cholesky")
    result = solve(problem)
    with pytest.raises(qpsvm.TooLargeError, match="7,000 × 7,000"):
        leave_one_out(result)


def test_budgets_start_and_progress():
    problem, seen = ls_svm_problem(*data(300), RBF(0.3), 100), []
    assert solve(problem, time_limit=0).status == "time_limit"
    short = solve(problem, "linear-system:cg", max_iter=3)
    assert (short.status, short.iterations) == ("max_iter", 3)
    result = solve(problem, "linear-system:cg", start=short.alpha, progress=seen.append)
    objectives = [each.dual_objective for each in seen]
    assert objectives[0] == pytest.approx(short.certificate.dual_objective)
    assert objectives[-1] == pytest.approx(result.certificate.dual_objective)
    assert solve(problem, start=result.alpha).iterations == 0


def test_the_answer_does_not_depend_on_the_threads():
    for kernel in ("linear", "rbf"):
        problem = ls_svm_problem(*data(2500), kernel)
        assert_array_equal(solve(problem, n_jobs=1).alpha, solve(problem, n_jobs=2).alpha)


def test_what_it_cannot_take_is_named(blobs):
    with pytest.raises(qpsvm.BackendError, match="no bounds"):
        solve(qpsvm.svc_problem(*blobs), "linear-system")
    with pytest.raises(qpsvm.BackendError, match="cholesky"):
        LinearSystem("qr")
    with pytest.raises(qpsvm.SolverError, match="huge"):
        solve(ls_svm_problem(*data(200, 2), RBF(0.1), 1e18))
    with pytest.raises(qpsvm.InputError, match="ls_svm_problem"):
        leave_one_out(solve(qpsvm.svc_problem(*blobs)))
    with pytest.raises(qpsvm.InputError, match="two rows"):
        leave_one_out(solve(ls_svm_problem([[1.0]], [2.0], task="regression")))


@pytest.mark.parametrize("kernel", ["linear", RBF(0.3)])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_leave_one_out_equals_separate_fits(kernel, task):
    X, y = data(n := 1200 if task == "regression" else 100)
    y = y if task == "regression" else np.sign(y - 5)
    weights = np.arange(n) % 4
    rough = solve(ls_svm_problem(X, y, kernel, 5, sample_weight=weights), "linear-system:cg", 0.1)
    residuals = leave_one_out(rough)
    for i in range(0, n, n // 5 + 1):
        rest = np.arange(n) != i
        fit = solve(
            ls_svm_problem(X[rest], y[rest], kernel, 5, sample_weight=weights[rest]), tol=1e-10
        )
        assert residuals[i] == pytest.approx(y[i] - fit.decision_function(X[[i]])[0], abs=1e-8)


@pytest.mark.parametrize("backend", ["linear-system:cholesky", "linear-system:cg"])
def test_a_solve_can_be_interrupted_midway(backend, monkeypatch):
    calls = itertools.count()

    def interrupt_late(self, iterations):
        if next(calls) == 15:
            raise KeyboardInterrupt

    monkeypatch.setattr(qpsvm.Budget, "exhausted", interrupt_late)
    with pytest.raises(KeyboardInterrupt):
        solve(ls_svm_problem(*data(1500), "rbf", 100), backend)
