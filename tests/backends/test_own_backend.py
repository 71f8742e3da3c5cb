"""A user's own backend, as an object or an entry point, and what `solve` does with its answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint, minimize

import qpsvm
from qpsvm import RBF, Answer, backends, solve, svc_problem


class SLSQP:
    def solve(self, problem, tol, budget, start, progress):
        P, q = problem.P, problem.q
        found = minimize(
            lambda a: (a @ P @ a / 2 + q @ a, P @ a + q),
            np.zeros(len(q)),
            jac=True,
            method="SLSQP",
            bounds=Bounds(problem.lb, problem.ub),
            constraints=LinearConstraint(problem.A_eq, problem.b_eq, problem.b_eq),
            tol=tol**3,
        )
        return Answer(found.x, found.message, found.nit)


class Says:
    """Gives these answers in turn, and then the last one again."""

    def __init__(self, *answers):
        self.answers = list(answers)

    def solve(self, *_):
        return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]


@pytest.fixture
def problem(blobs):
    return svc_problem(*blobs, RBF(0.5))


def test_an_object_with_one_method_is_a_backend(blobs):
    result = solve(svc_problem(*blobs), SLSQP())
    assert (result.status, result.backend, len(result.support)) == ("optimal", "SLSQP", 27)
    assert_allclose(result.w, [1.113, 1.157], atol=1e-3)


def test_an_entry_point_is_found_by_name(blobs, tmp_path, monkeypatch):
    (tmp_path / "plugged.py").write_text(
        "import qpsvm\ndef make(solver='CLARABEL'):\n    return qpsvm.CVXPY(solver)\n"
    )
    (info := tmp_path / "plugged-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugged\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[qpsvm.backends]\nmine = plugged:make\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "mine" in backends.names()
    assert solve(svc_problem(*blobs), "mine").backend == "cvxpy:CLARABEL"
    assert solve(svc_problem(*blobs), "mine:SCS").backend == "cvxpy:SCS"


def test_a_backend_that_falls_short_is_asked_again_more_tightly(problem):
    result = solve(problem, Says(Answer(np.zeros(100)), Answer(solve(problem, tol=1e-8).alpha)))
    assert result.status == "optimal"
    assert result.attempts[1].tol < result.attempts[0].tol


@pytest.mark.parametrize("value", [0.0, 0.5, 1.0, np.nan, 2.1e9, 1e200])
def test_a_wrong_answer_is_never_optimal(problem, value):
    with pytest.raises(qpsvm.SolverError, match='it said "solved"') as caught:
        solve(problem, Says(Answer(np.full(100, value), "solved")))
    assert caught.value.result.status == "inaccurate"


@pytest.mark.parametrize("answer", [np.zeros(100), Answer(np.zeros(3))])
def test_an_answer_of_the_wrong_kind_is_named(problem, answer):
    with pytest.raises(qpsvm.BackendError, match="Says"):
        solve(problem, Says(answer))
