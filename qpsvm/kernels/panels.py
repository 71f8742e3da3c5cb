"""The compiled loop behind nearly every kernel value, for dense and sparse data alike.

A panel holds a few dozen target rows, transposed, so that one feature of all of them is a vector.
Each nonzero of a source row then costs one multiply-add on that vector, and the kernel's function
and the product with the coefficients follow while the sums are still in registers.
"""

from typing import Any

import numpy as np

from qpsvm.compiled import brief_jit, inlined, jit
from qpsvm.kernels.simd import exp2, fma, load, minimum, prefetch, store, zeros

PANEL_BYTES = 256  # eight AVX2 registers: as many independent sums as keep both multipliers busy
EXP, POWER, TANH = 0, 1, 2  # the function that turns z = scale × a·b + shifts into K
_FLUSH = 64  # sources summed in working precision before their total moves to float64
_NARROW = 32  # up to this many features per nonzero, clearing every line beats tracking them
_AHEAD = 12  # rows: so far ahead of its turn, a row is asked for from memory
_TANH_LIMIT = 60.0  # 2^z cannot overflow below it, and tanh is 1 to the last bit


def aligned(size: int, dtype: Any) -> Any:
    """Uninitialised memory that starts on a cache line; a load across two lines costs double."""
    itemsize = np.dtype(dtype).itemsize
    raw = np.empty(size + 64 // itemsize, dtype)
    start = -raw.__array_interface__["data"][0] % 64 // itemsize
    return raw[start : start + size]


@jit
def count_nonzeros(X: Any, centre: Any, counts: Any) -> None:
    """Count the nonzeros in each row of X − centre."""
    for i in range(X.shape[0]):
        count = 0
        for k in range(X.shape[1]):
            count += X[i, k] != centre[k]
        counts[i] = count


@jit
def compress(X: Any, centre: Any, starts: Any, features: Any, values: Any, squared: Any) -> None:
    """Write the nonzeros of row i of X − centre from starts[i] on, and its ‖x‖²."""
    found = np.empty(X.shape[1] + 1, np.uint32)
    for i in range(X.shape[0]):
        count, total, first = np.uint64(0), 0.0, np.uint64(starts[i])
        for k in range(X.shape[1]):
            found[count] = k
            count += np.uint64(X[i, k] != centre[k])  # no branch, which would be mispredicted
        for at in range(count):
            value = X[i, found[at]] - centre[found[at]]
            features[first + at], values[first + at] = found[at], value
            total += value * value
        squared[i] = total


@inlined
def _ask_for(features: Any, values: Any, first: Any) -> None:
    """Start to load a row's first dozen nonzeros. The CPU follows a longer row by itself."""
    prefetch(features, np.int64(first))
    prefetch(values, np.int64(first))
    prefetch(values, np.int64(first) + 8)


@brief_jit
def gather(rows: Any, chosen: Any, scale: float, offset: float, room: Any) -> Any:
    """The `chosen` rows as sources: side by side, scaled, and in the precision of `room`.

    They are written to `room` if it has two places for each nonzero.
    """
    starts, features, values, squared, shift = rows
    new_starts, new_shifts = np.zeros(len(chosen) + 1, np.uint64), np.empty(len(chosen), room.dtype)
    firsts, total = np.empty(len(chosen), np.uint64), 0
    for j, row in enumerate(chosen):  # with no inner loop, many cache misses are awaited at once
        total += starts[row + 1] - starts[row]
        firsts[j], new_starts[j + 1] = starts[row], total
        new_shifts[j] = shift * squared[row] + offset
    memory = room if len(room) >= 2 * total else np.empty(2 * total, room.dtype)
    new_values, new_features = memory[:total], memory[total:].view(np.uint32)
    for j in range(len(chosen)):
        _ask_for(features, values, firsts[min(j + _AHEAD, len(chosen) - 1)])
        k = firsts[j]
        for at in range(new_starts[j], new_starts[j + 1]):
            new_features[at], new_values[at] = features[k], scale * values[k]
            k += np.uint64(1)
    return new_starts, new_features, new_values, new_shifts


@inlined
def kernel_value(z: Any, function: int, degree: int) -> Any:
    if function == EXP:
        K = exp2(z)
    elif function == POWER:
        K = z if degree else z * 0.0 + 1.0
        for _ in range(degree - 1):
            K = K * z
    else:
        K = 1.0 - 2.0 / (exp2(minimum(z, _TANH_LIMIT)) + 1.0)
    return K


@jit
def sweep(
    rows: Any,
    targets: Any,
    width: int,
    sources: Any,
    function: int,
    degree: int,
    weights: Any,
    sums: Any,
    block: Any,
    first_column: int,
) -> None:
    """Evaluate K(source j, target i) for all pairs, and use it in one of two ways.

    `weights` is a sparse matrix, by rows, and sums[i, o] += K × weights[j, o]. But if `block` has
    rows, each source has one output o, and block[o, first_column + i] = K, in whole panels.
    """
    starts, features, values, squared, shift = rows
    source_starts, source_features, source_values, source_shifts = sources
    weight_starts, weight_outputs, weight_values = weights
    zero = zeros(block, PANEL_BYTES)
    lanes = len(zero)
    outputs = sums.shape[1]

    # With few features, each has its own line in the panel. With many, only those that the panel
    # uses get one, and all others read the line of zeros.
    longest = 0
    for i in range(min(len(targets), _FLUSH)):
        longest = max(longest, starts[targets[i] + 1] - starts[targets[i]])
    narrow = width <= _NARROW * longest
    if not narrow:
        for i in range(len(targets)):
            longest = max(longest, starts[targets[i] + 1] - starts[targets[i]])
    shift_line, first_total, first_line = lanes, 2 * lanes, (2 + outputs) * lanes
    most_lines = min(width, lanes * longest)
    memory = np.zeros(first_line + (most_lines + 1) * lanes, block.dtype)
    panel = memory[(-np.int64(memory.ctypes.data)) % 64 // block.itemsize :]
    line_of, used = np.zeros(width, np.uint32), np.empty(most_lines + 1, np.uint32)
    for feature in range(width if narrow else 0):
        line_of[feature] = first_line + feature * lanes

    for first in range(0, len(targets), lanes):
        count = min(lanes, len(targets) - first)
        lines: Any = width if narrow else 0
        for lane in range(count):
            row = np.uint64(targets[first + lane])
            panel[np.uint64(shift_line + lane)] = shift * squared[row]
            for k in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
                line = np.int64(line_of[np.uint32(features[k])])
                if not narrow:  # with no branch on `new`, which would be mispredicted
                    new = np.int64(line == 0)
                    line += new * (first_line + lines * lanes)
                    line_of[np.uint32(features[k])], used[np.uint64(lines)] = line, features[k]
                    lines += new
                panel[np.uint64(line + lane)] = values[k]

        for ahead in range(first + lanes, min(first + 2 * lanes, len(targets))):
            _ask_for(features, values, starts[targets[ahead]])

        flush = _FLUSH * (1 + outputs // 8)
        for begin in range(0, len(source_shifts), flush):
            for j in range(np.uint64(begin), np.uint64(min(begin + flush, len(source_shifts)))):
                following = j + np.uint64(1)
                z = load(panel, shift_line, zero) + source_shifts[j]
                for k in range(source_starts[j], source_starts[following]):
                    z = fma(load(panel, line_of[source_features[k]], zero), source_values[k], z)
                K = kernel_value(z, function, degree)
                if len(block):
                    store(block, weight_outputs[j] * block.shape[1] + first_column + first, K)
                    continue
                for k in range(np.uint64(weight_starts[j]), np.uint64(weight_starts[following])):
                    total = first_total + weight_outputs[k] * lanes
                    store(panel, total, fma(K, weight_values[k], load(panel, total, zero)))
            for output in range(outputs):
                total = first_total + output * lanes
                for lane in range(count):
                    sums[np.uint64(first + lane), output] += panel[np.uint64(total + lane)]
                store(panel, total, zero)

        for k in range(lines):
            store(panel, first_line + k * lanes, zero)
            if not narrow:
                line_of[used[k]] = 0
