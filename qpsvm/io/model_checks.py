"""A file is untrusted, and compiled loops check no bounds: a loaded model's parts must agree."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from qpsvm import memory
from qpsvm.estimators import BaseSVM
from qpsvm.estimators.fitted import Fitted
from qpsvm.kernels import Precomputed

_LARGEST_SIZE = 2**31 - 1  # rows and features are numbered in 32 bits, as in LIBSVM
_LARGEST_DEGREE = 1000  # 2 to a much higher power overflows, and each degree costs a product
_BYTES_PER_FEATURE = 32  # prediction holds a few dense rows, however sparse the model is


def adopt_checked(estimator: BaseSVM, fitted: Fitted) -> BaseSVM:
    """Give the estimator these fitted numbers, or raise a `ValueError` that says what is wrong."""
    estimator._check_settings()
    rows, width = fitted.shape
    sizes = all(type(size) is int and 0 <= size <= _LARGEST_SIZE for size in fitted.shape)
    require(sizes, "the training set's shape is invalid")
    memory.require(_BYTES_PER_FEATURE * width, f"A model of {width:,} features", "")
    require(getattr(fitted.kernel, "degree", 0) <= _LARGEST_DEGREE, "the degree is too large")
    require(fitted.first_index in (None, 0, 1), "the first index is neither 0 nor 1")

    require(is_classifier(estimator) == (fitted.classes is not None), "the classes do not suit it")
    k = 1 if fitted.classes is None else _class_count(fitted)
    problems, count = max(1, k * (k - 1) // 2), len(fitted.support)
    precomputed = isinstance(fitted.kernel, Precomputed)
    _indices(fitted.support, "support", count, min(rows, width) if precomputed else rows)
    _indices(fitted.n_support, "n_support", k, count + 1)
    require(fitted.n_support.sum() == count, "the counts of support vectors disagree")
    _floats(fitted.vectors, "vectors", (0, 0) if precomputed else (count, width), sparse=True)
    _floats(fitted.dual_coef, "dual_coef", (max(1, k - 1), count))
    _floats(fitted.intercept, "intercept", (problems,))
    require(len(fitted.results) in (0, problems), "the number of results is wrong")
    if fitted.sigmoids is not None:
        _floats(fitted.sigmoids, "sigmoids", (problems, 2))
    if fitted.feature_names is not None:
        require(fitted.feature_names.shape == (width,), "the number of feature names is wrong")
    return estimator._adopt(fitted)


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _class_count(fitted: Fitted) -> int:
    k = len(fitted.classes)
    ordered = fitted.classes.shape == (k,) and (fitted.classes[1:] > fitted.classes[:-1]).all()
    require(k >= 2 and ordered, "a classifier needs two or more distinct classes")
    _floats(fitted.class_weight, "class_weight", (k,))
    if fitted.libsvm_order is not None:
        _indices(fitted.libsvm_order, "libsvm_order", k, k)
        require(len(set(fitted.libsvm_order)) == k, "libsvm_order repeats a class")
    return k


def _floats(array: Any, name: str, shape: tuple[int, ...], sparse: bool = False) -> None:
    values = array.data if sparse and sp.issparse(array) else array
    require(isinstance(values, np.ndarray) and values.dtype == np.float64, f"{name} is not float64")
    require(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")
    require(np.isfinite(values).all(), f"{name} has NaN or infinity")


def _indices(array: Any, name: str, length: int, limit: int) -> None:
    require(isinstance(array, np.ndarray) and array.dtype.kind == "i", f"{name} is not integers")
    require(array.shape == (length,), f"{name} has shape {array.shape}, not ({length},)")
    require(((array >= 0) & (array < limit)).all(), f"{name} is out of range")
