"""Fit and score the candidates that differ in C alone, on every fold, sharing their work.

A fold is the whole problem with its held-out rows at weight zero. All folds then have the same
kernel matrix, unless γ follows the fold. Behind a pipeline, each fold has rows of its own.
"""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from qpsvm.arrays import Floats, Indices
from qpsvm.errors import QpsvmError
from qpsvm.estimators.fitting import Job
from qpsvm.estimators.plan import Plan, Solution
from qpsvm.kernels.points import Points
from qpsvm.paths import at_C, grown, with_memo
from qpsvm.problem import DualProblem


@dataclass(frozen=True)
class Data:
    """What every family of a search is fitted and scored on."""

    X: Any
    y: Any
    weights: Floats | None
    splits: list[tuple[Indices, Indices]]
    scorer: Callable[..., Any]
    weighted_scores: bool
    train_scores: bool


@dataclass
class Outcome:
    """One candidate on one fold."""

    solutions: list[Solution] = field(default_factory=list)
    fit_time: float = 0.0
    score_time: float = 0.0
    scores: dict[str, Any] = field(default_factory=dict)  # under "test", and perhaps "train"
    error: Exception | None = None


def evaluate(
    data: Data, estimator: Any, Cs: list[Any], advance: Callable[[float], None] = lambda _: None
) -> list[list[Outcome]]:
    """The outcomes by fold, then by C. `Cs` rise; they are all None for a model with no C."""
    outcomes = [[Outcome() for _ in Cs] for _ in data.splits]
    folds = []
    for split, row in zip(data.splits, outcomes, strict=True):
        try:
            folds.append(_Fold(data, estimator, Cs, split, row))
        except (QpsvmError, ValueError) as error:
            for outcome in row:
                outcome.error = error
            advance(len(Cs))
    for index in range(max((len(fold.plan) for fold in folds), default=0)):
        before: _Fold | None = None
        for fold in folds:
            if index < len(fold.plan):
                fold.solve(index, before, advance)
                before = fold
    for fold in folds:
        fold.score()
    return outcomes


class _Fold:
    """One fold's features and problems, and the outcome of each C on it."""

    points: Points  # of the problem that was solved last

    def __init__(
        self,
        data: Data,
        estimator: Any,
        Cs: list[Any],
        split: tuple[Indices, Indices],
        outcomes: list[Outcome],
    ) -> None:
        began, (train, test) = time.perf_counter(), split
        self.data, self.train, self.test, self.outcomes = data, train, test, outcomes
        self.head, self.svm, X, y = None, estimator, data.X, data.y
        weights = np.ones(np.shape(X)[0]) if data.weights is None else data.weights
        if isinstance(estimator, Pipeline):
            self.svm = estimator[-1]
        if isinstance(estimator, Pipeline) and len(estimator) > 1:
            self.head, y, weights = clone(estimator[:-1]), _rows(y, train), weights[train]
            X = self.head.fit_transform(_rows(X, train), y)
        else:
            weights = weights * np.bincount(train, minlength=len(weights))
        self.columns = None  # of a precomputed kernel, if the fit has not seen them all
        if is_classifier(self.svm):  # a class that is not in the training rows is not in the model
            labels = np.ravel(y)
            if not (seen := np.isin(labels, labels[weights > 0])).all():
                kept = np.flatnonzero(seen)
                X, y, weights = _rows(X, kept), _rows(y, kept), weights[kept]
                if self.svm.__sklearn_tags__().input_tags.pairwise:
                    X, self.columns = _safe_indexing(X, kept, axis=1), kept
        self.same_rows = X is data.X
        self.plan: Plan = self.svm._plan(X, y, weights)
        self.models = [copy.copy(self.svm) for _ in Cs]
        for model, C, outcome in zip(self.models, Cs, outcomes, strict=True):
            if C is not None:
                model.C = C
            outcome.fit_time = (time.perf_counter() - began) / len(outcomes)

    def solve(self, index: int, before: "_Fold | None", advance: Callable[[float], None]) -> None:
        """Solve one of the plan's problems for each C, from the last C's answer."""
        first: DualProblem | None = None
        last = None
        for model, outcome in zip(self.models, self.outcomes, strict=True):
            began = time.perf_counter()
            try:
                if first is None:
                    problem = first = self._problem(index, before)
                else:
                    problem = at_C(first, model.C, first.points)
                plan = copy.copy(self.plan)  # with what it has worked out already
                vars(plan)["formulation"] = model._formulation()
                job = Job(model, plan)
                last = job.solve(problem, None if last is None else grown(last, problem))
                outcome.solutions.append(job.summarise(index, last))
            except QpsvmError as error:
                outcome.error = error
            outcome.fit_time += time.perf_counter() - began
            advance(1 / len(self.plan))

    def _problem(self, index: int, before: "_Fold | None") -> DualProblem:
        problem = self.plan.problem(index)
        earlier = None if before is None else vars(before).pop("points", None)
        alike = before is not None and self.same_rows and before.same_rows
        if alike and earlier is not None and earlier.kernel == problem.kernel:
            self.points = problem.points = earlier
        else:
            self.points = problem.points = with_memo(problem.points)
        return problem

    def score(self) -> None:
        vars(self).pop("points", None)
        data = self.data
        parts = (
            {"test": self.test, "train": self.train} if data.train_scores else {"test": self.test}
        )
        for unfitted, outcome in zip(self.models, self.outcomes, strict=True):
            solutions, outcome.solutions = outcome.solutions, []
            if outcome.error is not None:
                continue
            began = time.perf_counter()
            model = copy.copy(unfitted)._assemble(self.plan, solutions)
            if self.head is not None:
                model = Pipeline([*self.head.steps, ("svm", model)])
            for name, rows in parts.items():
                X = _rows(data.X, rows)
                if self.columns is not None:
                    X = _safe_indexing(X, self.columns, axis=1)
                weighted = data.weights is not None and data.weighted_scores
                extra = {"sample_weight": _rows(data.weights, rows)} if weighted else {}
                outcome.scores[name] = data.scorer(model, X, _rows(data.y, rows), **extra)
                outcome.score_time = outcome.score_time or time.perf_counter() - began


def _rows(array: Any, rows: Indices) -> Any:
    if array is None or type(array) is np.ndarray:
        return None if array is None else array[rows]
    return _safe_indexing(array, rows)
