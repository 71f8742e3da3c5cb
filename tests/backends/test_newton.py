"""The three backends of qpsvm.backends.newton, against hand derivations and other solvers."""

import math
import signal
import time

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.datasets import load_breast_cancer

import qpsvm
from qpsvm.backends.newton import solvers

BACKENDS = ["newton", "interior-point", "coordinate"]
every_route = pytest.mark.parametrize("backend", ["auto", *BACKENDS])
every_backend = pytest.mark.parametrize("backend", BACKENDS)
any_kernel = pytest.mark.parametrize("backend", ["newton", "interior-point"])
pytestmark = pytest.mark.filterwarnings("error")


def column(*values):
    return np.array(values, float)[:, None]


def noisy(n, width, density=1.0, noise=0.5):
    """Rows, a noisy linear target, and its signs."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n, width)) * (random.random((n, width)) < density)
    f = X @ random.normal(size=width)
    f = f / f.std() + noise * random.normal(size=n) + 0.3
    return X, f, np.sign(f)


def texts(n, width, words=30):
    """Unit rows of a few words each, drawn by Zipf's law."""
    random = np.random.default_rng(0)
    features = (width ** random.random(n * words)).astype(int) - 1
    X = sp.csr_matrix(
        (np.full(n * words, words**-0.5), features, np.arange(n + 1) * words), (n, width)
    )
    X.sum_duplicates()
    f = X @ (random.normal(size=width) / (1 + np.arange(width) / 100))
    return X, np.sign(f - np.median(f) + 0.2 * f.std() * random.normal(size=n))


def assert_proved(result, X, y, C):
    """Weak duality, computed from nothing but the data, w, b and α."""
    alpha, w = result.alpha, X.T @ (result.alpha * y)
    assert alpha.min() >= 0
    assert alpha.max() <= C
    assert abs(alpha @ y) <= 1e-10 * alpha.sum()
    dual = alpha.sum() - w @ w / 2
    primal = result.w @ result.w / 2 + C * np.maximum(0, 1 - y * (X @ result.w + result.b)).sum()
    assert primal - dual <= 1.01e-4 * dual
    assert qpsvm.certify(result.problem, alpha).holds(1e-3)


@every_route
@pytest.mark.parametrize("shift", [0, 1e4])
def test_blobs_anywhere(blobs, backend, shift):
    X, y = blobs
    result = qpsvm.solve(qpsvm.svc_problem(X + shift, y), backend)
    assert result.w == pytest.approx([1.113, 1.157], abs=1e-3)
    assert result.decision_function([[shift, shift]]) == pytest.approx(0.156, abs=1e-3)
    assert len(result.support) == 27


@every_route
@pytest.mark.parametrize(
    ("X", "y", "C", "w", "b", "objective"),
    [
        (column(0, 1, 3, 7), [-1, -1, 1, 1], 0.01, [0.09], -0.315, 0.03595),
        (column(-1, -1, -1, 1, 1, 1, -2), [-1, -1, -1, 1, 1, 1, 1], 1, [1], 0, 3.5),
        ([[-1, 1], [-1, -1], [1, 1], [1, -1]], [-1, -1, 1, 1], 1, [1, 0], 0, 0.5),
        (column(0, 2, 5), [-1, 1, 1], math.inf, [1], -1, 0.5),
        (np.zeros((4, 1)), [-1, -1, 1, 1], 2, [0], 0, 8),
    ],
    ids=["none free", "repeated", "α not unique", "hard margin", "all zero"],
)
def test_cases_derived_by_hand(backend, X, y, C, w, b, objective):
    result = qpsvm.solve(qpsvm.svc_problem(X, y, C=C), backend)
    assert result.w == pytest.approx(w, abs=1e-3)
    assert result.b == pytest.approx(b, abs=1e-3)
    assert result.certificate.dual_objective == pytest.approx(objective, rel=1e-5)


