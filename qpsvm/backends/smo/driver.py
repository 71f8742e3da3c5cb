"""The rounds of SMO: choose a block, solve it, update the gradient, and know when to stop."""

import math
import os
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.base import Answer, Budget, Callback, Progress
from qpsvm.backends.smo.gradient import Gradient
from qpsvm.backends.smo.step import optimise
from qpsvm.certificate import Assessment, assess, judge
from qpsvm.cleanup import make_feasible
from qpsvm.kernels import products
from qpsvm.parallel import checkpoint, serial_blas
from qpsvm.problem import DualProblem

E = lambda k, d: float(os.environ.get(k, d))
_SMALLEST_BLOCK, _LARGEST_BLOCK = int(E("B0", 256)), int(E("B1", 1024))
_BLOCK_PROGRESS = E("BP", 0.1)  # a block is solved until its violation is this share of the whole's
_STEPS_PER_VARIABLE = int(E("SPV", 20))
_SHRINK_EVERY = int(E("SE", 4))
_SHRINK_WIDTH = E("SW", 0.5)
_AIM = 0.9  # the share of `tol` to stop at, which leaves room for rounding
_EXACT_CYCLES = 1e6  # a problem whose whole K costs less than this gains nothing from float32
_PATIENCE = 50  # rounds without a new least violation, at the level of rounding, before giving up


@dataclass(frozen=True)
class SMO:
    """Sequential minimal optimisation. It takes any kernel and never holds n×n values."""

    name: ClassVar[str] = "smo"

    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        with serial_blas():
            return _Run(problem, tol, start).finish(budget, progress)


class _Run:
    """The state of one solve."""

    def __init__(self, problem: DualProblem, tol: float, start: Floats | None) -> None:
        self.problem, self.tol = problem, tol
        points = problem.points
        if start is None:
            coef = make_feasible(problem.signed, np.zeros(problem.n_variables))
        else:
            coef = problem.d * start
        small = points.count**2 * products.cycles(points, np.float64) < _EXACT_CYCLES
        single = math.isfinite(points.single_error) and not small
        self.gradient = Gradient(problem, coef, np.float32 if single else np.float64)
        self.steps = self.rounds = self.refreshes = 0
        self.indefinite = False

    def finish(self, budget: Budget, progress: Callback | None) -> Answer:
        problem, gradient = self.problem, self.gradient
        groups = len(problem.b_eq)
        last, size = np.empty(0, np.intp), max(_SMALLEST_BLOCK, 8 * groups)
        least, waited, restored_at = math.inf, 0, math.inf
        unit = problem.model.fixed_unit
        while not (stopped := budget.exhausted(self.steps)):
            checkpoint()
            block, extremes, free = gradient.select(last, size)
            violation = max(0.0, float((extremes[::2] + extremes[1::2]).max()))
            if problem.model.unit_can_vanish or problem.model.hard_margin or progress:
                estimate = judge(problem, problem.d * gradient.coef, gradient.values)
                unit = estimate.unit
                if progress:
                    dual = estimate.certificate.dual_objective
                    progress(Progress(self.steps, violation / (unit or 1.0), dual))
            target = _AIM * self.tol * unit
            if E("V", 0):
                print(
                    self.rounds,
                    self.steps,
                    f"{violation:.4f}",
                    len(gradient.rows),
                    free,
                    size,
                    gradient.evaluations / 1e6,
                    gradient.dtype.__name__,
                    self.refreshes,
                )

            if violation <= target or (violation <= restored_at / E("RA", 30) and gradient.aside):
                restored_at = violation
                if gradient.aside:
                    gradient.restore()
                    continue
                found = self._assess()
                if found.certificate.holds(self.tol):
                    return self._answer(found, "converged")
                self.refreshes += 1
                gradient.values = found.values
                if self.refreshes > 3:
                    if gradient.dtype is np.float64 and self.refreshes > 10:
                        break
                    gradient.dtype = np.float64
                    gradient.recompute()
                continue
            if restored_at == math.inf:
                restored_at = violation
            if gradient.dtype is np.float32 and violation < E(
                "DR", 1
            ) * problem.points.single_error * math.sqrt(gradient.travel):
                self.refreshes += 1
                if self.refreshes > 3:
                    gradient.dtype = np.float64
                gradient.recompute()
                continue
            waited = 0 if violation < least else waited + 1
            least = min(least, violation)
            if (
                waited > _PATIENCE
                and least < 1e-15 * problem.points.scale * np.abs(gradient.coef).sum()
            ):
                break

            K = gradient.kernel_block(block)
            whole = len(block.variables) == len(gradient.active)
            goal = (
                target / 2
                if whole and gradient.dtype is np.float64
                else max(target / 2, _BLOCK_PROGRESS * violation)
            )
            limit = _STEPS_PER_VARIABLE * size
            if budget.max_iter is not None:
                limit = min(limit, budget.max_iter - self.steps)
            steps, _, _, indefinite = optimise(K, block, groups, goal, limit)
            self.steps, self.rounds = self.steps + steps, self.rounds + 1
            self.indefinite |= indefinite
            if not gradient.move(block.variables, block.coef):
                if gradient.dtype is np.float64:
                    break
                gradient.dtype = np.float64
                gradient.recompute()
            last = block.variables
            size = max(size, min(_LARGEST_BLOCK, products.padded(int(E("BF", 1.5) * free))))
            if self.rounds % _SHRINK_EVERY == 0 and len(gradient.active) > 2 * size:
                middle, half = (extremes[::2] - extremes[1::2]) / 2, _SHRINK_WIDTH * violation
                if np.isfinite(middle).all():
                    gradient.shrink(middle - half, middle + half)
        gradient.restore()
        return self._answer(
            self._assess(), "stopped" if stopped else "stalled at the limit of float64", stopped
        )

    def _assess(self) -> Assessment:
        gradient = self.gradient
        alpha = self.problem.d * gradient.coef + 0.0
        work = (
            len(gradient.values)
            * np.count_nonzero(alpha)
            * products.cycles(self.problem.points, np.float64)
        )
        screened = gradient.dtype is np.float32 and work > 5e6
        return assess(self.problem, alpha, gradient.values if screened else None)

    def _answer(self, found: Assessment, said: str, stopped=None) -> Answer:
        counters = {"rounds": self.rounds, "kernel evaluations": self.gradient.evaluations}
        return Answer(
            found.alpha,
            said,
            self.steps,
            stopped,
            final=True,
            convex=False if self.indefinite else None,
            assessment=found,
            counters=counters,
        )
