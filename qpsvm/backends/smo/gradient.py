"""The gradient of all variables, kept up to date as blocks of them move."""

import math
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.smo.neighbourhood import neighbours
from qpsvm.backends.smo.selection import NOBODY, Sample, distances, select
from qpsvm.backends.smo.step import Block
from qpsvm.certificate import Assessment, judge, thresholds
from qpsvm.kernels import panels, products
from qpsvm.kernels.columns import Columns
from qpsvm.kernels.points import Memo, Points
from qpsvm.kernels.simd import TAG_LIMIT
from qpsvm.problem import DualProblem

LARGEST_BLOCK = 2048  # 16 MB of float32, which the last-level cache still holds
_KEPT = 1.5  # shrinking keeps this many times the variables that want to move, and a block


class Gradient:
    """c and `values` = Kc, from which each variable's gradient follows.

    Rows whose variables sit firmly on a bound are set aside, and their values go stale. `restore`
    brings them up to date from the net change of c since they left.

    The Dask backend's subclass keeps the rows on workers. So `Run` reads neither `rows` nor
    `active`, and reads `values` only at the block's rows.
    """

    worth_shrinking = 0.8  # rows are set aside only if at most this share of them is left

    def __init__(self, problem: DualProblem, coef: Floats, dtype: Any, cache_size: float) -> None:
        self.problem, self.signed, self.coef = problem, problem.signed, coef
        self.movable = np.flatnonzero(self.signed.lower < self.signed.upper)
        self.all_rows = problem.points.everything
        self.active, self.rows = self.movable, self.all_rows
        self.aside: list[tuple[Indices, Floats]] = []  # rows, and c as it was when they left
        self.waiting = 0  # the first so many of them have not been active yet
        self.near = NOBODY  # the neighbours, with which the present block starts
        self.values = np.zeros(problem.n_samples)
        self.evaluations = 0  # kernel values computed
        self.travel = 0.0  # Σ‖Δc‖² since the active rows' values were exact
        self.cache_size, self.memo = cache_size, problem.points.memo or Memo()
        self._use(dtype)
        if coef.any():
            self._start_at(problem.by_sample(coef))

    def _use(self, dtype: Any) -> None:
        if self.memo.columns is None or self.memo.columns.dtype is not dtype:
            self.memo.block = None
            self.memo.columns = Columns(self.problem.points, dtype, self.cache_size)
        self.dtype, self.columns, self._memory = dtype, self.memo.columns, np.empty(0, dtype)

    def _start_at(self, weights: Floats) -> None:
        """A start that is mostly a multiple of the last solve's end needs few new kernel values."""
        last = self.memo.weights
        if last is not None and (self.dtype is np.float32 or not self.memo.travel) and last.any():
            ratio = float(np.median(weights[last != 0] / last[last != 0]))
            rest = weights - ratio * last
            rest[np.abs(rest) <= 1e-15 * np.abs(weights)] = 0.0
            if np.count_nonzero(rest) < np.count_nonzero(weights):
                self.values, self.travel = ratio * self.memo.values, ratio**2 * self.memo.travel
                weights = rest
        moved = weights.nonzero()[0]
        self.expect(len(moved) / 2)  # many of them stay as they are, and are needed once
        self._add(self.rows, moved, weights[moved], self._free_samples)
        self.travel += float(weights @ weights)

    def remember(self, values: Floats, exact: bool) -> None:
        """Leave the end point, and its values at all rows, for the next solve."""
        if self.problem.points.memo:
            memo, weights = self.memo, self.problem.by_sample(self.coef)
            memo.weights, memo.values = weights, values
            memo.travel = 0.0 if exact else max(self.travel, float(weights @ weights))

    @property
    def drift(self) -> float:
        """About how far float32 has taken the active rows' values from the truth."""
        single = self.dtype is np.float32
        return self.problem.points.single_error * math.sqrt(self.travel) if single else 0.0

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def n_active(self) -> int:
        return len(self.active)

    @property
    def cached(self) -> bool:
        """Whether columns of K are kept."""
        return len(self.columns.store) > 0

    @property
    def is_one_block(self) -> bool:
        """Whether the cache, as it lies, is the block of all variables."""
        signed, rows = self.signed, self.all_rows
        held = self.cached and self.columns.whole and len(rows) <= TAG_LIMIT and not self.aside
        return held and _same(signed.sample, rows)

    def expect(self, support: float) -> None:
        """Prepare the cache for about so many support vectors."""
        if self.cached:
            self.evaluations += self.columns.expect(support)

    def all_values(self) -> Floats:
        return self.values

    def correct(self, values: Floats) -> None:
        """Take the certificate's values for our own."""
        self.values, self.travel = values, 0.0

    def estimate(self) -> Assessment:
        """What the certificate would say if the values were exact."""
        return judge(self.problem, self.problem.d * self.coef + 0.0, self.all_values())

    def unit(self) -> float:
        """The model's unit, as it is at present."""
        return self.estimate().unit

    def v(self, variables: Indices) -> Floats:
        """Minus the gradient."""
        signed = self.signed
        own = signed.linear[variables] + signed.diagonal[variables] * self.coef[variables]
        return -(self.values[signed.sample[variables]] + own)

    def select(
        self, last: Indices, size: int, seeds: Indices, among: Sample
    ) -> tuple[Block, Floats, int]:
        """The next block, as `selection.select` gives it; around the `seeds`, if there are any."""
        around = self.problem.points, self.signed.sample[seeds]
        return self.select_around(around, last, size, among)

    def select_around(
        self, seeds: tuple[Points, Indices], last: Indices, size: int, among: Sample
    ) -> tuple[Block, Floats, int]:
        """`select`, with the seeds as rows of any points."""
        whole = size == len(self.coef) and self.is_one_block  # with those that cannot move
        state = self.coef, self.values, self.all_rows if whole else self.active
        self.near = in_order = NOBODY
        if len(seeds[1]) and len(self.active) > size:
            self.near = neighbours(self.problem, *state, seeds, size, self.dtype)
            in_order = np.sort(self.near)  # their rows are then read faster
        return select(self.signed, *state, in_order, last, size, among)

    def kernel_block(self, block: Block) -> Any:
        """The block's own kernel values, in memory that the next call uses again."""
        size, width = len(block.variables), products.padded(len(block.variables))
        if size == len(self.coef) and self.is_one_block:
            return self.columns.store
        last = self.memo.block
        if last is not None and _same(last[0], block.variables):
            self.memo.block = block.variables, last[1]
            return last[1]
        if self._memory.size < size * width:
            most = products.padded(min(len(self.movable), LARGEST_BLOCK))  # touched only as needed
            self._memory = panels.aligned(max(width, most) ** 2, self.dtype)
        K = self._memory[: size * width].reshape(size, width)
        before = self.columns.evaluations
        self.columns.fill_block(K, self.signed.sample[block.variables])
        self.evaluations += self.columns.evaluations - before
        self.memo.block = block.variables, K  # a small problem's block is the same in each round
        return K

    def move(self, variables: Indices, coef: Floats) -> bool:
        """Give `variables` their new values. Returns whether any has changed."""
        change = coef - self.coef[variables]
        moved = change.nonzero()[0]
        self.coef[variables] = coef
        self.travel += float(change @ change)
        rows, last = self.signed.sample[variables], self.memo.block
        if self.dtype is np.float64 and last and last[0] is variables and _same(rows, self.rows):
            self.values[rows] += (change @ last[1])[: len(rows)]  # the block has every row
        else:
            self._add(self.rows, rows[moved], change[moved], self._free_samples)
        return len(moved) > 0

    def shrink(self, block: Block) -> None:
        """Set aside the rows farthest from wanting to move, if they are many, but not the block."""
        self.shrink_around(thresholds(self.signed, self.coef, self.values)[2], block.variables)

    def shrink_around(self, offsets: Floats, block: Indices) -> None:
        """`shrink`, given each equality's multiplier."""
        signed, active = self.signed, self.active
        distance = distances(signed, self.coef, self.values, active, offsets)
        keep = int(_KEPT * np.count_nonzero(distance <= 0) + len(block))
        if keep >= self.worth_shrinking * len(active):
            return
        sample = signed.sample[active]
        needed = np.zeros(len(self.values), np.bool_)
        needed[sample[distance <= np.partition(distance, keep)[keep]]] = True
        needed[signed.sample[block]] = True
        kept = needed[self.rows]
        if np.count_nonzero(kept) <= self.worth_shrinking * len(kept):
            self.aside.append((self.rows[~kept], self.coef.copy()))
            self.active, self.rows = active[needed[sample]], self.rows[kept]

    def stagger(self, parts: int) -> None:
        """Set most rows aside, to be admitted part by part, each part larger than the last."""
        order = np.random.default_rng(0).permutation(len(self.values))
        cuts = len(order) * np.arange(1, parts) ** 2 // parts**2
        first, *rest = (np.sort(part) for part in np.split(order, cuts))
        then = self.coef.copy()
        self.aside, self.waiting = [(rows, then) for rows in rest], len(rest)
        self._activate(first)

    def admit(self) -> None:
        """Bring in the next of the parts that have not been active yet."""
        rows, then = self.aside.pop(0)
        self._catch_up(rows, then)
        self.waiting -= 1
        self._activate(np.sort(np.concatenate([self.rows, rows])))

    def _activate(self, rows: Indices) -> None:
        chosen = np.zeros(len(self.values), np.bool_)
        chosen[rows] = True
        self.rows, self.active = rows, self.movable[chosen[self.signed.sample[self.movable]]]

    def _activate_all(self) -> None:
        self.aside, self.waiting, self.active, self.rows = [], 0, self.movable, self.all_rows

    def restore(self) -> None:
        for rows, then in self.aside:
            self._catch_up(rows, then)
        self._activate_all()

    def refresh(self) -> None:
        """Make the active rows' values exact. Later float32 updates err by their own size only."""
        self.values[self.rows], self.travel = self.problem.expand(self.coef, self.rows), 0.0
        self.evaluations += len(self.rows) * int(np.count_nonzero(self.coef))

    def double(self) -> None:
        """Go on in float64."""
        if self.dtype is np.float32:
            self._activate_all()
            self._use(np.float64)
            self.refresh()

    def _free_samples(self) -> Any:
        free = np.zeros(len(self.values), np.bool_)
        signed, coef = self.signed, self.coef
        free[signed.sample[(coef > signed.lower) & (coef < signed.upper)]] = True
        return free

    def _catch_up(self, rows: Indices, then: Floats) -> None:
        change = self.problem.by_sample(self.coef - then)
        moved = change.nonzero()[0]
        self._add(rows, moved, change[moved], None)

    def _add(self, rows: Indices, sources: Indices, change: Floats, busy: Any) -> None:
        before = self.columns.evaluations
        sums = self.columns.product(rows, sources, change, busy)
        self.values[slice(None) if rows is self.all_rows else rows] += sums
        self.evaluations += self.columns.evaluations - before


def _same(a: Indices, b: Indices) -> bool:
    return len(a) == len(b) and a.tobytes() == b.tobytes()
