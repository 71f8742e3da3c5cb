import math

import numpy as np
import pytest
from matplotlib.figure import Figure

import qpsvm
from qpsvm import Comparison, Sweep, svc_problem, sweep
from qpsvm.comparison.rows import Row


def test_the_grid_reaches_the_problems_and_the_frame():
    def build(n, C):  # n points at ±1: w = min(1, nC), so the objective is w − w²/2
        y = np.tile([-1, 1], n // 2)
        return svc_problem(y[:, None], y, C=C)

    class Small:
        def solve(self, problem, *arguments):
            if problem.n_samples == 4:
                raise MemoryError
            return qpsvm.SMO().solve(problem, *arguments)

    found = sweep(
        build, ["smo", Small()], [1e-2, 1e-6], repeats=1, n=np.array([6, 2, 4]), C=[0.1, 9]
    )
    frame = found.to_frame()
    assert (len(found), found.axes) == (12, ["n", "C", "tol"])
    smo = frame[frame.backend == "smo"]
    w = np.minimum(1, smo.n * smo.C)
    assert smo.objective.tolist() == pytest.approx((w - w * w / 2).tolist())
    assert [each.tol for each in found.where(n=2, C=9)] == [1e-2, 1e-6]
    small = frame[frame.backend == "Small"].groupby("n").status.agg(set)
    assert small.to_dict() == {2: {"optimal"}, 4: {"out_of_memory"}, 6: {"skipped"}}
    assert found.to_dict()["cases"][0]["case"] == {"problem": "", "n": 2, "C": 0.1, "tol": 0.01}
    assert max(map(len, str(found).splitlines())) <= 90


@pytest.fixture
def timed(blobs):
    """A takes 1, 4 and 8 s; B takes 2 and 1 s, and then fails."""
    times = {100: (1.0, 2.0), 200: (4.0, 1.0), 400: (8.0, math.nan)}

    def row(name, time):
        status = "crashed" if math.isnan(time) else "optimal"
        return Row(name, status, time=time, kkt_violation=1e-4)

    return Sweep(
        tuple({"problem": "", "n": n, "tol": 1e-3} for n in times),
        tuple(
            Comparison(svc_problem(*blobs), 1e-3, 30, 1, tuple(map(row, "AB", own)), {})
            for own in times.values()
        ),
    )


def test_ranking_and_profile(timed):
    assert timed.slowdowns() == {"A": [1, 4, 1], "B": [2, 1, math.inf]}
    assert "A 3 of 3 2 1.6× 4.0×" in " ".join(str(timed).split())  # ∛4 = 1.6
    a, b = timed.plot_profile(Figure().subplots()).lines
    assert a.get_xydata()[1:4] == pytest.approx(np.array([[1, 1 / 3], [1, 2 / 3], [4, 1]]))
    assert b.get_ydata()[-1] == pytest.approx(2 / 3)


def test_time_and_accuracy_plots(timed):
    ax = timed.plot_time("n", Figure().subplots())
    assert ax.lines[0].get_xydata().tolist() == [[100, 1], [200, 4], [400, 8]]
    ax = timed.where(n=200).plot_accuracy(Figure().subplots())
    assert ax.lines[0].get_xydata().tolist() == [[4, 1e-4]]
    with pytest.raises(qpsvm.InputError, match="over n, not C"):
        timed.plot_time("C")
    with pytest.raises(qpsvm.InputError, match="no case with n = 5"):
        timed.where(n=5)


def test_bad_sweeps_fail_before_any_solve(blobs):
    def build(C):
        return svc_problem(*blobs, C=C)

    for problems, grid, message in [
        (build(1), {"C": [1, 2]}, "lambda C"),
        (build, {"C": []}, "no values"),
        (build, {"C": [1, -1]}, "C must be greater"),
        (build, {"status": [1]}, "name of a column"),
        (build, {"C": [1], "gamma": [1]}, "gamma"),
        ([], {}, "no problem"),
    ]:
        with pytest.raises(qpsvm.InputError, match=message):
            sweep(problems, "smo", **grid)
