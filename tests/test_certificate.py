import math

import numpy as np
import pytest

import qpsvm
from qpsvm.certificate import assess

# x = −1 and 1: w = 2α, the dual is 2α − 2α², and α = ½ is optimal.
PAIR = [[-1.0], [1.0]], ["no", "yes"]


@pytest.mark.parametrize(
    ("alpha", "violation", "primal", "dual"),
    [(0.0, 2, 20, 0), (0.25, 1, 10.125, 0.375), (0.5, 0, 0.5, 0.5), (1.0, 2, 2, 0)],
)
def test_two_points_by_hand(alpha, violation, primal, dual):
    found = qpsvm.certify(qpsvm.svc_problem(*PAIR, C=10), [alpha, alpha])
    numbers = found.kkt_violation, found.primal_objective, found.dual_objective, found.gap
    assert numbers == pytest.approx((violation, primal, dual, primal - dual))


def test_a_hard_margin_is_scaled_to_be_feasible():
    problem = qpsvm.svc_problem(*PAIR, C=math.inf)
    assert qpsvm.certify(problem, [0.25, 0.25]).primal_objective == pytest.approx(0.5)
    assert qpsvm.certify(problem, [0, 0]).primal_objective == math.inf


@pytest.mark.parametrize("alpha", [[0.5, 0.4], [-0.5, -0.5], [11, 11]])
def test_an_infeasible_alpha_is_never_certified(alpha):
    found = qpsvm.certify(qpsvm.svc_problem(*PAIR, C=10), alpha)
    assert found.kkt_violation == math.inf
    assert found.infeasibility > 0.01


def test_rounding_at_zero_does_not_make_a_variable_free(blobs):
    problem = qpsvm.svc_problem(*blobs)
    alpha = qpsvm.solve(problem, tol=1e-9).alpha
    assert qpsvm.certify(problem, np.maximum(alpha, 1e-16)).holds(1e-8)


@pytest.mark.parametrize("error", [1e-6, 1e-2, 10])
def test_an_estimate_does_not_decide(error):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    problem = qpsvm.svc_problem(X, X[:, 0] + rng.normal(size=2000) > 0, qpsvm.RBF(0.3))
    alpha = qpsvm.solve(problem, tol=0.05).alpha
    truth = assess(problem, alpha)
    found = assess(problem, alpha, truth.values + error * rng.normal(size=2000))
    assert found.violation == pytest.approx(truth.violation, abs=1e-12)
    assert found.offsets == pytest.approx(truth.offsets, abs=1e-12)
    assert found.quadratic == pytest.approx(truth.quadratic, rel=1e-10)
    assert found.exact == (error == 10)
