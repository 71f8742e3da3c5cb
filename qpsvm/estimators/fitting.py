"""Solve the problems of a plan: on threads, within one time limit, from the last fit if asked."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, as_number
from qpsvm.backends import Callback, Progress, as_backend, name_of
from qpsvm.backends.smo import SMO
from qpsvm.cluster.rows import DaskRows
from qpsvm.cluster.tasks import is_dask, is_on_worker, spread, spreads
from qpsvm.errors import QpsvmError
from qpsvm.estimators import small_pairs
from qpsvm.estimators.fitted import Fitted
from qpsvm.estimators.plan import UNFINISHED, Plan, Solution
from qpsvm.estimators.probability import fit_sigmoid, held_out_values
from qpsvm.formulations import svc_problem
from qpsvm.kernels import Custom
from qpsvm.parallel import run_all, thread_count, threads
from qpsvm.problem import DualProblem
from qpsvm.progress import converging, counting
from qpsvm.result import Result
from qpsvm.routes import choose_backend, choose_for_worker
from qpsvm.solving import solve

_ON_BOUND = 1 - 1e-12  # an α that was on its bound comes back within rounding of it
_THREADED_ROWS = 300  # smaller problems spend their time in Python, where threads only queue
_SIDE_BY_SIDE = ("auto", "smo")  # others may hold all of P, or not be safe on several threads


def solve_plan(estimator: Any, plan: Plan) -> list[Solution]:
    """The solution of each problem, with the estimator's settings."""
    job, name, show = Job(estimator, plan), type(estimator).__name__, bool(estimator.verbose)
    with threads(estimator.n_jobs):
        if len(plan) == 1:
            with converging(name, estimator.tol, show=show) as progress:
                return [_solve_one(job, progress)]
        with counting(f"{name}, pairs of classes", len(plan), show=show) as advance:
            return _solve_pairs(job, advance)


def _solve_one(job: "Job", progress: Callback | None) -> Solution:
    (solution,) = _solved_together(job, lambda count: None)
    if solution is None:
        return job.solution(0, progress)
    if progress:
        found, steps = solution.summary.certificate, solution.summary.iterations
        progress(Progress(steps, found.kkt_violation, found.dual_objective))
    return solution


def _solve_pairs(job: "Job", advance: Callable[..., None]) -> list[Solution]:
    plan, solutions = job.plan, _solved_together(job, advance)
    pending = [index for index, solution in enumerate(solutions) if solution is None]

    def solve_pair(index: int) -> None:
        solutions[index] = job.pair(index)
        advance()

    sizes = np.bincount(plan.y)[plan.pairs,].sum(axis=1)
    largest_first = sorted(pending, key=lambda i: -sizes[i])  # so that all workers end together
    if spreads(job.estimator.backend, plan.X):
        found = spread(Job.pair, job, largest_first, lambda _: advance())
        for index, solution in zip(largest_first, found, strict=True):
            solutions[index] = solution
    elif len(pending) > 1 and _side_by_side(job.estimator.backend, plan):
        run_all(solve_pair, largest_first)
    else:
        for index in pending:
            solve_pair(index)
    return solutions


def _solved_together(job: "Job", advance: Callable[..., None]) -> list[Any]:
    """What the route for small classes solves, if it is open to this job; None for the rest."""
    estimator, plan = job.estimator, job.plan
    C = getattr(estimator, "C", None)
    plain = estimator.backend == "auto" and estimator.max_iter in (-1, None)
    if not (
        plain
        and job.last is None
        and job.seed is None
        and getattr(plan.formulation, "func", None) is svc_problem
        and not (isinstance(C, float) and math.isinf(C))
        and not isinstance(plan.X, DaskRows)
        and small_pairs.suits(plan, estimator.cache_size)
    ):
        return [None] * len(plan)
    C, tol = as_number(C, "C", above=0), float(estimator.tol)
    return small_pairs.SmallPairs(plan, C, tol, job.deadline or math.inf).solutions(advance)


def _side_by_side(backend: Any, plan: Plan) -> bool:
    """Whether to give each thread problems of its own, and not a share of each problem."""
    return (
        (backend if isinstance(backend, str) else name_of(backend)) in _SIDE_BY_SIDE
        and not isinstance(plan.kernel, Custom)
        and not isinstance(plan.X, DaskRows)
        and 2 * len(plan.y) / len(plan.classes) >= _THREADED_ROWS
        and 2 * len(plan) > thread_count()
    )


def _with_cache(backend: Any, problem: DualProblem, megabytes: float) -> tuple[Any, str]:
    """SMO with this budget, where a name leads to it and the budget can bind; and auto's reason."""
    if is_dask(backend) and is_on_worker(problem.X):  # a pair, or a fit of a search
        return choose_for_worker(problem, megabytes)
    whole_kernel = 8e-6 * problem.n_samples**2
    if not isinstance(backend, str) or whole_kernel <= min(megabytes, SMO.cache_size):
        return backend, ""
    solver, reason = choose_backend(problem) if backend == "auto" else (as_backend(backend), "")
    if type(solver) is SMO:
        return replace(solver, cache_size=megabytes), reason
    return backend, ""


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

    def __getstate__(self) -> tuple[dict[str, Any], float]:
        return vars(self), time.perf_counter()

    def __setstate__(self, state: tuple[dict[str, Any], float]) -> None:
        """A worker's clock has another zero."""
        vars(self).update(state[0])
        if self.deadline is not None:
            self.deadline += time.perf_counter() - state[1]

    def solution(self, index: int, progress: Callback | None = None) -> Solution:
        """Build, solve and summarise one problem."""
        problem = self.plan.problem(index)
        return self.summarise(index, self.solve(problem, self._start(index, problem), progress))

    def pair(self, index: int) -> Solution:
        """`solution`, with the two classes named in any error."""
        try:
            return self.solution(index)
        except QpsvmError as error:
            labels = self.plan.labels(index) or ()
            error.add_note("This was for the classes {!r} and {!r}.".format(*labels))
            raise

    def summarise(self, index: int, result: Result) -> Solution:
        """What the estimator keeps of a problem's result, with its probabilities if it has any."""
        solution = self.plan.summarise(index, result)
        if self.seed is None:
            return solution
        return self._calibrated(index, result, solution, self.seed)

    def _calibrated(self, index: int, result: Result, solution: Solution, seed: int) -> Solution:
        """With Platt's sigmoid. If a limit cuts one of its folds short, the status says so."""
        plan, rows, summary = self.plan, self.plan.rows(index), solution.summary

        def refit(kept: Floats) -> Floats:
            nonlocal summary
            fold = self.solve(plan.problem(index, kept), result.alpha)
            if fold.status in UNFINISHED:
                summary = replace(summary, status=fold.status)
            return fold.training_values

        weights = plan.weights[rows]
        values = held_out_values(refit, result, weights, seed)
        if plan.class_weight is not None:  # they move the boundary, and not the odds
            weights = weights / plan.class_weight[plan.y[rows]]
        sigmoid = fit_sigmoid(values, result.problem.d > 0, weights)
        return solution._replace(summary=summary, sigmoid=sigmoid)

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
        alpha = np.maximum(problem.d * coef[problem.sample], problem.lb)
        return np.where(alpha < _ON_BOUND * problem.ub, alpha, problem.ub)
