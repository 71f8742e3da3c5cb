"""The problems of one fit, built when they are needed, and what is kept of each one's result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from qpsvm.arrays import Checked, Floats, Indices, Matrix
from qpsvm.certificate import Certificate
from qpsvm.cluster.rows import DaskRows
from qpsvm.kernels import Kernel, Linear, Precomputed
from qpsvm.kernels.points import Points
from qpsvm.problem import DualProblem
from qpsvm.result import Result
from qpsvm.status import Status

UNFINISHED = (Status.TIME_LIMIT, Status.MAX_ITER)
_FAR = 1e3  # nearer to the origin, the rounding of w moves b by nothing that matters


def is_far(points: Points) -> bool:
    """Whether a linear model's b must be fitted to the very w that predicts, rounding included."""
    centre = points.centre if type(points.kernel) is Linear else None
    return centre is not None and bool(np.abs(centre).max() > _FAR)


@dataclass(frozen=True)
class Summary:
    """What an estimator keeps of a `Result`, which itself holds the training set."""

    status: Status
    certificate: Certificate
    backend: str
    reason: str
    iterations: int
    seconds: float
    free: int  # support vectors strictly inside their bounds
    bound: int  # and the others
    classes: tuple[Any, Any] | None = None  # the pair that this problem separates
    rho: float | None = None
    epsilon: float | None = None
    radius: float | None = None


class Solution(NamedTuple):
    """One problem's f(x) = Σ coefⱼ K(X[supportⱼ], x) + b, positive for the greater class."""

    support: Indices  # rows of the whole X
    coef: Floats
    b: float
    summary: Summary
    sigmoid: tuple[float, float] | None = None  # Platt's A and B, if they were fitted
    anchor: float | None = None  # f at the first support vector, if `is_far`


@dataclass(frozen=True, eq=False)
class Plan:
    """Checked data, and the problems to solve on it: one, or one per pair of classes.

    It can be pickled, and `dataclasses.replace` gives it another kernel, formulation or weights.
    """

    formulation: Callable[..., DualProblem]  # with C, ν or ε bound already
    kernel: Kernel
    X: Matrix
    weights: Floats  # each row's, with its class's factor in it
    y: Any = None  # the targets, or each row's position in `classes`
    classes: Any = None
    class_weight: Floats | None = None
    feature_names: Any = None

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Positions in `classes`, in scikit-learn's order: (0, 1), (0, 2), ..., (1, 2), ..."""
        return [] if self.classes is None else list(combinations(range(len(self.classes)), 2))

    def __len__(self) -> int:
        return len(self.pairs) or 1

    @cached_property
    def _members(self) -> list[Indices]:
        return np.split(np.argsort(self.y, kind="stable"), np.bincount(self.y).cumsum()[:-1])

    def rows(self, index: int) -> Indices:
        """The rows of X that make up a problem, in its own order."""
        if len(self) == 1:
            return np.arange(self.X.shape[0])
        return np.concatenate([self._members[c] for c in self.pairs[index]])

    def problem(self, index: int, weights: Floats | None = None) -> DualProblem:
        """Build one problem. `weights`, one for each of its rows, replace the plan's."""
        X, y, own = self.X, self.y, self.weights
        if len(self) > 1:
            rows = self.rows(index)
            if isinstance(X, DaskRows):
                X = X.subset(rows)
            else:
                X = X[np.ix_(rows, rows)] if isinstance(self.kernel, Precomputed) else X[rows]
            y, own = y[rows], own[rows]
        data = (Checked(X),) if y is None else (Checked(X), y)
        return self.formulation(
            *data, self.kernel, sample_weight=own if weights is None else weights
        )

    def labels(self, index: int) -> tuple[Any, Any] | None:
        """The two classes that a problem separates."""
        return tuple(self.classes[list(self.pairs[index])].tolist()) if self.pairs else None

    def summarise(self, index: int, result: Result) -> Solution:
        """Keep what the estimator needs of a problem's result."""
        problem, recovery, support = result.problem, result.recovery, result.support
        inside = (result.alpha > problem.lb) & (result.alpha < problem.ub)
        free = int(np.count_nonzero(problem.by_sample(inside.astype(np.float64))[support]))
        summary = Summary(
            result.status,
            result.certificate,
            result.backend,
            result.reason,
            int(result.iterations),
            result.timings["total"],
            free,
            len(support) - free,
            self.labels(index),
            recovery.rho,
            recovery.epsilon,
            recovery.radius,
        )
        anchor = None
        if len(support) and is_far(problem.points) and not recovery.self_weight:
            value = problem.expand(problem.d * result.alpha, support[:1]).item()
            anchor = recovery.scale * value + recovery.b
        return Solution(
            self.rows(index)[support], result.dual_coef, result.b, summary, None, anchor
        )