@every_route
def test_tiny_alpha_is_support(backend):
    result = qpsvm.solve(qpsvm.svc_problem(column(-1e4, 1e4, 3e4), [-1, 1, 1]), backend)
    assert result.support.tolist() == [0, 1]
    assert result.alpha == pytest.approx([5e-9, 5e-9, 0], rel=1e-4, abs=0)


@every_route
def test_same_points_with_both_labels(blobs, backend):
    X, y = blobs
    result = qpsvm.solve(qpsvm.svc_problem(np.r_[X, X], np.r_[y, -y], C=3), backend)
    assert result.w == pytest.approx([0, 0], abs=1e-6)
    assert result.certificate.primal_objective == pytest.approx(600)


@every_route
def test_constant_target(blobs, backend):
    result = qpsvm.solve(qpsvm.svr_problem(blobs[0], np.full(100, 3.0)), backend)
    assert len(result.support) == 0
    assert result.b == pytest.approx(3)


@every_route
def test_weights_are_repeated_rows(blobs, backend):
    X, y = blobs
    counts = np.arange(100) % 3
    weighted = qpsvm.solve(qpsvm.svc_problem(X, y, sample_weight=counts), backend, 1e-6)
    repeated = qpsvm.solve(qpsvm.svc_problem(X.repeat(counts, 0), y.repeat(counts)), "smo", 1e-6)
    assert weighted.w == pytest.approx(repeated.w, abs=1e-5)
    assert counts[weighted.support].all()


@every_route
def test_no_margin_is_named(blobs, backend):
    for problem in (
        qpsvm.svc_problem(*blobs, C=math.inf),
        qpsvm.svc_problem(column(0, 1, 2), [1, -1, 1], C=math.inf),
        qpsvm.nu_svc_problem(*blobs, nu=0.1),
    ):
        with pytest.raises(qpsvm.NoMarginError) as caught:
            qpsvm.solve(problem, backend)
        assert caught.value.result.iterations < 200


@every_backend
def test_the_ends_of_float64_give_an_answer_or_a_named_error(blobs, backend):
    X, y = blobs
    assert qpsvm.solve(qpsvm.svc_problem(X, y, C=1e-300), backend).alpha == pytest.approx(
        1e-300, abs=0
    )
    for scale, C in ((1e150, 1), (1, 1e300), (1e-150, math.inf)):
        with pytest.raises(qpsvm.SolverError):
            qpsvm.solve(qpsvm.svc_problem(scale * X, y, C=C), backend)


@every_backend
def test_an_equality_that_leaves_no_freedom(backend):
    X = noisy(40, 200)[0]
    result = qpsvm.solve(qpsvm.svdd_problem(X, nu=1), backend)
    assert result.w == pytest.approx(X.mean(axis=0))
    assert result.iterations < 10


@every_backend
@pytest.mark.parametrize("shape", [(150, 4), (30, 60)], ids=["tall", "wide"])
def test_every_model_agrees_with_libsvm(backend, shape):
    X, f, y = noisy(*shape)
    X, settings = X + 1, {"kernel": "linear", "tol": 1e-9}
    for problem, peer, target in (
        (qpsvm.svc_problem(X, y, C=3), svm.SVC(C=3, **settings), y),
        (qpsvm.nu_svc_problem(X, y, nu=0.5), svm.NuSVC(nu=0.5, **settings), y),
        (qpsvm.svr_problem(X, f, epsilon=0.2), svm.SVR(epsilon=0.2, **settings), f),
        (qpsvm.nu_svr_problem(X, f, C=0.02), svm.NuSVR(C=0.02, **settings), f),
        (qpsvm.one_class_problem(X, nu=0.31), svm.OneClassSVM(nu=0.31, **settings), None),
    ):
        expected = getattr(peer.fit(X, target), "decision_function", peer.predict)(X)
        found = qpsvm.solve(problem, backend, 1e-7).decision_function(X)
        assert found == pytest.approx(expected, abs=2e-4 * np.abs(expected).max()), problem


