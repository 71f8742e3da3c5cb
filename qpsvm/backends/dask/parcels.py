"""Rows on their way between the client and the shards.

Most kernel values come from the nonzeros of centred rows. Such rows travel in that form, so that
neither end has to prepare them again.
"""

from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from qpsvm.arrays import Floats, Indices, Matrix
from qpsvm.cluster.rows import stacked
from qpsvm.compiled import brief_jit
from qpsvm.kernels.points import Points

Parcel: TypeAlias = Any  # `Packed`, or the rows as a `Matrix`


class Packed(NamedTuple):
    """Centred rows, as `Points` compresses them."""

    starts: Any
    features: Any
    values: Floats
    squared: Floats


class _Unpacked(Points):
    """They need no centre, and take the same routes as the points that they came from."""

    expands = suits_panels = True

    def __init__(self, like: Points, rows: Packed) -> None:
        starts, features, values, squared = rows
        super().__init__(like.kernel, SimpleNamespace(shape=(len(squared), like.width)), None)
        self._compressed = starts, features.astype(np.int32, copy=False), values, squared
        self.nonzeros, self.suits_postings = like.nonzeros, like.suits_postings
        if like.suits_postings:
            self.overlap = like.overlap

    @cached_property
    def matrix(self) -> Matrix:
        return self._sparse


def packs(points: Points) -> bool:
    return points.expands and points.suits_panels


def parcel(points: Points, rows: Indices, packed: bool) -> Parcel:
    if not packed:
        return points.X[rows]
    starts, features, *numbers = _take(*points._compressed, rows)
    return Packed(starts, features.astype(np.min_scalar_type(points.width)), *numbers)


def joined(parcels: Sequence[Parcel]) -> Parcel:
    if not isinstance(parcels[0], Packed):
        return stacked(parcels)
    starts, *rest = zip(*parcels, strict=True)
    return Packed(
        np.cumsum(np.concatenate([[0], *map(np.diff, starts)])), *map(np.concatenate, rest)
    )


def opened(rows: Parcel, like: Points) -> Points:
    return _Unpacked(like, rows) if isinstance(rows, Packed) else like.like(rows)


@brief_jit
def _take(starts: Any, features: Any, values: Floats, squared: Floats, rows: Indices) -> Any:
    ends, norms = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows))
    for k, row in enumerate(rows):
        ends[k + 1], norms[k] = ends[k] + starts[row + 1] - starts[row], squared[row]
    own_features, own_values = np.empty(ends[-1], np.int32), np.empty(ends[-1])
    for k, row in enumerate(rows):
        for at in range(ends[k + 1] - ends[k]):
            source, target = np.uint64(starts[row] + at), np.uint64(ends[k] + at)
            own_features[target], own_values[target] = features[source], values[source]
    return ends, own_features, own_values, norms
