"""Dual coordinate descent on an explicit w (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).

One variable cannot move by itself and keep its equality, so the equalities are met by the method
of multipliers: with e = Ec − totals, a sweep adds bᵀe + ρ‖e‖²/2 to the objective, and b then
grows by ρe. So b is not penalised, as it would be if it were one more feature.
"""

import math
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.newton.loops import survey
from qpsvm.backends.newton.rows import SparseRows
from qpsvm.backends.newton.run import Run
from qpsvm.compiled import jit
from qpsvm.kernels.simd import prefetch
from qpsvm.parallel import checkpoint
from qpsvm.problem import Signed

_PENALTY = 0.05  # ρ over the mean ‖x‖²: with more, every step is shortened; with less, b lags
_OVERSHOOT = 1.3  # over-relaxation, which saves a third of the sweeps on correlated rows
_SHRINK = 0.3  # a variable is set aside once a bound holds it by this share of the worst violation
# All variables are surveyed when the violation has fallen to a share of the last survey's, or after
# so many sweeps. Those held by less than a share of the worst violation then come back.
_SURVEY_AT, _SURVEY_EVERY, _RETURN = 0.3, 32, 0.2
_MOST_SWEEPS = 2000  # about the cost of a finish by conjugate gradients
_SWEEP_OVERHEAD = 5e3  # Python's time for a sweep, in nonzeros
# If under a share of the variables have over a share of the worst violation, they get half a sweep
# to themselves.
_FEW, _SLOW = 1 / 16, 0.2
_CALL = 2e7  # nonzeros in one call of compiled code: some 50 ms, so that Ctrl-C is answered
_REPORT_EVERY = 16  # sweeps; a report costs a pass over all variables


def descend(run: Run, coef: Floats, most_visits: float) -> None:
    """Sweep until the run is done, or has visited so many rows. Changes `coef`."""
    state, model = _State(run, coef), run.problem.model
    order = np.flatnonzero(run.signed.lower < run.signed.upper)
    worst = surveyed = math.inf
    for sweep in range(_MOST_SWEEPS):
        if state.visits > most_visits or not run.may_step():
            break
        _shuffle(order, sweep)
        violations = state.sweep(order, _SHRINK * worst)
        order, worst = order[: len(violations)], float(violations.max(initial=0.0))
        # Rows that are nearly equal pass α between them in tiny steps, long after the rest settle.
        slow = order[violations > _SLOW * worst]
        if 0 < len(slow) < _FEW * len(order):
            state.sweep(np.tile(slow, len(order) // 2 // len(slow)), math.inf)
        worst = max(worst, state.rho * float(np.abs(state.e).max()))
        state.b += state.rho * state.e

        reports = run.progress and sweep % _REPORT_EVERY == 0
        quadratic = state.w.dot(state.w) if reports or model.unit_can_vanish else 0.0
        half_unit = abs(model.unit(state.b, quadratic)) / 2 or 1.0
        if reports:
            run.report(coef, quadratic, worst / half_unit)
        if worst <= max(run.aim * half_unit, _SURVEY_AT * surveyed) or sweep % _SURVEY_EVERY == 0:
            surveyed, nearness = state.survey()
            order = np.flatnonzero(nearness >= -_RETURN * surveyed)
            if max(surveyed, worst) <= run.aim * half_unit:
                run.offer(coef)
                if run.done:
                    return
            worst = max(worst, surveyed)
    run.offer(coef)


class _State:
    """c, with its w, its residuals e and their multipliers b."""

    def __init__(self, run: Run, coef: Floats) -> None:
        problem, signed = run.problem, run.signed
        self.Z = SparseRows.of(problem.points)
        self.data = self.Z.parts, problem.points.squared, signed
        self.coef, self.w = coef, self.Z.lift(problem.by_sample(coef))
        self.e = np.bincount(signed.group, coef) - signed.totals
        self.b = run.level_offsets() if run.best is None else run.best.offsets.copy()
        self.rho, self.visits = _PENALTY * run.curvature, 0.0

    def survey(self) -> tuple[float, Floats]:
        """The largest violation of all, and each variable's. It costs a third of a full sweep."""
        r, nearness = np.empty((2, len(self.coef)))
        worst, _ = survey(self.data[2], self.coef, self.Z.values(self.w), self.b, r, nearness)
        self.visits += self.Z.count / 3
        return worst, nearness

    def sweep(self, order: Indices, far: float) -> Floats:
        """Step in each variable. Those not held by more than `far` move to the front of `order`.

        Returns the violations that those had before their steps.
        """
        violations, kept, length = np.empty(len(order)), 0, 1 + self.Z.nonzeros
        self.visits += len(order) + _SWEEP_OVERHEAD / length
        piece, state = math.ceil(_CALL / length), (self.coef, self.w, self.b, self.e, self.rho)
        for first in range(0, len(order), piece):
            checkpoint()
            kept = _sweep(*self.data, *state, order[: first + piece], first, far, violations, kept)
        return violations[:kept]


@jit
def _shuffle(order: Indices, seed: int) -> None:
    """Fisher and Yates, on Knuth's congruential generator. NumPy's takes a tenth of a solve."""
    state, half = np.uint64(seed), np.uint64(32)
    for k in range(len(order)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> half) * np.uint64(k + 1)) >> half
        order[k], order[other] = order[other], order[k]


@jit
def _sweep(
    parts: Any,
    squared: Floats,
    signed: Signed,
    coef: Floats,
    w: Floats,
    b: Floats,
    e: Floats,
    rho: float,
    order: Indices,
    first: int,
    far: float,
    violations: Floats,
    kept: int,
) -> int:
    """`_State.sweep` on order[first:], with so many variables `kept` so far."""
    starts, features, values = parts
    sample, group, linear, lower, upper, diagonal, _ = signed
    for k in range(first, len(order)):
        coming = sample[order[min(k + 2, len(order) - 1)]]  # the CPU cannot guess a random order
        for ahead in range(starts[coming], starts[coming + 1], 8):
            prefetch(values, ahead)
            prefetch(features, ahead)
        i = order[k]
        row, g, c = sample[i], group[i], coef[i]
        begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        r = other = 0.0  # two sums, so that an addition need not wait for the last
        for p in range(begin, end):
            r, other = other, r + values[p] * w[np.uint32(features[p])]
        r += other + linear[i] + diagonal[i] * c + b[g] + rho * e[g]
        violation = max(-r if c < upper[i] else -math.inf, r if c > lower[i] else -math.inf)
        if violation > 0:
            step = -_OVERSHOOT * r / (squared[row] + diagonal[i] + rho)
            coef[i] = min(max(c + step, lower[i]), upper[i])
            step = coef[i] - c
            for p in range(begin, end):
                w[np.uint32(features[p])] += step * values[p]
            e[g] += step
        if violation >= -far:
            order[k], order[kept] = order[kept], i
            violations[kept] = violation
            kept += 1
    return kept
