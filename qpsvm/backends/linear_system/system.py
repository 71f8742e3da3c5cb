"""Without bounds, the KKT conditions are linear in c = d∘α and the offsets:

    H c + E offsets = −linear,    Eᵀc = totals,    H = K + diag(D)

where column g of E marks the variables of equality g.
"""

from typing import Any, Protocol

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.kernels import Linear, products
from qpsvm.problem import DualProblem


def is_linear_system(problem: DualProblem) -> bool:
    """Whether each variable has a positive diagonal and no bounds, or else is held fixed."""
    if not problem.diagonal.any():
        return False
    free = (problem.lb == -np.inf) & (problem.ub == np.inf) & (problem.diagonal > 0)
    return bool(free.any() and (free | (problem.lb == problem.ub)).all())


class System:
    """The equations of the variables that are not held fixed."""

    def __init__(self, problem: DualProblem) -> None:
        self.problem, self.points = problem, problem.points
        self.free = np.flatnonzero(problem.lb < problem.ub)
        self.rows, self.D = problem.sample[self.free], problem.diagonal[self.free]
        self.size, self.linear_kernel = len(self.free), type(problem.kernel) is Linear
        self.whole = np.array_equal(self.rows, np.arange(problem.n_samples))
        self.whole &= self.size == problem.n_variables  # a variable per row, in order, none fixed
        group = problem.group[self.free]
        self.E = (group[:, None] == np.flatnonzero(np.bincount(group))).astype(np.float64)

    def residual(self, coef: Floats, values: Floats) -> Floats:
        """−linear − H c, where `values` is `problem.expand(coef)`."""
        return -(
            self.problem.signed.linear[self.free] + values[self.rows] + self.D * coef[self.free]
        )

    def times(self, x: Floats, dtype: Any) -> Floats:
        """H x, with K computed anew."""
        points, rows = self.points, self.rows
        return products.product(points, rows, points, rows, x, dtype) + self.D * x


class Inverse(Protocol):
    """H⁻¹, or a positive definite matrix near it."""

    def solve(self, right: Floats) -> Floats:
        """Its product with each column of `right`."""
        ...

    def diagonal(self) -> Floats: ...


class Bordered:
    """From an inverse of H, the inverse along the equalities: G = H⁻¹ − U (EᵀU)⁻¹ Uᵀ, U = H⁻¹E."""

    def __init__(self, inverse: Inverse, E: Floats) -> None:
        self.inverse, self.E, self.U = inverse, E, inverse.solve(E)
        self.multipliers = np.linalg.solve(E.T @ self.U, self.U.T)

    def level(self, residual: Floats) -> Floats:
        """Take out what the offsets account for, which G ignores only up to rounding."""
        return residual - self.E @ (self.multipliers @ residual)

    def solve(self, levelled: Floats) -> Floats:
        """G times a levelled residual: a move that keeps the equalities."""
        move = self.inverse.solve(levelled[:, None])[:, 0]
        return move - (self.E.T @ move) @ self.multipliers

    def diagonal(self) -> Floats:
        return self.inverse.diagonal() - np.einsum("ig,gi->i", self.U, self.multipliers)
