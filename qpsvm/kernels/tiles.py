"""Kernel values a tile at a time: by BLAS for long dense rows, or as a user's kernel gives them."""

from typing import Any, NamedTuple

import numpy as np

from qpsvm.arrays import Indices
from qpsvm.compiled import jit
from qpsvm.errors import InputError
from qpsvm.kernels.definitions import Precomputed
from qpsvm.kernels.panels import PANEL_BYTES, kernel_value
from qpsvm.kernels.points import Points
from qpsvm.kernels.simd import load, store, zeros


class Side(NamedTuple):
    """Some rows, ready to be one side of many tiles. Only BLAS needs `matrix` and `shifts`."""

    points: Points
    rows: Indices
    matrix: Any = None
    shifts: Any = None


def side(points: Points, rows: Indices, other: Points, dtype: Any) -> Side:
    if not (points.expands and other.expands):
        return Side(points, rows)
    assert points.formula is not None
    matrix = points.matrix32 if dtype is np.float32 else points.matrix
    in_place = (np.diff(rows) == 1).all()
    chosen = matrix[rows[0] : rows[-1] + 1] if in_place else matrix[rows]
    return Side(points, rows, chosen, (points.formula.shift * points.squared[rows]).astype(dtype))


def tile(a: Side, b: Side) -> Any:
    """K(a, b)."""
    kernel, formula = a.points.kernel, a.points.formula
    if isinstance(kernel, Precomputed):
        return a.points.X[np.ix_(a.rows, b.rows)]
    if a.matrix is not None and formula is not None:
        size = len(a.rows) * len(b.rows)
        flat = np.empty(size + PANEL_BYTES, a.matrix.dtype)
        flat[size:] = 0
        values = np.matmul(a.matrix, b.matrix.T, out=flat[:size].reshape(len(a.rows), -1))
        scale, own = flat.dtype.type(formula.scale), a.shifts + formula.offset
        _from_dots(flat, scale, own, b.shifts, formula.function, formula.degree)
        return values
    values = kernel.block(a.points.X[a.rows], b.points.X[b.rows])
    if not np.isfinite(values).all():
        i, j = np.argwhere(~np.isfinite(values))[0]
        raise InputError(
            f"The kernel's output is {'NaN' if np.isnan(values[i, j]) else 'infinity'} "
            f"for rows {a.rows[i]} and {b.rows[j]}."
        )
    return values


@jit
def _from_dots(flat: Any, scale: Any, down: Any, across: Any, function: int, degree: int) -> None:
    """Turn a tile of inner products into K, in place. `flat` has a vector's room to spare."""
    for i in range(len(down)):
        row, shift = flat[i * len(across) :], down[i]
        for j in range(len(across)):
            row[j] = scale * row[j] + shift + across[j]
    zero = zeros(flat, PANEL_BYTES)
    for at in range(0, len(down) * len(across), len(zero)):
        store(flat, at, kernel_value(load(flat, at, zero), function, degree))
