"""What the backends that call an outside QP solver have in common."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, ClassVar, TypeAlias

from qpsvm.arrays import Floats
from qpsvm.backends.base import Answer, Budget, Callback, Progress
from qpsvm.backends.standard_form import StandardForm, normalised, standard_form
from qpsvm.cleanup import clean
from qpsvm.errors import BackendError
from qpsvm.problem import DualProblem

# A solver's own tolerance, as a share of `tol`. Its residuals must be well below the KKT violation
# for the clean-up to tell the bounds that hold. More digits cost little only with interior points.
INTERIOR_POINT_SHARE, FIRST_ORDER_SHARE = 1e-5, 1e-2
_TIGHTEST = 1e-14  # no solver gets its residuals under this in float64

Check: TypeAlias = Callable[[Floats, int], bool]  # whether x, after so many iterations, will do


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
    footprint: ClassVar[float]  # a little over its measured peak, in bytes per entry of a dense P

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
        form, unit = normalised(form, problem)
        timings = {"build": time.perf_counter() - began}
        if stopped := budget.exhausted(0):
            return Answer(start, "not started", stopped=stopped, convex=True, timings=timings)

        def alpha_of(x: Floats) -> Floats:
            return unit * x[: problem.n_variables]

        def suffices(x: Floats, iterations: int) -> bool:
            found = clean(problem, alpha_of(x), tol).certificate
            if progress is not None:
                progress(Progress(iterations, found.kkt_violation, found.dual_objective))
            return found.holds(tol)

        answer = self.run(form, tol, budget, suffices)
        return replace(
            answer,
            alpha=None if answer.alpha is None else alpha_of(answer.alpha),
            convex=True,
            timings=timings | answer.timings,
        )

    def run(self, form: StandardForm, tol: float, budget: Budget, suffices: Check) -> Answer:
        """Call the solver, and answer with its whole x. If it can pause, it may stop early."""
        raise NotImplementedError


def failure(error: Exception) -> Answer:
    """A solver's own exception, which `solve` reports with the likely cause."""
    return Answer(None, f"{type(error).__name__}: {error}", final=True)
