"""One-vs-one: from a value for each pair of classes, positive for the lesser, to a class."""

import numpy as np

from qpsvm.arrays import Floats, Indices
from qpsvm.compiled import jit


@jit
def winners(f: Floats, order: Indices) -> Indices:
    """The class with most votes in each row.

    Ties go as in LIBSVM: a value of zero votes for the class that is later in `order`, and among
    classes with equal votes the first wins.
    """
    k = len(order)
    rank, votes = np.empty(k, np.intp), np.empty(k, np.intp)
    for place in range(k):
        rank[order[place]] = place
    best = np.empty(len(f), np.intp)
    for row in range(len(f)):
        for c in range(k):
            votes[c] = 0
        pair = 0
        for lesser in range(k):
            won = 0
            for greater in range(lesser + 1, k):
                value = f[row, pair]
                wins = (value > 0) | ((value == 0) & (rank[lesser] > rank[greater]))
                won += wins
                votes[greater] += 1 - wins
                pair += 1
            votes[lesser] += won
        best[row] = order[0]
        for c in order:
            if votes[c] > votes[best[row]]:
                best[row] = c
    return best


@jit
def class_scores(f: Floats, k: int) -> Floats:
    """scikit-learn's "ovr" shape: each class's votes, plus its summed values squeezed into ±1/3."""
    scores, sums = np.zeros((len(f), k)), np.zeros(k)
    for row in range(len(f)):
        pair = 0
        for lesser in range(k):
            for greater in range(lesser + 1, k):
                value = f[row, pair]
                scores[row, lesser] += value >= 0
                scores[row, greater] += value < 0
                sums[lesser] += value
                sums[greater] -= value
                pair += 1
        for c in range(k):
            scores[row, c] += sums[c] / (3 * (abs(sums[c]) + 1))
            sums[c] = 0.0
    return scores
