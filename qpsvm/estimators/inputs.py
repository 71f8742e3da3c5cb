"""The checks on an estimator's input, and the kernel that its parameters stand for.

scikit-learn's validation takes longer than a small fit. Plain arrays, of which it would have
nothing to say, go round it; all else gets its conversions, warnings and messages.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from qpsvm.arrays import Floats, Matrix, as_matrix, as_number
from qpsvm.cluster.rows import DaskRows, as_rows, is_dask_array
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Kernel, Polynomial, Sigmoid, as_kernel
from qpsvm.targets import as_column, encode

_STRIP_VALUES = 2**16  # the variance is taken in strips that stay in cache, with no copy of X
_CONSTANT = 1e-14  # a standard deviation under this share of the mean is rounding


def training_rows(estimator: Any, X: Any) -> tuple[Matrix, Any]:
    """X as a `Matrix`, and the names of its columns if it has any."""
    if _is_plain(X) or is_dask_array(X):
        return as_rows(X), None
    scratch = copy.copy(estimator)  # validation writes to the estimator, and the fit may yet fail
    return _validated(scratch, X, reset=True), getattr(scratch, "feature_names_in_", None)


def new_rows(estimator: Any, X: Any) -> Matrix:
    """X as a `Matrix` with the columns that the estimator was fitted on."""
    named = hasattr(estimator, "feature_names_in_")
    if _is_plain(X) and X.shape[1] == estimator.n_features_in_ and not named:
        return as_matrix(X)
    return _validated(estimator, X, reset=False)


def column(estimator: Any, y: Any, n: int) -> Any:
    """y as an array with one entry per row."""
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")
    if hasattr(y, "to_numpy"):  # scikit-learn would turn pandas' nullable integers into floats
        y = y.to_numpy()
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
        y = _asking_sklearn(column_or_1d, y, warn=True)
    return as_column(y, n)


def classes_of(y: Any) -> tuple[Any, Any]:
    """The classes in order, and each row's position among them."""
    classes, codes = encode(y)
    kind = classes.dtype.kind
    if not (kind in "iubU" or (kind == "f" and not (classes % 1).any())):
        _asking_sklearn(check_classification_targets, classes)
    return classes, codes


def _is_plain(X: Any) -> bool:
    plain = type(X) in (np.ndarray, sp.csr_matrix, sp.csr_array)
    return plain and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"


def _validated(estimator: Any, X: Any, reset: bool) -> Matrix:
    # Our own check for NaN says where it is.
    options = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}
    return as_matrix(_asking_sklearn(validate_data, estimator, X, reset=reset, **options))


def _asking_sklearn(check: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return check(*arguments, **options)
    except ValueError as error:
        raise InputError(str(error)) from None


def kernel_of(estimator: Any, X: Matrix, weights: Floats) -> Kernel:
    """A kernel given by name takes `gamma`, `degree` and `coef0`. An object has its own."""
    kernel, gamma = as_kernel(estimator.kernel), estimator.gamma
    if not isinstance(gamma, str):
        gamma = as_number(gamma, "gamma", least=0)
    elif gamma not in ("scale", "auto"):
        raise InputError(f'gamma must be "scale", "auto" or a number, not {gamma!r}.')
    if kernel is estimator.kernel or type(kernel) not in (RBF, Polynomial, Sigmoid):
        return kernel
    if isinstance(gamma, str):
        spread = variance(X, weights) if gamma == "scale" else 1.0
        gamma = 1 / (X.shape[1] * spread) if spread else 1.0
    if type(kernel) is Polynomial:
        return Polynomial(estimator.degree, gamma, estimator.coef0)
    return RBF(gamma) if type(kernel) is RBF else Sigmoid(gamma, estimator.coef0)


def variance(X: Matrix, weights: Floats) -> float:
    """Of all entries of X, with each row counted as often as its weight says."""
    if isinstance(X, DaskRows):  # that within the blocks, and that between them
        counts, means, totals = np.transpose(X.map(_moments, weights))
        mean = np.average(means, weights=counts)
        total = np.average(totals + (means - mean) ** 2, weights=counts)
    else:
        _, mean, total = _moments(X, weights)
    if not np.isfinite(total):
        raise InputError('The variance of X overflows, so gamma="scale" fails. Scale the features.')
    return float(total) if total**0.5 > _CONSTANT * abs(mean) else 0.0


def _moments(X: Matrix, weights: Floats) -> tuple[float, float, float]:
    """The rows' weight, and the mean and the variance of their entries."""
    n, width = X.shape
    shares = weights / (weights.sum() * width or 1.0)
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(X):
            stored = np.diff(X.indptr)
            each = np.repeat(shares, stored)
            mean = (each * X.data).sum()
            total = (each * (X.data - mean) ** 2).sum() + (
                shares * (width - stored)
            ).sum() * mean**2
        else:
            mean, total = np.einsum("ij,i->", X, shares), 0.0
            step = _STRIP_VALUES // width + 1
            for first in range(0, n, step):
                strip = X[first : first + step] - mean
                total += np.einsum("ij,ij->i", strip, strip) @ shares[first : first + step]
    return weights.sum(), mean, total
