"""Why a problem is hard, and what to do about it.

The checks look at a sample of the rows, or make one pass over X, so they are cheap on any data.
"""

import math
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Floats, Indices, dense, squared_norms
from qpsvm.cluster.rows import RemoteRows
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear, Precomputed, products
from qpsvm.kernels.definitions import DotKernel, centre_of, translate
from qpsvm.problem import DualProblem

_SAMPLE = 256  # rows whose block of K is examined: its eigenvalues take milliseconds
_FETCHED = 10_000  # rows of a Dask array, which stand in for all
_PROBES = 32  # rows that are held against all others, since a sample lacks their neighbours
_UNEQUAL = 100.0  # a ratio of ranges at which the narrower feature has 1e-4 of the say in K
_HUGE_VALUES = 1e12  # rounding then moves K by 1e-4, which is about the default tolerance
_HUGE_C = 1e4  # C × the spread of K, from which SMO and first-order solvers are seen to crawl
_HUGE_RIDGE_C = 1e10  # the same for LS-SVM, a linear system, whose condition number it bounds
_ALONE = 0.01  # K is nearly the identity when the rest of a row sums to this share of Kᵢᵢ
_FLAT = 1e-3  # K is nearly constant when it varies by this share of its size
_NEGATIVE = 1e-6  # of the largest eigenvalue: more than the rounding of a float32 matrix explains
_MANY_CLASHES = 0.01  # a smaller share of contradictory rows matters only if C is huge

_STANDARDISE = "Scale the features, for instance with scikit-learn's StandardScaler."


class Finding(NamedTuple):
    """One reason why a problem is hard."""

    kind: str  # scale, huge-values, identity, constant, huge-C, indefinite or duplicates
    cause: str
    cure: str

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}"


class Diagnosis(tuple[Finding, ...]):
    """The findings, with root causes first. It is empty, and false, if there are none."""

    def __repr__(self) -> str:
        items = (textwrap.fill(f"- {each}", 80, subsequent_indent="  ") for each in self)
        return "\n".join(items) or "Nothing suggests that this problem is hard."


def diagnose(problem: DualProblem) -> Diagnosis:
    """Look for the usual reasons why solvers are slow or inaccurate, each with its cure."""
    if not isinstance(problem, DualProblem):
        raise InputError(
            f"diagnose takes a problem, such as svc_problem(X, y), not {type(problem).__name__}."
        )
    if isinstance(problem.X, RemoteRows):
        problem = problem.head(_FETCHED)
    rows = _sample(problem, _SAMPLE)
    K = products.block(problem.points, rows, problem.points, rows)
    with np.errstate(over="ignore", invalid="ignore"):  # the data may be at the edge of float64
        spread = float(K.diagonal().mean() - K.mean())  # the variance in the kernel's space
        huge_C = list(_huge_C(problem, spread))
        return Diagnosis(
            [
                *_unequal_scales(problem),
                *_huge_values(problem),
                *_degenerate(problem, rows, K, spread),
                *huge_C,
                *_indefinite(problem, K),
                *_contradictions(problem, bool(huge_C)),
            ]
        )


def likely_cause(problem: DualProblem) -> str:
    """The sentences that end the message of a failed solve."""
    return " ".join(map(str, diagnose(problem)[:2])) or (
        "Neither the features' scale, C nor the kernel explains it: try a larger tol, or another "
        "backend."
    )


def _sample(problem: DualProblem, size: int) -> Indices:
    n = problem.n_samples
    return np.sort(np.random.default_rng(0).choice(n, min(n, size), replace=False))


