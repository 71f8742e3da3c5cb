"""What a comparison and a sweep say: their tables, and the notes that go with them."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from qpsvm.backends import name_of
from qpsvm.comparison.blocks import WIDTH, Bad, Block, Notes, Table
from qpsvm.comparison.rows import PHASES, Row, most_accurate
from qpsvm.io.cells import counted
from qpsvm.routes import choose_backend

if TYPE_CHECKING:
    from qpsvm.comparison.outcomes import Comparison, Sweep

_LONGEST_SAID = 22  # characters of a solver's own word that a table shows


def seconds(value: float) -> str:
    if math.isnan(value):
        return ""
    number, unit = (value, "s") if value >= 0.9995 else (1000 * value, "ms")
    return f"{number:.{0 if number >= 99.95 or not number else 1}f} {unit}"


def size(value: float) -> str:
    if math.isnan(value):
        return ""
    if value < 1e6:
        return "<1 MB"
    return f"{value / 1e9:.1f} GB" if value >= 1e9 else f"{value / 1e6:.0f} MB"


def setting(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def case_name(case: Mapping[str, Any]) -> str:
    parts = (
        setting(v) if name == "problem" else f"{name} = {setting(v)}" for name, v in case.items()
    )
    return ", ".join(filter(None, parts))


def _number(value: float | None, form: str) -> str:
    return "" if value is None or math.isnan(value) else format(value, form)


def _small(value: float) -> str:
    return _number(value, ".2g" if 0.01 < value < 99 else ".0e") if value else "0"


def _violation(value: float, tol: float) -> str:
    """Two digits near `tol`, where one would hide the side that the value is on."""
    if value == math.inf:
        return "infeasible"
    return f"{value:.1e}" if tol / 2 < value < 2 * tol else _small(value)


def _status(row: Row) -> str:
    return row.status if row.certified else Bad(row.status)


def summary(comparison: "Comparison") -> Notes:
    items = [f"{comparison.problem.describe()}, tol = {comparison.tol:g}"]
    ranked = sorted((row for row in comparison if row.certified), key=lambda row: row.time)
    text = f"Certified: {len(ranked)} of {len(comparison)}."
    if ranked:
        text += f" Fastest: {ranked[0].backend}, in {seconds(ranked[0].time)}."
    if len(ranked) > 1:
        best, second = ranked[:2]
        close = second.time_min <= best.time_max
        lead = "within the spread" if close else f"{second.time / best.time:.1f}× as long"
        text += f" Next: {second.backend}, {lead}."
    items.append(text)
    if rejected := [row.backend for row in comparison if row.verdict == "rejected"]:
        items.append(
            f"The certificate rejects the first claim of success of {', '.join(rejected)}."
        )
    backend, why = choose_backend(comparison.problem)
    return Notes("", [*items, f'"auto" takes {name_of(backend)}: {why}.'])


def explanations(comparison: "Comparison") -> Iterator[Notes]:
    if failed := [row for row in comparison if not row.certified]:
        yield Notes("Failures", _grouped((row.backend, _reason(row, comparison)) for row in failed))
    if comparison.diagnosis:
        yield Notes("Why this problem is hard", [str(each) for each in comparison.diagnosis])


def left_out(comparison: "Comparison") -> Iterator[Notes]:
    if comparison.left_out:
        yield Notes("Left out", _grouped(comparison.left_out.items()))


def answers(comparison: "Comparison") -> Table:
    body = [
        [
            *(row.backend, _status(row), seconds(row.time), _number(row.objective, "#.7g")),
            _violation(row.kkt_violation, comparison.tol),
            *(_number(row.support_vectors, ","), _number(row.b, "#.5g")),
            *(_small(row.f_difference), _small(row.w_difference)),
        ]
        for row in comparison
    ]
    key = "KKT is the certified violation."
    if best := most_accurate(comparison.rows):
        key += (
            " Δf is the largest difference of the decision values, and Δw the relative one of w, "
            f"from those of {best.backend}, whose violation is least."
        )
    head = ["backend", "status", "time", "objective", "KKT", "SVs", "b", "Δf", "Δw"]
    return Table("Answers", [head], body, key, words=(0, 1))


def claims(comparison: "Comparison") -> Table:
    rows, tol = [row for row in comparison if row.verdict], comparison.tol
    body = [
        [
            row.backend,
            row.said if len(row.said) <= _LONGEST_SAID else row.said[: _LONGEST_SAID - 1] + "…",
            _number(row.raw_objective, "#.7g"),
            *(_violation(row.raw_violation, tol), _violation(row.cleaned_violation, tol)),
            row.verdict if row.cleaned_violation <= tol else Bad(row.verdict),
            _number(row.calls, "d"),
        ]
        for row in rows
    ]
    head = [
        ["", "", "raw", "raw", "cleaned", "", ""],
        ["backend", "said", "objective", "KKT", "KKT", "verdict", "calls"],
    ]
    key = (
        "Raw is α as the first call returned it. The clean-up, the same for all, snaps α to its "
        "bounds and solves for the free part; solvers that never land on a bound need it. One that "
        "still misses tol is called again, with a tighter tolerance of its own."
    )
    return Table("Claims and the certificate", head, body, key, words=(0, 1, 5))


def costs(comparison: "Comparison") -> Table:
    rows = [row for row in comparison if row.runs]
    body = [
        [
            row.backend,
            *(seconds(getattr(row, f"{phase}_time")) for phase in PHASES),
            f"±{(row.time_max - row.time_min) / 2 / row.time:.0%}" if row.runs > 1 else "",
            *(str(row.runs), _number(row.iterations, ","), size(row.memory)),
        ]
        for row in rows
    ]
    head = ["backend", *PHASES, "spread", "runs", "steps", "memory"]
    key = (
        "Medians. Build makes the matrices, compile is cvxpy's modelling, check is the clean-up "
        "and the certificate. Imports and Numba's compilation are not counted. Steps are each "
        "solver's own iterations. Memory is the peak beyond the problem itself."
    )
    return Table("Costs", [head], body, key)


def _reason(row: Row, comparison: "Comparison") -> str:
    """An error's message, less what is shown elsewhere, so that equal failures can be grouped."""
    reason = row.reason
    if row.result is not None:
        reason = reason.replace(f" {row.result.backend} ", " the solver ")
    if len(row.said) <= _LONGEST_SAID:
        reason = reason.replace(f' (it said "{row.said}")', "")
    for finding in comparison.diagnosis:
        reason = reason.replace(f" {finding}", "")
    return reason or f"tol was not reached in {comparison.time_limit:g} s."


