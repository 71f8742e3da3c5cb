"""OSQP, called directly: the alternating direction method of multipliers."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Floats
from qpsvm.backends import outside
from qpsvm.backends.base import Answer, Budget
from qpsvm.backends.standard_form import StandardForm

MOST_ITERATIONS = 50_000  # well-scaled problems take hundreds or a few thousand
# OSQP swaps the process's handler of Ctrl-C while it runs. Two runs at once would lose Python's.
ONE_AT_A_TIME = threading.Lock()
# Ctrl-C during polishing would be lost, and the shared clean-up solves the same linear system.
SETTINGS: dict[str, Any] = {"polishing": False}


@dataclass(frozen=True, kw_only=True)
class OSQP(outside.Outside):
    """OSQP. `options` are its own settings, such as `{"polishing": True}`."""

    package = "osqp"
    footprint = 64.0

    def run(self, form: StandardForm, tol: float, budget: Budget, start: Floats | None) -> Answer:
        import osqp

        eps = outside.own_tolerance(tol, outside.FIRST_ORDER_SHARE)
        settings = SETTINGS | {"verbose": False, "eps_abs": eps, "eps_rel": eps}
        settings["max_iter"] = outside.iterations_allowed(budget, MOST_ITERATIONS)
        P = sp.csc_matrix(sp.triu(form.P))
        A = sp.vstack([form.A, sp.eye(len(form.lb), len(form.q))], format="csc")
        low, high = np.concatenate([form.b, form.lb]), np.concatenate([form.b, form.ub])
        if math.isfinite(budget.deadline):
            settings["time_limit"] = budget.seconds_left or 1e-9  # it refuses zero
        solver = osqp.OSQP()
        try:
            solver.setup(P, form.q, A, low, high, **settings | dict(self.options))
            if start is not None:
                solver.warm_start(x=form.extended(start))
            with ONE_AT_A_TIME:
                found = solver.solve(raise_error=False)
        except Exception as error:
            return outside.failure(error)
        said = found.info.status
        if said == "interrupted":
            raise KeyboardInterrupt
        failed = "infeasible" in said or said == "problem non convex"  # x is then no answer
        return Answer(None if failed else found.x, said, found.info.iter, final=said != "solved")
