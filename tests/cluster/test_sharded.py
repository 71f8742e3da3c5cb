"""One fit on sharded rows, against the same fit on one machine."""

import math

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

import qpsvm
from qpsvm.backends.dask.gradient import ShardedGradient
from qpsvm.backends.dask.team import Team

pytestmark = pytest.mark.usefixtures("small_blocks")

KERNEL = qpsvm.RBF(0.5)
BUILDERS = {
    "svc": lambda X, y, t: qpsvm.svc_problem(X, y, KERNEL, 5, sample_weight=np.arange(len(y)) % 3),
    "nu_svc": lambda X, y, t: qpsvm.nu_svc_problem(X, y, KERNEL, 0.4),
    "svr": lambda X, y, t: qpsvm.svr_problem(X, t, KERNEL),
    "nu_svr": lambda X, y, t: qpsvm.nu_svr_problem(X, t, KERNEL),
    "one_class": lambda X, y, t: qpsvm.one_class_problem(X, KERNEL, 0.2),
    "svdd": lambda X, y, t: qpsvm.svdd_problem(X, qpsvm.Polynomial(2), 0.2),
    "ls_svm": lambda X, y, t: qpsvm.ls_svm_problem(X, y, KERNEL, 0.1),
    "linear": lambda X, y, t: qpsvm.svc_problem(X + 1e4, t > 0, "linear"),
    "callable": lambda X, y, t: qpsvm.svc_problem(X, y, lambda A, B: (A @ B.T + 1) ** 2, 0.1),
}


def uneven(X):
    return da.from_array(X, chunks=((1, 0, len(X) - 205, 204), (2, X.shape[1] - 2)))


def assert_is_the_optimum(result, problem, tol=1e-3):
    """`problem` is held on this machine, where it is judged and solved again."""
    assert result.status == "optimal"
    found = qpsvm.certify(problem, result.alpha)
    assert found.kkt_violation <= tol
    assert result.certificate.kkt_violation == pytest.approx(found.kkt_violation, abs=1e-9)
    local = qpsvm.solve(problem, tol=tol)
    assert found.dual_objective == pytest.approx(local.certificate.dual_objective, rel=1e-4)
    new = problem.X[:50]
    assert result.decision_function(new) == pytest.approx(local.decision_function(new), abs=0.02)


@pytest.mark.parametrize("name", BUILDERS)
def test_every_model_on_uneven_chunks(client, left_over, rings, name):
    X, y = rings(901)
    targets = np.sin(X[:, 0]) + X[:, 1] + 0.2 * y
    result = qpsvm.solve(BUILDERS[name](uneven(X), y, targets), "dask")
    assert result.counters["workers"] == 2
    assert_is_the_optimum(result, BUILDERS[name](X, y, targets))
    assert not left_over()


def test_shards_of_one_class_each(client, rings):
    X, y = rings(1200)
    alternating = np.argsort(y, kind="stable").reshape(2, -1).T.ravel()
    X, y = X[alternating], y[alternating]
    assert not y[::2].any()
    assert y[1::2].all()
    for problem in qpsvm.svc_problem(X, y, KERNEL), qpsvm.nu_svc_problem(X, y, KERNEL):
        assert_is_the_optimum(qpsvm.solve(problem, "dask"), problem)


def test_fewer_rows_than_workers_and_the_textbook_answer(client, blobs):
    assert qpsvm.solve(qpsvm.one_class_problem([[1.0]], nu=1), "dask").alpha == [1]
    result = qpsvm.solve(qpsvm.svc_problem(*blobs), "dask", 1e-6)
    assert [*result.w, result.b] == pytest.approx([1.113, 1.157, 0.156], abs=1e-3)


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_a_fit_large_enough_to_stagger_and_shrink(client, rings, tol):
    problem = qpsvm.svc_problem(*rings(9000), KERNEL)
    seen = []
    result = qpsvm.solve(problem, "dask", tol, progress=seen.append)
    assert_is_the_optimum(result, problem, tol)
    assert seen[-1].dual_objective == pytest.approx(result.certificate.dual_objective, rel=1e-4)


