import math
import threading
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer
from sklearn.svm import SVC

import qpsvm
from qpsvm import RBF, Answer, compare, svc_problem
from qpsvm.backends.cvxpy import cvxpy_solvers
from qpsvm.comparison.libsvm import LIBSVM


def test_every_backend_finds_the_known_model(blobs):
    comparison = compare(svc_problem(*blobs), repeats=2)
    labels = {row.backend for row in comparison}
    assert labels >= {"smo", "interior-point", "osqp", "libsvm (ref.)"}
    assert labels >= {f"cvxpy:{solver}" for solver in cvxpy_solvers()}
    assert labels.isdisjoint({"dask", "cvxpy", *comparison.left_out})
    assert "LS-SVM" in comparison.left_out["linear-system"]
    for row in comparison:
        assert (row.status, row.support_vectors, row.runs) == ("optimal", 27, 2)
        assert row.b == pytest.approx(0.156, abs=2e-3)
        assert row.result.w == pytest.approx([1.113, 1.157], abs=2e-3)
        assert qpsvm.certify(comparison.problem, row.result.alpha).holds(1e-3)
        assert max(row.f_difference, row.w_difference) < 1e-2
        assert 0 < row.time_min <= row.time <= row.time_max
        phases = row.build_time + row.compile_time + row.solve_time + row.check_time
        assert phases == pytest.approx(row.time)  # the median of two is their mean
    assert comparison["cvxpy:CLARABEL"].compile_time > 0
    assert max(map(len, str(comparison).splitlines())) <= 90


def test_claims_are_held_against_the_certificate():
    # (−1, ±1) are −, (1, ±1) are +: w = (1, 0) and b = 0, but α is not unique.
    problem = svc_problem([[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, -1, 1, 1], C=10)

    class Replay:
        """Gives its first α at the tolerance of the comparison, and its last at any other."""

        def __init__(self, said, *alphas):
            self.said, self.alphas = said, alphas

        def solve(self, problem, tol, *_):
            return Answer(self.alphas[0 if tol == 1e-3 else -1], self.said)

    even, uneven, zero = [0.25] * 4, [0.5, 0, 0.5, 0], [0] * 4
    backends = {
        "even": Replay("solved", even),
        "uneven": Replay("solved", uneven),
        "near": Replay("optimal", [0.5, -1e-7, 0.5, 0]),
        "liar": Replay("solved", zero),
        "late": Replay("solved", zero, even),
        "modest": Replay("solved inaccurate", zero),
        "empty": Replay("gave up", None),
    }
    rows = compare(problem, backends, repeats=1)
    assert {row.backend: (row.verdict, row.status, row.calls) for row in rows} == {
        "even": ("holds", "optimal", 1),
        "uneven": ("holds", "optimal", 1),
        "near": ("needs clean-up", "optimal", 1),
        "liar": ("rejected", "inaccurate", 4),
        "late": ("rejected", "optimal", 2),
        "modest": ("falls short", "inaccurate", 4),
        "empty": ("falls short", "inaccurate", 4),
    }
    assert rows["even"].objective == rows["even"].raw_objective == pytest.approx(0.5)
    assert rows["uneven"].f_difference == rows["uneven"].w_difference == pytest.approx(0)
    liar = rows["liar"]  # α = 0 has w = 0 and f = 0, and violates by 1 − (−1)
    assert (liar.raw_violation, liar.f_difference, liar.w_difference) == pytest.approx((2, 1, 1))
    assert math.isnan(rows["empty"].objective)
    assert "rejects the first claim of success of liar, late." in str(rows)


def test_raw_breast_cancer_data_exposes_a_false_claim():
    problem = svc_problem(*load_breast_cancer(return_X_y=True), C=10)

    class Once:  # asking LIBSVM again takes seconds, and does not help
        def solve(self, *arguments):
            return replace(LIBSVM().solve(*arguments), final=True)

    ours, theirs = comparison = compare(problem, ["auto", Once()], repeats=1, time_limit=600)
    assert ours.objective == pytest.approx(398.317, abs=1e-3)
    assert (theirs.said, theirs.verdict) == ("converged", "rejected")
    assert theirs.raw_objective < 398
    assert "unequal scales" in str(comparison)


def test_differences_are_those_of_f_and_w(blobs):
    X, _ = blobs
    exact, loose = compare(svc_problem(*blobs), ["osqp", "smo"], tol=0.5, repeats=1)
    if loose.kkt_violation < exact.kkt_violation:
        exact, loose = loose, exact
    a, b = exact.result, loose.result
    assert loose.w_difference == pytest.approx(np.linalg.norm(a.w - b.w) / np.linalg.norm(a.w))
    difference = np.abs(a.decision_function(X) - b.decision_function(X)).max()
    assert loose.f_difference == pytest.approx(difference)
    assert difference > 1e-6


def test_refusals_are_rows_with_their_reason(blobs):
    class Unsendable:
        lock = threading.Lock()
        solve = print

    backends = ["smo", "smo", "osqp", "cvxpy:NOTHING", Unsendable()]
    comparison = compare(svc_problem(*blobs, "sigmoid"), backends, repeats=1)
    assert [(row.backend, row.status) for row in comparison] == [
        ("smo", "stationary"),
        ("smo #2", "stationary"),
        ("osqp", "not_convex"),
        ("cvxpy:NOTHING", "refused"),
        ("Unsendable", "failed"),
    ]
    assert "not convex" in comparison["osqp"].reason
    assert "cannot be sent" in comparison["Unsendable"].reason


def test_a_matrix_that_would_not_fit_is_a_row():
    X = np.random.default_rng(0).normal(size=(1_000_000, 1))
    (row,) = comparison = compare(svc_problem(X, X[:, 0] > 0, "rbf"), "osqp")
    assert row.status == "too_large"
    assert "GB" in str(comparison)
    assert "too_large" in comparison.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": "simplex"}, "Unknown backend 'simplex'.*libsvm"),
        ({"backends": []}, "no backend"),
        ({"backends": [3]}, "object with `solve`"),
        ({"tol": 0}, "tol"),
        ({"repeats": 0}, "repeats"),
        ({"time_limit": -1}, "time_limit"),
        ({"memory_limit": "1 GB"}, "memory_limit"),
        ({"problem": np.eye(2)}, "svc_problem"),
    ],
)
def test_bad_arguments(blobs, options, message):
    with pytest.raises(qpsvm.QpsvmError, match=message):
        compare(**{"problem": svc_problem(*blobs), "backends": "smo"} | options)


