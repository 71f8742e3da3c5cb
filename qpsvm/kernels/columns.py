"""Columns of K, kept within a budget when they cost more to compute than to read."""

from typing import Any

import numpy as np

from qpsvm import memory
from qpsvm.arrays import Floats, Indices, distinct
from qpsvm.compiled import jit
from qpsvm.kernels import products, symmetric
from qpsvm.kernels.definitions import Precomputed
from qpsvm.kernels.points import Points
from qpsvm.parallel import run_all, run_parts

_WORTH_PICKING = 40.0  # cycles; a scattered read from main memory costs about as much
_STREAMED = 1.0  # cycles for each value of a column, if so many are picked that all of it is read
_WRITE = 6.0  # cycles to store a value in fresh memory and read it back
_PIECEMEAL = 4.0  # a column costs this many times its values, with the blocks and the false starts
_FEWEST_REPLACED = 64  # a pass over all rows costs as much as this many columns, by itself
_STRIP = 4096  # targets per task: their sums stay in the first-level cache
_SHARED_VALUES = 5e5  # fewer are read before a second thread has woken


@jit
def _combine(store: Any, slots: Indices, weights: Floats, first: int, sums: Floats) -> None:
    """sums[i] += Σₖ weights[k] × store[slots[k], first + i]."""
    end, last = first + len(sums), len(slots) - 1
    for k in range(0, len(slots), 4):  # four columns at a time keep the memory busier
        a, b = store[slots[k], first:end], store[slots[min(k + 1, last)], first:end]
        c, d = store[slots[min(k + 2, last)], first:end], store[slots[min(k + 3, last)], first:end]
        wa, wb = weights[k], weights[k + 1] if k + 1 <= last else 0.0
        wc, wd = weights[k + 2] if k + 2 <= last else 0.0, weights[k + 3] if k + 3 <= last else 0.0
        for i in range(len(sums)):
            sums[i] += (wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i])


@jit
def _pick(store: Any, slots: Indices, rows: Indices, out: Any) -> None:
    """out[k, i] = store[slots[k], rows[i]] wherever slots[k] is a slot, with zeros for padding."""
    for k in range(len(slots)):
        if slots[k] >= 0:
            column, line = store[slots[k]], out[k]
            for i in range(len(line)):
                line[i] = column[np.uint64(rows[i])] if i < len(rows) else 0.0


class Columns:
    """Products with K on one set of points, for a solver that meets the same columns again.

    `evaluations` counts the kernel values computed. Memory is touched only as columns arrive.
    """

    def __init__(self, points: Points, dtype: Any, megabytes: float) -> None:
        self.points, self.dtype, self.evaluations = points, dtype, 0
        n, self.everything = points.count, points.everything
        self.slot_of, self.cycles = np.full(n, -1), products.cycles(points, np.float32)
        if isinstance(points.kernel, Precomputed):  # it is symmetric, so its rows are its columns
            self.store, self.slot_of = points.X, self.everything
        else:
            cheap = not products.is_costly(points)
            width = products.padded(n)
            each = width * np.dtype(dtype).itemsize
            size = 0 if cheap else memory.affordable(min(megabytes * 2**20, n * each))
            self.store = np.empty((int(size // each), width), dtype)
        self.owners = np.full(len(self.store), -1)
        self.filled = 0
        self.whole = False  # whether the store is K itself, in order

    def expect(self, columns: float) -> int:
        """Compute all of K now, if it fits and costs less than so many `columns` would.

        Returns the number of kernel values that this took.
        """
        points, n = self.points, self.points.count
        cheaper = n * (self.cycles / 2 + _WRITE) < columns * (_PIECEMEAL * self.cycles + 2 * _WRITE)
        if self.whole or len(self.store) < n or not (cheaper and symmetric.pays(points)):
            return 0
        symmetric.fill(self.store, points)
        self.slot_of[:] = self.owners[:] = self.everything
        self.filled, self.whole = n, True
        return n * n // 2

    def fill_block(self, out: Any, rows: Indices) -> None:
        """Write K[rows, rows] to `out`, as `products.fill_block` does."""
        missing = np.arange(len(rows))
        picking = min(_WORTH_PICKING, _STREAMED * self.points.count / max(1, len(rows)))
        if len(self.store) and self.cycles > picking:
            slots, parts = self.slot_of[rows], products.parts(len(rows), picking * len(rows), 1)
            run_parts(lambda part: _pick(self.store, slots[part], rows, out[part]), parts)
            missing = np.flatnonzero(slots < 0)
        products.fill_block(out, self.points, rows[missing], self.points, rows, missing)
        self.evaluations += len(missing) * len(rows)

    def product(self, rows: Indices, sources: Indices, weights: Floats, busy: Any = None) -> Floats:
        """K[rows, sources] @ weights.

        `busy()` marks the samples whose columns will be wanted again. Without it, none is added.
        """
        points = self.points
        if len(self.store) and busy is not None:
            self._admit(distinct(sources[self.slot_of[sources] < 0]), sources, busy)
        slots = self.slot_of[sources] if len(self.store) else None
        if slots is None or not (held := slots >= 0).any():
            self.evaluations += len(rows) * len(sources)
            return products.product(points, rows, points, sources, weights, self.dtype)
        sums, slots, kept = np.zeros(points.count), slots[held], weights[held]
        step = _STRIP if len(slots) * points.count > _SHARED_VALUES else points.count
        run_all(
            lambda first: _combine(self.store, slots, kept, first, sums[first : first + step]),
            range(0, points.count, step),
        )
        return sums[rows] + self.product(rows, sources[~held], weights[~held])

    def _admit(self, missing: Indices, in_use: Indices, busy: Any) -> None:
        """Compute whole columns, into fresh slots or those of samples that have come to rest."""
        if not len(missing):
            return
        wanted = busy()
        missing = missing[wanted[missing]]
        wanted[in_use] = True
        resting = np.flatnonzero(~wanted[self.owners[: self.filled]])
        fresh = np.arange(self.filled, min(len(self.store), self.filled + len(missing)))
        slots = np.concatenate([fresh, resting])[: len(missing)]
        if not len(fresh) and len(slots) < _FEWEST_REPLACED:
            return
        missing = missing[: len(slots)]
        self.slot_of[self.owners[slots[len(fresh) :]]] = -1
        products.fill_block(self.store, self.points, missing, self.points, self.everything, slots)
        self.owners[slots], self.slot_of[missing] = missing, slots
        self.filled += len(fresh)
        self.evaluations += len(missing) * self.points.count
