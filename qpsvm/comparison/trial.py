"""One backend's timed runs on one problem. This is the job that the worker does."""

import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from qpsvm import errors
from qpsvm.arrays import Floats
from qpsvm.backends import Answer, Backend, as_backend, name_of
from qpsvm.cleanup import clean, make_feasible
from qpsvm.comparison.worker import LOADING, Channel
from qpsvm.problem import DualProblem
from qpsvm.result import Result
from qpsvm.routes import choose_backend
from qpsvm.solving import solve

_NUMBA_BUSY = "numba:compiler_lock"  # held to compile, and to load from the cache
_GRACE = 1.0  # seconds past the time limit, and a tenth more, for a backend to stop by itself
_WARM_UP_SIZE = 40  # variables: enough to take the backend through its code, in milliseconds
_WARM_UP_SECONDS = 0.5  # the part may have no solution, as with a hard margin
_COLD_RUNS = 2  # runs that may be discarded because they still imported or compiled something
_NEGLIGIBLE = 0.03  # a run is kept if that was at most this share of it, which is within the noise
_IMPORT_SECONDS = 0.05  # what a late import is taken to cost; the large ones come in the warm-up


class FirstAnswer(NamedTuple):
    """What the backend first returned. It is sent at once, so it survives a later hang."""

    said: str
    alpha: Floats | None


class FirstRun(NamedTuple):
    result: Result  # without its problem, which the parent has
    loading: float  # seconds spent before it, on imports, Numba and warming up


class Repeat(NamedTuple):
    timings: dict[str, float]


class Failure(NamedTuple):
    status: str
    reason: str


@dataclass(frozen=True)
class Trial:
    """The problem and the backend stay pickled, so that each run gets a copy with no caches."""

    problem: bytes
    backend: bytes
    tol: float
    time_limit: float
    repeats: int

    def __call__(self, channel: Channel) -> None:
        numba = _Numba(channel)
        try:
            with event.install_listener(_NUMBA_BUSY, numba):
                self._repeat(channel, numba)
        except Exception as error:
            channel.send(_failure(error))

    def _repeat(self, channel: Channel, numba: "_Numba") -> None:
        began = time.perf_counter()
        self._warm_up(channel)
        for _ in range(_COLD_RUNS + 1):
            problem, backend = self._load()
            channel.measure_memory()
            modules, loading, numba.seconds = len(sys.modules), time.perf_counter() - began, 0.0
            reporting = _Reporting(backend, channel.send)
            result, error = self._solve(channel, problem, reporting, self.time_limit)
            spent = result.timings["total"]
            imported = _IMPORT_SECONDS if len(sys.modules) > modules else 0.0
            if numba.seconds + imported <= _NEGLIGIBLE * spent:
                break
        channel.report_memory()
        nothing: Any = None
        channel.send(FirstRun(replace(result, problem=nothing), loading))
        if error is not None:
            raise error
        if result.certificate.holds(self.tol):
            for _ in range(min(self.repeats, int(self.time_limit / spent)) - 1):
                # It is known to finish, and keeping to a limit costs some backends time.
                channel.send(Repeat(self._solve(channel, *self._load(), None)[0].timings))

    def _load(self) -> tuple[DualProblem, Backend]:
        problem, backend = pickle.loads(self.problem), pickle.loads(self.backend)
        auto = isinstance(backend, str) and backend == "auto"
        return problem, choose_backend(problem)[0] if auto else as_backend(backend)

    def _solve(
        self, channel: Channel, problem: DualProblem, backend: Backend, limit: float | None
    ) -> tuple[Result, Exception | None]:
        try:
            with channel.allowing(self._allowed):
                return solve(problem, backend, self.tol, time_limit=limit), None
        except errors.SolverError as error:
            if error.result is None:
                raise
            return error.result, error

    @property
    def _allowed(self) -> float:
        return 1.1 * self.time_limit + _GRACE

    def _warm_up(self, channel: Channel) -> None:
        """Solve a small part of the problem, so that the backend imports and compiles."""
        problem, backend = self._load()
        variables = np.unique(np.linspace(0, problem.n_variables - 1, _WARM_UP_SIZE, dtype=np.intp))
        coef = make_feasible(problem.signed, np.zeros(problem.n_variables))
        part = problem.restricted(variables, coef, np.zeros(problem.n_samples))
        clean(part, part.d * coef[variables], self.tol)
        ours = type(backend).__module__.startswith("qpsvm.")  # another may hang on any problem
        # Errors pass: the real run will report those that matter.
        with channel.allowing(LOADING if ours else self._allowed), suppress(Exception):
            solve(part, backend, self.tol, time_limit=_WARM_UP_SECONDS)


class _Reporting:
    """Passes a backend's first answer on."""

    def __init__(self, backend: Backend, report: Callable[[FirstAnswer], None]) -> None:
        self.backend, self.name, self.reports = backend, name_of(backend), [report]

    def solve(self, *arguments: Any, **named: Any) -> Answer:
        answer = self.backend.solve(*arguments, **named)
        if self.reports and isinstance(answer, Answer):
            alpha = None if answer.alpha is None else np.asarray(answer.alpha, np.float64)
            self.reports.pop()(FirstAnswer(str(answer.said), alpha))
        return answer


class _Numba(event.Listener):
    """Stops the parent's clock while Numba compiles or loads code, and adds that time up."""

    def __init__(self, channel: Channel) -> None:
        self.channel, self.depth = channel, 0
        self.seconds = self.since = 0.0

    def on_start(self, happening: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.since = time.perf_counter()
            self.channel.pause(True)

    def on_end(self, happening: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.perf_counter() - self.since
            self.channel.pause(False)


def _failure(error: Exception) -> Failure:
    statuses = {
        errors.NotConvexError: "not_convex",
        errors.NoMarginError: "no_margin",
        errors.TooLargeError: "too_large",
        errors.BackendError: "refused",
        MemoryError: "out_of_memory",
    }
    inaccurate = isinstance(error, errors.SolverError) and error.result is not None
    otherwise = "inaccurate" if inaccurate else "failed"
    status = next((name for kind, name in statuses.items() if isinstance(error, kind)), otherwise)
    ours = isinstance(error, errors.QpsvmError)
    return Failure(status, str(error) if ours else f"{type(error).__name__}: {error}")
