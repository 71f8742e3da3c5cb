"""The Newton system, in whichever form is smaller.

Write K = ZZᵀ and w = Zᵀc. Both methods move variable i by Δcᵢ = aᵢ − hᵢ(zᵢ·Δw + Δb), for some a
and h ≥ 0. With E the equalities' matrix, w = Zᵀc and Ec = totals then become

    (I + ZᵀhZ) Δw + ZᵀhEᵀ Δb = g
         EhZ   Δw +  EhEᵀ Δb = e
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeAlias

import numpy as np

from qpsvm import memory
from qpsvm.arrays import Floats, Indices
from qpsvm.backends.base import Budget
from qpsvm.backends.newton.factors import Cholesky, low_rank_factor
from qpsvm.backends.newton.rows import BLAS_GAIN, DenseRows, Rows, SparseRows
from qpsvm.backends.standard_form import require_convex
from qpsvm.kernels import Linear, products
from qpsvm.parallel import checkpoint
from qpsvm.problem import DualProblem

Solver: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]  # (g, e) to (Δw, Δb)

_LOW_RANK = 0.2  # up to this rank, as a share of n, a factor makes each step 8 times cheaper
_ALWAYS_DENSE = 200  # at this order, looking for a factor costs more than it can save
_COPIES = 6  # of the system at the peak: its parts, its last value, itself and its factor
_SPARSE = 0.25  # under this share of nonzeros, loops over them beat BLAS
_FORCING, _PRODUCTS = 3e-2, 500  # conjugate gradients end at this residual, or so many products
_TYPICAL_STEPS, _TYPICAL_PASSES = 40, 1.5  # of a proximal solve: factorisations, and full ZᵀZ


class System(Protocol):
    count: int  # of samples
    accurate: bool  # whether the last solve was good to rounding

    def lift(self, weights: Floats) -> Floats:
        """w, for a weight per sample."""
        ...

    def values(self, w: Floats) -> Floats:
        """zᵢ·w at each sample."""
        ...

    def inner(self, other: Floats, w: Floats, values: Floats) -> float:
        """other·w in the feature space, given `values(w)`."""
        ...

    def factor(self, h: Floats, idle: float) -> Solver:
        """h has a row per equality and a column per sample. `idle` stands in for a row of zeros."""
        ...


class Features:
    """Z is at hand, so w is explicit and the system is features × features."""

    accurate = True

    def __init__(self, Z: Rows) -> None:
        self.Z, self.count, self.lift, self.values = Z, Z.count, Z.lift, Z.values
        self._last: tuple[Floats, Floats] | None = None

    def take(self, rows: Indices) -> "Features":
        return Features(self.Z.take(rows))

    def inner(self, other: Floats, w: Floats, values: Floats) -> float:
        return float(other.dot(w))

    def factor(self, h: Floats, idle: float) -> Solver:
        width, sums = self.Z.width, h.sum(axis=1)
        A, added = np.zeros((width + len(h),) * 2), np.ones(width + len(h))
        A[: width + 1, :width] = self._gram(h[0] if len(h) == 1 else h.sum(axis=0))
        for g in range(1, len(h)):
            A[width + g, :width] = self.lift(h[g])
            A[width] -= A[width + g]
        added[width:] = np.where(sums, sums, idle)
        cholesky = Cholesky(A, added)

        def solve(g: Floats, e: Floats) -> tuple[Floats, Floats]:
            step = cholesky.solve(np.concatenate([g, e]))
            return step[:width], step[width:]

        return solve

    def _gram(self, weights: Floats) -> Floats:
        """`Z.gram` of all rows, from the last one where few weights differ."""
        rows, change, before = (weights != 0).nonzero()[0], weights, None
        if self._last is not None:
            changed = (weights != self._last[0]).nonzero()[0]
            if 2 * len(changed) < len(rows):
                rows, change, before = changed, weights - self._last[0], self._last[1]
        gram = self.Z.gram(rows, change[rows])
        if before is not None:
            gram += before
        self._last = weights, gram
        return gram


class Iterative(Features):
    """Too many features for a factorisation: conjugate gradients, on the free rows alone."""

    accurate = False

    def __init__(self, Z: Rows, budget: Budget) -> None:
        super().__init__(Z)
        self.budget = budget

    def take(self, rows: Indices) -> "Iterative":
        return Iterative(self.Z.take(rows), self.budget)

    def factor(self, h: Floats, idle: float) -> Solver:
        from scipy.sparse.linalg import LinearOperator, cg

        rows, width = np.flatnonzero(h.any(axis=0)), self.Z.width
        Z, h = self.Z.take(rows), h[:, rows]
        total, sums = h.sum(axis=0), h.sum(axis=1)
        sums[sums == 0] = idle
        # Δb is eliminated, which centres the free rows and so removes their greatest eigenvalue.
        border = np.array([Z.lift(weights) for weights in h])

        def product(v: Floats) -> Floats:
            checkpoint()
            if not self.budget.seconds_left:
                raise TimeoutError
            f = Z.values(v)
            return v + Z.lift(total * f - (h.dot(f) / sums).dot(h))

        def solve(g: Floats, e: Floats) -> tuple[Floats, Floats]:
            matrix = LinearOperator((width, width), product, dtype=np.float64)
            step = np.zeros(width)
            with suppress(TimeoutError):
                step, _ = cg(matrix, g - (e / sums).dot(border), rtol=_FORCING, maxiter=_PRODUCTS)
            return step, (e - border.dot(step)) / sums

        return solve


class Samples:
    """Only K is at hand. w = Zᵀu is held as u, and the system has a row per sample with h > 0."""

    accurate = True

    def __init__(self, K: Floats) -> None:
        self.K, self.count = K, len(K)

    def lift(self, weights: Floats) -> Floats:
        return weights

    def values(self, w: Floats) -> Floats:
        return self.K @ w

    def inner(self, other: Floats, w: Floats, values: Floats) -> float:
        return float(other @ values)

    def factor(self, h: Floats, idle: float) -> Solver:
        rows = np.flatnonzero(h.any(axis=0))
        whole = len(rows) == len(self.K)
        h, band = h[:, rows], self.K if whole else self.K[rows]
        total = h.sum(axis=0)
        cholesky = Cholesky(band if whole else band[:, rows], 1 / total)
        shares = (h / total).T
        responses = cholesky.solve(shares)
        # The Schur complement of Δb, arranged so that no huge terms cancel.
        coupling = h @ shares
        np.fill_diagonal(coupling, 0.0)
        schur = Cholesky(
            shares.T @ responses - coupling, coupling.sum(axis=1) + idle * ~h.any(axis=1)
        )

        def solve(g: Floats, e: Floats) -> tuple[Floats, Floats]:
            step = g.copy()
            step[rows] = 0.0
            moved = cholesky.solve(g[rows] / total - (0.0 if whole else band @ step))
            offsets = schur.solve(e + shares.T @ (moved - g[rows]))
            step[rows] = moved - responses @ offsets
            return step, offsets

        return solve


def factoring_cost(problem: DualProblem) -> float:
    """What the proximal method takes with `system_of` a linear kernel, in visits to one row."""
    (n, width), nonzeros = problem.X.shape, problem.points.nonzeros + 1
    order = min(n, width)
    if width < n:
        forming = _TYPICAL_PASSES * n * min(nonzeros**2, width**2 / BLAS_GAIN) / 2
    else:
        forming = n * n * nonzeros / BLAS_GAIN
    return (forming + _TYPICAL_STEPS * order**3 / 6 / BLAS_GAIN) / (2 * nonzeros)


def iterative_system(problem: DualProblem, budget: Budget) -> System:
    """For the linear kernel. w has the features that occur, which may be a small share of all."""
    Z = SparseRows.of(problem.points)
    starts, features, values = Z.parts
    places = np.cumsum(np.bincount(features, minlength=1) > 0, dtype=np.int32)
    parts = starts, places[features] - 1, values
    return Iterative(SparseRows(parts, Z.rows, max(1, int(places[-1]))), budget)


def system_of(problem: DualProblem) -> System:
    """The smaller form. Refuses a problem that is too large or is not convex."""
    points, n = problem.points, problem.n_samples
    factored = type(problem.kernel) is Linear and points.width < n
    order = points.width if factored else n
    memory.require(_COPIES * 8.0 * order**2, f"A Newton system of order {order:,}")
    if factored:
        sparse = points.nonzeros < _SPARSE * points.width
        return Features(SparseRows.of(points) if sparse else DenseRows(points.matrix))
    K = np.ascontiguousarray(products.block(points, np.arange(n), points, np.arange(n)))
    if not problem.kernel.always_convex:
        require_convex(K, problem)
    Z = low_rank_factor(K, int(_LOW_RANK * n)) if n > _ALWAYS_DENSE else None
    return Samples(K) if Z is None else Features(DenseRows(Z))
