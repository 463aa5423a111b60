"""The `min_readers` rule for models in which similar users vote for their own items."""

import numpy as np

from recsweep.algos.privacy.min_readers import Batch
from recsweep.algos.sparse.rows import RowArrays, get_row, unpack_rows
from recsweep.algos.sparse.tables import get_arrays
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array, Histories


def sum_supported_votes(batch: Batch, neighbours: Histories) -> Array:
    """Return each item's sum of votes, or -inf where it has fewer than `min_readers` neighbours.

    A neighbour counts for an item only if they share an item of the history that forms a supported
    pair with it. An item's largest votes are lowered to its `min_readers`-th largest, so that a
    user who alone resembles the history can't lift their own items above the rest.

    Args:
        batch: The histories.
        neighbours: For each history, the users who vote and their weights.
    """
    support, scores = batch.support, np.full(batch.allowed.shape, -np.inf, np.float32)
    histories, log = unpack_rows(batch.histories), unpack_rows(support.log)
    indptr, users, weights = get_arrays(neighbours)
    order = np.lexsort((-weights, neighbours.rows))
    by_weight = indptr, users[order], weights[order]
    _sum_votes(histories, batch.pairs, batch.allowed, *by_weight, log, support.min_readers, scores)
    return scores


# fmt: off
@compile_kernel
def _sum_votes(
    histories: RowArrays, pairs: Array, allowed: Array,
    indptr: Array, neighbours: Array, weights: Array,
    log: RowArrays, min_readers: int, scores: Array,
) -> None:
    n_items = scores.shape[1]
    entries, votes = np.full(n_items, -1), np.zeros(n_items, np.int32)
    shared = np.empty(n_items, np.int64)
    for row in range(len(scores)):
        first, last = histories[0][row], histories[0][row + 1]
        for entry in range(first, last):
            entries[histories[1][entry]] = entry
        votes[:] = 0
        for index in range(indptr[row], indptr[row + 1]):
            if neighbours[index] >= len(log[0]) - 1:  # known from feedback alone
                continue
            items, count = get_row(log, neighbours[index]), 0
            for item in items:
                if entries[item] >= first:
                    shared[count] = entries[item]
                    count += 1
            for item in items:
                if allowed[row, item] and _has_pair(pairs, shared, count, item):
                    votes[item] += 1
                    if votes[item] == min_readers:
                        scores[row, item] = min_readers * weights[index]
                    elif votes[item] > min_readers:
                        scores[row, item] += weights[index]
# fmt: on


@compile_kernel
def _has_pair(pairs: Array, entries: Array, count: int, item: int) -> bool:
    for index in range(count):  # noqa: SIM110 (Numba has no generator expressions)
        if pairs[entries[index], item >> 3] & (128 >> (item & 7)):
            return True
    return False
