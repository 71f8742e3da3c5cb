"""What the shards hold, and where and in how many trips they do their work."""

import threading
from contextlib import closing

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

import qpsvm
from qpsvm.backends.dask import shard
from qpsvm.backends.dask.team import Team

KERNEL = qpsvm.RBF(0.5)


@pytest.fixture
def mostly_sevens():
    rng = np.random.default_rng(0)
    return 7 + rng.normal(size=(301, 30)) * (rng.random((301, 30)) < 0.1)


@pytest.mark.parametrize("rows", [np.asarray, da.from_array], ids=["in memory", "Dask array"])
def test_many_products_at_once(client, mostly_sevens, rows):
    X, rng = mostly_sevens, np.random.default_rng(1)
    K, weights = np.exp(-0.5 * ((X[:, None] - X) ** 2).sum(axis=2)), rng.normal(size=len(X))
    sizes = [(301, 301), (0, 5), (5, 0), (1, 1), (70, 130)]
    pairs = [tuple(rng.permutation(len(X))[:size] for size in pair) for pair in sizes]
    points = qpsvm.one_class_problem(rows(X), KERNEL).points
    with closing(Team(client, points)) as team:
        found = team.products(points, weights, pairs, np.float64)
        assert team.counters["round trips"] == (1 if team.here else 2)  # one to fetch the rows
    for sums, (down, across) in zip(found, pairs, strict=True):
        assert sums == pytest.approx(K[np.ix_(down, across)] @ weights[across], abs=1e-10)


def test_rows_that_are_sparse_once_centred_are_held_so(client, mostly_sevens):
    def held(dask_worker):
        return [actor.points.X for actor in dask_worker.state.actors.values()]

    X = mostly_sevens
    with closing(Team(client, qpsvm.one_class_problem(X, KERNEL).points)) as team:
        parts = [part for parts in client.run(held).values() for part in parts if sp.issparse(part)]
        assert sum(part.nnz for part in parts) == np.count_nonzero(X != 7)
        assert np.array_equal(team[np.array([8, 3])], X[[8, 3]])


@pytest.fixture
def additions(client):
    """`additions(cycles)` sets what is brief, and gives (on the loop, cost) of each past `add`."""

    def watch(dask_worker):
        def add(self, *arguments):
            on_loop = threading.get_ident() == dask_worker.thread_id
            dask_worker.additions.append((on_loop, self._cost("add", *arguments)))
            dask_worker.unwatched[0](self, *arguments)

        dask_worker.additions, dask_worker.unwatched = [], (shard.Shard.add, shard._CHECK_CYCLES)
        shard.Shard.add = add

    def take(cycles, dask_worker):
        shard._CHECK_CYCLES = cycles
        seen, dask_worker.additions = dask_worker.additions, []
        return seen

    def unwatch(dask_worker):
        shard.Shard.add, shard._CHECK_CYCLES = dask_worker.unwatched

    client.run(watch)
    yield lambda cycles: [one for seen in client.run(take, cycles).values() for one in seen]
    client.run(unwatch)


def test_only_brief_work_holds_up_a_worker(additions, rings):
    X, y = rings(8000)
    problem, alphas = qpsvm.svc_problem(X, y, KERNEL), []
    for cycles in 0, 1e6, 1e9:
        additions(cycles)
        alphas.append(qpsvm.solve(problem, "dask").alpha)
        on_loop, costs = np.transpose(additions(1e9))
        assert on_loop.any() == (cycles > 0)
        assert (costs[on_loop == 1] <= cycles).all()
        assert (costs > cycles).any() == (cycles < 1e9)
    assert all(np.array_equal(alphas[0], alpha) for alpha in alphas)

    qpsvm.solve(qpsvm.svc_problem(X[:1500], y[:1500], lambda A, B: (A @ B.T + 1) ** 2), "dask")
    on_loop, _ = np.transpose(additions(1e9))
    assert not on_loop.any()


def test_trips_are_few_and_nearly_all_are_rounds(client, rings, monkeypatch):
    """Five parts join in this fit, and the certificate sums its strips in one trip."""
    problem = qpsvm.svc_problem(*rings(20_000), KERNEL)
    wide = qpsvm.solve(problem, "dask")
    monkeypatch.setattr("qpsvm.backends.dask.backend._TRIP_CYCLES", 0)
    narrow = qpsvm.solve(problem, "dask")
    assert wide.counters["round trips"] < narrow.counters["round trips"] / 2
    for result in wide, narrow:
        assert qpsvm.certify(problem, result.alpha).holds(1e-3)
        assert result.counters["round trips"] <= result.counters["rounds"] + 10


def test_shards_offer_from_a_sample_when_the_worst_lie_idle(client, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 10))
    problem = qpsvm.svc_problem(X, X[:, 0] + rng.normal(size=len(X)) > 0, qpsvm.RBF(0.02))
    sampled = qpsvm.solve(problem, "dask")
    assert qpsvm.certify(problem, sampled.alpha).holds(1e-3)
    monkeypatch.setattr("qpsvm.backends.smo.sampling._BLOCKS", 10**9)
    plain = qpsvm.solve(problem, "dask")
    assert sampled.counters["round trips"] < 0.5 * plain.counters["round trips"]
