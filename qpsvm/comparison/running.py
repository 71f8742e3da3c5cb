"""`compare` and `sweep`: hold every backend to the same certificate, each in a killable process."""

import inspect
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import cloudpickle

from qpsvm.arrays import as_number
from qpsvm.comparison.contenders import Backends, Contender, contenders
from qpsvm.comparison.outcomes import Comparison, Sweep
from qpsvm.comparison.rows import Row, as_row, with_differences
from qpsvm.comparison.trial import Failure, Trial
from qpsvm.comparison.worker import Lost, Worker
from qpsvm.errors import InputError
from qpsvm.parallel import thread_count, threads
from qpsvm.problem import DualProblem
from qpsvm.progress import counting

Source: TypeAlias = DualProblem | Callable[..., DualProblem]

_LONGEST = 1e6  # seconds: over a week, and within what the worker's timer takes
_TOO_BIG = ("time_limit", "out_of_memory", "too_large", "skipped")  # a larger n would fail too


def compare(
    problem: DualProblem,
    backends: Backends = "all",
    tol: float = 1e-3,
    *,
    repeats: int = 3,
    time_limit: float = 30.0,
    memory_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Solve the problem with each backend, to the same certified `tol`. Print what it returns.

    `backends` are names or objects, or a dict of them by label. Beside the names that `solve`
    takes there are "libsvm" and "all". A backend that fails is a row with the reason. It is
    killed if it overruns `time_limit` (seconds, which also cut its `repeats` short) or
    `memory_limit` (bytes; by default, nearly all that is free). `progress` shows a bar, which
    by default only a terminal gets.
    """
    with _referee(backends, 1, repeats, time_limit, memory_limit, n_jobs, progress) as referee:
        return referee.compare(problem, tol)


def sweep(
    problems: Source | Sequence[Source] | Mapping[str, Source],
    backends: Backends = "all",
    tol: float | Iterable[float] = 1e-3,
    *,
    repeats: int = 3,
    time_limit: float = 30.0,
    memory_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **grid: Iterable[Any],
) -> Sweep:
    """`compare` on each problem, at each `tol` and each combination of the values in `grid`.

    A problem may be a function, which is called with the grid's names:

        sweep(lambda n, C: svc_problem(X[:n], y[:n], "rbf", C), n=[500, 2000], C=[1, 100])

    A backend that runs out of time or memory is skipped at larger `n`.
    """
    sources = _by_name(problems)
    axes = {name: _values(values, name) for name, values in {**grid, "tol": tol}.items()}
    if taken := {"problem", *Row("", "").record()} & set(grid):
        raise InputError(f"{taken.pop()} is the name of a column. Call the parameter otherwise.")
    if grid and not all(map(callable, sources.values())):
        raise InputError(
            f"To sweep over {', '.join(grid)}, give a function that builds the problem, such as "
            f"lambda {', '.join(grid)}: svc_problem(...)."
        )
    axes["tol"] = [as_number(each, "tol", above=0) for each in axes["tol"]]
    if "n" in axes:
        axes["n"].sort()
    axes = {"problem": list(sources), **axes}
    cases = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    built: dict[Any, DualProblem] = {}  # all first, so that a bad value fails before any solve
    for case in cases:
        if (key := _key(case, "tol")) not in built:
            built[key] = _built(sources[case["problem"]], {name: case[name] for name in grid})

    comparisons, given_up = [], {_key(case, "n"): set[str]() for case in cases}
    options = repeats, time_limit, memory_limit, n_jobs, progress
    with _referee(backends, len(cases), *options) as referee:
        for case in cases:
            skipped = given_up[_key(case, "n")]
            comparisons.append(referee.compare(built[_key(case, "tol")], case["tol"], skipped))
            skipped.update(row.backend for row in comparisons[-1] if row.status in _TOO_BIG)
    return Sweep(tuple(cases), tuple(comparisons))


def _by_name(problems: Any) -> dict[str, Source]:
    if isinstance(problems, list | tuple):
        problems = {f"problem {number}": each for number, each in enumerate(problems, 1)}
    if not isinstance(problems, Mapping):
        return {"": problems}
    if not problems:
        raise InputError("There is no problem to sweep over.")
    return {str(name): source for name, source in problems.items()}


def _values(given: Any, name: str) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    values = (
        [each.item() if hasattr(each, "item") else each for each in given] if several else [given]
    )
    if not values:
        raise InputError(f"{name} has no values to sweep over.")
    return values


def _key(case: dict[str, Any], but: str) -> tuple[int, ...]:
    """What cases that differ only in `but` share. The values need not be hashable."""
    return tuple(id(value) for name, value in case.items() if name != but)


def _built(source: Source, values: dict[str, Any]) -> DualProblem:
    if not callable(source):
        return _checked(source)
    try:
        inspect.signature(source).bind(**values)
    except TypeError as error:
        raise InputError(f"The problem's function does not fit the sweep: {error}.") from None
    return _checked(source(**values))


def _checked(problem: Any) -> DualProblem:
    if not isinstance(problem, DualProblem):
        raise InputError(
            f"Expected a problem, such as svc_problem(X, y), not {type(problem).__name__}."
        )
    return problem


@dataclass(frozen=True)
class _Referee:
    """What the cases of a sweep share."""

    contenders: list[Contender]
    repeats: int
    time_limit: float
    worker: Worker
    advance: Callable[[], object]

    def compare(self, problem: DualProblem, tol: float, skipped: Any = ()) -> Comparison:
        problem, tol = _checked(problem), as_number(tol, "tol", above=0)
        try:
            pickled = cloudpickle.dumps(problem)
        except Exception as error:
            raise InputError(f"The kernel cannot be sent to another process: {error}") from error
        sent = []
        for label, backend, _ in self.contenders:
            skip = [Failure("skipped", "Ran out of time or memory at a smaller n.")]
            sent.append(skip if label in skipped else self._trial(pickled, backend, tol))
            self.advance()
        rows, left_out = [], {}
        for (label, _, asked_for), messages in zip(self.contenders, sent, strict=True):
            row = as_row(label, problem, tol, messages)
            if row.status == "refused" and not asked_for:
                left_out[label] = row.reason
            else:
                rows.append(row)
        judged = tuple(with_differences(rows))
        return Comparison(problem, tol, self.time_limit, self.worker.threads, judged, left_out)

    def _trial(self, problem: bytes, backend: Any, tol: float) -> list[Any]:
        try:
            pickled = cloudpickle.dumps(backend)
        except Exception as error:
            return [Failure("failed", f"It cannot be sent to another process: {error}")]
        messages: list[Any] = []
        trial = Trial(problem, pickled, tol, self.time_limit, self.repeats)
        try:
            messages += self.worker.run(trial)  # what arrives before a loss is kept
        except Lost as lost:
            messages.append(Failure(lost.status, str(lost)))
        return messages


@contextmanager
def _referee(
    backends: Backends,
    cases: int,
    repeats: int,
    time_limit: float,
    memory_limit: float | None,
    n_jobs: int | None,
    progress: bool | None,
) -> Iterator[_Referee]:
    if not isinstance(repeats, Integral) or repeats < 1:
        raise InputError(f"repeats must be a whole number from 1 up, not {repeats!r}.")
    time_limit = min(as_number(time_limit, "time_limit", above=0), _LONGEST)
    if memory_limit is not None:
        memory_limit = as_number(memory_limit, "memory_limit", above=0)
    with threads(n_jobs):
        count = thread_count()
    field = contenders(backends)
    show = (sys.stderr is not None and sys.stderr.isatty()) if progress is None else progress
    with (
        counting("Comparing", cases * len(field), show=show) as advance,
        Worker(count, memory_limit) as worker,
    ):
        yield _Referee(field, int(repeats), time_limit, worker, advance)
