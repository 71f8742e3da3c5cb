"""Where the proximal method begins."""

import math

import numpy as np

from qpsvm.backends.newton.proximal import Rounds, part_of
from qpsvm.backends.newton.run import Run
from qpsvm.backends.newton.systems import Features, System

_FIRST_BAND = 4.0  # C/σ in the first round, in the model's unit: nearly every variable is free
_FIRST_SIGMA = 1e4  # times 1/K, at most: with more, the first round is as hard as the problem
_WARM_SIGMA = 1e2  # the same from a given α, whose free set is far less sure than it looks

# The first rounds are the only ones in which most rows matter, and a sample of the rows will do.
_SAMPLE_LEAST, _SAMPLE_PER_FEATURE, _SAMPLE_SHARE = 2000, 60, 1 / 16
_WORTH_SAMPLING = 4  # all rows must be this many times the sample
_SAMPLE_FREE = 0.3  # once a smaller share of the sample is free, it misleads more than it saves
_SAMPLE_ROUNDS = 30  # σ has crossed all of its range by then


def cold_start(run: Run, system: System) -> Rounds:
    """From c = 0 and w = 0, or from the first rounds on a sample if there are many rows."""
    problem, signed = run.problem, run.signed
    widths = signed.upper - signed.lower
    width, unit = float(widths.mean()), problem.model.fixed_unit
    if problem.model.unit_can_vanish:  # about f's size under an α that is spread at random
        unit = run.curvature * float(np.abs(signed.totals).max()) / math.sqrt(system.count)
    sigma = min(width / _FIRST_BAND / unit or math.inf, _FIRST_SIGMA / run.curvature)
    coef, w = np.clip(0.0, signed.lower, signed.upper), system.lift(np.zeros(system.count))
    b = run.level_offsets()

    share = max(_SAMPLE_SHARE, max(_SAMPLE_LEAST, _SAMPLE_PER_FEATURE * len(w)) / system.count)
    if isinstance(system, Features) and share * _WORTH_SAMPLING < 1 and 0 < width < math.inf:
        drawn = np.random.default_rng(0).random(system.count) < share
        chosen = np.flatnonzero(drawn[signed.sample])
        rows, part = part_of(signed, chosen)
        # Each variable drawn stands for k, so that every equality keeps its room.
        room = np.bincount(part.group, widths[chosen], len(b))
        if room.all():
            k = (np.bincount(signed.group, widths) / room)[part.group]
            part = part._replace(
                lower=k * part.lower, upper=k * part.upper, diagonal=part.diagonal / k
            )
            few = Rounds(run, system.take(rows), part, k * coef[chosen], w, b, sigma / share)
            for _ in range(_SAMPLE_ROUNDS):
                few.advance()
                if few.violators < _SAMPLE_FREE * len(rows) or few.close:
                    break
            w, b, sigma = few.w, few.b, few.sigma * share
            r = system.values(w)[signed.sample] + signed.linear + b[signed.group]
            coef = np.clip(signed.lower + widths / 2 - sigma * r, signed.lower, signed.upper)
    return Rounds(run, system, signed, coef, w, b, sigma)


def warm_start(run: Run, system: System) -> Rounds:
    """From the run's best α. σ lets its worst violator move by a typical α."""
    problem, found = run.problem, run.best
    assert found is not None
    coef = problem.d * found.alpha
    size = float(np.median(np.abs(coef[coef != 0]))) if coef.any() else 0.0
    sigma = min(size / (found.violation or found.unit) or math.inf, _WARM_SIGMA / run.curvature)
    w = system.lift(problem.by_sample(coef))
    return Rounds(run, system, run.signed, coef, w, found.offsets, sigma)
