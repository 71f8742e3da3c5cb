"""The HTML report: one file that holds its plots, runs no script and loads nothing."""

import base64
import datetime
import io
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from qpsvm.comparison import plots, tables
from qpsvm.comparison.blocks import Notes, Table, as_html, safe
from qpsvm.comparison.environment import environment

if TYPE_CHECKING:
    from qpsvm.comparison.outcomes import Comparison, Sweep

_MOST_PLOTS = 6  # along one axis of a sweep; the tables hold every case
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 52rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h3 { margin: 1.8rem 0 .4rem }
p { margin: .4rem 0 }
small { color: #555 }
table { border-collapse: collapse; width: 100%; margin: .5rem 0;
        font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; white-space: nowrap }
thead { border-bottom: 1px solid #222 }
tbody tr:nth-child(even) { background: #f3f5f7 }
img { display: block; width: 100%; margin: 1.5rem 0 }
summary { cursor: pointer; padding: .2rem 0 }
details[open] { margin-bottom: 2rem }
"""


def of_comparison(comparison: "Comparison", title: str) -> str:
    parts = [as_html([tables.summary(comparison), *tables.explanations(comparison)])]
    for table, draw in (
        (tables.answers(comparison), comparison.plot_time),
        (tables.claims(comparison), comparison.plot_accuracy),
        (tables.costs(comparison), comparison.plot_memory),
    ):
        if table.body:
            parts += [table.html(), _image(draw, plots.height_for(len(comparison)))]
    return _page(title, [*parts, as_html(tables.left_out(comparison))], comparison)


def of_sweep(sweep: "Sweep", title: str) -> str:
    figures: list[Callable[..., Any]] = [sweep.plot_profile]
    for name in sweep.axes:
        for part in sweep.along(name)[:_MOST_PLOTS] if name != "problem" else ():
            figures.append(part.plot_accuracy if name == "tol" else partial(part.plot_time, name))
    parts = [as_html(tables.overview(sweep)), *(_image(draw, plots.HEIGHT) for draw in figures)]
    parts.append("<h3>Each case</h3>")
    for case, comparison in zip(sweep.cases, sweep.comparisons, strict=True):
        name = safe(tables.case_name(case))
        parts.append(f"<details><summary>{name}</summary>{comparison._repr_html_()}</details>")
    return _page(title, parts, sweep.comparisons[0])


def _image(draw: Callable[..., Any], height: float) -> str:
    from matplotlib.figure import Figure  # not pyplot, which would want a screen and keep it

    figure = Figure((plots.WIDTH, height), layout="constrained")
    ax = draw(ax=figure.subplots())
    figure.savefig(svg := io.BytesIO(), format="svg")
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return f'<img alt="{safe(ax.get_title("left"))}" src="{source}">'


def _page(title: str, parts: list[str], first: "Comparison") -> str:
    method = [
        "Every backend is held to the same certificate, which is computed in float64 from α alone. "
        "No solver's own word counts.",
        "The clean-up solves a linear system on the free variables that a solver found. Where "
        "those are the right ones, the violation drops to rounding, whatever the tolerance.",
        "A time runs from the problem to a certified answer, over every call that this took.",
        f"The backends ran one at a time, in a separate process, with {first.threads} threads at "
        f"most and a limit of {first.time_limit:g} s each.",
        f"This report was written on {datetime.date.today()}.",
    ]
    machine = environment()
    hardware = Table("Hardware", [], list(machine["hardware"].items()), words=(0, 1))
    versions = ", ".join(" ".join(each) for each in machine["versions"].items())
    end = as_html([Notes("Method", method), hardware, Notes("Versions", [versions])])
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{safe(title)}</title><style>{_STYLE}</style></head>",
            f"<body><h1>{safe(title)}</h1>",
            *parts,
            f"{end}</body></html>\n",
        ]
    )
