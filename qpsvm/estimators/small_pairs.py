"""The C-SVC problems of small classes, solved and certified in one compiled loop.

Building and solving a small problem costs far more in Python than in arithmetic, and k classes
have k(k − 1)/2 of them. Here each kernel value is computed once, in float64, and shared. A pair is
one block of SMO, judged by the certificate's own functions. What falls short is left to `solve`.
"""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.smo.step import VECTOR_BYTES, Block, optimise
from qpsvm.certificate import FEASIBLE, Certificate, _objectives, thresholds
from qpsvm.compiled import inner, jit
from qpsvm.estimators.plan import Plan, Solution, Summary, is_far
from qpsvm.kernels import RBF, Custom, Linear, products
from qpsvm.parallel import checkpoint, run_all, serial_blas
from qpsvm.problem import Signed, as_points
from qpsvm.status import Status

_LARGEST_CLASS = 768  # beyond this, a pair's whole K costs more than the parts that SMO needs
_LARGEST_ALONE = 400  # the same for the rows of a single pair, which shares nothing
_STRIP_VALUES = 2**18  # kernel values between one class and the next few, which stay in cache
_THREADED_ROWS = 500  # with fewer in all, the fit ends before a second thread is of use
_STEPS_PER_ROW, _LEAST_STEPS = 20, 2000  # a pair that needs more is better left to `solve`
_ROUNDING = 1e-15  # of Σ|α| × the size of K's terms: how far rounding can move f
_LANES = VECTOR_BYTES // 8  # `optimise` reads rows in vectors of this many float64 values
_TRANSPOSED_ROWS = 64  # at a time, so that the cache lines being read all stay in L1
_REASON = "the classes are small, so each pair is a single block"


def suits(plan: Plan, cache_size: float) -> bool:
    """Whether the classes are small, and their own kernel blocks fit in `cache_size` MB."""
    sizes = np.bincount(plan.y[plan.weights > 0])
    small = sizes.max() <= _LARGEST_CLASS if len(sizes) > 2 else sizes.sum() <= _LARGEST_ALONE
    return bool(small and 8e-6 * (sizes @ sizes) <= cache_size)


class SmallPairs:
    """The rows of a plan that have weight, class by class, with each class's block of K."""

    def __init__(self, plan: Plan, C: float, tol: float, deadline: float) -> None:
        self.plan, self.tol, self.deadline = plan, tol, deadline
        self.points = points = as_points(plan.X, plan.kernel, may_move=True)
        counted = np.flatnonzero(plan.weights)
        self.rows = counted[np.argsort(plan.y[counted], kind="stable")]
        self.sizes = np.bincount(plan.y[counted])
        self.starts = np.concatenate([[0], self.sizes.cumsum()])
        self.ub, self.labels = C * plan.weights[self.rows], plan.classes.tolist()
        self.own_starts = np.concatenate([[0], (self.sizes**2).cumsum()])
        self.own = np.empty(self.own_starts[-1])
        self.far = is_far(points)
        self.noise = _ROUNDING * points.scale
        if type(plan.kernel) is RBF and points.expands:
            self.noise *= 1 + plan.kernel.gamma * points.reach
        self.shifts = np.zeros(len(self.rows))  # what centring takes from b, per unit coefficient
        if type(plan.kernel) is Linear:
            self.shifts = (points.matrix @ points.centre)[self.rows]

    def solutions(self, advance: Callable[[int], None]) -> list[Solution | None]:
        """A solution for each of the plan's problems, or None where it was not certified."""

        def solve_class(lesser: int) -> list[Solution | None]:
            found = list(self._against_later(lesser))
            advance(sum(solution is not None for solution in found))
            return found

        with serial_blas():
            self._each(self._fill_own, len(self.sizes))
            by_class = self._each(solve_class, len(self.sizes) - 1)
        return [solution for found in by_class for solution in found]

    def _each(self, task: Callable[[int], Any], count: int) -> list[Any]:
        if len(self.rows) < _THREADED_ROWS or isinstance(self.plan.kernel, Custom):
            return [task(c) for c in range(count)]
        return run_all(task, range(count))

    def _block(self, c: int, first: int, end: int) -> Floats:
        """K between class c and the classes from `first` up to `end`, with padded rows."""
        starts, points = self.starts, self.points
        rows, columns = self.rows[starts[c] : starts[c + 1]], self.rows[starts[first] : starts[end]]
        out = np.empty((len(rows), products.padded(len(columns))))
        products.fill_block(out, points, rows, points, columns)
        return out

    def _fill_own(self, c: int) -> None:
        size, own = self.sizes[c], self.own[self.own_starts[c] : self.own_starts[c + 1]]
        own.reshape(size, size)[:] = self._block(c, c, c + 1)[:, :size]

    def _against_later(self, lesser: int) -> Iterator[Solution | None]:
        k, largest = len(self.sizes), self.sizes[lesser + 1 :].max()
        space = np.empty((self.sizes[lesser] + largest + _LANES) ** 2)
        step = _STRIP_VALUES // (self.sizes[lesser] * largest) + 1
        for first in range(lesser + 1, k, step):
            checkpoint()
            end, began = min(first + step, k), time.perf_counter()
            if began >= self.deadline:
                yield from [None] * (k - first)
                return
            data = self.starts, self.own_starts, self.own, self.ub, self.shifts
            between = self._block(lesser, first, end)
            places, coef, facts = _solve(data, lesser, first, end, between, space, self.tol)
            support, seconds = self.rows[places], (time.perf_counter() - began) / (end - first)
            at = 0
            for greater, fact in enumerate(facts.tolist(), first):
                count, free, steps, indefinite, b, violation, dual, gap, outside, size, f = fact
                mine, at = slice(at, at + int(count)), at + int(count)
                within = violation + self.noise * size <= self.tol and outside <= FEASIBLE
                if not (within and math.isfinite(dual)):
                    yield None
                    continue
                convex = self.plan.kernel.taken_as_convex and not indefinite
                summary = Summary(
                    Status.OPTIMAL if convex else Status.STATIONARY,
                    Certificate(violation, dual + gap, dual, outside),
                    "smo",
                    _REASON,
                    int(steps),
                    seconds,
                    int(free),
                    int(count - free),
                    (self.labels[lesser], self.labels[greater]),
                )
                anchor = f if self.far and count else None
                yield Solution(support[mine], coef[mine], b, summary, None, anchor)


