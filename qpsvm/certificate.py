"""Optimality, judged from α alone.

With c = d∘α, let vᵢ be minus the objective's gradient in cᵢ. An α is optimal when no variable
that can still rise has a greater v than one, in the same equality, that can still fall. The
violation is the largest such difference, m(α) − M(α), and b lies between the two.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qpsvm.arrays import Floats, as_vector
from qpsvm.compiled import brief_jit, inner
from qpsvm.problem import DualProblem, Signed

FEASIBLE = 1e-10  # the bounds and equalities hold "to rounding" within this share of α's size
_ON_BOUND = 1e-13  # α is on a bound when it differs by less than this share of the bound
_ZERO = 1e-15  # or by less than this share of the largest α
_VANISHED = 1e-12  # a unit under this share of its natural size is zero, to rounding

# `assess` may start from an estimate of f, and recompute only the rows that can decide the verdict.
_SAFETY = 64.0  # the rest are farther from deciding than this many times the largest error seen
_PROBES = 32  # rows, spread evenly and of the largest norms, that are recomputed in any case
_STRIPS, _STRIP_ROWS = 12, 800  # ‖w‖² is summed in strips, which saves nearly half of it


@dataclass(frozen=True)
class Certificate:
    """What α proves. The primal objective is at least the optimum, and the dual at most."""

    kkt_violation: float  # in the model's unit; infinite if α is not feasible
    primal_objective: float
    dual_objective: float
    infeasibility: float  # how far α is from its bounds and equalities, as a share of its size

    @property
    def gap(self) -> float:
        return self.primal_objective - self.dual_objective

    def holds(self, tol: float) -> bool:
        return self.kkt_violation <= tol


class Assessment(NamedTuple):
    """A certificate with its working, from which a result recovers the model."""

    alpha: Floats
    values: Floats  # Σⱼ αⱼdⱼK(xᵢ, xⱼ) at each sample, as `DualProblem.expand` gives it
    exact: bool  # whether all of `values` is float64, and not only the rows that decide
    offsets: Floats  # the multiplier of each equality
    quadratic: float  # ‖w‖²
    violation: float  # m(α) − M(α), not yet divided by the unit
    unit: float
    vanished: bool  # the model's own unit (ρ or R²) is zero
    certificate: Certificate


def certify(problem: DualProblem, alpha: Any) -> Certificate:
    """Judge anyone's α, with every kernel value computed in float64."""
    return assess(problem, as_vector(alpha, "alpha", problem.n_variables)).certificate


