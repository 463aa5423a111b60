"""A random sample of a stream of biclusters, drawn for each shape, in little memory.

Each shape keeps the biclusters whose seeded item hashes have the most trailing zeros. So the
sample is the same in whatever order, and on however many threads, biclusters are found.
"""

import numpy as np

from recsweep.algos.gridworld.biclusters.bits import find_lowest_bit, popcount
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array

SIZE_CLASSES = 32
SearchResult = tuple[Array, Array, int, bool]
"""Rows of (hash, shape, item count); the items; the number found; whether the search completed."""


@compile_kernel
def classify_shape(n_users: int, n_items: int) -> int:
    """Biclusters whose sides are within the same powers of two have one shape."""
    return _get_bit_length(n_users) * SIZE_CLASSES + _get_bit_length(n_items)


@compile_kernel
def _get_bit_length(number: int) -> int:
    for shift in (1, 2, 4, 8, 16):
        number |= number >> shift
    return popcount(number)


@compile_kernel
def make_hash_counts() -> Array:
    """By shape and number of trailing zeros: how many admitted hashes have more such zeros."""
    return np.zeros((SIZE_CLASSES * SIZE_CLASSES, 65), np.int32)


@compile_kernel
def admit_hash(hash_counts: Array, shape: int, item_hash: int, limit: int) -> bool:
    """Whether `item_hash` may be in its shape's top `limit`: true for limit * log(N) of N."""
    zeros = find_lowest_bit(item_hash)
    if hash_counts[shape, zeros] >= limit:
        return False
    for level in range(zeros):
        hash_counts[shape, level] += 1
    return True


def select_sample(hashes: Array, shapes: Array, limit: int) -> Array:
    """Return indices of up to `limit` distinct `hashes`, interleaving shapes so prefixes vary."""
    hashes, first = np.unique(hashes, return_index=True)
    zeros = np.bitwise_count((~hashes & (hashes - 1)).view(np.uint64)).astype(np.int16)
    order = np.lexsort((-zeros, shapes[first].astype(np.int16)))
    by_shape = shapes[first[order]]
    rank = np.arange(len(order)) - np.searchsorted(by_shape, by_shape)
    order, rank = order[rank < limit], rank[rank < limit]
    chosen: Array = first[order[np.lexsort((order, rank))[:limit]]]
    return chosen
