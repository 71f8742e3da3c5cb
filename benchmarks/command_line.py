"""Time the command as whole processes, from a file to its predictions.

    python benchmarks/command_line.py job a9a a9a.t      against the same job with scikit-learn
    python benchmarks/command_line.py rows               files of up to a million rows

Peak memory is the system's own figure for the process, so this needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

QPSVM = ["-m", "qpsvm"]

# The peer has the same model and no process to start twice. It is timed on dense rows too, on
# which it is often the faster.
PEER = """
import sys, numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC
X, y, X_test, y_test = load_svmlight_files(sys.argv[1:3])
scaler = MaxAbsScaler().fit(X)
X, X_test = scaler.transform(X), scaler.transform(X_test)
if sys.argv[4] == "dense":
    X, X_test = X.toarray(), X_test.toarray()
np.savetxt(sys.argv[3], SVC().fit(X, y).predict(X_test), "%d", header="prediction", comments="")
"""

# Another process writes the files: on Linux a child's peak memory starts from its parent's.
WRITE = """
import sys, numpy as np, pandas as pd
from sklearn.datasets import dump_svmlight_file
n, rng = int(sys.argv[1]), np.random.default_rng(0)
X = rng.normal(size=(n, 10)).round(4)
y = np.where(X[:, 0] + X[:, 1] * X[:, 2] > 0, 1, -1)
if sys.argv[2].endswith(".csv"):
    frame = pd.DataFrame(X).add_prefix("x").assign(soil=rng.choice(["clay", "sand", "loam"], n))
    frame.assign(label=np.where(y > 0, "yes", "no")).to_csv(sys.argv[2], index=False)
else:
    dump_svmlight_file(X, y, sys.argv[2], zero_based=False)
"""

READ = """
import sys, pathlib
from qpsvm.cli.inputs import read_training
from qpsvm.cli.options import Columns, Layout
read_training(pathlib.Path(sys.argv[1]), "classification", Columns(), Layout())
"""


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float


def python(*arguments: object) -> Cost:
    """Run a process to its end."""
    command, began = [sys.executable, *map(str, arguments)], time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak)


def job(folder: Path, train: Path, test: Path, peers: list[str]) -> None:
    model, ours, theirs = folder / "model", folder / "ours.csv", folder / "theirs.csv"
    for _ in range(2):  # the first run may compile
        fit = python(*QPSVM, "train", train, "-o", model)
        predict = python(*QPSVM, "predict", model, test, "-o", ours)
    total = fit.seconds + predict.seconds
    print(f"qpsvm: {total:.1f} s (train {fit.seconds:.1f}), {fit.megabytes:.0f} MB")
    for form in peers:
        seconds, busy, peak = python("-c", PEER, train, test, theirs, form)
        pairs = list(zip(ours.read_text().split(), theirs.read_text().split(), strict=True))[1:]
        print(
            f"scikit-learn, {form}: {seconds:.1f} s ({busy:.1f} of processor), {peak:.0f} MB; "
            f"{seconds / total:.1f}× ours; "
            f"{sum(a != b for a, b in pairs)} of {len(pairs):,} predictions differ"
        )


def rows(folder: Path, sizes: list[int], formats: list[str]) -> None:
    print("format       rows  file MB   read s  read MB   predict s  predict MB")
    for suffix in formats:
        file, model = folder / f"data.{suffix}", folder / "model"
        python("-c", WRITE, 2_000, file)
        python(*QPSVM, "train", file, "-o", model)
        for n in sizes:
            python("-c", WRITE, n, file)
            read = python("-c", READ, file)
            predict = python(*QPSVM, "predict", model, file, "-o", folder / "out.csv")
            print(
                f"{suffix:<7}{n:>10,}{file.stat().st_size / 1e6:>9.0f}"
                f"{read.seconds:>9.1f}{read.megabytes:>9.0f}"
                f"{predict.seconds:>12.1f}{predict.megabytes:>12.0f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    one = commands.add_parser("job")
    one.add_argument("train", type=Path)
    one.add_argument("test", type=Path)
    one.add_argument("--peers", nargs="*", choices=["sparse", "dense"], default=["sparse", "dense"])
    one.set_defaults(run=job)
    many = commands.add_parser("rows")
    many.add_argument("--sizes", nargs="+", type=int, default=[1_000, 100_000, 1_000_000])
    many.add_argument("--formats", nargs="+", choices=["csv", "libsvm"], default=["csv", "libsvm"])
    many.set_defaults(run=rows)
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder:
        options.pop("run")(Path(folder), **options)


if __name__ == "__main__":
    main()
