"""The regressors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.base import RegressorMixin

from qpsvm.arrays import Floats
from qpsvm.cluster.prediction import blockwise
from qpsvm.estimators import inputs
from qpsvm.estimators.base import BaseSVM
from qpsvm.formulations import ls_svm_problem, nu_svr_problem, svr_problem
from qpsvm.problem import DualProblem
from qpsvm.targets import as_targets


@dataclass(kw_only=True, eq=False, repr=False)
class BaseRegressor(RegressorMixin, BaseSVM):
    """`tol` is in units of the standard deviation of y."""

    C: float = 1.0

    def _targets(self, y: Any, weights: Floats) -> dict[str, Any]:
        n = len(weights)
        return {"y": as_targets(inputs.column(self, y, n), n), "weights": weights}

    @blockwise
    def predict(self, X: Any) -> Floats:
        """f at each row of X."""
        return self._values(X)


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(BaseRegressor):
    """Regression within a tube: min ½‖w‖² + C Σ max(0, |y − f(x)| − ε).

    It takes the parameters of `sklearn.svm.SVR`, and those that `BaseSVM` describes.
    """

    epsilon: float = 0.1

    def _formulation(self) -> Callable[..., DualProblem]:
        return partial(svr_problem, C=self.C, epsilon=self.epsilon)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(BaseRegressor):
    """Regression that finds its own tube, `results_[0].epsilon`, with at most a share ν outside.

    It takes the parameters of `sklearn.svm.NuSVR`, and those that `BaseSVM` describes.
    """

    nu: float = 0.5

    def _formulation(self) -> Callable[..., DualProblem]:
        return partial(nu_svr_problem, C=self.C, nu=self.nu)


class LSSVR(BaseRegressor):
    """Least-squares regression: min ½‖w‖² + ½ C Σ (y − f(x))².

    It is kernel ridge regression with alpha = 1/C and an intercept, and takes `SVR`'s parameters
    but `epsilon`.
    """

    def _formulation(self) -> Callable[..., DualProblem]:
        return partial(ls_svm_problem, C=self.C, task="regression")
