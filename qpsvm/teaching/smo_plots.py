"""Pictures of SMO at work: one step, the whole run, and the two together as a film."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from qpsvm import palette
from qpsvm.arrays import as_number, dense
from qpsvm.errors import InputError
from qpsvm.problem import DualProblem
from qpsvm.teaching.plots import add_legend, axes, plot_boundary, plot_tube, write_number
from qpsvm.teaching.stepper import SMOStepper, Step

_FAR = 6.0  # a wall or an optimum more than this many times the step's scale away is left out
_FLOOR = 1e-3  # of `tol`: the foot of the logarithmic axis
_MOST_MARKERS = 40  # more would hide their line
_LEVELS: dict[str, Any] = {"colors": palette.GREY, "linewidths": 0.6, "linestyles": "-"}


def plot_step(step: Step, ax: Axes | None = None, *, legend: bool = True) -> Axes:
    """The pair's box, the segment that the equality leaves of it, and the move along that.

    The grey curves are levels of the dual objective, with every other α held.
    """
    if not isinstance(step, Step):
        raise InputError(f"plot_step takes one of a stepper's steps, not {type(step).__name__}.")
    ax, problem, pair = axes(ax), step.stepper.problem, [step.i, step.j]
    before, after = np.array(step.before), np.array(step.after)
    direction = problem.d[pair] * (1, -1)
    lb, ub = problem.lb[pair], problem.ub[pair]

    # The view holds the move, and as much of the box and the unclipped optimum as is near it.
    near = _FAR * (np.abs([before, after]).max() or 1.0)
    top = before + min(step.unclipped, near) * direction
    seen = np.array([before, after, top, np.maximum(lb, -near), np.minimum(ub, near)])
    half = 0.6 * np.ptp(seen, axis=0).max()
    middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
    low, high = middle - half, middle + half

    corner, opposite = np.maximum(lb, low - half), np.minimum(ub, high + half)
    box: dict[str, Any] = {
        "facecolor": (palette.GREY, 0.1),
        "edgecolor": palette.INK,
        "label": "box",
    }
    ax.add_patch(Rectangle(tuple(corner), *(opposite - corner), **box))
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 60).T), axis=-1)
    move = (grid - before) * problem.d[pair]
    gain = move @ step.v - np.einsum("...i,ij,...j", move, step.hessian, move) / 2
    if np.ptp(gain):
        levels = np.quantile(gain, np.linspace(0.1, 0.95, 7))
        reached = step.gain / problem.model.objective_scale
        levels[np.abs(levels - reached).argmin()] = reached  # one curve passes through the end
        ax.contour(*grid.T.swapaxes(1, 2), gain, np.unique(levels), **_LEVELS)
    ax.axline(tuple(before), slope=direction.prod(), color=palette.BLUE, lw=0.9, ls=":")
    ends = before + np.outer(np.clip(step.segment, -4 * half, 4 * half), direction)
    ax.plot(*ends.T, color=palette.SKY, lw=5, solid_capstyle="butt", label="segment")
    ax.plot(*before, "o", color=palette.INK, mfc="white", ms=8, label="before")
    ax.plot(*after, "o", color=palette.VERMILION, ms=8, label="after")
    if step.clipped and step.unclipped <= near:
        ax.plot(*top, "X", color=palette.INK, ms=8, label="unclipped optimum")
    arrow = {"arrowstyle": "-|>", "color": palette.VERMILION, "lw": 3, "shrinkA": 4, "shrinkB": 4}
    ax.annotate("", tuple(after), tuple(before), arrowprops=arrow)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set(xlabel=rf"$\alpha_{{{step.i}}}$", ylabel=rf"$\alpha_{{{step.j}}}$")
    ax.set_title(f"step {step.number}" + ", clipped" * step.clipped)
    if legend:
        add_legend(ax)
    return ax


def plot_convergence(
    stepper: SMOStepper, ax: Axes | None = None, *, objectives: bool = False
) -> Axes:
    """The duality gap and the KKT violation at each step, or else the two `objectives`."""
    if not isinstance(stepper, SMOStepper):
        raise InputError(f"plot_convergence takes an SMOStepper, not {type(stepper).__name__}.")
    ax = axes(ax)
    history = [stepper.result_after(0).certificate, *(step.certificate for step in stepper.steps)]
    series = {"gap": "duality gap", "kkt_violation": "KKT violation"}
    if objectives:
        series = {"dual_objective": "dual objective", "primal_objective": "primal objective"}
    for k, (name, label) in enumerate(series.items()):
        values = [getattr(certificate, name) for certificate in history]
        if not objectives:  # the last step can be exact, and zero has no logarithm
            values = list(np.maximum(values, _FLOOR * stepper.tol))
        every = 1 + len(history) // _MOST_MARKERS
        ax.plot(values, label=label, ms=4, lw=1.2, markevery=every, **palette.style(k))
    if not objectives:
        ax.axhline(stepper.tol, color=palette.GREY, ls="--", lw=0.9, label="tol")
        ax.set_yscale("log")
    ax.set_xlabel("step")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, loc="best" if objectives else "lower left")
    return ax


class _Film(FuncAnimation):
    """An animation that plays by itself in a notebook, and may go unplayed without a warning."""

    def _repr_html_(self) -> str:
        return self.to_jshtml()

    def __del__(self) -> None:
        pass


def animate_smo(
    smo: SMOStepper | DualProblem, frames: int = 30, seconds_per_frame: float = 0.8
) -> FuncAnimation:
    """The model beside the step in its box. It plays in a notebook; or `.save("smo.gif")`.

    A problem, or a stepper that has not moved, is run to its end first. Of a run with more steps
    than `frames`, the first ones are all shown and the later ones ever more sparsely.
    """
    stepper = smo if isinstance(smo, SMOStepper) else SMOStepper(smo)
    frames = int(as_number(frames, "frames", least=2))
    interval = 1000 * as_number(seconds_per_frame, "seconds_per_frame", above=0)
    problem = stepper.problem
    plot = plot_tube if problem.model.task == "regression" else plot_boundary
    figure, (left, right) = plt.subplots(1, 2, figsize=(8.4, 4), width_ratios=(3, 2), dpi=80)
    plt.close(figure)  # or a notebook would show a still beside the film
    plot(stepper.result, left)  # refuses what cannot be drawn, before any work
    if not (steps := stepper.steps or stepper.run().steps):
        raise InputError("There is nothing to animate: the starting point is optimal already.")
    X = dense(problem.X)
    if X.shape[1] == 1:
        heights = {"regression": problem.model.y, "classification": problem.d}
        X = np.column_stack([X, heights.get(problem.model.task, np.zeros(len(X)))])

    def draw(step: Step) -> list[Any]:
        left.clear()
        right.clear()
        plot(step.result, left, legend=False)
        rows = problem.sample[[step.i, step.j]]
        left.scatter(*X[rows].T, s=330, color=palette.ORANGE, alpha=0.6, linewidths=0, zorder=2)
        for row, variable in zip(rows, (step.i, step.j), strict=True):
            write_number(left, variable, X[row])
        found = step.certificate
        left.set_title(f"dual objective {found.dual_objective:.4g}, gap {found.gap:.2g}")
        plot_step(step, right, legend=False)
        return []

    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.14, top=0.9, wspace=0.3)
    count = min(frames, len(steps))
    skipped = np.geomspace(1, len(steps) - count + 1, count).round().astype(int) - 1
    return _Film(figure, draw, [steps[k] for k in np.arange(count) + skipped], interval=interval)
