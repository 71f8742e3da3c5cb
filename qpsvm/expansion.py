"""A fitted decision function: f(x) = Σⱼ coefⱼ K(xⱼ, x) + intercept, over the support vectors."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Floats, Indices, Matrix, dense, squared_norms
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Kernel, Linear, Precomputed, products
from qpsvm.kernels.definitions import EXPANSION_LIMIT, DotKernel, translate
from qpsvm.kernels.points import Points
from qpsvm.parallel import run_all, serial_blas

_FEW_ROWS = 4  # so few would leave most of a panel empty
_BATCH_VALUES = 2**21  # inputs and outputs that a batch holds, which bounds the memory
_BATCH_ROWS = 4096
_SINGLE_CYCLES = 2e6  # a smaller job gains too little from float32
_SAFETY = 16.0  # a float32 value's sign is trusted at this many times its expected error


class Expansion:
    """One or several decision functions on the same support vectors.

    `coef` is a vector, or a CSR matrix with a row per support vector and a column per function.
    With a precomputed kernel, `support` says which columns of a new matrix are theirs, and
    `vectors` is not used. SVDD has a `radius`, and adds `self_weight` times K(x, x).
    """

    def __init__(
        self,
        kernel: Kernel,
        vectors: Matrix,
        coef: Any,
        intercept: Floats,
        *,
        support: Indices | None = None,
        self_weight: float = 0.0,
        radius: float | None = None,
    ) -> None:
        self.kernel, self.vectors, self.coef = kernel, vectors, coef
        self.intercept, self.self_weight = intercept, self_weight
        self.support, self.radius = support, radius

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _points(self) -> Points:
        return Points.of(self.kernel, self.vectors)

    @cached_property
    def _centred(self) -> Points:
        return Points.of(self.kernel, self.vectors, may_move=True)

    @cached_property
    def _columns(self) -> Indices:
        precomputed = isinstance(self.kernel, Precomputed)
        return np.array(self.support, np.intp) if precomputed else np.arange(self.coef.shape[0])

    @cached_property
    def _coef_by_output(self) -> Any:
        return self.coef.T.tocsr() if self.coef.ndim == 2 else self.coef[None]

    @cached_property
    def _w(self) -> Floats:
        if not self.coef.shape[0]:
            return np.zeros((len(self.intercept), self.vectors.shape[1]))
        points = self._centred
        assert points.centre is not None
        coef, ones = self._coef_by_output, np.ones(points.count)
        totals = coef @ ones
        # Where the coefficients sum to zero but for rounding, the centre must not amplify that.
        totals[np.abs(totals) <= 1e-9 * (abs(coef) @ ones)] = 0
        w = dense(coef @ points.matrix) + np.outer(totals, points.centre)
        return np.asfortranarray(w)  # or SciPy would copy w.T for every product with sparse rows

    @property
    def w(self) -> Floats:
        """A row of weights per function. Only the linear kernel has them."""
        if type(self.kernel) is not Linear:
            raise AttributeError(
                f"w exists for the linear kernel only: with {self.kernel} it lies in the kernel's "
                "feature space. Use the support vectors and decision_function instead."
            )
        return self._w

    def __call__(self, X: Matrix, *, signs_only: bool = False) -> Floats:
        """f at the validated rows X: a row per point, a column per function, all in float64.

        With `signs_only`, values far from zero may have the precision of float32.
        """
        if type(self.kernel) is Linear and self.radius is not None:
            return self._inside_sphere(X, self.radius)
        if type(self.kernel) is Linear:
            f = X @ self._w.T
        elif not self.coef.shape[0]:
            f = np.zeros((X.shape[0], len(self.intercept)))
        elif X.shape[0] > _FEW_ROWS or (f := self._few(X)) is None:
            return self._bulk(X, signs_only)
        return self._finish(f, X)

    def _inside_sphere(self, X: Matrix, radius: float) -> Floats:
        """R² − ‖x − w/2‖², taken near the data: far from the origin, b would swallow R²."""
        points = self._centred
        X, middle = translate(X, points.centre), dense(self._coef_by_output @ points.matrix)[0] / 2
        return (radius**2 - squared_norms(X) + 2 * (X @ middle) - middle @ middle)[:, None]

    def _finish(self, f: Floats, X: Matrix, first_row: int = 0) -> Floats:
        f += self.intercept
        if self.self_weight:
            f += self.self_weight * self.kernel.diagonal(X)[:, None]
        if not np.isfinite(f).all():
            row = first_row + np.isfinite(f).all(axis=1).argmin()
            raise InputError(f"The kernel's output overflows at row {row}. Scale the features.")
        return f

    def _few(self, X: Matrix) -> Any:
        kernel = self.kernel
        if not isinstance(kernel, DotKernel) or not (points := self._points).expands:
            return None
        near = dense(X) if points.centre is None else dense(X) - points.centre
        squared = np.einsum("ij,ij->i", near, near)
        if isinstance(kernel, RBF) and kernel.gamma * squared.max() > EXPANSION_LIMIT:
            return None
        K = kernel.from_dots(points.matrix @ near.T, points.squared[:, None], squared)
        return (self._coef_by_output @ K).T

    def _bulk(self, X: Matrix, signs_only: bool) -> Floats:
        n, outputs = X.shape[0], len(self.intercept)
        width = X.nnz // n if sp.issparse(X) else X.shape[1]
        step = min(_BATCH_ROWS, products.padded(_BATCH_VALUES // (width + outputs) + 1))
        f = np.empty((n, outputs))

        def evaluate(first: int) -> None:
            batch = X[first : first + step]
            f[first : first + step] = self._batch(batch, first, signs_only)

        starts = range(0, n, step)
        with serial_blas():
            if isinstance(self.kernel, DotKernel) and len(starts) >= 8:
                run_all(evaluate, starts)
            else:  # each batch is shared out by itself
                for first in starts:
                    evaluate(first)
        return f

    def _batch(self, X: Matrix, first_row: int, signs_only: bool) -> Floats:
        precomputed = isinstance(self.kernel, Precomputed)
        targets = Points(self.kernel, dense(X), None) if precomputed else self._points.like(X)
        sources = targets if precomputed else self._points

        def evaluate(rows: Indices, dtype: Any) -> Floats:
            f = products.product(targets, rows, sources, self._columns, self.coef, dtype)
            return f.reshape(len(rows), len(self.intercept))

        rows = np.arange(X.shape[0])
        work = len(rows) * len(self._columns) * products.cycles(sources, np.float32)
        if signs_only and work > _SINGLE_CYCLES and not self.self_weight:
            doubt = _SAFETY * max(targets.single_error, sources.single_error) * self._norms
            if np.isfinite(doubt).all():
                f = evaluate(rows, np.float32)
                close = np.flatnonzero(~(np.abs(f + self.intercept) > doubt).all(axis=1))
                f[close] = evaluate(close, np.float64)
                return self._finish(f, X, first_row)
        return self._finish(evaluate(rows, np.float64), X, first_row)

    @cached_property
    def _norms(self) -> Floats:
        if self.coef.ndim == 1:
            return np.sqrt([np.square(self.coef).sum()])
        return np.sqrt(np.bincount(self.coef.indices, self.coef.data**2, len(self.intercept)))