@jit
def _solve(
    data: Any, lesser: int, first: int, end: int, between: Floats, space: Floats, tol: float
) -> tuple[Indices, Floats, Floats]:
    """One class against a run of others: all support vectors, their coefficients, and the facts."""
    starts, own_starts, own, ub, shifts = data
    m = starts[lesser + 1] - starts[lesser]
    most = m * (end - first) + starts[end] - starts[first]
    places, kept, facts = np.empty(most, np.intp), np.empty(most), np.zeros((end - first, 11))
    count = 0
    for greater in range(first, end):
        n = m + starts[greater + 1] - starts[greater]
        width = (n + _LANES - 1) // _LANES * _LANES
        K = space[: n * width].reshape(n, width)
        _assemble(
            K,
            own[own_starts[lesser] :],
            own[own_starts[greater] :],
            between,
            starts[greater] - starts[first],
        )

        # svc_problem in signed variables: d = −1 for the first m, q = −1, 0 ≤ α ≤ ub.
        variables, place, group = np.empty(n, np.intp), np.empty(n, np.intp), np.zeros(n, np.intp)
        coef, d, linear, values = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
        lower, upper, diagonal = np.zeros(n), np.zeros(n), np.zeros(n)
        for i in range(n):
            variables[i] = i
            place[i] = starts[lesser] + i if i < m else starts[greater] + i - m
            d[i], linear[i] = (-1.0, 1.0) if i < m else (1.0, -1.0)
            lower[i], upper[i] = (-ub[place[i]], 0.0) if i < m else (0.0, ub[place[i]])
        block = Block(variables, coef, d, lower, upper, diagonal, group)
        limit = _LEAST_STEPS + _STEPS_PER_ROW * n
        steps, _, _, indefinite = optimise(K, block, np.int64(1), tol / 2, limit)

        fact, shift, leader = facts[greater - first], 0.0, 0
        for i in range(n):
            if coef[i] != 0:
                row, c = K[i], coef[i]
                for j in range(n):
                    values[j] += c * row[j]
                places[count], kept[count] = place[i], c
                count, shift = count + 1, shift + c * shifts[place[i]]
                leader = leader if fact[0] else i
                fact[0] += 1
                fact[1] += lower[i] < c < upper[i]
        signed = Signed(variables, group, linear, lower, upper, diagonal, np.zeros(1))
        rising, falling, offsets = thresholds(signed, coef, values)
        _, fact[6], fact[7], fact[8], fact[9] = _objectives(signed, coef, values, offsets)
        fact[2], fact[3], fact[4] = steps, indefinite, offsets[0] - shift
        fact[5], fact[10] = max(0.0, rising[0] - falling[0]), values[leader] + offsets[0]
    return places[:count], kept[:count], facts


@inner
def _assemble(K: Floats, first: Floats, second: Floats, between: Floats, offset: int) -> None:
    """K = [[first, B], [Bᵀ, second]], where B is `between` from column `offset` on."""
    m, (n, width) = len(between), K.shape
    for i in range(m):
        _copy(K[i], first[i * m :], m)
        _copy(K[i, m:], between[i, offset:], n - m)
    for j in range(n - m):
        _copy(K[m + j, m:], second[j * (n - m) :], n - m)
    for top in range(0, m, _TRANSPOSED_ROWS):
        part = between[top : top + _TRANSPOSED_ROWS]
        for j in range(n - m):
            _copy_column(K[m + j, top:], part, offset + j)
    for i in range(n):
        for j in range(n, width):
            K[i, j] = 0.0


@inner
def _copy_column(target: Floats, source: Floats, column: int) -> None:
    for i in range(len(source)):
        target[i] = source[i, np.uintp(column)]


@inner
def _copy(target: Floats, source: Floats, count: int) -> None:
    for i in range(count):  # a slice assignment is slower, and takes seconds to compile
        target[i] = source[i]