WEIGHTS = np.arange(100) % 3  # zeros among them
BUILDERS = {
    "svc": lambda X, y, k: svc_problem(X, y, k, C=2, sample_weight=WEIGHTS),
    "hard": lambda X, y, k: svc_problem(X + 3 * y[:, None], y, k, C=math.inf),
    "sparse": lambda X, y, k: svc_problem(sp.csr_matrix(X), y, "linear"),
    "nu-svc": lambda X, y, k: qpsvm.nu_svc_problem(X, y, k, sample_weight=WEIGHTS),
    "svr": lambda X, y, k: qpsvm.svr_problem(X, X[:, 0] ** 2, k, C=2, sample_weight=WEIGHTS),
    "nu-svr": lambda X, y, k: qpsvm.nu_svr_problem(X, X[:, 0] ** 2, k, 2, sample_weight=WEIGHTS),
    "one-class": lambda X, y, k: qpsvm.one_class_problem(X + 5, k, 0.3, sample_weight=WEIGHTS),
}


@pytest.mark.parametrize("model", BUILDERS)
@pytest.mark.parametrize("kernel", [RBF(0.5), qpsvm.Polynomial(2, 0.1, 1), lambda A, B: A @ B.T])
def test_libsvm_is_given_the_same_problem(blobs, model, kernel):
    problem = BUILDERS[model](*blobs, kernel)
    raw = LIBSVM().solve(problem, 1e-4, qpsvm.Budget(), None, None).alpha
    assert qpsvm.certify(problem, raw).holds(1e-3)


def test_libsvm_is_scikit_learns_own_answer(blobs):
    raw = LIBSVM().solve(svc_problem(*blobs, RBF(0.5), 3), 1e-3, qpsvm.Budget(), None, None).alpha
    peer = SVC(C=3, gamma=0.5).fit(*blobs)
    assert raw[peer.support_] == pytest.approx(np.abs(peer.dual_coef_[0]), abs=1e-12)


def test_libsvm_refuses_a_model_that_it_lacks(blobs):
    with pytest.raises(qpsvm.BackendError, match="no LS-SVC model"):
        qpsvm.solve(qpsvm.ls_svm_problem(*blobs), LIBSVM())
