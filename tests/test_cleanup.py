"""The clean-up finds the exact answer near a good one, and does not mend a bad one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qpsvm
from qpsvm.cleanup import clean, make_feasible


@pytest.fixture(params=["linear", "rbf"])
def solved(request, blobs):
    return qpsvm.solve(qpsvm.svc_problem(*blobs, request.param), "smo", 1e-10)


@pytest.mark.parametrize("noise", [1e-9, 1e-6, 1e-4])
def test_noise_is_removed(solved, noise):
    rough = solved.alpha + noise * np.random.default_rng(0).normal(size=100)
    found = clean(solved.problem, rough, 1e-9)
    assert found.certificate.holds(1e-9)
    assert_array_equal(np.flatnonzero(found.alpha), solved.support)
    assert_allclose(found.alpha, solved.alpha, atol=1e-7)


def test_a_support_vector_that_the_backend_missed_is_not_found(blobs, solved):
    weights = np.ones(100)
    weights[solved.bound_support[0]] = 0
    without = qpsvm.svc_problem(*blobs, solved.problem.kernel, sample_weight=weights)
    found = clean(solved.problem, qpsvm.solve(without, tol=1e-10).alpha, 1e-3)
    assert not found.certificate.holds(1e-3)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1e-3, 1.0, 1e3]), st.floats(0.01, 1))
def test_any_point_is_made_feasible_and_then_stays(seed, size, nu):
    rng = np.random.default_rng(seed)
    weights = rng.integers(0, 3, 12) + np.eye(12)[0]
    X, y = rng.normal(size=(12, 2)), rng.normal(size=12)
    problem = qpsvm.nu_svr_problem(X, y, nu=nu, sample_weight=weights)
    coef = make_feasible(problem.signed, size * rng.normal(size=24))
    alpha = problem.d * coef
    assert (problem.lb <= alpha).all()
    assert (alpha <= problem.ub).all()
    assert_allclose(problem.A_eq @ alpha, problem.b_eq, rtol=1e-12)
    assert_array_equal(make_feasible(problem.signed, coef), coef)
