"""From the files and options of `qpsvm compare` to the problems that it compares on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer

from qpsvm.cli import models
from qpsvm.cli.inputs import TrainingData
from qpsvm.cli.options import Columns, Layout, Settings
from qpsvm.cli.output import note
from qpsvm.errors import InputError
from qpsvm.io.cells import quoted
from qpsvm.io.preprocessing import Preprocessing
from qpsvm.io.schema import Schema
from qpsvm.problem import DualProblem


def parse_sweeps(sweeps: list[str], names: tuple[str, ...], settings: Settings) -> dict[str, Any]:
    grid: dict[str, list[Any]] = {}
    for text in sweeps:
        name, _, values = text.partition("=")
        try:
            names.index(name)
            grid.setdefault(name, []).extend(map(int if name == "n" else float, values.split(",")))
        except ValueError:
            raise InputError(
                f"--sweep takes one of {', '.join(names)} and its values, as in n=500,2000, "
                f"not {quoted(text)}."
            ) from None
        if name not in ("n", "tol"):
            models.check_takes(settings, name, f"--sweep {name}")
    return grid


def example(task: str, columns: Columns, layout: Layout) -> TrainingData:
    """The data when there is no file."""
    if (columns, layout) != (Columns(scale=columns.scale), Layout()):
        raise InputError("The options on columns and layout need a FILE.")
    X, y = load_breast_cancer(return_X_y=True)
    preprocessing = Preprocessing(Schema(X.shape[1]), columns.scale)
    name = f"scikit-learn's breast cancer data, {'standardised' if columns.scale else 'raw'}"
    labels = None if task == "outliers" else y
    return TrainingData(name, task, preprocessing.fit_transform(X), labels, preprocessing, [])


def builder(data: TrainingData, settings: Settings) -> Callable[..., DualProblem]:
    """A function from the swept values to a problem that `train` would solve."""
    rows = np.arange(data.X.shape[0])
    if data.task == "classification":
        classes, counts = np.unique(data.y, return_counts=True)
        if len(classes) > 2:
            largest = classes[np.argsort(-counts, kind="stable")[:2]]
            rows = np.flatnonzero(np.isin(data.y, largest))
            pair = " and ".join(map(quoted, data.preprocessing.schema.spelt(largest)))
            note([f"{data.name}: Comparing on the two largest of {len(classes)} classes, {pair}."])
    shuffled = np.random.default_rng(0).permutation(rows)  # files are often sorted by class

    def build(n: int = len(rows), **values: float) -> DualProblem:
        if not 0 < n <= len(rows):
            raise InputError(f"{data.name}: n must be from 1 to {len(rows):,}, not {n:,}.")
        chosen = replace(settings, **values)  # type: ignore[arg-type]
        estimator = models.estimator_for(chosen)
        models.in_units_of_target(estimator, chosen, data)
        plan = estimator._plan(data.X, data.y)  # on all rows, so that γ does not vary with n
        kept = np.sort(shuffled[:n])
        y = None if plan.y is None else plan.y[kept]
        # Without its list of classes, a plan is the one problem on all its rows.
        part = replace(plan, X=plan.X[kept], y=y, weights=plan.weights[kept], classes=None)
        return part.problem(0)

    return build
