"""The plots of a comparison and of a sweep. Each draws on the given axes, or on new ones."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm import palette
from qpsvm.comparison import tables
from qpsvm.comparison.rows import Row
from qpsvm.io.cells import printable

if TYPE_CHECKING:
    from qpsvm.comparison.outcomes import Comparison, Sweep

WIDTH, HEIGHT = 7.5, 4.2  # inches
_ROUNDING = 1e-16  # where a violation of zero is drawn, since the scale is logarithmic
_LINES = ("-", "--", "-.", ":")


def height_for(rows: int) -> float:
    return 1.3 + 0.28 * rows


def times(comparison: "Comparison", ax: Any) -> Any:
    ax = _by_backend(comparison, ax, "Time to a certified answer", "median and range of the runs")
    for y, row in enumerate(comparison):
        if row.runs:
            colour = palette.BLUE if row.certified else palette.VERMILION
            spread = [[row.time - row.time_min], [row.time_max - row.time]]
            marker = "o" if row.certified else "X"
            ax.errorbar(row.time, y, xerr=spread, color=colour, marker=marker, capsize=3)
    ax.set_xscale("log")
    _label_seconds(ax.xaxis)
    _label_rows(
        ax, [tables.seconds(row.time) if row.certified else row.status for row in comparison]
    )
    return ax


def memory(comparison: "Comparison", ax: Any) -> Any:
    ax = _by_backend(comparison, ax, "Peak memory", "MB beyond the problem itself")
    ax.barh(
        range(len(comparison)), [row.memory / 1e6 for row in comparison], 0.6, color=palette.BLUE
    )
    ax.set_xlim(0, max(1.0, ax.get_xlim()[1]))
    _label_rows(ax, [tables.size(row.memory) or row.status for row in comparison])
    return ax


def violations(comparison: "Comparison", ax: Any) -> Any:
    label = "KKT violation (an infeasible α has none, and no mark)"
    ax = _by_backend(comparison, ax, "What the certificate found", label)
    stages = {
        "first call, raw": ("raw_violation", "x", palette.VERMILION, 7),
        "first call, cleaned": ("cleaned_violation", "s", palette.GREEN, 9),
        "final": ("kkt_violation", ".", palette.BLUE, 9),
    }
    for label, (name, marker, colour, size) in stages.items():
        values = np.maximum([getattr(row, name) for row in comparison], _ROUNDING)
        look = {
            "color": colour,
            "markersize": size,
            "fillstyle": "none" if marker == "s" else "full",
        }
        ax.plot(values, range(len(values)), marker, label=label, **look)
    ax.axvline(comparison.tol, color=palette.INK, linestyle="--", linewidth=1, label="tol")
    ax.set_xscale("log")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, borderaxespad=0)
    ax.set_title(ax.get_title("left"), loc="left", pad=24)
    _label_rows(ax, [row.verdict or row.status for row in comparison])
    return ax


def time_against(sweep: "Sweep", name: str, ax: Any) -> Any:
    ax = _axes(ax, HEIGHT, _title(f"Time against {name}", sweep, name))
    values = [case[name] for case in sweep.cases]
    logarithmic = all(isinstance(value, Real) and 0 < float(value) < math.inf for value in values)
    places = values if logarithmic else list(range(len(values)))
    _series(ax, sweep, lambda i, row: (places[i], row.time), np.argsort(places).tolist())
    ax.set(xscale="log" if logarithmic else "linear", yscale="log", xlabel=_literal(name))
    ax.set_xticks(places, [_literal(tables.setting(value)) for value in values])
    ax.set_xticks([], minor=True)
    ax.set_ylabel("time (a hollow mark is not certified)")
    _label_seconds(ax.yaxis)
    return ax


def accuracy_against_time(sweep: "Sweep", ax: Any) -> Any:
    ax = _axes(ax, HEIGHT, _title("Accuracy against time", sweep, "tol"))
    tols = [comparison.tol for comparison in sweep]
    order = np.argsort(tols).tolist()
    _series(ax, sweep, lambda _, row: (row.time, max(row.kkt_violation, _ROUNDING)), order)
    ax.set(xscale="log", yscale="log", ylabel="certified KKT violation")
    ax.set_xlabel(f"time, for tol from {max(tols):g} to {min(tols):g} (hollow: not certified)")
    _label_seconds(ax.xaxis)
    return ax


def profile(sweep: "Sweep", ax: Any) -> Any:
    ax = _axes(ax, HEIGHT, "Performance profile")
    ratios = {
        name: sorted(r for r in own if r < math.inf) for name, own in sweep.slowdowns().items()
    }
    end = 2 * max((own[-1] for own in ratios.values() if own), default=1.0)
    lines = []
    for index, own in enumerate(ratios.values()):
        x = [1.0, *own, end]
        y = np.array([0, *range(1, len(own) + 1), len(own)]) / len(sweep)
        lines += ax.step(x, y, where="post", markevery=[len(own)], **_style(index))
    ax.set(xscale="log", xlim=(0.9, end), ylim=(-0.03, 1.03))
    ax.set(xlabel="time, as a multiple of the fastest", ylabel="cases certified within that time")
    _label_ticks(ax.xaxis, lambda x: f"{x:,g}×")
    ax.yaxis.set_major_formatter("{x:.0%}")
    _legend(ax, lines, list(ratios))
    return ax


def _axes(ax: Any, height: float, title: str) -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(WIDTH, height), layout="constrained")
    ax.set_title(_literal(title), loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=palette.GREY, alpha=0.25)
    ax.set_axisbelow(True)
    return ax


def _by_backend(comparison: "Comparison", ax: Any, title: str, label: str) -> Any:
    ax = _axes(ax, height_for(len(comparison)), title)
    ax.set_yticks(range(len(comparison)), [_literal(row.backend) for row in comparison])
    ax.set(ylim=(len(comparison) - 0.4, -0.6), xlabel=label)
    return ax


def _label_rows(ax: Any, texts: Sequence[str]) -> None:
    for y, text in enumerate(texts):
        ax.text(1.02, y, text, va="center", transform=ax.get_yaxis_transform())


def _series(
    ax: Any, sweep: "Sweep", point: Callable[[int, Row], tuple[Any, float]], order: list[int]
) -> None:
    """A line through each backend's certified points, and hollow marks at its others."""
    lines, backends = [], list(sweep.slowdowns())
    for index, backend in enumerate(backends):
        rows = [(i, row) for i in order for row in sweep.comparisons[i] if row.backend == backend]
        points = np.array([point(i, row) for i, row in rows], float)
        good = np.array([row.certified for _, row in rows])
        lines += ax.plot(*np.where(good[:, None], points, np.nan).T, **_style(index))
        ax.plot(*points[~good].T, **_style(index) | {"linestyle": "", "fillstyle": "none"})
    _legend(ax, lines, backends)


