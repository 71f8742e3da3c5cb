"""Time qpsvm's estimators beside scikit-learn, scikit-learn-intelex and LIBLINEAR.

python benchmarks/peers.py                  # the data folder's workloads, or generated data
python benchmarks/peers.py --data FOLDER a9a magic04
python benchmarks/peers.py --generated
"""

import argparse
import math
import statistics
from pathlib import Path

import contenders
import judge
from cases import DATA, GENERATED, workloads

CAP = 20  # in the mean no ratio counts for more, so a peer this far behind is stopped
_LEAST_PATIENCE = 1.0  # seconds that any peer gets, since a first run can be slow


def race(case):
    """Our time, and the fastest peer's that counts with its name; None for one that is too slow."""
    X, y, _ = case.load()
    seconds, fit = contenders.run(case, contenders.ours(case), None)
    ours = judge.merit(case, X, y, fit)
    if not (judge.is_close(case, fit, ours, ours) and judge.is_certified(case, X, y, fit)):
        raise SystemExit(f"{case.name}: qpsvm's answer does not count ({fit.status}, {ours}).")
    best, winner = CAP * seconds, None
    for ladder in contenders.peers(case):
        for peer in ladder:
            outcome = contenders.run(case, peer, max(1.2 * best, _LEAST_PATIENCE))
            if outcome is None or (winner and outcome[0] > best):
                break
            if judge.is_close(case, outcome[1], judge.merit(case, X, y, outcome[1]), ours):
                best, winner = outcome[0], peer
                break
    return seconds, best, winner


def show(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the cases to run; by default all")
    parser.add_argument("--data", type=Path, help="a folder with workloads.json and its files")
    parser.add_argument("--generated", action="store_true", help="use generated data")
    options = parser.parse_args()
    real = options.data or (not options.generated and (DATA / "workloads.json").exists())
    cases = workloads(options.data or DATA) if real else GENERATED
    if unknown := set(options.names) - {case.name for case in cases}:
        parser.error(f"no case {unknown.pop()!r} among {', '.join(case.name for case in cases)}")

    print("| Case | qpsvm | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|", flush=True)
    ratios = []
    for case in cases:
        if options.names and case.name not in options.names:
            continue
        seconds, best, winner = race(case)
        ratios.append(best / seconds)
        over, label = ("", winner.label) if winner else ("> ", "none in time")
        row = case.name, show(seconds), label, over + show(best), f"{over}{ratios[-1]:.1f}×"
        print("|", " | ".join(row), "|", flush=True)
    mean = math.exp(statistics.fmean(math.log(min(ratio, CAP)) for ratio in ratios))
    print(f"\nGeometric mean {mean:.1f}× (no ratio counted above {CAP}); least {min(ratios):.1f}×.")


if __name__ == "__main__":
    main()
