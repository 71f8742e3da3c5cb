"""Array types, and the checks that input passes once, at the edge."""

import math
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from qpsvm.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Matrix: TypeAlias = Any  # a float64 array of two dimensions, or a canonical CSR matrix


class Checked(NamedTuple):
    """Rows that have passed `as_matrix` already, so that a formulation need not read them again."""

    X: Matrix


def as_floats(values: Any, name: str) -> Floats:
    """Convert to a C-ordered float64 array, without a copy where it is one already."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise ValueError("it holds complex numbers")
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None


def as_matrix(X: Any, name: str = "X") -> Matrix:
    """Convert to a finite `Matrix`. The caller's array is never changed."""
    if sp.issparse(X) and X.ndim == 2:
        X = sp.csr_matrix(X)
        X.data = as_floats(X.data, name)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    elif not sp.issparse(X):
        X = as_floats(X, name)
    if X.shape[:1] == (0,):
        raise InputError(f"{name} has no rows.")
    if X.ndim != 2:
        raise InputError(
            f"{name} must have a row per sample and a column per feature, but its shape is "
            f"{X.shape}. Use reshape(-1, 1) for one feature, or reshape(1, -1) for one sample."
        )
    if X.shape[1] == 0:
        raise InputError(f"{name} has no columns.")
    check_finite(X, name)
    return X


def as_vector(values: Any, name: str, length: int, *, infinite: bool = False) -> Floats:
    """Copy to `length` floats; one number stands for all of them."""
    vector = as_floats(values, name)
    if vector.ndim == 0:
        vector = np.full(length, vector)
    if vector.shape not in ((length,), (length, 1)):
        raise InputError(f"{name} must have length {length}, but its shape is {vector.shape}.")
    vector = vector.reshape(length).copy()
    check_finite(np.where(np.isinf(vector), 0.0, vector) if infinite else vector, name)
    return vector


def check_finite(array: Matrix, name: str) -> None:
    """Refuse NaN and infinity, and say where the first one is."""
    sparse = sp.issparse(array)
    values = array.data if sparse else array
    finite = np.isfinite(values)
    if finite.all():
        return
    first = int(finite.argmin())
    place: tuple[Any, ...]
    if sparse:
        place = (np.searchsorted(array.indptr, first, side="right") - 1, array.indices[first])
    else:
        place = np.unravel_index(first, array.shape)
    where = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), place, strict=False))
    what = "NaN" if np.isnan(values.flat[first]) else "infinity"
    raise InputError(f"{name} has {what} at {where}.")


def as_number(
    value: Any, name: str, *, above: float = -math.inf, least: float = -math.inf
) -> float:
    """Check a finite parameter that is greater than `above` and at least `least`."""
    if not isinstance(value, (float, int, Real)) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    number = float(value)
    if number <= above:
        raise InputError(f"{name} must be greater than {above:g}, not {value}.")
    if number < least:
        raise InputError(f"{name} must be at least {least:g}, not {value}.")
    return number


def dense(X: Matrix) -> Floats:
    return X.toarray() if sp.issparse(X) else X


def distinct(indices: Indices) -> Indices:
    """`np.unique`, which hashes first and so takes up to 20 times as long when few repeat."""
    ordered = np.sort(indices)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]]])


def squared_norms(X: Matrix) -> Floats:
    """‖x‖² of each row."""
    if sp.issparse(X):
        squared, filled = np.zeros(X.shape[0]), X.indptr[1:] > X.indptr[:-1]
        with np.errstate(over="ignore"):
            squared[filled] = np.add.reduceat(np.square(X.data[: X.nnz]), X.indptr[:-1][filled])
        return squared
    return np.einsum("ij,ij->i", X, X)
