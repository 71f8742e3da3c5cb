"""The feature map φ with φ(a)·φ(b) = K(a, b), for the kernels that have a finite one."""

import math
from collections import Counter
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from qpsvm import memory
from qpsvm.arrays import Matrix, as_matrix, check_finite, dense
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import KernelLike, Linear, Polynomial, as_kernel

_MOST_FEATURES = 10**6  # listing this many monomials takes seconds
_CURE = "The dual needs no feature map: use svc_problem with the same kernel."


def feature_map(X: Any, kernel: KernelLike) -> Matrix:
    """φ of each row of X, for the linear kernel or a polynomial one.

    With z = (√coef0, √γ x), the kernel is (z·z′)^degree. Multiplied out, that has a term for each
    monomial of z, so a feature is a monomial times the root of its multinomial coefficient.
    The columns are in dictionary order: 1, √2 x₁, √2 x₂, x₁², √2 x₁x₂, x₂² for `Polynomial(2)`.
    """
    X, kernel = as_matrix(X), as_kernel(kernel)
    if type(kernel) is Linear:
        return X
    if type(kernel) is not Polynomial or kernel.coef0 < 0:
        raise InputError(
            f"{kernel} has no finite feature map that can be written out: only the linear kernel "
            f"and a polynomial with coef0 ≥ 0 have one. {_CURE}"
        )
    n, width = X.shape[0], X.shape[1] + (kernel.coef0 > 0)
    count = math.comb(width + kernel.degree - 1, kernel.degree)
    if count > _MOST_FEATURES:
        raise TooLargeError(
            f"{kernel} has {count:,} features here, and the limit is {_MOST_FEATURES:,}. {_CURE}"
        )
    memory.require(16.0 * n * count, f"The map to {count:,} features", _CURE)
    z = math.sqrt(kernel.gamma) * dense(X)
    if kernel.coef0:
        z = np.column_stack([np.full(n, math.sqrt(kernel.coef0)), z])
    monomials = list(combinations_with_replacement(range(width), kernel.degree))
    features = np.tile([math.sqrt(_orderings(monomial)) for monomial in monomials], (n, 1))
    with np.errstate(over="ignore", invalid="ignore"):
        for factors in np.array(monomials).T:
            features *= z[:, factors]
    check_finite(features, "The feature map")
    return features


def _orderings(monomial: tuple[int, ...]) -> int:
    repeats = Counter(monomial).values()
    return math.factorial(len(monomial)) // math.prod(map(math.factorial, repeats))
