"""Custom metrics: functions from all users' top-k lists to a value for each user."""

from typing import NamedTuple

import numpy as np

from recsweep.core.errors import InputError, format_error
from recsweep.core.histories import Array, Histories
from recsweep.core.settings import import_object
from recsweep.evaluation.ranking.fold import RankingFold


class TopLists(NamedTuple):
    """The argument of a custom metric. Items are numbered as in `train`."""

    items: Array
    """Users by k: each list, best first. -1 pads a short one."""
    hits: Array
    """Users by k: whether the listed item is one of the user's targets."""
    targets: Histories
    histories: Histories
    """The input history of each user."""
    train: Histories


def mark_targets(items: Array, fold: RankingFold) -> Array:
    """Return a mask of the entries of `items`, users by k, that are targets in `fold`."""
    targets, width = fold.targets, fold.targets.n_items + 1
    listed = np.arange(len(items))[:, None] * width + items
    return np.isin(listed, targets.rows * width + targets.items)


def compute_custom_metric(name: str, items: Array, fold: RankingFold) -> Array:
    lists = TopLists(
        items, mark_targets(items, fold), fold.targets, fold.inputs, fold.listable_train
    )
    try:
        values = np.asarray(import_object(name)(lists), np.float64)
    except Exception as error:
        raise InputError(f"The metric {name} failed: {format_error(error)}") from error
    if values.shape != (len(items),) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(
            f"The metric {name} must return one finite value for each user, of 0 or more."
        )
    return values
