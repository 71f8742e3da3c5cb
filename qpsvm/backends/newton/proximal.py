"""The proximal point method on the dual, with a semismooth Newton method for each round.

A round adds ‖c − centre‖²/2σ to the objective. Given w and b, each variable then has the value

    cᵢ = clip(centreᵢ − hᵢrᵢ),   r the gradient at (centre, w, b),   hᵢ = 1/(1/σ + diagonalᵢ),

so what is left is to minimise a smooth, piecewise quadratic φ(w, b), whose gradient is −(g, e) with
g = Zᵀc − w and e = Ec − totals. For the classifier, φ is the primal with the hinge's corner rounded
over a width of C/σ. Only the free variables enter its Hessian, and the others are exactly on their
bounds. The next round is centred on this one's answer, and has a greater σ.
"""

import math
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.newton import loops
from qpsvm.backends.newton.run import Run
from qpsvm.backends.newton.systems import Features, System
from qpsvm.problem import Signed

_ROUND_STEPS = 30  # a round that takes more had too great a σ
_INEXACT = 0.3  # a round ends when a step gains less than this share of the proximal term
# σ's factor after a round of up to so many steps. A greater one saves rounds and loses more steps.
_GROWTH = ((1, 4.0), (6, 3.0), (_ROUND_STEPS - 1, 1.5), (math.inf, 0.1))
_LAST_SIGMA = 1e15  # times 1/K: beyond it, float64 loses the identity in I + σZᵀZ
_RESIDUAL = 0.25  # the share of the violation allowed that an unfinished round may add
_PATIENCE = 6  # answers that fail at the limit of float64, before giving up
_ARRIVED = 1e-12  # a variable whose exact value is its bound ends this near it, relatively

_SELECT_FROM = 1500  # with fewer variables, choosing among them costs more than it saves
_MOST_CHOSEN = 0.6  # and so it does if more than this share would be chosen
_BREADTH = 2.0  # a round takes this many variables for each that violates its condition
_SPARE = 50  # and this many violators are assumed beyond those seen, which may be none
_WIDEN, _NARROW = 3.0, 0.7  # the breadth's factor after a round that is undone, and one that is not
_MISSED = 0.25  # a round is undone if it leaves this share of new violators outside
_PROBES, _WATCHED = 4000, 256  # values enough to estimate a quantile, and a mean


