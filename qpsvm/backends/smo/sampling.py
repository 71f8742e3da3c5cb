"""Blocks for a problem whose worst violators are much alike.

Early on, they are the rows deepest on the wrong side. A few steps among them satisfy the rest for
the moment, so most of the block lies idle. The worst of a sample are more varied, and more of them
move.
"""

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.smo.gradient import Gradient
from qpsvm.backends.smo.selection import EVERYONE, Sample, middles, violation_of
from qpsvm.backends.smo.step import Block

_IDLE = 0.1  # a variable lay idle if it stayed, though it was off by this share of the violation
_MANY, _FEW = 0.25, 0.1  # idle shares of a block, at which the sample is halved or doubled
_BLOCKS = 2  # a sample has enough variables for so many blocks


def next_sample(last: Sample, gradient: Gradient, solved: Block, extremes: Floats) -> Sample:
    """The sample to follow a block that is solved, but has not yet moved the gradient."""
    thinnest = gradient.n_active // (_BLOCKS * len(solved.variables))
    if thinnest <= 1 or len(gradient.near):  # a neighbourhood has mild violators too
        return EVERYONE
    idle = _idle_share(solved, gradient.coef[solved.variables], extremes)
    stride = 2 * last.stride if idle > _MANY else last.stride // 2 if idle < _FEW else last.stride
    stride = min(max(stride, 1), thinnest)
    return Sample((last.first + 1) % stride, stride)


def _idle_share(solved: Block, before: Floats, extremes: Floats) -> float:
    """It counts pairs. If one end has few violators, as a rare class has, it must keep them all."""
    pull = (solved.v - middles(extremes)[solved.group]) * (solved.coef == before)
    least = _IDLE * violation_of(extremes)
    rising = np.count_nonzero((pull > least) & (before < solved.upper))
    falling = np.count_nonzero((pull < -least) & (before > solved.lower))
    return 2 * min(rising, falling) / len(before)
