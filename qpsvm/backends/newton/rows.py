"""The three products that the solvers take with some rows zᵢ of a matrix, on all threads.

Work is split by its size alone, so a sum does not depend on the number of threads.
"""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd
from typing import Any, TypeAlias

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.compiled import jit
from qpsvm.kernels.points import Points
from qpsvm.parallel import run_all, slices, thread_count

_SHARED = 1e6  # a job of fewer multiplications ends before a second thread has woken
_TASK = 4e6  # multiplications in a task: a few milliseconds
BLAS_GAIN = 30  # a product of dense matrices takes this many in the time of one elsewhere
_RESULT_SHARE = 8  # a task does at least this many for each number that it returns
_HELD = 2**21  # numbers of results that may wait to be added up


class SparseRows:
    """Rows of a CSR matrix, which are never copied."""

    def __init__(self, parts: tuple[Any, Any, Floats], rows: Indices, width: int) -> None:
        self.parts, self.rows, self.count, self.width = parts, rows, len(rows), width
        self.nonzeros = len(parts[2]) / (len(parts[0]) - 1)  # in a row

    @classmethod
    def of(cls, points: Points) -> "SparseRows":
        return cls(points.rows[:3], points.everything, points.width)

    def take(self, rows: Indices) -> "SparseRows":
        return SparseRows(self.parts, self.rows[rows], self.width)

    def values(self, w: Floats) -> Floats:
        """Zw."""
        out = np.empty(self.count)
        list(
            _split(lambda s: _dots(self.parts, self.rows[s], w, out[s]), self.count, self.nonzeros)
        )
        return out

    def lift(self, weights: Floats) -> Floats:
        """Zᵀweights."""

        def task(part: slice) -> Floats:
            return _add_rows(self.parts, self.rows[part], weights[part], np.zeros(self.width))

        return _sum(_split(task, self.count, self.nonzeros, self.width))

    def gram(self, rows: Indices, weights: Floats) -> Floats:
        """The lower triangle of Σ weight zzᵀ over `rows`, and Σ weight z as one more row."""
        rows, shape = self.rows[rows], (self.width + 1, self.width)

        def task(part: slice) -> Floats:
            return _add_squares(self.parts, rows[part], weights[part], np.zeros(shape))

        return _sum(_split(task, len(rows), self.nonzeros**2 / 2, self.width**2))


class DenseRows:
    """The same for an array, through BLAS."""

    def __init__(self, Z: Floats) -> None:
        self.Z, (self.count, self.width) = Z, Z.shape
        self.pass_cost = self.width / 4  # a row is read in whole vectors

    def take(self, rows: Indices) -> "DenseRows":
        return DenseRows(self.Z.take(rows, axis=0))

    def values(self, w: Floats) -> Floats:
        return np.concatenate([*_split(lambda s: self.Z[s].dot(w), self.count, self.pass_cost)])

    def lift(self, weights: Floats) -> Floats:
        return _sum(_split(lambda s: weights[s].dot(self.Z[s]), self.count, self.pass_cost))

    def gram(self, rows: Indices, weights: Floats) -> Floats:
        def task(part: slice) -> Floats:
            Z, some = self.Z.take(rows[part], axis=0), weights[part]
            out = np.empty((self.width + 1, self.width))
            out[-1] = some.dot(Z)
            if some.min(initial=0.0) < 0:
                np.dot(Z.T * some, Z, out=out[:-1])
            else:  # a matrix times its own transpose costs half
                Z *= np.sqrt(some)[:, None]
                np.dot(Z.T, Z, out=out[:-1])
            return out

        each = self.width * (1 + self.width / 2 / BLAS_GAIN)
        return _sum(_split(task, len(rows), each, self.width**2))


Rows: TypeAlias = SparseRows | DenseRows


def _split(task: Callable[[slice], Any], count: int, each: float, result: int = 0) -> Iterator[Any]:
    """Run `task` on slices of `count` rows that cost `each`, and give a `result` of this size."""
    work, least = count * each, _RESULT_SHARE * result
    if work < max(_SHARED, least):
        yield task(slice(None))
        return
    step = math.ceil(count / (2 * math.ceil(work / max(_TASK, least) / 2)))
    parts = slices(count, step)
    wave = max(thread_count(), _HELD // (result + 1))
    for first in range(0, len(parts), wave):
        yield from run_all(task, parts[first : first + wave])


def _sum(parts: Iterator[Floats]) -> Floats:
    return reduce(iadd, parts)


# Unsigned indices spare the test for a negative one, which takes a third of these loops' time.


@jit
def _dots(parts: Any, rows: Indices, w: Floats, out: Floats) -> None:
    starts, features, values = parts
    for i in range(len(rows)):
        total = 0.0
        for k in range(np.uint64(starts[rows[i]]), np.uint64(starts[rows[i] + 1])):
            total += values[k] * w[np.uint32(features[k])]
        out[i] = total


@jit
def _add_rows(parts: Any, rows: Indices, weights: Floats, w: Floats) -> Floats:
    starts, features, values = parts
    for i in range(len(rows)):
        weight = weights[i]
        if weight != 0:
            for k in range(np.uint64(starts[rows[i]]), np.uint64(starts[rows[i] + 1])):
                w[np.uint32(features[k])] += weight * values[k]
    return w


@jit
def _add_squares(parts: Any, rows: Indices, weights: Floats, A: Floats) -> Floats:
    starts, features, values = parts
    last = np.uint64(len(A) - 1)
    for i in range(len(rows)):
        first = np.uint64(starts[rows[i]])
        for p in range(first, np.uint64(starts[rows[i] + 1])):
            line, factor = np.uint32(features[p]), weights[i] * values[p]
            A[last, line] += factor
            for k in range(first, p + np.uint64(1)):  # the features are sorted
                A[line, np.uint32(features[k])] += factor * values[k]
    return A
