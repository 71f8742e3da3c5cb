"""Leave-one-out residuals from one factorisation, in place of n fits."""

from typing import TYPE_CHECKING

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.linear_system.plan import Plan
from qpsvm.backends.linear_system.system import Bordered, System, is_linear_system
from qpsvm.certificate import judge
from qpsvm.errors import InputError, NotConvexError
from qpsvm.parallel import checkpoint, serial_blas

if TYPE_CHECKING:
    from qpsvm.result import Result

_REFINEMENTS = 2  # the first makes α exact whatever `tol` was, the second removes rounding


def leave_one_out(result: "Result") -> Floats:
    """For an LS-SVM, each row's target less the f that all the other rows give it.

    The targets of a classifier are −1 and +1. Leaving row i out is holding cᵢ at zero, which takes
    a residual of cᵢ / Gᵢᵢ in its equation, where G is the system's inverse.
    """
    problem = getattr(result, "problem", None)
    if problem is None or not is_linear_system(problem):
        raise InputError("leave_one_out takes the result of solving an ls_svm_problem.")
    system, coef = System(problem), problem.d * result.alpha
    if system.E.sum(axis=0).min() < 2:
        raise InputError("leave_one_out needs at least two rows of positive weight.")
    with serial_blas():
        try:
            inverse = Bordered(Plan(system, np.float64, None, checkpoint).exact().build(), system.E)
        except np.linalg.LinAlgError:
            raise NotConvexError(
                f"K + diag(1/C) is not positive definite with {problem.kernel}, to the precision "
                "of float64. Lower C, or use a positive semidefinite kernel."
            ) from None
        for _ in range(_REFINEMENTS):
            residual = system.residual(coef, problem.expand(coef))
            coef[system.free] += inverse.solve(inverse.level(residual))
        found = judge(problem, problem.d * coef, problem.expand(coef))
        # A row of weight zero is left out already.
        f = found.values[problem.sample] + found.offsets[problem.group]
        residuals = -problem.signed.linear - f
        residuals[system.free] = coef[system.free] / inverse.diagonal()
    return residuals
