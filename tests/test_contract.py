"""Every backend × formulation × convex kernel gives the model of an independent solver."""

import math
from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.metrics import pairwise

import qpsvm
from tests.solvers import OUTSIDE, OWN, THROUGH_CVXPY

TOL, C, NU, EPSILON = 1e-6, 2.0, 0.43, 0.1
N = 40  # training rows; ten more follow them

rng = np.random.default_rng(1)
LABELS = np.tile([-1.0, 1.0], 25)
NOISE = rng.normal(size=(50, 3))
OVERLAPPING, SEPARATE = NOISE + 0.7 * LABELS[:, None], 0.4 * NOISE + LABELS[:, None]
TARGETS = np.sin(NOISE[:, 0]) + NOISE[:, 1] + 0.3 * rng.normal(size=50)
WEIGHTS = np.where(np.arange(N) % 7 == 3, 0.0, rng.uniform(0.5, 2.0, N))


def laplacian(A, B):
    return pairwise.laplacian_kernel(A, B, gamma=0.3)


# Ours, and the same function from scikit-learn.
KERNELS = {
    "linear": (qpsvm.Linear(), pairwise.linear_kernel),
    "rbf": (qpsvm.RBF(0.4), lambda A, B: pairwise.rbf_kernel(A, B, gamma=0.4)),
    "poly": (qpsvm.Polynomial(2, 0.5, 1), lambda A, B: pairwise.polynomial_kernel(A, B, 2, 0.5, 1)),
    "callable": (laplacian, laplacian),
    "precomputed": (qpsvm.Precomputed(), laplacian),
}
# The builder, the rows, the targets and the parameters.
MODELS = {
    "svc": (qpsvm.svc_problem, OVERLAPPING, LABELS, {"C": C}),
    "hard": (qpsvm.svc_problem, SEPARATE, LABELS, {"C": math.inf}),
    "nu-svc": (qpsvm.nu_svc_problem, OVERLAPPING, LABELS, {"nu": NU}),
    "svr": (qpsvm.svr_problem, NOISE, TARGETS, {"C": C, "epsilon": EPSILON}),
    "nu-svr": (qpsvm.nu_svr_problem, NOISE, TARGETS, {"C": C, "nu": NU}),
    "one-class": (qpsvm.one_class_problem, NOISE + 1.5, None, {"nu": NU}),
    "svdd": (qpsvm.svdd_problem, NOISE, None, {"nu": NU}),
    "ls-svc": (qpsvm.ls_svm_problem, OVERLAPPING, LABELS, {"C": C}),
    "ls-svr": (qpsvm.ls_svm_problem, NOISE, TARGETS, {"C": C}),
}
PEERS = {
    "svc": svm.SVC(C=C),
    "hard": svm.SVC(C=1e6),
    "nu-svc": svm.NuSVC(nu=NU),
    "svr": svm.SVR(C=C, epsilon=EPSILON),
    "nu-svr": svm.NuSVR(C=C, nu=NU),
    "one-class": svm.OneClassSVM(nu=NU),
}
CASES = [(m, k) for m in MODELS for k in KERNELS if (m, k) != ("svdd", "precomputed")]


def gram(model, kernel):
    return KERNELS[kernel][1](MODELS[model][1], MODELS[model][1])


def solved(model, kernel, backend, weighted=False):
    """The result, and its f on all 50 rows."""
    build, X, y, parameters = MODELS[model]
    X = gram(model, kernel)[:, :N] if kernel == "precomputed" else X
    data = (X[:N],) if y is None else (X[:N], y[:N])
    weights = WEIGHTS if weighted else None
    problem = build(*data, KERNELS[kernel][0], **parameters, sample_weight=weights)
    result = qpsvm.solve(problem, backend, TOL)
    return result, result.decision_function(X)


