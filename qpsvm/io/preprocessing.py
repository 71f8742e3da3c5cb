"""From a file's features to a model's: impute, scale and one-hot encode, and remember how."""

import warnings
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from qpsvm.arrays import Floats, Matrix, as_floats, dense
from qpsvm.errors import InputError
from qpsvm.io.cells import counted, listed, quoted
from qpsvm.io.notation import tidy
from qpsvm.io.schema import Schema, column_title, positions

_DENSE = 0.5  # with this share of values that are not zero, a dense array is the smaller
_ROUNDING = 1e-14  # what is left of a zero, as a share of the mean, after scaling there and back
_FAR = 10  # standard deviations; by Chebyshev, under 1% of the training rows are so far out
_SAMPLED_ROWS = 200  # enough for a median
_DENSE_CATEGORIES = 100  # with more in all, the encoded rows are mostly zeros, and kept sparse


class Preprocessing(TransformerMixin, BaseEstimator):
    """Turns raw rows into what a model of the command was trained on.

    It takes a DataFrame, whose columns it finds by name, or an array or a sparse matrix with the
    columns in the order of the training file.
    """

    def __init__(self, schema: Schema, scale: bool = True) -> None:
        self.schema = schema
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        numbers, _ = self._split(X)
        if sp.issparse(numbers) and numbers.nnz >= _DENSE * np.prod(numbers.shape, dtype=float):
            numbers = dense(numbers)
        self.fill_ = self.shift_ = self.unit_ = None
        self.changes_: list[str] = []
        if sp.issparse(numbers):
            if self.scale and ((unit := MaxAbsScaler().fit(numbers).scale_) != 1).any():
                self.unit_ = unit
                self.changes_.append("scaled each feature to at most 1 in size, keeping zeros")
        elif numbers.shape[1]:
            imputer = SimpleImputer(keep_empty_features=True).fit(numbers)
            self.fill_ = imputer.statistics_
            if (gaps := np.isnan(numbers).sum(axis=0)).any():
                self.changes_.append(
                    f"filled {counted(gaps.sum(), 'missing value')} with the mean of "
                    + listed([self._title(j) for j in np.flatnonzero(gaps)])
                )
                numbers = imputer.transform(numbers)
            if self.scale:
                scaler = StandardScaler().fit(numbers)
                self.shift_, self.unit_ = scaler.mean_, scaler.scale_
                self.changes_.append(
                    f"scaled {counted(len(gaps), 'feature')} to mean 0 and variance 1"
                )
        self.changes_ += self._column_changes()
        return self

    def _column_changes(self) -> list[str]:
        schema, changes = self.schema, []
        if schema.text:
            each = [
                f"{column_title(schema.names, j)} ({counted(len(words), 'category', 'categories')})"
                for j, words in zip(schema.text, schema.categories, strict=True)
            ]
            changes.append(f"one-hot encoded {listed(each)}")
        if unused := sorted({*range(len(schema.names))} - {*schema.features, schema.target}):
            changes.append(f"left out {listed([column_title(schema.names, j) for j in unused])}")
        return changes

    def _title(self, number: Any) -> str:
        schema = self.schema
        if not schema.names:
            return f"feature {number + schema.first_index}"
        return column_title(schema.names, schema.numeric[number])

    def transform(self, X: Any) -> Matrix:
        numbers, words = self._split(X)
        if self.fill_ is not None:
            numbers = dense(numbers)
            if np.isnan(numbers).any():
                numbers = SimpleImputer().fit([self.fill_]).transform(numbers)
        if self.unit_ is not None:
            # A scaler's public attributes are all that it keeps, so they restore it.
            scaler = StandardScaler(with_mean=self.shift_ is not None)
            scaler.mean_, scaler.scale_ = self.shift_, self.unit_
            numbers = scaler.transform(numbers)
        if not words:
            return numbers
        categories = [np.arange(len(known)) for known in self.schema.categories]
        sparse = sum(map(len, categories)) > _DENSE_CATEGORIES
        encoder = OneHotEncoder(
            categories=categories, handle_unknown="ignore", sparse_output=sparse
        )
        codes = np.column_stack([self._codes(i, cells) for i, cells in enumerate(words)])
        parts = [numbers, encoder.fit(codes[:1]).transform(codes)]
        return sp.hstack([*map(sp.csr_matrix, parts)], "csr") if sparse else np.hstack(parts)

    def _split(self, X: Any) -> tuple[Matrix, list[Any]]:
        """The numbers, and each column of text."""
        schema = self.schema
        if sp.issparse(X) or not schema.names:
            X = sp.csr_matrix(X, dtype=np.float64) if sp.issparse(X) else as_floats(X, "X")
            if X.shape[1:] != (schema.width,) or schema.text:
                raise InputError(
                    f"X must be a table of {schema.width} features, but its shape is {X.shape}."
                )
            return X, []
        frame = pd.DataFrame(X)
        places = schema.match([tidy(n) if isinstance(n, str) else "" for n in frame.columns])
        numbers = frame.iloc[:, [places[j] for j in schema.numeric]]
        if any(dtype.kind not in "iuf" for dtype in numbers.dtypes):
            numbers = numbers.astype(object).mask(
                numbers.isna() | numbers.isin(schema.missing), np.nan
            )
        return as_floats(numbers, "X"), [frame.iloc[:, places[j]] for j in schema.text]

    def _codes(self, i: int, cells: Any) -> Any:
        """Each cell's place among the categories of the i-th column of text, or −1."""
        schema = self.schema
        codes, written = pd.factorize(cells, use_na_sentinel=False)
        words = ["" if pd.isna(cell) else tidy(str(cell)) for cell in written]
        words = ["" if word in schema.missing else word for word in words]
        found = positions(words, schema.categories[i])
        places = np.array([-1 if at is None else at for at in found])[codes]
        if unseen := [quoted(word) for word, at in zip(words, found, strict=True) if at is None]:
            warnings.warn(
                f"{column_title(schema.names, schema.text[i])} has {listed(unseen)} in "
                f"{counted(np.count_nonzero(places < 0), 'row')}, which training did not see. "
                "It counts as none of the categories.",
                stacklevel=2,
            )
        return places

    def far_from_training(self, X: Matrix) -> list[str]:
        """The features of which most values in transformed rows are far from all training."""
        if self.shift_ is None:
            return []
        rows = dense(X[:: X.shape[0] // _SAMPLED_ROWS + 1, : len(self.shift_)])
        return [self._title(j) for j in np.flatnonzero(np.median(np.abs(rows), axis=0) > _FAR)]

    def scaling(self) -> tuple[Floats, Floats]:
        """The shift and the unit of each output: it is (x − shift) / unit."""
        encoded = sum(map(len, self.schema.categories))
        numbers = self.schema.width - len(self.schema.text)
        shift = np.zeros(numbers) if self.shift_ is None else self.shift_
        unit = np.ones(numbers) if self.unit_ is None else self.unit_
        return np.append(shift, np.zeros(encoded)), np.append(unit, np.ones(encoded))

    def unscaled(self, X: Matrix) -> Matrix:
        """Outputs in the units of the file, with text still encoded."""
        shift, unit = self.scaling()
        if not shift.any():
            return X.multiply(unit).tocsr() if sp.issparse(X) else X * unit
        X = dense(X) * unit + shift
        return np.where(np.abs(X) > _ROUNDING * np.abs(shift), X, 0.0)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        schema = self.schema
        if not schema.names:
            return np.arange(schema.first_index, schema.first_index + schema.width).astype(str)
        names = [name or f"column {j + 1}" for j, name in enumerate(schema.names)]
        pairs = zip(schema.text, schema.categories, strict=True)
        encoded = [f"{names[j]}={word}" for j, words in pairs for word in words]
        return np.array([*(names[j] for j in schema.numeric), *encoded], dtype=object)

    def to_dict(self) -> dict[str, Any]:
        """Plain values and arrays, for a model file."""
        learnt = {name: getattr(self, f"{name}_") for name in _LEARNT}
        return {"schema": asdict(self.schema), "scale": self.scale, **learnt}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        preprocessing = cls(Schema(**stored["schema"]), stored["scale"])
        for name in _LEARNT:
            setattr(preprocessing, f"{name}_", stored[name])
        schema = preprocessing.schema
        numbers = schema.width - len(schema.text)
        arrays = [stored[name] for name in ("fill", "shift", "unit") if stored[name] is not None]
        if not (
            all(array.shape == (numbers,) and np.isfinite(array).all() for array in arrays)
            and len(schema.text) == len(schema.categories)
            and len(schema.features) == (schema.width if schema.names else 0)
            and all(0 <= j < len(schema.names) for j in schema.features)
        ):
            raise InputError("its preprocessing does not fit its columns")
        return preprocessing


_LEARNT = ("fill", "shift", "unit", "changes")
