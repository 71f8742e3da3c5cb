"""Training rows that no process holds. Only vectors with a number per row are brought together."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Checked, Floats, Indices, Matrix, as_matrix
from qpsvm.errors import BackendError, InputError
from qpsvm.kernels import Kernel, Precomputed, products
from qpsvm.kernels.points import Points

_TYPICAL_ROWS = 63  # enough to find a centre

Pair: TypeAlias = tuple[Indices, Indices]  # rows of K, and columns


def is_dask_array(X: Any) -> bool:
    module = sys.modules.get("dask.array")  # whoever has such an array has imported it
    return module is not None and isinstance(X, getattr(module, "Array", ()))


def as_rows(X: Any) -> "Matrix | RemoteRows":
    """`as_matrix`, except that a Dask array stays where it is."""
    if isinstance(X, Checked):
        return X.X
    if isinstance(X, RemoteRows):
        return X
    return DaskRows.of(X) if is_dask_array(X) else as_matrix(X)


def stacked(parts: Sequence[Matrix]) -> Matrix:
    if any(sp.issparse(part) for part in parts):
        return sp.vstack([sp.csr_matrix(part) for part in parts], format="csr")
    return np.concatenate(parts)


def with_whole_rows(X: Any) -> Any:
    """The Dask array with one chunk across. Its shape is checked, and its values are not."""
    if X.ndim != 2 or 0 in X.shape:
        as_matrix(np.broadcast_to(0.0, [1 if math.isnan(size) else size for size in X.shape]))
    return X.rechunk({1: -1})


class RemoteRows:
    """A matrix that is elsewhere."""

    shape: tuple[int, int]

    def __getitem__(self, rows: Indices) -> Matrix:
        """Fetch these rows."""
        raise NotImplementedError

    def products(
        self, points: Points, weights: Floats, pairs: Sequence[Pair], dtype: Any
    ) -> list[Floats]:
        """`DualProblem.products`, computed where the rows are."""
        raise NotImplementedError


class DaskRows(RemoteRows):
    """The blocks of a Dask array, each checked as it is computed."""

    def __init__(self, blocks: list[Any], sizes: Sequence[int], width: int) -> None:
        self.blocks, self.starts = blocks, np.cumsum([0, *sizes])
        self.shape = int(self.starts[-1]), width

    @classmethod
    def of(cls, X: Any) -> "DaskRows":
        from dask import delayed

        if any(map(math.isnan, X.shape)):  # as after a filter
            X = X.copy().compute_chunk_sizes()
        X = with_whole_rows(X)
        sizes = X.chunks[0]
        places = zip(X.to_delayed().ravel(), np.cumsum(sizes) - sizes, sizes, strict=True)
        blocks = [delayed(_checked)(block, first) for block, first, size in places if size]
        return cls(blocks, [size for size in sizes if size], X.shape[1])

    def map(self, function: Callable[..., Any], *per_row: Any) -> Sequence[Any]:
        """`function(block, its part of each vector)` for each block."""
        from dask import compute, delayed

        task = delayed(function, pure=False, traverse=False)
        parts = [np.split(vector, self.starts[1:-1]) for vector in per_row]
        return compute(*(task(*arguments) for arguments in zip(self.blocks, *parts, strict=True)))

    def subset(self, rows: Indices) -> "DaskRows":
        """These rows, still elsewhere. Each run of them in one block becomes a block."""
        homes = np.searchsorted(self.starts, rows, side="right") - 1
        cuts = np.flatnonzero(np.diff(homes)) + 1
        runs = np.split(rows - self.starts[homes], cuts)
        blocks = [self.blocks[b][run] for b, run in zip(homes[[0, *cuts]], runs, strict=True)]
        return DaskRows(blocks, [len(run) for run in runs], self.shape[1])

    def dealt(self, hands: int) -> list[list[Any]]:
        """For each h, the pieces of X[h::hands]."""
        places = list(zip(self.blocks, self.starts.tolist(), strict=False))
        return [
            [X[(h - first) % hands :: hands].copy() for X, first in places] for h in range(hands)
        ]

    def __getitem__(self, rows: Indices) -> Matrix:
        from dask import compute

        if not len(rows):
            return self[np.zeros(1, np.intp)][:0]
        distinct, places = np.unique(rows, return_inverse=True)
        return stacked(compute(*self.subset(distinct).blocks))[places]

    def products(
        self, points: Points, weights: Floats, pairs: Sequence[Pair], dtype: Any
    ) -> list[Floats]:
        def product(rows: Indices, sources: Indices) -> Floats:
            if not len(rows) or not len(sources):
                return np.zeros(len(rows))
            task = partial(_product, points.take(sources), weights[sources], dtype)
            return np.concatenate(self.subset(rows).map(task))

        return [product(*pair) for pair in pairs]


def _checked(block: Any, first: int) -> Matrix:
    return as_matrix(block, f"X[{first}:]" if first else "X")


def _product(sources: Points, weights: Floats, dtype: Any, X: Matrix) -> Floats:
    targets = sources.like(X)
    return products.product(
        targets, targets.everything, sources, sources.everything, weights, dtype
    )


class Survey(NamedTuple):
    """All that solvers and the certificate ask of points, apart from kernel values."""

    squared: Floats
    diagonal: Floats
    nonzeros: float
    overlap: float

    @classmethod
    def of(cls, points: Points) -> "Survey":
        overlap = points.overlap if points.suits_postings else math.inf  # costly, and else unused
        return cls(points.squared, points.diagonal, points.nonzeros, overlap)


def _survey(kernel: Kernel, centre: Floats | None, X: Matrix) -> Survey:
    return Survey.of(Points(kernel, X, centre))


class RemotePoints(Points):
    """Points whose rows are elsewhere. `take` fetches some, as ordinary points."""

    def __init__(self, kernel: Kernel, X: RemoteRows, centre: Floats | None, survey: Survey):
        super().__init__(kernel, X, centre)
        self.survey = survey
        vars(self).update(survey._asdict())

    @classmethod
    def of(cls, kernel: Kernel, X: DaskRows, *, may_move: bool = False) -> "RemotePoints":
        if isinstance(kernel, Precomputed):
            raise InputError("A precomputed kernel cannot be a Dask array. Pass the features.")
        n = X.shape[0]
        typical = X[np.arange(0, n, math.ceil(n / _TYPICAL_ROWS))]
        centre = Points.of(kernel, typical, may_move=may_move).centre
        squared, diagonal, *means = zip(*X.map(partial(_survey, kernel, centre)), strict=True)
        nonzeros, overlap = np.average(means, axis=1, weights=np.diff(X.starts))
        survey = Survey(np.concatenate(squared), np.concatenate(diagonal), nonzeros, overlap)
        return cls(kernel, X, centre, survey)

    def __reduce__(self) -> tuple[Any, ...]:
        return RemotePoints, (self.kernel, self.X, self.centre, self.survey)

    def _not_here(self) -> NoReturn:
        raise BackendError("This needs all of X in one process. Pass X.compute() in its place.")

    rows = matrix = property(_not_here)
