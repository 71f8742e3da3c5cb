"""The grid that `tune` searches, and what it found."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import KFold, StratifiedKFold

import qpsvm
from qpsvm.cli.inputs import TrainingData
from qpsvm.cli.models import check_takes, shows_progress, takes
from qpsvm.cli.options import Family, KernelName, ModelName
from qpsvm.cli.output import fields, note, table
from qpsvm.cli.summary import assignments
from qpsvm.errors import InputError, QpsvmError
from qpsvm.estimators.inputs import variance
from qpsvm.io.cells import listed, quoted

Grid = dict[str, list[float]]

# Steps of 4 around the defaults of `train`, as in LIBSVM's guide. Scaled data needs no wider grid.
_COSTS = 4.0 ** np.arange(-2, 6)
_GAMMAS = 4.0 ** np.arange(-4, 3)
_POLY_GAMMAS = 4.0 ** np.arange(-2, 1)  # γ to the degree acts as C does, so this spans as much
_NUS = np.array([0.05, 0.1, 0.2, 0.3, 0.5, 0.7])  # shares of the largest feasible ν
_MAX_CANDIDATES = 10_000  # a hundred values on each of two axes


def parse_grid(family: Family, options: dict[str, list[str] | None]) -> Grid:
    """The values that the user gave, in rising order."""
    if family.model.task == "outliers":
        raise InputError(
            f"tune scores against labels, and {family.model} has none. Use train --nu."
        )
    grid = {}
    for name, texts in options.items():
        if texts:
            check_takes(family, name)
            grid[name] = sorted({_positive(name, part) for t in texts for part in t.split(",")})
    if math.prod(map(len, grid.values())) > _MAX_CANDIDATES:
        raise InputError(f"The grid has more than the limit of {_MAX_CANDIDATES:,} points.")
    return grid


def _positive(name: str, text: str) -> float:
    try:
        if 0 < (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise InputError(f"{name} takes positive numbers with commas between, not {quoted(text)}.")


def complete_grid(given: Grid, family: Family, estimator: Any, data: TrainingData) -> Grid:
    """Add default values for C (for ν, where the model has no C) and for γ."""
    if family.model is ModelName.NU_SVC:
        counts = np.unique(data.y, return_counts=True)[1]
        defaults = {"nu": _NUS * 2 * counts.min() / (counts.min() + counts.max())}
    else:
        defaults = {"C": _COSTS * estimator.C}
    if takes(family, "gamma"):
        usual = 1 / (data.X.shape[1] * (variance(data.X, np.ones(len(data.y))) or 1))
        defaults["gamma"] = usual * (_POLY_GAMMAS if family.kernel is KernelName.POLY else _GAMMAS)
    grid = {name: [float(f"{x:.4g}") for x in values] for name, values in defaults.items()}
    return grid | given


def scoring_for(family: Family, given: str | None) -> str:
    if given is None:
        for_classes = "balanced_accuracy" if family.balanced else "accuracy"
        return "r2" if family.model.task == "regression" else for_classes
    if given not in get_scorer_names():
        raise InputError(
            f"--scoring {quoted(given)} is not a score of scikit-learn's, such as accuracy, "
            "balanced_accuracy, f1_macro, roc_auc, r2 or neg_mean_absolute_error."
        )
    return given


def split(data: TrainingData, folds: int, seed: int) -> list[Any]:
    """Shuffled folds, since files are often sorted, each with its share of every class."""
    if data.task == "regression":
        splitter, room = KFold(folds, shuffle=True, random_state=seed), len(data.y) // 2
    else:
        classes, counts = np.unique(data.y, return_counts=True)
        splitter, room = StratifiedKFold(folds, shuffle=True, random_state=seed), counts.max()
        if np.count_nonzero(counts > 1) < 2:
            raise InputError(
                f"{data.name}: Cross-validation needs two classes of two rows or more."
            )
        if folds <= room and len(rare := classes[counts < folds]):
            note([f"Some folds lack the classes with under {folds} rows: {listed(rare)}."])
    if folds > room:
        raise InputError(f"{data.name}: There are too few rows for {folds} folds. See --folds.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of the rare classes
        return list(splitter.split(data.y, data.y))


@dataclass(frozen=True)
class Search:
    grid: Grid
    scoring: str
    folds: int
    results: dict[str, Any]  # scikit-learn's `cv_results_`
    best: int
    estimator: Any

    @property
    def best_parameters(self) -> dict[str, float]:
        return self.results["params"][self.best]

    def plane(self) -> tuple[str, str | None, Any]:
        """The two parameters to show, and the mean score of each pair at the best of a third."""
        down, across, *_ = *sorted(self.grid, key=lambda name: len(self.grid[name]) == 1), None
        assert down is not None
        scores = np.full((len(self.grid[down]), len(self.grid[across]) if across else 1), np.nan)
        for point, score in zip(
            self.results["params"], self.results["mean_test_score"], strict=True
        ):
            at = self.place(point, down, across)
            scores[at] = np.fmax(scores[at], score)
        return down, across, scores

    def place(self, point: dict[str, float], down: str, across: str | None) -> tuple[int, int]:
        column = self.grid[across].index(point[across]) if across else 0
        return self.grid[down].index(point[down]), column

    def hints(self) -> list[str]:
        return [
            f"The best {name} is at the edge of the grid. Values beyond it may do better."
            for name, value in self.best_parameters.items()
            if len(self.grid[name]) > 2 and value in (self.grid[name][0], self.grid[name][-1])
        ]

    def report(self) -> dict[str, Any]:
        columns = (self.results[name] for name in ("params", "mean_test_score", "std_test_score"))
        points = [p | {"score": mean, "std": std} for p, mean, std in zip(*columns, strict=True)]
        return {
            "scoring": self.scoring,
            "folds": self.folds,
            "best": points[self.best],
            "grid": points,
        }

    def lines(self) -> list[str]:
        down, across, scores = self.plane()
        best, top = self.report()["best"], self.place(self.best_parameters, down, across)
        heads = [f"{x:g} " for x in self.grid[across]] if across else [f"{self.scoring} "]
        rows = [[f"{down} \\ {across}" if across else down, *heads]]
        for i, value in enumerate(self.grid[down]):
            cells = (
                score_text(x) + ("*" if (i, j) == top else " ") for j, x in enumerate(scores[i])
            )
            rows.append([f"{value:g}", *cells])
        score = f"{self.scoring} {score_text(best['score'])} ± {best['std']:.2g}"
        chosen = ", ".join(assignments(self.best_parameters))
        return ["", *table(rows), "", *fields({"best": f"{chosen}: {score} in {self.folds} folds"})]


def score_text(score: float) -> str:
    if math.isnan(score):
        return "failed"
    return f"{score:.4f}" if abs(score) < 10 else f"{score:.4g}"


def run(estimator: Any, grid: Grid, data: TrainingData, splits: list[Any], scoring: str) -> Search:
    search = qpsvm.SearchCV(
        estimator,
        grid,
        cv=splits,
        scoring=scoring,
        n_jobs=estimator.n_jobs,
        verbose=shows_progress(),
    )
    try:
        search.fit(data.X, data.y)
    except QpsvmError:
        raise
    except (ValueError, AttributeError, TypeError) as error:  # each score has its own demands
        raise InputError(
            f"--scoring {scoring} does not suit this model or its labels: {error}"
        ) from None
    if np.isnan(search.best_score_):
        raise InputError(
            f"No point of the grid has a score in every fold. Does {scoring} suit these labels?"
        )
    return Search(
        grid, scoring, len(splits), search.cv_results_, search.best_index_, search.best_estimator_
    )
