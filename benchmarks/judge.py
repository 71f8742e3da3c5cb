"""Every contender's answer, judged in float64 by code that none of them uses."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels

import qpsvm

CLOSE = 1e-4  # a time counts when the objective is within this share of the optimum
TOL = 1e-3  # and ours only if it is certified at this tolerance too
_ACCURACY = 5e-4  # with many classes, the training accuracy stands in for the objective


class Fit(NamedTuple):
    """What is needed of a fitted model."""

    w: Any = None
    b: float = 0.0
    support: Any = None
    coef: Any = None
    accuracy: float | None = None
    status: str | None = None

    @classmethod
    def of(cls, case, model, X, y):
        def flat(array):
            return np.asarray(array.toarray() if sp.issparse(array) else array, float).ravel()

        status = getattr(model, "status_", None)
        if case.model == "LSSVR":
            return cls(status=status)
        if len(getattr(model, "classes_", ())) > 2:
            return cls(accuracy=float(np.mean(model.predict(X) == y)), status=status)
        fit = cls(b=flat(model.intercept_)[0], status=status)
        if hasattr(model, "support_"):
            fit = fit._replace(support=np.asarray(model.support_), coef=flat(model.dual_coef_))
        return fit._replace(w=flat(model.coef_)) if case.params["kernel"] == "linear" else fit


def merit(case, X, y, fit):
    """The training accuracy for many classes; else the primal objective if linear, or the dual."""
    if fit.w is None and fit.coef is None:
        return fit.accuracy
    params, epsilon = case.params, case.params.get("epsilon", 0.1)
    if fit.w is not None:
        f = X @ fit.w + fit.b
        loss = np.abs(y - f) - epsilon if case.model == "SVR" else 1 - np.where(y == y.max(), f, -f)
        return fit.w @ fit.w / 2 + params["C"] * np.maximum(loss, 0).sum()
    vectors, coef, quadratic = X[fit.support], fit.coef, 0.0
    for first in range(0, len(coef), 500):
        part = slice(first, first + 500)
        K = pairwise_kernels(vectors[part], vectors, params["kernel"], filter_params=True, **params)
        quadratic += coef[part] @ K @ coef
    if case.model == "SVC":
        return np.abs(coef).sum() - quadratic / 2
    if case.model == "SVR":
        return coef @ y[fit.support] - epsilon * np.abs(coef).sum() - quadratic / 2
    return quadratic / np.abs(coef).sum() ** 2  # the ν models, whose coefficients may be scaled


def is_close(case, fit, value, ours):
    """Whether `fit`'s merit `value` counts. Where no optimum is on record, ours stands in."""
    if value is None:
        return True
    if fit.accuracy is not None:  # a row on a boundary may go either way
        return abs(value - (case.training_accuracy or ours)) <= _ACCURACY
    best = -case.optimum if case.optimum else ours
    return (value - best if fit.w is not None else abs(value - best)) <= CLOSE * abs(best)


def is_certified(case, X, y, fit):
    """Our status, and for a two-class or regression fit `certify`'s word on every row as well."""
    if fit.status != "optimal" or fit.coef is None or case.model not in ("SVC", "SVR"):
        return fit.status == "optimal"
    estimator = getattr(qpsvm, case.model)(**case.params)
    problem = estimator._plan(X, y).problem(0)
    coef = np.zeros(len(y))
    coef[fit.support] = fit.coef
    alpha = np.maximum(problem.d * coef[problem.sample], 0)
    return qpsvm.certify(problem, alpha).holds(TOL)
