"""LIBSVM, through scikit-learn, as the reference row of a comparison. `solve` never picks it."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from qpsvm import memory, models
from qpsvm.arrays import Floats, Indices, dense
from qpsvm.backends import Answer, Budget, Callback
from qpsvm.certificate import FEASIBLE
from qpsvm.errors import BackendError
from qpsvm.kernels import RBF, Linear, Polynomial, Sigmoid, products
from qpsvm.problem import DualProblem

_KERNELS = {Linear: "linear", Polynomial: "poly", RBF: "rbf", Sigmoid: "sigmoid"}


@dataclass(frozen=True)
class LIBSVM:
    """scikit-learn's SVMs at their defaults, but for `tol`. They have no time limit."""

    name: ClassVar[str] = "libsvm (ref.)"

    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        weights = problem.ub[: problem.n_samples]
        rows = np.flatnonzero(weights)  # scikit-learn misnumbers the rest if some weigh nothing
        estimator, y = _estimator(problem, rows)
        C = problem.model.parameters.get("C", 1.0)
        X, kernel = _data_and_kernel(problem, rows)
        estimator.set_params(tol=tol, **kernel)
        estimator.fit(X, y, None if problem.model.hard_margin else weights[rows] / C)

        coef = np.zeros(problem.n_samples)
        coef[rows[estimator.support_]] = dense(estimator.dual_coef_).ravel()
        alpha = np.maximum(problem.d * coef[problem.sample], 0.0)
        if isinstance(problem.model, models.NuClassifier):  # LIBSVM has divided α by ρ
            alpha *= np.abs(problem.b_eq).sum() / alpha.sum()
        elif (missing := np.abs(problem.b_eq).sum() - alpha.sum()) > FEASIBLE * alpha.sum():
            # ν-SVR with no tube: a row's two α overlap, and LIBSVM tells only their difference.
            room = (weights - np.abs(coef))[problem.sample]
            alpha += missing * room / room.sum()
        said = "not converged" if estimator.fit_status_ else "converged"
        return Answer(alpha, said, int(np.sum(estimator.n_iter_)))


def _estimator(problem: DualProblem, rows: Indices) -> tuple[Any, Floats | None]:
    from sklearn import svm

    model = problem.model
    kinds = {
        "C-SVC": svm.SVC,
        "ν-SVC": svm.NuSVC,
        "ε-SVR": svm.SVR,
        "ν-SVR": svm.NuSVR,
        "one-class SVM": svm.OneClassSVM,
    }
    if model.name not in kinds:
        raise BackendError(f"LIBSVM has no {model.name} model.")
    y = np.asarray(model.y, np.float64) if model.task == "regression" else problem.d
    return kinds[model.name](**model.parameters), y[rows]


def _data_and_kernel(problem: DualProblem, rows: Indices) -> tuple[Any, dict[str, Any]]:
    kernel: Any = problem.kernel
    if type(kernel) not in _KERNELS:
        memory.require(16.0 * len(rows) ** 2, "LIBSVM's kernel matrix")
        return products.block(problem.points, rows, problem.points, rows), {"kernel": "precomputed"}
    X = problem.X[rows]
    if sp.issparse(X):
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, {"kernel": _KERNELS[type(kernel)], **asdict(kernel)}
