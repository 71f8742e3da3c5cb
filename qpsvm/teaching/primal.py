"""The classifier's primal, solved as it is written: in w, b and ξ, with no dual in sight.

minimise ½‖w‖² + C Σ ξᵢ   subject to   dᵢ(w·φ(xᵢ) + b) ≥ 1 − ξᵢ  (αᵢ),   ξᵢ ≥ 0  (βᵢ)
"""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from qpsvm import display
from qpsvm.arrays import Floats, Matrix, as_matrix, as_number
from qpsvm.backends import Answer
from qpsvm.backends.cvxpy import CVXPY
from qpsvm.certificate import certify
from qpsvm.cleanup import feasible_alpha
from qpsvm.errors import InputError, NoMarginError, SolverError
from qpsvm.formulations import svc_problem
from qpsvm.kernels import KernelLike
from qpsvm.kernels.definitions import centre_of, translate
from qpsvm.problem import DualProblem
from qpsvm.result import Result
from qpsvm.solving import solve
from qpsvm.targets import ClassWeight
from qpsvm.teaching.features import feature_map

# The absolute gap is all but switched off: with features of 1e4 the whole objective can be 1e-9.
_SETTINGS = {"CLARABEL": {"tol_gap_abs": 1e-20, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}}


def primal_problem(
    X: Any,
    y: Any,
    kernel: KernelLike = "linear",
    C: float = 1.0,
    *,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
) -> "PrimalProblem":
    """The primal of `svc_problem`, for a kernel with a finite `feature_map`."""
    dual = svc_problem(X, y, kernel, C, sample_weight=sample_weight, class_weight=class_weight)
    return PrimalProblem(dual, feature_map(dual.X, dual.kernel))


@dataclass(frozen=True, eq=False, repr=False)
class PrimalProblem:
    """The hard or soft margin in w, b and ξ. `features` is φ of each row."""

    dual: DualProblem
    features: Matrix

    def to_cvxpy(self) -> Any:
        """A `cvxpy.Problem`, with "w", "b" and "xi" in its `var_dict`.

        The first constraint is the margin's and the second ξ ≥ 0, on the rows that have weight.
        """
        return self._program(self.features)

    def _program(self, features: Matrix) -> Any:
        import cvxpy as cp

        rows = self.dual.ub > 0
        d, C = self.dual.d[rows], self.dual.ub[rows]
        w, b = cp.Variable(features.shape[1], name="w"), cp.Variable(name="b")
        margins = cp.multiply(d, features[rows] @ w + b)
        if self.dual.model.hard_margin:
            return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [margins >= 1])
        xi = cp.Variable(len(d), name="xi")
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C @ xi), [margins >= 1 - xi, xi >= 0])

    def solve(
        self, solver: str = "CLARABEL", max_gap: float = 1e-6, **options: Any
    ) -> "PrimalResult":
        """Solve with one of cvxpy's solvers, which gets `options`.

        Raises `SolverError` unless the duality gap is at most `max_gap` of the objective.
        """
        solver, max_gap = CVXPY(solver).solver, as_number(max_gap, "max_gap", above=0)
        unit = 1.0
        for _ in range(2):  # a solver's tolerances suit an objective near 1, so then make it that
            found, said = self._attempt(solver, _SETTINGS.get(solver, {}) | options, unit)
            if found is None or not 0 < (unit := found.objective) < math.inf:
                break
            if found.gap <= max_gap * found.objective:
                return found
        if self.dual.model.hard_margin and said.startswith("infeasible"):
            raise NoMarginError(
                f"The classes cannot be separated with {self.dual.kernel}: {solver} finds no w "
                "and b that meet all the constraints. Use a finite C."
            )
        reached = f"left a duality gap of {found.gap:.2g}" if found else "found no answer"
        raise SolverError(
            f'{solver} {reached} on the primal (it said "{said}"). Scale the features, or solve '
            "the dual with qpsvm.solve.",
            found,
        )

    def _attempt(
        self, solver: str, settings: dict[str, Any], unit: float
    ) -> tuple["PrimalResult | None", str]:
        """The solver's answer and its word on it, with the objective measured in `unit`."""
        import cvxpy as cp

        dual, rows = self.dual, self.dual.ub > 0
        centre = centre_of(self.features)  # moving the origin changes b alone, and saves digits
        near = translate(self.features, centre)
        plain = self._program(near)
        program: Any = cp.Problem(plain.objective / unit, plain.constraints)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the gap decides that
            try:
                program.solve(solver, **settings)
            except cp.SolverError:
                return None, "solver error"
        w, b = (program.var_dict[name].value for name in "wb")
        if w is None:
            return None, program.status
        alpha, beta = np.zeros((2, len(rows)))
        for multipliers, constraint in zip((alpha, beta), program.constraints, strict=False):
            multipliers[rows] = unit * constraint.dual_value

        # The gap is taken between two feasible points, so that it proves something.
        margins = dual.d * (near @ w + b)
        if dual.model.hard_margin and (least := margins[rows].min()) > 0:
            w, b, margins = w / least, b / least, margins / least
        xi = np.maximum(0.0, 1 - margins)
        feasible = feasible_alpha(dual, dual.d * alpha)
        return PrimalResult(
            self,
            w,
            float(b - w @ centre),
            xi,
            alpha,
            beta=None if dual.model.hard_margin else beta,
            objective=float(w @ w / 2 + dual.ub[xi > 0] @ xi[xi > 0]),
            dual_objective=certify(dual, feasible).dual_objective,
        ), program.status

    def __repr__(self) -> str:
        return f"<PrimalProblem in {self.features.shape[1]:,} weights: {self.dual.describe()}>"

    def _repr_markdown_(self) -> str:
        return display.of_problem(self.dual, dual=False)


