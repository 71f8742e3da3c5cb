"""The backend "dask"."""

import copy
from dataclasses import dataclass, replace
from typing import ClassVar

from qpsvm.arrays import Floats
from qpsvm.backends.base import Answer, Budget, Callback
from qpsvm.backends.dask.cancellable import Cancellable
from qpsvm.backends.dask.gradient import ShardedGradient
from qpsvm.backends.dask.team import Team
from qpsvm.backends.smo.driver import SMO, Run, beginning
from qpsvm.backends.smo.gradient import LARGEST_BLOCK
from qpsvm.cluster.client import LOSSES, current_client, lost_too_often
from qpsvm.cluster.rows import RemotePoints, Survey
from qpsvm.cluster.sending import WorkerLostError
from qpsvm.cluster.tasks import is_on_worker
from qpsvm.kernels import Precomputed, products
from qpsvm.parallel import serial_blas
from qpsvm.problem import DualProblem

_TRIP_CYCLES = 8e6  # a block's own kernel values should cost no less than its round trip
_FEW_STEPS = 5  # for each variable; a longer solve spends its time on steps, not on trips
_SMALLEST_BLOCK, _BLOCK_GROWTH = 512, 1.2


@dataclass(frozen=True)
class Dask(SMO):
    """SMO on the workers of the current `dask.distributed.Client`.

    Where there is nothing to shard, it is plain SMO with `cache_size`: for a precomputed kernel,
    and for a problem that is on a worker already.
    """

    name: ClassVar[str] = "dask"

    def solve(
        self,
        problem: DualProblem,
        tol: float,
        budget: Budget,
        start: Floats | None,
        progress: Callback | None,
    ) -> Answer:
        if is_on_worker(problem.X):
            return Cancellable(SMO(self.cache_size)).solve(problem, tol, budget, start, progress)
        if isinstance(problem.kernel, Precomputed):
            return super().solve(problem, tol, budget, start, progress)
        return _sharded(problem, tol, budget, start, progress)


class _FewerRounds(Run):
    """Each round costs a round trip, so its block is larger, is solved further, and is not dropped.

    Rows set aside come back sooner, since that work is shared and the rounds' is not.
    """

    block_progress, near_progress, restore_after = 0.05, 0.05, 2.2
    solves_every_block = True

    def _size(self) -> int:
        wanted = max(_SMALLEST_BLOCK, _BLOCK_GROWTH * super()._size())
        if self.steps < _FEW_STEPS * len(self.gradient.movable):
            each = products.cycles(self.problem.points, self.gradient.dtype)
            wanted = max(wanted, (_TRIP_CYCLES / each) ** 0.5)
        return products.padded(int(min(wanted, LARGEST_BLOCK)))


def _sharded(
    problem: DualProblem,
    tol: float,
    budget: Budget,
    start: Floats | None,
    progress: Callback | None,
) -> Answer:
    """The client has α, so the loss of a worker costs only the gradient, which is summed anew."""
    client, memo = current_client(), problem.points.memo
    coef, dtype = beginning(problem, start)  # the gradient changes `coef` in place
    steps, cause = 0, None
    for losses in range(LOSSES + 1):
        team = run = answer = None
        try:
            # Along a path, each solve leaves its shards for the next.
            team = memo.columns if memo and memo.columns else Team(client, problem.points)
            team.counters.clear()
            with serial_blas():
                gradient = ShardedGradient(_on(team, problem), coef, dtype)
                run = _FewerRounds(gradient, tol, budget, progress)
                run.steps = steps
                answer = run.finish()
        except WorkerLostError as error:
            steps, cause = run.steps if run else steps, error.__cause__
            continue
        finally:
            if memo:
                memo.columns = team if answer else None
            if team is not None and not (memo and answer):
                team.close()
        counters = {"workers": team.count, "workers lost": losses, **team.counters}
        return replace(answer, counters=answer.counters | counters)
    raise lost_too_often() from cause


def _on(team: Team, problem: DualProblem) -> DualProblem:
    """The same problem with the team for its X, so that the certificate's work is sharded too."""
    moved, points = copy.copy(problem), problem.points
    moved.points = RemotePoints(points.kernel, team, points.centre, Survey.of(points))
    moved.X, moved.points.memo = team, points.memo
    return moved
