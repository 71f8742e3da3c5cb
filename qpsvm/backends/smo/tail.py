"""The end of SMO's slow tail.

At a large C the variables settle on their bounds only after millions of steps. The Newton backend
does not mind C, so it is given one block whenever the pairs have used as much work as that would.
It then cannot waste much more than it might save.
"""

import math

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.base import Budget
from qpsvm.backends.newton import ProximalNewton
from qpsvm.backends.smo.gradient import Gradient
from qpsvm.backends.smo.step import Block
from qpsvm.certificate import Assessment, assess
from qpsvm.errors import NotConvexError, TooLargeError
from qpsvm.models import Model
from qpsvm.problem import DualProblem

_LARGEST = 4096  # variables: the block and its factors then take up to 800 MB
_SPARE = 384  # variables beside the free ones, which are the likeliest to join them
_FIXED_CYCLES = 2e7  # what a solve costs however small the block is
_AGAIN = 0.2  # once pairs have proved slow, they get this share of a solve's work between solves
_BACK_OFF = 4  # and this many times more after each solve that gains nothing


class Tail:
    """Decides when a block is worth the Newton backend, and does it."""

    def __init__(self, gradient: Gradient, budget: Budget) -> None:
        self.gradient, self.budget = gradient, Budget(budget.deadline)
        self.solves = 0
        self.spent = 0.0  # cycles in pair steps since the last solve
        self.allowance = 1.0 if gradient.problem.kernel.taken_as_convex else math.inf
        self.indefinite = self.inseparable = False

    def size(self, free: int) -> int:
        """The size of the block to solve now, or zero if pairs should go on."""
        size = min(_LARGEST, len(self.gradient.movable), 2 * free + _SPARE)
        if self.gradient.problem.model.hard_margin:  # a few rows often show that there is none
            size = min(size, _SPARE << self.solves)
        # Some twenty Cholesky factorisations of size³/3 operations, at twenty to a cycle.
        cost = _FIXED_CYCLES + size**3 / 3 + 200 * size**2
        return size if self.spent > self.allowance * cost else 0

    def solve(self, block: Block, tol: float, unit: float) -> Floats:
        """The block's new c: its optimum, or what it has now if nothing better was found."""
        gradient, problem = self.gradient, self.gradient.problem
        self.spent, self.solves = 0.0, self.solves + 1
        part = problem.restricted(block.variables, gradient.coef, gradient.values)
        part.model = Model(fixed_unit=unit or 1.0)
        try:
            found = self._optimum(part, tol, part.d * block.coef)
            solved = found.certificate.holds(tol)
            if not solved and problem.model.hard_margin:
                self.inseparable = self._is_inseparable(block, tol)
        except (NotConvexError, TooLargeError) as error:
            self.allowance, self.indefinite = math.inf, isinstance(error, NotConvexError)
            return block.coef
        before = assess(part, part.d * block.coef).certificate.dual_objective
        feasible = found.certificate.kkt_violation < math.inf
        if solved or (feasible and found.certificate.dual_objective > before):
            self.allowance = _AGAIN
            return part.d * found.alpha
        self.allowance *= _BACK_OFF
        return block.coef

    def _is_inseparable(self, block: Block, tol: float) -> bool:
        """If the block's rows leave no margin by themselves, then neither do all rows."""
        problem = self.gradient.problem
        nothing = np.zeros(problem.n_variables)
        alone = problem.restricted(block.variables, nothing, nothing)
        alone.model = problem.model
        return self._optimum(alone, tol, None).certificate.primal_objective == math.inf

    def _optimum(self, part: DualProblem, tol: float, start: Floats | None) -> Assessment:
        found = ProximalNewton().solve(part, tol, self.budget, start, None).assessment
        assert found is not None
        return found
