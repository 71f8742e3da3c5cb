"""Probabilities: Platt's sigmoid for each pair of classes, and the coupling of the pairs."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import expit

from qpsvm.arrays import Floats, Indices
from qpsvm.compiled import jit
from qpsvm.errors import InputError, NoMarginError
from qpsvm.result import Result

_FOLDS = 5
# These three are LIBSVM's, so that its model files give the probabilities that it gives.
_LEAST = 1e-7  # no pair is surer than this, which keeps the coupling regular
_COUPLING_TOL = 0.005  # over the number of classes
_COUPLING_SWEEPS = 100  # or the number of classes, if that is more


def held_out_values(
    refit: Callable[[Floats], Floats], result: Result, weights: Floats, seed: int
) -> Floats:
    """f at each row, from a fit that has not seen it. `refit` gives f for other weights."""
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    dealt = shuffled[np.argsort(result.problem.d[shuffled], kind="stable")]  # keeps class shares
    values = result.training_values.copy()
    for fold in range(min(_FOLDS, len(dealt))):
        held, kept = dealt[fold::_FOLDS], weights.copy()
        kept[held] = 0
        # What is left may lack a class, or not allow this ν. The whole fit's values then stand in.
        with suppress(InputError, NoMarginError):
            values[held] = refit(kept)[held]
    return values


def fit_sigmoid(f: Floats, positive: Any, weights: Floats) -> tuple[float, float]:
    """The likeliest A and B of P(positive) = 1 / (1 + exp(A f + B)), with Platt's soft targets."""
    from scipy.optimize import minimize

    plus, minus = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (plus + 1) / (plus + 2), 1 / (minus + 2))
    shares, size = weights / weights.sum(), np.abs(f[weights > 0]).max() or 1.0
    inputs = np.stack([f / size, np.ones(len(f))])

    def loss(parameters: Floats) -> tuple[float, Floats]:
        z = parameters @ inputs
        value = shares @ (np.logaddexp(0, z) - (1 - targets) * z)
        return value, inputs @ (shares * (targets - expit(-z)))

    prior = np.log((minus + 1) / (plus + 1))
    A, B = minimize(loss, [0.0, prior], jac=True, method="BFGS", options={"gtol": 1e-8}).x
    return float(A / size), float(B)


def probabilities(f: Floats, sigmoids: Floats, order: Indices) -> Floats:
    """A column per class, from a column per pair."""
    favoured = np.clip(expit(-(sigmoids[:, 0] * f + sigmoids[:, 1])), _LEAST, 1 - _LEAST)
    if len(order) == 2:
        return np.hstack([1 - favoured, favoured])
    return _couple(np.ascontiguousarray(favoured), order)


@jit
def _couple(lesser_wins: Floats, order: Indices) -> Floats:
    """Wu, Lin and Weng's second method, with rᵢⱼ the probability of i against j:

    minimise Σᵢⱼ (rⱼᵢpᵢ − rᵢⱼpⱼ)² = 2pᵀQp subject to Σp = 1, one class at a time, in `order`.
    """
    k = len(order)
    out = np.full((len(lesser_wins), k), 1 / k)
    Q, Qp = np.zeros((k, k)), np.zeros(k)
    for row in range(len(out)):
        p, pair = out[row], 0
        for i in range(k):
            Q[i, i] = 0.0
        for i in range(k):
            for j in range(i + 1, k):
                r = lesser_wins[row, pair]
                Q[i, i] += (1 - r) ** 2
                Q[j, j] += r**2
                Q[i, j] = Q[j, i] = -r * (1 - r)
                pair += 1
        for _ in range(max(_COUPLING_SWEEPS, k)):
            pQp = error = 0.0
            for i in range(k):
                Qp[i] = 0.0
                for j in range(k):
                    Qp[i] += Q[i, j] * p[j]
                pQp += p[i] * Qp[i]
            for i in range(k):  # at the optimum every entry of Qp is pᵀQp
                error = max(error, abs(Qp[i] - pQp))
            if error < _COUPLING_TOL / k:
                break
            for i in order:
                step = (pQp - Qp[i]) / Q[i, i]
                p[i] += step
                pQp = (pQp + step * (2 * Qp[i] + step * Q[i, i])) / (1 + step) ** 2
                for j in range(k):
                    Qp[j] = (Qp[j] + step * Q[i, j]) / (1 + step)
                    p[j] /= 1 + step
    return out
