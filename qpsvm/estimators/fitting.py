"""Solve the problems of a plan: on threads, within one time limit, from the last fit if asked."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, as_number
from qpsvm.backends import Callback, as_backend, name_of
from qpsvm.backends.smo import SMO
from qpsvm.errors import QpsvmError
from qpsvm.estimators.fitted import Fitted
from qpsvm.estimators.plan import Plan, Solution
from qpsvm.estimators.probability import fit_sigmoid, held_out_values
from qpsvm.kernels import Custom
from qpsvm.parallel import run_all, thread_count, threads
from qpsvm.problem import DualProblem
from qpsvm.progress import converging, counting
from qpsvm.result import Result
from qpsvm.routes import choose_backend
from qpsvm.solving import solve

_THREADED_ROWS = 300  # smaller problems spend their time in Python, where threads only queue
_SIDE_BY_SIDE = ("auto", "smo")  # others may hold all of P, or not be safe on several threads


def solve_plan(estimator: Any, plan: Plan) -> list[Solution]:
    """The solution of each problem, with the estimator's settings."""
    job, name, show = Job(estimator, plan), type(estimator).__name__, bool(estimator.verbose)
    with threads(estimator.n_jobs):
        if len(plan) == 1:
            with converging(name, estimator.tol, show=show) as progress:
                return [job.solution(0, progress)]
        with counting(f"{name}, pairs of classes", len(plan), show=show) as advance:

            def solve_pair(index: int) -> Solution:
                try:
                    solution = job.solution(index)
                except QpsvmError as error:
                    error.add_note(
                        "This was for the classes {!r} and {!r}.".format(*plan.labels(index) or ())
                    )
                    raise
                advance()
                return solution

            if not _side_by_side(estimator.backend, plan):
                return [solve_pair(index) for index in range(len(plan))]
            # The largest go first, so that the threads end together.
            sizes = np.bincount(plan.y)[plan.pairs,].sum(axis=1)
            order = np.argsort(-sizes, kind="stable")
            solutions = run_all(solve_pair, order.tolist())
            return [solutions[place] for place in np.argsort(order)]


def _side_by_side(backend: Any, plan: Plan) -> bool:
    """Whether to give each thread problems of its own, and not a share of each problem."""
    return (
        (backend if isinstance(backend, str) else name_of(backend)) in _SIDE_BY_SIDE
        and not isinstance(plan.kernel, Custom)
        and 2 * len(plan.y) / len(plan.classes) >= _THREADED_ROWS
        and 2 * len(plan) > thread_count()
    )


def _with_cache(backend: Any, problem: DualProblem, megabytes: float) -> tuple[Any, str]:
    """SMO with this budget, where a name leads to it and the budget can bind; and auto's reason."""
    if not isinstance(backend, str) or 8e-6 * problem.n_samples**2 <= min(
        megabytes, SMO.cache_size
    ):
        return backend, ""
    solver, reason = choose_backend(problem) if backend == "auto" else (as_backend(backend), "")
    return (replace(solver, cache_size=megabytes), reason) if type(solver) is SMO else (backend, "")


class Job:
    """An estimator's settings at work on a plan. Its time limit runs from when it is made."""

    def __init__(self, estimator: Any, plan: Plan) -> None:
        self.estimator, self.plan = estimator, plan
        self.deadline = None
        if estimator.time_limit is not None:
            seconds = as_number(estimator.time_limit, "time_limit", least=0)
            self.deadline = time.perf_counter() + seconds
        last: Fitted | None = getattr(estimator, "_fitted", None) if estimator.warm_start else None
        alike = last is not None and last.shape == plan.X.shape and len(last.results) == len(plan)
        self.last = last if alike else None
        self.last_coef = last.coef.tocsc() if last is not None and alike else None
        self.seed = estimator._probability_seed()

    def solution(self, index: int, progress: Callback | None = None) -> Solution:
        """Build, solve and summarise one problem."""
        problem = self.plan.problem(index)
        return self.summarise(index, self.solve(problem, self._start(index, problem), progress))

    def summarise(self, index: int, result: Result) -> Solution:
        """What the estimator keeps of a problem's result, with its probabilities if it has any."""
        problem = result.problem
        solution = self.plan.summarise(index, result)
        if self.seed is None:
            return solution
        weights = self.plan.weights[self.plan.rows(index)]

        def refit(kept: Floats) -> Floats:
            return self.solve(self.plan.problem(index, kept), result.alpha).training_values

        values = held_out_values(refit, result, weights, self.seed)
        if self.plan.class_weight is not None:  # they move the boundary, and not the odds
            weights = weights / self.plan.class_weight[self.plan.y[self.plan.rows(index)]]
        return solution._replace(sigmoid=fit_sigmoid(values, problem.d > 0, weights))

    def solve(
        self, problem: DualProblem, start: Floats | None = None, progress: Callback | None = None
    ) -> Result:
        """`qpsvm.solve` with the estimator's backend, tolerance and limits."""
        estimator = self.estimator
        left = None if self.deadline is None else max(0.0, self.deadline - time.perf_counter())
        backend, reason = _with_cache(estimator.backend, problem, estimator.cache_size)
        result = solve(
            problem,
            backend,
            estimator.tol,
            time_limit=left,
            max_iter=None if estimator.max_iter == -1 else estimator.max_iter,
            start=start,
            progress=progress,
        )
        return replace(result, reason=reason) if reason else result

    def _start(self, index: int, problem: DualProblem) -> Floats | None:
        """The last fit's α, read back from its coefficients. `solve` makes it feasible."""
        if self.last is None or self.last_coef is None:
            return None
        column, summary = self.last_coef[:, [index]], self.last.results[index]
        coef = np.zeros(self.last.shape[0])
        coef[self.last.support[column.indices]] = column.data
        if len(self.plan) > 1:
            coef = -coef[self.plan.rows(index)]
        if summary.radius is not None:  # SVDD's f has 2α
            coef /= 2
        elif summary.classes is not None and summary.rho:  # ν-SVC's has α / ρ
            coef *= summary.rho
        return np.clip(problem.d * coef[problem.sample], problem.lb, problem.ub)
