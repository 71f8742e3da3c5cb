"""The outlier detectors, which learn from X alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from qpsvm.arrays import Floats
from qpsvm.cluster.prediction import blockwise
from qpsvm.estimators.base import BaseSVM
from qpsvm.estimators.fitted import Fitted
from qpsvm.formulations import one_class_problem, svdd_problem
from qpsvm.problem import DualProblem


@dataclass(kw_only=True, eq=False, repr=False)
class BaseDetector(OutlierMixin, BaseSVM):
    """At most a share ν of the training rows is outside. The boundary counts as inside."""

    nu: float = 0.5

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Solve and certify. y is ignored."""
        return super().fit(X, None, sample_weight)

    @blockwise
    def decision_function(self, X: Any) -> Floats:
        """Positive inside, negative outside."""
        return self._values(X)

    @blockwise
    def score_samples(self, X: Any) -> Floats:
        """`decision_function` + `offset_`: the lower, the more unusual."""
        return self._values(X) + self.offset_

    @blockwise
    def predict(self, X: Any) -> Any:
        """+1 inside, −1 outside."""
        return np.where(self._values(X, signs_only=True) >= 0, 1, -1)


class OneClassSVM(BaseDetector):
    """The half-space farthest from the origin: min ½‖w‖² − νnρ + Σ ξ. `offset_` is ρ.

    It takes the parameters of `sklearn.svm.OneClassSVM`, and those that `BaseSVM` describes.
    """

    def _formulation(self) -> Callable[..., DualProblem]:
        return partial(one_class_problem, nu=self.nu)

    def _attributes(self, fitted: Fitted) -> dict[str, Any]:
        return super()._attributes(fitted) | {"offset_": -fitted.intercept}


class SVDD(BaseDetector):
    """The smallest sphere in the kernel's feature space: min R² + Σ ξ / (νn).

    f(x) = R² − ‖φ(x) − centre‖², so `score_samples` is minus the squared distance from the centre,
    and `radius_` is R. It takes `OneClassSVM`'s parameters, but no precomputed kernel.
    """

    _self_weight = -1.0

    def _formulation(self) -> Callable[..., DualProblem]:
        return partial(svdd_problem, nu=self.nu)

    def _attributes(self, fitted: Fitted) -> dict[str, Any]:
        radius = fitted.results[0].radius or 0.0
        return super()._attributes(fitted) | {
            "radius_": radius,
            "offset_": np.array([-(radius**2)]),
        }
