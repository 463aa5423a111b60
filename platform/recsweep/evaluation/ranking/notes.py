"""Notes on the effects of a split on the data, shown with the scores."""

import numpy as np

from recsweep.core.histories import Array, Histories
from recsweep.data.interactions import Interactions
from recsweep.evaluation.protocol import Part
from recsweep.evaluation.ranking.groups import MIN_NEW_SHARE, group_by_history
from recsweep.evaluation.ranking.protocol import RankingProtocol


def format_period(times: Array, dated: bool) -> str:
    first, last = (
        np.datetime64(int(time), "s").astype("datetime64[D]") if dated else f"time {time:.15g}"
        for time in (times.min(), times.max())
    )
    return f"from {first} to {last}"


def describe_target_changes(data: Interactions, protocol: RankingProtocol) -> list[str]:
    """Return notes on where merging repeats in `data` changes the targets under `protocol`."""
    notes, reading = [], data.reading
    if protocol.split == "leave-one-out" and (count := reading.get("changed_last_items")):
        notes.append(
            f"{count:,} of {len(data.user_ids):,} users end with a repeat. A repeat is merged "
            "into its first row, so their target is an earlier row."
        )
    elif protocol.split == "fixed" and (count := reading.get("held_out_repeats")):
        notes.append(
            f"{count:,} of the validation and test rows repeat an earlier row's user and item. "
            "A repeat is merged into its first row, so they are not targets."
        )
    elif protocol.split == "time" and (count := reading.get("repeats")):
        notes.append(
            f"{count:,} of the rows are repeats. A repeat is merged into its first row, so an "
            "item that a user had before the cut-off is never their target."
        )
    return notes


def describe_rating_filter(log: Histories, protocol: RankingProtocol) -> list[str]:
    if protocol.min_rating is not None and log.ratings is None:
        return ["The data has no ratings, so min_rating drops nothing."]
    if protocol.lowest_rating is None or log.ratings is None:
        return []
    return [f"Only ratings of {protocol.lowest_rating:g} and up are kept."]


def describe_unseen_items(targets: Histories, n_trained: int, catalogue: bool) -> list[str]:
    share = float((targets.items >= n_trained).mean())
    if share < MIN_NEW_SHARE:
        return []
    models = "a model that can't use the catalogue" if catalogue else "every model"
    return [
        f"{share:.0%} of the targets are items that training never saw; {models} ranks those last."
    ]


def describe_time_split(
    inputs: Histories, targets: Histories, users: Array, part: Part, dated: bool
) -> list[str]:
    assert targets.times is not None
    groups = group_by_history(inputs.lengths[users])
    sizes = ", ".join(f"{mask.sum():,} with {name}" for name, mask in groups.items())
    return [
        f"The {part} period runs {format_period(targets.times, dated)}. "
        f"Users by their number of earlier items: {sizes}."
    ]


def describe_new_users(inputs: Histories, targets: Histories, part: Part) -> list[str]:
    if not (count := int(((inputs.lengths == 0) & (targets.lengths > 0)).sum())):
        return []
    return [
        f"Users with nothing before the {part} period ({count:,}) are not scored: "
        "no model has anything of theirs to go on."
    ]