@cache
def primal(model, kernel, weighted=False):
    """The textbook's primal, on explicit features, with none of our code: its optimum, and f."""
    K, y = gram(model, kernel), MODELS[model][2]
    eigenvalues, vectors = np.linalg.eigh(K)
    features = (vectors * np.sqrt(np.abs(eigenvalues)))[:, eigenvalues > 1e-10]
    s = WEIGHTS if weighted else np.ones(N)
    w, b, extra, xi = cp.Variable(features.shape[1]), cp.Variable(), cp.Variable(), cp.Variable(N)
    f, cost, slack = features @ w + b, cp.sum_squares(w) / 2, [xi >= 0]
    kept = np.flatnonzero(s)
    y, xi_kept = None if y is None else y[kept], xi[kept]
    if model == "svc":
        cost, rules = cost + C * s @ xi, [cp.multiply(y, f[kept]) >= 1 - xi_kept, *slack]
    elif model == "hard":
        rules = [cp.multiply(y, f[kept]) >= 1]
    elif model == "nu-svc":
        cost += s @ xi - NU * s.sum() * extra
        rules = [cp.multiply(y, f[kept]) >= extra - xi_kept, *slack]
    elif model == "svr":
        cost, rules = cost + C * s @ xi, [cp.abs(y - f[kept]) <= EPSILON + xi_kept, *slack]
    elif model == "nu-svr":
        cost += C * (s @ xi + NU * s.sum() * extra)
        rules = [cp.abs(y - f[kept]) <= extra + xi_kept, *slack]
    elif model == "one-class":  # b is −ρ
        cost, rules = cost + s @ xi + NU * s.sum() * b, [f[kept] >= -xi_kept, *slack]
    elif model == "svdd":  # b is R² − ‖w‖²
        f = b + 2 * features @ w - K.diagonal()
        cost, rules = b + 2 * cost + s @ xi / (NU * s.sum()), [f[kept] >= -xi_kept, *slack]
    else:
        cost, rules = cost + C / 2 * s[kept] @ cp.square(y - f[kept]), []
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-11)
    optimum = cp.Problem(cp.Minimize(cost), rules).solve("CLARABEL", **tight)
    return optimum, f.value / (extra.value if model == "nu-svc" else 1)


def check(model, kernel, backend, weighted=False):
    result, f = solved(model, kernel, backend, weighted)
    optimum, expected = primal(model, kernel, weighted)
    assert result.status == "optimal"
    assert_allclose(f, expected, atol=5e-5 * max(1, np.abs(expected).max()))
    found = qpsvm.certify(result.problem, result.alpha)
    assert found.kkt_violation <= TOL
    assert found.dual_objective == pytest.approx(optimum, rel=1e-7)
    assert found.primal_objective == pytest.approx(optimum, rel=1e-4)
    return result


@pytest.mark.parametrize("backend", OWN + OUTSIDE + THROUGH_CVXPY)
@pytest.mark.parametrize(("model", "kernel"), CASES)
def test_every_backend_solves_the_primal(model, kernel, backend):
    check(model, kernel, backend)


@pytest.mark.parametrize("backend", OWN + OUTSIDE)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("model", MODELS)
def test_weights_enter_as_in_the_primal(model, kernel, backend):
    result = check(model, kernel, backend, weighted=True)
    assert WEIGHTS[result.support].all()


@pytest.mark.parametrize("backend", [qpsvm.OSQP, qpsvm.PIQP, qpsvm.CVXPY])
@pytest.mark.parametrize("model", MODELS)
def test_the_dense_dual_of_the_linear_kernel(model, backend):
    check(model, "linear", backend(factored=False))


@pytest.mark.parametrize(("model", "kernel"), [case for case in CASES if case[0] in PEERS])
def test_backends_agree_with_each_other_and_with_scikit_learn(model, kernel):
    K, y = gram(model, kernel)[:, :N], MODELS[model][2]
    peer = PEERS[model].set_params(kernel="precomputed", tol=1e-9)
    peer.fit(K[:N], None if y is None else y[:N])
    expected = getattr(peer, "decision_function", peer.predict)(K)
    size = max(1, np.abs(expected).max())
    _, first = solved(model, kernel, "auto")
    for backend in OWN + OUTSIDE:
        result, f = solved(model, kernel, backend)
        assert_allclose(f, first, atol=2e-5 * size, err_msg=backend)
        assert_allclose(f, expected, atol=1e-4 * size, err_msg=backend)  # its K is float32
        assert result.support.tolist() == sorted(peer.support_), backend