@pytest.mark.parametrize("rows", [np.asarray, uneven], ids=["in memory", "Dask array"])
@pytest.mark.parametrize("offer", [8, 400], ids=["exactly a block", "more than a block"])
def test_the_shards_keep_the_true_gradient(client, rings, monkeypatch, rows, offer):
    """The certificate would mend a wrong one, slowly and unseen."""
    monkeypatch.setattr("qpsvm.backends.dask.gradient._SMALLEST_OFFER", offer)
    monkeypatch.setattr("qpsvm.backends.dask.backend._BLOCK_GROWTH", 0)
    X, y = rings(8000)
    problem, sharded = (qpsvm.svc_problem(each, y, qpsvm.RBF(5)) for each in (X, rows(X)))
    select, errors = ShardedGradient.select, []

    def checked(gradient, *arguments):
        block, *rest = select(gradient, *arguments)
        exact = problem.expand(gradient.coef, block.variables)
        errors.append(np.abs(problem.d[block.variables] - exact - block.v).max())
        return block, *rest

    monkeypatch.setattr(ShardedGradient, "select", checked)
    assert qpsvm.solve(sharded, "dask", tol=0.05).counters["corrections"] == 0
    assert max(errors) < 0.01


@pytest.mark.parametrize("rows", [np.asarray, uneven], ids=["in memory", "Dask array"])
@pytest.mark.parametrize("offer", [8, 400], ids=["exactly a block", "more than a block"])
def test_shards_gather_one_neighbourhood(client, noisy_cube, monkeypatch, rows, offer):
    monkeypatch.setattr("qpsvm.backends.dask.gradient._SMALLEST_OFFER", offer)
    monkeypatch.setattr("qpsvm.backends.dask.backend._BLOCK_GROWTH", 0)
    (X, y), kernel = noisy_cube, qpsvm.RBF(100)
    near = qpsvm.solve(qpsvm.svr_problem(rows(X), y, kernel, 10, 0.1), "dask")
    assert_is_the_optimum(near, problem := qpsvm.svr_problem(X, y, kernel, 10, 0.1))
    monkeypatch.setattr("qpsvm.backends.smo.driver.is_crowded", lambda *_: False)
    assert near.counters["rounds"] < qpsvm.solve(problem, "dask").counters["rounds"]


@pytest.mark.parametrize("kept", [0, 2, 100], ids=["no row kept", "some", "all"])
def test_rows_that_travel_in_many_batches(client, rings, monkeypatch, kept):
    monkeypatch.setattr("qpsvm.backends.dask.team.BATCH_VALUES", 0)
    monkeypatch.setattr("qpsvm.backends.dask.team._KEPT_BATCHES", kept)
    X, y = rings(8000)
    for rows in X, uneven(X):
        result = qpsvm.solve(qpsvm.svc_problem(rows, y, KERNEL), "dask")
        assert len(result.support) > 2 * 512
        assert result.counters["corrections"] == 0
        assert_is_the_optimum(result, qpsvm.svc_problem(X, y, KERNEL))


def test_kept_rows_spare_traffic_and_change_nothing(client, rings, monkeypatch):
    X, y = rings(4000)
    problem = qpsvm.svc_problem(np.hstack([X] * 10), y, qpsvm.RBF(0.2), 10)
    kept = qpsvm.solve(problem, "dask")
    monkeypatch.setattr("qpsvm.backends.dask.team._KEPT_BATCHES", 0)
    sent = qpsvm.solve(problem, "dask")
    assert np.array_equal(kept.alpha, sent.alpha)
    assert kept.counters["bytes sent"] < sent.counters["bytes sent"] / 2


def test_long_dense_rows(client, rings):
    """They travel as they are, and are not kept."""
    X, y = rings(1500)
    X = X @ np.random.default_rng(0).normal(size=(3, 120)) / 11
    for rows in X, uneven(X):
        result = qpsvm.solve(qpsvm.svr_problem(rows, y, KERNEL), "dask")
        assert result.counters["corrections"] == 0
        assert_is_the_optimum(result, qpsvm.svr_problem(X, y, KERNEL))


