"""PIQP: a proximal interior-point method, with dense linear algebra for a dense P."""

import math
import time
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from qpsvm.backends import outside
from qpsvm.backends.base import Answer, Budget
from qpsvm.backends.standard_form import StandardForm
from qpsvm.status import Status

MOST_ITERATIONS = 250  # its own default; it takes 10 to 40
TOLERANCES = ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel")


@dataclass(frozen=True, kw_only=True)
class PIQP(outside.Outside):
    """PIQP, from the extra `qpsvm[piqp]`. `options` are its own settings."""

    package = "piqp"
    footprint = 56.0

    def run(
        self, form: StandardForm, tol: float, budget: Budget, suffices: outside.Check
    ) -> Answer:
        import piqp

        if sp.issparse(form.P):
            solver, P, A = piqp.SparseSolver(), form.P, form.A
        else:
            solver, P, A = piqp.DenseSolver(), form.P.T, form.A.toarray(order="F")
        free = np.full(len(form.q) - len(form.lb), np.inf)
        low, high = np.concatenate([form.lb, -free]), np.concatenate([form.ub, free])
        eps = outside.own_tolerance(tol, outside.INTERIOR_POINT_SHARE)
        allowed = outside.iterations_allowed(budget, MOST_ITERATIONS)
        settings = dict.fromkeys(TOLERANCES, eps) | {"max_iter": allowed} | dict(self.options)
        short_of_time = False
        try:
            for name, value in settings.items():
                setattr(solver.settings, name, value)
            solver.setup(P, form.q, A, form.b, x_l=low, x_u=high)
            if math.isfinite(budget.deadline):
                # It has no time limit: time a run of one iteration, which factorises twice.
                solver.settings.max_iter, began = 1, time.perf_counter()
                solver.solve()
                affordable = 2 * budget.seconds_left / (time.perf_counter() - began)
                short_of_time = affordable < settings["max_iter"]
                solver.settings.max_iter = max(1, int(min(affordable, settings["max_iter"])))
            status = solver.solve()
        except Exception as error:
            return outside.failure(error)
        said = status.name.removeprefix("PIQP_").replace("_", " ").lower()
        return Answer(
            None if "infeasible" in said or "invalid" in said else solver.result.x.copy(),
            said,
            solver.result.info.iter,
            stopped=Status.TIME_LIMIT if short_of_time and said == "max iter reached" else None,
            final=said != "solved",
        )