@dataclass(frozen=True, eq=False, repr=False)
class PrimalResult:
    """The primal's optimum. `alpha` and `beta` are the solver's multipliers, untouched."""

    problem: PrimalProblem
    w: Floats
    b: float
    xi: Floats
    alpha: Floats  # of the margin constraints
    beta: Floats | None  # of ξ ≥ 0; the hard margin has none
    objective: float
    dual_objective: float  # at `alpha`

    @property
    def gap(self) -> float:
        return self.objective - self.dual_objective

    @property
    def margin(self) -> float:
        """The width 2/‖w‖."""
        return 2 / norm if (norm := float(np.linalg.norm(self.w))) else math.inf

    def decision_function(self, X: Any) -> Floats:
        """w·φ(x) + b at each row of X."""
        X, dual = as_matrix(X), self.problem.dual
        if X.shape[1] != dual.X.shape[1]:
            raise InputError(f"X must have {dual.X.shape[1]} columns, not {X.shape[1]}.")
        return feature_map(X, dual.kernel) @ self.w + self.b

    def predict(self, X: Any) -> Any:
        """The caller's own labels."""
        return self.problem.dual.model.predict(self.decision_function(X))

    @cached_property
    def as_dual(self) -> Result:
        """The multipliers handed in as an answer to the dual, and certified like any other."""
        return solve(self.problem.dual, _Multipliers(self.alpha))

    def __repr__(self) -> str:
        w = np.array2string(self.w, precision=4, threshold=6, edgeitems=2, suppress_small=True)
        return display.as_lines(
            {
                "primal of": self.problem.dual.describe(),
                "objective": f"primal {self.objective:.8g}, dual {self.dual_objective:.8g}, "
                f"gap {self.gap:.2g}",
                "model": f"b = {self.b:.6g}, margin = {self.margin:.6g}, w = {w}",
            }
        )


@dataclass(frozen=True, eq=False)
class _Multipliers:
    """A backend that knows its answer already."""

    alpha: Floats
    name: ClassVar[str] = "the primal's multipliers"

    def solve(self, *_: Any) -> Answer:
        return Answer(self.alpha, final=True)
