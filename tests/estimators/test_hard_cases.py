"""Inputs that users report against other libraries, through the estimators."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import qpsvm
from qpsvm.estimators import BY_NAME
from qpsvm.estimators.inputs import variance


def linear(X, y, **parameters):
    return qpsvm.SVC(kernel="linear", **parameters).fit(np.reshape(X, (len(y), -1)), y)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("shift", [0, 1e4])
def test_blobs_anywhere(blobs, shift):
    X, y = blobs
    model = linear(X + shift, y)
    assert model.coef_[0] == pytest.approx([1.113, 1.157], abs=2e-3)
    assert model.decision_function([[shift, shift]]) == pytest.approx(0.156, abs=2e-3)
    assert len(model.support_) == 27


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("gamma", [0.5, "scale"])
def test_rbf_far_from_the_origin(clusters, k, gamma):
    X, y = clusters(k)
    model = qpsvm.SVC(gamma=gamma, decision_function_shape="ovo")
    near = model.fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.fit(X + 1e8, y).decision_function(X + 1e8), near, atol=1e-3)


@pytest.mark.parametrize(
    ("x", "y", "C", "w", "b"),
    [
        ([0, 1, 3, 7], [-1, -1, 1, 1], 0.01, 0.09, -0.315),
        ([-1, -1, -1, 1, 1, 1, -2], [-1, -1, -1, 1, 1, 1, 1], 1, 1, 0),
        ([-1e4, 1e4, 3e4], [-1, 1, 1], 1, 1e-4, 0),
        ([0, 1, 3], [-1, -1, 1], math.inf, 1, -2),
    ],
)
def test_points_on_a_line(x, y, C, w, b):
    model = linear(x, y, C=C)
    assert model.coef_.item() == pytest.approx(w, rel=1e-3)
    assert model.intercept_.item() == pytest.approx(b, abs=1e-3)


@pytest.mark.parametrize(("k", "n"), [(2, 150), (2, 1500), (3, 150), (3, 2600)])
def test_a_column_of_timestamps(k, n, clusters, tmp_path):
    X, y = clusters(k, n)
    X[:, 0] = np.round(1e3 * X[:, 0])
    far = X + np.array([1.7e9, 0, 0, 0])
    settings = {"C": 100, "tol": 1e-4, "decision_function_shape": "ovo"}
    expected = linear(X, y, **settings).decision_function(X)
    qpsvm.save(model := linear(far, y, **settings), tmp_path / "model")
    for each in (model, qpsvm.load(tmp_path / "model")):
        np.testing.assert_allclose(each.decision_function(far), expected, atol=2e-3)


def test_unequal_scales_and_an_alpha_that_is_not_unique(blobs):
    X, y = blobs
    assert linear(X * [1e4, 1], y).status_ == "optimal"
    model = linear([[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, -1, 1, 1])
    assert [*model.coef_[0], *model.intercept_] == pytest.approx([1, 0, 0], abs=1e-3)


def test_huge_kernel_values():
    X, y = [[0, 5e4], [1, 5e4]], [-1, 1]
    model = qpsvm.SVC(kernel="poly", degree=2, gamma=1)
    try:
        outcome = model.fit(X, y).predict(X).tolist()
    except qpsvm.SolverError as error:
        outcome = str(error).lower()
    assert outcome == y or "scale" in outcome


def test_the_same_points_with_both_labels(blobs):
    X, y = blobs
    model = linear(np.vstack([X, X]), [*y, *-y])
    assert model.coef_ == pytest.approx(0, abs=1e-6)
    assert model.results_[0].certificate.primal_objective == pytest.approx(200)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("name", BY_NAME)
def test_weights_are_repeated_rows(name, form, clusters):
    X, y = clusters(3)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    X[weights == 0] *= 100  # a row left out must not enter gamma="scale"
    model = BY_NAME[name](tol=1e-8)
    if hasattr(model, "class_weight"):
        model.set_params(class_weight="balanced")
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    model.fit(form(X), y, weights)
    np.testing.assert_allclose(values(model, X), values(repeated, X), atol=1e-5)
    assert weights[model.support_].all()
    assert abs(model.support_vectors_ - form(X)[model.support_]).max() == 0


def test_class_weights_act_in_nu_svc_but_not_on_gamma(blobs):
    X, y = blobs
    model = qpsvm.NuSVC(nu=0.4, class_weight={1: 3}).fit(X, y)
    assert model.kernel_.gamma == pytest.approx(1 / (2 * X.var()))
    assert np.abs(model.dual_coef_).sum() * model.results_[0].rho == pytest.approx(0.4 * 200)


def test_variance_of_sparse_rows_far_from_the_origin(blobs):
    X = blobs[0] + 1e8
    assert variance(sp.csr_matrix(X), np.ones(100)) == pytest.approx(blobs[0].var())
    assert variance(np.full((7, 3), 0.1), np.ones(7)) == 0


@pytest.mark.parametrize("kind", [qpsvm.OneClassSVM, qpsvm.SVDD])
def test_tiny_nu_leaves_no_training_point_outside(kind, blobs):
    assert (kind(nu=1e-6).fit_predict(blobs[0]) == 1).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_constant_target(blobs, kernel):
    model = qpsvm.SVR(kernel=kernel).fit(blobs[0], np.full(100, 3))
    assert model.dual_coef_.shape == (1, 0)
    assert model.predict(blobs[0]) == pytest.approx(3)


def unsorted_csr(X):
    n, width = X.shape
    indices, starts = np.tile(np.arange(width)[::-1], n), np.arange(n + 1) * width
    matrix = sp.csr_matrix((X[:, ::-1].ravel(), indices, starts))
    matrix.indices, matrix.indptr = indices, starts  # and int64
    return matrix


def read_only(X):
    return np.broadcast_to(X, X.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.int64,
        np.uint8,
        np.float32,
        np.asfortranarray,
        read_only,
        pd.DataFrame,
        unsorted_csr,
        sp.coo_array,
    ],
)
def test_array_forms(form, clusters):
    X, y = clusters()
    X = np.round(20 * X + 100)
    given, expected = form(X), qpsvm.SVC(tol=1e-8).fit(X, y).decision_function(X)
    found = qpsvm.SVC(tol=1e-8).fit(given, y).decision_function(given)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    if form is unsorted_csr:
        np.testing.assert_array_equal(given.indices, form(X).indices)
    np.testing.assert_array_equal(given.toarray() if sp.issparse(given) else given, X)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "string"])
def test_nullable_labels_come_back_as_they_are(dtype):
    y = pd.Series([0, 1] if dtype == "boolean" else [2**60, 2**60 + 1]).astype(dtype)
    assert qpsvm.SVC().fit([[0], [1]], y).predict([[0], [1]]).tolist() == y.tolist()
    y[1] = pd.NA
    with pytest.raises(qpsvm.InputError, match="row 1"):
        qpsvm.SVC().fit([[0], [1]], y)


def test_prediction_calls_a_custom_kernel_on_the_support_vectors_only(blobs):
    sizes = []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return A @ B.T

    model = qpsvm.SVC(kernel=kernel).fit(*blobs)
    sizes.clear()
    model.predict(blobs[0][:10])
    assert sum(sizes) == 10 * len(model.support_)


X6, Y6 = np.arange(12.0).reshape(6, 2), np.array([0, 1, 2, 0, 1, 2])


@pytest.mark.parametrize(
    ("model", "arguments", "named"),
    [
        (qpsvm.SVC(C=math.inf, kernel="linear"), (X6, Y6), "(?s)finite C.*classes 0 and 1"),
        (qpsvm.SVC(), (np.where(X6 == 7, np.nan, X6), Y6), "NaN at row 3, column 1"),
        (qpsvm.SVC(), (pd.DataFrame(np.where(X6 == 7, np.inf, X6)), Y6), "infinity at row 3"),
        (qpsvm.SVR(), (X6, [0, 1, np.nan, 0, 1, 2]), "NaN at row 2"),
        (qpsvm.SVC(), (X6, ["a", "b", None, "a", "b", "a"]), "missing label .* row 2"),
        (qpsvm.SVC(), (X6 * 1e200, Y6), "overflows"),
        (qpsvm.SVC(), (X6, Y6 + 0.5), "continuous"),
        (qpsvm.SVC(), (X6, Y6 * 0), "one class"),
        (qpsvm.SVC(), (X6[:0], Y6[:0]), "0 sample"),
        (qpsvm.SVC(), (X6, Y6[:5]), "6 rows and y has 5"),
        (qpsvm.SVC(), (X6, Y6 + 5, Y6), "weights of class 5 are zero"),
        (qpsvm.SVC(), (X6, Y6, Y6 - 1), "sample_weight"),
        (qpsvm.SVC(C=0), (X6, Y6), "C must"),
        (qpsvm.SVC(gamma=-1), (X6, Y6), "gamma"),
        (qpsvm.SVC(gamma="big"), (X6, Y6), "gamma"),
        (qpsvm.SVC(kernel="cubic"), (X6, Y6), "kernel"),
        (qpsvm.SVC(n_jobs=0), (X6, Y6), "n_jobs"),
        (qpsvm.SVC(max_iter=-2), (X6, Y6), "max_iter"),
        (qpsvm.SVC(probability="no"), (X6, Y6), "probability"),
        (qpsvm.SVC(backend="none"), (X6, Y6), "Unknown backend"),
        (qpsvm.SVC(decision_function_shape="all"), (X6, Y6), "decision_function_shape"),
        (qpsvm.NuSVC(nu=0.9), (X6, Y6, 1 + Y6**3), "largest feasible nu is 0.2,"),
        (qpsvm.SVC(kernel="precomputed"), (X6, Y6), r"shape \(6, 6\)"),
        (qpsvm.SVC(kernel="precomputed"), (np.tri(6), Y6), "not symmetric"),
        (qpsvm.SVDD(kernel="precomputed"), (np.eye(6),), "no precomputed"),
    ],
)
def test_a_failed_fit_names_the_cause_and_leaves_nothing(model, arguments, named):
    before = dict(vars(model))
    with pytest.raises(qpsvm.QpsvmError, match=named) as caught:
        model.fit(*arguments)
    assert isinstance(caught.value, ValueError)
    assert vars(model) == before
    with pytest.raises(NotFittedError):
        model.predict(X6)


def test_a_failed_refit_keeps_the_model(blobs):
    X, y = blobs
    model = qpsvm.NuSVC(kernel="linear").fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(qpsvm.NoMarginError, match="larger nu"):
        model.set_params(nu=0.1).fit(pd.DataFrame(np.hstack([X, X]), columns=list("abcd")), y)
    np.testing.assert_array_equal(model.decision_function(X), before)
