"""The rounds of SMO: choose a block, solve it, update the gradient, and know when to stop."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qpsvm.arrays import Floats, as_number
from qpsvm.backends.base import Answer, Budget, Callback, Progress
from qpsvm.backends.smo.gradient import LARGEST_BLOCK, Gradient
from qpsvm.backends.smo.neighbourhood import damped, is_crowded, seeds_in
from qpsvm.backends.smo.sampling import next_sample
from qpsvm.backends.smo.selection import EVERYONE, NOBODY, violation_of
from qpsvm.backends.smo.step import Block, optimise
from qpsvm.backends.smo.tail import Tail
from qpsvm.certificate import Assessment, assess
from qpsvm.cleanup import make_feasible
from qpsvm.kernels import Linear, Polynomial, products
from qpsvm.parallel import checkpoint, serial_blas
from qpsvm.problem import DualProblem
from qpsvm.status import Status

_ONE_BLOCK_CYCLES = 5e6  # a problem whose whole K costs less is solved as a single block
# Under this many cycles for a column of K, a round's time goes to Python rather than to the kernel:
# blocks are then larger and solved further, and no row is set aside.
_CHEAP_COLUMN, _CHEAP_BLOCK, _CHEAP_PROGRESS = 6000, 320, 0.02
_SMALLEST_BLOCK, _CACHED_BLOCK = 128, 704  # found by measurement
_BLOCK_PROGRESS = 0.2  # a block is solved until its violation is this share of the whole's
_NEAR_PROGRESS = 0.1  # or this share, if it is a neighbourhood, whose work lasts
_ALONE_PROGRESS = 1e-5  # or this share, if it is the whole: float32 holds no more in one go
_STEPS_PER_VARIABLE = 20  # and for no longer than this, since the others have a say too
_NEAR_STEPS = 50  # or this, in a neighbourhood, however many variables are free
_WHOLE_STEPS = 6  # for each row, on all of a cached K; a longer solve gains from smaller blocks
_STEP_CYCLES = 1.5  # what a step costs for each variable of its block
_SHRINK_EVERY = 5  # rounds
_RESTORE_AFTER = 10.0  # rows set aside come back each time the violation falls so many times
# A large problem starts on a sample of its rows, since early steps are mostly undone. The next
# part joins when the violation is under a share of its peak, or so many units (it starts at 2).
_STAGGERED_ROWS, _PARTS, _ADMIT_SHARE, _ADMIT_AT = 8000, 6, 0.5, 1.5
_AIM = 0.9  # the share of `tol` to stop at, which leaves room for rounding
_SMALL_CYCLES = 2e6  # a pass over K that costs less gains nothing from float32
_CORRECTIONS = 4  # float32 is given up when its values have had to be corrected more often
_PATIENCE = 30  # rounds at the level of rounding with no new least violation, before giving up
_NEGLIGIBLE = 1e-4  # rounding under this share of `tol` cannot change the verdict
_ROUNDING = 2.0**-52


@dataclass(frozen=True)
class SMO:
    """Sequential minimal optimisation. It takes any kernel, in memory that is linear in n.

    `cache_size` is the budget in MB for columns of K, which are kept only if they are costly.
    """

    cache_size: float = 1024.0
    name: ClassVar[str] = "smo"

    def __post_init__(self) -> None:
        as_number(self.cache_size, "cache_size", least=0)

    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        with serial_blas():
            gradient = Gradient(problem, *beginning(problem, start), self.cache_size)
            return Run(gradient, tol, budget, progress).finish()


def beginning(problem: DualProblem, start: Floats | None) -> tuple[Floats, type]:
    """The c to begin at, and the precision to begin in."""
    coef = np.zeros(problem.n_variables) if start is None else problem.d * start
    if start is None and (problem.b_eq.any() or problem.lb.any() or problem.ub.min() < 0):
        coef = make_feasible(problem.signed, coef)
    points = problem.points
    large = points.count**2 * products.cycles(points, np.float64) > _SMALL_CYCLES
    return coef, np.float32 if large and math.isfinite(points.single_error) else np.float64


class Run:
    """One solve, from the gradient at a feasible point to a certified answer."""

    block_progress, near_progress, restore_after = _BLOCK_PROGRESS, _NEAR_PROGRESS, _RESTORE_AFTER
    solves_every_block = False  # even one that was chosen just before more rows join

    def __init__(
        self, gradient: Gradient, tol: float, budget: Budget, progress: Callback | None
    ) -> None:
        self.gradient, self.problem, self.tail = gradient, gradient.problem, Tail(gradient, budget)
        self.tol, self.budget, self.progress = tol, budget, progress
        self.steps = self.rounds = self.corrections = self.free = self.waited = 0
        self.counted = 0  # kernel evaluations, as the last round ended
        self.least = math.inf  # the least violation so far
        each, movable = products.cycles(self.problem.points, gradient.dtype), len(gradient.movable)
        self.one_block = movable <= LARGEST_BLOCK and movable**2 * each < _ONE_BLOCK_CYCLES
        self.cheap = gradient.n_rows * each < _CHEAP_COLUMN
        self.from_zero = not gradient.coef.any()
        self.last = self.seeds = NOBODY
        self.among, self.extremes = EVERYONE, np.empty(0)
        self.indefinite, self.shrink_in = False, _SHRINK_EVERY
        self.dual = gradient.estimate().certificate.dual_objective if progress else 0.0

    def finish(self) -> Answer:
        gradient = self.gradient
        if self.from_zero and not gradient.cached and gradient.n_rows >= _STAGGERED_ROWS:
            gradient.stagger(_PARTS)
        with_all_rows = 0.0  # the violation when all rows, or all admitted so far, were last active
        peak = 0.0  # the greatest violation since the last part joined
        while not (stopped := self.budget.exhausted(self.steps)):
            checkpoint()
            newton_size = self.tail.size(self.free)
            if newton_size:
                gradient.double()
                gradient.restore()
                self.among = EVERYONE
            block, violation = self._select(newton_size or self._size())
            model = self.problem.model
            unit = gradient.unit() if model.unit_can_vanish else model.fixed_unit
            target = _AIM * self.tol * unit
            if self.progress:
                self.progress(Progress(self.steps, violation / (unit or 1.0), self.dual))

            if not gradient.aside or gradient.waiting:
                with_all_rows = violation
            peak = max(peak, violation)
            if gradient.waiting and violation <= max(target, _ADMIT_AT * unit, _ADMIT_SHARE * peak):
                peak = 0.0
                gradient.shrink(block)
                self._before_rows_join(block, violation, unit, target)
                gradient.admit()
            elif gradient.aside and violation <= max(target, with_all_rows / self.restore_after):
                self._before_rows_join(block, violation, unit, target)
                self.shrink_in = 0
                gradient.restore()
            elif violation <= target:
                found = self._assess(self.tol)
                if found.certificate.holds(self.tol):
                    return self._answer(found, "converged")
                gradient.correct(found.values)
                self.shrink_in = 0
                if not self._corrected():
                    break
            elif violation < gradient.drift:
                gradient.shrink(block)
                gradient.refresh()
                self._corrected()
            elif self.tail.inseparable or self._stuck(violation, unit):
                break
            elif not self._round(block, violation, unit, bool(newton_size)):
                if gradient.dtype is np.float64:
                    break
                gradient.double()
        gradient.restore()
        said = "stopped" if stopped else "unbounded" if self.tail.inseparable else "stalled"
        return self._answer(self._assess(math.inf), said, stopped)

    def _select(self, size: int) -> tuple[Block, float]:
        """The next block, and the violation among the active variables."""
        gradient = self.gradient
        block, self.extremes, self.free = gradient.select(self.last, size, self.seeds, self.among)
        crowded = is_crowded(self.problem.kernel, self.free, self.steps, size)
        self.seeds = seeds_in(block, self.extremes, len(gradient.near)) if crowded else NOBODY
        return block, violation_of(self.extremes)

    def _size(self) -> int:
        """A block should hold the free variables, and be worth a pass over the active rows."""
        gradient = self.gradient
        if self.one_block:
            return max(1, len(gradient.movable))
        rows = gradient.n_rows
        if self.steps < _WHOLE_STEPS * rows and gradient.is_one_block:
            return rows
        if gradient.cached:  # a round then costs little more than its block
            wanted = max(min(1.4 * self.free, _CACHED_BLOCK), 7 * rows**0.5)
        else:
            wanted = max(1.4 * self.free, 4 * rows**0.5)
        least = max(_CHEAP_BLOCK if self.cheap else _SMALLEST_BLOCK, 8 * len(self.problem.b_eq))
        return products.padded(int(min(LARGEST_BLOCK, max(least, wanted))))

    def _before_rows_join(self, block: Block, violation: float, unit: float, target: float) -> None:
        if self.solves_every_block and violation > target:
            self.shrink_in = _SHRINK_EVERY  # none are set aside meanwhile
            self._round(block, violation, unit, by_newton=False)

    def _round(self, block: Block, violation: float, unit: float, by_newton: bool) -> bool:
        """Solve one block and update the gradient. Returns whether to go on."""
        gradient, size = self.gradient, len(block.variables)
        if by_newton:
            coef, steps = self.tail.solve(block, self.tol / 2, unit), 1
        else:
            coef, steps = block.coef, self._optimise(block, violation, unit)
            self.among = next_sample(self.among, gradient, block, self.extremes)
        if self.from_zero and not self.rounds and size < len(gradient.movable):
            # The first block is a sample. On images, texts and tables, support vectors grew with
            # the rows by about the power √share.
            share = np.count_nonzero(coef) / size
            gradient.expect(share * size * (len(gradient.movable) / size) ** math.sqrt(share))
        self.shrink_in -= 1
        if self.shrink_in <= 0 and not self.cheap and gradient.n_active > 2 * size:
            gradient.shrink(block)
            self.shrink_in = _SHRINK_EVERY
        change = coef - gradient.coef[block.variables] if self.progress else None
        moved = gradient.move(block.variables, coef)
        if change is not None:  # on a quadratic, the mean of the slopes at both ends is exact
            gain = change @ (block.v + gradient.v(block.variables)) / 2
            self.dual += self.problem.model.objective_scale * float(gain)
        self.steps, self.rounds, self.last = self.steps + steps, self.rounds + 1, block.variables
        each = products.cycles(self.problem.points, gradient.dtype)
        self.tail.spent += _STEP_CYCLES * steps * max(size, _SMALLEST_BLOCK)
        self.tail.spent += each * (gradient.evaluations - self.counted) * self._is_slow()
        self.counted = gradient.evaluations
        return moved or by_newton

    def _optimise(self, block: Block, violation: float, unit: float) -> int:
        """Take as many steps in the block as it is worth, and return their number."""
        gradient, size = self.gradient, len(block.variables)
        share = _CHEAP_PROGRESS if self.cheap else self.block_progress
        share = self.near_progress if len(gradient.near) else share
        share = _ALONE_PROGRESS if size >= len(gradient.movable) else share
        goal = max(_AIM * self.tol * unit / 2, share * violation)
        each = _NEAR_STEPS if len(gradient.near) else max(_STEPS_PER_VARIABLE, self.free // 15)
        limit = each * max(size, _SMALLEST_BLOCK)
        if size > LARGEST_BLOCK and gradient.is_one_block:
            limit = _WHOLE_STEPS * size
        if self.budget.max_iter is not None:
            limit = min(limit, self.budget.max_iter - self.steps)
        K, groups = gradient.kernel_block(block), len(self.problem.b_eq)
        if len(gradient.near):
            block = damped(block, K, len(gradient.near))
        steps, _, _, indefinite = optimise(K, block, groups, goal, limit)
        self.indefinite |= indefinite
        return steps

    def _is_slow(self) -> bool:
        """A well-conditioned problem takes a few steps per variable, and Newton would not help."""
        return self.steps > _STEPS_PER_VARIABLE * len(self.gradient.movable)

    def _corrected(self) -> bool:
        """Note that the gradient had drifted. Returns whether there is hope."""
        self.corrections += 1
        if self.corrections > _CORRECTIONS:
            self.gradient.double()
        return self.corrections <= 3 * _CORRECTIONS

    def _stuck(self, violation: float, unit: float) -> bool:
        """Whether α has grown so large that rounding in f hides what is left to do."""
        self.waited = 0 if violation < self.least else self.waited + 1
        self.least = min(self.least, violation)
        if self.waited < _PATIENCE:
            return not math.isfinite(violation)
        noise = self._noise()
        hidden = noise > self.least / 4 or noise > 1e3 * self.tol * unit
        if hidden and self.gradient.dtype is np.float32:
            self.gradient.double()
            self.least = math.inf
            return False
        return hidden

    def _noise(self) -> float:
        """The most that float64 rounding adds to a value of f."""
        points, sizes = self.problem.points, np.abs(self.gradient.coef)
        if isinstance(points.kernel, Linear | Polynomial):  # |K(a, b)| ≤ √K(a, a) √K(b, b)
            sizes *= np.sqrt(np.abs(points.diagonal) / (points.scale or 1.0))[self.problem.sample]
        return _ROUNDING * points.scale * float(sizes.sum())

    def _assess(self, wanted: float) -> Assessment:
        gradient, points = self.gradient, self.problem.points
        alpha = self.problem.d * gradient.coef + 0.0
        if self.rounds == 1 and self.from_zero and gradient.dtype is np.float64:
            found = gradient.estimate()  # `assess` would sum the same terms, in another order
            if self._noise() < _NEGLIGIBLE * self.tol * found.unit:
                return found
        work = points.count * np.count_nonzero(alpha) * products.cycles(points, np.float64)
        screened = gradient.dtype is np.float32 and work > _SMALL_CYCLES
        return assess(self.problem, alpha, gradient.all_values() if screened else None, wanted)

    def _answer(self, found: Assessment, said: str, stopped: Status | None = None) -> Answer:
        self.gradient.remember(found.values, found.exact)
        return Answer(
            found.alpha,
            said,
            self.steps,
            stopped,
            final=True,
            convex=False if self.indefinite or self.tail.indefinite else None,
            assessment=found,
            counters={
                "rounds": self.rounds,
                "kernel evaluations": int(self.gradient.evaluations),
                "Newton solves": self.tail.solves,
                "corrections": self.corrections,
            },
        )
