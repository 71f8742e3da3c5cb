"""Which variables make up the next block, and which can be set aside."""

import math
from typing import Any, NamedTuple

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.smo.step import Block
from qpsvm.compiled import brief_jit, inner, jit
from qpsvm.problem import Signed

NOBODY = np.empty(0, np.intp)
_NO_WISH = np.array([-math.inf, 0.0])  # added to a wish, by whether there is room for it


class Sample(NamedTuple):
    """Of the active variables, every `stride`-th from the `first`."""

    first: int
    stride: int


EVERYONE = Sample(0, 1)


@inner
def _offer(scores: Floats, holders: Indices, root: int, depth: int, score: float, i: int) -> float:
    """Replace the least score of the heap that starts at `root`. Returns the new least."""
    at = root
    for _ in range(depth):
        child = 2 * at - root + 1
        if child + 1 < root + depth:
            child += scores[child + 1] < scores[child]
        if child >= root + depth or scores[child] >= score:
            break
        scores[at], holders[at] = scores[child], holders[child]
        at = child
    scores[at], holders[at] = score, i
    return scores[root]


def select(*arguments: Any) -> tuple[Block, Floats, int]:
    """`_select`, with its block named, which compiled code must not do."""
    vectors, extremes, free = _select(*arguments)
    return Block(*vectors), extremes, free


@jit
def _select(
    signed: Signed,
    coef: Floats,
    values: Floats,
    active: Indices,
    near: Indices,
    last: Indices,
    size: int,
    among: Sample,
) -> Any:
    """A block of at most `size` active variables; m(α) and M(α) of each group; how many are free.

    It starts with `near`, if there are any. Else up to half are the free ones of the `last` block,
    since they will move again. The rest are those that violate most, at either end of each group:
    the very worst, and the others from `among`.
    """
    sample, group, linear, lower, upper, diagonal, totals = signed
    taken = np.zeros(len(coef), np.bool_)
    variables = np.empty(size, np.intp)
    count = 0
    for i in near:
        variables[count], taken[i] = i, True
        count += 1
    if len(active) <= size:
        for i in active:
            if not taken[i]:
                variables[count], taken[i] = i, True
                count += 1
    elif not count:
        for k in range(len(last) - 1, -1, -1):  # the newest first
            i = last[k]
            if count < size // 2 and lower[i] < coef[i] < upper[i]:
                variables[count], taken[i] = i, True
                count += 1
        for k in range(count // 2):
            variables[k], variables[count - 1 - k] = variables[count - 1 - k], variables[k]

    # A variable's wish to rise is v, and to fall −v. This pass has no branch to mispredict.
    wishes = np.empty(2 * len(active))
    free = 0
    for k in range(len(active)):
        i = np.uint64(active[k])
        v = -(values[np.uint64(sample[i])] + linear[i] + diagonal[i] * coef[i])
        can_rise, can_fall = coef[i] < upper[i], coef[i] > lower[i]
        wishes[np.uint64(2 * k)] = v + _NO_WISH[np.uint64(can_rise)]
        wishes[np.uint64(2 * k + 1)] = -v + _NO_WISH[np.uint64(can_fall)]
        free += can_rise & can_fall

    ends = 2 * len(totals)  # end 2g holds group g's greatest wishes to rise, and 2g + 1 to fall
    depth = max(1, (size - count) // ends)
    scores, holders = np.empty(ends * depth), np.empty(ends * depth, np.intp)
    extremes = np.empty(ends)
    for k in range(ends * depth):
        scores[k] = extremes[k // depth] = -math.inf
    for end in range(ends):
        root, least, worst = end * depth, -math.inf, -1
        for k in range(len(active)):
            wish = wishes[np.uint64(2 * k + end % 2)]
            if wish > least and group[active[k]] == end // 2:
                sampled = among.stride == 1 or k % among.stride == among.first
                if wish > extremes[end]:
                    extremes[end], worst = wish, -1 if sampled else active[k]
                if sampled and not taken[active[k]]:
                    least = _offer(scores, holders, root, depth, wish, active[k])
        if worst >= 0 and not taken[worst]:
            _offer(scores, holders, root, depth, extremes[end], worst)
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
    block = variables[:count], numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], groups
    return block, extremes, free


def violation_of(extremes: Floats) -> float:
    """The greatest m(α) − M(α) of any group, from the extremes that `select` gives."""
    return max(0.0, float((extremes[::2] + extremes[1::2]).max()))


def middles(extremes: Floats) -> Floats:
    """Halfway between each group's m(α) and M(α), a rough multiplier; NaN if it lacks either."""
    known = np.where(np.isinf(extremes), np.nan, extremes)
    return (known[::2] - known[1::2]) / 2


@brief_jit
def distances(
    signed: Signed, coef: Floats, values: Floats, active: Indices, offsets: Floats
) -> Floats:
    """How far each active variable is from wanting to move: at most zero if it does, or is free."""
    sample, group, linear, lower, upper, _, _ = signed
    distance = np.empty(len(active))
    for k in range(len(active)):
        i = np.uint64(active[k])
        pull = -(values[sample[i]] + linear[i] + signed.diagonal[i] * coef[i]) - offsets[group[i]]
        distance[k] = pull if coef[i] >= upper[i] else -pull if coef[i] <= lower[i] else 0.0
    return distance
