"""The dual problem as the matrices that a general QP solver takes."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from qpsvm import memory
from qpsvm.arrays import Floats, Matrix
from qpsvm.backends.linear_system.triangle import Cholesky, Triangle
from qpsvm.errors import NotConvexError
from qpsvm.kernels import Linear
from qpsvm.problem import DualProblem

# A kernel matrix computed in float32 is off by up to this share of its largest entry, at random,
# which moves its eigenvalues by about √n times as much.
_ROUNDING = 1e-6
_SPARSE_COPIES = 4  # beside its factor, a solver holds the data this many times as often as P


class StandardForm(NamedTuple):
    """minimise ½ xᵀPx + qᵀx  subject to  A x = b,  lb ≤ α ≤ ub,  where x begins with α.

    In the dense form x is α. In the factored form x is (α, w), P is sparse and diagonal, and
    the problem's own equalities are followed by w = Σ αᵢdᵢxᵢ.
    """

    P: Matrix
    q: Floats
    A: Matrix
    b: Floats
    lb: Floats
    ub: Floats


def standard_form(
    problem: DualProblem, footprint: float, *, factored: bool = True, centred: bool = True
) -> StandardForm:
    """Refuses a P that is indefinite, or too large at the solver's `footprint` bytes an entry."""
    size = problem.n_variables
    equalities = sp.csc_matrix((problem.d, (problem.group, np.arange(size))))
    if not (factored and type(problem.kernel) is Linear):
        memory.require(footprint * size**2, f"Factorising the dense {size:,} × {size:,} matrix P")
        P = problem.P
        if not problem.kernel.always_convex:
            require_convex(P, problem)
        return StandardForm(P, problem.q, equalities, problem.b_eq, problem.lb, problem.ub)

    X = sp.csr_matrix(problem.points.matrix if centred else problem.X)
    X = X[:, np.unique(X.indices)]  # w is zero in a column that is empty
    width = X.shape[1]
    entries = _SPARSE_COPIES * X.nnz * size / problem.n_samples + min(size, width) ** 2
    memory.require(footprint * entries, f"Factorising {size:,} rows of {width:,} features")
    signed_rows = sp.diags(problem.d) @ X[problem.sample]
    return StandardForm(
        P=sp.diags(np.concatenate([problem.diagonal, np.ones(width)]), format="csc"),
        q=np.concatenate([problem.q, np.zeros(width)]),
        A=sp.bmat([[equalities, None], [signed_rows.T, -sp.identity(width)]], format="csc"),
        b=np.concatenate([problem.b_eq, np.zeros(width)]),
        lb=problem.lb,
        ub=problem.ub,
    )


def normalised(form: StandardForm, problem: DualProblem) -> tuple[StandardForm, float]:
    """The same problem in x / unit, and that unit. Solvers' tolerances assume sizes near one.

    The part of q that is constant where the equalities hold, such as a target's mean, is dropped.
    """
    means = np.bincount(problem.group, problem.signed.linear) / np.bincount(problem.group)
    q = form.q - form.A[: len(means)].T @ means
    unit = problem.model.fixed_unit
    if not problem.q.any():  # the equalities alone set the size of α
        unit = min(1.0, float(np.abs(problem.b_eq).max())) or 1.0
    return form._replace(q=q / unit, b=form.b / unit, lb=form.lb / unit, ub=form.ub / unit), unit


def require_convex(P: Floats, problem: DualProblem) -> None:
    """No outside solver reliably notices an indefinite P, and some call its saddle optimal."""
    allowed = _ROUNDING * math.sqrt(len(P)) * max(P.max(), -P.min())
    shifted = Triangle.of(P)
    shifted.add_to_diagonal(np.full(len(P), allowed or 1.0))
    try:
        Cholesky(shifted)
    except np.linalg.LinAlgError:
        raise NotConvexError(
            f"The problem is not convex: with {problem.kernel}, P has a negative eigenvalue. This "
            'backend takes convex problems only. SMO (backend="smo") takes it, to a KKT point.'
        ) from None
