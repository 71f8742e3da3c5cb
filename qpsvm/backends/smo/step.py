"""The two-variable step of SMO, and the loop that repeats it inside a block of variables.

Variables are signed, c = d∘α, and v is minus the gradient. Raising cᵢ and lowering cⱼ by the same
t keeps their equality, and changes the objective by

    −t (vᵢ − vⱼ) + ½ t² (Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ).
"""

from typing import Any, NamedTuple

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.smo.free import newton_step
from qpsvm.compiled import inlined, inner, jit
from qpsvm.kernels.simd import argmax, fma, largest, load, maximum, prefetch, store, tagged, zeros

VECTOR_BYTES = 128  # two AVX-512 registers, or four of AVX2, which hides a maximum's latency
_AHEAD = 24  # vectors: so far ahead of its turn, a part of a row is asked for from memory
_BARRED = 1e30  # added to the score of a variable that has no room; infinity would give NaN
_SAME_ROOM = 1e-15  # two rooms this close, relatively, differ by rounding alone
_NEGATIVE = -1e-5  # a curvature under this share of Kᵢᵢ + Kⱼⱼ is more than rounding
# A pair's neighbours will follow it, so in a long run a step goes up to this much past its minimum.
# Any share under 1 still descends. This one saves a fifth of the steps on hard problems.
_OVERSHOOT, _EXACT_STEPS = 0.6, 64
_LOOK_EVERY = 64  # steps, at least, between two looks at whether a Newton step is due
_ZIGZAG = 3  # steps per free variable, beyond which pairs are taken to zigzag
_LEAP_COST = 0.04  # a Newton step on f variables costs as much as f³ times this in step lanes


class Block(NamedTuple):
    """Some of the variables, with all that SMO needs of them but their kernel values."""

    variables: Indices
    coef: Floats
    v: Floats
    lower: Floats
    upper: Floats
    diagonal: Floats
    group: Indices


@jit
def two_variable_step(
    c_i: float, c_j: float, upper_i: float, lower_j: float, slope: float, curvature: float
) -> tuple[float, float]:
    """The new cᵢ and cⱼ: the parabola's minimum t = slope / curvature, clipped to the box."""
    room_i, room_j = upper_i - c_i, c_j - lower_j
    t = min(slope / curvature, min(room_i, room_j))
    # A variable that reaches its bound is put exactly on it, or it would count as free.
    reach = t + _SAME_ROOM * (abs(c_i) + abs(c_j))
    return upper_i if reach >= room_i else c_i + t, lower_j if reach >= room_j else c_j - t


