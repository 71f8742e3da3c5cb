"""SMO beyond a single block: each of its devices, judged by `certify` and by scikit-learn."""

import _thread
import math

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.datasets import make_classification, make_friedman1

import qpsvm
from qpsvm.backends.smo import driver, neighbourhood, sampling, tail
from qpsvm.backends.smo.selection import NOBODY, Sample, select
from qpsvm.backends.smo.step import Block, optimise, two_variable_step


def table(n, features=8):
    X, y = make_classification(n, features, n_informative=5, flip_y=0.03, random_state=0)
    return X / X.std(axis=0), y


def solved(problem, backend="smo", tol=1e-3, **options):
    """The result, after checking that its certificate is what `certify` finds from α alone."""
    result = qpsvm.solve(problem, backend, tol, **options)
    found, truth = result.certificate, qpsvm.certify(problem, result.alpha)
    assert result.status == "optimal"
    assert truth.kkt_violation <= tol
    assert found.kkt_violation == pytest.approx(truth.kkt_violation, abs=1e-3 * tol)
    assert found.dual_objective == pytest.approx(truth.dual_objective, rel=1e-10)
    assert found.gap == pytest.approx(truth.gap, abs=1e-7 * abs(truth.dual_objective))
    return result


def test_the_step_by_hand():
    assert two_variable_step(0.0, 0.0, 5.0, -5.0, 2.0, 4.0) == (0.5, -0.5)
    assert two_variable_step(0.0, 0.0, 0.25, -5.0, 2.0, 4.0) == (0.25, -0.25)
    assert two_variable_step(0.1, 0.2, 0.3, 0.0, 9.0, 1.0) == (0.3, 0.0)  # 0.1 + 0.2 is not 0.3


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_staggered_and_shrunk_rows(C):
    X, y = table(9000)
    order = np.argsort(y)  # a file sorted by class
    problem = qpsvm.svc_problem(X[order], y[order], qpsvm.RBF(0.1), C)
    result = solved(problem)
    assert result.counters["rounds"] > 8
    assert not result.assessment.exact  # so `solved` has checked the screened certificate
    assert np.array_equal(qpsvm.solve(problem, n_jobs=1).alpha, result.alpha)


def test_a_class_that_the_first_part_lacks():
    X, y = table(9000)[0], np.zeros(9000)
    y[[17, 4000]] = 1
    assert set(solved(qpsvm.svc_problem(X, y, "rbf", 10)).support) >= {17, 4000}


def test_many_copies_of_few_rows_whose_errors_add_up():
    X, y = table(60)
    copies = solved(qpsvm.svc_problem(np.tile(X, (150, 1)), np.tile(y, 150), qpsvm.RBF(0.01), 10))
    weighted = solved(qpsvm.svc_problem(X, y, qpsvm.RBF(0.01), 1500), tol=1e-8)
    assert copies.decision_function(X) == pytest.approx(weighted.decision_function(X), abs=0.02)


@pytest.mark.parametrize(
    ("build", "peer"),
    [
        (lambda X, y, k: qpsvm.svc_problem(X, y > 14, k, 5), svm.SVC(C=5)),
        (lambda X, y, k: qpsvm.nu_svc_problem(X, y > 14, k, 0.3), svm.NuSVC(nu=0.3)),
        (lambda X, y, k: qpsvm.svr_problem(X, y, k, 5, 0.5), svm.SVR(C=5, epsilon=0.5)),
        (lambda X, y, k: qpsvm.nu_svr_problem(X, y, k, 5, 0.3), svm.NuSVR(C=5, nu=0.3)),
        (lambda X, y, k: qpsvm.one_class_problem(X, k, 0.1), svm.OneClassSVM(nu=0.1)),
    ],
    ids=["svc", "nu-svc", "svr", "nu-svr", "one-class"],
)
def test_many_blocks_agree_with_scikit_learn(build, peer):
    X, y = make_friedman1(2600, 6, noise=1, random_state=0)
    problem = build(X, y, qpsvm.RBF(1))
    peer.set_params(gamma=1, tol=1e-7).fit(X, problem.model.y)
    expected = getattr(peer, "decision_function", peer.predict)(X)
    solved(problem)
    assert solved(problem, tol=1e-8).decision_function(X) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("megabytes", [0, 2, 100])
@pytest.mark.parametrize("kind", ["wide", "text", "precomputed", "callable"])
def test_costly_kernels_with_any_cache(kind, megabytes):
    X, y = table(2100, 200)
    X, kernel = X / 14, qpsvm.RBF(1)
    if kind == "text":
        X = sp.random(2100, 4000, 0.01, "csr", random_state=0) / 3
    expected = svm.SVC(kernel="precomputed", tol=1e-6).fit(K := kernel(X, X), y)
    data = {"precomputed": (K, y, "precomputed"), "callable": (X, y, lambda A, B: kernel(A, B))}
    problem = qpsvm.svc_problem(*data.get(kind, (X, y, kernel)))
    result = solved(problem, qpsvm.SMO(cache_size=megabytes))
    assert result.training_values == pytest.approx(expected.decision_function(K), abs=5e-3)


