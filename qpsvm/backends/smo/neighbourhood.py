"""Blocks for a problem whose free variables are too many for one.

A block that parts two strongly coupled variables is largely undone by the next. Under the RBF
kernel such variables are neighbours, so the block is gathered around a few seeds: violators that
the last block met without their neighbours.
"""

from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.smo.selection import middles
from qpsvm.backends.smo.step import Block
from qpsvm.compiled import brief_jit
from qpsvm.kernels import RBF, Kernel, products
from qpsvm.kernels.points import Points
from qpsvm.problem import DualProblem, Signed

_CROWDED = 1.25  # free variables, as a multiple of a block
_COUPLED = 6  # steps per free variable; variables that barely pull on each other need fewer
_NEIGHBOURS = 0.92  # their share of a block; the rest are the worst violators, wherever they are
# Each seed counts this much less than the one before. A wide kernel then gives one neighbourhood,
# and a narrow kernel many.
_SEEDS, _FADE = 64, 0.8
_ENOUGH = 0.2  # of the usual company; under a wide kernel every variable has that much
_DAMPING, _MOST_DAMPING = 0.3, 6.0  # found by measurement, on tables of 3 to 123 features
_SAMPLED = 32  # neighbours, from which the usual company is taken


def is_crowded(kernel: Kernel, free: int, steps: int, size: int) -> bool:
    """Whether blocks of this size should be neighbourhoods."""
    return free > _CROWDED * size and steps > _COUPLED * free and isinstance(kernel, RBF)


def seeds_in(block: Block, extremes: Floats, near: int) -> Indices:
    """The block's worst violators after its `near` neighbours, the worst first."""
    wishes = np.abs(block.v[near:] - middles(extremes)[block.group[near:]])
    return block.variables[near + np.argsort(-wishes)[:_SEEDS]]


def damped(block: Block, K: Any, near: int) -> Block:
    """The block, with a price on moving the violators that are in it without their neighbours.

    A full step would upset those neighbours, and be undone when they have their turn. The price
    is added curvature, so the block still descends. It goes with the company that a variable
    lacks: the sum of its kernel values with the `near`, against what is usual among them.
    """
    ones = np.ones(near, K.dtype)
    usual = float((K[: near : 1 + near // _SAMPLED, :near] @ ones).mean()) - 1  # less K(x, x)
    lacking = _ENOUGH * usual - K[near:, :near] @ ones
    diagonal = block.diagonal.copy()
    diagonal[near:] += np.clip(_DAMPING * lacking, 0, _MOST_DAMPING)
    return block._replace(diagonal=diagonal)


def neighbours(
    problem: DualProblem,
    coef: Floats,
    values: Floats,
    active: Indices,
    seeds: tuple[Points, Indices],
    size: int,
    dtype: Any,
) -> Indices:
    """Most of a block of `size`: of the variables that may move, the closest to the seeds first."""
    near = _movers(problem.signed, coef, values, active)
    weights = _FADE ** np.arange(len(seeds[1]))
    closeness = products.product(problem.points, problem.sample[near], *seeds, weights, dtype)
    return near[np.argsort(-closeness)[: int(_NEIGHBOURS * size)]]


@brief_jit
def _movers(signed: Signed, coef: Floats, values: Floats, active: Indices) -> Indices:
    """The active variables that are free, or want to be. The free ones give the multipliers."""
    sample, group, linear, lower, upper, diagonal, totals = signed
    v, sums, counts = np.empty(len(active)), np.zeros(len(totals)), np.zeros(len(totals))
    for k in range(len(active)):
        i = np.uint64(active[k])
        v[k] = -(values[np.uint64(sample[i])] + linear[i] + diagonal[i] * coef[i])
        free = (coef[i] > lower[i]) & (coef[i] < upper[i])
        sums[group[i]] += v[k] * free
        counts[group[i]] += free
    found, count = np.empty(len(active) + 1, np.intp), 0
    for k in range(len(active)):
        i = found[count] = active[k]
        rises = v[k] * counts[group[i]] >= sums[group[i]]
        can_rise, can_fall = coef[i] < upper[i], coef[i] > lower[i]
        count += (can_rise & rises) | (can_fall & ~rises) | (can_rise & can_fall)
    return found[:count]
