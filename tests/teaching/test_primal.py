import math

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.svm import SVC

import qpsvm


def test_hard_margin_by_hand():
    X, y = [[0, 0], [2, 2], [2, 0], [3, 0]], ["no", "no", "yes", "yes"]
    found = qpsvm.primal_problem(X, y, C=math.inf).solve()
    assert_allclose([*found.w, found.b, found.objective, found.gap], [1, -1, -1, 1, 0], atol=1e-8)
    assert_allclose(found.alpha, [0.5, 0.5, 1, 0], atol=1e-7)
    assert found.beta is None
    assert not found.xi.any()
    assert found.margin == pytest.approx(math.sqrt(2))
    assert found.predict(X).tolist() == y


@pytest.mark.parametrize("kernel", [qpsvm.Linear(), qpsvm.Polynomial(3, 0.5, 1)])
@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_multipliers_are_the_duals_variables(blobs, kernel, form):
    X, y = blobs
    weights = np.arange(100) % 3
    primal = qpsvm.primal_problem(form(X), y, kernel, 2, sample_weight=weights)
    found, dual = primal.solve(), qpsvm.solve(primal.dual, "smo", 1e-8)
    assert_allclose(found.alpha, dual.alpha, atol=1e-5)
    assert_allclose(found.beta, 2 * weights - dual.alpha, atol=1e-5)
    assert_allclose(found.xi, dual.slack, atol=1e-5)
    assert_allclose(found.decision_function(X + 0.3), dual.decision_function(X + 0.3), atol=1e-5)
    assert abs(found.gap) < 1e-7
    assert found.as_dual.support.tolist() == dual.support.tolist()


def test_the_feature_map_gives_libsvms_model(blobs):
    X, y = blobs
    peer = SVC(kernel="poly", degree=2, gamma=1, coef0=1, tol=1e-7).fit(X, y)
    found = qpsvm.primal_problem(X, y, qpsvm.Polynomial(2)).solve()
    assert_allclose(found.decision_function(X), peer.decision_function(X), atol=1e-3)


def test_the_cvxpy_problem_is_in_the_callers_own_coordinates(blobs):
    program = qpsvm.primal_problem(*blobs).to_cvxpy()
    program.solve("CLARABEL")
    assert_allclose(program.var_dict["w"].value, [1.113, 1.157], atol=1e-3)
    assert program.var_dict["b"].value == pytest.approx(0.156, abs=1e-3)
    assert_allclose(sum(each.dual_value for each in program.constraints), 1, atol=1e-6)


def test_awkward_scales(blobs):
    X, y = blobs
    assert_allclose(qpsvm.primal_problem(X + 1e8, y).solve().w, [1.113, 1.157], atol=1e-3)
    tiny = qpsvm.primal_problem([[-1e4], [1e4], [3e4]], [-1, 1, 1]).solve()
    assert_allclose(tiny.alpha, [5e-9, 5e-9, 0], atol=1e-14)
    raw = qpsvm.primal_problem(*load_breast_cancer(return_X_y=True), C=10).solve()
    assert raw.objective == pytest.approx(398.317, abs=1e-3)


def test_overlap_has_no_hard_margin(blobs):
    with pytest.raises(qpsvm.NoMarginError, match=r"cannot be separated.*finite C"):
        qpsvm.primal_problem(*blobs, C=math.inf).solve()


def test_a_solvers_claim_is_not_trusted(blobs):
    with pytest.raises(qpsvm.SolverError, match=r'duality gap.*said "optimal"') as caught:
        qpsvm.primal_problem(*blobs).solve("SCS", eps_abs=0.1, eps_rel=0.1)
    assert caught.value.result.objective > 23.693 > caught.value.result.dual_objective


def test_bad_input(blobs):
    primal = qpsvm.primal_problem(*blobs)
    with pytest.raises(qpsvm.BackendError, match="no QP solver"):
        primal.solve("nothing")
    with pytest.raises(qpsvm.InputError, match="2 columns"):
        primal.solve().predict([[1.0]])
