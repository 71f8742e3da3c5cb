"""Every route to a kernel value, against SciPy's distances and NumPy's own functions."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import qpsvm
from qpsvm.arrays import as_matrix, dense
from qpsvm.kernels import as_kernel, products, symmetric
from qpsvm.kernels.columns import Columns
from qpsvm.kernels.points import Points
from qpsvm.parallel import threads

KERNELS = {
    "linear": (qpsvm.Linear(), lambda A, B: A @ B.T),
    "rbf": (qpsvm.RBF(0.7), lambda A, B: np.exp(-0.7 * cdist(A, B, "sqeuclidean"))),
    "cubic": (qpsvm.Polynomial(3, 0.5, 1), lambda A, B: (0.5 * A @ B.T + 1) ** 3),
    "constant": (qpsvm.Polynomial(0), lambda A, B: np.ones((len(A), len(B)))),
    "sigmoid": (qpsvm.Sigmoid(2, -0.3), lambda A, B: np.tanh(2 * A @ B.T - 0.3)),
}


def rows(kind, n=333):
    rng = np.random.default_rng(1)
    width, density = {
        "narrow": (5, 1),
        "mostly zeros": (90, 0.1),
        "wide": (300, 1),
        "short and sparse": (3000, 0.002),
        "text": (3000, 0.015),
    }[kind]
    X = rng.normal(size=(n, width)) * (rng.uniform(size=(n, width)) < density)
    X[7] = 0
    X /= np.sqrt(width * density)
    return as_matrix(sp.csr_matrix(X) if width > 1000 else X)


def test_the_data_takes_each_route():
    narrow, wide, text = (Points.of(qpsvm.RBF(), rows(k)) for k in ("narrow", "wide", "text"))
    assert (narrow.suits_panels, narrow.suits_postings) == (True, False)
    assert (wide.suits_panels, text.suits_postings) == (False, True)


@pytest.mark.parametrize("kind", ["narrow", "mostly zeros", "wide", "short and sparse", "text"])
@pytest.mark.parametrize("name", KERNELS)
def test_blocks_and_products(kind, name):
    (kernel, truth), X, rng = KERNELS[name], rows(kind), np.random.default_rng(2)
    points, K = Points.of(kernel, X), truth(dense(X), dense(X))
    down, across = rng.integers(333, size=130), rng.integers(333, size=201)
    part, size = K[np.ix_(down, across)], np.abs(K).max()
    assert kernel(X, X) == pytest.approx(K, abs=1e-13 * size)
    assert points.diagonal == pytest.approx(K.diagonal(), abs=1e-13 * size)
    for dtype, error in [(np.float64, 1e-13 * size), (np.float32, 30 * points.single_error)]:
        out = np.full((130, products.padded(201)), np.nan, dtype)
        products.fill_block(out, points, down, points, across)
        assert np.abs(out[:, :201] - part).max() <= error
        assert not out[:, 201:].any()
        for weights in (rng.normal(size=201), sp.random(201, 9, 0.3, "csr", random_state=0)):
            sums = products.product(points, down, points, across, weights, dtype)
            assert np.abs(sums - part @ weights).max() <= 15 * error


@pytest.mark.parametrize("columns", [60, 300], ids=["panels", "BLAS"])
@pytest.mark.parametrize("name", ["rbf", "cubic", "sigmoid"])
def test_half_of_K_gives_all_of_it(monkeypatch, columns, name):
    monkeypatch.setattr(symmetric, "_TILE", 64)  # more tiles than tasks
    (kernel, truth), X = KERNELS[name], rows("wide", 601)[:, :columns].copy()
    points, K, rng = Points.of(kernel, X), truth(X, X), np.random.default_rng(2)
    assert symmetric.pays(points)
    for dtype, error in [(np.float64, 1e-13 * K.max()), (np.float32, 30 * points.single_error)]:
        out = np.full((601, products.padded(601)), np.nan, dtype)
        symmetric.fill(out, points)
        assert np.abs(out[:, :601] - K).max() <= error
        assert not out[:, 601:].any()

    support, weights = rng.permutation(601)[:590], rng.normal(size=590)
    for down in np.tile(rng.permutation(601), 2), support, support[1:]:
        sums = symmetric.product(points, down, support, weights, np.float64)
        assert sums == pytest.approx(K[np.ix_(down, support)] @ weights, abs=1e-12)
        with threads(1):
            assert (symmetric.product(points, down, support, weights, np.float64) == sums).all()


def test_the_exponential_is_right_over_its_whole_range():
    X = np.sqrt(np.linspace(0, 300, 5000))[:, None]
    points = Points(qpsvm.RBF(1), X, None)
    K = products.block(points, np.array([0]), points, points.everything)[0]
    assert K == pytest.approx(np.exp(-(X[:, 0] ** 2)), rel=2e-13, abs=0)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_clusters_far_apart_keep_their_digits(form):
    X = np.random.default_rng(0).normal(size=(80, 2)) + np.repeat([0, 1e9], 40)[:, None]
    P = qpsvm.one_class_problem(form(X), qpsvm.RBF(0.7)).P
    assert P == pytest.approx(KERNELS["rbf"][1](X, X), abs=1e-6)


@pytest.mark.parametrize("kind", ["narrow", "wide", "text"])
def test_threads_do_not_change_a_bit(kind):
    points, sums = Points.of(qpsvm.RBF(), rows(kind, 1500)), []
    every, weights = points.everything, np.random.default_rng(0).normal(size=1500)
    for count in (1, 3):
        with threads(count):
            sums.append(products.product(points, every, points, every, weights, np.float32))
    assert np.array_equal(*sums)


@pytest.mark.parametrize("megabytes", [0, 0.4, 10])
def test_a_cache_of_any_size_gives_the_same_products(megabytes):
    X, rng = rows("wide"), np.random.default_rng(3)
    columns = Columns(Points.of(qpsvm.RBF(0.7), X), np.float64, megabytes)
    K = KERNELS["rbf"][1](X, X)
    for _ in range(12):
        sources, weights = rng.integers(333, size=120), rng.normal(size=120)
        targets, busy = np.flatnonzero(rng.uniform(size=333) < 0.5), np.zeros(333, bool)
        busy[sources] = True
        sums = columns.product(targets, sources, weights, busy.copy)
        assert sums == pytest.approx(K[np.ix_(targets, sources)] @ weights, abs=1e-12)
    assert columns.store.nbytes <= megabytes * 2**20
    assert megabytes < 10 or columns.evaluations <= 333 * 333


def test_sigma_names_and_bad_parameters():
    assert qpsvm.RBF(sigma=2) == qpsvm.RBF(gamma=1 / 8)
    assert as_kernel("poly") == qpsvm.Polynomial(3, 1, 1)
    with pytest.raises(qpsvm.InputError, match="Unknown kernel 'gauss'"):
        as_kernel("gauss")
    with pytest.raises(qpsvm.InputError, match="degree"):
        qpsvm.Polynomial(2.5)
    with pytest.raises(qpsvm.InputError, match="must return a block of shape"):
        qpsvm.svc_problem([[0], [1]], [0, 1], lambda a, b: np.sum(a * b))
