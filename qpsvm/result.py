"""One result for every backend: the model that α stands for, and its certificate."""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from qpsvm import display
from qpsvm.arrays import Floats, Indices, Matrix, as_matrix
from qpsvm.certificate import Assessment, Certificate
from qpsvm.cluster.prediction import by_blocks
from qpsvm.cluster.rows import RemoteRows, is_dask_array
from qpsvm.errors import InputError
from qpsvm.expansion import Expansion
from qpsvm.kernels import Linear, Precomputed
from qpsvm.models import Model, Recovery
from qpsvm.problem import DualProblem
from qpsvm.status import Status
from qpsvm.table import point_table

_ROUNDING = 1e-13  # of Σ|α| × the largest K: how much two float64 evaluations of f can differ


@dataclass(frozen=True)
class Attempt:
    """One call of the backend, before any clean-up."""

    tol: float  # what it was asked for
    said: str  # its own word on the outcome
    alpha: Floats = field(repr=False)
    iterations: int
    seconds: float


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A solved problem. Indices refer to the rows of X as the caller gave them."""

    problem: DualProblem
    assessment: Assessment
    status: Status
    tol: float
    backend: str
    reason: str  # why this backend was taken
    attempts: tuple[Attempt, ...]
    timings: dict[str, float]  # seconds, by phase, and their "total"
    counters: dict[str, float]  # whatever else the backend counted

    @property
    def alpha(self) -> Floats:
        return self.assessment.alpha

    @property
    def certificate(self) -> Certificate:
        return self.assessment.certificate

    @property
    def iterations(self) -> int:
        return sum(attempt.iterations for attempt in self.attempts)

    @cached_property
    def recovery(self) -> Recovery:
        """What the model makes of the multipliers, with b as it is for `problem.points`."""
        found, problem = self.assessment, self.problem
        doubt = found.violation
        if problem.model.task == "outliers":
            doubt += _ROUNDING * problem.points.scale * float(np.abs(self.alpha).sum())
        return problem.model.recover(found.offsets, found.quadratic, doubt)

    @cached_property
    def _coef(self) -> Floats:
        return self.recovery.scale * self.problem.by_sample(self.problem.d * self.alpha)

    @cached_property
    def support(self) -> Indices:
        """The rows that f depends on."""
        return np.flatnonzero(self._coef)

    @cached_property
    def free_support(self) -> Indices:
        """The support vectors strictly inside their bounds, which lie on the margin."""
        free = (self.alpha > self.problem.lb) & (self.alpha < self.problem.ub)
        return np.intersect1d(self.support, self.problem.sample[free])

    @property
    def bound_support(self) -> Indices:
        """The support vectors at their bound, which may lie inside the margin or beyond it."""
        return np.setdiff1d(self.support, self.free_support)

    @cached_property
    def support_vectors(self) -> Matrix:
        return self.problem.X[self.support]

    @property
    def dual_coef(self) -> Floats:
        """Each support vector's coefficient in f: αᵢdᵢ, which ν-SVC divides by ρ."""
        return self._coef[self.support]

    @cached_property
    def expansion(self) -> Expansion:
        """The decision function by itself, which does not hold the training set."""
        problem = self.problem
        expansion = Expansion(
            problem.kernel,
            None if isinstance(problem.kernel, Precomputed) else self.support_vectors,
            self.dual_coef,
            np.array([self.recovery.b]),
            support=self.support,
            self_weight=self.recovery.self_weight,
            radius=self.recovery.radius,
        )
        if self._centre is not None:
            expansion.intercept[0] = self._b_for(expansion.w[0])
        return expansion

    @property
    def _centre(self) -> Floats | None:
        """Where the linear kernel's rows were moved from, if they were."""
        return self.problem.points.centre if type(self.problem.kernel) is Linear else None

    def _b_for(self, w: Floats) -> float:
        """b about the origin. Far from it, b fits only the very w that it was derived from."""
        centre: Any = self._centre
        return self.recovery.b - float((w + self.recovery.self_weight * centre) @ centre)

    @cached_property
    def _w(self) -> Floats:
        """The gradient of f's linear part. Centred rows that are at hand spare a copy of X."""
        points = self.problem.points
        if self._centre is None or isinstance(points.X, RemoteRows):
            return self.expansion.w[0]
        total = self.recovery.scale * self.problem.b_eq.sum()
        return points.matrix.T @ self._coef + total * self._centre

    @property
    def b(self) -> float:
        return self.recovery.b if self._centre is None else self._b_for(self._w)

    @property
    def w(self) -> Floats:
        """Σ αᵢdᵢxᵢ, for the linear kernel. For SVDD it is the sphere's centre."""
        return self._w / (self.recovery.scale if self.recovery.self_weight else 1.0)

    @property
    def margin(self) -> float:
        """The width 2/‖w‖ between f = −1 and f = +1, in the kernel's feature space."""
        norm = self.recovery.scale * math.sqrt(max(self.assessment.quadratic, 0.0))
        return 2 / norm if norm else math.inf

    @property
    def rho(self) -> float:
        """The margin variable of ν-SVC, or the offset of the one-class model."""
        return self._has("rho")

    @property
    def epsilon(self) -> float:
        """Half the width of a regression's tube."""
        return self._has("epsilon")

    @property
    def radius(self) -> float:
        """The radius of SVDD's sphere, in the kernel's feature space."""
        return self._has("radius")

    def _has(self, name: str) -> float:
        if (value := getattr(self.recovery, name)) is None:
            raise AttributeError(f"The {self.problem.model.name} model has no {name}.")
        return value

    @cached_property
    def _values(self) -> Floats:
        found = self.assessment
        return found.values if found.exact else self.problem.expand(self.problem.d * self.alpha)

    @property
    def training_values(self) -> Floats:
        """f at each training row."""
        recovery = self.recovery
        f = recovery.scale * self._values + recovery.b
        return (
            f + recovery.self_weight * self.problem.points.diagonal if recovery.self_weight else f
        )

    @property
    def slack(self) -> Floats:
        """Each row's ξ in the primal, in the units of f. For LS-SVM it is the signed error e."""
        problem = self.problem
        values = self._values[problem.sample] + self.assessment.offsets[problem.group]
        shortfall = -(problem.d * values + problem.q)
        if (problem.lb >= 0).all():
            shortfall = np.maximum(shortfall, 0.0)
        return self.recovery.scale * problem.by_sample(shortfall)

    def decision_function(self, X: Any) -> Floats:
        """f at each row of X. With a precomputed kernel, X has a column per training row."""
        return self._at(X, None)

    def predict(self, X: Any) -> Any:
        """The caller's own labels; f for a regression; +1 inside and −1 outside for outliers."""
        return self._at(X, self.problem.model)

    def _at(self, X: Any, model: Model | None) -> Any:
        evaluate = partial(_evaluate, self.expansion, self.problem.X.shape[1], model)
        return by_blocks(evaluate, X) if is_dask_array(X) else evaluate(X)

    def table(self) -> Any:
        """A DataFrame with a row per point: α, β, ξ, d·f(x), its role and its KKT condition."""
        return point_table(self, self._values)

    def summary(self) -> dict[str, str]:
        """What `print` shows, line by line."""
        found, recovery = self.certificate, self.recovery
        free, total = len(self.free_support), len(self.support)
        numbers = {"b": self.b, "ρ": recovery.rho, "ε": recovery.epsilon, "R": recovery.radius}
        if self.problem.model.task == "classification":
            numbers["margin"] = self.margin
        model = ", ".join(f"{name} = {x:.6g}" for name, x in numbers.items() if x is not None)
        if type(self.problem.kernel) is Linear:
            model += f", w = {np.array2string(self.w, precision=4, threshold=6, edgeitems=2)}"
        return {
            "problem": self.problem.describe(),
            "status": f"{self.status} in {self.timings['total']:.3g} s",
            "backend": f"{self.backend} ({self.reason})",
            "KKT violation": f"{found.kkt_violation:.2g} (tol {self.tol:g})",
            "objective": f"primal {found.primal_objective:.8g}, dual {found.dual_objective:.8g}, "
            f"gap {found.gap:.2g}",
            "support vectors": f"{total:,} ({free:,} free, {total - free:,} at the bound)",
            "model": model,
        }

    def __repr__(self) -> str:
        return display.as_lines(self.summary())

    def _repr_markdown_(self) -> str:
        return display.of_result(self)


def _evaluate(expansion: Expansion, width: int, model: Model | None, X: Any) -> Any:
    """f at new rows, or what `model` predicts from it. Dask sends this without the training set."""
    X = as_matrix(X)
    if X.shape[1] != width:
        each = "training row" if isinstance(expansion.kernel, Precomputed) else "feature"
        raise InputError(
            f"X must have shape {(X.shape[0], width)}, a column per {each}, not {X.shape}."
        )
    if model is None:
        return expansion(X)[:, 0]
    return model.predict(expansion(X, signs_only=model.task != "regression")[:, 0])
