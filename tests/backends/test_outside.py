"""The backends that call outside solvers, and the facts about those solvers that they rely on."""

import math
import subprocess
import sys
import time

import cvxpy as cp
import numpy as np
import osqp
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

import qpsvm
from qpsvm import CVXPY, OSQP, PIQP, RBF, Budget, memory, solve, svc_problem
from qpsvm.backends import as_backend
from qpsvm.backends.standard_form import standard_form
from tests.solvers import OUTSIDE, THROUGH_CVXPY

EVERY = OUTSIDE + THROUGH_CVXPY


def raw(backend, problem, tol=1e-3, budget=None):
    return as_backend(backend).solve(problem, tol, budget or Budget(), None, None)


def test_the_factored_form_has_the_objective_of_the_dual(blobs):
    X, y = blobs
    X = sp.hstack([sp.csr_matrix(X + 5), sp.csr_matrix((100, 10**6))])
    problem = qpsvm.svr_problem(X, y)
    form, alpha = standard_form(problem, 1), solve(problem, "piqp").alpha
    x = np.append(alpha, X[:, :2].T @ problem.by_sample(problem.d * alpha))  # no empty column
    assert_allclose(form.A @ x, form.b, atol=1e-12)
    assert x @ form.P @ x == pytest.approx(alpha @ problem.P @ alpha)


@pytest.mark.parametrize("backend", OUTSIDE)
def test_many_linear_rows_need_no_square_matrix(backend, monkeypatch):
    y = np.tile([-1, 1], 5000)
    X = np.random.default_rng(0).normal(size=(10_000, 20)) + 0.25 * y[:, None]
    problem = svc_problem(X, y)
    monkeypatch.delattr(qpsvm.DualProblem, "P")
    monkeypatch.setattr(memory, "available", lambda: 8 * 10_000**2 / 4)
    result = solve(problem, backend)
    assert_allclose(result.w, solve(problem, "interior-point", 1e-6).w, atol=2e-3)


def test_names_and_settings():
    assert as_backend("cvxpy") == CVXPY("clarabel")
    assert as_backend("cvxpy:scs").name == "cvxpy:SCS"
    assert len({OSQP(), OSQP(), OSQP(factored=False)}) == 2
    assert {"CLARABEL", "OSQP", "SCS"} <= set(qpsvm.cvxpy_solvers())
    with pytest.raises(qpsvm.BackendError, match=r"no QP solver 'SCIPY'.*CLARABEL"):
        as_backend("cvxpy:SCIPY")  # it is installed, but takes linear programs only
    with pytest.raises(qpsvm.BackendError, match="does not take"):
        as_backend("osqp:fast")


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "piqp", None)
    with pytest.raises(qpsvm.BackendError, match="pip install piqp"):
        as_backend("piqp")


@pytest.mark.parametrize("backend", [OSQP, PIQP, CVXPY])
def test_options_reach_the_solver(blobs, backend):
    problem = svc_problem(*blobs, RBF(0.5))
    assert raw(backend(options={"max_iter": 2}), problem).iterations == 2
    with pytest.raises(qpsvm.SolverError, match="no_such_setting"):
        solve(problem, backend(options={"no_such_setting": 1}))


@pytest.mark.parametrize("backend", [each for each in EVERY if each != "cvxpy:HIGHS"])
def test_a_tighter_tolerance_gives_a_better_raw_answer(blobs, backend):
    problem = svc_problem(*blobs, RBF(0.5))
    exact = solve(problem, "smo", 1e-10).alpha
    loose, tight = (np.abs(raw(backend, problem, tol).alpha - exact).max() for tol in (1, 1e-6))
    assert tight < min(1e-4, loose / 10)


@pytest.mark.parametrize("backend", EVERY)
def test_budgets_give_an_unfinished_but_feasible_result(blobs, backend):
    problem = svc_problem(*blobs, RBF(2), C=100)
    for limit, status in [({"max_iter": 1}, "max_iter"), ({"time_limit": 0}, "time_limit")]:
        result = solve(problem, backend, **limit)
        assert result.status == status
        assert result.iterations <= (2 if backend == "cvxpy:HIGHS" else 1)  # it stops one late
        assert result.certificate.infeasibility < 1e-10
    assert solve(problem, backend, time_limit=1e4, max_iter=10**12).status == "optimal"


class AlmostSpent(Budget):
    seconds_left = 1e-6


# PIQP has no time limit, and cvxpy offers no way to time an iteration of it.
@pytest.mark.parametrize("backend", [each for each in EVERY if each != "cvxpy:PIQP"])
def test_the_time_that_is_left_reaches_the_solver(blobs, backend):
    problem = svc_problem(*blobs, RBF(2), C=100)
    hurried = raw(backend, problem, budget=AlmostSpent(time.perf_counter() + 1e4))
    assert hurried.iterations < raw(backend, problem).iterations / 2


