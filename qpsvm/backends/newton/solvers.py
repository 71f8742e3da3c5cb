"""The backends. Each has a main method, and turns to another only where that one falls short."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.base import Answer, Budget, Callback
from qpsvm.backends.newton.coordinate import descend
from qpsvm.backends.newton.interior import follow_path
from qpsvm.backends.newton.proximal import Rounds
from qpsvm.backends.newton.run import Run
from qpsvm.backends.newton.starts import cold_start, warm_start
from qpsvm.backends.newton.systems import System, factoring_cost, iterative_system, system_of
from qpsvm.errors import BackendError, TooLargeError
from qpsvm.kernels import Linear
from qpsvm.parallel import serial_blas
from qpsvm.problem import DualProblem

_NEWTON_STEPS = 500  # ten times what most problems take
_VISITS = 2e4  # to each free row in a typical finish by conjugate gradients
_SWEEPS_SHARE = 0.5  # of a factoring finish's cost: sweeps that need more seldom end soon after
_NEAR = 3.0  # an α with a greater KKT violation is a worse start than none
_LAST_RESORT = 5000  # up to this order, the interior-point method ends within minutes


@dataclass(frozen=True)
class _Staged:
    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        run = Run(problem, tol, budget, progress)
        # Data near the ends of float64's range can overflow. What is found is judged all the same.
        with serial_blas(), np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            self._stages(run, start)
        if run.best is None:
            run.offer(np.zeros(problem.n_variables))
        return run.answer()

    def _stages(self, run: Run, start: Floats | None) -> None:
        raise NotImplementedError


class InteriorPoint(_Staged):
    """A few dozen steps on all rows. It holds features², or n² for a kernel that is not linear."""

    name: ClassVar[str] = "interior-point"

    def _stages(self, run: Run, start: Floats | None) -> None:
        follow_path(run, system_of(run.problem))


class ProximalNewton(_Staged):
    """A few dozen steps on the rows near the margin. It holds what `InteriorPoint` does."""

    name: ClassVar[str] = "newton"

    def _stages(self, run: Run, start: Floats | None) -> None:
        system = system_of(run.problem)
        if start is not None:
            run.offer(run.problem.d * start)
        if not run.done:
            _converge(run, warm_start(run, system) if _near(run) else cold_start(run, system))


class CoordinateDescent(_Staged):
    """The linear kernel with any number of features, in memory that is linear in the data."""

    name: ClassVar[str] = "coordinate"

    def _stages(self, run: Run, start: Floats | None) -> None:
        problem, signed = run.problem, run.signed
        if type(problem.kernel) is not Linear:
            raise BackendError(
                f'The "coordinate" backend takes the linear kernel only, not {problem.kernel}. '
                'The "smo" backend takes any.'
            )
        coef = np.clip(0.0 if start is None else problem.d * start, signed.lower, signed.upper)
        if start is not None:
            run.offer(coef)
        cost = factoring_cost(problem)
        if not run.done:
            descend(run, coef, _SWEEPS_SHARE * cost)
        if run.done or run.stopped:
            return
        if cost < _VISITS * min(problem.X.shape) and (system := _if_it_fits(problem)):
            _converge(run, warm_start(run, system) if _near(run) else cold_start(run, system))
        else:  # a cold start's many steps would cost too much here
            _converge(run, warm_start(run, iterative_system(problem, run.budget)))


def _near(run: Run) -> bool:
    return run.best is not None and run.best.certificate.kkt_violation < _NEAR


def _converge(run: Run, rounds: Rounds) -> None:
    rounds.converge(_NEWTON_STEPS)
    if run.certified or run.stopped:
        return
    if rounds.system.accurate:
        follow_path(run, rounds.system)
    elif min(run.problem.X.shape) <= _LAST_RESORT and (system := _if_it_fits(run.problem)):
        follow_path(run, system)


def _if_it_fits(problem: DualProblem) -> System | None:
    try:
        return system_of(problem)
    except TooLargeError:
        return None
