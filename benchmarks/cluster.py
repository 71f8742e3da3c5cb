"""The measurements of docs/dask.md: a large fit and a search on covtype, with and without Dask.

python benchmarks/cluster.py covtype.npz   # arrays X, with columns in [0, 1], and y
"""

import argparse
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

import qpsvm
from qpsvm.backends.dask.team import Team
from qpsvm.parallel import threads

SEARCH_ROWS = 8000
CONTROL_COLUMNS = 3000
WARM_UP_ROWS = 9000  # enough to load all the compiled code


def problem_of(X, y):
    return qpsvm.svc_problem(X, y, qpsvm.RBF(gamma=8), C=10)


def fit(X, y, **options):
    """The result, and the seconds from X to the certificate."""
    began = time.perf_counter()
    result = qpsvm.solve(problem_of(X, y), **options)
    return result, time.perf_counter() - began


def search_seconds(X, y, backend):
    """48 fits on some of the rows."""
    grid = {"C": [0.1, 1, 10, 100], "gamma": [1, 2, 4, 8]}
    search = qpsvm.SearchCV(qpsvm.SVC(backend=backend), grid, cv=3, refit=False, n_jobs=2)
    search.fit(X[:1500], y[:1500])  # to load the code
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


def measured(X, y, **options):
    """The counters and the figures of one fit."""
    result, seconds = fit(X, y, **options)
    assert result.status == "optimal"
    counters = result.counters
    return counters, {
        "fit, s": seconds,
        "dual objective": result.certificate.dual_objective,
        "rounds": counters["rounds"],
        "kernel values, 1e9": counters["kernel evaluations"] / 1e9,
    }


def core_seconds(X, y):
    """A control: two equal jobs of kernel values, one after the other, and both at once.

    On a shared host, two cores are often far from twice as fast as one, whatever they run.
    """
    problem, seconds = problem_of(X, y), np.zeros(2)
    coef = 1.0 * (np.arange(len(y)) < CONTROL_COLUMNS)

    def job(_):
        with threads(1):
            problem.expand(coef, dtype=np.float32)

    job(None)
    for cores in [1, 2] * 5:
        began = time.perf_counter()
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(job, range(2)))
        seconds[cores - 1] += time.perf_counter() - began
    return seconds


def on_this_machine(X, y, search):
    fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    _, figures = measured(X, y, backend="smo", n_jobs=2)
    return figures | ({"search, s": search_seconds(X, y, "auto")} if search else {})


def on_cluster(X, y, search, workers, direct=True, as_dask_array=False):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its HTTP routes stay on
    with (
        LocalCluster(n_workers=workers, **options) as cluster,
        Client(cluster, direct_to_workers=direct) as client,
    ):
        fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS], backend="dask")
        with peak_growth(client.run(os.getpid).values()) as growth:
            rows = scattered(client, X) if as_dask_array else X
            counters, figures = measured(rows, y, backend="dask")
        trips = counters["round trips"]
        size = counters["bytes sent"] // trips // workers
        trip, cpu = trip_seconds(client, X, y, size)
        figures |= {
            "on the client, s": figures["fit, s"] - counters["seconds waited"],
            "trips": trips,
            "a trip, kB a worker": size / 1e3,
            "an idle trip, ms": 1e3 * trip,
            "its client CPU, ms a worker": 1e3 * cpu / workers,
            "a worker's growth, MB": growth.max(),
        }
        return figures | ({"search, s": search_seconds(X, y, "dask")} if search else {})


def scattered(client, X):
    parts = np.array_split(X, 10)
    places = zip(client.scatter(parts), parts, strict=True)
    return da.concatenate([da.from_delayed(sent, part.shape, X.dtype) for sent, part in places])


SETUPS = {
    "local": on_this_machine,
    "1 worker": partial(on_cluster, workers=1),
    "2 workers": partial(on_cluster, workers=2),
}
VARIANTS = {  # these, like the search, are timed in the first run only
    "via scheduler": partial(on_cluster, workers=2, direct=False),
    "Dask array": partial(on_cluster, workers=2, as_dask_array=True),
}


def main():
    parser = argparse.ArgumentParser(description="Time one large fit on a local Dask cluster.")
    parser.add_argument("file", help="an .npz file with the arrays X and y")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with np.load(arguments.file) as data:
        X, y = (data[name][: arguments.rows] for name in ("X", "y"))

    # The order of the rows changes a fit's work by a twentieth, so each run has its own.
    runs = []
    for run in range(arguments.runs):
        order = np.random.default_rng(run).permutation(len(y))
        setups = SETUPS if run else SETUPS | VARIANTS
        found = {name: setup(X[order], y[order], run == 0) for name, setup in setups.items()}
        runs.append(pd.DataFrame(found))
        runs[-1].loc["control, s", ["1 worker", "2 workers"]] = core_seconds(X, y)
        print(f"run {run + 1}: {ratios(runs[-1])}", flush=True)
    means = pd.concat(runs).groupby(level=0, sort=False).mean()
    print(means.round(2).to_string(na_rep=""), f"mean times: {ratios(means)}", sep="\n")


def ratios(figures):
    local, one, two = figures.loc["fit, s", ["local", "1 worker", "2 workers"]]
    in_turn, at_once = figures.loc["control, s", ["1 worker", "2 workers"]]
    return (
        f"two workers are {one / two:.2f} × as fast as one, in {two / local:.2f} × the local time; "
        f"in the control, two cores are {in_turn / at_once:.2f} × as fast as one"
    )


if __name__ == "__main__":
    main()
