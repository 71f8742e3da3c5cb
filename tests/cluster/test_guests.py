"""The two ends of the rows that shards keep, with no cluster between them."""

import numpy as np
import pytest

import qpsvm
from qpsvm.backends.dask.guests import Guests, Roster
from qpsvm.backends.dask.parcels import parcel
from qpsvm.kernels import products
from qpsvm.kernels.points import Points


@pytest.mark.parametrize("room", [0, 25, 1000])
def test_slots_name_the_right_rows_within_the_room(room):
    rng, kernel = np.random.default_rng(0), qpsvm.RBF(0.3)
    X = rng.normal(size=(100, 6)) * (rng.random((100, 6)) < 0.3)  # some rows are empty
    points = Points.of(kernel, X)
    roster, guests, sent = Roster(100, room), Guests(points), 0
    for size in rng.integers(1, 40, 200):
        samples = rng.integers(100, size=size)
        if len(new := roster.strangers(samples)):
            guests.keep(roster.enter(new), parcel(points, new, packed=True))
        slots, sent = roster.slot[samples], sent + len(new)
        K = products.block(guests.points, slots, points, points.everything)
        assert np.allclose(K, np.exp(-0.3 * ((X[samples, None] - X) ** 2).sum(axis=2)))
        single = products.product(
            points, points.everything, guests.points, slots, K[:, 0], np.float32
        )
        assert np.allclose(single, K[:, 0] @ K, atol=1e-4)
        assert guests.points.count == roster.count <= max(room, 40)
    assert (sent == 100) == (room > 100)
