"""What one solve shares between its stages: the budget, progress and the best answer so far."""

import math

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.base import Answer, Budget, Callback, Progress
from qpsvm.certificate import Assessment, assess
from qpsvm.cleanup import feasible_alpha
from qpsvm.parallel import checkpoint
from qpsvm.problem import DualProblem, Signed
from qpsvm.status import Status

EPSILON = 2.0**-53
_GAP_SHARE = 0.1  # the relative duality gap to reach, as a share of `tol`


class Run:
    """One solve. Its stages count their steps here, and offer their answers."""

    def __init__(
        self, problem: DualProblem, tol: float, budget: Budget, progress: Callback | None
    ) -> None:
        self.problem, self.tol, self.budget, self.progress = problem, tol, budget, progress
        self.signed = _with_room(problem.signed)
        self.scale = problem.points.scale or 1.0  # about the largest K(x, x)
        self.curvature = float(problem.points.diagonal.mean()) or 1.0  # and the mean
        self.iterations = 0
        self.stopped: Status | None = None
        self.best: Assessment | None = None
        self.done = False
        self.aim = tol  # the violation to reach before the next offer

    @property
    def certified(self) -> bool:
        return self.best is not None and self.best.certificate.holds(self.tol)

    def may_step(self) -> bool:
        """Count one more iteration, if the budget allows it."""
        checkpoint()
        self.stopped = self.budget.exhausted(self.iterations)
        self.iterations += not self.stopped
        return not self.stopped

    def level_offsets(self) -> Floats:
        """A first guess of b, which makes the mean gradient zero at w = 0."""
        return -np.bincount(self.signed.group, self.signed.linear) / np.bincount(self.signed.group)

    def report(self, coef: Floats, quadratic: float, violation: float) -> None:
        """Tell the caller of a passing iterate. `quadratic` is ‖w‖²."""
        if self.progress:
            signed, scale = self.signed, self.problem.model.objective_scale
            dual = -quadratic / 2 - float(coef.dot(signed.linear + signed.diagonal * coef / 2))
            self.progress(Progress(self.iterations, violation, scale * dual))

    def offer(self, coef: Floats) -> None:
        """Judge a candidate and keep the best. The run is done once its gap is small too."""
        problem = self.problem
        found = assess(problem, feasible_alpha(problem, coef))
        proof = found.certificate
        allowed = _GAP_SHARE * self.tol * abs(proof.dual_objective)
        wide = allowed < proof.gap < math.inf and not found.vanished
        self.done = proof.holds(self.tol) and not wide
        if wide and proof.holds(self.tol):  # the gap falls in step with the violation
            self.aim = min(self.aim, proof.kkt_violation * allowed / proof.gap)
        self.aim = max(self.aim / 2, EPSILON)
        if self.done or self.best is None or _rank(found, self.tol) < _rank(self.best, self.tol):
            self.best = found

    def answer(self) -> Answer:
        assert self.best is not None
        said = "converged" if self.certified else "stalled"
        return Answer(
            self.best.alpha,
            "stopped" if self.stopped else said,
            self.iterations,
            self.stopped,
            final=True,
            convex=True,
            assessment=self.best,
        )


def _rank(found: Assessment, tol: float) -> tuple[float, float]:
    return max(found.certificate.kkt_violation, tol), found.certificate.gap


def _with_room(signed: Signed) -> Signed:
    """Fix the variables of each equality that can be met only with all of them on a bound."""
    lower, upper = signed.lower, signed.upper
    for side, bound in ((1, signed.lower), (-1, signed.upper)):
        extreme = np.bincount(signed.group, bound)
        tight = side * (signed.totals - extreme) <= 1e-14 * np.abs(signed.totals)
        if tight.any():
            lower, upper = (np.where(tight[signed.group], bound, end) for end in (lower, upper))
    return signed._replace(lower=lower, upper=upper)
