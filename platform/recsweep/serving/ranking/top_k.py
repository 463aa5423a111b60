"""Selecting each user's top-k items from scores."""

from typing import Any, NamedTuple, Self

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import NO_ITEM, Array, Histories
from recsweep.core.recommender import Recommender, SparseScores
from recsweep.serving.ranking.turns import NextTurnScorer

MIN_LANE_COUNT = 256


class TopK(NamedTuple):
    """The top items and their scores, each of shape (rows, k)."""

    items: Array
    """`NO_ITEM` pads a row where too few items are left."""
    scores: Array
    """-inf where the model gave no score, and the item was chosen by popularity."""

    @classmethod
    def make_empty(cls, rows: int, k: int) -> Self:
        """Return a result of shape (`rows`, `k`) that holds only padding."""
        return cls(np.full((rows, k), NO_ITEM), np.full((rows, k), -np.inf, np.float32))

    def filter_items(self, keep: Array, k: int) -> "TopK":
        """Return, of each row, the first `k` items that the mask `keep` marks."""
        order = np.argsort(~keep, axis=1, kind="stable")[:, :k]
        rows = np.arange(len(keep))[:, None]
        items, scores = np.where(keep, self.items, NO_ITEM), np.where(keep, self.scores, -np.inf)
        return TopK(items[rows, order], scores[rows, order])


class ItemPool(NamedTuple):
    """The items that may be listed."""

    items: Array
    """In tie-breaking order."""
    ranks: Array
    """For each item that the model scores; of two that tie, the lower one is listed first."""
    mask: Array
    """For each item that the model scores, whether it is in the pool."""

    @classmethod
    def from_items(cls, items: Array, n_items: int) -> Self:
        """Return the pool of `items`, in that order, out of the first `n_items`."""
        ranks = np.full(n_items, len(items))
        ranks[items] = np.arange(len(items))
        return cls(items, ranks, ranks < len(items))

    def restrict(self, mask: Array) -> "ItemPool":
        """Return the part of the pool that the `mask` marks."""
        kept = self.items.compress(mask.take(self.items))
        return ItemPool(kept, self.ranks, self.mask & mask[: len(self.mask)])


def select_top_k(
    model: Recommender[Any], inputs: Histories, seen: Histories, pool: ItemPool, k: int
) -> TopK:
    """Return `model`'s top `k` items of `pool` for each row of `inputs`, excluding `seen`."""
    top = TopK.make_empty(len(seen), k)
    rows = np.arange(len(seen))
    if sparse := model.score_sparse(inputs):
        _fill_from_sparse(top, sparse, seen, pool)
        rows = np.flatnonzero(top.items[:, -1] == NO_ITEM)
    if len(rows):
        has_input = is_scored(model, inputs)
        scored = rows[has_input[rows]]
        by_row: dict[int, Array | None] = dict.fromkeys(rows.tolist())
        if len(scored):
            by_row.update(
                zip(
                    scored.tolist(),
                    np.asarray(model.score_among(inputs.take(scored), pool.mask)),
                    strict=True,
                )
            )
        _fill_from_dense(top, by_row, seen, pool)
    top.scores[top.scores == 0] = -np.inf  # No evidence: popularity has ordered these.
    return top


def is_scored(model: Recommender[Any], inputs: Histories) -> Array:
    """Return a mask of the `inputs` that `model` ranks. Only a policy ranks empty rows."""
    return np.asarray((inputs.lengths > 0) | isinstance(model, NextTurnScorer))


def select_from_scores(scores: Array, seen: Histories, pool: ItemPool, k: int) -> TopK:
    """Return the top `k` in `pool` that are not in `seen`, from each history's `scores`."""
    top = TopK.make_empty(len(seen), k)
    _fill_from_dense(top, dict(enumerate(scores)), seen, pool)
    return top


def _fill_from_sparse(top: TopK, sparse: SparseScores, seen: Histories, pool: ItemPool) -> None:
    """Fill the rows of `top` that have at least k positive scores in `pool`."""
    k = top.items.shape[1]
    allowed = pool.mask.copy()
    for row in range(len(seen)):
        span = slice(sparse.indptr[row], sparse.indptr[row + 1])
        allowed[seen[row]] = False
        usable = allowed[sparse.items[span]]
        allowed[seen[row]] = pool.mask[seen[row]]
        items, scores = sparse.items[span][usable], sparse.scores[span][usable]
        if len(items) >= k:
            best = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
            best = best[np.lexsort((pool.ranks[items[best]], -scores[best]))[:k]]
            top.items[row], top.scores[row] = items[best], scores[best]


def _fill_from_dense(
    top: TopK, scores: dict[int, Array | None], seen: Histories, pool: ItemPool
) -> None:
    """Fill the rows of `top` that are keys of `scores`. None marks an unscored history."""
    k, (pool_items, ranks, mask) = top.items.shape[1], pool
    lanes = max(MIN_LANE_COUNT, 2 * k)
    values = np.full(-(-seen.n_items // lanes) * lanes, -np.inf, np.float32)
    upper_bound = (mask - np.float32(0.5)) * np.float32(np.inf)
    for row, dense in scores.items():
        np.minimum(-np.inf if dense is None else dense, upper_bound, out=values[: seen.n_items])
        values[seen[row]] = -np.inf
        # More than k values reach this bound, and few exceed it: far cheaper than a partition.
        maxima = np.sort(values.reshape(-1, lanes).max(0))
        if np.isnan(maxima[-1]):
            raise InputError("The model gave a NaN score. Fit it with a lower learning_rate.")
        floor = maxima[-k - 1]
        best = np.flatnonzero(values > floor)
        best = best[np.lexsort((ranks[best], -values[best]))[:k]]
        if len(best) < k:
            tied = values == floor
            tied[seen[row]] = False
            # Usually nearly all items tie, and then the first few of the pool suffice.
            first = pool_items[: k + seen.lengths[row]]
            first = first if tied[first].sum() >= k - len(best) else pool_items
            best = np.concatenate([best, first[tied[first]][: k - len(best)]])
        top.items[row, : len(best)], top.scores[row, : len(best)] = best, values[best]
