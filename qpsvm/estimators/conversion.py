"""The fitted estimator that a `Result` stands for."""

import numpy as np

from qpsvm.errors import InputError
from qpsvm.estimators.base import BaseSVM
from qpsvm.estimators.classifiers import LSSVC, SVC, NuSVC
from qpsvm.estimators.fitted import Fitted
from qpsvm.estimators.outliers import SVDD, OneClassSVM
from qpsvm.estimators.plan import Plan
from qpsvm.estimators.regressors import LSSVR, SVR, NuSVR
from qpsvm.result import Result

_ESTIMATORS: dict[str, type[BaseSVM]] = {
    "C-SVC": SVC,
    "ν-SVC": NuSVC,
    "ε-SVR": SVR,
    "ν-SVR": NuSVR,
    "one-class SVM": OneClassSVM,
    "SVDD": SVDD,
    "LS-SVC": LSSVC,
    "LS-SVR": LSSVR,
}


def as_estimator(result: Result) -> BaseSVM:
    """It predicts as the result does, and keeps only the support vectors."""
    problem, model = result.problem, result.problem.model
    if model.name not in _ESTIMATORS:
        raise InputError(f"The {model.name} model has no estimator. Pickle the result instead.")
    settings = {"kernel": problem.kernel, "tol": result.tol, **model.parameters}
    estimator = _ESTIMATORS[model.name](**settings)  # type: ignore[arg-type]
    labels = {}
    if (classes := getattr(model, "classes", None)) is not None:
        labels = {
            "y": (problem.d > 0).astype(np.intp),
            "classes": classes,
            "class_weight": np.ones(2),
        }
    plan = Plan(lambda: problem, problem.kernel, problem.X, np.ones(problem.n_samples), **labels)
    return estimator._adopt(Fitted.of(plan, [plan.summarise(0, result)], estimator._self_weight))
