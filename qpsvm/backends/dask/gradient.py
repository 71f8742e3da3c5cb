"""The gradient as SMO's driver sees it, when its values are on the shards."""

import itertools
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices, distinct
from qpsvm.backends.dask.parcels import Parcel, joined, opened, parcel
from qpsvm.backends.dask.shard import ACTIVE, Offer
from qpsvm.backends.dask.team import Team
from qpsvm.backends.smo.gradient import Gradient
from qpsvm.backends.smo.selection import EVERYONE, NOBODY, Sample, select
from qpsvm.backends.smo.step import Block
from qpsvm.certificate import thresholds, unit_of
from qpsvm.kernels import products
from qpsvm.kernels.points import Points
from qpsvm.problem import DualProblem, Signed

_SMALLEST_OFFER = 8  # variables for each equality, so that both its ends are among them
_VECTORS = ("d", "q", "lb", "ub", "diagonal", "sample", "group")


def _short(vector: Any) -> Any:
    """Most of a problem's vectors are constant, and then one entry will do."""
    return vector if (vector != vector[:1]).any() else vector[:1]


class _AllRows:
    """The client's rows, where it holds X."""

    def __init__(self, points: Points, packed: bool) -> None:
        self.points, self.packed, self.evaluations = points, packed, 0
        self.place = points.everything  # of each sample that is here

    def renew(self, samples: Indices, offers: list[Offer]) -> None:
        """`samples` are those of the new block. The offers bring the ones that are not here."""

    def parcel(self, samples: Indices) -> Parcel:
        return parcel(self.points, self.place[samples], self.packed)

    def fill_block(self, out: Any, samples: Indices) -> None:
        rows = self.place[samples]
        products.fill_block(out, self.points, rows, self.points, rows)
        self.evaluations += len(rows) ** 2


class _BlockRows(_AllRows):
    """The rows of the present block, which are all that the client holds of a Dask array."""

    def __init__(self, whole: Points, packed: bool) -> None:
        super().__init__(whole, packed)
        self.whole, self.samples, self.place = whole, NOBODY, np.empty(whole.count, np.intp)

    def renew(self, samples: Indices, offers: list[Offer]) -> None:
        fresh, parcels = map(list, zip(*(offer.rows for offer in offers), strict=True))
        new = np.concatenate(fresh)
        self.place[new] = -1
        kept = np.bincount(self.place[samples] + 1)[1:].nonzero()[0]
        if len(kept):
            parcels.append(parcel(self.points, kept, self.packed))
        self.points = opened(joined(parcels), self.whole)
        self.samples = np.concatenate([new, self.samples[kept]])
        self.place[self.samples] = self.points.everything