@pytest.mark.parametrize("backend", EVERY)
def test_nothing_is_printed_or_warned(blobs, backend, capfd, recwarn):
    result = solve(svc_problem(*blobs), backend)
    solve(qpsvm.ls_svm_problem(*blobs), backend)
    solve(svc_problem(*blobs), backend, max_iter=1)
    with pytest.raises(qpsvm.NoMarginError):
        solve(svc_problem(*blobs, C=math.inf), backend)
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
    assert result.timings["build"] > 0
    assert ("compile" in result.timings) == backend.startswith("cvxpy")


@pytest.mark.parametrize("backend", OUTSIDE)
def test_an_unbounded_problem_has_no_alpha(blobs, backend):
    answer = raw(backend, svc_problem(*blobs, C=math.inf))
    assert answer.alpha is None
    assert answer.said in ("dual infeasible", "unbounded")


@pytest.mark.parametrize("backend", OUTSIDE)
def test_convexity_is_checked_on_the_matrix(blobs, backend):
    X, y = blobs
    single = X.astype(np.float32) @ X.astype(np.float32).T
    rounded = svc_problem(single, y, "precomputed")
    assert np.linalg.eigvalsh(rounded.P)[0] < -1e-7
    assert solve(rounded, backend).b == pytest.approx(0.156, abs=2e-3)
    with pytest.raises(qpsvm.NotConvexError):
        solve(svc_problem(X @ X.T - 0.01 * np.eye(100), y, "precomputed"), backend)
    # This sigmoid's matrix happens to be positive definite, so its KKT point is the optimum.
    assert solve(svc_problem(np.eye(4), [0, 0, 1, 1], "sigmoid"), backend).status == "optimal"


INTERRUPTED = """
import os, signal, sys, threading
import numpy as np, qpsvm

y = np.tile([-1, 1], 1500)
X = np.random.default_rng(0).normal(size=(3000, 10)) + 0.2 * y[:, None]
endless = {"eps_abs": 1e-300, "eps_rel": 0.0}
for backend in [
    qpsvm.OSQP(options=endless),
    qpsvm.CVXPY("OSQP", options=endless),
    qpsvm.CVXPY("SCS", options=endless),
    qpsvm.CVXPY("CLARABEL"),
    qpsvm.PIQP(),
]:
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        runs, tol = (1, 1e-300) if backend.options else (1000, 1e-3)  # OSQP stops once tol holds
        for _ in range(runs):
            backend.solve(qpsvm.svc_problem(X, y), tol, qpsvm.Budget(), None, None)
    except KeyboardInterrupt:
        continue
    sys.exit(f"{backend} swallowed it")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_is_not_swallowed(pytestconfig):
    command = [sys.executable, "-c", INTERRUPTED]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_to_cvxpy_is_the_problem_as_written(blobs):
    X, y = blobs
    for kernel in ("linear", "rbf"):
        problem = svc_problem(X + 3, y, kernel)
        program, alpha = qpsvm.to_cvxpy(problem)
        result = solve(problem, tol=1e-8)
        assert program.solve("CLARABEL") == pytest.approx(-result.certificate.dual_objective)
        assert program.constraints[0].dual_value == pytest.approx(result.b, abs=1e-4)
        assert_allclose(alpha.value, result.alpha, atol=1e-3)


def test_to_cvxpy_takes_further_constraints(blobs):
    program, alpha = qpsvm.to_cvxpy(svc_problem(*blobs))
    cp.Problem(program.objective, [*program.constraints, alpha <= 0.1]).solve("CLARABEL")
    assert_allclose(alpha.value, solve(svc_problem(*blobs, C=0.1), tol=1e-8).alpha, atol=1e-4)


def osqp_at_its_defaults(problem):
    solver, n = osqp.OSQP(), problem.n_variables
    A = sp.csc_matrix(np.vstack([problem.A_eq, np.eye(n)]))
    low, high = np.append(0, problem.lb), np.append(0, problem.ub)
    solver.setup(sp.csc_matrix(np.triu(problem.P)), problem.q, A, low, high, verbose=False)
    return solver.solve(raise_error=False)


def test_fact_osqp_calls_a_wrong_answer_solved():
    problem = svc_problem(*load_breast_cancer(return_X_y=True))
    found = osqp_at_its_defaults(problem)
    assert found.info.status == "solved"
    assert (found.x > 1e-6).sum() > 2 * len(solve(problem, "cvxpy").support)


def test_fact_a_failed_osqp_leaves_a_huge_x(blobs):
    found = osqp_at_its_defaults(svc_problem(*blobs, C=math.inf))
    assert found.info.status == "dual infeasible"
    assert not np.abs(found.x).max() < 1e9


def test_fact_solvers_do_not_notice_an_indefinite_p():
    problem = svc_problem([[1, 0], [0, -0.01]], [0, 1], "precomputed")
    assert osqp_at_its_defaults(problem).info.status == "solved"


def test_fact_cvxpy_needs_psd_wrap_and_would_choose_osqp(blobs):
    X, y = blobs
    problem = svc_problem(100 * X, y)
    assert not cp.quad_form(cp.Variable(100), problem.P.astype(np.float32)).is_dcp()
    program, _ = qpsvm.to_cvxpy(problem, factored=False)
    assert program.is_dcp()
    assert program.get_problem_data(None)[1].solver.name() == "OSQP"