def test_texts(client):
    """Their kernel values come from an index."""
    X = sp.random(1300, 2000, 0.02, format="csr", random_state=0)
    y = X @ np.resize([1, -1], 2000) > 0
    problem = qpsvm.svc_problem(X, y, qpsvm.RBF(0.05))
    assert problem.points.suits_postings
    for rows in X, da.from_array(X, chunks=(500, -1), asarray=False):
        result = qpsvm.solve(qpsvm.svc_problem(rows, y, problem.kernel), "dask")
        assert result.counters["corrections"] == 0
        assert_is_the_optimum(result, problem)


def test_sparse_rows_and_sparse_chunks(client, rings):
    X, y = rings(700)
    X = np.hstack([X * (np.abs(X) > 0.5), np.zeros((700, 20))])
    problem = qpsvm.svc_problem(sp.csr_matrix(X), y, KERNEL)
    assert_is_the_optimum(qpsvm.solve(problem, "dask"), problem)
    chunks = da.from_array(X, chunks=(300, -1)).map_blocks(sp.csr_matrix)
    result = qpsvm.solve(qpsvm.svc_problem(chunks, y, KERNEL), "dask")
    assert_is_the_optimum(result, problem)
    assert sp.issparse(result.support_vectors)
    far = X + 100  # dense, and mostly zeros once it is centred
    for kernel in KERNEL, "linear":
        problem = qpsvm.svc_problem(far, y, kernel)
        assert_is_the_optimum(qpsvm.solve(problem, "dask"), problem)


