"""Metrics for groups: of users by the length of their history, and of known and new targets."""

from collections.abc import Sequence

import numpy as np

from recsweep.core.histories import Array, Histories
from recsweep.evaluation.ranking.metrics import compute_metric
from recsweep.evaluation.ranking.ranks import Ranks

MIN_GROUP_LENGTHS = {"1": 1, "2-3": 2, "4-9": 4, "10-29": 10, "30+": 30}
BY_HISTORY = "/history="
"""Joins a metric's name and a group's, as in `ndcg@10/history=2-3`."""
BY_TARGET = "/targets="
TARGET_KINDS = ("known", "new")
MIN_NEW_SHARE = 0.01
"""Without a catalogue no model can rank new targets, so a smaller share is not reported."""


def split_group(name: str) -> tuple[str, str]:
    """The metric and the group in `name`, such as `history 2-3` or `new targets`; else ''."""
    for separator, template in ((BY_HISTORY, "history {}"), (BY_TARGET, "{} targets")):
        metric, _, group = name.partition(separator)
        if group:
            return metric, template.format(group)
    return name, ""


def group_by_history(lengths: Array) -> dict[str, Array]:
    """A mask over the users for each group that has any."""
    bins = np.digitize(lengths, list(MIN_GROUP_LENGTHS.values())) - 1
    return {name: mask for n, name in enumerate(MIN_GROUP_LENGTHS) if (mask := bins == n).any()}


def average_by_history(per_user: dict[str, Array], lengths: Array) -> dict[str, float]:
    return {
        f"{metric}{BY_HISTORY}{group}": float(values[mask].mean())
        for group, mask in group_by_history(lengths).items()
        for metric, values in per_user.items()
    }


def average_by_target(
    names: Sequence[str], ranks: Ranks, targets: Histories, new: Array
) -> dict[str, float]:
    """The metrics `names` with only the known, and only the `new`, targets.

    Each is a mean over the users who have such a target. The rankings stay as they are.
    """
    means = {}
    for kind, mask in zip(TARGET_KINDS, (~new, new), strict=True):
        if mask.any():
            subset, ranked = targets.where(mask), Ranks(ranks.above[mask], ranks.tied[mask])
            subset = subset.take(np.flatnonzero(subset.lengths))
            for name in names:
                means[f"{name}{BY_TARGET}{kind}"] = float(
                    compute_metric(name, ranked, subset).mean()
                )
    return means