@inlined
def _stream(K: Any, i: int, at: int, zero: Any) -> Any:
    """A vector of row i. A large K outgrows the caches, and the CPU is slow to follow a row."""
    first, lanes = i * K.shape[1], len(zero)
    ahead = first + min(at + _AHEAD * lanes, K.shape[1] - lanes)
    prefetch(K, ahead)
    prefetch(K, ahead + lanes // 2)
    return load(K, first + at, zero)


@jit
def optimise(
    K: Any, block: Block, groups: int, target: float, max_steps: int
) -> tuple[int, int, int, bool]:
    """Take steps in `block.coef` until the block's violation is at most `target`.

    i is the variable that most wants to rise. Its partner j is the one with which the unclipped
    step gains most, (vᵢ − vⱼ)² / curvature (Fan, Chen and Lin 2005). K's rows are padded to whole
    vectors, and it has the block's diagonal added meanwhile. Returns the number of steps, the last
    i and j, and whether a negative curvature was met.
    """
    _, coef, v_start, lower, upper, diagonal, group = block
    size, width = len(coef), K.shape[1]
    zero = zeros(K, VECTOR_BYTES)
    lanes = len(zero)
    rounding = 1e-7 if K.itemsize == 4 else 1e-16

    # Rows of `state`: v, diag(K), and for each group who is barred from rising and from falling.
    memory = np.empty((3 + 2 * groups) * width, K.dtype)
    state = memory[(-np.int64(memory.ctypes.data)) % 64 // K.itemsize :]
    for k in range((2 + 2 * groups) * width):
        state[k] = 0.0 if k < 2 * width else _BARRED
    level = np.zeros(2 * groups)  # v is held less a level near b, where float32 has most digits
    for k in range(size):
        level[group[k]] = v_start[k]
    plain = np.empty(size, K.dtype)
    for k in range(size):
        plain[k] = K[k, k]
        K[k, k] += diagonal[k]
        state[k], state[width + k] = v_start[k] - level[group[k]], K[k, k]
        bars = (2 + 2 * group[k]) * width + k
        state[bars] = 0.0 if coef[k] < upper[k] else _BARRED
        state[bars + width] = 0.0 if coef[k] > lower[k] else _BARRED

    steps = settled = g = last_i = last_j = 0
    moved_i = moved_j = 0.0
    indefinite = False
    next_look, last_leap = _LOOK_EVERY, 0
    while settled < groups and steps < max_steps:
        no_rise, no_fall = (2 + 2 * g) * width, (3 + 2 * g) * width

        # The last step's change of v, and the search for i, in one pass.
        # `best` starts with a position, since it may stay as it is if v has overflowed to NaN.
        best, near_b = tagged(zero - _BARRED, np.int64(0)), zero + level[groups + g]
        for at in range(0, width, lanes):
            v = fma(load(K, last_i * width + at, zero), -moved_i, load(state, at, zero))
            v = fma(_stream(K, last_j, at, zero), -moved_j, v)
            store(state, at, v)
            best = maximum(best, tagged(v - near_b - load(state, no_rise + at, zero), at))
        moved_i = moved_j = 0.0
        i = argmax(best)

        if steps >= next_look:
            wait = _leap(K, block, state, groups, rounding, steps - last_leap)
            next_look, last_leap = steps + (wait or _LOOK_EVERY), last_leap if wait else steps
            settled = 0
            continue

        # The search for j. A curvature that is zero or negative sends the step to a bound.
        v_i, K_ii = zero + state[i], state[width + i]
        least = rounding * abs(K_ii) + 1e-24
        best = zero
        for at in range(0, width, lanes):
            slopes = maximum(v_i - load(state, at, zero) - load(state, no_fall + at, zero), zero)
            curvatures = fma(_stream(K, i, at, zero), -2.0, load(state, width + at, zero))
            gains = slopes * slopes / maximum(curvatures + K_ii, least)
            best = maximum(best, tagged(gains, at))
        j = argmax(best)

        slope = state[i] - state[j]
        widest = zero + slope
        if slope <= target:  # another partner's may still be over it
            for at in range(0, width, lanes):
                slopes = v_i - load(state, at, zero) - load(state, no_fall + at, zero)
                widest = maximum(widest, slopes)
        if state[no_rise + i] or state[no_fall + j] or slope <= 0 or largest(widest) <= target:
            settled += 1
        else:
            K_jj = np.float64(state[width + j])
            curvature = K_ii + K_jj - 2.0 * K[i, j]
            apart = curvature / (abs(K_ii) + abs(K_jj) + least)  # 0 for twins, 1 if orthogonal
            indefinite |= apart < _NEGATIVE
            reach = 1.0 + _OVERSHOOT * (steps >= _EXACT_STEPS) * min(max(1.0 - apart, 0.0), 1.0)
            c_i, c_j = two_variable_step(
                coef[i], coef[j], upper[i], lower[j], reach * slope, max(curvature, least)
            )
            moved_i, moved_j = c_i - coef[i], c_j - coef[j]
            coef[i], coef[j] = c_i, c_j
            state[no_rise + i], state[no_fall + i] = 0.0 if c_i < upper[i] else _BARRED, 0.0
            state[no_rise + j], state[no_fall + j] = 0.0, 0.0 if c_j > lower[j] else _BARRED
            level[groups + g] = state[i]
            steps, settled, last_i, last_j = steps + 1, 0, i, j
            if (moved_i == 0 or moved_j == 0) and c_i < upper[i] and c_j > lower[j]:
                break  # the step is too small for float64
        g = g + 1 if g + 1 < groups else 0
    for k in range(size):
        K[k, k] = plain[k]
    return steps, last_i, last_j, indefinite


@inner
def _leap(K: Any, block: Block, state: Any, groups: int, rounding: float, steps: int) -> int:
    """Take a Newton step if `steps` pairs have cost as much. Else return how many more would."""
    _, coef, _, lower, upper, _, group = block
    size, width = len(coef), K.shape[1]
    free, before, count = np.empty(size, np.intp), np.empty(size), 0
    for k in range(size):
        free[count], before[count] = k, coef[k]
        count += lower[k] < coef[k] < upper[k]
    due = int(_ZIGZAG * count + (_LEAP_COST * count + 4) * count**2 / width)
    if steps < due:
        return max(_LOOK_EVERY, (due - steps) // 2)
    newton_step(K, state, block, free[:count], groups, rounding)
    change = np.zeros(size)  # of v, summed in float64 since large terms cancel
    for a in range(count):
        i = free[a]
        row, moved = K[i], coef[i] - before[a]
        for k in range(size):
            change[k] -= moved * row[k]
        bars = (2 + 2 * group[i]) * width + i
        state[bars] = 0.0 if coef[i] < upper[i] else _BARRED
        state[bars + width] = 0.0 if coef[i] > lower[i] else _BARRED
    for k in range(size):
        state[k] += change[k]
    return 0