@every_backend
def test_a_general_problem_agrees_with_smo(backend):
    """Five equalities, shared samples, a diagonal, and bounds that are infinite or fixed."""
    random, kind = np.random.default_rng(1), np.arange(120) % 4
    problem = qpsvm.DualProblem(
        random.normal(size=(50, 6)),
        sample=random.integers(0, 50, 120),
        group=np.arange(120) % 5,
        d=random.choice([-1, 1], 120),
        q=random.normal(size=120),
        lb=np.choose(kind, [0, -np.inf, 0.3, -1]),
        ub=np.choose(kind, [1, np.inf, 0.3, np.inf]),
        diagonal=np.choose(kind, [0, 0.5, 0, 0.1]),
        b_eq=[1, -2, 0, 0.5, 3],
    )
    ours, smo = (qpsvm.solve(problem, each, 1e-7) for each in (backend, "smo"))
    assert ours.alpha == pytest.approx(smo.alpha, abs=1e-4)


@every_route
@pytest.mark.parametrize("C", [1e-3, 10, 1e4, 1e6])
def test_raw_columns_at_any_C_take_few_steps(backend, C):
    X, y = load_breast_cancer(return_X_y=True)
    result = qpsvm.solve(qpsvm.svc_problem(X, y, C=C), backend)
    assert qpsvm.certify(result.problem, result.alpha).holds(1e-3)
    assert result.iterations < 100
    if C == 10:
        assert result.certificate.primal_objective == pytest.approx(398.31705, rel=1e-4)


@pytest.mark.parametrize("C", [1e-3, 1, 1e6])
@pytest.mark.parametrize("density", [1, 0.15])
def test_many_rows_are_sampled_and_held(C, density, monkeypatch):
    monkeypatch.setattr(solvers, "follow_path", None)  # it must not need the last resort
    X, _, y = noisy(20_000, 25, density)
    X[:, 0] *= 10
    order = np.argsort(y)
    assert_proved(qpsvm.solve(qpsvm.svc_problem(X[order], y[order], C=C)), X[order], y[order], C)


def test_a_sample_that_misses_a_class():
    X, f, _ = noisy(20_000, 3)
    y = np.where(f > np.sort(f)[-3], 1.0, -1.0)
    assert_proved(qpsvm.solve(qpsvm.svc_problem(X, y, C=10), "newton"), X, y, 10)


def test_many_rows_of_regression_agree_with_the_interior_point():
    X, f, _ = noisy(12_000, 5)
    for problem in (qpsvm.svr_problem(X, f), qpsvm.nu_svr_problem(X, f)):
        newton, interior = (qpsvm.solve(problem, each, 1e-6) for each in BACKENDS[:2])
        assert newton.w == pytest.approx(interior.w, abs=1e-5)


def test_the_last_resort_finishes(blobs, monkeypatch):
    monkeypatch.setattr(solvers, "_NEWTON_STEPS", 1)
    assert_proved(qpsvm.solve(qpsvm.svc_problem(*blobs), "newton"), *blobs, 1)


def test_a_million_columns():
    X, y = texts(3000, 10**6)
    result = qpsvm.solve(qpsvm.svc_problem(X, y))
    assert result.backend == "coordinate"
    assert_proved(result, X, y, 1)


def test_contradictory_texts_at_large_C(monkeypatch):
    """Coordinate steps would need some C sweeps to take these α to their bound."""
    monkeypatch.setattr(solvers, "follow_path", None)
    X, y = texts(1500, 50_000)
    X, y = sp.vstack([X, X[:5]]).tocsr(), np.r_[y, -y[:5]]
    result = qpsvm.solve(qpsvm.svc_problem(X, y, C=1e5), "coordinate")
    assert_proved(result, X, y, 1e5)


