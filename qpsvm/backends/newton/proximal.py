"""The proximal Newton method."""

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.newton.run import Run, spread
from qpsvm.backends.newton.systems import System
from qpsvm.problem import Signed

_ROUNDS = 4
_STEPS = 12
_GROWTH = 10.0
_ARRIVED = 1e-12


def finish(
    run: Run, system: System, signed: Signed, coef: Floats, r: Floats, w: Floats, sigma: float
) -> None:
    """Put a nearly optimal `coef` on its bounds. r is the gradient at w, with the offsets added."""
    problem = run.problem
    sample, group, _, lower, upper, diagonal, totals = signed
    for _ in range(_ROUNDS):
        h = 1 / (1 / sigma + diagonal)
        aim = coef - h * (r + diagonal * coef)
        coef = np.clip(aim, lower, upper)
        for _ in range(_STEPS):
            if not run.may_step():
                break
            free = (aim > lower) & (aim < upper)
            table = spread(signed, h * free, problem.n_samples)
            solve = system.factor(table, np.where(table.any(axis=1), 0.0, sigma))
            g = system.lift(problem.by_sample(coef)) - w
            e = np.bincount(group, coef) - totals
            dw, db = solve(g, e)
            df = system.values(dw)
            dr = df[sample] + db[group]
            slope, curvature = -system.inner(g, dw, df) - e @ db, system.inner(dw, dw, df)
            if not slope < 0:
                break
            same = np.array_equal(free, (aim - h * dr > lower) & (aim - h * dr < upper))
            t = 1.0
            low, high = 0.0, 1.0
            for _ in range(40):
                s = slope + t * curvature - (np.clip(aim - t * h * dr, lower, upper) - coef) @ dr
                if abs(s) <= -1e-3 * slope or (s < 0 and t == 1):
                    break
                low, high = (t, high) if s < 0 else (low, t)
                t = (low + high) / 2
            w, r, aim = w + t * dw, r + t * dr, aim - t * h * dr
            coef = np.clip(aim, lower, upper)
            if same and t == 1:
                break
        near = _ARRIVED * np.abs(coef[(coef > lower) & (coef < upper)]).max(initial=0.0)
        for bound in (lower, upper):
            coef = np.where(np.abs(coef - bound) <= near, bound, coef)
        run.offer(coef)
        if run.done or run.stopped or not (same and t == 1):
            return
        sigma *= _GROWTH
