"""The shards of one X: placing them on the workers, and talking to them."""

import asyncio
import pickle
import time
import uuid
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from qpsvm.arrays import Floats, Indices, Matrix
from qpsvm.backends.dask.guests import BATCH_VALUES, Roster
from qpsvm.backends.dask.parcels import Parcel, joined, packs, parcel
from qpsvm.backends.dask.shard import SUMS, Shard
from qpsvm.cluster.client import workers_of
from qpsvm.cluster.rows import DaskRows, Pair, RemoteRows, stacked
from qpsvm.cluster.sending import (
    WorkerLostError,
    confirm_loss,
    noticing_losses,
    scatter,
    wait_for,
    watch,
)
from qpsvm.kernels.points import Points
from qpsvm.parallel import slices

_LEAST_BATCH = 512  # rows; with fewer, a pass over a shard costs more than its kernel values
_KEPT_BATCHES = 4  # of packed rows; on long dense rows the kernel work outweighs the traffic


class Team(RemoteRows):
    """Rows dealt out in turn, so that shards stay alike however X is sorted and rows are set aside.

    Shards are actors, since a round trip costs a quarter of what a task's does. `tell` only notes
    a call; it travels with the next `ask`.
    """

    def __init__(self, client: Any, points: Points) -> None:
        self.client, self.shape = client, points.X.shape
        self.workers = sorted(workers_of(client))[: points.count]
        self.count, self.packed = len(self.workers), packs(points)
        self.here = None if isinstance(points.X, RemoteRows) else points  # if the client has X
        self.futures: list[Any] = []
        self.runs: list[Any] = []  # each actor's `run`
        self.told: list[Any] = []  # calls for all, and lists with a call for each
        self.unsent = 0  # the rows that they carry
        self.batch = max(
            _LEAST_BATCH,
            int(BATCH_VALUES / (1 + (points.nonzeros if self.packed else points.width))),
        )
        self.roster = Roster(points.count, _KEPT_BATCHES * self.batch if self.packed else 0)
        self.counters: Counter[str] = Counter()
        # A path keeps its team from solve to solve, and drops it at the end.
        weakref.finalize(self, client.loop.add_callback, client.cancel, self.futures).atexit = False
        try:
            with noticing_losses(client, self.workers):
                self._place(points)
        except BaseException:
            self.close()
            raise

    def _place(self, points: Points) -> None:
        client, X, centre, name = self.client, points.X, points.centre, uuid.uuid4().hex
        if self.here and self.packed and points.is_sparse:  # the zeros need not travel
            X, centre = points.matrix, None
        sent: list[Any] = []
        try:
            if isinstance(X, DaskRows):  # in one graph, so that each block is computed once
                sent = client.compute([piece for hand in X.dealt(self.count) for piece in hand])
            else:
                shares = (X[points.everything[s :: self.count]] for s in range(self.count))
                sent = scatter(client, zip(shares, ([w] for w in self.workers), strict=True))
            each = len(sent) // self.count
            for s, worker in enumerate(self.workers):
                make = partial(Shard, points.kernel, centre, self.packed, s, self.count)
                options = {"key": f"qpsvm-shard-{name}-{s}", "workers": [worker], "actor": True}
                self.futures.append(client.submit(make, sent[s * each : (s + 1) * each], **options))
            wait_for(client, self.futures, self.workers)
            self.runs = [actor.run for actor in client.gather(self.futures)]
        except BaseException:
            client.cancel(sent)  # and with them a shard whose `submit` was interrupted
            raise
        for future in sent:
            future.release()

    def close(self) -> None:
        """Free the shards, and stop what they are doing."""
        self.client.cancel(self.futures)
        self.runs = []

    def tell(self, *call: Any) -> None:
        """Have every shard make this call: the name of a method of `Shard`, and its arguments."""
        self.told.append(call)

    def tell_each(self, name: str, arguments: Sequence[tuple[Any, ...]]) -> None:
        """Have every shard make the call with arguments of its own."""
        self.told.append([(name, *own) for own in arguments])

    def ask(self, *call: Any) -> list[Any]:
        """Every shard's answer to the same call."""
        self.tell(*call)
        return self._exchange()

    def ask_each(self, name: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Every shard's answer to arguments of its own."""
        self.tell_each(name, arguments)
        return self._exchange()

    def _message(self, shard: int) -> bytes:
        calls = [call[shard] if isinstance(call, list) else call for call in self.told]
        # One string of bytes passes through Dask several times faster than many small arrays do.
        return pickle.dumps(calls, pickle.HIGHEST_PROTOCOL)

    def _exchange(self) -> list[Any]:
        if any(isinstance(call, list) for call in self.told):
            messages = [self._message(s) for s in range(self.count)]
        else:
            messages = [self._message(0)] * self.count
        self.told, self.unsent, began = [], 0, time.perf_counter()
        replies = self._replies(messages)
        size, waited = sum(map(len, messages + replies)), time.perf_counter() - began
        self.counters.update({"round trips": 1, "bytes sent": size, "seconds waited": waited})
        answers = [pickle.loads(reply) for reply in replies]
        for answer in answers:
            if isinstance(answer, OSError):
                raise answer
        return answers

    def _replies(self, messages: list[bytes]) -> list[bytes]:
        async def call_all() -> list[bytes]:
            calls = [run(message) for run, message in zip(self.runs, messages, strict=True)]
            return [await call for call in calls]

        self._check()
        # `client.sync` takes several more turns of the loop, which shows in a round.
        replies = asyncio.run_coroutine_threadsafe(call_all(), self.client.loop.asyncio_loop)
        try:
            watch(replies, self._check)  # a call to a dead actor waits for ever
        finally:
            replies.cancel()
        if isinstance(error := replies.exception(), OSError):
            confirm_loss(self.client, self.workers, error)
            raise WorkerLostError from error  # the worker is there, and the call is lost
        if error:
            self._check()
        return replies.result()

    def _check(self) -> None:
        if any(future.status != "finished" for future in self.futures):
            raise WorkerLostError

    def homes(self, samples: Indices) -> list[Indices]:
        """For each shard, the positions in `samples` of its own."""
        shard = samples % self.count
        order = np.argsort(shard, kind="stable")
        return np.split(order, np.bincount(shard, minlength=self.count).cumsum()[:-1])

    def __getitem__(self, rows: Indices) -> Matrix:
        if self.here:
            return self.here.X[rows]
        homes = self.homes(rows)
        parts = self.ask_each("fetch", [(rows[home],) for home in homes])
        return stacked(parts)[np.argsort(np.concatenate(homes))]

    def slots(self, samples: Indices, parcel_of: Callable[[Indices], Parcel]) -> Indices:
        """Where the shards have these rows, until the next call. Any that they lack are sent."""
        new = self.roster.strangers(samples)
        if len(new):
            if not self.here:
                new = new[np.concatenate(self.homes(new))]  # as the shards would send them
            rows = parcel_of(new)
            self.tell("keep", self.roster.enter(new), rows)
            self.unsent += len(new)
        return self.roster.slot[samples]

    def add(self, sources: Indices, weights: dict[int, Floats], dtype: Any) -> None:
        """`Shard.add` for any number of sources. Less than a batch of rows waits for an `ask`."""
        for batch in slices(len(sources), self.batch):
            slots = self.slots(sources[batch], self._parcel)
            own = {place: weight[batch].astype(dtype) for place, weight in weights.items()}
            full = self.here and self.unsent >= self.batch  # else, fetching rows is the next trip
            (self.ask if full else self.tell)("add", slots, own, dtype)

    def _parcel(self, samples: Indices) -> Parcel:
        if self.here:
            return parcel(self.here, samples, self.packed)
        return joined(self.ask_each("parcel", [(samples[home],) for home in self.homes(samples)]))

    def products(
        self, points: Points, weights: Floats, pairs: Sequence[Pair], dtype: Any
    ) -> list[Floats]:
        """All in one round trip, if the shards have the sources."""
        orders = []
        for rows, sources in pairs:
            homes = self.homes(rows)
            orders.append(np.concatenate(homes))
            self.tell_each("open_sums", [(rows[home],) for home in homes])
            self.add(sources, {SUMS: weights[sources]}, dtype)
            self.tell("close_sums")
        found = [np.empty(len(order)) for order in orders]
        for sums, order, *parts in zip(found, orders, *self.ask("hand_in"), strict=True):
            sums[order] = np.concatenate(parts)
        return found