@any_kernel
@pytest.mark.parametrize(
    ("n", "width", "gamma"), [(120, 4, 0.5), (600, 1, 0.1), (1100, 6, 0.3)], ids=str
)
def test_rbf_of_full_and_low_rank_agrees_with_libsvm(backend, n, width, gamma):
    X, f, y = noisy(n, width)
    result = qpsvm.solve(qpsvm.svc_problem(X, y, qpsvm.RBF(gamma), 10), backend, 1e-6)
    peer = svm.SVC(C=10, gamma=gamma, tol=1e-8).fit(X, y)
    assert result.decision_function(X) == pytest.approx(peer.decision_function(X), abs=1e-3)
    X, f = X[:300], f[:300]
    result = qpsvm.solve(qpsvm.nu_svr_problem(X, f, qpsvm.RBF(gamma)), backend, 1e-6)
    peer = svm.NuSVR(gamma=gamma, tol=1e-8).fit(X, f)
    assert result.predict(X) == pytest.approx(peer.predict(X), abs=1e-3)


@any_kernel
def test_rbf_at_large_C(backend):
    X, _, y = noisy(400, 2)
    result = qpsvm.solve(qpsvm.svc_problem(X, y, qpsvm.RBF(0.5), 1e6), backend)
    assert qpsvm.certify(result.problem, result.alpha).holds(1e-3)
    assert len(result.free_support) < 100


def test_refusals(blobs, monkeypatch):
    with pytest.raises(qpsvm.NotConvexError):
        qpsvm.solve(qpsvm.svc_problem(*blobs, "sigmoid"), "interior-point")
    with pytest.raises(qpsvm.BackendError, match="linear kernel only"):
        qpsvm.solve(qpsvm.svc_problem(*blobs, "rbf"), "coordinate")
    monkeypatch.setattr(qpsvm.memory, "available", lambda: 10**8)
    with pytest.raises(qpsvm.TooLargeError, match="order 3,000"):
        qpsvm.solve(qpsvm.svc_problem(*texts(3000, 5000)), "newton")


@every_backend
def test_budget_and_progress(backend):
    X, _, y = noisy(10_000, 10)
    problem, seen = qpsvm.svc_problem(X, y), []
    for steps in (0, 2):
        cut = qpsvm.solve(problem, backend, max_iter=steps)
        assert (cut.status, cut.iterations) == (qpsvm.Status.MAX_ITER, steps)
        assert cut.certificate.infeasibility < 1e-10
    assert qpsvm.solve(problem, backend, time_limit=0).status == qpsvm.Status.TIME_LIMIT
    result = qpsvm.solve(problem, backend, progress=seen.append)
    assert seen[-1].kkt_violation < seen[0].kkt_violation
    assert seen[-1].dual_objective == pytest.approx(result.certificate.dual_objective, rel=1e-2)


@pytest.mark.parametrize("backend", ["newton", "coordinate"])
def test_starts(backend):
    X, _, y = noisy(2000, 10)
    problem = qpsvm.svc_problem(X, y)
    cold = qpsvm.solve(problem, backend)
    assert qpsvm.solve(problem, backend, start=cold.alpha).iterations == 0
    for start in (2 * cold.alpha, np.ones(2000)):
        assert_proved(qpsvm.solve(qpsvm.svc_problem(X, y, C=2), backend, start=start), X, y, 2)


@every_backend
def test_threads_do_not_change_the_answer(backend):
    X, _, y = noisy(40_000, 60, 0.15)
    one, two = (qpsvm.solve(qpsvm.svc_problem(X, y), backend, n_jobs=n).alpha for n in (1, 2))
    assert np.array_equal(one, two)


@every_backend
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_an_interrupt_gets_through(backend):
    X, _, y = noisy(3000, 1200)
    problem = qpsvm.svc_problem(X, y, C=100)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            qpsvm.solve(problem, backend, progress=lambda _: time.sleep(0.05))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_auto_chooses_by_shape_and_says_why():
    for (X, *_, y), kernel, name, word in (
        (noisy(5000, 30), "linear", "newton", "few"),
        (noisy(40, 5000), "linear", "newton", "few"),
        (texts(3000, 5000), "linear", "coordinate", "many"),
        (noisy(50, 3), "rbf", "smo", "any kernel"),
    ):
        backend, reason = qpsvm.choose_backend(qpsvm.svc_problem(X, y, kernel))
        assert backend.name == name
        assert word in reason
