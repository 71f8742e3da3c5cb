"""Rows on their way between the client and the shards.

Most kernel values come from the nonzeros of centred rows. Rows travel in that form where it is the
smaller, so that neither end has to prepare them again.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Floats, Indices
from qpsvm.cluster.rows import stacked
from qpsvm.compiled import brief_jit
from qpsvm.kernels import Kernel
from qpsvm.kernels.points import Points

_PACKED_SHARE = 0.6  # of nonzeros; each takes its feature's number along


class Packed(Points):
    """Rows that are centred and compressed already. They pair with those that they came from."""

    def __init__(
        self,
        kernel: Kernel,
        width: int,
        starts: Any,
        features: Any,
        values: Floats,
        squared: Floats,
    ) -> None:
        self._compressed = starts, features.astype(np.int32, copy=False), values, squared
        shape = len(squared), width
        super().__init__(kernel, sp.csr_matrix(self._compressed[2::-1], shape), None)

    def __reduce__(self) -> tuple[Any, ...]:
        starts, features, *numbers = self._compressed
        narrow = features.astype(np.min_scalar_type(self.width))
        return Packed, (self.kernel, self.width, starts, narrow, *numbers)


def packs(points: Points) -> bool:
    return points.expands and points.nonzeros < _PACKED_SHARE * points.width


def parcel(points: Points, rows: Indices, packed: bool) -> Points:
    """Some of the points, for the way."""
    if packed:
        return Packed(points.kernel, points.width, *_take(*points._compressed, rows))
    return points.take(rows)


def joined(parcels: Sequence[Points]) -> Points:
    first = parcels[0]
    if not isinstance(first, Packed):
        return first.like(stacked([each.X for each in parcels]))
    starts, *rest = zip(*(each._compressed for each in parcels), strict=True)
    ends = np.cumsum(np.concatenate([[0], *map(np.diff, starts)]))
    return Packed(first.kernel, first.width, ends, *map(np.concatenate, rest))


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
