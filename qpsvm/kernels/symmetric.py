"""K on one set of rows, from the tiles on and under its diagonal. That halves a costly kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.kernels import products, tiles
from qpsvm.kernels.points import Points
from qpsvm.parallel import checkpoint, run_all

_TILE = 512  # rows and columns: the tile stays in cache, and BLAS still runs at full rate
_FEWEST_ROWS = 256  # fewer make tiles too small to repay their calls
_TASKS = 32  # of a product; each holds a sum for every row


def pays(points: Points) -> bool:
    """Only the built-in kernels are known to be symmetric. Postings need longer strips."""
    return points.expands and products.is_costly(points) and not points.suits_postings


def fill(out: Any, points: Points) -> None:
    """Write all of K to `out`, and zeros to its padding."""
    parts, pairs, tile = _tiles(points, points.everything, out.dtype.type)

    def write(pair: tuple[int, int]) -> None:
        down, across = parts[pair[0]], parts[pair[1]]
        out[down, across] = K = tile(*pair)
        if down != across:
            out[across, down] = K.T

    run_all(write, pairs)
    out[:, points.count :] = 0


def product(points: Points, rows: Indices, columns: Indices, weights: Floats, dtype: Any) -> Floats:
    """`products.product` within one set of points. The `columns` are distinct."""
    if len(columns) >= _FEWEST_ROWS and pays(points):
        others, sums = np.zeros(points.count, np.bool_), np.empty(points.count)
        others[rows] = True
        if others[columns].all():
            others[columns] = False
            rest = np.flatnonzero(others)
            sums[rest] = products.product(points, rest, points, columns, weights, dtype)
            sums[columns] = _square_product(points, columns, weights.astype(dtype))
            return sums[rows]
    return products.product(points, rows, points, columns, weights, dtype)


def _square_product(points: Points, rows: Indices, weights: Any) -> Floats:
    parts, pairs, tile = _tiles(points, rows, weights.dtype.type)

    def add(first: int) -> Floats:
        sums = np.zeros(len(rows))
        for pair in pairs[first::_TASKS]:
            checkpoint()
            down, across, K = parts[pair[0]], parts[pair[1]], tile(*pair)
            sums[down] += K @ weights[across]
            if down != across:
                sums[across] += weights[down] @ K
        return sums

    return np.sum(run_all(add, range(min(_TASKS, len(pairs)))), axis=0)


def _tiles(
    points: Points, rows: Indices, dtype: Any
) -> tuple[list[slice], list[tuple[int, int]], Callable[[int, int], Any]]:
    """Parts of the rows; the pairs of them that are needed, the costliest first; a pair's tile."""
    parts = products.even(
        len(rows), _TILE, 3
    )  # three parts make six tiles, for two threads or three
    pairs = [(j + gap, j) for gap in reversed(range(len(parts))) for j in range(len(parts) - gap)]
    if points.suits_panels:
        chosen = [rows[part] for part in parts]
        return (
            parts,
            pairs,
            lambda i, j: products.block(points, chosen[i], points, chosen[j], dtype),
        )
    sides = run_all(lambda part: tiles.side(points, rows[part], points, dtype), parts)
    return parts, pairs, lambda i, j: tiles.tile(sides[i], sides[j])
