"""Sampling of negatives: items outside a user's history."""

import numpy as np

from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import NO_ITEM, Array, Histories


def sample_negatives(
    histories: Histories, rows: Array, count: int, rng: np.random.Generator
) -> Array:
    """`count` uniform draws for each of `rows`; `NO_ITEM` for a user who has every item."""
    draws = rng.random((len(rows), count), dtype=np.float32)
    return _map_to_negatives(histories.indptr, histories.items, histories.n_items, rows, draws)


@compile_kernel
def _map_to_negatives(
    indptr: Array, items: Array, n_items: int, rows: Array, draws: Array
) -> Array:
    """Draw from the first `free` items; a seen item is remapped to an unseen one above them."""
    negatives = np.full(draws.shape, NO_ITEM, np.int64)
    marks, remapped = np.zeros(n_items, np.int32), np.empty(n_items, np.int32)
    for index, row in enumerate(rows):
        seen = items[indptr[row] : indptr[row + 1]]
        for item in seen:
            marks[item] = index + 1
        next_free = free = n_items - len(seen)
        for item in seen:
            if item < free:
                while marks[next_free] == index + 1:
                    next_free += 1
                remapped[item] = next_free
                next_free += 1
        for column in range(draws.shape[1] if free else 0):
            item = min(int(np.float64(draws[index, column]) * free), free - 1)
            negatives[index, column] = remapped[item] if marks[item] == index + 1 else item
    return negatives
