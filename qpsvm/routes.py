"""Which backend "auto" takes, judged by the problem's properties."""

from qpsvm.backends import Backend, as_backend
from qpsvm.problem import DualProblem


def choose_backend(problem: DualProblem) -> tuple[Backend, str]:
    """The backend that "auto" takes for this problem, and why."""
    return as_backend("smo"), "it takes any kernel, and never holds n×n"
