"""cvxpy: the problem as an ordinary `cvxpy.Problem`, and any of its QP solvers as a backend."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from qpsvm.backends import osqp, outside, piqp
from qpsvm.backends.base import Answer, Budget
from qpsvm.backends.standard_form import StandardForm, standard_form
from qpsvm.errors import BackendError
from qpsvm.problem import DualProblem


class _Dialect(NamedTuple):
    """What one solver calls its settings."""

    tolerances: tuple[str, ...]
    share: float
    max_iter: str
    most_iterations: int
    time_limit: str | None


_EPS, _EXACT, _ADMM = (
    ("eps_abs", "eps_rel"),
    outside.INTERIOR_POINT_SHARE,
    outside.FIRST_ORDER_SHARE,
)
_CLARABEL = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
_DIALECTS = {  # any other solver runs at its own defaults, and by `options`
    "CLARABEL": _Dialect(_CLARABEL, _EXACT, "max_iter", 200, "time_limit"),
    "HIGHS": _Dialect((), _EXACT, "qp_iteration_limit", 1_000_000, "time_limit"),
    "OSQP": _Dialect(_EPS, _ADMM, "max_iter", osqp.MOST_ITERATIONS, "time_limit"),
    "PIQP": _Dialect(piqp.TOLERANCES, _EXACT, "max_iter", piqp.MOST_ITERATIONS, None),
    "SCS": _Dialect(_EPS, _ADMM, "max_iters", osqp.MOST_ITERATIONS, "time_limit_secs"),
}


def cvxpy_solvers() -> list[str]:
    """The installed solvers of cvxpy that take a QP. Each is the backend "cvxpy:NAME"."""
    cp = outside.library("cvxpy")
    from cvxpy.reductions.solvers.defines import QP_SOLVERS, SOLVER_MAP_CONIC

    cones = {name for name, own in SOLVER_MAP_CONIC.items() if cp.SOC in own.SUPPORTED_CONSTRAINTS}
    return sorted(set(cp.installed_solvers()) & {*QP_SOLVERS, *cones})


def to_cvxpy(problem: DualProblem, *, factored: bool = True) -> tuple[Any, Any]:
    """The problem as a `cvxpy.Problem`, and its variable α.

    The first constraint is A_eq α = b_eq. Where that is one equality, its dual value is b.
    """
    # Not centred: that would change the multipliers, and the problem if the equality is dropped.
    form = standard_form(problem, CVXPY.footprint, factored=factored, centred=False)
    return _modelled(form)


def _modelled(form: StandardForm) -> tuple[Any, Any]:
    cp = outside.library("cvxpy")
    size, width = len(form.lb), len(form.q) - len(form.lb)
    own = len(form.b) - width
    alpha = cp.Variable(size, name="alpha")
    constraints = [form.A[:own, :size] @ alpha == form.b[:own]]
    if sp.issparse(form.P):
        quadratic = cp.quad_form(alpha, cp.psd_wrap(form.P[:size, :size]))
    else:
        quadratic = cp.quad_form(alpha, cp.psd_wrap(form.P))  # or rounding in K fails its check
    if width:
        w = cp.Variable(width, name="w")
        constraints.append(form.A[own:, :size] @ alpha == w)
        quadratic += cp.sum_squares(w)
    if len(low := np.flatnonzero(np.isfinite(form.lb))):
        constraints.append(alpha[low] >= form.lb[low])
    if len(high := np.flatnonzero(np.isfinite(form.ub))):
        constraints.append(alpha[high] <= form.ub[high])
    return cp.Problem(cp.Minimize(quadratic / 2 + form.q[:size] @ alpha), constraints), alpha


@dataclass(frozen=True)
class CVXPY(outside.Outside):
    """One of `cvxpy_solvers()`, through cvxpy. `options` are that solver's own settings."""

    solver: str = "CLARABEL"  # cvxpy's own default is OSQP, which is a backend already

    package = "cvxpy"
    footprint = 192.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "solver", str(self.solver).upper())
        if self.solver not in (installed := cvxpy_solvers()):
            raise BackendError(
                f"cvxpy has no QP solver {self.solver!r} installed. Use {', '.join(installed)}."
            )

    @property
    def name(self) -> str:
        return f"cvxpy:{self.solver}"

    def run(
        self, form: StandardForm, tol: float, budget: Budget, suffices: outside.Check
    ) -> Answer:
        began = time.perf_counter()
        program, alpha = _modelled(form)
        try:
            # The three steps of `program.solve`, apart: it warns, and hides an interruption.
            data, chain, inverse = program.get_problem_data(self.solver, solver_opts={})
            timings = {"compile": time.perf_counter() - began}
            with osqp.ONE_AT_A_TIME if self.solver == "OSQP" else nullcontext():
                settings = self._settings(tol, budget)
                raw = chain.solve_via_data(program, data, solver_opts=settings)
            if self._interrupted(raw):
                raise KeyboardInterrupt
            found = chain.invert(raw, inverse)
        except Exception as error:
            return outside.failure(error)
        return Answer(
            (found.primal_vars or {}).get(alpha.id),
            found.status,
            found.attr.get("num_iters") or 0,
            final=found.status != "optimal" or self.solver not in _DIALECTS,
            timings=timings,
        )

    def _settings(self, tol: float, budget: Budget) -> dict[str, Any]:
        settings: dict[str, Any] = dict(osqp.SETTINGS) if self.solver == "OSQP" else {}
        if dialect := _DIALECTS.get(self.solver):
            settings |= dict.fromkeys(dialect.tolerances, outside.own_tolerance(tol, dialect.share))
            settings[dialect.max_iter] = outside.iterations_allowed(budget, dialect.most_iterations)
            if dialect.time_limit and math.isfinite(budget.deadline):
                settings[dialect.time_limit] = budget.seconds_left or 1e-9  # zero means no limit
        return settings | dict(self.options)

    def _interrupted(self, raw: Any) -> bool:
        """OSQP and SCS catch Ctrl-C themselves, and cvxpy reports a failed solve."""
        if self.solver == "OSQP":
            return raw.info.status == "interrupted"
        return self.solver == "SCS" and "interrupted" in raw["info"]["status"]
