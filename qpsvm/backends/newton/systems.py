"""The Newton system, in whichever form is smaller.

Write K = ZZᵀ and w = Zᵀc. Both methods move variable i by Δcᵢ = aᵢ − hᵢ(zᵢ·Δw + Δb), for some a
and h ≥ 0. With E the equalities' matrix, w = Zᵀc and Ec = totals then become

    (I + ZᵀhZ) Δw + ZᵀhEᵀ Δb = g
         EhZ   Δw +  EhEᵀ Δb = e
"""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
import scipy.sparse as sp

from qpsvm import memory
from qpsvm.arrays import Floats, Matrix, dense
from qpsvm.backends.newton.factors import Cholesky, low_rank_factor
from qpsvm.backends.standard_form import require_convex
from qpsvm.kernels import Linear, products
from qpsvm.problem import DualProblem

Solver: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]  # (g, e) to (Δw, Δb)

_LOW_RANK = 0.2  # up to this rank, as a share of n, a factor makes each step 8 times cheaper
_ALWAYS_DENSE = 200  # at this order, looking for a factor costs more than it can save


class System(Protocol):
    def lift(self, weights: Floats) -> Floats:
        """w, for a weight per sample."""
        ...

    def values(self, w: Floats) -> Floats:
        """zᵢ·w at each sample."""
        ...

    def inner(self, other: Floats, w: Floats, values: Floats) -> float:
        """other·w in the feature space, given `values(w)`."""
        ...

    def factor(self, h: Floats, idle: Floats) -> Solver:
        """h has a row per equality and a column per sample. `idle` is added to EhEᵀ."""
        ...


class Features:
    """Z is at hand, so w is explicit and the system is features × features."""

    def __init__(self, Z: Matrix) -> None:
        self.Z = Z

    def lift(self, weights: Floats) -> Floats:
        return self.Z.T @ weights

    def values(self, w: Floats) -> Floats:
        return self.Z @ w

    def inner(self, other: Floats, w: Floats, values: Floats) -> float:
        return float(other @ w)

    def factor(self, h: Floats, idle: Floats) -> Solver:
        width, total = self.Z.shape[1], h.sum(axis=0)
        rows = np.flatnonzero(total)
        Z, root = self.Z[rows], np.sqrt(total[rows])
        scaled = sp.diags(root) @ Z if sp.issparse(Z) else root[:, None] * Z
        A = np.zeros((width + len(h), width + len(h)))
        A[:width, :width] = dense(scaled.T @ scaled)
        A[width:, :width] = h[:, rows] @ Z
        cholesky = Cholesky(A, np.concatenate([np.ones(width), h.sum(axis=1) + idle]))

        def solve(g: Floats, e: Floats) -> tuple[Floats, Floats]:
            step = cholesky.solve(np.concatenate([g, e]))
            return step[:width], step[width:]

        return solve


class Samples:
    """Only K is at hand. w = Zᵀu is held as u, and the system has a row per sample with h > 0."""

    def __init__(self, K: Floats) -> None:
        self.K = K

    def lift(self, weights: Floats) -> Floats:
        return weights

    def values(self, w: Floats) -> Floats:
        return self.K @ w

    def inner(self, other: Floats, w: Floats, values: Floats) -> float:
        return float(other @ values)

    def factor(self, h: Floats, idle: Floats) -> Solver:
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
        schur = Cholesky(shares.T @ responses - coupling, coupling.sum(axis=1) + idle)

        def solve(g: Floats, e: Floats) -> tuple[Floats, Floats]:
            step = g.copy()
            step[rows] = 0.0
            moved = cholesky.solve(g[rows] / total - (0.0 if whole else band @ step))
            offsets = schur.solve(e + shares.T @ (moved - g[rows]))
            step[rows] = moved - responses @ offsets
            return step, offsets

        return solve


def system_of(problem: DualProblem) -> System:
    """The smaller form. Refuses a problem that is too large or is not convex."""
    points, n = problem.points, problem.n_samples
    factored = type(problem.kernel) is Linear and points.width < n
    order = points.width if factored else n
    memory.require(3 * 8.0 * order**2, f"A Newton system of order {order:,}")
    if factored:
        return Features(points.matrix)
    K = np.ascontiguousarray(products.block(points, np.arange(n), points, np.arange(n)))
    if not problem.kernel.always_convex:
        require_convex(K, problem)
    Z = low_rank_factor(K, int(_LOW_RANK * n)) if n > _ALWAYS_DENSE else None
    return Samples(K) if Z is None else Features(Z)
