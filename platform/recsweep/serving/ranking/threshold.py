"""Lists and reasons that are supported by at least `min_readers` other readers."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from recsweep.algos.privacy.min_readers import Batch, compute_supported_scores, get_batch_size
from recsweep.algos.privacy.support import Support, get_bits
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender
from recsweep.serving.contents.items import Items
from recsweep.serving.explanations.reasons import (
    MAX_NAMED_ITEMS,
    find_catalogue_reasons,
    find_reasons,
)
from recsweep.serving.ranking.filters import Matcher
from recsweep.serving.ranking.top_k import (
    ItemPool,
    TopK,
    is_scored,
    select_from_scores,
    select_top_k,
)


def validate_min_readers(value: Any) -> int:
    """Return `value` as a valid `min_readers`, or raise `InputError`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"min_readers must be a whole number of 1 or more, not {value!r}.")
    return int(value)


def limit_items(histories: Histories, n_items: int) -> Histories:
    """Return `histories` with only the first `n_items` items, which are all that a model knows."""
    if histories.n_items == n_items:
        return histories
    return replace(histories.where(histories.items < n_items), n_items=n_items)


class Threshold:
    """What may be listed, and the model's own lists and reasons. This is `min_readers=1`.

    Args:
        items: All the items.
        readers: For each item, the count of readers that lists may depend on.
        ranks_new_items: Whether the model scores all the items, or only the trained ones.
    """

    min_readers = 1
    pool: ItemPool
    _support: Support | None = None

    def __init__(self, items: Items, readers: Array, ranks_new_items: bool) -> None:
        self.items, self.readers = items, readers
        self.n_scored = items.count_scored(ranks_new_items)
        self.visible: Array = (readers > 0) | items.public
        self.matcher = Matcher(items, self.visible)
        order = items.by_hash[(self.visible if ranks_new_items else readers > 0)[items.by_hash]]
        self.pool = ItemPool.from_items(
            order[np.argsort(-readers[order], kind="stable")], self.n_scored
        )

    def get_batch_size(self, model: Recommender[Any]) -> int:
        """Return how many histories `model` should be given at a time."""
        return model.scores_per_batch // self.n_scored

    def filter_inputs(self, model: Recommender[Any], histories: Histories) -> Histories:
        """Return the part of `histories` that is the input of `model`."""
        return limit_items(histories, self.n_scored)

    def find_related(self, model: Recommender[Any], inputs: Histories) -> Array | None:
        """Return a (rows, items) mask of the items that `model` has direct evidence for.

        It is None for a model that scores no other items.
        """
        return model.find_related(inputs, self._support)

    def select_top_k(
        self,
        model: Recommender[Any],
        inputs: Histories,
        seen: Histories,
        pool: ItemPool,
        k: int,
        related: Array | None = None,
    ) -> TopK:
        """Return the top `k` of `pool` for each row of `inputs`, excluding that row of `seen`.

        `pool` is a subset of `self.pool`. Items outside `related`, a result of `find_related`, get
        no score.
        """
        if related is not None:
            scores = np.asarray(model.score_among(inputs, related & pool.mask))
            return select_from_scores(scores, seen, pool, k)
        return select_top_k(model, inputs, seen, pool, k)

    def find_reasons(
        self, model: Recommender[Any], inputs: Histories, items: Array
    ) -> list[list[Reason]]:
        """Return why `model`, given each row of `inputs`, lists that row of `items`."""
        return find_reasons(model, inputs, items)


class SupportedThreshold(Threshold):
    """`min_readers` above 1. An item with fewer readers is treated as one that has none.

    `support` holds the readers who count, over the items that the model scores.
    """

    def __init__(self, items: Items, support: Support, ranks_new_items: bool) -> None:
        self.support = self._support = support
        self.min_readers = support.min_readers
        readers = np.zeros(len(items.ids), np.int64)
        readers[: len(support.counts)] = support.counts * support.supported
        super().__init__(items, readers, ranks_new_items)

    def get_batch_size(self, model: Recommender[Any]) -> int:
        return get_batch_size(self.n_scored)

    def filter_inputs(self, model: Recommender[Any], histories: Histories) -> Histories:
        if not model.ranks_new_items:
            histories = histories.where(self.readers[histories.items] > 0)
        return limit_items(histories, self.n_scored)

    def select_top_k(
        self,
        model: Recommender[Any],
        inputs: Histories,
        seen: Histories,
        pool: ItemPool,
        k: int,
        related: Array | None = None,
    ) -> TopK:
        allowed = np.tile(pool.mask, (len(seen), 1)) if related is None else related & pool.mask
        allowed[seen.rows, seen.items] = False
        allowed[~is_scored(model, inputs)] = False
        batch = Batch.build(self.support, inputs, allowed, pool.ranks, k)
        return select_from_scores(compute_supported_scores(model, batch), seen, pool, k)

    def find_reasons(
        self, model: Recommender[Any], inputs: Histories, items: Array
    ) -> list[list[Reason]]:
        usable, pairs = self.support.filter_entries(inputs)
        mask = get_bits(pairs, np.maximum(items, 0)[usable.rows])
        rows = find_reasons(model, usable, items)
        if model.ranks_new_items:
            # Only matches in the catalogue may come from the whole history. A rare item's readers
            # could otherwise show in which of the other items are named.
            shortened = np.flatnonzero(usable.lengths < inputs.lengths)
            matches = find_catalogue_reasons(model, inputs.take(shortened), items[shortened])
            for row, full_reasons in zip(shortened.tolist(), matches, strict=True):
                pairs_of_reasons = zip(rows[row], full_reasons, strict=True)
                rows[row] = [replace(old, same=match.same) for old, match in pairs_of_reasons]
        groups = [reason.group for reasons in rows for reason in reasons if reason.group]
        readers = iter(
            self.support.count_group_readers(Histories.from_lists(groups, inputs.n_items))
        )
        for row, reasons in enumerate(rows):
            row_mask = mask[usable.indptr[row] : usable.indptr[row + 1]]
            for rank, reason in enumerate(reasons):
                count = int(next(readers)) if reason.group else 0
                partners = usable[row][row_mask[:, rank]].tolist()
                reasons[rank] = self._restrict_reason(
                    reason, int(items[row, rank]), partners, count
                )
        return rows

    def _restrict_reason(
        self, reason: Reason, item: int, partners: list[int], group_readers: int
    ) -> Reason:
        """Return the part of `reason` whose items form one supported group with `item`.

        `partners` are the history's items that form a supported pair with `item`. The matches in
        `reason.same` are facts of the catalogue, and need no readers.
        """
        is_partner = set(partners).__contains__
        because = list(filter(is_partner, reason.because))
        set_aside = list(filter(is_partner, reason.set_aside))
        group, readers = reason.group, min(reason.readers, group_readers)
        if readers < self.min_readers:
            if group or (reason.because and not because):
                # The model's own reason is unsupported, but its score depends on `partners` alone.
                because = [other for other in reversed(partners) if other not in set_aside]
            group, readers = [], 0
        because = self.support.extend_group([item, *group], because)[:MAX_NAMED_ITEMS]
        set_aside = self.support.extend_group([item, *group, *because], set_aside)
        return Reason(because, set_aside, group, readers, reason.same)
