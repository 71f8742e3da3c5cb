"""The fitted numbers, in the layout of scikit-learn and LIBSVM, and their decision functions.

Support vectors are grouped by class. One of class c is in a problem with each other class o, and
its coefficient there is in row o of `dual_coef` if o < c, and in row o − 1 otherwise. With two
classes f is positive for the greater one; with more, each pair's f is positive for the lesser.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Floats, Indices, Matrix
from qpsvm.estimators.plan import Plan, Solution, Summary
from qpsvm.expansion import Expansion
from qpsvm.kernels import Kernel, Precomputed


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a fit leaves, and all that a model file holds of it."""

    kernel: Kernel
    shape: tuple[int, int]  # of the training set
    support: Indices
    vectors: Matrix  # empty with a precomputed kernel
    n_support: Indices  # by class, or their number alone
    dual_coef: Floats
    intercept: Floats  # by problem
    results: tuple[Summary, ...] = ()  # by problem; a LIBSVM file has none
    self_weight: float = 0.0  # the multiple of K(x, x) in f
    feature_names: Any = None
    classes: Any = None
    class_weight: Floats | None = None
    sigmoids: Floats | None = None  # Platt's A and B by problem: 1 / (1 + exp(A f + B)) for f > 0
    # These three come from a LIBSVM file alone.
    libsvm_order: Indices | None = None  # the classes as it had them, which settles ties
    first_index: int | None = None  # its number for column 0
    any_width: bool = False  # it does not say how many features there are

    @classmethod
    def of(cls, plan: Plan, solutions: Sequence[Solution], self_weight: float) -> "Fitted":
        """Gather the solutions of a plan's problems."""
        used = np.zeros(plan.X.shape[0], np.bool_)
        rows = np.concatenate([solution.support for solution in solutions])
        used[rows] = True
        support = np.flatnonzero(used)
        n_support = np.array([len(support)])
        if plan.classes is not None:
            n_support = np.bincount(plan.y[support], minlength=len(plan.classes))
            support = support[np.argsort(plan.y[support], kind="stable")]
        column = np.empty(len(used), np.intp)
        column[support] = np.arange(len(support))
        dual_coef = np.zeros((max(1, len(n_support) - 1), len(support)))
        sign = 1.0 if len(plan) == 1 else -1.0
        row: Any = 0
        if len(plan) > 1:
            counts = [len(solution.support) for solution in solutions]
            lesser, greater = (ends.repeat(counts) for ends in np.triu_indices(len(n_support), 1))
            row = np.where(plan.y[rows] == lesser, greater - 1, lesser)
        dual_coef[row, column[rows]] = sign * np.concatenate([s.coef for s in solutions])
        sigmoids = None
        if solutions[0].sigmoid is not None:
            sigmoids = np.array([solution.sigmoid for solution in solutions]) * [1.0, sign]
        fitted = cls(
            plan.kernel,
            plan.X.shape,
            support,
            np.empty((0, 0)) if isinstance(plan.kernel, Precomputed) else plan.X[support],
            n_support,
            dual_coef,
            np.array([sign * solution.b for solution in solutions]),
            tuple(solution.summary for solution in solutions),
            self_weight,
            plan.feature_names,
            plan.classes,
            plan.class_weight,
            sigmoids,
        )
        for index, solution in enumerate(solutions):
            if solution.anchor is not None:
                x, w = plan.X[solution.support[:1]], fitted.expansion.w[index]
                fitted.intercept[index] = sign * solution.anchor - (x @ w).item()
        return fitted

    def __reduce__(self) -> tuple[Any, ...]:  # leaves the cached forms out
        return Fitted, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def coef(self) -> Any:
        """Sparse, with a row per support vector and a column per problem."""
        k = len(self.n_support)
        if k <= 2:
            return sp.csr_matrix(self.dual_coef.T)
        vector, row = np.nonzero(self.dual_coef.T)
        own = np.repeat(np.arange(k), self.n_support)[vector]
        problem = pair_numbers(k)[own, row + (row >= own)]
        shape = len(self.support), len(self.intercept)
        return sp.csr_matrix((self.dual_coef[row, vector], (vector, problem)), shape=shape)

    @cached_property
    def expansion(self) -> Expansion:
        """The decision functions of all problems, which share their kernel values."""
        return Expansion(
            self.kernel,
            self.vectors,
            self.coef if len(self.intercept) > 1 else self.dual_coef[0],
            self.intercept,
            support=self.support,
            self_weight=self.self_weight,
            radius=self.results[0].radius if self.results else None,
        )

    def widened(self, width: int) -> "Fitted":
        """The same model on more features, which are zero in every support vector."""
        vectors = self.vectors
        if not isinstance(self.kernel, Precomputed):
            vectors = with_width(vectors, width)
        return replace(self, shape=(self.shape[0], width), vectors=vectors)

    @cached_property
    def order(self) -> Indices:
        """The classes in the order in which they win a tied vote."""
        return np.arange(len(self.n_support)) if self.libsvm_order is None else self.libsvm_order


def with_width(X: Matrix, width: int) -> Matrix:
    """X, sparse, with columns of zeros appended."""
    X = sp.csr_matrix(X)
    return sp.csr_matrix((X.data, X.indices, X.indptr), shape=(X.shape[0], width))


def pair_numbers(k: int) -> Indices:
    """A symmetric table: which of the problems separates two of k classes."""
    table = np.zeros((k, k), np.intp)
    table[np.triu_indices(k, 1)] = np.arange(k * (k - 1) // 2)
    return table + table.T
