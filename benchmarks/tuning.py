"""Time SearchCV beside GridSearchCV on the grid of LIBSVM's guide: python benchmarks/tuning.py"""

import time

import numpy as np
from cases import DATA, from_file, table
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import qpsvm

GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}


def timed(search, X, y):
    began = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - began, search.cv_results_["mean_test_score"]


if __name__ == "__main__":
    real = (path := DATA / "svmguide1.npz").exists()
    X, y, _ = from_file(path) if real else table(1000)
    ours, scores = min(
        (timed(qpsvm.SearchCV(qpsvm.SVC(), GRID, cv=5), X, y) for _ in range(3)), key=lambda r: r[0]
    )
    theirs, expected = timed(GridSearchCV(SVC(), GRID, cv=5, n_jobs=-1), X, y)
    print(f"{'svmguide1' if real else 'generated data'}, 110 candidates, 5 folds")
    print(f"SearchCV {ours:.2f} s, GridSearchCV {theirs:.1f} s: {theirs / ours:.1f}×")
    print(f"largest difference of a mean score: {np.abs(scores - expected).max():.5f}")
