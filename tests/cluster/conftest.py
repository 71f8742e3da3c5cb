import time

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its HTTP routes stay on
    with (
        # Else a worker that is down 15 s after an earlier kill would be given up for good.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.fixture
def small_blocks(monkeypatch):
    """Else most problems of a test's size would be a block or two."""
    monkeypatch.setattr("qpsvm.backends.dask.backend._TRIP_CYCLES", 0)


@pytest.fixture
def left_over(client):
    """What the cluster holds or runs, once it has had time to let go."""

    def state(dask_worker):
        return [*dask_worker.state.tasks, *dask_worker.active_threads.values()]

    def left_over():
        for _ in range(300):
            if not (left := [key for keys in client.run(state).values() for key in keys]):
                break
            time.sleep(0.05)
        return left

    return left_over


@pytest.fixture
def rings():
    """`rings(n, k)`: rows in three features, in k overlapping classes by their radius."""

    def rings(n, k=2):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, 3))
        radius = np.linalg.norm(X, axis=1) + 0.2 * rng.normal(size=n)
        return X, np.searchsorted(np.quantile(radius, np.arange(1, k) / k), radius)

    return rings


@pytest.fixture
def scattered(client, monkeypatch):
    """What the client has sent to the workers."""
    sent, scatter = [], client.scatter

    def noted(data, *arguments, **options):
        sent.extend(data)
        return scatter(data, *arguments, **options)

    monkeypatch.setattr(client, "scatter", noted)
    return sent