def _unequal_scales(problem: DualProblem) -> Iterator[Finding]:
    if not isinstance(problem.kernel, DotKernel):
        return
    # Ranges, since a rare 0/1 feature has a tiny deviation and does no harm.
    ranges = np.ravel(dense(problem.X.max(axis=0) - problem.X.min(axis=0)))
    order = np.flatnonzero(ranges)
    if not len(order):
        return
    order = order[np.argsort(ranges[order])]
    narrow, wide = order[(len(order) - 1) // 4], order[-1]  # a few idle columns do not count
    if ranges[wide] >= _UNEQUAL * ranges[narrow]:
        yield Finding(
            "scale",
            f"The features have unequal scales: column {wide} spans {ranges[wide]:.3g} and column "
            f"{narrow} only {ranges[narrow]:.3g}, so the widest decide K and P is ill-conditioned.",
            _STANDARDISE,
        )


def _huge_values(problem: DualProblem) -> Iterator[Finding]:
    if (scale := problem.points.scale) >= _HUGE_VALUES:
        yield Finding(
            "huge-values",
            f"The kernel's values reach {scale:.2g}, a scale at which the rounding of float64 can "
            "hide the margin.",
            _STANDARDISE,
        )


def _degenerate(problem: DualProblem, rows: Indices, K: Floats, spread: float) -> Iterator[Finding]:
    """K is nearly constant, or nearly the identity."""
    kernel, points = problem.kernel, problem.points
    if isinstance(kernel, Linear) or len(rows) < 2:
        return
    if abs(spread) <= _FLAT * np.abs(K).mean():
        yield Finding(
            "constant",
            f"K is nearly constant, at {K.mean():.3g}: to {kernel} all rows look alike, and P is "
            "close to singular.",
            _better_gamma(problem, rows, "Raise", "Centre and scale the features, and check γ."),
        )
    elif (isinstance(kernel, RBF) or not isinstance(kernel, DotKernel)) and K.min() >= 0:
        probes, everyone = _sample(problem, _PROBES), np.arange(problem.n_samples)
        sums = products.product(
            points, probes, points, everyone, np.ones(len(everyone)), np.float64
        )
        if np.mean(sums < (1 + _ALONE) * points.diagonal[probes]) > 0.5:
            yield Finding(
                "identity",
                f"K is nearly the identity: to {kernel} no row looks like any other, so almost "
                "all become support vectors and the model only memorises them.",
                _better_gamma(problem, rows, "Lower", "Use a wider kernel."),
            )


def _better_gamma(problem: DualProblem, rows: Indices, direction: str, otherwise: str) -> str:
    if not isinstance(problem.kernel, RBF):
        return otherwise
    X = problem.X[rows]
    variance = float(squared_norms(translate(X, centre_of(X))).mean())
    return f"{direction} γ to about {1 / variance:.1g}." if variance else "Check the features."


def _huge_C(problem: DualProblem, spread: float) -> Iterator[Finding]:
    if not math.isfinite(problem.model.parameters.get("C", math.inf)):
        return
    if problem.diagonal.any():
        weight, limit = 1 / problem.diagonal[problem.diagonal > 0].min(), _HUGE_RIDGE_C
    else:
        weight, limit = problem.ub.max() / problem.model.fixed_unit, _HUGE_C
    if (excess := float(weight * spread / limit)) > 1:
        C = problem.model.parameters["C"]
        yield Finding(
            "huge-C",
            f"C = {C:g} is huge for kernel values that vary by {spread:.2g}: the problem is close "
            "to having no regularisation, where solvers need many steps and many digits.",
            f"Lower C to {C / excess:.1g} or less"
            + (", or scale the features." if spread > 100 else "."),
        )


def _indefinite(problem: DualProblem, K: Floats) -> Iterator[Finding]:
    if problem.kernel.always_convex or not np.isfinite(K).all():
        return
    least, greatest = np.linalg.eigvalsh(K)[[0, -1]]
    if least < -_NEGATIVE * abs(greatest):
        source = "The kernel matrix" if isinstance(problem.kernel, Precomputed) else problem.kernel
        yield Finding(
            "indefinite",
            f"{source} is indefinite on this data: {len(K):,} rows give K the eigenvalue "
            f"{least:.2g}, so the problem is not convex.",
            'The "smo" backend finds a stationary point; for an optimum, use a kernel such as RBF.',
        )


def _contradictions(problem: DualProblem, huge_C: bool) -> Iterator[Finding]:
    if problem.model.task != "classification":
        return
    X, used = problem.X, problem.ub > 0
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    # Equal rows get equal keys. BLAS would round a row differently by its position.
    keys = X @ direction if sp.issparse(X) else np.einsum("ij,j->i", X, direction)
    sides = [np.flatnonzero(used & (problem.d == sign)) for sign in (-1, 1)]
    shared, *firsts = np.intersect1d(keys[sides[0]], keys[sides[1]], return_indices=True)
    if not len(shared):
        return
    pairs = np.sort([side[first] for side, first in zip(sides, firsts, strict=True)], axis=0)
    equal = squared_norms(X[pairs[0]] - X[pairs[1]]) == 0
    count = int(np.isin(keys[used], shared[equal]).sum())
    hard = problem.model.hard_margin
    if count and (hard or huge_C or count >= _MANY_CLASHES * used.sum()):
        i, j = pairs[:, equal][:, pairs[0, equal].argmin()]
        effect = "no margin separates them" if hard else "their α go to the bound and cancel in w"
        yield Finding(
            "duplicates",
            f"{count:,} rows are duplicates with contradictory labels, such as rows {i} and {j}: "
            f"{effect}.",
            f"Check their labels, or use a {'finite' if hard else 'modest'} C.",
        )
