"""What the neighbour models share: their settings and the search."""

from typing import Any

import numpy as np

from recsweep.algos.sparse.recency import RecencySettings
from recsweep.algos.sparse.tables import attach_values, get_arrays, join_rows, transpose_table
from recsweep.algos.sparse.threads import map_chunks
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array, Histories

ROWS_PER_CHUNK = 128
MAX_KEY = 2**63 - 2


class NeighbourSettings(RecencySettings):
    """The similarity of b to a is overlap / (|a|**(1 - asymmetry) |b|**asymmetry + shrinkage)."""

    neighbours: int
    shrinkage: float
    asymmetry: float


def find_neighbours(
    queries: Histories,
    skip: Array,
    index: Histories,
    sizes: Array,
    config: NeighbourSettings,
    threads: int,
    *,
    share_ties: bool,
) -> Histories:
    """For each query, the similarities of its nearest neighbours, except candidate `skip[query]`.

    `index` lists the candidates that have each of the queries' columns. A size is a sum of
    weights, and `sizes` has the candidates'. With `share_ties`, those that tie at the cutoff share
    their weight; otherwise a hash picks among them, which bounds the result's size. Neither
    favours low or high indices.
    """
    norms = sizes.astype(np.float32) ** config.asymmetry
    k = min(config.neighbours, len(sizes))
    rule = (norms, 1 - config.asymmetry, np.float32(config.shrinkage), k, share_ties)
    search: tuple[Any, ...] = (*get_arrays(queries), skip, index.indptr, index.items, *rule)
    parts = map_chunks(
        lambda *span: _find_neighbours(*span, *search), len(skip), ROWS_PER_CHUNK, threads
    )
    return join_rows(parts, len(sizes))


def find_item_neighbours(
    train: Histories, user_damping: float, config: NeighbourSettings, threads: int
) -> Histories:
    """Each item's neighbours, where a user with n items counts n**-user_damping."""
    weights = train.lengths[train.rows] ** -user_damping
    weights /= weights.mean()
    return find_neighbours(
        transpose_table(attach_values(train, weights.astype(np.float32))),
        np.arange(train.n_items),
        train,
        np.bincount(train.items, weights, train.n_items),
        config,
        threads,
        share_ties=False,
    )


def estimate_max_pairs(train: Histories, neighbours: int) -> int:
    """Return an upper bound on the cells of a table with `neighbours` for each item."""
    pairs = train.n_items * min(train.n_items, neighbours)
    return min(pairs, int(np.square(train.lengths).sum()))


@compile_kernel
def find_kth_largest(keys: Array, k: int) -> int:
    """By bisection, whose passes vectorise: several times faster than a heap or quickselect."""
    low, high = 0, MAX_KEY
    while low < high:
        middle = low + (high - low + 1) // 2
        count, min_above, max_below = 0, high, low
        for index in range(len(keys)):
            key = keys[index]
            count += int(key >= middle)
            min_above = min(min_above, key if key >= middle else high)
            max_below = max(max_below, key if key < middle else low)
        if count == k:
            return min_above
        low, high = (min_above, high) if count > k else (low, max_below)
    return low


# fmt: off
@compile_kernel
def _find_neighbours(
    start: int, end: int, indptr: Array, columns: Array, weights: Array, skip: Array,
    posting_indptr: Array, postings: Array,
    norms: Array, query_power: float, shrinkage: np.float32, k: int, share_ties: bool,
) -> tuple[Array, Array, Array]:
    overlaps = np.zeros(len(norms), np.float32)
    bits = overlaps.view(np.int32)  # in the same order as the floats, which are not negative
    touched, keys = np.empty(len(norms) + 1, np.int32), np.empty(len(norms), np.int64)
    lengths = np.zeros(end - start, np.int64)
    indices, values = np.empty(0, np.int32), np.empty(0, np.float32)
    total = 0
    for row in range(start, end):
        count, size = 0, 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            column, weight = columns[entry], weights[entry]
            size += weight
            for other in postings[posting_indptr[column] : posting_indptr[column + 1]]:
                slot = np.uint32(other)  # unsigned, to skip the negative index check
                touched[np.uint32(count)] = other
                count += int(overlaps[slot] == 0)
                overlaps[slot] += weight
        if 0 <= skip[row] < len(norms):
            overlaps[skip[row]] = 0

        norm = np.float32(size**query_power)
        for i in range(count):
            slot = np.uint32(touched[i])
            overlaps[slot] /= norm * norms[slot] + shrinkage
            tiebreak = 0 if share_ties else _hash_pair(row, touched[i])
            keys[i] = np.int64(bits[slot]) << 32 | tiebreak
        cutoff = find_kth_largest(keys[:count], k) if count > k else 0
        above = tied = 0
        for i in range(count):
            above += int(keys[i] > cutoff)
            tied += int(keys[i] == cutoff)

        if total + count > len(indices):
            indices = np.concatenate((indices, np.empty(total + count, np.int32)))
            values = np.concatenate((values, np.empty(total + count, np.float32)))
        for i in range(count):
            slot = np.uint32(touched[i])
            if keys[i] >= cutoff and overlaps[slot] > 0:
                indices[total] = slot
                values[total] = overlaps[slot] * (1 if keys[i] > cutoff else (k - above) / tied)
                total += 1
                lengths[row - start] += 1
            overlaps[slot] = 0
    return lengths, indices[:total].copy(), values[:total].copy()


@compile_kernel
def _hash_pair(first: int, second: int) -> np.int64:
    """32 well-mixed bits."""
    bits = (np.uint64(first) << np.uint64(32) | np.uint64(second)) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64((bits ^ bits >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(32))
# fmt: on
