"""OSQP, called directly: the alternating direction method of multipliers."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.backends import outside
from qpsvm.backends.base import Answer, Budget
from qpsvm.backends.standard_form import StandardForm

MOST_ITERATIONS = 50_000  # well-scaled problems take hundreds or a few thousand
# Its residuals shrink slowly long after it has found the bounds that hold. So it runs in legs that
# grow from this many iterations, and stops when the clean-up can certify where it is.
_FIRST_LEG = 600
# OSQP swaps the process's handler of Ctrl-C while it runs. Two runs at once would lose Python's.
ONE_AT_A_TIME = threading.Lock()
SETTINGS: dict[str, Any] = {
    "polishing": False,  # it would lose Ctrl-C, and the shared clean-up solves the same system
    "rho": 1.0,  # the step that suits α and f of size one
    "adaptive_rho_interval": 200,  # at its default of 50, ρ can swing to and fro for ever
}


@dataclass(frozen=True, kw_only=True)
class OSQP(outside.Outside):
    """OSQP. `options` are its own settings, such as `{"polishing": True}`."""

    package = "osqp"
    footprint = 56.0

    def run(
        self, form: StandardForm, tol: float, budget: Budget, suffices: outside.Check
    ) -> Answer:
        import osqp

        eps = outside.own_tolerance(tol, outside.FIRST_ORDER_SHARE)
        settings = SETTINGS | {"verbose": False, "eps_abs": eps, "eps_rel": eps}
        settings["max_iter"] = outside.iterations_allowed(budget, MOST_ITERATIONS)
        P = sp.triu(sp.csc_matrix(form.P), format="csc")
        A = sp.vstack([form.A, sp.eye(len(form.lb), len(form.q))], format="csc")
        low, high = np.concatenate([form.b, form.lb]), np.concatenate([form.b, form.ub])
        settings |= self.options
        solver, allowed, done = osqp.OSQP(), settings["max_iter"], 0
        try:
            solver.setup(P, form.q, A, low, high, **settings)
        except Exception as error:
            return outside.failure(error)
        while True:
            solver.update_settings(max_iter=min(_FIRST_LEG + done // 2, allowed - done))
            if math.isfinite(budget.deadline):
                solver.update_settings(time_limit=budget.seconds_left or 1e-9)  # it refuses zero
            with ONE_AT_A_TIME:
                found = solver.solve(raise_error=False)
            said, done = found.info.status, done + found.info.iter
            if said == "interrupted":
                raise KeyboardInterrupt
            usable = "infeasible" not in said and said != "problem non convex"
            if said == "solved" or not usable or done >= allowed or budget.exhausted(done):
                return Answer(found.x if usable else None, said, done, final=said != "solved")
            if suffices(found.x, done):
                return Answer(found.x, "stopped early", done)
