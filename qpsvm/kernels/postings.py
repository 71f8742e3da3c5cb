"""Kernel values for text-like data, in which two rows share few of their many features.

An index lists, for each feature, the target rows that have it. A source row then costs one
operation per feature that it shares with a target, however many it has.
"""

from typing import Any

import numpy as np

from qpsvm.compiled import jit
from qpsvm.kernels.panels import PANEL_BYTES, kernel_value
from qpsvm.kernels.simd import load, store, zeros


@jit
def index(rows: Any, targets: Any, width: int, like: Any) -> Any:
    """The `targets` by columns, in the precision of `like`, with their shifts in whole panels."""
    starts, features, values, squared, shift = rows
    begins = np.zeros(width + 2, np.uint32)
    for row in targets:
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            begins[np.uint32(features[k] + 2)] += 1
    for feature in range(2, width + 2):
        begins[feature] += begins[feature - 1]
    holders, entries = np.empty(begins[-1], np.uint16), np.empty(begins[-1], like.dtype)
    lanes = PANEL_BYTES // like.itemsize
    own_shifts = np.zeros((len(targets) + lanes - 1) // lanes * lanes, like.dtype)
    for i in range(len(targets)):
        own_shifts[i] = shift * squared[targets[i]]
        for k in range(np.uint64(starts[targets[i]]), np.uint64(starts[targets[i] + 1])):
            after = np.uint32(features[k] + 1)
            holders[begins[after]], entries[begins[after]] = i, values[k]
            begins[after] += 1
    return begins, holders, entries, own_shifts


@jit
def fill(
    postings: Any, sources: Any, function: int, degree: int, block: Any, slots: Any, first: int
) -> None:
    """block[slots[j], first + i] = K(source j, target i), in whole panels."""
    begins, holders, entries, shifts = postings
    source_starts, source_features, source_values, source_shifts = sources
    zero = zeros(block, PANEL_BYTES)
    dots = np.zeros(len(shifts), block.dtype)
    for j in range(len(slots)):
        for k in range(source_starts[j], source_starts[j + 1]):
            feature, value = source_features[k], source_values[k]
            for at in range(np.uint64(begins[feature]), np.uint64(begins[feature + 1])):
                dots[holders[at]] += value * entries[at]
        for at in range(0, len(shifts), len(zero)):
            z = load(dots, at, zero) + load(shifts, at, zero) + source_shifts[j]
            store(block, slots[j] * block.shape[1] + first + at, kernel_value(z, function, degree))
            store(dots, at, zero)
