"""A backend's row: what it claimed, what the certificate found, and what that cost."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from qpsvm.certificate import certify
from qpsvm.cleanup import clean
from qpsvm.comparison.trial import Failure, FirstAnswer, FirstRun, Repeat
from qpsvm.comparison.worker import Peak
from qpsvm.problem import DualProblem
from qpsvm.result import Result
from qpsvm.status import Status

PHASES = ("build", "compile", "solve", "check")
_SUCCESS = re.compile(r"(solved|optimal|converged|success)(?!.*inaccurate)", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """One backend on one problem. Whatever was not measured is NaN, None or empty."""

    backend: str
    status: str  # a result's, or the kind of failure
    reason: str = ""  # why it failed

    # The final answer, after the clean-up and any calls with a tighter tolerance.
    objective: float = math.nan  # the dual's
    gap: float = math.nan
    kkt_violation: float = math.nan
    support_vectors: int | None = None
    b: float = math.nan
    f_difference: float = math.nan  # the largest |f − f*| on the training rows
    w_difference: float = math.nan  # ‖w − w*‖ / ‖w*‖, in the kernel's feature space

    # The first call's answer.
    said: str = ""
    raw_objective: float = math.nan
    raw_violation: float = math.nan
    cleaned_violation: float = math.nan
    verdict: str = ""
    calls: int | None = None
    iterations: int | None = None

    # Seconds are medians over the runs.
    time: float = math.nan
    time_min: float = math.nan
    time_max: float = math.nan
    runs: int = 0
    build_time: float = math.nan
    compile_time: float = math.nan
    solve_time: float = math.nan
    check_time: float = math.nan
    load_time: float = math.nan  # imports, Numba and the warm-up, which `time` leaves out
    memory: float = math.nan  # bytes at the peak, beyond the problem and the libraries

    result: Result | None = field(default=None, repr=False)

    @property
    def certified(self) -> bool:
        return self.status in (Status.OPTIMAL, Status.STATIONARY)

    def record(self) -> dict[str, Any]:
        """Every field but the result."""
        return {each.name: getattr(self, each.name) for each in fields(self)[:-1]}


def as_row(label: str, problem: DualProblem, tol: float, messages: Sequence[Any]) -> Row:
    """Judge what a trial sent. It may have ended at any point."""
    last = {type(message): message for message in messages}
    found: dict[str, Any] = {}
    result = None
    if run := last.get(FirstRun):
        result = replace(run.result, problem=problem)
        repeats = [message.timings for message in messages if isinstance(message, Repeat)]
        found |= _answer(result) | _times([result.timings, *repeats])
        found |= {"load_time": run.loading, "memory": float(last[Peak].size)}
    if first := last.get(FirstAnswer):
        found |= _claim(problem, tol, first, result)
    if failure := last.get(Failure):
        found |= failure._asdict()
    return Row(label, result=result, **found)


def _answer(result: Result) -> dict[str, Any]:
    found = {"status": str(result.status), "calls": len(result.attempts)}
    if all(np.isnan(attempt.alpha).any() for attempt in result.attempts):
        return found  # the result then holds a mere feasible point, which is not the backend's
    return found | {
        "objective": result.certificate.dual_objective,
        "gap": result.certificate.gap,
        "kkt_violation": result.certificate.kkt_violation,
        "support_vectors": len(result.support),
        "b": result.b,
        "iterations": result.iterations,
    }


def _times(runs: list[dict[str, float]]) -> dict[str, Any]:
    totals = [run["total"] for run in runs]
    return {
        "time": statistics.median(totals),
        "time_min": min(totals),
        "time_max": max(totals),
        "runs": len(runs),
        **{
            f"{name}_time": statistics.median(run.get(name, 0.0) for run in runs) for name in PHASES
        },
    }


def _claim(
    problem: DualProblem, tol: float, first: FirstAnswer, result: Result | None
) -> dict[str, Any]:
    found: dict[str, Any] = {"said": first.said}
    found["verdict"] = "rejected" if _SUCCESS.match(first.said) else "falls short"
    alpha = first.alpha
    if alpha is None or alpha.shape != problem.d.shape or not np.abs(alpha).max() < 1e100:
        return found
    if result is not None and len(result.attempts) == 1:
        cleaned = result.certificate
        raw = cleaned if np.array_equal(alpha, result.alpha) else certify(problem, alpha)
    else:
        cleaned, raw = clean(problem, alpha, tol).certificate, certify(problem, alpha)
    if cleaned.holds(tol):
        found["verdict"] = "holds" if raw.holds(tol) else "needs clean-up"
    return found | {
        "raw_objective": raw.dual_objective,
        "raw_violation": raw.kkt_violation,
        "cleaned_violation": cleaned.kkt_violation,
    }


def most_accurate(rows: Sequence[Row]) -> Row | None:
    """The certified row with the least violation, against which the others are held."""
    certified = [row for row in rows if row.certified]
    return min(certified, key=lambda row: row.kkt_violation, default=None)


def with_differences(rows: Sequence[Row]) -> list[Row]:
    """Measure disagreement on f and w, which are unique where α need not be."""
    reference = most_accurate(rows)
    if reference is None or (best := reference.result) is None:
        return list(rows)
    problem, f = best.problem, best.training_values
    coef = best.recovery.scale * best.alpha
    norm = best.recovery.scale * math.sqrt(abs(best.assessment.quadratic)) or 1.0

    def measured(row: Row) -> Row:
        if row.result is None or row.support_vectors is None:
            return row
        delta_f = row.result.training_values - f
        delta_c = problem.d * (row.result.recovery.scale * row.result.alpha - coef)
        # ‖Δw‖² = ΔcᵀKΔc = ΔcᵀΔf, in which b drops out because Σ Δc = 0.
        delta_w = math.sqrt(abs(delta_c @ delta_f[problem.sample]))
        return replace(row, f_difference=float(np.abs(delta_f).max()), w_difference=delta_w / norm)

    return [measured(row) for row in rows]
