"""What one solve shares between its stages: the budget, progress and the best answer so far."""

import math

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.base import Answer, Budget, Callback, Progress
from qpsvm.certificate import Assessment, assess
from qpsvm.cleanup import make_feasible
from qpsvm.parallel import checkpoint
from qpsvm.problem import DualProblem, Signed
from qpsvm.status import Status

EPSILON = 2.0**-53
_GAP_SHARE = 0.1  # the relative duality gap to reach, as a share of `tol`


class Run:
    def __init__(
        self, problem: DualProblem, tol: float, budget: Budget, progress: Callback | None
    ) -> None:
        self.problem, self.tol, self.budget, self.progress = problem, tol, budget, progress
        self.iterations = 0
        self.stopped: Status | None = None
        self.best: Assessment | None = None
        self.done = False

    def may_step(self) -> bool:
        """Count one more iteration, if the budget allows it."""
        checkpoint()
        self.stopped = self.budget.exhausted(self.iterations)
        self.iterations += not self.stopped
        return not self.stopped

    def report(self, coef: Floats) -> None:
        """Tell the caller how good a passing iterate is."""
        if self.progress:
            found = self._assess(coef).certificate
            self.progress(Progress(self.iterations, found.kkt_violation, found.dual_objective))

    def offer(self, coef: Floats) -> Assessment:
        """Judge a candidate and keep the best. The run is done once its gap is small too."""
        found = self._assess(coef)
        proof = found.certificate
        self.done = proof.holds(self.tol) and (
            found.vanished
            or not math.isfinite(proof.gap)
            or proof.gap <= _GAP_SHARE * self.tol * abs(proof.dual_objective)
        )
        if self.done or self.best is None or _rank(found, self.tol) < _rank(self.best, self.tol):
            self.best = found
        return found

    def answer(self) -> Answer:
        assert self.best is not None
        said = "converged" if self.best.certificate.holds(self.tol) else "stalled"
        return Answer(
            self.best.alpha,
            "stopped" if self.stopped else said,
            self.iterations,
            self.stopped,
            final=True,
            convex=True,
            assessment=self.best,
        )

    def _assess(self, coef: Floats) -> Assessment:
        problem = self.problem
        return assess(problem, problem.d * make_feasible(problem.signed, coef) + 0.0)


def _rank(found: Assessment, tol: float) -> tuple[float, float]:
    return max(found.certificate.kkt_violation, tol), found.certificate.gap


def with_room(signed: Signed) -> Signed:
    """Fix the variables of each equality that can be met only with all of them on a bound."""
    lower, upper = signed.lower, signed.upper
    for side, bound in ((1, signed.lower), (-1, signed.upper)):
        extreme = np.bincount(signed.group, bound)
        tight = side * (signed.totals - extreme) <= 1e-14 * np.abs(signed.totals)
        if tight.any():
            lower, upper = (np.where(tight[signed.group], bound, end) for end in (lower, upper))
    return signed._replace(lower=lower, upper=upper)


def spread(signed: Signed, per_variable: Floats, samples: int) -> Floats:
    """Add up the variables' values in a table with a row per equality and a column per sample."""
    groups = len(signed.totals)
    places = signed.sample if groups == 1 else signed.group * samples + signed.sample
    return np.bincount(places, per_variable, groups * samples).reshape(groups, samples)
