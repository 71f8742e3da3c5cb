"""LIBSVM's model files, in both directions.

They have the layout of `Fitted`, but for three things: rho is −b, the classes are in any order,
and f is positive for the first class of a pair even when there are only two.
"""

import io
from dataclasses import asdict, fields, replace
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Indices, Matrix
from qpsvm.errors import InputError
from qpsvm.estimators import BY_NAME, BaseSVM
from qpsvm.estimators.fitted import Fitted, pair_numbers
from qpsvm.io.model_checks import adopt_checked, require
from qpsvm.io.model_native import kernel_name
from qpsvm.kernels import Precomputed
from qpsvm.kernels.definitions import KERNELS

_ESTIMATORS = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}
# A file holds f, and not how it was found, so the least-squares models fit in too.
_TYPES = {name: kind for kind, name in _ESTIMATORS.items()} | {
    "LSSVC": "c_svc",
    "LSSVR": "epsilon_svr",
}
_LARGEST_LABEL = 2**31 - 1  # a C int
_DENSE_SHARE = 0.25  # support vectors with this share of nonzeros are read into a dense array


def write(file: IO[str], estimator: BaseSVM, preprocessing: Any) -> None:
    _refuse_what_it_cannot_hold(estimator, preprocessing)
    fitted = estimator._model
    header: dict[str, Any] = {
        "svm_type": _TYPES[type(estimator).__name__],
        "kernel_type": kernel_name(fitted.kernel),
        **asdict(fitted.kernel),  # type: ignore[call-overload]
        "nr_class": max(2, len(fitted.n_support)),
        "total_sv": len(fitted.support),
    }
    if fitted.classes is not None:
        fitted = _reordered(fitted, fitted.order)
    header["rho"] = -fitted.intercept
    if fitted.classes is not None:
        header["label"] = fitted.classes.astype(np.int64)
        if fitted.sigmoids is not None:
            header["probA"], header["probB"] = fitted.sigmoids.T
        header["nr_sv"] = fitted.n_support
    for name, values in header.items():
        print(name, *np.atleast_1d(values).tolist(), file=file)
    print("SV", file=file)
    for row, coefficients in enumerate(fitted.dual_coef.T):
        print(" ".join([*map(repr, coefficients.tolist()), *_features(fitted, row)]), file=file)


def _features(fitted: Fitted, row: int) -> list[str]:
    X = fitted.vectors
    if isinstance(fitted.kernel, Precomputed):
        return [f"0:{fitted.support[row] + 1}"]
    if sp.issparse(X):
        stored = slice(X.indptr[row], X.indptr[row + 1])
        columns, values = X.indices[stored], X.data[stored]
    else:
        columns = np.flatnonzero(X[row])
        values = X[row, columns]
    return [f"{j + 1}:{x!r}" for j, x in zip(columns.tolist(), values.tolist(), strict=True)]


def _refuse_what_it_cannot_hold(estimator: BaseSVM, preprocessing: Any) -> None:
    classes, faults = estimator._model.classes, []
    if type(estimator).__name__ not in _TYPES:
        faults.append("an SVDD model, whose f has a term in K(x, x)")
    if classes is not None:
        if odd := [label for label in classes.tolist() if not _is_label(label)]:
            faults.append(f"labels that are not 32-bit integers, such as {odd[0]!r}")
        if len(classes) > 2 and getattr(estimator, "break_ties", False):
            faults.append("break_ties=True")
    if changes := (preprocessing or {}).get("changes"):
        faults.append(f"preprocessing ({'; '.join(map(str, changes))})")
    if faults:
        raise InputError(
            f"A LIBSVM model file cannot hold {', or '.join(faults)}. Use qpsvm's own format."
        )


def _is_label(label: Any) -> bool:
    return isinstance(label, int | float) and label % 1 == 0 and abs(label) <= _LARGEST_LABEL