class Rounds:
    """The method's state: a centre `coef`, which need not meet the equalities, w, b and σ."""

    g: Floats
    e: Floats

    def __init__(
        self,
        run: Run,
        system: System,
        signed: Signed,
        coef: Floats,
        w: Floats,
        b: Floats,
        sigma: float,
    ) -> None:
        self.run, self.system, self.signed = run, system, signed
        self.coef, self.w, self.b, self.sigma = coef, w, b, sigma
        self.last_sigma = max(sigma, _LAST_SIGMA / run.scale)
        self.r, self.nearness = np.empty(len(coef)), np.empty(len(coef))
        self.breadth, self.growth, self.exact = 2 * _BREADTH, 1.0, False
        self._refresh()
        self._survey()

    def converge(self, steps: int) -> None:
        """Take rounds until the run is done, or about so many Newton steps have not sufficed."""
        run, failures, last = self.run, 0, self.run.iterations + steps
        while failures < _PATIENCE:
            self.advance()
            spent = run.stopped or run.iterations >= last
            if spent or (self.close and self.exact) or self.sigma == self.last_sigma:
                run.offer(_snapped(self.signed, self.coef))
                if spent or run.done:
                    return
                failures += 1
                self._refresh()
                self._survey()
            else:
                run.report(self.coef, self.quadratic, self.violation)

    def advance(self) -> None:
        """One round. If it was wrong to hold some variables, it is taken again with more."""
        nearly_done = self.close and not self.exact  # only an exact answer at this σ is missing
        if self.growth < 1 or not nearly_done:
            self.sigma = min(self.sigma * self.growth, self.last_sigma)
        before = self.coef, self.w, self.b, self.g, self.e
        began = self.run.iterations
        while not self._attempt():
            self.coef, self.w, self.b, self.g, self.e = before
            self.breadth, began = self.breadth * _WIDEN, self.run.iterations
            self._survey()
        self.breadth = max(_BREADTH, self.breadth * _NARROW)
        took = self.run.iterations - began
        self.growth = next(factor for most, factor in _GROWTH if took <= most)

    def _attempt(self) -> bool:
        """A round in the variables that are nearest to being free. False if those were too few."""
        size, violators = len(self.coef), self.violators
        share = self.breadth * (violators + min(len(self.w), violators) + _SPARE) / size
        if not isinstance(self.system, Features) or size < _SELECT_FROM or share > _MOST_CHOSEN:
            self.coef = self.coef.copy()
            self._minimise(self.system, self.signed, self.coef, self.r, math.inf)
            self._survey()
            return True
        probe = self.nearness[:: size // _PROBES | 1]
        rank = int(len(probe) * (1 - share))
        reach = max(0.0, -np.partition(probe, rank)[rank])
        chosen = np.flatnonzero(self.nearness >= -min(reach, np.finfo(float).max))
        (rows, part), coef = part_of(self.signed, chosen), self.coef[chosen]
        if not len(rows) or not self._minimise(
            self.system.take(rows), part, coef, self.r[chosen], reach
        ):
            return False
        self.coef = self.coef.copy()
        self.coef[chosen] = coef
        self._survey()
        return self.violators - np.count_nonzero(self.nearness[chosen] > 0) <= _MISSED * violators

    def _minimise(
        self, system: System, signed: Signed, coef: Floats, r: Floats, reach: float
    ) -> bool:
        """Newton's method on φ, in place. Gives up once a typical r has moved by `reach`."""
        h = 1 / (1 / self.sigma + signed.diagonal)
        centre, aim, self.e = coef.copy(), coef - h * r, self.e.copy()
        watched, drift = slice(None, None, system.count // _WATCHED + 1), np.zeros(1)
        self.exact, gain = False, math.inf
        for step in range(_ROUND_STEPS + 1):
            table, moves = np.zeros((len(self.e), system.count)), np.zeros(system.count)
            distance = loops.tally(signed, aim, h, centre, coef, table, moves, self.e)
            self.g = self.g + system.lift(moves)
            if step and self.close and not self.exact:
                self.exact = self._negligible()
            settled = not self.close and gain * self.sigma <= _INEXACT * distance
            if self.exact or settled or step == _ROUND_STEPS or not self.run.may_step():
                break
            dw, db = system.factor(table, self.sigma)(self.g, self.e)
            df = system.values(dw)
            gain = system.inner(self.g, dw, df) + float(self.e.dot(db))
            if not gain > 0:
                self.exact = True
                break
            t, exact = loops.search(signed, aim, h, df, db, -gain, system.inner(dw, dw, df))
            self.w, self.b, self.g = self.w + t * dw, self.b + t * db, self.g - t * dw
            self.exact = exact and system.accurate
            if reach < math.inf:
                drift = drift + t * (df[watched] + db[0])
                if np.abs(drift).sum() > reach * len(drift):
                    return False
        return True

    def _refresh(self) -> None:
        """g and e from their definitions. Steps only update them, so rounding builds up."""
        signed = self.signed
        weights: Any = np.bincount(signed.sample, self.coef, self.system.count)
        self.g = self.system.lift(weights) - self.w
        self.e = np.bincount(signed.group, self.coef) - signed.totals

    def _survey(self) -> None:
        f = self.system.values(self.w)
        worst, self.violators = loops.survey(
            self.signed, self.coef, f, self.b, self.r, self.nearness
        )
        self.quadratic = self.system.inner(self.w, self.w, f)
        self.unit = abs(self.run.problem.model.unit(self.b, self.quadratic))
        self.violation = 2 * worst / (self.unit or 1.0)  # m(α) − M(α) spans both sides of b
        self.close = self.violation <= self.run.aim

    def _negligible(self) -> bool:
        """Whether g and e are too small to move any value by a share of what is allowed."""
        if not isinstance(self.system, Features):
            return False
        scale = self.run.scale
        error = math.sqrt(scale * self.g.dot(self.g)) + scale * np.abs(self.e).max()
        return error <= _RESIDUAL * self.run.aim * self.unit


def part_of(signed: Signed, chosen: Indices) -> tuple[Indices, Signed]:
    """The samples of some variables, and those variables' own vectors."""
    rows, sample = signed.sample[chosen], np.arange(len(chosen))
    if (rows[1:] <= rows[:-1]).any():
        rows, sample = np.unique(rows, return_inverse=True)
    return rows, Signed._make([sample, *(vector[chosen] for vector in signed[1:-1]), signed.totals])


def _snapped(signed: Signed, coef: Floats) -> Floats:
    coef = coef.copy()
    free = np.flatnonzero((coef > signed.lower) & (coef < signed.upper))
    near = _ARRIVED * np.abs(coef[free]).max(initial=0.0)
    for bound in (signed.lower, signed.upper):
        arrived = free[np.abs(coef[free] - bound[free]) <= near]
        coef[arrived] = bound[arrived]
    return coef
