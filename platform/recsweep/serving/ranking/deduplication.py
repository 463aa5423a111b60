"""The best items for many histories, with each work listed once."""

from typing import Any

import numpy as np

from recsweep.core.histories import NO_ITEM, Histories
from recsweep.core.recommender import Recommender
from recsweep.serving.contents.editions import Works
from recsweep.serving.ranking.threshold import Threshold
from recsweep.serving.ranking.top_k import ItemPool, TopK, is_scored


def make_batches(count: int, size: int) -> list[slice]:
    """Return the slices that cut `count` rows into batches of `max(1, size)`."""
    return [slice(start, start + max(1, size)) for start in range(0, count, max(1, size))]


def select_distinct_items(
    model: Recommender[Any],
    threshold: Threshold,
    inputs: Histories,
    seen: Histories,
    pool: ItemPool,
    k: int,
    works: Works | None,
    *,
    popular: bool = True,
) -> TopK:
    """Return a list for each history.

    Args:
        model: The scorer.
        threshold: The `min_readers` rule under which `model` scores.
        inputs: The input histories.
        seen: For each history, the items not to list.
        pool: The items that may be listed.
        k: The length of a list, at most the size of `pool`.
        works: With these, a list holds only the best edition of each work.
        popular: Whether to fill a list with items for which the model has no direct evidence.
    """
    top = TopK.make_empty(len(seen), k)
    # Unscored rows with no seen items all get the same list, so it is computed once.
    empty = np.flatnonzero(~is_scored(model, inputs) & (seen.lengths == 0))
    rows = np.delete(np.arange(len(seen)), empty[1:])
    length = 2 * k if works else k
    while k and len(rows):
        length, unfinished = min(length, len(pool.items)), []
        for span in make_batches(len(rows), threshold.get_batch_size(model)):
            indices = rows[span]
            batch = inputs.take(indices)
            related = None if popular else threshold.find_related(model, batch)
            result = threshold.select_top_k(model, batch, seen.take(indices), pool, length, related)
            # An item without readers is listed only for its score, and never by popularity.
            eligible = (result.scores > -np.inf) | (popular & (threshold.readers[result.items] > 0))
            keep = eligible & (result.items != NO_ITEM)
            has_more = keep[:, -1] & (length < len(pool.items))
            if works:
                keep = keep & works.mark_first(result.items)
            top.items[indices], top.scores[indices] = result.filter_items(keep, k)
            unfinished.append(indices[has_more & (keep.sum(1) < k)])
        rows, length = np.concatenate(unfinished), 4 * length
    top.items[empty], top.scores[empty] = top.items[empty[:1]], top.scores[empty[:1]]
    return top
