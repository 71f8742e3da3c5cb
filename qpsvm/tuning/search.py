"""A grid search with the interface of scikit-learn's, whose fits share their work."""

import inspect
import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable

from qpsvm.cluster.rows import is_dask_array
from qpsvm.cluster.tasks import slots, spread, spreads
from qpsvm.errors import InputError
from qpsvm.estimators.base import BaseSVM
from qpsvm.parallel import run_all, thread_count, threads
from qpsvm.progress import counting
from qpsvm.targets import as_weights
from qpsvm.tuning.family import Data, Outcome, evaluate


class Family(NamedTuple):
    """Candidates that differ in C alone, by rising C. The estimator has the first of them."""

    estimator: Any
    Cs: list[Any]
    candidates: list[int]


class SearchCV(GridSearchCV):
    """`GridSearchCV` for this package's estimators, alone or at the end of a `Pipeline`.

    It takes the same parameters and sets the same attributes. `n_jobs` counts threads, and None is
    all that are allowed; `verbose` shows a progress bar.
    """

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None) -> Self:
        """Score every candidate on every fold, then fit the best to all rows."""
        X, y, groups = indexable(X, y, groups)
        weights = None if sample_weight is None else as_weights(sample_weight, np.shape(X)[0])
        candidates = list(ParameterGrid(self.param_grid))
        families = _families(self.estimator, candidates)
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = [(np.asarray(a), np.asarray(b)) for a, b in cv.split(X, y, groups)]
        if not candidates or not splits:
            raise InputError("There is nothing to fit: the grid or the list of folds is empty.")
        scorer = check_scoring(self.estimator, self.scoring)
        names = None
        if isinstance(self.scoring, dict | list | tuple | set):
            names = list(self.scoring)
            self._metric(names)
        data = Data(X, y, weights, splits, scorer, _takes_weights(scorer), self.return_train_score)

        outcomes: list[Any] = [None] * len(candidates)  # by candidate, then by fold
        total = len(candidates) * len(splits)
        with threads(self.n_jobs), counting("fits", total, show=bool(self.verbose)) as advance:
            for family, by_fold in zip(families, _run(data, families, advance), strict=True):
                for place, candidate in enumerate(family.candidates):
                    outcomes[candidate] = [row[place] for row in by_fold]
        example = self._check_failures(outcomes).scores["test"]
        multimetric = isinstance(example, dict)
        metrics = list(example) if multimetric else ["score"]
        found = {
            "cv_results_": self._tabulate(candidates, outcomes, metrics),
            "n_splits_": len(splits),
            "multimetric_": multimetric,
            "scorer_": scorer,
        }
        if names is not None:
            each = self.scoring if isinstance(self.scoring, dict) else {n: n for n in names}
            found["scorer_"] = {n: check_scoring(self.estimator, s) for n, s in each.items()}
        if self.refit or not multimetric:
            metric = self._metric(metrics) if multimetric else "score"
            found |= self._best(found["cv_results_"], metric)
        if self.refit:
            found |= self._refitted(found["best_params_"], data)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        for name, value in found.items():
            setattr(self, name, value)
        return self

    def _metric(self, names: list[str]) -> Any:
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise InputError(
                f"With several scores, refit must be one of {names}, a function or False."
            )
        return self.refit

    def _check_failures(self, outcomes: list[list[Outcome]]) -> Outcome:
        """Raise or warn of failed fits, as `error_score` says. Returns one that succeeded."""
        every = [outcome for row in outcomes for outcome in row]
        errors = [outcome.error for outcome in every if outcome.error is not None]
        if errors and (self.error_score == "raise" or len(errors) == len(every)):
            raise errors[0]
        if errors:
            warnings.warn(
                f"{len(errors)} of {len(every)} fits failed, and score {self.error_score}. "
                f"The first: {errors[0]}",
                FitFailedWarning,
                stacklevel=3,
            )
        return next(outcome for outcome in every if outcome.error is None)

    def _tabulate(
        self, candidates: list[dict[str, Any]], outcomes: list[list[Outcome]], metrics: list[str]
    ) -> dict[str, Any]:
        def score(outcome: Outcome, part: str, metric: str) -> Any:
            value = outcome.scores.get(part, self.error_score)
            return value[metric] if isinstance(value, dict) else value

        table: dict[str, Any] = {}
        for name in ("fit_time", "score_time"):
            seconds = np.array([[getattr(outcome, name) for outcome in row] for row in outcomes])
            table |= {f"mean_{name}": seconds.mean(axis=1), f"std_{name}": seconds.std(axis=1)}
        for name in dict.fromkeys(name for candidate in candidates for name in candidate):
            table[f"param_{name}"] = _masked(candidates, name)
        table["params"] = candidates
        for metric in metrics:
            for part in ("test", "train") if self.return_train_score else ("test",):
                key = f"{part}_{metric}"
                scores = np.array(
                    [[score(o, part, metric) for o in row] for row in outcomes], float
                )
                table |= {f"split{k}_{key}": column for k, column in enumerate(scores.T)}
                table |= {f"mean_{key}": scores.mean(axis=1), f"std_{key}": scores.std(axis=1)}
                if part == "test":
                    means = np.nan_to_num(table[f"mean_{key}"], nan=-np.inf)
                    table[f"rank_{key}"] = rankdata(-means, method="min").astype(np.int32)
        return table

    def _best(self, table: Any, metric: Any) -> dict[str, Any]:
        if callable(self.refit):
            index, score = self.refit(table), {}
        else:
            index = table[f"rank_test_{metric}"].argmin()
            score = {"best_score_": table[f"mean_test_{metric}"][index]}
        return {"best_index_": index, "best_params_": table["params"][index], **score}

    def _refitted(self, parameters: Any, data: Data) -> dict[str, Any]:
        began, best = time.perf_counter(), _with(self.estimator, parameters)
        extra = {} if data.weights is None else {_prefix(best) + "sample_weight": data.weights}
        with threads(self.n_jobs):
            best.fit(data.X, data.y, **extra)
        found = {"best_estimator_": best, "refit_time_": time.perf_counter() - began}
        if hasattr(best, "feature_names_in_"):
            found["feature_names_in_"] = best.feature_names_in_
        return found


