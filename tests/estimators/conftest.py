import numpy as np
import pytest


@pytest.fixture
def clusters():
    """Makes k overlapping classes of unequal sizes, in 4 features, with the rows shuffled."""

    def make(k=4, n=150, seed=0):
        rng = np.random.default_rng(seed)
        shares = np.linspace(1, 1.4, k)
        y = rng.choice(k, n, p=shares / shares.sum())
        return rng.normal(size=(n, 4)) + 2 * np.eye(4)[y % 4] * (1 + y[:, None] // 4), y

    return make
