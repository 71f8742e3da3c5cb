"""The measurements of docs/dask.md: a large fit and a search on covtype, with and without Dask.

python benchmarks/cluster.py covtype.npz   # arrays X, with columns in [0, 1], and y
"""

import argparse
import os
import threading
import time
from contextlib import contextmanager

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster

import qpsvm
from qpsvm.backends.dask.team import Team

RUNS = 3
SEARCH_ROWS = 8000
WARM_UP_ROWS = 9000  # enough to load all the compiled code


def problem_of(X, y):
    return qpsvm.svc_problem(X, y, qpsvm.RBF(gamma=8), C=10)


def fit(X, y, **options):
    """The result, and the seconds from X to the certificate."""
    began = time.perf_counter()
    result = qpsvm.solve(problem_of(X, y), **options)
    return result, time.perf_counter() - began


def best_fit(X, y, **options):
    """The quickest of a few, since one run's noise is as large as the margins that are sought."""
    return min((fit(X, y, **options) for _ in range(RUNS)), key=lambda run: run[1])


def search_seconds(X, y, backend):
    """48 fits on some of the rows."""
    grid = {"C": [0.1, 1, 10, 100], "gamma": [1, 2, 4, 8]}
    search = qpsvm.SearchCV(qpsvm.SVC(backend=backend), grid, cv=3, refit=False, n_jobs=2)
    began = time.perf_counter()
    search.fit(X[:SEARCH_ROWS], y[:SEARCH_ROWS])
    return time.perf_counter() - began


@contextmanager
def peak_growth(pids):
    """An array that comes to hold the most that each process has grown, in MB."""
    processes, ended = [psutil.Process(pid) for pid in pids], threading.Event()
    before = np.array([process.memory_info().rss for process in processes])
    growth = np.zeros(len(pids))

    def watch():
        while not ended.wait(0.1):
            now = [process.memory_info().rss for process in processes]
            np.maximum(growth, (now - before) / 1e6, out=growth)

    threading.Thread(target=watch).start()
    try:
        yield growth
    finally:
        ended.set()


def trip_seconds(client, X, y, size):
    """The time and the client's CPU of a round trip of `size` bytes a shard, with no work."""
    team = Team(client, problem_of(X[:100], y[:100]).points)
    rows = np.zeros(size // 8, np.intp)
    began = np.array([time.perf_counter(), time.process_time()])
    for _ in range(100):
        team.ask("open_sums", rows)
    seconds = ([time.perf_counter(), time.process_time()] - began) / 100
    team.close()
    return seconds


def report(name, result, seconds):
    found, counters = result.certificate, result.counters
    print(
        f"{name}: {seconds:.1f} s, {result.status}, dual objective {found.dual_objective:.2f}, "
        f"{counters['rounds']} rounds, {counters['kernel evaluations']:.3g} kernel values",
        flush=True,
    )


def on_cluster(X, y, workers, direct=True, as_dask_array=False):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its HTTP routes stay on
    with (
        LocalCluster(n_workers=workers, **options) as cluster,
        Client(cluster, direct_to_workers=direct) as client,
    ):
        fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS], backend="dask")
        with peak_growth(client.run(os.getpid).values()) as growth:
            rows = da.from_array(X, chunks=(10_000, -1)).persist() if as_dask_array else X
            result, seconds = best_fit(rows, y, backend="dask")
        counters = result.counters
        trips, waited = counters["round trips"], counters["seconds waited"]
        size = counters["bytes sent"] // trips // workers
        trip, cpu = trip_seconds(client, X, y, size)
        search_seconds(X[:1500], y[:1500], "dask")
        search = search_seconds(X, y, "dask")
    route = "direct" if direct else "through the scheduler"
    report(f"{workers} workers, {route}{', Dask array' * as_dask_array}", result, seconds)
    print(
        f"    client {seconds - waited:.1f} s, waiting {waited:.1f} s; {trips} trips of "
        f"{size / 1e3:.0f} kB a worker, {1e3 * trip:.1f} ms each if idle, "
        f"with {1e3 * cpu / workers:.1f} ms of the client's CPU for each worker; "
        f"workers grew by {growth.round()} MB; search {search:.1f} s",
        flush=True,
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description="Time one large fit on a local Dask cluster.")
    parser.add_argument("file", help="an .npz file with the arrays X and y")
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    with np.load(arguments.file) as data:
        X, y = (data[name][: arguments.rows].copy() for name in ("X", "y"))

    fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    result, local = best_fit(X, y, backend="smo", n_jobs=2)
    report("local, 2 threads", result, local)
    search_seconds(X[:1500], y[:1500], "auto")
    print(f"    search {search_seconds(X, y, 'auto'):.1f} s", flush=True)
    one, two = (on_cluster(X, y, workers) for workers in (1, 2))
    on_cluster(X, y, 2, direct=False)
    on_cluster(X, y, 2, as_dask_array=True)
    print(f"two workers: {one / two:.2f} × as fast as one, {two / local:.2f} × the local time")


if __name__ == "__main__":
    main()
