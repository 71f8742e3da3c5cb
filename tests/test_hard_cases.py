"""Small inputs that other SVM and QP libraries get wrong: the right value, or a clear error."""

import math
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import qpsvm
from qpsvm import RBF, InputError, memory, solve, svc_problem
from tests.solvers import OUTSIDE, OWN, THROUGH_CVXPY

BLOBS_W, BLOBS_B = [1.113, 1.157], 0.156
FINE = 1e-7


@pytest.fixture(params=OWN + OUTSIDE)
def backend(request):
    return request.param


def column(*values):
    return np.array(values, float)[:, None]


@contextmanager
def or_an_error_that_names_the_scale(allowed):
    try:
        yield
    except qpsvm.SolverError as error:
        if not allowed or "scale" not in str(error):
            raise


def test_blobs(blobs, backend):
    result = solve(svc_problem(*blobs), backend)
    assert_allclose([*result.w, result.b], [*BLOBS_W, BLOBS_B], atol=2e-3)
    assert len(result.support) == 27


def test_far_from_the_origin(blobs, backend):
    X, y = blobs
    assert_allclose(solve(svc_problem(X + 1e4, y), backend).w, BLOBS_W, atol=2e-3)
    near, far = (solve(svc_problem(X + by, y, RBF(0.5)), backend) for by in (0, 1e8))
    assert_allclose(far.decision_function(X + 1e8), near.decision_function(X), atol=1e-3)


def test_unequal_scales(blobs, backend):
    X, y = blobs[0] * [1e4, 1], blobs[1]
    with or_an_error_that_names_the_scale(backend == "osqp"):
        result = solve(svc_problem(X, y), backend)
        assert result.status == "optimal"
        # Straight from the primal: no (w, b) can beat the dual objective, and this one meets it.
        primal = result.w @ result.w / 2 + np.maximum(0, 1 - y * (X @ result.w + result.b)).sum()
        assert primal == pytest.approx(result.certificate.dual_objective, rel=1e-3)


def test_huge_kernel_values(backend):
    X = [[0, 5e4], [1, 5e4]]
    with or_an_error_that_names_the_scale(True):
        result = solve(svc_problem(X, [-1, 1], qpsvm.Polynomial(2, 1, 0)), backend)
        assert result.predict(X).tolist() == [-1, 1]


def test_no_free_support_vector(backend):
    result = solve(svc_problem(column(0, 1, 3, 7), [-1, -1, 1, 1], C=0.01), backend)
    assert_allclose([*result.w, result.b], [0.09, -0.315])
    assert not len(result.free_support)


def test_all_on_a_bound_or_repeated(backend):
    result = solve(svc_problem(column(-1, -1, -1, 1, 1, 1, -2), [-1] * 3 + [1] * 4), backend)
    assert_allclose([*result.w, result.b], [1, 0], atol=1e-3)
    assert result.certificate.dual_objective == pytest.approx(3.5, abs=1e-3)


def test_tiny_alpha(backend):
    result = solve(svc_problem(column(-1e4, 1e4, 3e4), [-1, 1, 1]), backend)
    assert result.support.tolist() == [0, 1]
    assert_allclose([*result.alpha, *result.w], [5e-9, 5e-9, 0, 1e-4], rtol=1e-3)


@pytest.mark.parametrize("backend", OWN + OUTSIDE + THROUGH_CVXPY)
def test_alpha_is_not_unique(backend):
    result = solve(svc_problem([[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, -1, 1, 1]), backend)
    assert_allclose([*result.w, result.b], [1, 0, 0], atol=1e-3)


@pytest.mark.parametrize("C", [1.0, 30.0])
def test_the_same_point_with_both_labels(blobs, backend, C):
    X, y = blobs
    result = solve(svc_problem(np.vstack([X, X]), np.concatenate([y, -y]), C=C), backend)
    assert_allclose(result.w, 0, atol=1e-3)
    assert result.certificate.dual_objective == pytest.approx(200 * C, rel=1e-4)


def test_weights_with_zeros(blobs, backend):
    X, y = blobs
    weights = np.random.default_rng(1).integers(0, 4, 100)
    rows = np.arange(100).repeat(weights)
    weighted = solve(svc_problem(X, y, RBF(0.5), sample_weight=weights), backend, FINE)
    repeated = solve(svc_problem(X[rows], y[rows], RBF(0.5)), backend, FINE)
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-5)
    assert_array_equal(weighted.support, np.unique(rows[repeated.support]))


