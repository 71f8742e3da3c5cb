"""Which backend "auto" takes, judged by the problem's properties."""

from qpsvm.backends import Backend, as_backend, name_of
from qpsvm.backends.linear_system import is_linear_system
from qpsvm.backends.newton.systems import factoring_cost
from qpsvm.backends.smo import SMO
from qpsvm.cluster.rows import RemoteRows
from qpsvm.kernels import Linear
from qpsvm.problem import DualProblem

# Coordinate descent takes this many sweeps even on easy data, and Python's share of them is worth
# this many visits to a row.
_SWEEPS, _OVERHEAD = 40, 2e4


def choose_backend(problem: DualProblem) -> tuple[Backend, str]:
    """The backend that "auto" takes for this problem, and why."""
    if isinstance(problem.X, RemoteRows):
        return as_backend("dask"), "X is a Dask array"
    if is_linear_system(problem):
        return as_backend("linear-system"), "without bounds, the problem is a linear system"
    if type(problem.kernel) is Linear:
        return _for_linear(problem)
    return as_backend("smo"), "it takes any kernel, and never holds n×n"


def choose_for_worker(problem: DualProblem, cache_size: float) -> tuple[Backend, str]:
    """What "auto" takes, for a whole problem in a Dask task: cancelling the task stops it."""
    from qpsvm.backends.dask.cancellable import Cancellable

    solver = choose_backend(problem)[0]
    solver = SMO(cache_size) if type(solver) is SMO else solver
    return Cancellable(solver), f"{name_of(solver)}, on one worker"


def _for_linear(problem: DualProblem) -> tuple[Backend, str]:
    if factoring_cost(problem) <= _SWEEPS * problem.n_variables + _OVERHEAD:
        return as_backend("newton"), "the kernel is linear, with few features or few rows"
    return as_backend("coordinate"), "the kernel is linear, with many features and many rows"
