"""The clean-up that every backend's raw α gets, and no more.

It snaps α to the bounds that the backend all but reached, and solves the linear system of the
variables left free. It never frees a variable again, so it cannot do a backend's job for it.
"""

import numpy as np
from scipy.linalg import lapack

from qpsvm.arrays import Floats, Indices, dense
from qpsvm.certificate import Assessment, assess
from qpsvm.kernels import Linear, products
from qpsvm.parallel import serial_blas
from qpsvm.problem import DualProblem, Signed

# A variable is on a bound when its distance from it, as a share of α's size, is less than the
# bound's multiplier in the model's unit, times one of these. No single factor suits all solvers.
_SNAP_FACTORS = (1.0, 1e-3, 1e3)
# ADMM overshoots the bounds. It falls short of them by up to this many times its worst overshoot.
_SCATTER = 3.0
# Orders at which Cholesky's factorisation, and the eigenvalues that a singular system needs, take
# a fraction of a second. A larger system is left as the backend solved it.
_LARGEST_SYSTEM, _LARGEST_SINGULAR = 3000, 1000
_REGULAR = 1e-8  # pivots above this share of the largest show a Hessian that is safe to invert
_SOLVES = 5  # each solve may push a few more variables onto their bounds


@serial_blas()  # its systems are small, and more threads would only wait for each other
def clean(problem: DualProblem, alpha: Floats, tol: float) -> Assessment:
    """The first cleaned α that is certified at `tol`, or else the one that is closest to it."""
    signed = problem.signed
    coef = np.clip(problem.d * alpha, signed.lower, signed.upper)
    raw = assess(problem, problem.d * coef + 0.0)
    size = float(np.abs(coef).max())
    above, below = coef - signed.lower, signed.upper - coef
    v = -(raw.values[signed.sample] + signed.linear + signed.diagonal * coef)
    offsets = _offsets(signed, v, np.minimum(above, 2 * size), np.minimum(below, 2 * size))
    unit = abs(problem.model.unit(offsets, raw.quadratic)) or raw.unit or 1.0
    pull = (v - offsets[signed.group]) / unit * size  # positive: the objective wants c higher

    best = assess(problem, feasible_alpha(problem, coef))
    seen = set()
    reaches = [(-factor * pull, factor * pull) for factor in _SNAP_FACTORS]
    if scatter := _SCATTER * float(np.abs(problem.d * alpha - coef).max()):
        reaches.insert(0, (np.minimum(scatter, below), np.minimum(scatter, above)))
    for down, up in reaches:
        snapped = np.where(below <= up, signed.upper, np.where(above <= down, signed.lower, coef))
        if (key := snapped.tobytes()) in seen:
            continue
        seen.add(key)
        for candidate in (_solve_free(problem, snapped), snapped):
            tried = assess(problem, feasible_alpha(problem, candidate))
            if tried.certificate.holds(tol):
                return tried
            best = min(best, tried, key=lambda each: each.certificate.kkt_violation)
    return best


def feasible_alpha(problem: DualProblem, coef: Floats) -> Floats:
    """The α of `make_feasible`'s c."""
    return problem.d * make_feasible(problem.signed, coef) + 0.0


def make_feasible(signed: Signed, coef: Floats) -> Floats:
    """A nearby c that meets the bounds and equalities. Free variables give way first."""
    coef = np.clip(coef, signed.lower, signed.upper)
    missing = signed.totals - np.bincount(signed.group, coef, len(signed.totals))
    rounding = 1e-14 * np.abs(coef).sum()
    for g in np.flatnonzero(np.abs(missing) > rounding):
        bound = signed.upper if missing[g] > 0 else signed.lower
        members = np.flatnonzero((signed.group == g) & (coef != bound))
        freedom = np.minimum(coef - signed.lower, signed.upper - coef)[members]
        members = members[np.argsort(-freedom, kind="stable")]
        room = np.abs(bound - coef)[members]
        slop = rounding + 1e-14 * abs(missing[g])
        filled = int(np.searchsorted(np.cumsum(room), abs(missing[g]) + slop, side="right"))
        coef[members[:filled]] = bound[members[:filled]]
        if (rest := abs(missing[g]) - room[:filled].sum()) > slop:
            coef[members[filled : filled + 1]] += np.sign(missing[g]) * rest
    return coef


