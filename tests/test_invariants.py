"""What must hold on any data, whichever backend solves it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import qpsvm
from qpsvm.cleanup import make_feasible
from tests.solvers import OWN

TOL = 1e-8
LINEAR, RBF, QUADRATIC = qpsvm.Linear(), qpsvm.RBF(0.5), qpsvm.Polynomial(2, 0.3, 1)
# ν is large enough to leave a margin, and νS is no whole number, so that the offsets are unique.
BUILDERS = {
    "svc": lambda X, y, k, C, **s: qpsvm.svc_problem(X, np.sign(y), k, C, **s),
    "nu-svc": lambda X, y, k, C, **s: qpsvm.nu_svc_problem(X, np.sign(y), k, 0.3701, **s),
    "svr": lambda X, y, k, C, **s: qpsvm.svr_problem(X, y, k, C, **s),
    "nu-svr": lambda X, y, k, C, **s: qpsvm.nu_svr_problem(X, y, k, C, 0.3701, **s),
    "ls-svm": lambda X, y, k, C, **s: qpsvm.ls_svm_problem(X, y, k, C, **s),
    "svdd": lambda X, y, k, C, **s: qpsvm.svdd_problem(X, k, 0.3701, **s),
    "one-class": lambda X, y, k, C, **s: qpsvm.one_class_problem(X + 3, k, 0.3701, **s),
}
SUPERVISED = list(BUILDERS)[:5]

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
kernels = st.sampled_from([LINEAR, RBF, QUADRATIC])
backends = st.sampled_from([*OWN, "piqp", "cvxpy"])
penalties = st.sampled_from([0.03, 1.0, 10.0])


def data(rng):
    """Rows, and targets whose signs are the labels."""
    n, width = 2 * rng.integers(6, 16), rng.integers(1, 5)
    sign = np.tile([-1.0, 1.0], n // 2)
    X = rng.normal(size=(n, width))
    X[:, 0] += 2 * sign
    return X, sign * rng.uniform(0.1, 2, n)


def f_of(problem, backend, X):
    return qpsvm.solve(problem, backend, TOL).decision_function(X)


def assert_same(f, expected):
    assert_allclose(f, expected, atol=1e-5 * max(1, np.abs(expected).max()))


@pytest.mark.parametrize("model", BUILDERS)
@given(rng=seeds, kernel=kernels, C=penalties, backend=backends)
def test_weak_duality(model, rng, kernel, C, backend):
    problem = BUILDERS[model](*data(rng), kernel, C)
    best = qpsvm.solve(problem, backend, TOL).certificate
    coef = make_feasible(problem.signed, C * rng.normal(size=problem.n_variables))
    alpha = problem.d * coef
    anyone = qpsvm.certify(problem, alpha)
    objective = alpha @ problem.P @ alpha / 2 + problem.q @ alpha
    assert anyone.dual_objective == pytest.approx(-problem.model.objective_scale * objective)
    rounding = 1e-9 * (1 + abs(best.dual_objective))
    assert anyone.dual_objective <= best.dual_objective + rounding
    assert best.dual_objective <= best.primal_objective + rounding
    assert best.dual_objective <= anyone.primal_objective + rounding
    assert best.gap <= 1e-5 * (1 + abs(best.dual_objective))


@pytest.mark.parametrize("model", BUILDERS)
@given(rng=seeds, kernel=kernels, C=penalties, backend=backends)
def test_the_order_of_the_rows_does_not_matter(model, rng, kernel, C, backend):
    (X, y), build = data(rng), BUILDERS[model]
    order = rng.permutation(len(y))
    shuffled = build(X[order], y[order], kernel, C)
    assert_same(f_of(shuffled, backend, X), f_of(build(X, y, kernel, C), backend, X))


@pytest.mark.parametrize("model", SUPERVISED)
@given(rng=seeds, kernel=kernels, C=penalties, backend=backends)
def test_flipping_the_labels_negates_f(model, rng, kernel, C, backend):
    (X, y), build = data(rng), BUILDERS[model]
    flipped = build(X, -y, kernel, C)
    assert_same(f_of(flipped, backend, X), -f_of(build(X, y, kernel, C), backend, X))


@pytest.mark.parametrize("model", [*SUPERVISED, "svdd"])
@given(rng=seeds, kernel=st.sampled_from([LINEAR, RBF]), C=penalties, backend=backends)
def test_the_model_moves_with_the_data(model, rng, kernel, C, backend):
    (X, y), build = data(rng), BUILDERS[model]
    moved = X + rng.normal(size=X.shape[1]) * 10 ** rng.uniform(0, 5)
    expected = f_of(build(X, y, kernel, C), backend, X)
    assert_same(f_of(build(moved, y, kernel, C), backend, moved), expected)


@pytest.mark.parametrize("model", BUILDERS)
@given(rng=seeds, kernel=kernels, C=penalties, backend=backends)
def test_whole_weights_are_repeated_rows(model, rng, kernel, C, backend):
    (X, y), build = data(rng), BUILDERS[model]
    weights = np.repeat(rng.integers(0, 4, len(y) // 2), 2)  # alike in both classes, for ν
    weights[:4] = 1, 1, 2, 2
    weighted = build(X, y, kernel, C, sample_weight=weights)
    repeated = build(X.repeat(weights, axis=0), y.repeat(weights), kernel, C)
    assert_same(f_of(weighted, backend, X), f_of(repeated, backend, X))
