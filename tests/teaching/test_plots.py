import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose
from PIL import Image

import qpsvm

LINE = np.linspace(0, 6, 30)[:, None]
WAVE = np.sin(LINE[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 30)


def drawn(ax, label):
    (artist,) = (each for each in ax.get_children() if each.get_label() == label)
    return artist


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_boundary_is_where_f_says(blobs, kernel):
    X, y = blobs
    result = qpsvm.solve(qpsvm.svc_problem(X, y, kernel), tol=1e-8)
    own = plt.subplots()[1]
    assert qpsvm.plot_boundary(result, own) is own
    assert len(plt.get_fignums()) == 1
    lines = [each for each in own.collections if isinstance(each, ContourSet) and not each.filled]
    assert [each.levels[0] for each in lines] == [0, -1, 1]
    for line in lines:
        f = result.decision_function(line.get_paths()[0].vertices)
        assert_allclose(f, line.levels[0], atol=2e-3)
    assert_allclose(drawn(own, "support vector").get_offsets(), X[result.free_support])
    starts, ends = np.swapaxes(drawn(own, "slack").get_segments(), 0, 1)
    assert_allclose(starts, X[result.bound_support])
    assert_allclose(result.decision_function(ends), y[result.bound_support], atol=2e-3)


def test_labels_stay_text(blobs):
    X, y = blobs
    result = qpsvm.solve(qpsvm.svc_problem(X, np.where(y > 0, r"$\nonsense$", "_hidden")))
    ax = qpsvm.plot_boundary(result)
    ax.figure.canvas.draw()  # as a formula, the label would not parse
    texts = {text.get_text() for text in ax.get_legend().get_texts()}
    assert {r"class $\nonsense$", "class _hidden"} <= texts


def test_slacks_end_on_the_tube():
    result = qpsvm.solve(qpsvm.svr_problem(LINE, WAVE, "rbf", epsilon=0.15), tol=1e-8)
    starts, ends = np.swapaxes(drawn(qpsvm.plot_tube(result), "slack").get_segments(), 0, 1)
    assert_allclose(np.abs(ends[:, 1] - result.predict(ends[:, :1])), 0.15)
    assert_allclose(np.abs(starts - ends)[:, 1], result.slack[result.bound_support])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "problem",
    [
        qpsvm.svc_problem([[0], [1], [3]], [0, 0, 1]),
        qpsvm.svc_problem([[0, 1], [2, 1]], [0, 1], C=math.inf),
        qpsvm.svc_problem([[1, 1], [1, 1]], [0, 1]),
        qpsvm.svc_problem([[0, 0], [1e4, 1], [2e4, 0]], [0, 1, 1]),
        qpsvm.ls_svm_problem([[0, 0], [1, 1], [3, 0]], [0, 0, 1]),
        qpsvm.svdd_problem(np.column_stack([LINE, WAVE]), nu=0.2),
        qpsvm.one_class_problem(LINE, "rbf"),
    ],
    ids=repr,
)
def test_odd_problems_are_drawn_in_view(problem):
    stepper = qpsvm.SMOStepper(problem).run()
    ax = qpsvm.plot_boundary(stepper.result, numbers=True)
    assert ax.get_xlim()[0] < problem.X[:, 0].min() <= problem.X[:, 0].max() < ax.get_xlim()[1]
    for other in (ax, qpsvm.plot_step(stepper.steps[0]), qpsvm.plot_convergence(stepper)):
        other.figure.canvas.draw()


def test_the_step_in_its_box():
    step = qpsvm.SMOStepper(qpsvm.svc_problem([[0], [2]], [-1, 1], C=0.25)).step()
    ax = qpsvm.plot_step(step)
    assert_allclose(drawn(ax, "segment").get_xydata(), [[0, 0], [0.25, 0.25]])
    assert_allclose(drawn(ax, "after").get_xydata(), [[0.25, 0.25]])
    assert_allclose(drawn(ax, "unclipped optimum").get_xydata(), [[0.5, 0.5]])


def test_level_curves_are_the_duals(blobs):
    problem = qpsvm.svc_problem(blobs[0] + 1, blobs[1])
    stepper = qpsvm.SMOStepper(problem).run(5)
    step, P = stepper.steps[-1], problem.P
    (curves,) = qpsvm.plot_step(step).collections
    for path in curves.get_paths():
        alphas = np.tile(step.result.alpha, (len(path.vertices), 1))
        alphas[:, [step.i, step.j]] = path.vertices
        dual = alphas.sum(axis=1) - ((alphas @ P) * alphas).sum(axis=1) / 2
        assert np.ptp(dual) < 0.01 * np.ptp(curves.levels)


def test_convergence(blobs):
    stepper = qpsvm.SMOStepper(qpsvm.svc_problem(*blobs)).run()
    ax = qpsvm.plot_convergence(stepper, objectives=True)
    primal, dual = (drawn(ax, f"{side} objective").get_ydata() for side in ("primal", "dual"))
    assert (primal[0], dual[0], len(dual)) == (100, 0, len(stepper.steps) + 1)
    assert drawn(qpsvm.plot_convergence(stepper), "KKT violation").get_ydata()[-1] <= 1e-3


def test_the_path_of_two_points():
    Cs = np.array([2, 0.1, 0.4])  # α = min(C, ½) and w = 2α
    results = qpsvm.solve_path(qpsvm.svc_problem([[0], [2]], [-1, 1]), Cs, tol=1e-9)
    left, right = qpsvm.plot_path(results)
    assert_allclose(drawn(left, "$d = +1$").get_segments()[0], [[0.1, 0.1], [0.4, 0.4], [2, 0.5]])
    assert_allclose(right.lines[0].get_ydata(), [10, 2.5, 2])


def test_the_film(blobs, tmp_path):
    film = qpsvm.animate_smo(qpsvm.svc_problem(*blobs), frames=4)
    numbers = [step.number for step in film.new_frame_seq()]
    assert numbers == sorted(set(numbers))
    assert numbers[0] == 1
    assert list(film.new_frame_seq())[-1].result.status == "optimal"
    film.save(tmp_path / "smo.gif", writer="pillow")
    with Image.open(tmp_path / "smo.gif") as image:
        assert image.n_frames == 4
    assert not plt.get_fignums()
    regression = qpsvm.animate_smo(qpsvm.svr_problem(LINE, WAVE, "rbf"), frames=2)
    assert regression._repr_html_().count("data:image/png") == 2


def test_what_cannot_be_drawn_is_refused(blobs):
    X, y = blobs
    cases = [
        (qpsvm.plot_boundary, qpsvm.svc_problem(np.tile(X, 2), y), "has 4"),
        (qpsvm.plot_boundary, qpsvm.svc_problem(X @ X.T, y, "precomputed"), "precomputed"),
        (qpsvm.plot_boundary, qpsvm.svr_problem(LINE, WAVE), "plot_tube"),
        (qpsvm.plot_tube, qpsvm.svc_problem(X[:, :1], y), "plot_boundary"),
        (qpsvm.plot_path, qpsvm.svc_problem(X, y), "list of results"),
    ]
    for plot, problem, words in cases:
        with pytest.raises(qpsvm.InputError, match=words):
            plot(qpsvm.solve(problem))
    assert not plt.get_fignums()
