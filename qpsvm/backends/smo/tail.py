"""Newton steps that end SMO's slow tail.

At a large C the free variables are ill-conditioned, and pairs zigzag for millions of steps. An
interior-point solve of one block does not mind that. It is tried whenever the pairs have used as
much work as it would, so it can never waste more than it might save.
"""

from qpsvm.arrays import Floats
from qpsvm.backends.base import Budget
from qpsvm.backends.newton import InteriorPoint
from qpsvm.backends.smo.gradient import Gradient
from qpsvm.backends.smo.step import Block
from qpsvm.certificate import assess
from qpsvm.errors import NotConvexError, TooLargeError

_LARGEST = 4096  # variables: the block and its factor then take some 400 MB
_SPARE = 384  # variables beside the free ones, which are the likeliest to join them
_FIXED_CYCLES = 2e7  # what a solve costs however small the block is
_AGAIN = 0.2  # once pairs have proved slow, they get this share of a solve's work between solves


class Newton:
    """Decides when a block is worth an interior-point solve, and does it."""

    def __init__(self, gradient: Gradient) -> None:
        self.gradient, self.solves = gradient, 0
        self.spent = 0.0  # cycles in pair steps since the last solve
        self.allowance = 1.0 if gradient.problem.kernel.taken_as_convex else float("inf")

    def size(self, free: int) -> int:
        """The size of the block to solve now, or zero if pairs should go on."""
        size = min(_LARGEST, len(self.gradient.movable), 2 * free + _SPARE)
        # Some twenty Cholesky factorisations of size³/3 operations, at twenty to a cycle.
        cost = _FIXED_CYCLES + size**3 / 3 + 200 * size**2
        return size if self.spent > self.allowance * cost else 0

    def solve(self, block: Block, target: float, budget: Budget) -> Floats:
        """The block's new c: its optimum, or what it has now if nothing better was found."""
        gradient, self.spent, self.solves = self.gradient, 0.0, self.solves + 1
        part = gradient.problem.restricted(block.variables, gradient.coef, gradient.values)
        try:
            answer = InteriorPoint().solve(part, target, Budget(budget.deadline), None, None)
        except (NotConvexError, TooLargeError):
            self.allowance = float("inf")
            return block.coef
        before, after = assess(part, part.d * block.coef).certificate, answer.assessment
        if after is not None and after.certificate.kkt_violation < float("inf"):
            gain = after.certificate.dual_objective - before.dual_objective
            if gain > 0 or after.certificate.holds(target):
                self.allowance = _AGAIN
                return part.d * after.alpha
        self.allowance *= 4
        return block.coef
