"""Cholesky factorisations, in steps short enough for Ctrl-C."""

from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from qpsvm.arrays import Floats
from qpsvm.parallel import checkpoint, run_all

_WHOLE = 1024  # LAPACK factors a matrix of this order in some 15 ms
_PANEL = 256  # columns at a time beyond it: enough for BLAS's full rate
# Rounding can leave a singular matrix slightly indefinite. Its diagonal is then raised by the first
# of these shares that works, which changes a Newton step's direction and never the problem.
_LIFTS = (2e-15, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 1e-3, 1.0)
_RANK_NOISE = 4e-15  # a pivot under this share of the largest diagonal entry is rounding


class Cholesky:
    """Solves with A + diag(added), for a positive semidefinite A. Reads A's lower triangle."""

    def __init__(self, A: Floats, added: Floats) -> None:
        diagonal = A.diagonal() + added
        for lift in _LIFTS:
            self.lower = A.copy()
            self.lower.flat[:: len(A) + 1] = diagonal * (1 + lift)
            if factor_in_place(self.lower):
                return
        raise np.linalg.LinAlgError("the Newton system is not positive definite")

    def solve(self, right: Floats) -> Floats:
        return lapack.dpotrs(self.lower.T, right)[0] if len(right) else right


def factor_in_place(A: Floats) -> bool:
    """Replace A's lower triangle by L, with LLᵀ = A. False if A is not positive definite."""
    if len(A) <= _WHOLE:
        return lapack.dpotrf(A.T, clean=False, overwrite_a=True)[1] == 0
    for first in range(0, len(A), _PANEL):
        panel, *below = (slice(at, at + _PANEL) for at in range(first, len(A), _PANEL))
        run_all(partial(_eliminate, A, panel), [panel, *below])
        upper, failed = lapack.dpotrf(A[panel, panel].T)
        if failed:
            return False
        A[panel, panel] = upper.T
        if below:
            rest = A[panel.stop :, panel]
            rest[:] = blas.dtrsm(1.0, upper, rest.T, trans_a=True).T
    return True


def _eliminate(A: Floats, panel: slice, rows: slice) -> None:
    A[rows, panel] -= A[rows, : panel.start] @ A[panel, : panel.start].T


def low_rank_factor(K: Floats, most: int) -> Floats | None:
    """Z with ZZᵀ = K to rounding, by greedy pivots; None if it needs more than `most` columns."""
    left = K.diagonal().copy()
    noise = _RANK_NOISE * left.max()
    columns = np.zeros((most + 1, len(K)))
    for rank in range(most + 1):
        checkpoint()
        pivot = left.argmax()
        if left[pivot] <= noise:
            return np.ascontiguousarray(columns[: max(rank, 1)].T)
        columns[rank] = (K[pivot] - columns[:rank, pivot] @ columns[:rank]) / np.sqrt(left[pivot])
        left -= columns[rank] ** 2
    return None
