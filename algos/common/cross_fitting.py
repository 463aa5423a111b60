"""Fitting a base model on a log without the targets that another model will learn from."""

from dataclasses import replace
from typing import Any

import numpy as np

from recsweep.core.context import FitContext
from recsweep.core.histories import UNSEEN_USER, Array, Histories
from recsweep.core.recommender import Recommender


class Subset:
    """Some entries of a log, renumbered so that every user and item occurs, as `fit` requires.

    Args:
        log: Training data.
        keep: A mask of the entries that stay.
        name: Identifies the subset. Cached stages are shared under this name and the seed.
    """

    def __init__(self, log: Histories, keep: Array, name: str) -> None:
        part = log.where(keep)
        self.name, self.is_whole = name, bool(keep.all())
        self.has_item = part.item_counts() > 0
        """For each item of the whole log, whether it occurs here."""
        has_user = part.lengths > 0
        self._users = np.where(has_user, np.cumsum(has_user) - 1, UNSEEN_USER)
        self.train = self.renumber(part.take(np.flatnonzero(has_user))).numbered()

    def fit(self, base: Recommender[Any], context: FitContext) -> None:
        """Fit `base` on the subset. It can then score only histories from `renumber`."""
        child = replace(context, seconds={}) if self.is_whole else context.for_other_data(self.name)
        with context.timed("base"):
            base.fit(self.train, replace(child, items=None))  # The catalogue has other indices.

    def renumber(self, histories: Histories) -> Histories:
        """`histories` of the whole log in the subset's indices, without the items that it lacks."""
        users = np.where(histories.users == UNSEEN_USER, UNSEEN_USER, self._users[histories.users])
        return replace(renumber_items(histories, self.has_item), users=users)


def renumber_items(histories: Histories, has_item: Array) -> Histories:
    """Return `histories` with only the items that `has_item` marks, numbered consecutively."""
    known, indices = histories.where(has_item[histories.items]), has_item.cumsum(dtype=np.int32) - 1
    return replace(known, items=indices[known.items], n_items=int(has_item.sum()))
