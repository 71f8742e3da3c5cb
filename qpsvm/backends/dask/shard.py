"""What a worker holds of one large fit: of W shards, number s has the rows s, s + W, s + 2W, ..."""

import asyncio
import math
import pickle
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from qpsvm.arrays import Floats, Indices, Matrix
from qpsvm.backends.dask.guests import Guests
from qpsvm.backends.dask.parcels import Parcel, parcel
from qpsvm.backends.smo.gradient import Gradient
from qpsvm.backends.smo.selection import NOBODY, Sample
from qpsvm.cluster.client import Task
from qpsvm.cluster.rows import stacked
from qpsvm.kernels import Kernel, products
from qpsvm.kernels.points import Points
from qpsvm.models import Model
from qpsvm.parallel import serial_blas, threads
from qpsvm.problem import DualProblem

# Where `Shard.add` adds: a number from zero up is the label of some rows that were set aside.
ACTIVE, SUMS = -1, -2
_CHECK_CYCLES = 1e9  # a thread works for some 0.3 s before it asks whether it is still wanted
_PASS_SOURCES = 64  # any call but `add` costs at most about as much as adding so many sources
_FIRST_MESSAGES = 3  # they take in a whole round


class Offer(NamedTuple):
    """A shard's part of the next block, and its state. Indices are those of the whole problem."""

    variables: Indices
    near: Indices  # those of them that are neighbours of the seeds
    values: Floats  # at each variable's row
    rows: Any  # if asked for, those of their samples that the client lacks, and a parcel of them
    free: int
    n_rows: int
    n_active: int
    labels: list[int]
    evaluations: int  # of the kernel, for its gradient, so far
    quadratic: float  # its terms of ‖w‖²


class _Own(Gradient):
    """The gradient at a shard's rows. Most of what moves it is on other shards."""

    worth_shrinking = 0.95  # a shard that keeps rows which the others drop makes them all wait

    def _catch_up(self, rows: Indices, then: Floats) -> None:
        """The client has seen to this, through `Shard.add`."""