def column(*values):
    return np.array(values, float)[:, None]


E = math.exp(-1)
BY_HAND = {
    # The margins pass through both points: w = 2/(3 − 1), and w = α(3 − 1).
    "hard": (
        qpsvm.svc_problem(column(1, 3, 5), [0, 1, 1], C=math.inf),
        {"alpha": [0.5, 0.5, 0], "w": [1], "b": -2, "margin": 2},
    ),
    # α stops at C, so w = 2C. Every b from −1.2 to 0.4 is optimal.
    "soft": (
        qpsvm.svc_problem(column(1, 3), [0, 1], C=0.1),
        {"alpha": [0.1, 0.1], "w": [0.2], "b": -0.4, "slack": [0.8, 0.8]},
    ),
    # By symmetry b = 0, and f(x₂) = α(1 − K₁₂) = 1.
    "rbf": (
        qpsvm.svc_problem(column(0, 1), [0, 1], qpsvm.RBF(1), math.inf),
        {"alpha": [1 / (1 - E)] * 2, "b": 0},
    ),
    # K is 9 on the diagonal and 1 off it, so each f is ±8α.
    "xor": (
        qpsvm.svc_problem([[1, 1], [1, -1], [-1, -1], [-1, 1]], [0, 1, 0, 1], qpsvm.Polynomial(2)),
        {"alpha": [1 / 8] * 4, "b": 0},
    ),
    # Each class has Σα = 1/2, all on its nearest point: Σαdx = 1 = ρ.
    "nu-svc": (
        qpsvm.nu_svc_problem(column(-4, -1, 1, 3), [0, 0, 1, 1], nu=0.25),
        {"alpha": [0, 0.5, 0.5, 0], "rho": 1, "w": [1], "b": 0},
    ),
    # The flattest line within 0.5 of (0, 0) and (2, 4).
    "svr": (
        qpsvm.svr_problem(column(0, 1, 2), [0, 2, 4], C=10, epsilon=0.5),
        {"w": [1.5], "b": 0.5, "support": [0, 2]},
    ),
    # Each side has Σα = CνS/2 = 0.75, on an end: w = 1.5, which leaves the tube above.
    "nu-svr": (
        qpsvm.nu_svr_problem(column(0, 1, 2), [0, 2, 4], C=1, nu=0.5),
        {"w": [1.5], "b": 0.5, "epsilon": 0.5},
    ),
    # Σα = 1.5 goes to the points nearest the origin: w = 1 + 0.5 × 2, and ρ = 2w.
    "one-class": (
        qpsvm.one_class_problem(column(1, 2, 3), nu=0.5),
        {"alpha": [1, 0.5, 0], "w": [2], "rho": 4},
    ),
    # The hypotenuse of a right triangle is a diameter.
    "svdd": (
        qpsvm.svdd_problem([[0, 0], [6, 0], [0, 8], [2, 2]], nu=0.1),
        {"w": [3, 4], "radius": 5},
    ),
    # Ridge regression: w = Σxy / (Σx² + 1/C) on centred data, and b = ȳ − w x̄.
    "ls-svr": (
        qpsvm.ls_svm_problem(column(0, 1, 2), [0, 1, 5], C=2),
        {"w": [2], "b": 0, "alpha": [0, -2, 2]},
    ),
}


@pytest.mark.parametrize("backend", OWN + OUTSIDE + THROUGH_CVXPY)
@pytest.mark.parametrize("case", BY_HAND)
def test_cases_derived_by_hand(case, backend):
    problem, expected = BY_HAND[case]
    result = qpsvm.solve(problem, backend, 1e-8)
    for name, value in expected.items():
        assert_allclose(getattr(result, name), value, atol=1e-6, err_msg=name)