@pytest.mark.parametrize(
    ("build", "peer"),
    [
        (lambda X, y, k, s: qpsvm.svc_problem(X, y, k, 1, sample_weight=s), svm.SVC()),
        (lambda X, y, k, s: qpsvm.svc_problem(X, y, k, 1e3, sample_weight=s), svm.SVC(C=1e3)),
        (lambda X, y, k, s: qpsvm.svr_problem(X, y, k, 1, 0.1, sample_weight=s), svm.SVR()),
        (lambda X, y, k, s: qpsvm.one_class_problem(X, k, 0.5, sample_weight=s), svm.OneClassSVM()),
    ],
    ids=["svc", "large C", "svr", "one-class"],
)
@pytest.mark.parametrize("zeros", [False, True], ids=["all rows", "a fold"])
def test_many_support_vectors_of_long_rows_need_half_of_K_once(build, peer, zeros):
    X, y = table(2200, 150)
    kept = np.arange(2200) % 5 >= zeros
    problem = build(X, y, qpsvm.RBF(1e-3), 1.0 * kept)
    assert solved(problem, tol=0.01).counters["kernel evaluations"] < 0.7 * 2200**2
    result = solved(problem, tol=1e-6)
    peer.set_params(gamma=1e-3, tol=1e-6).fit(X[kept], y[kept])
    expected = getattr(peer, "decision_function", peer.predict)(X)
    assert result.decision_function(X) == pytest.approx(expected, abs=2e-3)


def test_a_whole_K_is_the_block_of_a_problem_with_a_diagonal():
    problem = qpsvm.ls_svm_problem(*table(2200, 150), qpsvm.RBF(3e-3), 1)
    result = solved(problem, tol=1e-6)
    assert result.alpha == pytest.approx(qpsvm.solve(problem, tol=1e-6).alpha, abs=1e-4)


def test_few_support_vectors_of_long_rows_need_far_less_of_K():
    X, y = table(4000, 150)
    result = solved(qpsvm.svc_problem(X + y[:, None], y, qpsvm.RBF(1e-3), 10))
    assert result.counters["kernel evaluations"] < 0.2 * 4000**2


def test_a_path_computes_a_whole_K_once():
    problem = qpsvm.svc_problem(*table(2200, 150), qpsvm.RBF(3e-3))
    path = qpsvm.solve_path(problem, [0.1, 1, 10])
    assert [each.counters["kernel evaluations"] for each in path[1:]] == [0, 0]
    assert all(qpsvm.certify(each.problem, each.alpha).holds(1e-3) for each in path)


@pytest.mark.parametrize(
    "build",
    [
        lambda X, y, k: qpsvm.svr_problem(X, y, k, 10, 0.1),
        lambda X, y, k: qpsvm.nu_svr_problem(X, y, k, 10, 0.9),
    ],
    ids=["svr", "nu-svr"],
)
def test_neighbourhoods_reach_the_same_optimum_in_fewer_rounds(monkeypatch, noisy_cube, build):
    monkeypatch.setattr(driver, "LARGEST_BLOCK", 256)
    problem = build(*noisy_cube, qpsvm.RBF(100))
    near = solved(problem)
    assert np.array_equal(qpsvm.solve(problem, n_jobs=1).alpha, near.alpha)
    monkeypatch.setattr(driver, "is_crowded", lambda *_: False)
    plain = solved(problem)
    assert near.training_values == pytest.approx(plain.training_values, abs=0.01)
    assert near.counters["rounds"] < 0.7 * plain.counters["rounds"]


@pytest.mark.parametrize(
    ("shape", "noise", "cut", "gamma", "C", "share_of_rounds"),
    [((7000, 10), 1, 0, 0.02, 1, 0.5), ((9000, 3), 0.6, 1.5, 0.1, 0.3, 1.3)],
    ids=["overlapping classes gain", "a rare class does not lose"],
)
def test_sampled_blocks(monkeypatch, shape, noise, cut, gamma, C, share_of_rounds):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, 0] + noise * rng.normal(size=len(X)) > cut
    problem = qpsvm.svc_problem(X, y, qpsvm.RBF(gamma), C)
    sampled = solved(problem)
    monkeypatch.setattr(sampling, "_BLOCKS", 10**9)
    plain = solved(problem)
    assert sampled.training_values == pytest.approx(plain.training_values, abs=0.01)
    assert sampled.counters["rounds"] < share_of_rounds * plain.counters["rounds"]


