"""A Newton step on a block's free variables, which pairs would approach only by zigzags."""

import math
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.compiled import inner
from qpsvm.kernels.simd import fma, load, store, zeros

_TURNS, _TURNS_EACH = 32, 0.1  # so many turns cost about as much as the factor did
_LANES = 32  # columns of the factor that are held in registers at a time
_STRIP_BYTES = 8 * _LANES


@inner
def newton_step(K: Any, v: Any, block: Any, free: Indices, groups: int, rounding: float) -> None:
    """Minimise over the `free` variables of the block, and leave each that meets a bound on it.

    In each group, the variable deepest in its box is the anchor: it moves against all the others,
    which keeps the equality. `v` is minus the gradient, and is not updated.
    """
    _, coef, _, lower, upper, _, group = block
    anchors, depths, scale = np.empty(groups, np.intp), np.zeros(groups), 0.0
    for i in free:
        depth = min(coef[i] - lower[i], upper[i] - coef[i])
        if depth > depths[group[i]]:
            anchors[group[i]], depths[group[i]] = i, depth
        scale = max(scale, abs(K[i, i]))
    size = len(free)
    width = (size + _LANES - 1) // _LANES * _LANES + 8  # an odd number of cache lines
    H, pull = np.zeros((size, width)), np.empty(size)
    for a in range(size):
        i, anchor_i = free[a], anchors[group[free[a]]]
        pull[a] = np.float64(v[i]) - v[anchor_i]
        for b in range(a, size):
            j, anchor_j = free[b], anchors[group[free[b]]]
            H[a, b] = (
                (np.float64(K[i, j]) - K[i, anchor_j]) - K[anchor_i, j] + K[anchor_i, anchor_j]
            )
    # Curvatures under K's own rounding mean nothing, so the step is damped by that much.
    _descend(
        H, pull, 4 * rounding * scale * math.sqrt(size), coef, lower, upper, group, free, anchors
    )


@inner
def _descend(
    U: Floats,
    pull: Floats,
    damping: float,
    coef: Floats,
    lower: Floats,
    upper: Floats,
    group: Indices,
    free: Indices,
    anchors: Indices,
) -> None:
    """Go along the Newton direction; at each bound, drop that variable and turn.

    U holds the Hessian's upper triangle, and becomes its Cholesky factor. A zero on its diagonal
    marks a variable that takes no part.
    """
    size = len(free)
    width, zero, scales = U.shape[1], zeros(U, _STRIP_BYTES), np.empty(size)
    for first in range(0, size, _LANES):  # a strip of columns at a time, which stays in cache
        for a in range(min(size, first + _LANES)):
            strip = load(U, a * width + first, zero)
            for b in range(a):
                strip = fma(load(U, b * width + first, zero), -U[b, a], strip)
            if a >= first:
                store(U, a * width + first, strip)
                U[a, a] += damping
                usable = U[a, a] > damping / 2 and free[a] != anchors[group[free[a]]]
                strip, scales[a] = (
                    load(U, a * width + first, zero),
                    U[a, a] ** -0.5 if usable else 0.0,
                )
            store(U, a * width + first, strip * scales[a])

    move = np.empty(size)
    for _ in range(int(_TURNS + size * _TURNS_EACH)):
        _solve(U, pull, move)
        against = np.zeros(len(anchors))
        for a in range(size):
            against[group[free[a]]] -= move[a]
        t, hit = 1.0, -1
        for a in range(size):
            i = free[a]
            if i == anchors[group[i]]:
                move[a] = against[group[i]]
            room = (upper[i] if move[a] > 0 else lower[i]) - coef[i]
            if abs(room) < t * abs(move[a]):
                t, hit = room / move[a], a
        for a in range(size):
            i = free[a]
            coef[i] = min(max(coef[i] + t * move[a], lower[i]), upper[i])
            pull[a] *= 1 - t
        if hit < 0:
            return
        i = free[hit]
        coef[i] = upper[i] if move[hit] > 0 else lower[i]
        if i == anchors[group[i]]:
            return
        _drop(U, hit)


@inner
def _solve(U: Floats, b: Floats, x: Floats) -> None:
    """x = (UᵀU)⁻¹ b."""
    size = len(b)
    for a in range(size):
        x[a] = b[a]
    for a in range(size):
        x[a] = x[a] / U[a, a] if U[a, a] else 0.0
        row, later, factor = U[a, a + 1 : size], x[a + 1 :], x[a]
        for k in range(len(row)):
            later[k] -= factor * row[k]
    for a in range(size - 1, -1, -1):
        row, later = U[a, a + 1 : size], x[a + 1 :]
        even = odd = 0.0  # two sums, since each addition waits for the one before it
        for k in range(len(row) // 2):
            even += row[2 * k] * later[2 * k]
            odd += row[2 * k + 1] * later[2 * k + 1]
        if len(row) % 2:
            even += row[len(row) - 1] * later[len(row) - 1]
        x[a] = (x[a] - even - odd) / U[a, a] if U[a, a] else 0.0


@inner
def _drop(U: Floats, dropped: int) -> None:
    """Take a variable out of the factor, by rotating its row into those below."""
    U[dropped, dropped] = 0.0
    for a in range(dropped + 1, len(U)):
        row, extra = U[a, a:], U[dropped, a:]
        length = math.sqrt(row[0] ** 2 + extra[0] ** 2)
        if row[0]:
            cos, sin = row[0] / length, extra[0] / length
            for k in range(len(row)):
                row[k], extra[k] = cos * row[k] + sin * extra[k], cos * extra[k] - sin * row[k]
        extra[0] = 0.0