def test_class_weights_in_nu_svc(blobs, backend):
    X, y = blobs
    by_class, by_row, neither = (
        solve(qpsvm.nu_svc_problem(X, y, RBF(0.5), 0.3, **weights), backend, FINE)
        for weights in ({"class_weight": {1: 3}}, {"sample_weight": 2 + y}, {})
    )
    assert by_class.alpha.sum() == pytest.approx(0.3 * 200)
    assert_allclose(by_class.decision_function(X), by_row.decision_function(X), atol=1e-5)
    assert np.abs(by_class.decision_function(X) - neither.decision_function(X)).max() > 0.1


@pytest.mark.parametrize("build", [qpsvm.one_class_problem, qpsvm.svdd_problem])
def test_tiny_nu(blobs, backend, build):
    X, _ = blobs
    result = solve(build(X, RBF(0.5), nu=1e-6), backend)
    assert np.isfinite(result.decision_function(X)).all()
    assert (result.predict(X) == 1).all()
    assert result.predict([[30, 30]]) == -1


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_constant_target(blobs, backend, kernel):
    X, _ = blobs
    result = solve(qpsvm.svr_problem(X, np.full(100, 3), kernel), backend)
    assert not len(result.support)
    assert_allclose(result.predict(X), 3)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_targets_of_any_size_and_place(blobs, backend, scale):
    X, y = blobs[0], blobs[0].sum(axis=1) + blobs[1]
    plain = solve(qpsvm.svr_problem(X, y, RBF(0.5)), backend, 1e-5)
    problem = qpsvm.svr_problem(X, scale * (y + 1e4), RBF(0.5), scale, 0.1 * scale)
    assert_allclose(
        solve(problem, backend, 1e-5).predict(X) / scale - 1e4, plain.predict(X), 0, 1e-3
    )


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def long_indices(X):
    X = sp.csr_matrix(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted(X):
    mirrored = sp.csr_matrix(X[:, ::-1])
    indices = X.shape[1] - 1 - mirrored.indices
    return sp.csr_matrix((mirrored.data, indices, mirrored.indptr), shape=X.shape)


FORMS = [np.int64, np.uint8, np.float32, np.asfortranarray, read_only, pd.DataFrame]


@pytest.mark.parametrize("form", [*FORMS, sp.csc_array, long_indices, unsorted])
@pytest.mark.parametrize("kernel", ["linear", RBF(0.05)])
@pytest.mark.parametrize("backend", ["auto", "smo", "piqp"])
def test_array_forms(blobs, form, kernel, backend):
    X, y = np.clip(np.round(3 * blobs[0] + 5), 0, None), blobs[1]
    given = form(X)
    parts = [given.data, given.indices, given.indptr] if sp.issparse(given) else [given]
    before = [np.array(part) for part in parts]
    f = solve(svc_problem(given, y, kernel), backend, FINE).decision_function(given)
    assert_allclose(
        f, solve(svc_problem(X, y, kernel), backend, FINE).decision_function(X), 0, 1e-5
    )
    for part, original in zip(parts, before, strict=True):
        assert_array_equal(part, original)


def test_a_custom_kernel_predicts_from_the_support_vectors_only(blobs, backend):
    seen = set()

    def kernel(A, B):
        seen.update(map(tuple, np.vstack([A, B])))
        return A @ B.T

    result = solve(svc_problem(*blobs, kernel), backend)
    seen.clear()
    assert result.predict([[9.0, 9.0]]) == 1
    assert seen == {(9.0, 9.0), *map(tuple, result.support_vectors)}
    assert len(seen) == 1 + 27


@pytest.mark.parametrize("backend", OWN + OUTSIDE + THROUGH_CVXPY)
def test_a_hard_margin_on_classes_that_overlap(blobs, backend):
    for X, y in [(column(0, 1, 2), [1, -1, 1]), blobs]:
        with pytest.raises(qpsvm.NoMarginError, match=r"cannot be separated.*finite C"):
            solve(svc_problem(X, y, C=math.inf), backend)


def test_a_nu_too_small_to_leave_a_margin(blobs, backend):
    with pytest.raises(qpsvm.NoMarginError, match="larger nu"):
        solve(qpsvm.nu_svc_problem(*blobs, nu=0.1), backend)


def test_a_kernel_whose_output_is_not_finite_off_the_diagonal(backend):
    def kernel(A, B):
        return np.where(np.abs(A - B.T) == 99, np.nan, A @ B.T)

    with pytest.raises(InputError, match=r"NaN for rows (0 and 99|99 and 0)"):
        solve(svc_problem(column(*range(100)), [0, 1] * 50, kernel), backend)


X4, Y4 = column(0, 1, 2, 3), [0, 0, 1, 1]
ASYMMETRIC = np.eye(4) + np.eye(4, k=1)
REFUSED = {
    "X has NaN at row 2, column 0": lambda: svc_problem(column(0, 1, np.nan, 3), Y4),
    "X has infinity at row 1": lambda: svc_problem(sp.csr_matrix(column(0, np.inf, 2, 3)), Y4),
    "y has NaN at row 3": lambda: svc_problem(X4, [0, 1, 1, np.nan]),
    "y has infinity at row 0": lambda: qpsvm.svr_problem(X4, [np.inf, 1, 2, 3]),
    "overflows.*row 3": lambda: svc_problem(X4 * 1e60, Y4, qpsvm.Polynomial(3)),
    "(one|1) class": lambda: svc_problem(X4, [1, 1, 1, 1]),
    "no rows": lambda: svc_problem(np.empty((0, 2)), []),
    "4.*3|3.*4": lambda: svc_problem(X4, [0, 1, 1]),
    "class 0.*zero|zero.*class 0": lambda: svc_problem(X4, Y4, sample_weight=[0, 0, 1, 1]),
    "sample_weight": lambda: svc_problem(X4, Y4, sample_weight=[1, -1, 1, 1]),
    "C must be greater than 0": lambda: svc_problem(X4, Y4, C=0),
    "gamma must be at least 0": lambda: RBF(gamma=-1),
    "gamma or sigma": lambda: RBF(gamma=1, sigma=1),
    r"largest feasible nu is 0\.5": lambda: qpsvm.nu_svc_problem(X4, [0, 1, 1, 1], nu=0.6),
    r"shape \(4, 4\)": lambda: svc_problem(np.ones((4, 3)), Y4, "precomputed"),
    "not symmetric": lambda: svc_problem(ASYMMETRIC, Y4, "precomputed"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_is_named(message):
    with pytest.raises(InputError, match=message):
        REFUSED[message]()


@pytest.mark.parametrize("backend", OUTSIDE)
def test_a_dense_p_that_would_not_fit(backend):
    problem = svc_problem(np.arange(1e6)[:, None], np.arange(10**6) % 2, RBF(1e-12))
    with pytest.raises(qpsvm.TooLargeError, match=r'8,000\.0 GB.*"smo"'):
        _ = problem.P
    with pytest.raises(qpsvm.TooLargeError, match=r'needs [\d,.]+ GB.*"smo"'):
        solve(problem, backend)


@pytest.mark.parametrize("backend", OUTSIDE)
def test_a_p_that_fits_but_whose_factorisation_does_not(backend, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 200e6)
    problem = svc_problem(np.arange(3000.0)[:, None], np.arange(3000) % 2, "rbf")
    with pytest.raises(qpsvm.TooLargeError, match=r"Factorising.*0\.2 GB is available"):
        solve(problem, backend)


def test_the_limit_of_a_container_counts(tmp_path, monkeypatch):
    (limit := tmp_path / "memory.max").write_text("1000\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [limit])
    with pytest.raises(qpsvm.TooLargeError, match=r"0\.0 GB is available"):
        _ = svc_problem(np.arange(4000.0)[:, None], np.arange(4000) % 2).P


@pytest.mark.parametrize("kernel", [qpsvm.Sigmoid(0.5, -1), qpsvm.Polynomial(2, 1, -2)])
@pytest.mark.parametrize("backend", ["interior-point", *OUTSIDE])
def test_an_indefinite_kernel(blobs, kernel, backend):
    problem = svc_problem(*blobs, kernel)
    assert np.linalg.eigvalsh(problem.P)[0] < -1
    with pytest.raises(qpsvm.NotConvexError, match=r"(?i)not convex.*smo"):
        solve(problem, backend)
    assert solve(problem).status == "stationary"
