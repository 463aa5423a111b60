"""Sparse products at a few candidates, for several weightings of a history at once.

`weights` is (entries, weightings), and each product is (histories, candidates, weightings).
"""

import numpy as np

from recsweep.core.compiled import compile_float_kernel, compile_kernel
from recsweep.core.histories import Array

# fmt: off

@compile_float_kernel
def sum_table_rows(
    starts: Array, rows: Array, weights: Array, candidates: Array, n_items: int,
    indptr: Array, columns: Array, values: Array,
) -> Array:
    """Each history's weighted sums of a table's `rows`. Of equal candidates, the last gets them."""
    count, width = candidates.shape[1], weights.shape[1]
    sums = np.zeros((len(candidates), count, width), np.float32)
    slots, hits = np.full(n_items, -1, np.int32), np.empty(n_items + 1, np.int64)
    for history in range(len(candidates)):
        for slot in range(count):
            slots[candidates[history, slot]] = slot
        row_sums = sums[history]
        for entry in range(starts[history], starts[history + 1]):
            hit_count = 0
            for cell in range(indptr[rows[entry]], indptr[rows[entry] + 1]):  # without a branch
                hits[np.uint32(hit_count)] = cell
                hit_count += int(slots[np.uint32(columns[np.uint64(cell)])] >= 0)
            for cell in hits[:hit_count]:
                index, value = np.uint32(slots[np.uint32(columns[cell])]), values[cell]
                for weighting in range(width):
                    row_sums[index, weighting] += weights[entry, weighting] * value
        for slot in range(count):
            slots[candidates[history, slot]] = -1
    return sums


@compile_float_kernel
def dot_profiles(
    starts: Array, items: Array, weights: Array, candidates: Array, n_tokens: int,
    indptr: Array, tokens: Array, values: Array,
) -> Array:
    """The dot products of candidates' sparse vectors with weighted sums of the history's."""
    count, width = candidates.shape[1], weights.shape[1]
    dots = np.zeros((len(candidates), count, width), np.float32)
    token_rows = np.zeros(n_tokens, np.uint32)  # Row 0 of the profile stands for every other token.
    for history in range(len(candidates)):
        inputs, used = items[starts[history] : starts[history + 1]], 1
        profile = np.zeros((1 + (indptr[inputs + 1] - indptr[inputs]).sum(), width), np.float32)
        for entry in range(starts[history], starts[history + 1]):
            for cell in range(indptr[items[entry]], indptr[items[entry] + 1]):
                if not token_rows[tokens[cell]]:
                    token_rows[tokens[cell]] = used
                    used += 1
                index = token_rows[tokens[cell]]
                for weighting in range(width):
                    profile[index, weighting] += weights[entry, weighting] * values[cell]
        for slot, item in enumerate(candidates[history]):
            for cell in range(indptr[item], indptr[item + 1]):
                index = token_rows[np.uint32(tokens[np.uint64(cell)])]
                if index:
                    for weighting in range(width):
                        dots[history, slot, weighting] += profile[index, weighting] * values[cell]
        for item in inputs:
            for cell in range(indptr[item], indptr[item + 1]):
                token_rows[tokens[cell]] = 0
    return dots


@compile_kernel
def filter_table_rows(
    items: Array, pairs: Array, indptr: Array, columns: Array, values: Array
) -> tuple[Array, Array, Array]:
    """A table's rows for `items`, with only the cells that their packed bits in `pairs` mark."""
    ends = np.zeros(len(items) + 1, np.int64)
    cells, total = np.empty((indptr[items + 1] - indptr[items]).sum() + 1, np.int64), 0
    for row, item in enumerate(items):
        for cell in range(indptr[item], indptr[item + 1]):
            cells[total] = cell
            total += int(pairs[row, columns[cell] >> 3] & (128 >> (columns[cell] & 7)) != 0)
        ends[row + 1] = total
    return ends, columns[cells[:total]], values[cells[:total]]

# fmt: on