def _offsets(signed: Signed, v: Floats, above: Floats, below: Floats) -> Floats:
    """The multipliers that give the least duality gap: a weighted quantile of v in each group.

    Unlike a mean over the free variables, it needs no word on which those are.
    """
    offsets = np.zeros(len(signed.totals))
    for g in range(len(offsets)):
        members = np.flatnonzero(signed.group == g)
        members = members[np.argsort(v[members])]
        slope = np.cumsum((above + below)[members]) - below[members].sum()
        flat = 1e-6 * (above + below)[members].max()  # where the gap is level, take the middle
        ends = np.minimum(np.searchsorted(slope, [-flat, flat]), len(members) - 1)
        offsets[g] = v[members[ends]].mean()
    return offsets


def _solve_free(problem: DualProblem, coef: Floats) -> Floats:
    """Meet the KKT equations of the free variables, by the shortest move that does."""
    signed, coef = problem.signed, coef.copy()
    for _ in range(_SOLVES):
        free = np.flatnonzero((coef > signed.lower) & (coef < signed.upper))
        factored = type(problem.kernel) is Linear and not signed.diagonal.any()
        order = min(len(free), problem.X.shape[1]) if factored else len(free)
        if not 0 < order <= (_LARGEST_SINGULAR if order < len(free) else _LARGEST_SYSTEM):
            break
        group = signed.group[free]
        counts = np.bincount(group, minlength=len(signed.totals))
        missing = signed.totals - np.bincount(signed.group, coef, len(counts))
        coef[free] += missing[group] / counts[group]
        gradient = problem.expand(coef, signed.sample[free])
        gradient += signed.linear[free] + signed.diagonal[free] * coef[free]
        move = _shortest(problem, free, _level(gradient, group), order < len(free))
        coef[free] -= _level(move, group)
        inside = np.clip(coef, signed.lower, signed.upper)
        # A variable whose exact value is its bound arrives within rounding of it.
        near = 1e-12 * np.abs(inside[free]).max()
        for bound in (signed.lower, signed.upper):
            arrived = free[np.abs(inside - bound)[free] <= near]
            inside[arrived] = bound[arrived]
        if np.array_equal(inside, coef):
            break
        coef = inside
    return coef


def _shortest(problem: DualProblem, free: Indices, gradient: Floats, factored: bool) -> Floats:
    """The pseudo-inverse of the Hessian along the equalities, times the gradient."""
    rows, group = problem.sample[free], problem.group[free]
    if factored:
        factor = _level(dense(problem.points.matrix[rows]), group)
        basis, singular, _ = np.linalg.svd(factor, full_matrices=False)
        kept = singular > 1e-13 * singular.max()
        return basis[:, kept] @ (gradient @ basis[:, kept] / singular[kept] ** 2)
    hessian = products.block(problem.points, rows, problem.points, rows)
    hessian[np.diag_indices(len(free))] += problem.diagonal[free]
    largest = np.abs(hessian).max()
    hessian = _level(_level(hessian, group).T, group)
    # Curvature across the equalities changes no move along them, and often leaves no zeros.
    across = (group[:, None] == group) * (largest / len(free))
    root, failed = lapack.dpotrf(hessian + across)
    if not failed and root.diagonal().min() ** 2 > _REGULAR * largest:
        return lapack.dpotrs(root, gradient)[0]
    if len(free) > _LARGEST_SINGULAR:
        return np.zeros(len(free))
    curvatures, basis = np.linalg.eigh(hessian)
    kept = curvatures > 1e-15 * largest * len(free)
    return basis[:, kept] @ (gradient @ basis[:, kept] / curvatures[kept])


def _level(array: Floats, group: Indices) -> Floats:
    """Subtract each group's mean row, which leaves the moves that keep the equalities."""
    levelled = array.copy()
    for g in np.unique(group):
        levelled[group == g] -= array[group == g].mean(axis=0)
    return levelled
