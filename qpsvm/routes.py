"""Which backend "auto" takes, judged by the problem's properties."""

from qpsvm.backends import Backend, as_backend
from qpsvm.backends.linear_system import is_linear_system
from qpsvm.kernels import Linear
from qpsvm.problem import DualProblem

_NARROW = 1000  # a Newton system of this order is factored in milliseconds


def choose_backend(problem: DualProblem) -> tuple[Backend, str]:
    """The backend that "auto" takes for this problem, and why."""
    if is_linear_system(problem):
        return as_backend("linear-system"), "without bounds, the problem is a linear system"
    if type(problem.kernel) is Linear and min(problem.X.shape) <= _NARROW:
        return as_backend("interior-point"), "the kernel is linear, with few features or rows"
    return as_backend("smo"), "it takes any kernel, and never holds n×n"
