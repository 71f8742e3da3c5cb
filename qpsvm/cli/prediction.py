"""Apply any model, the command's, Python's or LIBSVM's, to a file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Matrix
from qpsvm.cli.models import parts, shows_progress
from qpsvm.cli.output import note
from qpsvm.cli.scores import class_scores, error_scores
from qpsvm.cli.summary import name_of
from qpsvm.errors import InputError
from qpsvm.io.cells import counted, listed
from qpsvm.io.data import Dataset, read_file_like
from qpsvm.io.model_files import load
from qpsvm.io.schema import Schema
from qpsvm.io.source import ReadOptions
from qpsvm.kernels import Precomputed
from qpsvm.progress import counting

_BATCH = 20_000  # rows between two steps of the progress bar


class Predictions(NamedTuple):
    columns: dict[str, list[Any]]  # "prediction", then any decision values
    scores: dict[str, Any] | None
    outside: int | None  # how many rows an outlier model rejects
    notes: list[str]


def predict_file(model: Path, file: Path, options: ReadOptions, values: bool) -> Predictions:
    preprocessing, estimator = parts(load(model, zero_based=options.zero_based))
    task = name_of(estimator).task
    if values and task == "regression":
        raise InputError("--decision-values does not apply: a regression predicts f(x) itself.")
    schema = preprocessing.schema if preprocessing else _schema_of(estimator)
    data = read_file_like(file, schema, options, numbers=task == "regression")
    X = data.features
    if sp.issparse(X) and estimator.results_:
        X = _resized(data)
    elif sp.issparse(X):  # a model of LIBSVM, for which an index is the same number in both files
        if isinstance(estimator.kernel_, Precomputed):
            X = X[:, 1:].toarray()  # index 0 is the row's own number
        elif estimator.first_index_ == 1 and X[:, 0].nnz:
            estimator = load(model, zero_based=True)
        else:
            X = X[:, estimator.first_index_ :]
    if preprocessing:
        X = preprocessing.transform(X)
        if far := preprocessing.far_from_training(X):
            data.notes.append(
                f"Most values of {listed(far)} are far from those of training. "
                "Are the columns in the same order, and in the same units?"
            )
    elif not sp.issparse(X):
        X = np.asarray(X)
    note(data.notes)
    vars(estimator).pop("feature_names_in_", None)  # the columns are matched already
    estimator.set_params(n_jobs=None)

    predicted = _in_batches(estimator.predict, X, "rows")
    if task == "regression":
        scores = None if data.y is None else error_scores(data.y, predicted)
        return Predictions({"prediction": predicted.tolist()}, scores, None, data.notes)
    classes = getattr(estimator, "classes_", np.array([-1, 1]))
    names, codes = schema.spelt(classes), np.searchsorted(classes, predicted)
    columns = {"prediction": [names[code] for code in codes.tolist()]}
    if values:
        columns |= _decision_values(estimator, X, names)
    # Classes in the file say nothing of outliers, unless they are the model's own −1 and +1.
    scored = data.y is not None and (task != "outliers" or {*data.y} <= {"-1", "1", "+1", ""})
    scores = class_scores(data.y, codes, names) if scored else None
    outside = int(np.count_nonzero(predicted < 0)) if task == "outliers" else None
    return Predictions(columns, scores, outside, data.notes)


def _schema_of(estimator: Any) -> Schema:
    """For a model that no file of the command's describes. Labels may follow its features."""
    classes = [str(label) for label in getattr(estimator, "classes_", ())]
    first_index = 1 if estimator.results_ else 0
    schema = Schema(estimator.n_features_in_, classes=classes, first_index=first_index)
    if hasattr(estimator, "feature_names_in_"):
        return schema.as_table(estimator.feature_names_in_.tolist())
    return schema


def _resized(data: Dataset) -> Matrix:
    """A LIBSVM file does not say how wide it is, so it may be narrower or wider than training."""
    X, width = data.features, data.schema.width
    if extra := len(np.unique(X.indices[X.indices >= width])):
        last = width - 1 + data.schema.first_index
        if data.schema.names:
            raise InputError(
                f"{data.name}: There are indices past {last}, the model's last feature."
            )
        data.notes.append(
            f"Left out {counted(extra, 'feature')} past {last}, which training did not have."
        )
    X.resize(X.shape[0], width)
    return X


def _in_batches(function: Any, X: Matrix, label: str) -> Any:
    n, outputs = X.shape[0], []
    with counting(label, n, show=n > _BATCH and shows_progress()) as advance:
        for first in range(0, n, _BATCH):
            outputs.append(function(X[first : first + _BATCH]))
            advance(len(outputs[-1]))
    return np.concatenate(outputs)


def _decision_values(estimator: Any, X: Matrix, names: list[Any]) -> dict[str, list[float]]:
    if len(names) > 2:
        estimator.set_params(decision_function_shape="ovr")
    values = _in_batches(estimator.decision_function, X, "decision values")
    if values.ndim == 1:
        return {"decision_value": values.tolist()}
    return {f"score_{name}": column for name, column in zip(names, values.T.tolist(), strict=True)}
