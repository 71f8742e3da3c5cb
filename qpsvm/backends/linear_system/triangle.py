"""A symmetric matrix held as strips of its lower triangle, and Cholesky's factorisation of it.

LAPACK's would want the whole square, and could not be interrupted. Here every step is a short
matrix product on the package's own threads.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, get_blas_funcs

from qpsvm.arrays import Floats
from qpsvm.kernels import products
from qpsvm.parallel import checkpoint, run_all, slices

# Rows in a strip. Tall strips run BLAS at its full rate; short ones share a small matrix evenly.
_SHORT, _TALL, _SMALL = 128, 384, 4000
SHARED_SIZE = 700  # a smaller matrix is done before a second thread has woken


def strip_height(size: int) -> int:
    return _SHORT if size < _SMALL else _TALL


class Triangle:
    """Strip i holds the rows `spans[i]`, as far as the end of their diagonal tile."""

    def __init__(self, size: int, dtype: Any) -> None:
        """The values are left unset. `padded` is the strips as `products.fill_block` takes them."""
        self.size, self.dtype, height = size, dtype, strip_height(size)
        self.spans = slices(size, height)
        shapes = [(span.stop - span.start, products.padded(span.stop)) for span in self.spans]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        parts = np.split(np.empty(ends[-1], dtype), ends[:-1])  # one piece gets huge pages
        self.padded = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.strips = [self.padded[i][:, : span.stop] for i, span in enumerate(self.spans)]

    @classmethod
    def of(cls, square: Floats) -> "Triangle":
        triangle = cls(len(square), np.float64)
        for span, strip in zip(triangle.spans, triangle.strips, strict=True):
            strip[:] = square[span, : span.stop]
        return triangle

    @staticmethod
    def bytes(size: int, dtype: Any) -> float:
        return np.dtype(dtype).itemsize * size * (size + strip_height(size)) / 2

    def copy(self, dtype: Any) -> "Triangle":
        other = Triangle(self.size, dtype)
        self.each(lambda i: np.copyto(other.strips[i], self.strips[i]), range(len(self.spans)))
        return other

    def add_to_diagonal(self, values: Floats) -> None:
        for span, strip in zip(self.spans, self.strips, strict=True):
            np.einsum("ii->i", strip[:, span])[:] += values[span]

    def times(self, x: Floats) -> Floats:
        def share(i: int) -> Any:
            span, strip = self.spans[i], self.strips[i]
            return np.concatenate([x[span] @ strip[:, : span.start], strip @ x[: span.stop]])

        total = np.zeros(self.size)
        for part in self.each(share, range(len(self.spans))[::-1]):
            total[: len(part)] += part
        return total

    def each(self, task: Callable[[int], Any], strips: range) -> list[Any]:
        return run_all(task, strips) if self.size >= SHARED_SIZE else [task(i) for i in strips]


class Cholesky:
    """L with LLᵀ = the matrix, which it overwrites. Each diagonal tile is kept as its inverse.

    Raises `LinAlgError` if the matrix is not positive definite. `pause` is called between steps.
    """

    def __init__(self, matrix: Triangle, pause: Callable[[], None] = checkpoint) -> None:
        self.matrix, self.spans, self.strips = matrix, matrix.spans, matrix.strips
        self._finish_strip(0)
        for j in range(len(self.spans) - 1):
            pause()
            matrix.each(partial(self._eliminate, j), range(j + 1, len(self.spans)))

    def _eliminate(self, j: int, i: int) -> None:
        strip, pivot, span = self.strips[i], self.strips[j], self.spans[j]
        tile = strip[:, span] - strip[:, : span.start] @ pivot[:, : span.start].T
        np.matmul(tile, pivot[:, span].T, out=strip[:, span])
        if i == j + 1:
            self._finish_strip(i)

    def _finish_strip(self, i: int) -> None:
        strip, span = self.strips[i], self.spans[i]
        tile = strip[:, span] - strip[:, : span.start] @ strip[:, : span.start].T
        factor, _ = cho_factor(tile.T, lower=True, overwrite_a=True, check_finite=False)
        identity = np.eye(len(tile), dtype=tile.dtype, order="F")
        strip[:, span] = get_blas_funcs("trsm", (tile,))(1, factor, identity, lower=True)

    def forward(self, x: Any, first: int = 0) -> Any:
        """L⁻¹x, in place, for an x that is zero above the strip `first`."""
        top = self.spans[first].start
        for span, strip in zip(self.spans[first:], self.strips[first:], strict=True):
            checkpoint()
            x[span] = strip[:, span] @ (x[span] - strip[:, top : span.start] @ x[top : span.start])
        return x

    def solve(self, right: Floats) -> Floats:
        x, scale = _in_range(right, self.matrix.dtype)
        self.forward(x)
        for span, strip in zip(self.spans[::-1], self.strips[::-1], strict=True):
            x[span] = strip[:, span].T @ x[span]
            x[: span.start] -= strip[:, : span.start].T @ x[span]
        return x * scale

    def diagonal(self) -> Floats:
        """That of the inverse: the squared norm of each column of L⁻¹."""

        def share(j: int) -> Floats:
            span = self.spans[j]
            columns = self.forward(np.eye(self.matrix.size, span.stop - span.start, -span.start), j)
            return np.einsum("ij,ij->j", columns, columns)

        return np.concatenate(self.matrix.each(share, range(len(self.spans))))


class SmallCholesky:
    """The inverse of matrix + diag(added), for one that LAPACK factorises in milliseconds."""

    def __init__(self, matrix: Triangle, added: Floats, dtype: Any) -> None:
        square = np.empty((matrix.size, matrix.size), dtype)
        for span, strip in zip(matrix.spans, matrix.strips, strict=True):
            square[span, : span.stop] = strip
        np.einsum("ii->i", square)[:] += added
        self.factor = cho_factor(square.T, overwrite_a=True, check_finite=False)

    def solve(self, right: Floats) -> Floats:
        x, scale = _in_range(right, self.factor[0].dtype)
        return cho_solve(self.factor, x, check_finite=False) * scale

    def diagonal(self) -> Floats:
        return self.solve(np.eye(len(self.factor[0]))).diagonal()


def _in_range(right: Floats, dtype: Any) -> tuple[Any, np.float64]:
    """`right` / scale in `dtype`, and that scale: float32 has a short range."""
    scale = np.float64(np.abs(right).max() or 1.0)
    return (right / scale).astype(dtype), scale