class ShardedGradient(Gradient):
    """The client has c. Its `values` are current at the block's rows only.

    `problem.X` is the team. Here `aside` pairs each snapshot of c with a label, by which the shards
    know the rows that they set aside then.
    """

    aside: list[tuple[Any, Floats]]

    def __init__(self, problem: DualProblem, coef: Floats, dtype: Any) -> None:
        self.team: Team = problem.X
        here, packed = self.team.here, self.team.packed
        self.columns: Any = _AllRows(here, packed) if here else _BlockRows(problem.points, packed)
        self.labels = itertools.count()
        self.reported = 0  # the shards' part of `evaluations`
        super().__init__(problem, coef, dtype, cache_size=0)
        self._activate_all()
        shares = []
        for s, own in enumerate(self.team.homes(problem.sample)):
            vectors = {name: _short(getattr(problem, name)[own]) for name in _VECTORS}
            values = _short(self.values[s :: self.team.count])
            shares.append((own, vectors, problem.b_eq, _short(coef[own]), values))
        self.team.ask_each("begin", shares)

    def _use(self, dtype: Any) -> None:
        self.dtype, self._memory, self.memo.block = dtype, np.empty(0, dtype), None

    def _add(self, rows: Indices, sources: Indices, change: Floats, busy: Any) -> None:
        """This is for the start, before the shards have their values."""
        weights = np.zeros(len(self.values))
        weights[sources] = change
        self.values[rows] += self.problem.products(weights, [(rows, sources)], self.dtype)[0]
        self.evaluations += len(rows) * len(sources)

    @property
    def n_rows(self) -> int:
        return self.counts[0]

    @property
    def n_active(self) -> int:
        return self.counts[1]

    @property
    def cached(self) -> bool:
        return False

    def select(
        self, last: Indices, size: int, seeds: Indices, among: Sample
    ) -> tuple[Block, Floats, int]:
        """The one round trip of a round. The last block's move goes with it."""
        signed = self.signed
        share = size if self.n_active <= size else size // self.team.count
        share = max(share, _SMALLEST_OFFER * len(signed.totals))
        around = self.team.slots(signed.sample[seeds], self.columns.parcel)
        wanted = not self.team.here, self.problem.model.unit_can_vanish
        offers: list[Offer] = self.team.ask("offer", share, around, among, self.dtype, *wanted)

        offered = np.concatenate([offer.variables for offer in offers])
        self.values[signed.sample[offered]] = np.concatenate([offer.values for offer in offers])
        self.columns.renew(signed.sample[offered], offers)
        self.counts = sum(o.n_rows for o in offers), sum(o.n_active for o in offers)
        self.quadratic = sum(offer.quadratic for offer in offers)
        in_use = {label for offer in offers for label in offer.labels}
        self.aside = [part for part in self.aside if part[0] in in_use]
        reported = sum(offer.evaluations for offer in offers)
        self.evaluations, self.reported = self.evaluations + reported - self.reported, reported
        room = min(1.0, size / max(1, len(offered)))
        self.near = np.concatenate([o.near[: int(room * len(o.near))] for o in offers])
        if len(offered) > size:  # some are left out, and no other may come in
            last = last[np.isin(last, offered)]
        state = signed, self.coef, self.values
        block, extremes, _ = select(*state, offered, self.near, last, size, EVERYONE)
        self.offers, self.offered = offers, offered
        return block, extremes, sum(offer.free for offer in offers)

    def _thresholds(self) -> tuple[Floats, Floats, Floats]:
        """The variables that violate most, with many of the free ones, stand in for all."""
        *vectors, totals = self.signed
        signed = Signed(*(vector[self.offered] for vector in vectors), totals)  # type: ignore[call-arg]
        return thresholds(signed, self.coef[self.offered], self.values)

    def unit(self) -> float:
        rising, falling, offsets = self._thresholds()
        violation, size = max(0.0, float((rising - falling).max())), float(np.abs(self.coef).sum())
        return unit_of(self.problem, offsets, self.quadratic, violation, size)[0]

    def move(self, variables: Indices, coef: Floats) -> bool:
        change = coef - self.coef[variables]
        moved = change.nonzero()[0]
        self.coef[variables] = coef
        self.travel += float(change @ change)
        samples, change = self.signed.sample[variables[moved]], change[moved]
        self.moved = samples, change
        if len(moved):
            self.team.tell("assign", [self.coef[offer.variables] for offer in self.offers])
            slots = self.team.slots(samples, self.columns.parcel)
            self.team.tell("add", slots, {ACTIVE: change}, self.dtype)
        return len(moved) > 0

    def v(self, variables: Indices) -> Floats:
        """Once after `move`, at its block: the shards have not heard of the move yet."""
        block, samples = self.columns.points, distinct(self.signed.sample[variables])
        moved, change = self.moved
        rows, sources = self.columns.place[samples], self.columns.place[moved]
        self.values[samples] += products.product(block, rows, block, sources, change, self.dtype)
        return super().v(variables)

    def all_values(self) -> Floats:
        for s, values in enumerate(self.team.ask("values")):
            self.values[s :: self.team.count] = values
        return self.values

    def correct(self, values: Floats) -> None:
        super().correct(values)
        count = self.team.count
        self.team.ask_each("correct", [(values[s::count],) for s in range(count)])

    def shrink(self, block: Block) -> None:
        self.aside.append((label := next(self.labels), self.coef.copy()))
        self.team.tell("shrink", label, self._thresholds()[2])

    def stagger(self, parts: int) -> None:
        then, labels = self.coef.copy(), list(itertools.islice(self.labels, parts - 1))
        self.aside, self.waiting = [(label, then) for label in labels], len(labels)
        self.team.tell("stagger", labels)

    def admit(self) -> None:
        self._update([self.aside.pop(0)], self.dtype)
        self.waiting -= 1
        self.team.tell("admit")

    def restore(self) -> None:
        self._update(self.aside, self.dtype)
        self._activate_all()

    def _activate_all(self) -> None:
        if self.aside:
            self.team.tell("restore")
        super()._activate_all()
        self.counts = len(self.all_rows), len(self.movable)

    def refresh(self) -> None:
        self.team.tell("clear")
        self._update([(ACTIVE, np.zeros(len(self.coef)))], np.float64)
        self.travel = 0.0

    def _update(self, parts: list[tuple[int, Floats]], dtype: Any) -> None:
        """Add to each part what c has changed since its snapshot. Each source is sent once."""
        changed = np.zeros(len(self.coef), np.bool_)
        for _, then in parts:
            changed |= self.coef != then
        moved = changed.nonzero()[0]
        samples, place = np.unique(self.signed.sample[moved], return_inverse=True)
        now = self.coef[moved]
        weights: Any = {label: np.bincount(place, now - then[moved]) for label, then in parts}
        self.team.add(samples, weights, dtype)