def assess(
    problem: DualProblem, alpha: Floats, estimate: Floats | None = None, tol: float = math.inf
) -> Assessment:
    """Judge α. A solver's `estimate` of `problem.expand(d∘α)` saves work and decides nothing.

    A solver that will go on unless `tol` holds may say so, and is then spared exact objectives.
    """
    coef = problem.d * alpha
    if estimate is None:
        return judge(problem, alpha, problem.expand(coef))
    values, pending = estimate.copy(), np.ones(problem.n_samples, np.bool_)
    weights = problem.by_sample(coef)
    support = np.flatnonzero(weights)
    probes = np.zeros_like(pending)
    probes[:: max(1, len(probes) // _PROBES)] = True
    if len(probes) > _PROBES:
        probes[np.argpartition(problem.points.squared, -_PROBES)[-_PROBES:]] = True
    error = problem.points.single_error * math.sqrt(coef @ coef) / _SAFETY  # until one is seen
    later, cross = None, 0.0  # the support that the first pass left, and its terms of ‖w‖² with it
    while True:
        rising, falling, _ = thresholds(problem.signed, coef, values)
        undecided = _undecided(problem.signed, coef, values, rising, falling, _SAFETY * error)
        rows = np.flatnonzero((undecided | probes) & pending)
        if not len(rows):
            break
        pending[rows] = False
        if later is None:
            later, now = support[pending[support]], support[~pending[support]]
            exact, rest = problem.products(weights, [(rows, later), (rows, now)])
            cross = float(weights[rows] @ exact)
            exact += rest
        else:
            [exact] = problem.products(weights, [(rows, support)])
        error = max(error, float(np.abs(exact - values[rows]).max()))
        values[rows] = exact
    found = judge(problem, alpha, values, exact=not pending.any())
    if found.exact or not found.certificate.holds(tol):
        return found
    return judge(problem, alpha, values, False, _excess(problem, weights, values, later) - cross)


def _excess(problem: DualProblem, weights: Floats, values: Floats, rows: Any) -> float:
    """Σ weightsᵢ valuesᵢ over `rows`, less the exact terms of ‖w‖² within them.

    K is symmetric, so a strip of them meets each earlier strip twice and no later one.
    """
    strips = np.array_split(rows, min(_STRIPS, 1 + len(rows) // _STRIP_ROWS))
    ends = np.cumsum([len(strip) for strip in strips])
    pairs = [(rows[:end], strip) for end, strip in zip(ends, strips, strict=True)]
    excess = float(weights[rows] @ values[rows])
    for (met, strip), exact in zip(pairs, problem.products(weights, pairs), strict=True):
        times = np.repeat([2, 1], [len(met) - len(strip), len(strip)])
        excess -= float((weights[met] * times) @ exact)
    return excess


def judge(
    problem: DualProblem, alpha: Floats, values: Floats, exact: bool = True, excess: float = 0.0
) -> Assessment:
    """The verdict on α, given `values = problem.expand(d∘α)`, and their `excess` if not exact."""
    model, coef = problem.model, problem.d * alpha
    rising, falling, offsets = thresholds(problem.signed, coef, values)
    violation = max(0.0, float((rising - falling).max()))
    quadratic, dual, gap, infeasibility, size = _objectives(problem.signed, coef, values, offsets)
    quadratic, dual = quadratic - excess, dual + excess / 2
    primal = dual + gap
    if model.hard_margin:  # (w, b) is made feasible by dividing it by the least dᵢf(xᵢ)
        least = float((problem.d * (values + offsets[0]))[problem.ub > 0].min())
        primal = quadratic / 2 / least**2 if least > 0 else math.inf
    unit, vanished = unit_of(problem, offsets, quadratic, violation, size)
    trusted = infeasibility <= FEASIBLE and unit > 0 and math.isfinite(dual)
    certificate = Certificate(
        violation / unit if trusted else math.inf,
        model.objective_scale * primal,
        model.objective_scale * dual,
        infeasibility,
    )
    return Assessment(
        alpha, values, exact, offsets, quadratic, violation, unit, vanished, certificate
    )


def unit_of(
    problem: DualProblem, offsets: Floats, quadratic: float, violation: float, size: float
) -> tuple[float, bool]:
    """What a violation is divided by, and whether the model's own unit is zero. `size` is Σ|α|."""
    unit = abs(problem.model.unit(offsets, quadratic))
    if problem.model.unit_can_vanish:
        natural = size * problem.points.scale or 1.0
        if unit + violation <= _VANISHED * natural:
            return natural, True
    return unit, False


@inner
def _room(c: float, lower: float, upper: float, noise: float) -> tuple[bool, bool]:
    """Whether a variable can rise, and whether it can fall, by more than rounding."""
    return upper - c > _ON_BOUND * abs(c) + noise, c - lower > _ON_BOUND * abs(c) + noise


@inner
def _noise(coef: Floats) -> float:
    largest = 0.0
    for c in coef:
        largest = max(largest, abs(c))
    return _ZERO * largest


@brief_jit
def thresholds(signed: Signed, coef: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """For each equality: m(α), M(α), and its multiplier."""
    sample, group, linear, lower, upper, diagonal, totals = signed
    tally, noise = np.zeros((5, len(totals))), _noise(coef)
    rising, falling, offsets = tally[0], tally[1], tally[2]
    free_sum, free_count = tally[3], tally[4]
    for g in range(len(totals)):
        rising[g], falling[g] = -math.inf, math.inf
    for i in range(len(coef)):
        g, v = group[i], -(values[sample[i]] + linear[i] + diagonal[i] * coef[i])
        can_rise, can_fall = _room(coef[i], lower[i], upper[i], noise)
        if can_rise and v > rising[g]:
            rising[g] = v
        if can_fall and v < falling[g]:
            falling[g] = v
        if can_rise and can_fall:
            free_sum[g] += v
            free_count[g] += 1
    for g in range(len(totals)):
        if free_count[g]:
            offsets[g] = free_sum[g] / free_count[g]
        elif rising[g] > -math.inf and falling[g] < math.inf:
            offsets[g] = (rising[g] + falling[g]) / 2  # all between them are optimal
        elif rising[g] > -math.inf or falling[g] < math.inf:
            offsets[g] = rising[g] if rising[g] > -math.inf else falling[g]
    return rising, falling, offsets


@brief_jit
def _objectives(signed: Signed, coef: Floats, values: Floats, offsets: Floats) -> Any:
    """‖w‖², the dual objective, the duality gap, the infeasibility, and Σ|α|."""
    sample, group, linear, lower, upper, diagonal, totals = signed
    quadratic = dual = gap = outside = size = 0.0
    residuals = np.zeros(len(totals))
    for i in range(len(coef)):
        c, D = coef[i], diagonal[i]
        quadratic += c * values[sample[i]]
        dual -= c * (values[sample[i]] / 2 + linear[i] + D * c / 2)
        # The primal's loss at this point is the most that −c r − ½Dc² can be within the bounds.
        r = values[sample[i]] + linear[i] + offsets[group[i]]
        if D > 0:
            best = min(max(-r / D, lower[i]), upper[i])
            gap += (c - best) * (r + D * (c + best) / 2)
        elif r != 0:
            gap += (c - (lower[i] if r > 0 else upper[i])) * r
        outside = max(outside, max(lower[i] - c, c - upper[i]))
        residuals[group[i]] += c
        size += abs(c)
    for g in range(len(totals)):
        gap += offsets[g] * (totals[g] - residuals[g])
        outside = max(outside, abs(totals[g] - residuals[g]))
    return quadratic, dual, gap, outside / size if outside else 0.0, size


@brief_jit
def _undecided(
    signed: Signed, coef: Floats, values: Floats, rising: Floats, falling: Floats, radius: float
) -> Any:
    """The samples at which an error of `radius` in `values` could change the certificate."""
    sample, group, linear, lower, upper, diagonal, _ = signed
    undecided, noise = np.zeros(len(values), np.bool_), _noise(coef)
    for i in range(len(coef)):
        g, v = group[i], -(values[sample[i]] + linear[i] + diagonal[i] * coef[i])
        can_rise, can_fall = _room(coef[i], lower[i], upper[i], noise)
        if (can_rise and not v + radius < min(rising[g], falling[g])) or (
            can_fall and not v - radius > max(rising[g], falling[g])
        ):
            undecided[sample[i]] = True
    return undecided
