"""What the backends that call an outside QP solver have in common."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, ClassVar

from qpsvm.arrays import Floats
from qpsvm.backends.base import Answer, Budget, Callback
from qpsvm.backends.standard_form import StandardForm, standard_form
from qpsvm.errors import BackendError
from qpsvm.problem import DualProblem

# A solver's own tolerance, as a share of `tol`. Its residuals must be well below the KKT violation
# for the clean-up to tell the bounds that hold. More digits cost little only with interior points.
INTERIOR_POINT_SHARE, FIRST_ORDER_SHARE = 1e-5, 1e-1
_TIGHTEST = 1e-14  # no solver gets its residuals under this in float64


def own_tolerance(tol: float, share: float) -> float:
    return max(share * tol, _TIGHTEST)


def iterations_allowed(budget: Budget, cap: int) -> int:
    """The user's limit, or else the `cap` past which the solver is taken to be stuck."""
    return cap if budget.max_iter is None else min(budget.max_iter, 2**31 - 1)


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise BackendError(f"{name} is not installed. Run: pip install {name}") from error


@dataclass(frozen=True, kw_only=True)
class Outside:
    """A backend that hands the standard form to another library's solver."""

    factored: bool = True  # with the linear kernel, make w a variable and form no n×n matrix
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the solver's own

    package: ClassVar[str]
    footprint: ClassVar[float]  # the measured peak of memory, in bytes per entry of a dense P

    def __post_init__(self) -> None:
        library(self.package)

    @property
    def name(self) -> str:
        return self.package

    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        began = time.perf_counter()
        form = standard_form(problem, self.footprint, factored=self.factored)
        timings = {"build": time.perf_counter() - began}
        if stopped := budget.exhausted(0):
            return Answer(start, "not started", stopped=stopped, convex=True, timings=timings)
        answer = self.run(form, tol * min(1.0, problem.model.fixed_unit), budget, start)
        return replace(
            answer,
            alpha=None if answer.alpha is None else answer.alpha[: problem.n_variables].copy(),
            convex=True,
            timings=timings | answer.timings,
        )

    def run(self, form: StandardForm, tol: float, budget: Budget, start: Floats | None) -> Answer:
        """Call the solver. The answer's `alpha` is its whole x."""
        raise NotImplementedError


def failure(error: Exception) -> Answer:
    """A solver's own exception, which `solve` reports with the likely cause."""
    return Answer(None, f"{type(error).__name__}: {error}", final=True)
