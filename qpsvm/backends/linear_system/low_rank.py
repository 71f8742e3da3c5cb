"""The inverse of diag(D) + B S⁻¹ Bᵀ for a B with few columns, by Woodbury's identity:

D⁻¹ − D⁻¹B (S + BᵀD⁻¹B)⁻¹ BᵀD⁻¹
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Floats, Matrix, dense
from qpsvm.backends.linear_system.system import System
from qpsvm.backends.linear_system.triangle import Cholesky, Triangle
from qpsvm.kernels import products
from qpsvm.parallel import run_all, slices, thread_count

_TASK_FLOPS = 5e9  # a task ends within some 0.2 s, so that Ctrl-C is answered
_TASK_ROWS = 2048  # and holds few enough rows to share them evenly
# This share of its own diagonal is added to the small matrix, so that repeated columns do not make
# it singular. That changes only the inverse: conjugate gradients still solve the true system.
_JITTER = 1e-13


class LowRank:
    def __init__(self, B: Matrix, S: Floats, D: Floats, pause: Callable[[], None]) -> None:
        size, rank = B.shape
        height = max(1, min(_TASK_ROWS, int(_TASK_FLOPS / rank**2)))
        self.spans = slices(size, height)
        self.B, self.D = B, D
        small, at_once = S, thread_count()
        for first in range(0, len(self.spans), at_once):
            pause()
            for part in run_all(self._gram, self.spans[first : first + at_once]):
                small += part
        small[np.diag_indices(rank)] *= 1 + _JITTER * rank**0.5
        self.small = Cholesky(Triangle.of(small), pause)

    @classmethod
    def of_features(cls, system: System, pause: Callable[[], None]) -> "LowRank":
        """H⁻¹ itself, for the linear kernel: K = XXᵀ."""
        X = system.points.matrix
        X = X if system.whole else X[system.rows]
        return cls(X, np.eye(X.shape[1]), system.D, pause)

    @classmethod
    def nystrom(cls, system: System, rank: int, pause: Callable[[], None]) -> "LowRank":
        """K as far as `rank` of its columns span it. They are the same ones on every run."""
        chosen = np.random.default_rng(0).choice(system.size, rank, replace=False)
        B = products.block(system.points, system.rows, system.points, system.rows[chosen])
        S = B[chosen]
        S[np.diag_indices(rank)] += _JITTER * rank * system.points.scale
        return cls(B, S, system.D, pause)

    def _gram(self, span: slice) -> Floats:
        part, root = self.B[span], self.D[span] ** -0.5
        part = sp.diags(root) @ part if sp.issparse(part) else part * root[:, None]
        return dense(part.T @ part)

    def solve(self, right: Floats) -> Floats:
        D = self.D[:, None]
        return (right - self.B @ self.small.solve(self.B.T @ (right / D))) / D

    def diagonal(self) -> Floats:
        def explained(span: slice) -> Floats:
            columns = self.small.forward(dense(self.B[span]).T.copy())
            return np.einsum("ij,ij->j", columns, columns)

        return (1 - np.concatenate(run_all(explained, self.spans)) / self.D) / self.D
