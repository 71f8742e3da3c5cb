"""Choose a backend, run it, clean its answer up, and certify it."""

import math
import time
from numbers import Integral
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, as_number, as_vector
from qpsvm.backends import Answer, Backend, Budget, Callback, as_backend, name_of
from qpsvm.certificate import Assessment, assess
from qpsvm.cleanup import clean, feasible_alpha
from qpsvm.cluster.rows import RemoteRows
from qpsvm.diagnosis import diagnose, likely_cause
from qpsvm.errors import BackendError, InputError, NoMarginError, SolverError
from qpsvm.models import NuClassifier
from qpsvm.parallel import threads
from qpsvm.problem import DualProblem
from qpsvm.result import Attempt, Result
from qpsvm.routes import choose_backend
from qpsvm.status import Status

_TIGHTEN = (1.0, 1e-2, 1e-4, 1e-6)  # the shares of `tol` that a backend is asked for, in turn
_NO_MARGIN = 1e-6  # after a failure, a ρ under this share of its natural size is taken for zero


def solve(
    problem: DualProblem,
    backend: Backend | str = "auto",
    tol: float = 1e-3,
    *,
    time_limit: float | None = None,
    max_iter: int | None = None,
    start: Any = None,
    progress: Callback | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Solve the problem until its KKT violation is certified to be at most `tol`.

    Raises `SolverError` if that cannot be done. Only `time_limit` (seconds) and `max_iter` give an
    unfinished result, whose status says so. `start` is an α to begin from, which is made feasible;
    `progress` is called with a `Progress` now and then; `n_jobs` limits the threads.
    """
    began = time.perf_counter()
    if not isinstance(problem, DualProblem):
        raise InputError(
            f"solve takes a problem, such as svc_problem(X, y), not {type(problem).__name__}."
        )
    tol = as_number(tol, "tol", above=0)
    limit = math.inf if time_limit is None else as_number(time_limit, "time_limit", least=0)
    if max_iter is not None and not (isinstance(max_iter, Integral) and max_iter >= 0):
        raise InputError(f"max_iter must be None or a whole number from 0 up, not {max_iter!r}.")
    if start is not None:
        start = feasible_alpha(problem, problem.d * as_vector(start, "start", problem.n_variables))
    with threads(n_jobs):
        if isinstance(backend, str) and backend == "auto":
            solver, reason = choose_backend(problem)
        else:
            solver, reason = as_backend(backend), "as asked"
        if isinstance(problem.X, RemoteRows) and name_of(solver) != "dask":
            raise BackendError(
                f"X is a Dask array, which {name_of(solver)} does not take. "
                'Use the backend "dask", or X.compute().'
            )
        attempts: list[Attempt] = []
        timings: dict[str, float] = {}
        best = None
        for share in _TIGHTEN:
            used = sum(attempt.iterations for attempt in attempts)
            budget = Budget(began + limit, None if max_iter is None else max_iter - used)
            called = time.perf_counter()
            answer = solver.solve(problem, share * tol, budget, start, progress)
            seconds = time.perf_counter() - called
            alpha = _alpha_of(answer, problem, solver)
            attempts.append(Attempt(share * tol, answer.said, alpha, answer.iterations, seconds))
            own = {**answer.timings, "solve": seconds - sum(answer.timings.values())}
            timings |= {phase: timings.get(phase, 0.0) + own[phase] for phase in own}
            found = _judged(problem, answer, alpha, tol)
            if best is None or found.certificate.kkt_violation <= best.certificate.kkt_violation:
                best, start = found, found.alpha
            stopped = answer.stopped or budget.exhausted(answer.iterations)
            if best.certificate.holds(tol) or stopped or answer.final:
                break
    assert best is not None
    if best.certificate.holds(tol):
        convex = problem.kernel.taken_as_convex if answer.convex is None else answer.convex
        status = Status.OPTIMAL if convex else Status.STATIONARY
    else:
        status = stopped or Status.INACCURATE
    total = time.perf_counter() - began
    phases = {**timings, "check": total - sum(timings.values()), "total": total}
    name, counters = name_of(solver), answer.counters
    result = Result(problem, best, status, tol, name, reason, tuple(attempts), phases, counters)
    raise_if_failed(result)
    return result


def _alpha_of(answer: Answer, problem: DualProblem, solver: Backend) -> Floats:
    """The backend's α; all NaN if it has none."""
    if not isinstance(answer, Answer):
        raise BackendError(f"{name_of(solver)} must return a qpsvm.Answer, not {type(answer)}.")
    if answer.alpha is None:
        return np.full(problem.n_variables, np.nan)
    alpha = np.array(answer.alpha, dtype=np.float64)
    if alpha.shape != (problem.n_variables,):
        raise BackendError(
            f"{name_of(solver)} returned α of shape {alpha.shape}, not ({problem.n_variables},)."
        )
    return alpha


def _judged(problem: DualProblem, answer: Answer, alpha: Floats, tol: float) -> Assessment:
    if answer.assessment is not None and answer.assessment.alpha is answer.alpha:
        return answer.assessment
    if np.abs(alpha).max() < 1e100:  # not NaN, nor so large that its products overflow
        return clean(problem, alpha, tol)
    return assess(problem, feasible_alpha(problem, np.zeros(problem.n_variables)))


def raise_if_failed(result: Result) -> None:
    problem, found = result.problem, result.assessment
    failed = result.status == Status.INACCURATE
    if isinstance(problem.model, NuClassifier):
        rho = problem.model.unit(found.offsets, found.quadratic)
        if failed:
            no_margin = rho <= _NO_MARGIN * problem.points.scale * found.alpha.sum()
        else:
            no_margin = found.certificate.holds(result.tol) and (found.vanished or rho <= 0)
        if no_margin:
            raise NoMarginError(
                f"nu = {problem.model.parameters['nu']:g} is too small to leave a margin: the "
                f"classes overlap so much that ρ and w are zero, as far as {result.backend} can "
                "tell. Use a larger nu.",
                result,
            )
    if not failed:
        return
    said = f' (it said "{result.attempts[-1].said}")' if result.attempts[-1].said else ""
    if problem.model.hard_margin and not math.isfinite(found.certificate.primal_objective):
        clashes = "".join(
            f" {each.cause}" for each in diagnose(problem) if each.kind == "duplicates"
        )
        raise NoMarginError(
            f"The classes cannot be separated with {problem.kernel}, or only by a margin too thin "
            f"for {result.backend} to find{said}.{clashes} Use a finite C.",
            result,
        )
    raise SolverError(
        f"{result.backend} reached a KKT violation of {found.certificate.kkt_violation:.2g}, "
        f"not tol = {result.tol:g}{said}. {likely_cause(problem)}",
        result,
    )