def _grouped(reasons: Iterable[tuple[str, str]]) -> list[str]:
    labels = defaultdict(list)
    for label, reason in reasons:
        labels[reason].append(label)
    return [
        reason if reason.startswith(f"{', '.join(names)} ") else f"{', '.join(names)}: {reason}"
        for reason, names in labels.items()
    ]


def overview(sweep: "Sweep") -> Iterator[Block]:
    """The ranking over all cases, then the time of each backend in each."""
    firsts = {case["problem"]: sweep.where(problem=case["problem"]) for case in sweep.cases}
    yield Notes("", [_first_case(name, part) for name, part in firsts.items()])
    ratios, body = sweep.slowdowns(), []
    for backend, own in ratios.items():
        finite = [ratio for ratio in own if ratio < math.inf]
        rows = [row for comparison in sweep for row in comparison if row.backend == backend]
        peak = max((row.memory for row in rows if row.runs), default=math.nan)
        typical = f"{statistics.geometric_mean(finite):,.1f}×" if finite else ""
        worst = f"{max(finite):,.1f}×" if finite else ""
        solved = f"{len(finite)} of {len(own)}"
        solved = solved if len(finite) == len(own) else Bad(solved)
        body.append([backend, solved, str(own.count(1.0)), typical, worst, size(peak)])
    yield Table(
        f"Over {counted(len(sweep), 'case')}",
        [["backend", "certified", "fastest in", "typical", "worst", "memory"]],
        body,
        "Typical (a geometric mean) and worst are multiples of the fastest time, over the cases "
        "that the backend certified.",
    )
    labels = [*sweep.axes, *ratios]
    columns = [
        [*(setting(case[name]) for name in sweep.axes), *(_time(each, name) for name in ratios)]
        for case, each in zip(sweep.cases, sweep.comparisons, strict=True)
    ]
    room = WIDTH - max(map(len, labels))
    across = max(1, room // (2 + max(len(cell) for column in columns for cell in column)))
    for first in range(0, len(columns), across):
        lines, head = (
            list(zip(labels, *columns[first : first + across], strict=True)),
            len(sweep.axes),
        )
        yield Table("" if first else "Time to a certified answer", lines[:head], lines[head:])
    failures: dict[str, str] = {}
    for case, comparison in zip(sweep.cases, sweep.comparisons, strict=True):
        for row in comparison:
            if not row.certified and row.backend not in failures:
                failures[row.backend] = f"{_reason(row, comparison)} ({case_name(case)})"
    if failures:
        yield Notes("Each backend's first failure", _grouped(failures.items()))


def _first_case(name: str, sweep: "Sweep") -> str:
    return f"First case{name and f' of {name}'}: {sweep.comparisons[0].problem.describe()}"


def _time(comparison: "Comparison", backend: str) -> str:
    row = next((row for row in comparison if row.backend == backend), None)
    return "" if row is None else seconds(row.time) if row.certified else Bad(row.status)
