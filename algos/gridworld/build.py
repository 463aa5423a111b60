"""Constructing the states (sections 4.1 and 5.2): mine, choose, project and place."""

import heapq

import numpy as np
from threadpoolctl import threadpool_limits

from recsweep.algos.gridworld.biclusters.mining import Biclusters
from recsweep.algos.gridworld.biclusters.placement import assign_cells, project_to_grid
from recsweep.algos.gridworld.grid import CENTRING_SHARE, Grid
from recsweep.algos.gridworld.pool import mine_pool
from recsweep.algos.gridworld.settings import GridworldConfig
from recsweep.algos.gridworld.similarity import Embedding, compute_centroids, learn_embedding
from recsweep.algos.sparse.rows import RowArrays, get_row, make_rows, replace_row, unpack_rows
from recsweep.core.compiled import compile_kernel
from recsweep.core.context import FitContext
from recsweep.core.histories import Array, Histories
from recsweep.core.seeding import derive_seed

COVERAGE_DECAY = 0.5
"""Multiplies a user's weight each time a selected bicluster contains them."""
SIZE_DISCOUNT = 0.6
"""Without it the largest biclusters, which are the least specific, would always be selected."""


def build_grid(config: GridworldConfig, train: Histories, context: FitContext) -> Grid:
    log = make_rows(train.indptr, train.items, train.n_items)
    pool, size = mine_pool(config, log, context)
    # These products are small, and one thread makes the grid the same for any `threads`.
    with threadpool_limits(1):
        return _lay_out_grid(config, pool, size, log, context)


def _lay_out_grid(
    config: GridworldConfig, pool: Biclusters, size: int, log: Histories, context: FitContext
) -> Grid:
    embedding, embeddings = None, np.empty(0)
    if config.uses_embedding:
        learned = context.shared(
            "taste",
            {"size": config.embedding_size},
            lambda: learn_embedding(log, config.embedding_size, derive_seed(context.seed, "taste")),
        )
        embedding = Embedding.from_state(learned, config.overlap_weight)
        embeddings = embedding.embed(log)[0]

    with context.timed("placement"):
        if config.selection == "cover":
            chosen = pool.take(select_cover(pool.members, log, embeddings, size * size))
        else:
            chosen = pool.take(np.arange(min(size * size, len(pool))))
        if len(chosen) < size * size:
            last, empty = size * size - 1, log.items[:0]
            chosen = Biclusters(
                replace_row(chosen.members, last, empty), replace_row(chosen.items, last, empty)
            )
        products = _compute_gram_matrix(
            chosen.members, embeddings if config.likeness == "taste" else None
        )
        points = project_to_grid(products, size, derive_seed(context.seed, "projection"))
        return Grid(
            config, chosen.take(assign_cells(points, size, config.placement)), log, embedding
        )


def _compute_gram_matrix(members: Histories, embeddings: Array | None) -> Array:
    """Return the inner products of the states' unit user vectors, or of their centroids."""
    if embeddings is None:
        vectors = members.matrix(members.lengths[members.rows] ** -0.5)
        products = (vectors @ vectors.T).toarray()
    else:
        centres = compute_centroids(members, embeddings, CENTRING_SHARE * embeddings.mean(axis=0))
        products = centres @ centres.T
    return np.asarray(products)


def select_cover(members: Histories, log: Histories, embeddings: Array, count: int) -> Array:
    """The best `count` rows of `members`, greedily. `embeddings` are the users' unit vectors."""
    # Each item's weight is split among its readers, so that rare items' readers count for more.
    catalogue = log.matrix() @ (1 / np.maximum(log.item_counts(), 1))
    weights = 1 / len(log) + catalogue / log.n_items
    sizes = members.lengths.astype(float)
    pair_sums = np.square(members.matrix() @ embeddings).sum(axis=1) - sizes
    mean_cosine = pair_sums / np.maximum(sizes * (sizes - 1), 1)
    quality = np.maximum(mean_cosine, 0.01) ** 2 / sizes**SIZE_DISCOUNT
    return _run_lazy_greedy(unpack_rows(members), quality, weights, min(count, len(members)))


@compile_kernel
def _run_lazy_greedy(members: RowArrays, quality: Array, weights: Array, count: int) -> Array:
    """Gains only decrease, so a recomputed gain that exceeds every stale one is the maximum."""
    chosen = np.empty(count, np.int64)
    stale = [(-np.inf, row) for row in range(len(quality))]
    taken = 0
    while taken < count:
        row = heapq.heappop(stale)[1]
        gain = 0.0
        for user in get_row(members, row):
            gain += weights[user] * quality[row]
        if len(stale) and -gain > stale[0][0]:
            heapq.heappush(stale, (-gain, row))
            continue
        chosen[taken] = row
        taken += 1
        for user in get_row(members, row):
            weights[user] *= COVERAGE_DECAY
    return chosen
