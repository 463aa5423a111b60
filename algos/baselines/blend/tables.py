"""Item-to-item co-occurrence tables and SVD embeddings, computed without gradient training."""

from typing import Any, NamedTuple

import numpy as np

from recsweep.algos.sparse.neighbours import (
    NeighbourSettings,
    find_item_neighbours,
    find_kth_largest,
)
from recsweep.algos.sparse.tables import attach_values, get_values, join_rows
from recsweep.algos.sparse.threads import map_chunks
from recsweep.core.arrays import compute_offsets
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array, Histories
from recsweep.core.seeding import make_rng

SECONDS_PER_DAY = 86_400
USER_DAMPING = 0.25
"""A user with n items counts n**-USER_DAMPING."""
ITEMS_PER_CHUNK = 512
MIN_RELATIVE_NORM = 1e-4
"""An embedding under this fraction of the largest norm is rounding error, and stays small."""


class Window(NamedTuple):
    """Two items that are `gap` positions apart in a history have the weight gap**-decay."""

    before: int
    after: int
    decay: float


def build_tables(train: Histories, neighbours: int, threads: int) -> dict[str, Histories]:
    """A power under 1 favours votes from many history items; one over 1, a single large vote.

    Each table's cells have a mean of 1.
    """
    following, around = Window(0, 12, 1.0), Window(20, 20, 0.5)
    windows = [(following, neighbours), (around, neighbours), (around, -(-neighbours // 5))]
    next_, near, close = _build_window_tables(train, windows, threads)
    settings = NeighbourSettings(neighbours=neighbours, shrinkage=10, asymmetry=0.4)
    powers = {
        "next": (next_, 0.5),
        "near": (near, 0.5),
        "close": (close, 1.5),
        "together": (find_item_neighbours(train, 2 * USER_DAMPING, settings, threads), 2.0),
    }
    tables = {}
    for name, (table, power) in powers.items():
        values = get_values(table) ** power
        values *= train.n_items**2 / max(values.sum(dtype=np.float64), 1e-30)
        tables[name] = attach_values(table, values)
    return tables


def compute_svd_embeddings(train: Histories, size: int) -> Array:
    """A unit vector for each item, from the leading singular vectors of the log."""
    from scipy.sparse.linalg import aslinearoperator, eigsh

    weights = train.lengths[train.rows] ** -USER_DAMPING * train.item_counts()[train.items] ** -0.3
    matrix: Any = train.matrix(weights).astype(np.float64)
    size = min(size, *matrix.shape)
    # ARPACK can't find all of a matrix's vectors.
    matrix.resize((len(train) + 1, train.n_items + 1))
    by_users = matrix.shape[0] < matrix.shape[1]
    smaller = matrix if by_users else matrix.T
    gram = aslinearoperator(smaller) @ aslinearoperator(smaller.T)
    # Run to convergence: a few randomised rounds would make lists depend on how users are numbered.
    # `svds` does not pass its generator on to the restarts that repeated singular values cause.
    squares, axes = eigsh(gram, size, tol=1e-8, rng=make_rng(0, "taste"))
    singular = np.sqrt(squares.clip(min=1e-12))
    vectors = ((matrix.T @ axes) / singular if by_users else axes)[:-1] * np.sqrt(singular)
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors /= np.maximum(norms, MIN_RELATIVE_NORM * norms.max())
    return np.ascontiguousarray(vectors, np.float32)


def _build_window_tables(
    train: Histories, windows: list[tuple[Window, int]], threads: int
) -> list[Histories]:
    """A table for each window, with that many neighbours for each item."""
    counts = train.item_counts()
    by_item = (compute_offsets(counts), np.argsort(train.items, kind="stable"))
    days = np.zeros(len(train.items)) if train.times is None else train.times / SECONDS_PER_DAY
    log = (train.indptr, train.items, train.rows, days)
    norms = tuple(((counts + 3) ** -power).astype(np.float32) for power in (0.6, 0.3))

    def build_table(window: Window, neighbours: int) -> Histories:
        by_gap = np.arange(1, 1 + window.after, dtype=np.float32) ** -window.decay

        def count_chunk(start: int, end: int) -> tuple[Array, Array, Array]:
            return _count_pairs(start, end, by_item, log, window.before, by_gap, norms, neighbours)

        return join_rows(
            map_chunks(count_chunk, train.n_items, ITEMS_PER_CHUNK, threads), train.n_items
        )

    return [build_table(*spec) for spec in windows]


@compile_kernel
def _count_pairs(
    start: int,
    end: int,
    by_item: tuple[Array, Array],
    log: tuple[Array, Array, Array, Array],
    before: int,
    by_gap: Array,
    norms: tuple[Array, Array],
    limit: int,
) -> tuple[Array, Array, Array]:
    (starts, entries), (indptr, items, rows, days) = by_item, log
    sums, touched = np.zeros(len(starts) - 1, np.float32), np.empty(len(starts), np.int32)
    bits, keys = sums.view(np.int32), np.empty(len(sums), np.int64)  # in the floats' order
    lengths, total = np.zeros(end - start, np.int64), 0
    capacity = (end - start) * min(limit, len(sums))
    columns, values = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    for item in range(start, end):
        count = 0
        for entry in entries[starts[item] : starts[item + 1]]:
            first, last = indptr[rows[entry]], indptr[rows[entry] + 1]
            weight = np.float32((last - first) ** -USER_DAMPING)
            for other in range(max(first, entry - before), min(last, entry + 1 + len(by_gap))):
                if other != entry:
                    day_factor = np.sqrt(np.sqrt(np.float32(1 + abs(days[other] - days[entry]))))
                    touched[count] = column = np.uint32(items[other])
                    count += int(sums[column] == 0)
                    sums[column] += weight * by_gap[abs(other - entry) - 1] / day_factor
        for index in range(count):
            column = np.uint32(touched[index])
            sums[column] *= norms[0][item] * norms[1][column]
            keys[index] = bits[column]
        # Items that tie at the threshold are all excluded, so that no item index is favoured.
        threshold = find_kth_largest(keys[:count], limit + 1) if count > limit else 0
        for index in range(count):
            column = np.uint32(touched[index])
            if keys[index] > threshold:
                columns[total], values[total] = column, sums[column]
                total += 1
                lengths[item - start] += 1
            sums[column] = 0
    return lengths, columns[:total].copy(), values[:total].copy()
