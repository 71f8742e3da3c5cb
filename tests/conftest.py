import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores Ctrl-C


@pytest.fixture
def blobs():
    """Two overlapping classes. Linear, C = 1: w = (1.113, 1.157), b = 0.156, 27 support vectors."""
    y = np.tile([-1, 1], 50)
    return np.random.default_rng(0).normal(size=(100, 2)) + y[:, None], y


@pytest.fixture
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = Path(os.environ.get("QPSVM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set QPSVM_DATA to their folder")
    return folder


@pytest.fixture
def noisy_cube():
    """A regression in which a narrow kernel leaves most variables free, and strongly coupled."""
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(2400, 3))
    return X, np.sin(6 * X).sum(axis=1) + rng.normal(scale=0.5, size=len(X))
