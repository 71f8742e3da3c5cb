"""The interface between `solve` and a solver."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from qpsvm.arrays import Floats
from qpsvm.certificate import Assessment
from qpsvm.problem import DualProblem
from qpsvm.status import Status


@dataclass(frozen=True)
class Budget:
    """The limits that the user set. Without them a backend runs until it is done or stuck."""

    deadline: float = math.inf  # on the clock of `time.perf_counter`
    max_iter: int | None = None  # in the backend's own iterations

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.perf_counter())

    def exhausted(self, iterations: int) -> Status | None:
        """Which limit has been reached after so many iterations, if any."""
        if self.max_iter is not None and iterations >= self.max_iter:
            return Status.MAX_ITER
        return Status.TIME_LIMIT if time.perf_counter() >= self.deadline else None


class Progress(NamedTuple):
    """A solver's running estimate of where it is. It is not certified."""

    iterations: int
    kkt_violation: float
    dual_objective: float


Callback: TypeAlias = Callable[[Progress], object]


@dataclass(frozen=True)
class Answer:
    """What a backend returns. Only `alpha` is required, and only `alpha` is judged."""

    alpha: Floats | None  # None if the solver has no answer at all
    said: str = ""  # the solver's own word on the outcome
    iterations: int = 0
    stopped: Status | None = None  # the limit of the budget that ended the run
    final: bool = False  # asking again with a tighter tolerance would not help
    convex: bool | None = None  # True if P was checked, False if negative curvature was met
    assessment: Assessment | None = None  # `assess` on this very α, which spares the clean-up
    timings: dict[str, float] = field(default_factory=dict)  # seconds in "build" and "compile"
    counters: dict[str, float] = field(default_factory=dict)


class Backend(Protocol):
    """An immutable settings object. An optional attribute `name` labels its results."""

    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        """Minimise the problem. `start` is a feasible α, which a backend is free to ignore."""
        ...
