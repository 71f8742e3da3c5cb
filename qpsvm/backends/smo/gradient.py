"""The gradient of all variables, kept up to date as blocks of them move."""

from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.backends.smo.selection import select
from qpsvm.backends.smo.step import Block
from qpsvm.kernels import panels, products
from qpsvm.problem import DualProblem

_WORTH_SHRINKING = 0.8  # rows are set aside only if at most this share of them is left


class Gradient:
    """c and `values` = Kc, from which each variable's gradient follows.

    Rows whose variables sit firmly on a bound are set aside, and their values go stale. `restore`
    brings them up to date from the net change of c since they left.
    """

    def __init__(self, problem: DualProblem, coef: Floats, dtype: Any) -> None:
        self.problem, self.signed, self.coef, self.dtype = problem, problem.signed, coef, dtype
        self.movable = np.flatnonzero(self.signed.lower < self.signed.upper)
        self.all_rows = np.arange(problem.n_samples)
        self.active, self.rows = self.movable, self.all_rows
        self.aside: list[tuple[Indices, Floats]] = []  # rows, and c as it was when they left
        self.values = np.zeros(problem.n_samples)
        self.evaluations = 0
        self.travel = 0.0  # Σ‖Δc‖² over the float32 updates since `values` was last exact
        self._memory = np.empty(0, dtype)
        self._catch_up(self.rows, np.zeros(len(coef)))

    def select(self, last: Indices, size: int) -> tuple[Block, Floats, int]:
        return select(self.signed, self.coef, self.values, self.active, last, size)

    def kernel_block(self, block: Block) -> Any:
        """The block's own kernel values, in memory that the next call uses again."""
        size, width = len(block.variables), products.padded(len(block.variables))
        if self._memory.size < size * width or self._memory.dtype != self.dtype:
            self._memory = panels.aligned(width * width, self.dtype)
        K = self._memory[: size * width].reshape(size, width)
        points, rows = self.problem.points, self.signed.sample[block.variables]
        products.fill_block(K, points, rows, points, rows)
        self.evaluations += size * size
        return K

    def move(self, variables: Indices, coef: Floats) -> int:
        """Give `variables` their new values. Returns how many have changed."""
        change = coef - self.coef[variables]
        moved = change.nonzero()[0]
        self.coef[variables] = coef
        self._add(self.rows, self.signed.sample[variables[moved]], change[moved])
        return len(moved)

    def shrink(self, floor: Floats, ceiling: Floats) -> None:
        """Set aside variables that could only rise but have v under their group's `floor`, or
        could only fall but have v over its `ceiling`."""
        signed, active = self.signed, self.active
        coef, group, sample = self.coef[active], signed.group[active], signed.sample[active]
        v = -(self.values[sample] + signed.linear[active] + signed.diagonal[active] * coef)
        stays = (coef > signed.lower[active]) & (v <= ceiling[group])
        stays |= (coef < signed.upper[active]) & (v >= floor[group])
        stays |= (coef > signed.lower[active]) & (coef < signed.upper[active])
        needed = np.zeros(len(self.values), np.bool_)
        needed[sample[stays]] = True
        kept = needed[self.rows]
        if np.count_nonzero(kept) <= _WORTH_SHRINKING * len(kept):
            self.aside.append((self.rows[~kept], self.coef.copy()))
            self.active, self.rows = active[needed[sample]], self.rows[kept]

    def restore(self) -> None:
        for rows, then in self.aside:
            self._catch_up(rows, then)
        self.aside, self.active, self.rows = [], self.movable, self.all_rows

    def recompute(self) -> None:
        """Make all values exact."""
        self.aside, self.active, self.rows = [], self.movable, self.all_rows
        self.values, self.travel = self.problem.expand(self.coef), 0.0
        self.evaluations += len(self.values) * np.count_nonzero(self.coef)

    def _catch_up(self, rows: Indices, then: Floats) -> None:
        change = self.problem.by_sample(self.coef - then)
        moved = change.nonzero()[0]
        self._add(rows, moved, change[moved])

    def _add(self, rows: Indices, sources: Indices, change: Floats) -> None:
        if not len(sources):
            return
        points = self.problem.points
        sums = products.product(points, rows, points, sources, change, self.dtype)
        self.values[slice(None) if rows is self.all_rows else rows] += sums
        self.evaluations += len(rows) * len(sources)
        if self.dtype is np.float32 and rows is self.rows:
            self.travel += change @ change
