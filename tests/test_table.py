import dataclasses
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qpsvm
from qpsvm.certificate import assess


def test_four_roles_by_hand():
    # w = 1 and b = 0: the points at ±1 hold the margin, and w = 2α + 0.5 C − 0.25 C.
    X, y = [[-1], [1], [3], [0.5], [0.25]], ["a", "b", "b", "b", "a"]
    table = qpsvm.solve(qpsvm.svc_problem(X, y, C=1), tol=1e-9).table()
    assert table.y.tolist() == y
    assert_allclose(table.alpha, [0.375, 0.375, 0, 1, 1], atol=1e-8)
    assert_allclose(table.beta, [0.625, 0.625, 1, 0, 0], atol=1e-8)
    assert_allclose(table.xi, [0, 0, 0, 0.5, 1.25], atol=1e-8)
    assert_allclose(table["d*f"], [1, 1, 3, 0.5, -0.25], atol=1e-8)
    assert table.role[1:].tolist() == [
        "on the margin",
        "outside the margin",
        "inside the margin",
        "misclassified",
    ]
    assert table.condition[1:4].tolist() == [
        "0 < α < C, d·f = 1",
        "α = 0, d·f ≥ 1",
        "α = C, d·f ≤ 1",
    ]
    assert table.met.all()


def test_an_unfinished_result_shows_who_violates(blobs):
    table = qpsvm.solve(qpsvm.svc_problem(*blobs), "smo", max_iter=5).table()
    wrong = ((table.alpha < 1) & (table["d*f"] < 0.999)) | (
        (table.alpha > 0) & (table["d*f"] > 1.001)
    )
    assert wrong.any()
    assert (table.met == ~wrong).all()


def test_rounding_at_a_bound_is_no_violation(blobs):
    problem = qpsvm.svc_problem(*blobs)
    exact = qpsvm.solve(problem, "smo", 1e-9)
    noisy = np.clip(exact.alpha, 1e-16, 1 - 1e-15)
    table = dataclasses.replace(exact, assessment=assess(problem, noisy)).table()
    assert table.met.all()
    assert table.condition.equals(exact.table().condition)


@pytest.mark.parametrize("build", [qpsvm.svr_problem, qpsvm.nu_svr_problem])
def test_a_tube_has_a_row_per_point(blobs, build):
    X, y = blobs[0][:, :1], blobs[0][:, 1]
    result = qpsvm.solve(build(X, y, "rbf"), tol=1e-8)
    table, beyond = result.table(), np.abs(y - result.predict(X)) - result.epsilon
    assert ((table.role == "outside the tube") == (beyond > 1e-6)).all()
    assert ((table.role == "inside the tube") == (beyond < -1e-6)).all()
    assert (table.d == np.sign(y - table.f)).all()
    assert_allclose((table.d * table.alpha)[result.support], result.dual_coef)
    assert table.met.all()


@pytest.mark.parametrize("build", [qpsvm.one_class_problem, qpsvm.svdd_problem])
def test_outliers_are_those_predicted(blobs, build):
    result = qpsvm.solve(build(blobs[0], "rbf", 0.3), tol=1e-8)
    table = result.table()
    assert ((table.role == "outlier") == (result.predict(blobs[0]) < 0)).all()
    assert (table.role[result.free_support] == "on the boundary").all()
    assert table.met.all()


def test_the_other_classifiers(blobs):
    X, y = blobs
    nu = qpsvm.solve(qpsvm.nu_svc_problem(X, y), tol=1e-8).table()
    assert ((nu.role == "on the margin") == np.isclose(nu["d*f"], 1)).all()
    assert_allclose(nu.xi, np.maximum(0, 1 - nu["d*f"]), atol=1e-9)
    hard = qpsvm.solve(qpsvm.svc_problem(X + 2 * y[:, None], y, C=math.inf)).table()
    assert set(hard.condition) == {"α = 0, d·f ≥ 1", "α > 0, d·f = 1"}
    assert hard.beta.isna().all()
    weights = np.arange(100) % 3
    squares = qpsvm.solve(qpsvm.ls_svm_problem(X, y, C=2, sample_weight=weights), tol=1e-9).table()
    assert_allclose(squares.alpha, 2 * weights * squares.xi, atol=1e-7)
    assert squares.condition[:2].tolist() == ["none (weight 0)", "α = C·weight·ξ"]
    assert squares.met.all()


def test_a_least_squares_fit_and_a_custom_problem():
    fit = qpsvm.solve(qpsvm.ls_svm_problem([[0], [1], [2]], [0.0, 5.0, 1.0])).table()
    assert fit.role.tolist() == ["below f", "above f", "below f"]
    custom = qpsvm.DualProblem([[1.0], [5.0], [3.0]], q=0, b_eq=1, sample=[0, 2])
    table = qpsvm.solve(custom, tol=1e-9).table()
    assert table.alpha.to_dict() == pytest.approx({0: 1, 2: 0}, abs=1e-12)
    assert table.condition[2] == "α = 0, gradient ≥ 0"
