"""Blocks of K, and products with K that never hold it, in tiles on all threads.

A value does not depend on the number of threads: each row's sum is always taken in one order.
"""

import math
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices, dense
from qpsvm.kernels import panels, postings, tiles
from qpsvm.kernels.definitions import Linear
from qpsvm.kernels.points import Points
from qpsvm.parallel import checkpoint, run_all, run_parts, slices, thread_count

PADDING = panels.PANEL_BYTES // 4  # a block's rows are padded to a multiple of this many values
_WORTH_KEEPING = 4.0  # cycles; a value's first write to fresh memory costs about as much
_SHARED_CYCLES = 6e5  # a smaller job ends before a second thread has woken
_TASK_CYCLES = 1e8  # a task ends within some 30 ms, so that Ctrl-C is answered
_TILE_SHORT, _TILE_LONG = 512, 1024  # a tile stays in cache, and BLAS still runs at full rate
_STRIP = 2048  # targets that one index of postings covers: their sums stay in the first-level cache
_POSTINGS_ROWS = 64  # sources per tile of a strip, which stays in the second-level cache
_NO_SUMS = np.empty((0, 0))
_NO_BLOCK = {dtype: np.empty((0, 0), dtype) for dtype in (np.float32, np.float64)}


def padded(length: int) -> int:
    return -(-length // PADDING) * PADDING


def cycles(points: Points, dtype: Any) -> float:
    """Roughly what one kernel value costs, in CPU cycles."""
    if not points.expands:
        return 50.0
    if points.suits_postings:
        return 2 + 1.5 * points.overlap
    single = 0.8 + points.nonzeros / 11 if points.suits_panels else 5 + points.width / 14
    return single if dtype is np.float32 else 2.3 * single


def is_costly(points: Points) -> bool:
    """Whether a kernel value is stored and read sooner than it is computed again."""
    return type(points.kernel) is not Linear and cycles(points, np.float32) >= _WORTH_KEEPING


def block(A: Points, rows: Indices, B: Points, columns: Indices, dtype: Any = np.float64) -> Any:
    """K(A[rows], B[columns])."""
    out = np.empty((len(rows), padded(len(columns))), dtype)
    fill_block(out, A, rows, B, columns)
    return out[:, : len(columns)]


def fill_block(
    out: Any, A: Points, rows: Indices, B: Points, columns: Indices, slots: Indices | None = None
) -> None:
    """Write K(A[rows], B[columns]) to the contiguous `out`, and zeros to its padding.

    `slots` says which row of `out` each of `rows` goes to, if not in order.
    """
    slots = np.arange(len(rows)) if slots is None else slots
    if len(rows):
        _fill(out, A, rows, B, columns, slots)
        out[slots, len(columns) :] = 0  # last, so that all threads share the first touch of memory


def _fill(out: Any, A: Points, rows: Indices, B: Points, columns: Indices, slots: Indices) -> None:
    dtype = out.dtype.type
    if _by_postings(A, B, len(columns)):
        strips = even(len(columns), _STRIP)
        indexes = run_all(lambda strip: _index(B, columns, strip, dtype), strips)

        def fill_rows(part: slice) -> None:
            sources = _gather(A, rows[part], dtype)
            for strip, index in zip(strips, indexes, strict=True):
                checkpoint()
                postings.fill(index, *sources, out, slots[part], strip.start)

        each = len(columns) * cycles(A, dtype)
        run_parts(fill_rows, parts(len(rows), each, whole=8))
        return
    if _by_panels(A, B):
        sweep = _sweeper(A, rows, B, (slots, slots, np.empty(0, dtype)), dtype)
        shares = parts(len(columns), len(rows) * cycles(A, dtype))
        run_parts(lambda part: sweep(columns[part], _NO_SUMS, out, part.start), shares)
        return

    downs = [
        (slots[part], tiles.side(A, rows[part], B, dtype)) for part in even(len(rows), _TILE_LONG)
    ]

    def fill(across: slice) -> None:
        targets = tiles.side(B, columns[across], A, dtype)
        for places, sources in downs:
            checkpoint()
            out[places, across] = tiles.tile(sources, targets)

    _run_tiles(fill, even(len(columns), _TILE_SHORT, 2), A)


def product(
    A: Points, rows: Indices, B: Points, columns: Indices, weights: Any, dtype: Any = np.float64
) -> Floats:
    """K(A[rows], B[columns]) @ weights, in float64, from kernel values of type `dtype`.

    `weights` is a vector, or a CSR matrix with a column per output.
    """
    sums = np.zeros((len(rows), 1 if weights.ndim == 1 else weights.shape[1]))
    if not len(columns) or not len(rows):
        pass
    elif type(A.kernel) is Linear:
        w = dense(_take(B.matrix, columns).T @ weights)
        sums[:] = (_take(A.matrix, rows) @ w).reshape(sums.shape)
    elif _by_postings(B, A, len(rows)):
        batches = [
            (_gather(B, columns[part], dtype), weights[part].astype(dtype).T)
            for part in slices(len(columns), _POSTINGS_ROWS)
        ]

        def add_strip(strip: slice) -> None:
            index, length = _index(A, rows, strip, dtype), strip.stop - strip.start
            K = np.zeros((_POSTINGS_ROWS, padded(length)), dtype)
            for sources, piece in batches:
                checkpoint()
                postings.fill(index, *sources, K, np.arange(piece.shape[-1]), 0)
                sums[strip] += np.atleast_2d(piece @ K[: piece.shape[-1]]).T[:length]

        run_all(add_strip, even(len(rows), _STRIP, 2))
    elif _by_panels(A, B):
        sweep = _sweeper(B, columns, A, _csr_parts(weights, dtype), dtype)
        shares = parts(len(rows), len(columns) * cycles(B, dtype))
        run_parts(lambda part: sweep(rows[part], sums[part], _NO_BLOCK[dtype], 0), shares)
    else:
        pieces = [
            (tiles.side(B, columns[part], A, dtype), weights[part].astype(dtype).T)
            for part in even(len(columns), _TILE_LONG)
        ]

        def add(part: slice) -> None:
            targets = tiles.side(A, rows[part], B, dtype)
            for sources, piece in pieces:
                checkpoint()
                sums[part] += np.atleast_2d(piece @ tiles.tile(targets, sources).T).T

        _run_tiles(add, even(len(rows), _TILE_SHORT, 2), A)
    return sums[:, 0] if weights.ndim == 1 else sums


def _by_panels(A: Points, B: Points) -> bool:
    return A.expands and B.expands and (A.suits_panels or B.suits_panels)


def _by_postings(sources: Points, targets: Points, count: int) -> bool:
    """With few targets, a panel holds all their features in cache."""
    return count > PADDING and _by_panels(sources, targets) and sources.suits_postings


def _gather(
    sources: Points, chosen: Indices, dtype: Any, room: Floats = Points.room
) -> tuple[Any, int, int]:
    """The sources and the kernel's function, as the compiled loops take them."""
    assert sources.formula is not None
    function, scale, offset, _, degree = sources.formula
    return panels.gather(sources.rows, chosen, scale, offset, room.view(dtype)), function, degree


def _sweeper(sources: Points, chosen: Indices, targets: Points, weights: Any, dtype: Any) -> Any:
    """`panels.sweep` with everything bound but the targets and where their values go."""
    gathered, rows = _gather(sources, chosen, dtype, sources.room), targets.rows
    return lambda part, *out: panels.sweep(rows, part, targets.width, *gathered, weights, *out)


def _index(points: Points, targets: Indices, strip: slice, dtype: Any) -> Any:
    """The postings of a strip. Those of all rows are kept, unless they would outweigh the data."""
    key = strip.start, strip.stop, dtype
    keep = targets is points.everything and points.width < 4 * _STRIP * points.nonzeros
    if keep and key in points.indexes:
        return points.indexes[key]
    index = postings.index(points.rows, targets[strip], points.width, _NO_BLOCK[dtype])
    if keep:
        points.indexes[key] = index
    return index


def even(length: int, most: int, multiple: int = 1) -> list[slice]:
    """A `multiple` of about equal parts in whole panels, whatever the number of threads."""
    count = multiple * math.ceil(length / multiple / most)
    return slices(length, padded(max(1, math.ceil(length / max(1, count)))))


def _csr_parts(weights: Any, dtype: Any) -> tuple[Any, Any, Any]:
    if weights.ndim == 2:
        starts, outputs = weights.indptr.astype(np.int64), weights.indices.astype(np.int64)
        return starts, outputs, weights.data.astype(dtype)
    return np.arange(len(weights) + 1), np.zeros(len(weights), np.int64), weights.astype(dtype)


def parts(length: int, cycles_each: float, whole: int = PADDING) -> list[slice]:
    """Split rows into tasks of `whole` panels: a few per thread, so that they end together."""
    total = length * cycles_each
    if total < _SHARED_CYCLES:
        return [slice(0, length)]
    threads = thread_count()
    shares = threads * min(4, math.ceil(total / _SHARED_CYCLES / 3)) if threads > 1 else 1
    return slices(length, whole * math.ceil(length / max(shares, total / _TASK_CYCLES) / whole))


def _run_tiles(task: Any, places: list[Any], points: Points) -> None:
    if points.formula is not None:
        run_all(task, places)
        return
    for place in places:  # a user's function need not be safe on several threads
        checkpoint()
        task(place)


def _take(matrix: Any, rows: Indices) -> Any:
    whole = len(rows) == matrix.shape[0] and bool((rows[1:] > rows[:-1]).all())
    return matrix if whole else matrix[rows]
