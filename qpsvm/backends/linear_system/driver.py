"""Conjugate gradients along the equalities, refined in float64 until the certificate holds.

With an exact inverse they take one step, and more only to remove its rounding errors.
"""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar

import numpy as np

from qpsvm.arrays import Floats, as_number
from qpsvm.backends.base import Answer, Budget, Callback, Progress
from qpsvm.backends.linear_system.plan import Plan, Stage, precisions
from qpsvm.backends.linear_system.system import Bordered, System, is_linear_system
from qpsvm.certificate import judge
from qpsvm.cleanup import make_feasible
from qpsvm.errors import BackendError
from qpsvm.parallel import checkpoint, serial_blas
from qpsvm.problem import DualProblem

_METHODS = ("auto", "cholesky", "cg")
_AIM = 0.8  # the share of `tol` to stop at, which leaves room for rounding
_REACH = {np.float32: 1e-6, np.float64: 1e-14}  # how far one pass can trust its own residual
_FORECAST_AFTER = 4  # iterations, which show the rate of convergence
_PATIENCE = 200  # iterations without a new least residual, beyond as many as it took, mean a stall


@dataclass(frozen=True)
class LinearSystem:
    """LS-SVM's own route. `method` is "cholesky", "cg", or "auto" for whichever is quicker.

    `memory_limit` is the most bytes that K or a preconditioner may take unless "cholesky" is asked
    for. The default is half of what is available.
    """

    method: str = "auto"
    memory_limit: float | None = None

    name: ClassVar[str] = "linear-system"

    def __post_init__(self) -> None:
        if self.method not in _METHODS:
            raise BackendError(f"method must be one of {', '.join(_METHODS)}, not {self.method!r}.")
        if self.memory_limit is not None:
            as_number(self.memory_limit, "memory_limit", least=0)

    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        if not is_linear_system(problem):
            raise BackendError(
                "linear-system takes only problems with a positive diagonal and no bounds, such "
                f'as LS-SVM. Use "auto" for {problem.model.name}.'
            )
        with serial_blas():
            return _Run(problem, budget, start, progress).finish(self, tol)


class _OutOfBudget(Exception):
    """Leaves a factorisation or a pass of iterations, from any depth."""


class _Run:
    """The state of one solve: `coef`, and the last verdict on it, `found`."""

    residual: Floats  # of the equations, and the dual objective: iterations keep both up to date
    dual: float

    def __init__(
        self, problem: DualProblem, budget: Budget, start: Floats | None, progress: Callback | None
    ) -> None:
        self.problem, self.budget, self.progress = problem, budget, progress
        self.system = System(problem)
        guess = np.zeros(problem.n_variables) if start is None else problem.d * start
        self.coef = make_feasible(problem.signed, guess)
        self.iterations = 0
        self.convex: bool | None = None
        self.used: list[str] = []
        self._judge()

    def finish(self, settings: LinearSystem, tol: float) -> Answer:
        stopped = None
        try:
            for dtype in precisions(self.system):
                if not self.found.certificate.holds(tol):
                    plan = Plan(self.system, dtype, settings.memory_limit, self._pause)
                    self._refine(plan, settings.method, tol)
        except _OutOfBudget:
            stopped = self.budget.exhausted(self.iterations)
            self._judge()
        said, found = ", then ".join(self.used), self.found
        return Answer(found.alpha, said, self.iterations, stopped, True, self.convex, found)

    def _refine(self, plan: Plan, method: str, tol: float) -> None:
        """Use each inverse in turn, until `tol` or the end of what this precision gives."""
        stages = plan.stages(method)
        for stage, following in zip_longest(stages, stages[1:]):
            try:
                self._pause()
                if self._use(stage, following, plan, tol):
                    return
            except np.linalg.LinAlgError:
                if stage.exact and plan.dtype is np.float64:
                    self._met_negative_curvature()
                if following is None and plan.dtype is np.float64:
                    self._use(plan.scaling(), None, plan, tol)
        self._judge(plan)

    def _use(self, stage: Stage, following: Stage | None, plan: Plan, tol: float) -> bool:
        """Take passes with one inverse while each halves the violation. False: try the next."""
        inverse = Bordered(stage.build(), self.system.E)
        self.used.append(f"{stage.name} in {plan.dtype.__name__}")
        if stage.exact:
            self.coef[self.system.free] += inverse.solve(inverse.level(self.residual))
            self.iterations += 1
            self._judge(plan)
        while not (before := self.found).certificate.holds(tol):
            target = max(_AIM * tol * before.unit, _REACH[plan.dtype] * before.violation)
            if not self._iterate(plan, inverse, target, plan.worth(stage, following)) and following:
                return False
            self._judge(plan)
            if not self.found.violation < before.violation / 2:
                if not self.found.violation < before.violation:
                    self.coef = self.problem.d * before.alpha
                    self._judge(plan)
                break
        return True

    def _iterate(self, plan: Plan, inverse: Bordered, target: float, worth: float) -> bool:
        """Bring the residual's spread down to `target`, unless that takes over `worth` steps."""
        direction, energies = np.zeros(self.system.size), [math.inf]
        least, least_at = math.inf, 0
        while True:
            self.residual = inverse.level(self.residual)
            violation, steps = float(np.ptp(self.residual)), len(energies) - 1
            self._report(violation)
            if violation <= target:
                return True
            self._pause()
            move = inverse.solve(self.residual)
            energy = float(self.residual @ move)
            least, least_at = min((least, least_at), (energy, steps))
            if not energy > 0 or steps > 2 * least_at + _PATIENCE:
                return False
            if steps >= _FORECAST_AFTER and math.isfinite(worth):
                rate = math.log(energies[1] / energy) / (2 * steps)
                if rate * worth < math.log(violation / target) or steps > worth:
                    return False
            direction = move + energy / energies[-1] * direction
            energies.append(energy)
            size = np.abs(direction).max()  # float32 has a short range
            image = size * plan.times(direction / size)
            curvature = float(direction @ image)
            if curvature < 0:
                self._met_negative_curvature()
            elif not curvature > 0:
                return False
            self.coef[self.system.free] += energy / curvature * direction
            self.residual -= energy / curvature * image
            self.dual += energy / curvature * energy / 2
            self.iterations += 1

    def _met_negative_curvature(self) -> None:
        """The KKT point may then be a saddle. The same steps lead to it."""
        if not self.problem.kernel.always_convex:  # or else it is rounding
            self.convex = False

    def _judge(self, plan: Plan | None = None) -> None:
        values = (plan or self.problem).expand(self.coef)
        self.found = judge(self.problem, self.problem.d * self.coef + 0.0, values)
        self.residual = self.system.residual(self.coef, self.found.values)
        self.dual = self.found.certificate.dual_objective
        self._report(self.found.violation)

    def _report(self, violation: float) -> None:
        if self.progress is not None:
            self.progress(Progress(self.iterations, violation / self.found.unit, self.dual))

    def _pause(self) -> None:
        checkpoint()
        if self.budget.exhausted(self.iterations):
            raise _OutOfBudget
