"""Labels and weights, checked and turned into the numbers that a formulation needs."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from qpsvm.arrays import Floats, Indices, as_number, as_vector, check_finite
from qpsvm.errors import InputError

ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"] | None


def as_weights(sample_weight: Any, n: int) -> Floats:
    """A weight of k counts a row k times, and a weight of zero leaves it out."""
    if sample_weight is None:
        return np.ones(n)
    weights = as_vector(sample_weight, "sample_weight", n)
    if weights.min() < 0:
        row = weights.argmin()
        raise InputError(f"sample_weight must not be negative, but row {row} has {weights[row]:g}.")
    if not weights.any():
        raise InputError(
            "sample_weight is zero for all rows: at least one weight must be positive."
        )
    return weights


def as_column(y: Any, n: int) -> Any:
    """One label or target per row of X."""
    column = np.asarray(y)
    if column.ndim == 0 or column.size != len(column):
        raise InputError(f"y must have one value per row, but its shape is {column.shape}.")
    if len(column) != n:
        raise InputError(f"X and y differ in length: X has {n} rows and y has {len(column)}.")
    return column.reshape(n)


def as_targets(y: Any, n: int) -> Floats:
    return as_vector(as_column(y, n), "y", n)


def encode(labels: Any) -> tuple[Any, Indices]:
    """The distinct labels in order, and each row's position among them."""
    if labels.dtype.kind == "f":
        check_finite(labels, "y")
    if labels.dtype.kind == "O":
        import pandas as pd

        if (missing := pd.isna(labels)).any():
            raise InputError(f"y has a missing label (None or NaN) at row {missing.argmax()}.")
    if labels.dtype.kind in "biuf":  # two numbers, the usual case, need no sort
        ends = np.array([labels.min(), labels.max()])
        greater = labels == ends[1]
        if ends[0] < ends[1] and (greater | (labels == ends[0])).all():
            return ends, greater.astype(np.intp)
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError(
            "y mixes labels that cannot be ordered, such as text and numbers."
        ) from None


def class_factors(
    class_weight: ClassWeight, classes: Any, codes: Indices, weights: Floats
) -> Floats:
    """A factor per class. "balanced" gives each class the same total weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InputError(f'class_weight must be a dict or "balanced", not {class_weight!r}.')
    names = classes.tolist()
    unknown = [label for label in class_weight if label not in names]
    # A fold may lack a class, so an unknown label is a typing error only if some class has none.
    if unknown and any(name not in class_weight for name in names):
        raise InputError(f"class_weight names {unknown[0]!r}, but the classes are {names}.")
    given = (class_weight.get(name, 1.0) for name in names)
    return np.array([as_number(factor, "class_weight", least=0) for factor in given])


def two_classes(
    labels: Any, sample_weight: Any, class_weight: ClassWeight
) -> tuple[Any, Floats, Floats]:
    """The two classes, each row's sign d, and its weight with its class's factor in it."""
    classes, codes = encode(labels)
    if len(classes) == 1:
        raise InputError(f"y has only one class, {classes.tolist()[0]!r}; a classifier needs two.")
    if len(classes) > 2:
        raise InputError(
            f"y has {len(classes)} classes, and one problem separates two. "
            "qpsvm.SVC solves a problem for each pair of classes."
        )
    weights = as_weights(sample_weight, len(labels))
    if class_weight is not None:
        weights *= class_factors(class_weight, classes, codes, weights)[codes]
    if not (totals := np.bincount(codes, weights)).all():
        raise InputError(f"All weights of class {classes.tolist()[totals.argmin()]!r} are zero.")
    return classes, 2.0 * codes - 1.0, weights


def spread_of(y: Floats, weights: Floats) -> float:
    """The unit of a regression: the weighted standard deviation of y, or 1 if y is constant."""
    counted = y[weights > 0]
    if counted.min() == counted.max():
        return 1.0
    mean = np.average(y, weights=weights)
    return float(np.sqrt(np.average((y - mean) ** 2, weights=weights)))