def _style(index: int) -> dict[str, Any]:
    return {**palette.style(index), "linestyle": _LINES[index // 3 % len(_LINES)]}


def _legend(ax: Any, lines: list[Any], labels: list[str]) -> None:
    legend = ax.legend(lines, ["."] * len(lines), loc="upper left", bbox_to_anchor=(1.01, 1))
    legend.set_frame_on(False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(_literal(label))  # `legend` itself may drop a label that starts with _


def _label_seconds(axis: Any) -> None:
    _label_ticks(axis, lambda x: f"{x:g} s" if x >= 1 else f"{1000 * x:g} ms")


def _label_ticks(axis: Any, words: Callable[[float], str]) -> None:
    """Plain numbers on a logarithmic axis: at 1, 2 and 5 where it spans few decades."""
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 200 * low else (1, 2, 5)))
    axis.set_major_formatter(lambda x, _: words(x))
    axis.set_minor_formatter(NullFormatter())


def _title(title: str, sweep: "Sweep", varied: str) -> str:
    held = tables.case_name({name: v for name, v in sweep.cases[0].items() if name != varied})
    return f"{title} ({held})" if held else title


def _literal(text: str) -> str:
    """Matplotlib would read what lies between dollar signs as a formula."""
    return printable(text).replace("$", r"\$")
