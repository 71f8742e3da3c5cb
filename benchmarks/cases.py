"""The cases that benchmarks/peers.py times: those of a data folder, and generated ones."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_classification, make_friedman1
from sklearn.preprocessing import normalize, scale

DATA = Path(os.environ.get("QPSVM_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Case:
    """`timed` is "fit", "predict" (all test rows at once) or "rows" (one at a time)."""

    name: str
    model: str
    params: dict
    source: tuple  # a function that returns X, y and the test rows, then its arguments
    timed: str = "fit"
    optimum: float | None = None  # the least ½αᵀPα + qᵀα, if it is known
    training_accuracy: float | None = None

    def load(self):
        return self.source[0](*self.source[1:])


def from_file(path, rows=None):
    with np.load(path) as arrays:

        def matrix(name):
            if f"{name}_data" not in arrays:
                return arrays.get(name)
            parts = tuple(arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
            return sp.csr_matrix(parts, shape=tuple(arrays[f"{name}_shape"]))

        return matrix("X")[:rows].copy(), arrays["y"][:rows], matrix("X_test")


def workloads(folder):
    """The cases of the folder's workloads.json."""
    cases = []
    for name, entry in json.loads((folder / "workloads.json").read_text()).items():
        model = "SVR" if "epsilon" in entry["params"] else "SVC"
        source = from_file, folder / entry["file"], entry.get("rows")
        known = entry.get("optimum"), entry.get("training_accuracy")
        cases.append(Case(name, model, entry["params"], source, entry.get("timed", "fit"), *known))
    return cases


def table(n, features=20, classes=2):
    """Standardised rows in classes that overlap, and as many rows again to test on."""
    X, y = make_classification(
        2 * n, features, n_informative=10, n_classes=classes, flip_y=0.02, random_state=0
    )
    X = scale(X)
    return X[:n], y[:n], X[n:]


def surface(n):
    X, y = make_friedman1(n, noise=1.0, random_state=0)
    return scale(X), scale(y), None


def documents(n, words=20_000, length=50):
    """Sparse rows of unit length, in which a few words are common and most are rare."""
    rng = np.random.default_rng(0)
    columns = (words ** rng.uniform(size=n * length)).astype(int) - 1  # Zipf's law
    counts = (np.ones(n * length), (np.repeat(np.arange(n), length), columns))
    X = normalize(sp.csr_matrix(counts, shape=(n, words)))
    score = X @ rng.normal(size=words)
    return X, 1 * (score > np.median(score)), None


def embeddings(n, width=384, topics=100):
    """Dense rows of unit length, as a neural encoder gives: a few strong directions, and noise."""
    rng = np.random.default_rng(1)
    y, centres = rng.integers(2, size=n), 0.4 * rng.normal(size=(2, 6, topics))
    mixed = centres[y, rng.integers(6, size=n)] + rng.normal(size=(n, topics))
    X = mixed / np.sqrt(1 + np.arange(topics)) @ rng.normal(size=(topics, width))
    return normalize(X + 0.5 * rng.normal(size=X.shape)), y, None


def _rbf(**params):
    return {"kernel": "rbf", "gamma": 0.05, **params}


# The rest of the family, and shapes that the public data lacks.
GENERATED = [
    Case("small", "SVC", _rbf(C=1), (table, 500)),
    Case("table", "SVC", _rbf(C=10), (table, 20_000)),
    Case("large-C", "SVC", _rbf(C=1e6, gamma=0.002), (table, 3000)),
    Case("dense-wide", "SVC", _rbf(C=1, gamma=0.002), (table, 6000, 500)),
    Case("embeddings", "SVC", _rbf(C=1, gamma=1), (embeddings, 4000)),
    Case("embeddings-large", "SVC", _rbf(C=1, gamma=1), (embeddings, 15_000)),
    Case("text", "SVC", _rbf(C=10, gamma=1), (documents, 6000)),
    Case("ten-classes", "SVC", _rbf(C=10), (table, 10_000, 20, 10)),
    Case("nu-svc", "NuSVC", _rbf(nu=0.3), (table, 10_000)),
    Case("regression", "SVR", _rbf(C=10, epsilon=0.1), (surface, 10_000)),
    Case("one-class", "OneClassSVM", _rbf(nu=0.1), (table, 20_000)),
    Case("ls-svm", "LSSVR", _rbf(C=10), (surface, 6000)),
    Case("table-linear", "SVC", {"kernel": "linear", "C": 1}, (table, 100_000)),
    Case("regression-linear", "SVR", {"kernel": "linear", "C": 1}, (surface, 20_000)),
    Case("text-linear", "SVC", {"kernel": "linear", "C": 1}, (documents, 50_000, 1_000_000)),
    Case("predict", "SVC", _rbf(C=10), (table, 10_000), "predict"),
    Case("one-row", "SVC", _rbf(C=10), (table, 10_000), "rows"),
    Case("one-row-small", "SVC", _rbf(C=1), (table, 500), "rows"),
    Case("one-row-classes", "SVC", _rbf(C=10), (table, 5000, 20, 10), "rows"),
]