def _run(data: Data, families: list[Family], advance: Callable[..., None]) -> list[Any]:
    """Each family's outcomes: a family to a thread where they are enough, else one at a time."""

    def one(family: Family) -> Any:
        return evaluate(data, family.estimator, family.Cs, advance)

    svms = [_svm(family.estimator) for family in families]
    if all(spreads(svm.backend, data.X) for svm in svms):
        return _on_workers(data, families, advance)
    safe = all(svm.backend in ("auto", "smo") and not callable(svm.kernel) for svm in svms)
    if safe and len(families) >= thread_count() and not is_dask_array(data.X):
        return run_all(one, families)
    return [one(family) for family in families]


def _on_workers(data: Data, families: list[Family], advance: Callable[..., None]) -> list[Any]:
    """A task for each family. Its folds part company only where workers would be idle."""
    parts = min(len(data.splits), math.ceil(slots() / len(families)))
    runs = np.array_split(np.arange(len(data.splits)), parts)
    items = [(family, folds) for family in families for folds in runs]
    found = spread(_some_folds, data, items, lambda item: advance(len(item[0].Cs) * len(item[1])))
    return [list(chain(*found[i : i + parts])) for i in range(0, len(found), parts)]


def _some_folds(data: Data, item: tuple[Family, Any]) -> Any:
    family, folds = item
    splits = [data.splits[fold] for fold in folds]
    return evaluate(replace(data, splits=splits), family.estimator, family.Cs)


def _families(estimator: Any, candidates: list[dict[str, Any]]) -> list[Family]:
    name = _prefix(estimator) + "C"
    members: dict[Any, list[int]] = {}
    for i, candidate in enumerate(candidates):
        C = candidate.get(name, 1.0)
        usable = isinstance(C, int | float | np.number) and 0 < C < np.inf
        # A grid repeats the very same objects, which need not be hashable or comparable.
        others = tuple((key, id(value)) for key, value in candidate.items() if key != name)
        members.setdefault((others, name in candidate) if usable else i, []).append(i)
    families = []
    for indices in members.values():
        indices.sort(key=lambda i: candidates[i].get(name, 1.0))
        first = _with(estimator, candidates[indices[0]])
        svm = _svm(first)
        svm.verbose = False
        Cs = [candidates[i].get(name, getattr(svm, "C", None)) for i in indices]
        families.append(Family(first, Cs, indices))
    return families


def _svm(estimator: Any) -> BaseSVM:
    svm = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if not isinstance(svm, BaseSVM):
        raise InputError(
            "SearchCV tunes qpsvm's estimators, alone or at the end of a Pipeline, not "
            f"{type(svm).__module__}.{type(svm).__name__}. Use GridSearchCV for others."
        )
    return svm


def _prefix(estimator: Any) -> str:
    return estimator.steps[-1][0] + "__" if isinstance(estimator, Pipeline) else ""


def _with(estimator: Any, parameters: dict[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(parameters, safe=False))


def _takes_weights(scorer: Any) -> bool:
    parameters = inspect.signature(scorer).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)


def _masked(candidates: list[dict[str, Any]], name: str) -> Any:
    values = [candidate[name] for candidate in candidates if name in candidate]
    numeric = all(isinstance(value, int | float | np.number) for value in values)
    column = np.ma.masked_all(len(candidates), np.array(values).dtype if numeric else object)
    for i, candidate in enumerate(candidates):
        if name in candidate:
            column.data[i], column.mask[i] = candidate[name], False
    return column
