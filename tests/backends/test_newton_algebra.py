"""The linear algebra under the Newton solvers, against the same matrices written out."""

import numpy as np
import pytest

from qpsvm import Budget, Linear
from qpsvm.backends.newton.factors import Cholesky, factor_in_place, low_rank_factor
from qpsvm.backends.newton.rows import DenseRows, SparseRows
from qpsvm.backends.newton.systems import Features, Iterative, Samples
from qpsvm.kernels.points import Points


@pytest.fixture
def random():
    return np.random.default_rng(0)


def sparse_rows(Z):
    return SparseRows.of(Points.of(Linear(), Z))


@pytest.mark.parametrize("order", [5, 1300])
def test_cholesky_solves_and_notices_a_negative_eigenvalue(random, order):
    Z, x = random.normal(size=(order, 3)), random.normal(size=order)
    A = Z @ Z.T
    assert Cholesky(np.tril(A), np.ones(order)).solve(A @ x + x) == pytest.approx(x)
    A += np.diag(np.r_[np.ones(order - 1), -100])
    assert not factor_in_place(A)


def test_cholesky_takes_a_singular_matrix(random):
    Z = random.normal(size=(30, 3))
    A = Z @ Z.T
    assert A @ Cholesky(A, np.zeros(30)).solve(A[0]) == pytest.approx(A[0], abs=1e-8)


def test_low_rank_factor(random):
    Z = random.normal(size=(60, 7))
    factor = low_rank_factor(Z @ Z.T, 12)
    assert factor.shape == (60, 7)
    assert factor @ factor.T == pytest.approx(Z @ Z.T)
    assert low_rank_factor(Z @ Z.T, 6) is None


@pytest.mark.parametrize("kind", [DenseRows, sparse_rows])
@pytest.mark.parametrize("n", [7, 90_001])
def test_products(random, kind, n):
    Z = random.normal(size=(n, 40)) * (random.random((n, 40)) < 0.3)
    rows, Z = kind(Z).take(np.arange(1, n)), Z[1:]
    w, weights = random.normal(size=40), random.normal(size=n - 1)
    np.testing.assert_allclose(rows.values(w), Z @ w, atol=1e-12)
    assert rows.lift(weights) == pytest.approx(weights @ Z)
    for h in (weights, np.abs(weights)):
        gram = rows.gram(np.arange(n - 1), h)
        assert np.tril(gram[:-1]) == pytest.approx(np.tril(Z.T * h @ Z))
        assert gram[-1] == pytest.approx(h @ Z)


def test_each_form_solves_the_newton_system(random, monkeypatch):
    monkeypatch.setattr("qpsvm.backends.newton.systems._FORCING", 1e-12)
    Z, u, e = random.normal(size=(30, 5)), random.normal(size=30), random.normal(size=2)
    h = random.random((2, 30)) * (random.random((2, 30)) < 0.6)
    systems = Features(DenseRows(Z)), Iterative(sparse_rows(Z), Budget()), Samples(Z @ Z.T)
    for changed in range(3):  # later factors are updates of the first
        h = h.copy()
        h[:, changed] = 0
        A = np.block([[np.eye(5) + Z.T * h.sum(0) @ Z, Z.T @ h.T], [h @ Z, np.diag(h.sum(1))]])
        expected = np.linalg.solve(A, np.r_[Z.T @ u, e])
        for system in systems:
            dw, db = system.factor(h, 1.0)(system.lift(u), e)
            assert system.values(dw) == pytest.approx(Z @ expected[:5])
            assert db == pytest.approx(expected[5:])
