"""Which variables make up the next block, and which can be set aside."""

import math
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.smo.step import Block
from qpsvm.compiled import jit
from qpsvm.problem import Signed


@jit
def _offer(scores: Floats, holders: Indices, root: int, depth: int, score: float, i: int) -> None:
    """Replace the least score of the heap that starts at `root`."""
    at = root
    for _ in range(depth):
        child = 2 * at - root + 1
        if child + 1 < root + depth:
            child += np.intp(scores[child + 1] < scores[child])
        if child >= root + depth or scores[child] >= score:
            break
        scores[at], holders[at] = scores[child], holders[child]
        at = child
    scores[at], holders[at] = score, i


@jit
def select(
    signed: Signed, coef: Floats, values: Floats, active: Indices, last: Indices, size: int
) -> Any:
    """A block of at most `size` active variables; m(α) and M(α) of each group; how many are free.

    Up to half are the free ones of the `last` block, since they will move again. The rest are
    those that violate most, at either end of each group.
    """
    sample, group, linear, lower, upper, diagonal, totals = signed
    taken = np.zeros(len(coef), np.bool_)
    variables = np.empty(size, np.intp)
    count = 0
    if len(active) <= size:
        for i in active:
            variables[count], taken[i] = i, True
            count += 1
    else:
        for k in range(len(last) - 1, -1, -1):  # the newest first
            i = last[k]
            if count < size // 2 and lower[i] < coef[i] < upper[i]:
                variables[count], taken[i] = i, True
                count += 1
        for k in range(count // 2):
            variables[k], variables[count - 1 - k] = variables[count - 1 - k], variables[k]

    ends = 2 * len(totals)  # end 2g wants to rise and is scored by v; end 2g + 1 by −v
    depth = max(1, (size - count) // ends)
    scores, holders = np.empty(ends * depth), np.empty(ends * depth, np.intp)
    extremes = np.empty(ends)
    for k in range(ends * depth):
        scores[k] = extremes[k // depth] = -math.inf
    free = 0
    for k in range(len(active)):
        i = np.uint64(active[k])
        v = -(values[np.uint64(sample[i])] + linear[i] + diagonal[i] * coef[i])
        can_rise, can_fall = coef[i] < upper[i], coef[i] > lower[i]
        free += can_rise & can_fall
        for side in range(2):
            end, score = 2 * group[i] + side, -v if side else v
            root = np.uint64(end * depth)
            if (can_fall if side else can_rise) & (score > scores[root]):
                extremes[end] = max(extremes[end], score)
                if not taken[i]:
                    _offer(scores, holders, end * depth, depth, score, active[k])
    for k in range(ends * depth):
        if scores[k] > -math.inf and not taken[holders[k]] and count < size:
            variables[count], taken[holders[k]] = holders[k], True
            count += 1

    numbers, groups = np.empty((5, count)), np.empty(count, np.intp)
    for k in range(count):
        i = variables[k]
        numbers[0, k], groups[k] = coef[i], group[i]
        numbers[1, k] = -(values[sample[i]] + linear[i] + diagonal[i] * coef[i])
        numbers[2, k], numbers[3, k], numbers[4, k] = lower[i], upper[i], diagonal[i]
    block = Block(
        variables[:count], numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], groups
    )
    return block, extremes, free