def test_traffic_of_a_round_does_not_grow_with_n(client, rings, monkeypatch):
    """And a round is one trip, and a worker holds its share of the rows."""
    ask, sizes, held = Team.ask, [], []

    def measured(team, name, *arguments):
        before = team.counters["bytes sent"]
        moved = any(call[0] == "assign" for call in team.told)
        replies = ask(team, name, *arguments)
        if name == "offer" and moved:
            sizes.append(
                (team.counters["bytes sent"] - before)
                / sum(len(reply.variables) for reply in replies)
            )
            held.append(client.run(rows_held) if len(sizes) == 1 else held[-1])
        return replies

    def stop_after_three_rounds(now):
        if len(sizes) == 3:
            raise KeyboardInterrupt

    def rows_held(dask_worker):
        return [actor.points.count for actor in dask_worker.state.actors.values()]

    monkeypatch.setattr(Team, "ask", measured)
    for n in 6000, 200_000:
        sizes.clear()
        X, y = rings(n)
        problem = qpsvm.svc_problem(da.from_array(X), y, KERNEL, 100)
        with pytest.raises(KeyboardInterrupt):
            qpsvm.solve(problem, "dask", progress=stop_after_three_rounds)
        assert list(held[-1].values()) == [[n // 2]] * 2
        assert max(sizes) < 300  # bytes for each variable of the block


def test_a_problem_on_a_dask_array_is_certified_and_evaluated_afterwards(client, rings):
    X, y = rings(600)
    filtered = uneven(X)[uneven(X)[:, 0] < 1]  # the sizes of its chunks are unknown
    X, y = X[X[:, 0] < 1], y[X[:, 0] < 1]
    problem = qpsvm.svc_problem(filtered, da.from_array(y, chunks=100), KERNEL)
    result = qpsvm.solve(problem, "dask")
    expected = qpsvm.certify(qpsvm.svc_problem(X, y, KERNEL), result.alpha)
    assert vars(qpsvm.certify(problem, result.alpha)) == pytest.approx(vars(expected), abs=1e-9)
    assert np.array_equal(result.support_vectors, X[result.support])
    assert result.training_values == pytest.approx(result.decision_function(X))
    assert "optimal" in repr(result)


def test_a_path_on_a_dask_array_sends_the_data_once(client, left_over, rings, monkeypatch):
    (X, y), Cs, placed, place = rings(900), [10, 0.1, 1], [], Team._place
    monkeypatch.setattr(Team, "_place", lambda *arguments: placed.append(place(*arguments)))
    path = qpsvm.solve_path(qpsvm.svc_problem(uneven(X), y, KERNEL), Cs, "dask")
    for C, result in zip(Cs, path, strict=True):
        assert_is_the_optimum(result, qpsvm.svc_problem(X, y, KERNEL, C))
    assert len(placed) == 1
    assert not left_over()


@pytest.mark.parametrize("kernel", [KERNEL, "linear"], ids=str)
def test_a_path_in_memory_is_spread_whole(client, scattered, left_over, rings, kernel):
    X, y = rings(900)
    y, Cs = y ^ (X[:, 0] > 1), [10, 0.1, 1, 3, 0.3]
    path = qpsvm.solve_path(qpsvm.svc_problem(X, y, kernel), Cs, "dask", 1e-4, verbose=True)
    assert len(scattered) == 1
    for C, result in zip(Cs, path, strict=True):
        assert (result.backend, result.problem.model.parameters["C"]) == ("dask", C)
        assert "workers" not in result.counters
        assert_is_the_optimum(result, qpsvm.svc_problem(X, y, kernel, C), 1e-4)
    assert not left_over()


def test_a_short_or_watched_path_is_sharded(client, left_over, rings):
    problem, seen = qpsvm.svc_problem(*rings(900), KERNEL), []
    short = qpsvm.solve_path(problem, [2], "dask")
    watched = qpsvm.solve_path(problem, [1, 2], "dask", progress=seen.append)
    assert seen
    assert [result.counters["workers"] for result in short + watched] == [2, 2, 2]
    assert not left_over()


def test_a_spread_path_brings_back_its_error(client, left_over, blobs):
    with pytest.raises(qpsvm.NoMarginError, match="finite C"):
        qpsvm.solve_path(qpsvm.svc_problem(*blobs), [1, math.inf], "dask")
    assert not left_over()


def test_inseparable_classes_are_named(client, left_over, blobs):
    X, y = blobs
    with pytest.raises(qpsvm.NoMarginError, match="finite C"):
        qpsvm.solve(qpsvm.svc_problem(da.from_array(X, chunks=40), y, C=math.inf), "dask")
    assert not left_over()


def test_auto_takes_dask_and_a_failure_is_explained(client, blobs):
    X, y = blobs
    problem = qpsvm.svc_problem(da.from_array(X * [1e4, 1], chunks=40), y, KERNEL)
    assert qpsvm.solve(problem).backend == "dask"
    assert "scale" in [finding.kind for finding in qpsvm.diagnose(problem)]
    with pytest.raises(qpsvm.BackendError, match="which osqp does not take"):
        qpsvm.solve(problem, "osqp")
    with pytest.raises(qpsvm.BackendError, match="all of X in one process"):
        qpsvm.svc_problem(da.from_array(X), y).P  # noqa: B018


def test_what_cannot_be_sharded_is_solved_where_it_is(client, blobs):
    X, y = blobs
    on_a_worker = client.submit(lambda: qpsvm.solve(qpsvm.svc_problem(X, y), "dask")).result()
    precomputed = qpsvm.solve(qpsvm.svc_problem(X @ X.T, y, "precomputed"), "dask")
    for result in on_a_worker, precomputed:
        assert result.b == pytest.approx(0.156, abs=2e-3)
        assert "workers" not in result.counters


def test_bad_dask_arrays_are_refused(blobs):
    X, y = blobs
    X[57, 1] = np.nan
    with pytest.raises(qpsvm.InputError, match=r"X\[40:\] has NaN at row 17, column 1"):
        qpsvm.svc_problem(da.from_array(X, chunks=40), y)
    with pytest.raises(qpsvm.InputError, match="a row per sample"):
        qpsvm.svc_problem(da.ones(100), y)
    with pytest.raises(qpsvm.InputError, match="no rows"):
        qpsvm.svc_problem(da.ones((0, 2)), [])
    with pytest.raises(qpsvm.InputError, match="X has 99 rows and y has 100"):
        qpsvm.svc_problem(da.ones((99, 2)), y)
    with pytest.raises(qpsvm.InputError, match="precomputed"):
        qpsvm.svc_problem(da.eye(100), y, "precomputed")