@pytest.mark.parametrize("first", range(4))
def test_a_sampled_block_has_the_worst_pair_and_else_the_worst_of_the_sample(first):
    problem = qpsvm.one_class_problem(np.zeros((400, 1)), nu=0.5)
    coef, values = np.full(400, 0.5), np.random.default_rng(0).normal(size=400)
    state = problem.signed, coef, values, np.arange(400), NOBODY, NOBODY
    block, extremes, _ = select(*state, 20, Sample(first, 4))
    ends = {values.argmin(), values.argmax()}
    sample = sorted(ends | set(range(first, 400, 4)), key=values.__getitem__)
    assert sorted(block.variables) == sorted(sample[:10] + sample[-10:])
    assert list(extremes) == [-values.min(), values.max()]


def block_of(K, diagonal):
    """A block in the unit box whose variables want to rise and to fall in turn, and K padded."""
    n = len(K)
    vectors = np.full(n, 0.5), np.resize([1.0, -1.0], n), np.zeros(n), np.ones(n), diagonal
    return np.pad(K, [(0, 0), (0, -n % 64)]), Block(np.arange(n), *vectors, np.zeros(n, np.intp))


def test_only_violators_without_their_neighbours_are_damped():
    places = np.r_[np.linspace(0, 1, 200), 0.5, 9]  # one lies among the neighbours, and one far off
    K, block = block_of(np.exp(-np.square(places[:, None] - places)), np.full(202, 0.25))
    added = neighbourhood.damped(block, K, 200).diagonal - 0.25
    assert not added[:201].any()
    assert added[201] > 1


def test_a_diagonal_shortens_the_step_and_leaves_K_as_it_was():
    K, block = block_of(np.array([[1, 0.1], [0.1, 1]]), np.array([0.0, 6.2]))
    before = K.copy()
    optimise(K, block, 1, 1e-9, 10)
    assert block.coef == pytest.approx([0.75, 0.25])  # slope 2 over curvature 1 + 7.2 − 0.2
    assert np.array_equal(K, before)


@pytest.mark.parametrize("gamma", [0.001, 0.3])
def test_a_huge_C_has_no_long_tail(gamma):
    result = solved(qpsvm.svc_problem(*table(1500, 7), qpsvm.RBF(gamma), 1e6))
    assert result.iterations < 3e6  # pairs alone take tens of millions


def test_a_newton_solve_of_a_block_keeps_the_optimum(monkeypatch):
    problem = qpsvm.svc_problem(*table(2500, 7), qpsvm.RBF(0.01), 1e4)
    expected = solved(problem).certificate.dual_objective
    monkeypatch.setattr(tail.Tail, "size", lambda self, free: 500 * (self.spent > 1e6))
    result = solved(problem)
    assert result.counters["Newton solves"] > 0
    assert result.certificate.dual_objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", qpsvm.Polynomial(2)])
def test_a_hard_margin_on_many_overlapping_rows(kernel):
    with pytest.raises(qpsvm.NoMarginError, match="finite C"):
        qpsvm.solve(qpsvm.svc_problem(*table(3000), kernel, math.inf), "smo")


def test_a_start_limits_and_progress():
    problem, seen = qpsvm.svc_problem(*table(9000), qpsvm.RBF(0.1), 10), []
    result = solved(problem, progress=seen.append)
    duals = [now.dual_objective for now in seen]
    assert np.diff(duals).min() > -1e-6 * duals[-1]
    assert duals[-1] == pytest.approx(result.certificate.dual_objective, rel=1e-4)
    assert solved(problem, start=result.alpha).iterations < result.iterations / 5

    early = qpsvm.solve(problem, "smo", max_iter=500)
    assert (early.status, early.iterations) == ("max_iter", 500)
    truth = qpsvm.certify(problem, early.alpha).kkt_violation
    assert early.certificate.kkt_violation == pytest.approx(truth)
    assert qpsvm.solve(problem, "smo", time_limit=0).status == "time_limit"
    assert solved(problem, start=np.full(9000, 99.0)).b == pytest.approx(result.b, abs=0.01)


def test_ctrl_c_ends_a_solve_and_the_next_one_works():
    problem = qpsvm.svc_problem(*table(9000), qpsvm.RBF(0.1), 10)
    with pytest.raises(KeyboardInterrupt):
        qpsvm.solve(problem, progress=lambda now: now.iterations and _thread.interrupt_main())
    solved(problem)


def test_a_tolerance_below_rounding_is_an_error_with_the_best_result(blobs):
    with pytest.raises(qpsvm.SolverError, match="not tol = 1e-18") as caught:
        qpsvm.solve(qpsvm.svc_problem(*blobs, "rbf"), "smo", 1e-18)
    assert caught.value.result.certificate.kkt_violation < 1e-12
