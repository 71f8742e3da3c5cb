"""Pictures of a model. Each function draws on the axes that it is given, and returns them."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from scipy.spatial import KDTree

from qpsvm import palette
from qpsvm.arrays import Floats, dense
from qpsvm.errors import InputError
from qpsvm.kernels import Linear, Precomputed
from qpsvm.result import Result

_GRID = 200  # values of f along each side: curves look smooth, and an animation stays quick
_BORDER = 0.12  # the view's room around the data, as a share of its extent
_ROOMY = 150  # up to this many points keep the full size of marker
_TRUE_SHAPE = 3.0  # up to this ratio of extents, both axes have one scale, so angles are true
_TINT = 0.09  # the opacity of a class's side
_FLOOR = 0.3  # of the first C: an α that falls to zero leaves its logarithmic axis here
_MARGIN: dict[str, Any] = {"color": palette.INK, "linewidth": 0.9, "linestyle": "--"}
_BOUNDARY: dict[str, Any] = {"color": palette.INK, "linewidth": 1.6, "linestyle": "-"}


def plot_boundary(
    result: Any, ax: Axes | None = None, *, numbers: bool = False, legend: bool = True
) -> Axes:
    """The points, f = 0, the margins f = ±1, the support vectors and the slacks.

    It takes a classifier or an outlier model on two features, or on one, where f is drawn against
    x. A slack is a line from a point to its own margin. `numbers` writes each point's row by it.
    """
    result, X = _drawable(result, (1, 2))
    task = result.problem.model.task
    if task == "regression":
        raise InputError("A regression has no boundary. Use plot_tube.")
    ax, d = axes(ax), result.problem.d
    levels = [-1.0, 1.0] if task == "classification" else []
    if X.shape[1] == 1:
        X = np.column_stack([X, d if levels else result.training_values])
        _curve(ax, result)
        ax.axhline(0, color=palette.GREY, linewidth=0.9)
        for level in levels:
            ax.axhline(level, **_MARGIN)
        ends = np.column_stack([X[:, 0], result.training_values])
        ax.set(xlabel="$x$", ylabel="$f(x)$")
    else:
        ends = _field(ax, result, X, levels)
        ax.set(xlabel="$x^{(1)}$", ylabel="$x^{(2)}$")
    if levels:
        ax.plot([], [], label="$f = ±1$", **_MARGIN)
        labels = result.problem.model.classes.tolist()
        groups = {f"class {label}": d == sign for label, sign in zip(labels, levels, strict=True)}
    else:
        groups = {"inside": result.training_values >= 0, "outlier": result.training_values < 0}
    _points(ax, result, X, groups, numbers)
    if levels:
        _slacks(ax, result, X, ends)
    if legend:
        add_legend(ax)
    return ax


def plot_tube(
    result: Any, ax: Axes | None = None, *, numbers: bool = False, legend: bool = True
) -> Axes:
    """A regression on one feature: f, the tube f ± ε, the support vectors and the slacks."""
    result, X = _drawable(result, (1,))
    y = result.problem.model.y
    if result.problem.model.task != "regression" or y is None:
        raise InputError("plot_tube draws a regression. Use plot_boundary.")
    ax, epsilon = axes(ax), result.recovery.epsilon or 0.0
    x, f = _curve(ax, result)
    if epsilon:
        tint = to_rgba(palette.BLUE, 2 * _TINT)
        ax.fill_between(x, f - epsilon, f + epsilon, color=tint, linewidth=0, label="$f ± ε$")
        ax.plot(x, f - epsilon, x, f + epsilon, **_MARGIN)
    fitted, points = result.training_values, np.column_stack([X, y])
    _slacks(
        ax, result, points, np.column_stack([X, np.clip(y, fitted - epsilon, fitted + epsilon)])
    )
    _points(ax, result, points, {"data": np.ones(len(y), bool)}, numbers)
    if legend:
        add_legend(ax)
    ax.set(xlabel="$x$", ylabel="$y$")
    return ax


def plot_path(results: Sequence[Result], ax: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """Each α, and the margin, along C, on a pair of axes. `results` come from `solve_path`."""
    results = list(results) if np.iterable(results) else []
    if not results or not all(isinstance(each, Result) for each in results):
        raise InputError("plot_path takes a list of results, such as solve_path(problem, Cs).")
    Cs = np.array([each.problem.model.parameters.get("C", np.nan) for each in results])
    if not np.isfinite(Cs).all() or len({len(each.alpha) for each in results}) > 1:
        raise InputError("plot_path needs results on the same data, each with a finite C.")
    if ax is None:
        ax = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")[1]
    if not np.iterable(ax) or len(ax) != 2:
        raise InputError("plot_path draws on two axes: pass a pair.")
    results, Cs = [results[k] for k in np.argsort(Cs)], np.sort(Cs)
    (left, right), problem = ax, results[0].problem
    alphas = np.abs([each.alpha for each in results])  # LS-SVM's have signs
    floor = _FLOOR * min(Cs[0], alphas[0].max() or 1.0)
    for sign, colour, dashes in ((-1, palette.BLUE, "-"), (1, palette.VERMILION, "--")):
        used = np.maximum(alphas[:, (problem.d == sign) & alphas.any(axis=0)], floor / 10)
        lines = [np.column_stack([Cs, column]) for column in used.T]
        label = f"$d = {sign:+}$"
        left.add_collection(LineCollection(lines, color=colour, ls=dashes, lw=1.2, label=label))
    left.plot(Cs, Cs, color=palette.GREY, linewidth=5, alpha=0.3, label=r"$\alpha = C$")
    left.set(xscale="log", yscale="log", xlabel="$C$", ylabel=r"$\alpha_i$")
    left.set_ylim(floor, 3 * max(alphas.max(), Cs[0]))
    left.legend(frameon=False, loc="upper left")
    right.plot(Cs, [each.margin for each in results], color=palette.INK, marker=".")
    right.set(xscale="log", xlabel="$C$", ylabel=r"margin $2\,/\,\Vert w \Vert$")
    right.set_ylim(bottom=0)
    return ax


def axes(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    return plt.subplots(figsize=(6, 4.4), layout="constrained")[1] if ax is None else ax


def add_legend(ax: Axes) -> None:
    """A legend of two rows under the axes, where it covers nothing."""
    legend = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4,
        ncols=(len(ax.get_legend_handles_labels()[1]) + 1) // 2,
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
        handletextpad=0.5,
    )
    for text in legend.get_texts():
        text.set_parse_math(not text.get_text().startswith("class "))  # a label is not a formula


def write_number(ax: Axes, number: int, point: Any) -> None:
    """A number beside a point, on a ground that keeps lines from striking it out."""
    ground = {"boxstyle": "round,pad=0.1", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
    ax.annotate(str(number), point, (7, 7), textcoords="offset points", size="small", bbox=ground)


def _drawable(result: Any, widths: tuple[int, ...]) -> tuple[Result, Floats]:
    result = getattr(result, "as_dual", result)
    if not isinstance(result, Result):
        raise InputError(
            "A plot takes a result, such as solve(svc_problem(X, y)), which holds the points and "
            f"their α; not {type(result).__name__}."
        )
    if isinstance(result.problem.kernel, Precomputed):
        raise InputError("A precomputed kernel has no points to draw.")
    if (width := result.problem.X.shape[1]) not in widths:
        allowed = "one feature" if widths == (1,) else "one or two features"
        raise InputError(f"This plot needs {allowed}, and the problem has {width}.")
    return result, dense(result.problem.X)


def _view(X: Floats) -> tuple[Floats, Floats]:
    """The corners of the view."""
    extent = np.ptp(X, axis=0)
    extent[extent == 0] = extent.max() or 1.0
    border = _BORDER * (extent.max() if _true_shape(extent) else extent)
    middle = (X.min(axis=0) + X.max(axis=0)) / 2
    return middle - extent / 2 - border, middle + extent / 2 + border


def _true_shape(extent: Floats) -> bool:
    return extent.max() <= _TRUE_SHAPE * extent.min()


def _curve(ax: Axes, result: Result) -> tuple[Floats, Floats]:
    x = np.linspace(*_view(dense(result.problem.X)), 2 * _GRID)
    f = result.decision_function(x)
    ax.plot(x, f, label="$f$", **_BOUNDARY)
    ax.margins(x=0)
    return x[:, 0], f


def _field(ax: Axes, result: Result, X: Floats, levels: list[float]) -> Floats:
    """Draw f over the plane. Returns the point of its own margin that is nearest to each row."""
    low, high = _view(X)
    grid = np.meshgrid(*np.linspace(low, high, _GRID).T)
    f = result.decision_function(np.reshape(grid, (2, -1)).T).reshape(_GRID, _GRID)
    if reach := np.abs(f).max():
        sides = (palette.BLUE, palette.VERMILION) if levels else (palette.VERMILION, palette.BLUE)
        strengths = (2 * _TINT, _TINT) if levels else (_TINT / 2, 2 * _TINT)
        tints = [to_rgba(sides[k // 2], strengths[k in (1, 2)]) for k in range(4)]
        if levels:
            ax.contourf(*grid, f, [-reach - 2, -1, 0, 1, reach + 2], colors=tints)
        else:
            ax.contourf(*grid, f, [-2 * reach, 0, 2 * reach], colors=tints[::2])
    ends = X.copy()
    for level in [0.0, *levels]:
        if not f.min() < level < f.max():
            continue
        style = {name + "s": value for name, value in (_MARGIN if level else _BOUNDARY).items()}
        line: Any = ax.contour(*grid, f, [level], **style).get_paths()[0].vertices
        own = result.problem.d == level
        ends[own] = line[KDTree(line).query(X[own])[1]]
    if type(result.problem.kernel) is Linear and (squared := result.w @ result.w):
        ends = X + np.outer(result.problem.d * result.slack, result.w) / squared
    ax.plot([], [], label="$f = 0$", **_BOUNDARY)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set_aspect("equal" if _true_shape(high - low) else "auto")
    return ends


def _slacks(ax: Axes, result: Result, starts: Floats, ends: Floats) -> None:
    rows = np.abs(result.slack) > result.tol * result.assessment.unit * result.recovery.scale
    if (rows := rows & (starts != ends).any(axis=1)).any():
        lines = list(np.stack([starts[rows], ends[rows]], axis=1))
        slacks = LineCollection(lines, colors=palette.GREY, linewidths=1.0, label="slack")
        ax.add_collection(slacks, autolim=False)


def _points(ax: Axes, result: Result, X: Floats, groups: dict[str, Any], numbers: bool) -> None:
    size = 24 * min(1.0, (_ROOMY / len(X)) ** 0.5)
    for k, (label, rows) in enumerate(groups.items()):
        ax.scatter(
            X[rows, 0], X[rows, 1], size, linewidths=0, zorder=3, label=label, **palette.style(k)
        )
    rings: dict[str, Any] = {
        "facecolors": "none",
        "edgecolors": palette.INK,
        "s": 5 * size,
        "zorder": 4,
    }
    if len(result.support) < len(X) or not result.problem.diagonal.any():  # LS-SVM: all would be
        if len(free := result.free_support):
            ax.scatter(*X[free].T, linewidths=1.3, label="support vector", **rings)
        if len(bound := result.bound_support):
            label = "at its bound" if len(free) else "support vector at its bound"
            ax.scatter(*X[bound].T, linewidths=0.9, linestyles=":", label=label, **rings)
    for row, point in enumerate(X if numbers else ()):
        write_number(ax, row, point)
