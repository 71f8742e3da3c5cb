"""What all the estimators share: parameters, the three steps of a fit, and fitted attributes."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from qpsvm.arrays import Matrix, as_matrix, as_number
from qpsvm.backends import Backend
from qpsvm.errors import InputError
from qpsvm.estimators import inputs
from qpsvm.estimators.fitted import Fitted, with_width
from qpsvm.estimators.fitting import solve_plan
from qpsvm.estimators.plan import UNFINISHED, Plan, Solution
from qpsvm.expansion import Expansion
from qpsvm.kernels import KernelLike, Linear, Precomputed, as_kernel
from qpsvm.parallel import threads
from qpsvm.problem import DualProblem, as_points
from qpsvm.status import Status
from qpsvm.targets import as_weights

_OPTIONAL = ("feature_names_in_", "first_index_", "preprocessing_")  # they describe one fit's data
_WORST_FIRST = (Status.INACCURATE, *UNFINISHED, Status.STATIONARY, Status.OPTIMAL)


# As a dataclass, each estimator gets the plain `__init__` that scikit-learn reads its parameters
# from, and lists only the ones that it adds.
@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVM(BaseEstimator):
    """The base of the estimators. Its parameters are scikit-learn's, and these four:

    backend     "auto", a solver's name, or a backend object
    warm_start  begin from the last fit's α, if the data has the same shape
    time_limit  seconds for the whole fit, after which it returns unfinished, with a warning
    n_jobs      threads to fit and predict with; None is all that are allowed

    After a fit, `status_` says whether it is certified, and `results_` holds each problem's
    status, certificate and backend.
    """

    kernel: KernelLike = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool = False
    max_iter: int | None = -1
    backend: Backend | str = "auto"
    warm_start: bool = False
    time_limit: float | None = None
    n_jobs: int | None = None

    _self_weight: ClassVar[float] = 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve and certify. A weight of k counts a row k times. A failed fit changes nothing."""
        plan = self._plan(X, y, sample_weight)
        return self._assemble(plan, solve_plan(self, plan))

    def _formulation(self) -> Callable[..., DualProblem]:
        """The builder of this model's problem, with the model's own parameters bound."""
        raise NotImplementedError

    def _targets(self, y: Any, weights: Any) -> dict[str, Any]:
        """The fields of the plan that depend on y."""
        return {"weights": weights}

    def _probability_seed(self) -> int | None:
        """The seed of the folds that calibrate probabilities, or None for no probabilities."""
        return None

    def _check_settings(self) -> None:
        as_number(self.tol, "tol", above=0)
        as_number(self.cache_size, "cache_size", above=0)
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs)):
            raise InputError(f"n_jobs must be None or a whole number but 0, not {self.n_jobs!r}.")

    def _plan(self, X: Any, y: Any, sample_weight: Any = None) -> Plan:
        """Check the input, and list the problems. The estimator is left as it is."""
        self._check_settings()
        X, names = inputs.training_rows(self, X)
        weights = as_weights(sample_weight, X.shape[0])
        targets = self._targets(y, weights)
        kernel = inputs.kernel_of(self, X, weights)
        plan = Plan(self._formulation(), kernel, X, feature_names=names, **targets)
        if len(plan) > 1 and isinstance(kernel, Precomputed):
            as_points(X, kernel, may_move=False)  # a pair would check only its own part
        return plan

    def _assemble(self, plan: Plan, solutions: Sequence[Solution]) -> Self:
        """Become the model that the solutions of the plan's problems make up."""
        fitted = Fitted.of(plan, solutions, self._self_weight)
        if stopped := [result for result in fitted.results if result.status in UNFINISHED]:
            limit = stopped[0].status.value
            worst = max(result.certificate.kkt_violation for result in stopped)
            warnings.warn(
                f"{type(self).__name__} stopped at {limit}={getattr(self, limit)} with a KKT "
                f"violation of {worst:.2g}, not tol={self.tol:g}. Raise the limit, or scale X.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self._adopt(fitted)

    def _adopt(self, fitted: Fitted) -> Self:
        """Replace every fitted attribute at once."""
        attributes = self._attributes(fitted)
        for name in _OPTIONAL:
            self.__dict__.pop(name, None)
        self.__dict__.update(attributes, _fitted=fitted)
        return self

    def _attributes(self, fitted: Fitted) -> dict[str, Any]:
        statuses = {result.status for result in fitted.results}
        attributes = {
            "support_": fitted.support.astype(np.int32),
            "support_vectors_": fitted.vectors,
            "n_support_": fitted.n_support.astype(np.int32),
            "dual_coef_": _like(fitted.vectors, fitted.dual_coef),
            "intercept_": fitted.intercept,
            "shape_fit_": fitted.shape,
            "n_features_in_": fitted.shape[1],
            "n_iter_": sum(result.iterations for result in fitted.results),
            "fit_status_": int(not statuses.isdisjoint(UNFINISHED)),
            "kernel_": fitted.kernel,
            "results_": fitted.results,
            "status_": min(statuses, key=_WORST_FIRST.index, default=None),
        }
        optional = {"feature_names_in_": fitted.feature_names, "first_index_": fitted.first_index}
        return attributes | {name: value for name, value in optional.items() if value is not None}

    @property
    def _model(self) -> Fitted:
        """The fitted numbers, or scikit-learn's error that there are none."""
        if "_fitted" not in vars(self):
            check_is_fitted(self)
        return vars(self)["_fitted"]

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    @property
    def coef_(self) -> Matrix:
        """w, a row per problem. Only the linear kernel has it."""
        fitted = self._model
        if type(fitted.kernel) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        w = fitted.expansion.w.view()
        w.flags.writeable = False
        return _like(fitted.vectors, w)

    def _values(self, X: Any, *, signs_only: bool = False) -> Any:
        """f at new rows, for a model of one problem."""
        expansion, X = self._paired(X)
        with threads(self.n_jobs):
            return expansion(X, signs_only=signs_only)[:, 0]

    def _paired(self, X: Any) -> tuple[Expansion, Matrix]:
        """The decision functions, and new rows checked to suit them."""
        fitted = self._model
        if fitted.any_width:
            X, width = as_matrix(X), fitted.shape[1]
            if X.shape[1] > width:
                return fitted.widened(X.shape[1]).expansion, X
            if sp.issparse(X) and not isinstance(fitted.kernel, Precomputed):
                return fitted.expansion, with_width(X, width)
        return fitted.expansion, inputs.new_rows(self, X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(InputError):  # it is for `fit` to refuse an unknown kernel
            tags.input_tags.pairwise = isinstance(as_kernel(self.kernel), Precomputed)
        tags.input_tags.sparse = True
        return tags


def _like(vectors: Matrix, coefficients: Any) -> Matrix:
    """After a fit on sparse data, scikit-learn's coefficients are sparse too."""
    return sp.csr_matrix(coefficients) if sp.issparse(vectors) else coefficients
