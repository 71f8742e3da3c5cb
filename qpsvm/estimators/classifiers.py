"""The classifiers. Each solves a problem for every pair of classes, and the pairs vote."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from qpsvm.arrays import Floats
from qpsvm.cluster.prediction import blockwise
from qpsvm.errors import InputError
from qpsvm.estimators import inputs
from qpsvm.estimators.base import BaseSVM
from qpsvm.estimators.fitted import Fitted
from qpsvm.estimators.plan import Plan
from qpsvm.estimators.probability import probabilities
from qpsvm.estimators.voting import class_scores, winners
from qpsvm.formulations import ls_svm_problem, nu_svc_problem, svc_problem
from qpsvm.parallel import threads
from qpsvm.problem import DualProblem
from qpsvm.targets import ClassWeight, class_factors

_BATCH_VALUES = 2**22  # the pairs' values held at a time: 32 MB, however many rows and classes
_CHOICES: dict[str, tuple[Any, ...]] = {
    "decision_function_shape": ("ovr", "ovo"),
    "break_ties": (True, False),
    "probability": (True, False, "deprecated"),  # the last is scikit-learn's word for False
}


@dataclass(kw_only=True, eq=False, repr=False)
class BaseClassifier(ClassifierMixin, BaseSVM):
    """One-vs-one, with scikit-learn's signs, shapes and ties."""

    probability: bool | str = False
    class_weight: ClassWeight = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    def _check_settings(self) -> None:
        super()._check_settings()
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be {choices[0]!r} or {choices[1]!r}, not {value!r}.")

    def _targets(self, y: Any, weights: Floats) -> dict[str, Any]:
        classes, codes = inputs.classes_of(inputs.column(self, y, len(weights)))
        if len(classes) == 1:
            raise InputError(
                f"y has only one class, {classes.tolist()[0]!r}; a classifier needs two or more."
            )
        factors = class_factors(self.class_weight, classes, codes, weights)
        weights = weights * factors[codes]
        if not (totals := np.bincount(codes, weights)).all():
            raise InputError(
                f"All weights of class {classes.tolist()[totals.argmin()]!r} are zero."
            )
        return {"y": codes, "weights": weights, "classes": classes, "class_weight": factors}

    def _attributes(self, fitted: Fitted) -> dict[str, Any]:
        return super()._attributes(fitted) | {
            "classes_": fitted.classes,
            "class_weight_": fitted.class_weight,
            "n_iter_": np.array([result.iterations for result in fitted.results], np.int64),
        }

    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    def _probability_seed(self) -> int | None:
        if not self._wants_probabilities():
            return None
        state = 0 if self.random_state is None else self.random_state  # the same on every run
        return int(check_random_state(state).randint(2**31 - 1))

    @blockwise
    def decision_function(self, X: Any) -> Floats:
        """For two classes f, positive for `classes_[1]`. For more, a column per class or pair."""
        k = len(self._model.classes)
        if k == 2:
            return self._values(X)
        if self.decision_function_shape == "ovo":
            return self._from_pairs(X, lambda f: f)
        return self._from_pairs(X, lambda f: class_scores(f, k))

    @blockwise
    def predict(self, X: Any) -> Any:
        """The class that wins most pairs."""
        fitted = self._model
        classes, order = fitted.classes, fitted.order
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if fitted.libsvm_order is not None and self._wants_probabilities():  # `svm-predict -b 1`
            return classes[order[self.predict_proba(X)[:, order].argmax(axis=1)]]
        if len(classes) == 2:
            f = self._values(X, signs_only=True)
            return classes.take(f >= 0 if order[1] else f > 0)
        if self.break_ties:
            return classes[
                self._from_pairs(X, lambda f: class_scores(f, len(order)).argmax(axis=1))
            ]
        return classes[self._from_pairs(X, lambda f: winners(f, order), signs_only=True)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. scikit-learn's checks of plain labels would outlast a small fit."""
        plain = type(y) is np.ndarray and y.shape == np.shape(X)[:1] and sample_weight is None
        if plain and y.dtype == self._model.classes.dtype and np.isin(y, self._model.classes).all():
            return float(np.mean(self.predict(X) == y))
        return super().score(X, y, sample_weight)

    @available_if(_wants_probabilities)
    @blockwise
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class. It needs a fit with `probability=True`."""
        fitted = self._model
        if (sigmoids := fitted.sigmoids) is None:
            raise NotFittedError("predict_proba needs a fit with probability=True.")
        return self._from_pairs(X, lambda f: probabilities(f, sigmoids, fitted.order))

    @available_if(_wants_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _from_pairs(self, X: Any, reduce: Callable[[Floats], Any], signs_only: bool = False) -> Any:
        """`reduce` of the pairs' values, a batch of rows at a time."""
        expansion, X = self._paired(X)
        n, step = X.shape[0], _BATCH_VALUES // len(expansion.intercept) + 1
        batches = [X] if n <= step else (X[first : first + step] for first in range(0, n, step))
        with threads(self.n_jobs):
            values = (expansion(batch, signs_only=signs_only) for batch in batches)
            parts = [reduce(np.ascontiguousarray(f)) for f in values]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(kw_only=True, eq=False, repr=False)
class SVC(BaseClassifier):
    """The support vector classifier: min ½‖w‖² + C Σ ξ. `C=math.inf` is the hard margin.

    It takes the parameters of `sklearn.svm.SVC`, and `backend`, `warm_start`, `time_limit` and
    `n_jobs`, which `BaseSVM` describes.
    """

    C: float = 1.0

    def _formulation(self) -> Callable[..., DualProblem]:
        return partial(svc_problem, C=self.C)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVC(BaseClassifier):
    """The classifier with at most a share ν of margin errors: min ½‖w‖² − νnρ + Σ ξ.

    It takes the parameters of `sklearn.svm.NuSVC`, and those that `BaseSVM` describes.
    """

    nu: float = 0.5

    def _formulation(self) -> Callable[..., DualProblem]:
        return partial(nu_svc_problem, nu=self.nu)

    def _plan(self, X: Any, y: Any, sample_weight: Any = None) -> Plan:
        plan = super()._plan(X, y, sample_weight)
        if len(plan) > 1:  # the most uneven pair names the largest ν that all of them allow
            by_weight = np.argsort(np.bincount(plan.y, plan.weights))
            plan.problem(plan.pairs.index(tuple(sorted(by_weight[[0, -1]]))))
        return plan


@dataclass(kw_only=True, eq=False, repr=False)
class LSSVC(BaseClassifier):
    """The least-squares classifier: min ½‖w‖² + ½ C Σ (1 − d f(x))², with `SVC`'s parameters."""

    C: float = 1.0

    def _formulation(self) -> Callable[..., DualProblem]:
        return partial(ls_svm_problem, C=self.C, task="classification")
