"""What qpsvm costs by itself: start-up, kernel work, memory, Ctrl-C and the other interfaces.

python benchmarks/costs.py [startup] [kernels] [scaling] [interfaces]
"""

import _thread
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from cases import DATA, GENERATED, table, workloads

import qpsvm

FIT = (
    "import numpy as np; from {} import SVC; X = np.random.default_rng(0).normal(size=({}, 5)); "
    "SVC().fit(X, X[:, 0] * X[:, 1] > 0).predict(X)"
)


def seconds(task, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        task()
        times.append(time.perf_counter() - began)
    return min(times)


def startup():
    with tempfile.TemporaryDirectory() as cache:

        def process(module, n):
            command = [sys.executable, "-c", FIT.format(module, n)]
            return lambda: subprocess.run(
                command, check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache}
            )

        print(f"first use, 200 rows: {seconds(process('qpsvm', 200), 1):.1f} s")
        print(f"then the first of 5,000 rows: {seconds(process('qpsvm', 5000), 1):.1f} s")
        ours, theirs = (seconds(process(module, 200), 5) for module in ("qpsvm", "sklearn.svm"))
    print(f"a new process: {ours:.2f} s, scikit-learn {theirs:.2f} s, {ours / theirs:.2f} times")


def kernels():
    """Evaluations against the floor n × support vectors, and their rate against sgemm's."""
    A = np.ones((3000, 3000), np.float32)
    sgemm = 2 * 3000**3 / seconds(lambda: A @ A)
    print(f"sgemm: {sgemm / 1e9:.0f} GFLOP/s")
    print("| Case | Evaluations ÷ floor | Per second | As dense ÷ sgemm | Nonzeros ÷ sgemm |")
    print("|---|--:|--:|--:|--:|")
    for case in workloads(DATA) if DATA.exists() else GENERATED:
        if case.name in ("a9a", "w8a", "mnist-20k", "reuters", "table", "dense-wide", "text"):
            X, y, _ = case.load()
            problem = qpsvm.svc_problem(X, y, qpsvm.RBF(case.params["gamma"]), case.params["C"])
            results = [qpsvm.solve(problem, qpsvm.SMO(cache_size=200)) for _ in range(2)]
            count = results[0].counters["kernel evaluations"]
            rate = count / min(result.timings["total"] for result in results)
            floor = problem.n_samples * len(results[0].support)
            shares = (2 * rate * k / sgemm for k in (X.shape[1], problem.points.nonzeros))
            row = f"{count / floor:.1f}", f"{rate / 1e6:.0f} M", *(f"{s:.0%}" for s in shares)
            print("|", " | ".join([case.name, *row]), "|")


def _fit_and_interrupt(n, kernel):
    X, y, _ = table(n)
    model = qpsvm.SVC(kernel=kernel, gamma=0.05)
    model.fit(X[:3000], y[:3000])
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    took = seconds(lambda: model.fit(X, y), 1)
    done.set()
    waits = []
    for share in (0.1, 0.4):
        began = time.perf_counter()
        threading.Timer(share * took, _thread.interrupt_main).start()
        try:
            while True:
                model.fit(X, y)
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - began - share * took)
    memory = (max(sizes) - sizes[0]) / 1e6
    row = kernel, f"{n:,}", f"{X.nbytes / 1e6:.0f} MB", f"{took:.2f} s", f"{memory:.0f} MB"
    print("|", " | ".join(row), f"| {max(waits):.2f} s |", flush=True)


def scaling():
    print("| Kernel | Rows | X | Fit | Memory beyond X | Ctrl-C |\n|---|--:|--:|--:|--:|--:|")
    sizes = [("rbf", n) for n in (20_000, 60_000, 200_000)]
    for kernel, n in [*sizes, ("linear", 200_000), ("linear", 2_000_000)]:
        child = multiprocessing.get_context("spawn").Process(
            target=_fit_and_interrupt, args=(n, kernel)
        )
        child.start()
        child.join()
        if child.exitcode:
            raise SystemExit(f"The {kernel} fit of {n:,} rows ended with code {child.exitcode}.")


def interfaces():
    print("| Rows | SVC.fit | solve | certify | predict | decision_function | save | load |")
    print("|--:" * 8 + "|")
    for n in (500, 50_000):
        print(f"| {n:,} |", " | ".join(f"{1e3 * s:.3g} ms" for s in _interfaces(n)), "|")


def _interfaces(n):
    X, y, X_test = table(n)
    model = qpsvm.SVC(gamma=0.05).fit(X, y)
    result = qpsvm.solve(problem := qpsvm.svc_problem(X, y, model.kernel_))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.qpsvm")
        tasks = (
            lambda: model.fit(X, y),
            lambda: qpsvm.solve(qpsvm.svc_problem(X, y, model.kernel_)),
            lambda: qpsvm.certify(problem, result.alpha),
            lambda: model.predict(X_test),
            lambda: model.decision_function(X_test),
            lambda: qpsvm.save(model, path),
            lambda: qpsvm.load(path),
        )
        return [seconds(task) for task in tasks]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (startup, kernels, scaling, interfaces)}
    for name in sys.argv[1:] or parts:
        print(f"\n{name}", flush=True)
        parts[name]()
