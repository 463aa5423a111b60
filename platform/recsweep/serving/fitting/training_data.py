"""Building a saved model's training data from a log, feedback and erasures."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import UNSEEN_USER, Histories
from recsweep.data.catalogue.model import Catalogue
from recsweep.data.interactions import Interactions
from recsweep.serving.contents.feedback import FeedbackLabels, add_labels
from recsweep.serving.contents.model import filter_by_rating
from recsweep.serving.contents.users import UserTable, get_max_rating, insert_items, pad_rows
from recsweep.serving.ranking.threshold import limit_items
from recsweep.serving.storage.ledger import Ledger


class TrainingData(NamedTuple):
    """What a model is fitted on, and what is saved beside it."""

    train: Histories
    users: UserTable
    item_ids: list[str]
    """Of the items of `train`."""
    user_ids: list[str]
    """Of the rows of `train`."""
    catalogue: Catalogue | None
    """The items of `train`, and then the new ones. `users` numbers the items in this order."""

    def to_interactions(self, data: Interactions) -> Interactions:
        """Return `data`, from which this was made, restricted to `train` and with its indices."""
        numbers = {item: number for number, item in enumerate(data.item_ids.tolist())}
        # An item that only the feedback names gets the empty row or column that is added last.
        items = np.array([numbers.get(item, len(numbers)) for item in self.item_ids])
        categories, rewards = data.categories, data.rewards
        return replace(
            data,
            histories=self.train,
            user_ids=np.array(self.user_ids, object),
            item_ids=np.array(self.item_ids, object),
            noise=None,
            catalogue=self.catalogue,
            categories=None if categories is None else pad_rows(categories, 1).take(items),
            rewards=None if rewards is None else np.pad(rewards, ((0, 0), (0, 1)))[:, items],
        )


def build_training_data(
    data: Interactions, erased: set[str], ledger: Ledger, min_rating: float | None
) -> TrainingData:
    """Return the log without the erased users and with the feedback. No history is too short.

    Args:
        data: The log, with its catalogue if there is one.
        erased: The users to leave out.
        ledger: The directory's feedback.
        min_rating: Lower ratings stay in the histories, but are not trained on.
    """
    log, ids = data.histories, data.user_ids
    if erased:
        kept = np.flatnonzero([user not in erased for user in ids])
        log, ids = log.take(kept), ids[kept]
    users = dict(zip(ids.tolist(), range(len(ids)), strict=True))
    items = {item: number for number, item in enumerate(data.item_ids.tolist())}
    log, labels = _merge_feedback(log, users, items, ledger, data.dated)

    trained = filter_by_rating(log, min_rating).item_counts() > 0
    if not trained.any():
        cause = "every user was erased" if not users else f"no rating is {min_rating} or more"
        raise InputError(f"{data.name} leaves nothing to fit on: {cause}.")
    item_ids = list(compress(items, trained))
    catalogue = None if data.catalogue is None else data.catalogue.reindex(item_ids)
    # An item that was only disliked can be listed as a new one, so its users must keep it.
    known = item_ids if catalogue is None else catalogue.ids.tolist()
    log, labels = _renumber_items(log, labels, list(items), known)

    liked = limit_items(filter_by_rating(log, min_rating), len(item_ids))
    in_train = liked.lengths > 0
    log = replace(log, users=np.where(in_train, np.cumsum(in_train) - 1, UNSEEN_USER))
    return TrainingData(
        train=liked.take(np.flatnonzero(in_train)).numbered(),
        users=UserTable(list(users), log, int(in_train.sum()), log.lengths, labels),
        item_ids=item_ids,
        user_ids=list(compress(users, in_train)),
        catalogue=catalogue,
    )


def _renumber_items(
    log: Histories, labels: dict[str, FeedbackLabels], old_ids: list[str], ids: list[str]
) -> tuple[Histories, dict[str, FeedbackLabels]]:
    """Reindex `log` and `labels` from `old_ids` to `ids`, dropping items not in `ids`."""
    if ids[: len(old_ids)] == old_ids:
        return replace(log, n_items=len(ids)), labels
    new = dict(zip(ids, range(len(ids)), strict=True))
    numbers = np.array([new.get(item, -1) for item in old_ids], np.int32)
    log = log.where(numbers[log.items] >= 0)
    labels = {
        user: {int(numbers[item]): likes for item, likes in value.items() if numbers[item] >= 0}
        for user, value in labels.items()
    }
    return replace(log, items=numbers[log.items], n_items=len(ids)), labels


def _merge_feedback(
    log: Histories, users: dict[str, int], items: dict[str, int], ledger: Ledger, dated: bool
) -> tuple[Histories, dict[str, FeedbackLabels]]:
    """Add the feedback in `ledger` to `log`, and its new ids to `users` and `items`.

    A disliked item leaves its user's history, so that no model learns it as a hit.
    """
    latest = 0.0 if log.times is None else float(log.times.max(initial=0))
    added: dict[int, dict[int, float]] = {}
    labels: dict[str, FeedbackLabels] = {}
    for entry in ledger.feedback:
        liked = added.setdefault(users.setdefault(entry.user, len(users)), {})
        positive, negative = (
            [items.setdefault(item, len(items)) for item in ids]
            for ids in (entry.liked, entry.disliked)
        )
        add_labels(labels.setdefault(entry.user, {}), positive, negative)
        for item in positive:
            liked.setdefault(item, entry.time if dated else latest)
    log = replace(pad_rows(log, len(users) - len(log)), n_items=len(items))
    for row, liked in added.items():
        for number in log[row].tolist():
            liked.pop(number, None)
    additions = {row: list(liked.items()) for row, liked in added.items()}
    log = insert_items(log, additions, get_max_rating(log))
    keep = np.ones(len(log.items), bool)
    for user, value in labels.items():
        row, disliked = users[user], [item for item, likes in value.items() if not likes]
        keep[log.indptr[row] : log.indptr[row + 1]] = ~np.isin(log[row], disliked)
    return log if keep.all() else log.where(keep), labels
