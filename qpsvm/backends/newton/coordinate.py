"""Dual coordinate descent on an explicit w (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).

One variable cannot move by itself and keep its equality, so the equalities are met by the method
of multipliers: with e = Ec − totals, a sweep adds bᵀe + ρ‖e‖²/2 to the objective, and b then
grows by ρe. So b is not penalised, as it would be if it were one more feature.
"""

import math
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.newton.rows import SparseRows, prefetch
from qpsvm.backends.newton.run import Run
from qpsvm.compiled import jit
from qpsvm.parallel import checkpoint
from qpsvm.problem import Signed

_PENALTY = 0.05  # ρ over the mean ‖x‖²: with more, every step is shortened; with less, b lags
_OVERSHOOT = 1.3  # over-relaxation, which saves a third of the sweeps on correlated rows
_SHRINK = 0.3  # a variable is set aside once a bound holds it by this share of the worst violation
_RESTORE = 0.02  # all come back when the violation has fallen to this share of the last full one
_MOST_SWEEPS = 2000  # about the cost of a finish by conjugate gradients
_SWEEP_OVERHEAD = 5e3  # Python's time for a sweep, in nonzeros
_CALL = 2e7  # nonzeros in one call of compiled code: some 50 ms, so that Ctrl-C is answered
_REPORT_EVERY = 16  # sweeps; a report costs a pass over all variables


def descend(run: Run, coef: Floats, most_visits: float) -> None:
    """Sweep until the run is done, or has visited so many rows. Changes `coef`."""
    problem, signed, points = run.problem, run.signed, run.problem.points
    Z = SparseRows.of(points)
    rho = _PENALTY * run.curvature
    w = Z.lift(problem.by_sample(coef))
    b = run.level_offsets() if run.best is None else run.best.offsets.copy()
    e = np.bincount(signed.group, coef) - signed.totals
    order, random = np.flatnonzero(signed.lower < signed.upper), np.random.default_rng(0)
    count, worst, restored, visits = len(order), math.inf, math.inf, 0.0
    piece = math.ceil(_CALL / (1 + Z.nonzeros))
    for sweep in range(_MOST_SWEEPS):
        if visits > most_visits or not run.may_step():
            break
        visits += count + _SWEEP_OVERHEAD / (1 + Z.nonzeros)
        whole, far, kept, worst = count == len(order), _SHRINK * worst, 0, 0.0
        random.shuffle(order[:count])
        for first in range(0, count, piece):
            checkpoint()
            span = kept, first, min(first + piece, count)
            kept, seen = _sweep(
                Z.parts, points.squared, signed, order, span, coef, w, b, e, rho, far
            )
            worst = max(worst, seen)
        count, worst = kept, max(worst, rho * float(np.abs(e).max()))
        b += rho * e
        unit = abs(problem.model.unit(b, w.dot(w) if problem.model.unit_can_vanish else 0.0))
        if run.progress and sweep % _REPORT_EVERY == 0:
            run.report(coef, w.dot(w), worst / (unit or 1.0))
        close = worst <= run.aim * unit / 2
        if whole:
            restored = worst
            if close:
                run.offer(coef)
                if run.done:
                    return
        elif close or worst <= _RESTORE * restored:
            count = len(order)
    run.offer(coef)


@jit
def _sweep(
    parts: Any,
    squared: Floats,
    signed: Signed,
    order: Indices,
    span: tuple[int, int, int],
    coef: Floats,
    w: Floats,
    b: Floats,
    e: Floats,
    rho: float,
    far: float,
) -> tuple[int, float]:
    """Step in each variable of order[first:last], and move those not set aside to order[kept:].

    Returns the new `kept`, and the largest violation met.
    """
    starts, features, values = parts
    sample, group, linear, lower, upper, diagonal, _ = signed
    (kept, first, last), worst = span, 0.0
    for k in range(first, last):
        coming = sample[order[min(k + 2, last - 1)]]  # the CPU cannot guess a random order
        for ahead in range(starts[coming], starts[coming + 1], 8):
            prefetch(values, ahead)
            prefetch(features, ahead)
        i = order[k]
        row, g, c = sample[i], group[i], coef[i]
        begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        r = 0.0
        for p in range(begin, end):
            r += values[p] * w[np.uint32(features[p])]
        r += linear[i] + diagonal[i] * c + b[g] + rho * e[g]
        violation = max(-r if c < upper[i] else -math.inf, r if c > lower[i] else -math.inf)
        if violation > 0:
            step = -_OVERSHOOT * r / (squared[row] + diagonal[i] + rho)
            coef[i] = min(max(c + step, lower[i]), upper[i])
            step = coef[i] - c
            for p in range(begin, end):
                w[np.uint32(features[p])] += step * values[p]
            e[g] += step
            worst = max(worst, violation)
        if violation >= -far:
            order[k], order[kept] = order[kept], i
            kept += 1
    return kept, worst
