"""A whole problem in a Dask task, solved so that cancelling the task stops it."""

from dataclasses import dataclass, field

from qpsvm.arrays import Floats
from qpsvm.backends.base import Answer, Backend, Budget, Callback
from qpsvm.cluster.client import Task
from qpsvm.problem import DualProblem
from qpsvm.status import Status


@dataclass(frozen=True)
class _Watched(Budget):
    """Solvers look at their budget often, so that is where they learn of it."""

    task: Task = field(default_factory=Task)

    def exhausted(self, iterations: int) -> Status | None:
        self.task.check()
        return super().exhausted(iterations)


@dataclass(frozen=True)
class Cancellable:
    solver: Backend
    name: str = "dask"

    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        watched = _Watched(budget.deadline, budget.max_iter)
        return self.solver.solve(problem, tol, watched, start, progress)