class Shard:
    """An actor. Row and variable numbers in its messages are those of the whole problem."""

    def __init__(
        self, kernel: Kernel, centre: Any, packed: bool, index: int, count: int, pieces: list[Any]
    ) -> None:
        self.task, self.packed, self.index, self.count = Task(), packed, index, count
        self.points = Points(kernel, stacked(pieces) if len(pieces) > 1 else pieces[0], centre)
        self.guests, self.closed, self.messages = Guests(self.points), list[Floats](), 0

    async def run(self, message: bytes) -> bytes:
        """Make each call in the message, and return what the last one returns.

        All shards wait for the slowest. So brief work is done here on the worker's event loop,
        where no thread has to wake and no chore comes between. What is left goes to a thread.
        """
        calls, self.messages = deque(pickle.loads(message)), self.messages + 1
        # Neither the compiler's time nor that of a user's kernel is known beforehand.
        foreseeable = self.messages > _FIRST_MESSAGES and self.points.expands
        try:
            reply = self._make(calls, _CHECK_CYCLES * self.task.threads) if foreseeable else None
            if calls:
                reply = await asyncio.to_thread(self._make, calls, math.inf)
        except OSError as error:  # from a user's kernel; raised, it would look like a lost worker
            reply = error
        return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)

    def _make(self, calls: deque[Any], cycles: float) -> Any:
        """Take from `calls` and make those that fit in so many `cycles`."""
        reply = None
        with threads(self.task.threads), serial_blas():
            while calls and (cycles := cycles - self._cost(*calls[0])) > 0:
                name, *arguments = calls.popleft()
                reply = getattr(self, name)(*arguments)
        return reply

    def _cost(self, name: str, *arguments: Any) -> float:
        if name != "add":
            return _PASS_SOURCES * self.points.count * products.cycles(self.points, np.float32)
        _, weights, dtype = arguments
        sizes = [len(self._place(at)[0]) * np.count_nonzero(own) for at, own in weights.items()]
        return float(sum(sizes)) * products.cycles(self.points, dtype)

    def fetch(self, samples: Indices) -> Matrix:
        return self.points.X[samples // self.count]

    def parcel(self, samples: Indices) -> Parcel:
        return parcel(self.points, samples // self.count, self.packed)

    def keep(self, first: int, rows: Parcel) -> None:
        self.guests.keep(first, rows)

    def begin(
        self,
        variables: Indices,
        vectors: dict[str, Any],
        b_eq: Floats,
        coef: Floats,
        values: Floats,
    ) -> None:
        """Take on a problem's variables at these rows. A constant vector may come as one entry."""
        vectors = {name: np.full(len(variables), vector) for name, vector in vectors.items()}
        vectors["sample"] //= self.count
        problem = DualProblem.trusted(self.points, Model(), b_eq=b_eq, **vectors)
        self.gradient = _Own(problem, np.zeros(len(variables)), np.float64, cache_size=0)
        self.gradient.coef[:], self.gradient.values[:] = coef, values
        self.variables, self.labels = variables, list[int]()  # a label for each part set aside
        self.last = NOBODY

    def offer(
        self,
        size: int,
        seeds: Indices,
        among: Sample,
        dtype: Any,
        with_rows: bool,
        with_quadratic: bool,
    ) -> Offer:
        """`seeds` are slots of guests. The client still has the rows of the last offer."""
        gradient, sample = self.gradient, self.gradient.signed.sample
        around, gradient.dtype = (self.guests.points, seeds), dtype
        block, _, free = gradient.select_around(around, self.last, size, among)
        rows, known, self.last = sample[block.variables], sample[self.last], block.variables
        return Offer(
            self.variables[block.variables],
            self.variables[gradient.near],
            gradient.values[rows],
            self._rows(rows, known) if with_rows else None,
            free,
            gradient.n_rows,
            gradient.n_active,
            self.labels,
            gradient.evaluations,
            float(gradient.coef @ gradient.values[sample]) if with_quadratic else 0.0,
        )

    def _rows(self, rows: Indices, known: Indices) -> tuple[Indices, Parcel]:
        wanted = np.zeros(self.points.count, np.bool_)
        wanted[rows] = True
        wanted[known] = False
        samples = wanted.nonzero()[0] * self.count + self.index
        return samples, self.parcel(samples)

    def assign(self, coefs: list[Floats]) -> None:
        """The new c of the variables that each shard offered."""
        self.gradient.coef[self.last] = coefs[self.index]

    def add(self, slots: Indices, weights: dict[int, Floats], dtype: Any) -> None:
        """Add K(rows, the guests in `slots`) @ weights in each place."""
        for place, weight in weights.items():
            rows, values = self._place(place)
            moved = weight.nonzero()[0]
            sources = self.guests.points, slots[moved]
            each = max(1, len(moved)) * products.cycles(self.points, dtype)
            step = products.padded(int(1 + _CHECK_CYCLES * self.task.threads / each))
            for first in range(0, len(rows), step):
                self.task.check()
                part = rows if len(rows) <= step else rows[first : first + step]
                values[part] += products.product(self.points, part, *sources, weight[moved], dtype)
            if place != SUMS:
                self.gradient.evaluations += len(rows) * len(moved)

    def _place(self, place: int) -> tuple[Indices, Floats]:
        if place == SUMS:
            return self.summed, self.sums
        gradient = self.gradient
        rows = {label: part[0] for label, part in zip(self.labels, gradient.aside, strict=True)}
        rows[ACTIVE] = gradient.rows
        return rows.get(place, NOBODY), gradient.values

    def open_sums(self, samples: Indices) -> None:
        self.summed, self.sums = samples // self.count, np.zeros(self.points.count)

    def close_sums(self) -> None:
        self.closed.append(self.sums[self.summed])

    def hand_in(self) -> list[Floats]:
        closed, self.closed = self.closed, []
        return closed

    def values(self) -> Floats:
        return self.gradient.values

    def correct(self, values: Floats) -> None:
        self.gradient.correct(values)

    def clear(self) -> None:
        """The active rows' values are about to be summed anew."""
        self.gradient.values[self.gradient.rows] = 0.0

    def shrink(self, label: int, offsets: Floats) -> None:
        self.gradient.shrink_around(offsets, self.last)
        if len(self.gradient.aside) > len(self.labels):
            self.labels.append(label)

    def stagger(self, labels: list[int]) -> None:
        self.gradient.stagger(len(labels) + 1)
        self.labels = labels

    def admit(self) -> None:
        self.gradient.admit()
        del self.labels[0]

    def restore(self) -> None:
        self.gradient.restore()
        self.labels = []
