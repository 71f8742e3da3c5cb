"""Rows that every shard keeps once it has been sent them, since most rows that move move again.

The client's `Roster` gives each a slot, and messages name the slots. When the room is used up, all
rows are dropped and the count starts anew.
"""

from typing import Any

import numpy as np

from qpsvm.arrays import Indices, distinct
from qpsvm.backends.dask.parcels import Packed, Parcel, opened
from qpsvm.kernels.points import Points

BATCH_VALUES = 2**18  # many rows travel in batches of 2 MB, so that no worker holds them all


class Roster:
    """Which samples the shards keep, and where."""

    def __init__(self, n_samples: int, room: int) -> None:
        self.slot, self.room = np.full(n_samples, -1), room
        self.parts: list[Indices] = []
        self.count = 0

    def strangers(self, samples: Indices) -> Indices:
        """Those of `samples` that must be sent. The rows of one call may exceed the room."""
        new = distinct(samples[self.slot[samples] < 0])
        if not len(new) or self.count + len(new) <= self.room:
            return new
        for part in self.parts:
            self.slot[part] = -1
        self.parts, self.count = [], 0
        return distinct(samples)

    def enter(self, samples: Indices) -> int:
        """Give them the next slots, and return the first."""
        first, self.count = self.count, self.count + len(samples)
        self.slot[samples] = np.arange(first, self.count)
        self.parts.append(samples)
        return first


class Guests:
    """A shard's copy of the rows. Only packed rows can be added to those that it has."""

    def __init__(self, like: Points) -> None:
        self.like = self.points = like
        # A worker gives freed memory back at once, and fresh pages cost more than the gathering.
        self.room = np.empty(2 * BATCH_VALUES)
        self.memory = Packed(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), np.empty(0))

    def keep(self, first: int, rows: Parcel) -> None:
        """Put `rows` in the slots from `first` on, and drop all after them."""
        if isinstance(rows, Packed):
            starts, features, values, squared = self.memory
            at = starts[first]
            memory, used = zip(
                _written(starts, first, at + rows.starts),
                _written(features, at, rows.features),
                _written(values, at, rows.values),
                _written(squared, first, rows.squared),
                strict=True,
            )
            self.memory, rows = Packed(*memory), Packed(*used)
        self.points = opened(rows, self.like)
        self.points.room = self.room


def _written(array: Any, at: int, part: Any) -> tuple[Any, Any]:
    """`array`, or a longer one, with `part` from `at` on; and the same, cut off after `part`."""
    end = at + len(part)
    if end > len(array):
        array, old = np.empty(4 * end, array.dtype), array  # memory is taken as it is written
        array[:at] = old[:at]
    array[at:end] = part
    return array, array[:end]
