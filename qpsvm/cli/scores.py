"""How predictions compare with a file's labels."""

from typing import Any

import numpy as np
import pandas as pd

from qpsvm.arrays import Floats
from qpsvm.cli.output import fields, note, table
from qpsvm.io.cells import counted, listed, quoted
from qpsvm.io.schema import positions

_WIDEST_MATRIX = 30  # classes; a larger confusion matrix fits no screen


def error_scores(y: Floats, predicted: Floats) -> dict[str, Any] | None:
    """Rows with no label are not scored."""
    if not (known := ~np.isnan(y)).any():
        return None
    errors, variance = predicted[known] - y[known], y[known].var()
    squared = np.mean(errors**2)
    r2 = 1 - squared / variance if variance else np.nan
    return {"rows": known.sum(), "rmse": squared**0.5, "mae": np.abs(errors).mean(), "r2": r2}


def class_scores(words: Any, predicted: Any, classes: list[Any]) -> dict[str, Any] | None:
    """`words` are the labels as text, and `predicted` positions among `classes`."""
    known = words != ""
    codes, distinct = pd.factorize(words[known])
    found = positions(distinct.tolist(), [str(label) for label in classes])
    actual = np.array([-1 if at is None else at for at in found], np.intp)[codes]
    if strange := [quoted(word) for word, at in zip(distinct, found, strict=True) if at is None]:
        outcome = "counted as wrong" if (actual >= 0).any() else "not scored"
        rows = counted(np.count_nonzero(actual < 0), "row")
        note([f"The model has no class {listed(strange)}, which is in {rows}: {outcome}."])
    if not (seen := actual >= 0).any():
        return None
    k = len(classes)
    matrix = np.bincount(k * actual[seen] + predicted[known][seen], minlength=k * k).reshape(k, k)
    return {
        "rows": len(actual),
        "correct": matrix.trace(),
        "accuracy": matrix.trace() / len(actual),
        "classes": classes,
        "confusion_matrix": matrix,  # a row per true class
    }


def error_text(scores: dict[str, Any]) -> str:
    return f"RMSE {scores['rmse']:.6g}, MAE {scores['mae']:.6g}, R² {scores['r2']:.4f}"


def score_lines(scores: dict[str, Any]) -> list[str]:
    rows = counted(scores["rows"], "labelled row")
    if "rmse" in scores:
        return fields({"error": f"{error_text(scores)} on {rows}"})
    lines = fields(
        {"accuracy": f"{100 * scores['accuracy']:.5g}% ({scores['correct']:,} of {rows})"}
    )
    if len(names := [*map(str, scores["classes"])]) > _WIDEST_MATRIX:
        return lines + fields({"confusion matrix": "too wide to show; --json has it"})
    counts = zip(names, scores["confusion_matrix"], strict=True)
    body = [[name, *(f"{count:,}" for count in row)] for name, row in counts]
    return [*lines, "", *table([["true \\ predicted", *names], *body])]
