"""The proximal method's passes over the variables. `aim` is centre − h r, before it is clipped."""

import math

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.compiled import brief_jit
from qpsvm.problem import Signed

_LEVEL = 1e-2  # a line search ends where the slope is this share of the first
_LONGEST = 4.0**8  # only a φ that falls without end asks for a longer step
_ROUNDING = 1e-14  # of Σ|c|: what adding up the variables can leave in an equality
_TRIALS = 60  # enough to halve a step length across all of float64's digits


@brief_jit
def survey(
    signed: Signed, coef: Floats, f: Floats, b: Floats, r: Floats, nearness: Floats
) -> tuple[float, int]:
    """Write the gradient to r. Returns the largest violation, and how many variables have one.

    `nearness` gets each variable's violation, which is negative where a bound holds it.
    """
    sample, group, linear, lower, upper, diagonal, _ = signed
    worst, violators = 0.0, 0
    for i in range(len(coef)):
        r[i] = f[np.uint64(sample[i])] + linear[i] + b[np.uint64(group[i])] + diagonal[i] * coef[i]
        rise = -r[i] if coef[i] < upper[i] else -math.inf
        fall = r[i] if coef[i] > lower[i] else -math.inf
        nearness[i] = max(rise, fall)
        worst = max(worst, nearness[i])
        violators += nearness[i] > 0
    return worst, violators


@brief_jit
def tally(
    signed: Signed,
    aim: Floats,
    h: Floats,
    centre: Floats,
    coef: Floats,
    table: Floats,
    moves: Floats,
    e: Floats,
) -> float:
    """Set coef = clip(aim). Its change is written to `moves` by sample, and added to e by equality.

    `table` gets the h of the free variables, by equality and sample. Returns ‖coef − centre‖² as
    it would be if all moves were typical: a few huge ones must not excuse errors in the rest.
    """
    sample, group, _, lower, upper, _, totals = signed
    roots, moved, size = 0.0, 1e-9, 0.0
    for i in range(len(aim)):
        g, s = np.uint64(group[i]), np.uint64(sample[i])
        new = min(max(aim[i], lower[i]), upper[i])
        table[g, s] += h[i] * ((aim[i] > lower[i]) & (aim[i] < upper[i]))
        moves[s] += new - coef[i]
        e[g] += new - coef[i]
        coef[i] = new
        roots += math.sqrt(abs(new - centre[i]))
        moved += new != centre[i]
        size += abs(new)
    for row in range(len(e)):  # with no free variable to take up rounding, b would chase it
        if abs(e[row]) <= _ROUNDING * (size + abs(totals[row])):
            room = 0.0
            for k in range(table.shape[1]):
                room += table[row, k]
            e[row] *= room > 0
    return moved * (roots / moved) ** 4


@brief_jit
def search(
    signed: Signed, aim: Floats, h: Floats, df: Floats, db: Floats, slope: float, curvature: float
) -> tuple[float, bool]:
    """Move `aim` to the least φ along a Newton step. Returns its length, and whether it is exact.

    φ′(t) = slope + t curvature − Σ (cᵢ(t) − cᵢ(0)) Δrᵢ is piecewise linear, and rises. The step is
    exact if it takes no variable to or from a bound, since φ is then the quadratic it assumed.
    """
    sample, group, _, lower, upper, _, _ = signed
    dr, crossing = np.empty(len(aim)), np.empty(len(aim), np.uint64)
    for i in range(len(aim)):
        dr[i] = df[np.uint64(sample[i])] + db[np.uint64(group[i])]
    t, low, high = 1.0, 0.0, math.inf
    count, steady, exact = 0, curvature, False
    for trial in range(_TRIALS):
        if high == math.inf:  # find the variables that meet a bound before t: only they bend φ′
            count, steady = 0, curvature
            for i in range(len(aim)):
                old, new = aim[i], aim[i] - t * h[i] * dr[i]
                above, below = old > lower[i], old < upper[i]
                crosses = (above != (new > lower[i])) | (below != (new < upper[i]))
                steady += h[i] * dr[i] * dr[i] * (above & below & (not crosses))
                crossing[count] = i
                count += crosses
        first, second = slope + t * steady, steady
        for k in range(count):
            j = crossing[k]
            new = aim[j] - t * h[j] * dr[j]
            clipped = min(max(new, lower[j]), upper[j])
            first -= (clipped - min(max(aim[j], lower[j]), upper[j])) * dr[j]
            second += h[j] * dr[j] * dr[j] * (clipped == new)
        if abs(first) <= -_LEVEL * slope or t >= _LONGEST:
            exact = trial == 0 and count == 0
            break
        low, high = (t, high) if first < 0 else (low, t)
        if high == math.inf:
            t *= 4
        else:
            t -= first / second
            if not low < t < high:
                t = (low + high) / 2
    for i in range(len(aim)):
        aim[i] -= t * h[i] * dr[i]
    return t, exact
