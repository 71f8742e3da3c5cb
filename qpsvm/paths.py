"""Related problems on the same rows, each started from its neighbour, sharing kernel work."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, as_number
from qpsvm.backends import Backend
from qpsvm.backends.smo import SMO
from qpsvm.cluster.tasks import slots, spread, spreads
from qpsvm.errors import InputError
from qpsvm.kernels.points import Memo, Points
from qpsvm.problem import DualProblem
from qpsvm.progress import counting
from qpsvm.result import Result
from qpsvm.routes import choose_for_worker
from qpsvm.solving import solve

_HELD_BY_BOUNDS = 0.3  # with more than this share of Σα on its upper bounds, α grows with C


def solve_path(
    problem: DualProblem,
    Cs: Iterable[float],
    backend: Backend | str = "auto",
    tol: float = 1e-3,
    *,
    verbose: bool = False,
    **options: Any,
) -> list[Result]:
    """The certified result for each C, in the order given. `options` go to each `solve`."""
    points = with_memo(problem.points)
    problems = [at_C(problem, C, points) for C in Cs]
    order = np.argsort([each.model.parameters["C"] for each in problems], kind="stable")
    rising = [problems[i] for i in order]
    # A callback must be called here, and with more workers than Cs, sharding uses them all.
    whole = spreads(backend, problem.X) and not options.get("progress")
    with counting("C", len(problems), show=verbose) as advance:
        if whole and len(rising) >= (hands := slots()):
            found = _dealt(problem, rising, hands, (backend, tol, options), advance)
        else:
            found = _climb(rising, backend, tol, advance, **options)
    points.memo = None  # the results hold the points, and should not hold the cache
    return [found[place] for place in np.argsort(order)]


def _climb(
    problems: list[DualProblem],
    backend: Backend | str,
    tol: float,
    advance: Callable[[], None],
    start: Any = None,
    **options: Any,
) -> list[Result]:
    results: list[Result] = []
    for problem in problems:
        start = grown(results[-1], problem) if results else start
        results.append(solve(problem, backend, tol, start=start, **options))
        advance()
    return results


def _dealt(
    base: DualProblem, problems: list[DualProblem], hands: int, how: Any, advance: Any
) -> list[Result]:
    """A path for each of the cluster's threads. Cs are dealt in turn, as large ones cost most."""
    Cs = [each.model.parameters["C"] for each in problems]
    shares = [Cs[hand::hands] for hand in range(hands)]
    found = spread(_on_worker, (base, *how), shares, lambda share: advance(len(share)))
    return [Result(each, **found[i % hands][i // hands]) for i, each in enumerate(problems)]


def _on_worker(job: Any, Cs: list[float]) -> list[dict[str, Any]]:
    """The results without their problems, so that X does not travel back."""
    problem, backend, tol, options = job
    solver, _ = choose_for_worker(problem, getattr(backend, "cache_size", SMO.cache_size))
    names = [field.name for field in dataclasses.fields(Result) if field.name != "problem"]
    results = solve_path(problem, Cs, solver, tol, **options)
    return [{name: getattr(result, name) for name in names} for result in results]


def with_memo(points: Points) -> Points:
    """The same points, on which each solve leaves its kernel work for the next."""
    points = copy.copy(points)
    points.memo = Memo()
    return points


def at_C(problem: DualProblem, C: float, points: Points) -> DualProblem:
    """The problem with another C: its bounds and totals grow with C, and its diagonal with 1/C."""
    model = problem.model
    if not math.isfinite(old := model.parameters.get("C", math.inf)):
        raise InputError(f"A path in C starts from a problem with a finite C, not {problem!r}.")
    hard = model.name == "C-SVC" and isinstance(C, float) and C == math.inf
    C = C if hard else as_number(C, "C", above=0)
    vectors = {name: getattr(problem, name) for name in ("d", "q", "sample", "group")}
    for name in ("lb", "ub", "b_eq"):
        vector = getattr(problem, name)
        vectors[name] = vector / old * np.where(vector != 0, C, 0.0)
    model = dataclasses.replace(model, parameters={**model.parameters, "C": C})
    return DualProblem.trusted(points, model, diagonal=problem.diagonal * old / C, **vectors)


def grown(last: Result, problem: DualProblem) -> Floats:
    """A start for the next C. If α's size is set by its bounds, it grows with them."""
    ratio = problem.model.parameters["C"] / last.problem.model.parameters["C"]
    bound = last.alpha == last.problem.ub
    held = last.alpha[bound].sum() > _HELD_BY_BOUNDS * last.alpha.sum()
    if ratio < math.inf and (held or problem.b_eq.any()):
        return np.where(bound, problem.ub, ratio * last.alpha)
    return last.alpha
