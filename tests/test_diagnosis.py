import math

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.preprocessing import scale

import qpsvm
from qpsvm import RBF, diagnose, svc_problem


def kinds(problem):
    return [finding.kind for finding in diagnose(problem)]


@pytest.mark.parametrize("kernel", ["linear", RBF(1 / 30), qpsvm.Polynomial(3, 1 / 30, 1)])
def test_standardised_data_is_not_hard(kernel):
    X, y = load_breast_cancer(return_X_y=True)
    found = diagnose(svc_problem(scale(X), y, kernel, C=10))
    assert not found
    assert "Nothing" in str(found)


def test_other_ordinary_problems_are_not_hard():
    X, y = load_digits(return_X_y=True)
    assert not kinds(svc_problem(sp.csr_matrix(X / 16), y % 2, RBF(0.1)))
    assert not kinds(qpsvm.one_class_problem(X / 16, RBF(0.1)))
    X, y = load_diabetes(return_X_y=True)
    assert not kinds(qpsvm.svr_problem(X, 1e3 * y, RBF(10), C=1e5))  # C is in the units of y
    assert not kinds(qpsvm.ls_svm_problem(X, y, RBF(10), C=1e6))
    assert kinds(qpsvm.ls_svm_problem(X, y, RBF(10), C=1e13)) == ["huge-C"]


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_unequal_scales_name_the_columns(blobs, form):
    X, y = blobs
    first = diagnose(svc_problem(form(X * [1, 1e4]), y))[0]
    assert first.kind == "scale"
    assert f"column 1 spans {1e4 * np.ptp(X[:, 1]):.3g}" in first.cause


def test_huge_kernel_values():
    problem = svc_problem([[0, 5e4], [1, 5e4]], [-1, 1], qpsvm.Polynomial(2, 1, 0))
    assert kinds(problem)[0] == "huge-values"


@pytest.mark.parametrize(
    ("gamma", "C", "kind"), [(1e6, 1, "identity"), (1e-7, 1, "constant"), (0.5, 1e9, "huge-C")]
)
def test_the_cure_that_is_named_works(blobs, gamma, C, kind):
    (found,) = diagnose(svc_problem(*blobs, RBF(gamma), C))
    assert found.kind == kind
    value = float(found.cure.removesuffix(".").removesuffix(" or less").split()[-1])
    cured = (RBF(gamma), value / 2) if kind == "huge-C" else (RBF(value), C)
    assert not kinds(svc_problem(*blobs, *cured))


def test_a_narrow_kernel_is_fine_where_rows_have_neighbours():
    X = np.random.default_rng(0).uniform(size=(50_000, 2))
    assert not kinds(svc_problem(X, X[:, 0] > 0.5, RBF(1e5)))


def test_kernel_matrices_and_functions(blobs):
    X, y = blobs
    assert kinds(svc_problem(np.eye(100), y, "precomputed")) == ["identity"]
    assert not kinds(svc_problem(RBF(0.5)(X, X).astype(np.float32), y, "precomputed"))
    assert kinds(svc_problem(X, y, lambda A, B: np.tanh(A @ B.T))) == ["indefinite"]


def test_indefinite_kernel_gives_its_eigenvalue(blobs):
    X, y = blobs
    (found,) = diagnose(svc_problem(X, y, "sigmoid"))
    assert f"{np.linalg.eigvalsh(np.tanh(X @ X.T))[0]:.2g}" in found.cause


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_contradictory_duplicates(form):
    X = np.random.default_rng(0).normal(size=(1001, 7))
    y = np.arange(1001) % 2
    X[1000], X[4] = X[3], X[2]  # only the first pair differs in its labels
    (found,) = diagnose(svc_problem(form(X), y, C=math.inf))
    assert found.cause.startswith("2 rows")
    assert "rows 3 and 1000" in found.cause
    assert not kinds(svc_problem(form(X), y, C=1))  # too few to matter
    assert not kinds(svc_problem(form(X), y, C=math.inf, sample_weight=np.arange(1001) != 3))


def test_degenerate_data():
    assert kinds(svc_problem(np.ones((4, 1)), [0, 1, 0, 1], "rbf")) == ["constant", "duplicates"]
    assert not kinds(qpsvm.one_class_problem([[1.0]], "rbf"))
    with pytest.raises(qpsvm.InputError, match="takes a problem"):
        diagnose(np.eye(2))


def test_a_failed_solve_is_worded_by_the_diagnosis(blobs):
    class Idle:
        def solve(self, problem, *_):
            return qpsvm.Answer(None, final=True)

    X, y = blobs
    with pytest.raises(qpsvm.SolverError, match=r"unequal scales.*StandardScaler"):
        qpsvm.solve(svc_problem(X * [1e4, 1], y), Idle())
    with pytest.raises(qpsvm.SolverError, match="larger tol"):
        qpsvm.solve(svc_problem(X, y), Idle())