def read(file: IO[bytes], zero_based: bool | None, n_features: int | None) -> BaseSVM:
    """Raises whatever a damaged file leads to; `load` words that."""
    header = _Header(file)
    svm_type, kernel_type = header.one("svm_type", str), header.one("kernel_type", str)
    require(svm_type in _ESTIMATORS, f"the svm_type {svm_type[:40]!r} is unknown")
    require(kernel_type in KERNELS, f"the kernel_type {kernel_type[:40]!r} is unknown")
    kind: Any = KERNELS[kernel_type]
    kernel = kind(**{field.name: header.one(field.name, float) for field in fields(kind)})
    estimator: Any = BY_NAME[_ESTIMATORS[svm_type]](
        kernel="poly" if kernel_type == "polynomial" else kernel_type, **asdict(kernel)
    )
    k, count = header.one("nr_class", int), header.one("total_sv", int)
    require(k >= 2, "it has only one class")
    intercept = -header.many("rho", float, k * (k - 1) // 2)
    dual_coef, vectors = _body(file, count, k - 1)
    support, rows, first = np.arange(count), count, None
    if kind is Precomputed:  # each line holds its training row's number
        support = vectors[:, [0]].toarray().ravel().astype(np.intp) - 1
        rows = width = n_features or int(support.max(initial=0)) + 1
        vectors = np.empty((0, 0))
    else:
        vectors, first = _from_first_index(vectors, zero_based, n_features)
        width = vectors.shape[1]
    fitted = Fitted(
        kernel, (rows, width), support, vectors, np.array([count]), dual_coef, intercept
    )
    if svm_type.endswith("_svc"):
        fitted = _with_classes(fitted, header, k)
        estimator.probability = fitted.sigmoids is not None
    return adopt_checked(estimator, replace(fitted, first_index=first, any_width=not n_features))


class _Header:
    """The lines before "SV": a name, then its values."""

    def __init__(self, file: IO[bytes]) -> None:
        self.lines: dict[str, list[str]] = {}
        for line in file:
            name, *values = line.decode().split() or [""]
            if name == "SV":
                return
            self.lines[name] = values
        raise ValueError("it ends before its support vectors")

    def many(self, name: str, kind: type, length: int) -> Any:
        require(name in self.lines, f"it has no {name}")
        values = self.lines[name]
        require(len(values) == length, f"{name} has {len(values)} values, not {length}")
        return np.array(values, kind)

    def one(self, name: str, kind: type) -> Any:
        return self.many(name, kind, 1).item()


def _body(file: IO[bytes], count: int, per_line: int) -> tuple[Any, Any]:
    """The coefficients, and the support vectors with their indices as written."""
    from sklearn.datasets import load_svmlight_file

    coefficients, text = [], io.BytesIO()
    for line in file:
        if parts := line.split(None, per_line):
            require(line.endswith(b"\n") and len(parts) >= per_line, "a line is cut short")
            coefficients.append(np.array(parts[:per_line], float))
            text.write(b"0 " + (parts[per_line] if len(parts) > per_line else b"\n"))
    require(len(coefficients) == count, f"it has {len(coefficients)} of {count} support vectors")
    text.seek(0)
    vectors = load_svmlight_file(text, zero_based=True)[0]
    return np.reshape(coefficients, (count, per_line)).T.copy(), sp.csr_matrix(vectors)


def _from_first_index(X: Any, zero_based: bool | None, width: int | None) -> tuple[Matrix, int]:
    has_zero = bool((X.indices == 0).any())
    require(not has_zero or zero_based in (None, True), "it has an index 0, but zero_based=False")
    first = 0 if zero_based or has_zero else 1
    used = max(1, X.shape[1] - first)
    require((width or used) >= used, f"it has {used} features, but n_features={width}")
    shape = X.shape[0], int(width or used)
    X = sp.csr_matrix((X.data, X.indices - first, X.indptr), shape=shape)
    return (X.toarray() if X.nnz >= _DENSE_SHARE * shape[0] * shape[1] else X), first


def _with_classes(fitted: Fitted, header: _Header, k: int) -> Fitted:
    labels, n_support = header.many("label", int, k), header.many("nr_sv", int, k)
    adds_up = n_support.min() >= 0 and sum(n_support.tolist()) == len(fitted.support)
    require(adds_up, "nr_sv does not add up to total_sv")
    sigmoids = None
    if "probA" in header.lines:
        columns = [header.many(name, float, len(fitted.intercept)) for name in ("probA", "probB")]
        sigmoids = np.column_stack(columns)
    ascending = np.argsort(labels)
    fitted = replace(fitted, classes=labels, n_support=n_support, sigmoids=sigmoids)
    fitted = _reordered(fitted, ascending)
    return replace(fitted, class_weight=np.ones(k), libsvm_order=np.argsort(ascending))


def _reordered(fitted: Fitted, old: Indices) -> Fitted:
    """Between our signs and LIBSVM's, either way, with class `old[c]` moved to place c."""
    k = len(old)
    # The sign of each pair's f changes if its classes swap places, and again if it is the only one.
    places = np.arange(k)
    signs = np.where((places[:, None] < places) == (old[:, None] < old), 1.0, -1.0)
    signs *= -1.0 if k == 2 else 1.0
    ends = fitted.n_support.cumsum()
    columns = np.concatenate([np.arange(ends[c] - fitted.n_support[c], ends[c]) for c in old])
    own, rows = np.repeat(places, fitted.n_support[old]), places[:-1, None]
    other = rows + (rows >= own)
    dual_coef = signs[own, other] * fitted.dual_coef[old[other] - (old[other] > old[own]), columns]
    i, j = np.triu_indices(k, 1)
    pairs, sigmoids = pair_numbers(k)[old[i], old[j]], fitted.sigmoids
    if sigmoids is not None:  # 1 − σ(A f + B) = σ(A (−f) − B)
        sigmoids = np.column_stack([sigmoids[pairs, 0], signs[i, j] * sigmoids[pairs, 1]])
    precomputed = isinstance(fitted.kernel, Precomputed)
    return replace(
        fitted,
        classes=fitted.classes[old],
        n_support=fitted.n_support[old],
        support=fitted.support[columns],
        vectors=fitted.vectors if precomputed else fitted.vectors[columns],
        dual_coef=dual_coef,
        intercept=signs[i, j] * fitted.intercept[pairs],
        sigmoids=sigmoids,
    )
