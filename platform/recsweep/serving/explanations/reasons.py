"""Why items are recommended: from the model itself, or by leaving history items out."""

from dataclasses import replace
from typing import Any

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.histories import UNSEEN_USER, Array, Histories
from recsweep.core.recommender import Reason, Recommender

MAX_NAMED_ITEMS = 3
"""The maximum number of items that a reason names."""
MAX_EXHAUSTIVE_LENGTH = 16
RECENT_ABLATION_COUNT = 6
MIN_EFFECT_SHARE = 0.1
"""An item whose effect is below this share of the largest effect is not a reason."""
RELATIVE_TOLERANCE = 1e-5


def find_reasons(model: Recommender[Any], inputs: Histories, items: Array) -> list[list[Reason]]:
    """Return why `model`, given each row of `inputs`, lists that row of `items`. -1 pads a row."""
    counts = (items >= 0).sum(1)
    reasons = [
        model.explain(inputs.take(slice(row, row + 1)), items[row, :count])
        if count and inputs.lengths[row]
        else [Reason()] * count
        for row, count in enumerate(counts.tolist())
    ]
    rows = np.flatnonzero([result is None for result in reasons])
    if len(rows):
        computed = _explain_by_ablation(model, inputs.take(rows), np.maximum(items[rows], 0))
        for row, result in zip(rows, computed, strict=True):
            reasons[row] = result[: counts[row]]
    return [result or [] for result in reasons]


def find_catalogue_reasons(
    model: Recommender[Any], inputs: Histories, items: Array
) -> list[list[Reason]]:
    """Return reasons as `find_reasons` does, with only `same`, which depends on no reader."""
    rows = []
    for row, count in enumerate((items >= 0).sum(1).tolist()):
        full = None
        if model.ranks_new_items and count and inputs.lengths[row]:
            full = model.explain(inputs.take(slice(row, row + 1)), items[row, :count])
        rows.append([Reason(same=reason.same) for reason in full] if full else [Reason()] * count)
    return rows


def _explain_by_ablation(
    model: Recommender[Any], inputs: Histories, items: Array
) -> list[list[Reason]]:
    """Return the history items whose removal most lowers the score of each of `items`."""
    # As unseen users, so that nothing stored about the user compensates for the missing item.
    inputs = replace(inputs, users=np.full(len(inputs), UNSEEN_USER))
    ablated = _select_ablations(model, inputs, items)
    rows = inputs.rows[ablated]
    copies = inputs.take(rows)
    keep = np.ones(len(copies.items), bool)
    keep[copies.indptr[:-1] + np.flatnonzero(ablated) - inputs.indptr[rows]] = False
    baseline = model.score_candidates(inputs, items)[rows]
    with np.errstate(invalid="ignore"):
        drops = np.nan_to_num(baseline - model.score_candidates(copies.where(keep), items[rows]))
    # An empty history may be scored on another scale, so there any change counts.
    drops = np.where((copies.lengths == 1)[:, None], abs(drops), drops)
    drops[drops <= RELATIVE_TOLERANCE * abs(baseline)] = 0

    left_out = inputs.where(ablated)
    reasons = []
    for row in range(len(inputs)):
        row_drops = drops[left_out.indptr[row] : left_out.indptr[row + 1]].T
        order = np.argsort(-row_drops, kind="stable")[:, :MAX_NAMED_ITEMS]
        counts = (row_drops > MIN_EFFECT_SHARE * row_drops.max(1, keepdims=True)).sum(1)
        named = zip(left_out[row][order].tolist(), counts.tolist(), strict=True)
        reasons.append([Reason(because=because[:count]) for because, count in named])
    return reasons


def _select_ablations(model: Recommender[Any], inputs: Histories, items: Array) -> Array:
    """Return a mask of the entries to ablate. Ablating a whole history has quadratic cost.

    In a long history it marks the newest entries, and those that alone best score one of `items`.
    """
    in_long = (inputs.lengths > MAX_EXHAUSTIVE_LENGTH)[inputs.rows]
    ablated: Array = ~in_long | (inputs.ages < RECENT_ABLATION_COUNT)
    if in_long.any():
        long, entries = inputs.where(in_long), np.flatnonzero(in_long)
        rows = long.rows
        singles = replace(long, indptr=compute_offsets(np.ones(len(rows))), users=long.users[rows])
        scores = model.score_candidates(singles, items[rows])
        for row in np.flatnonzero(long.lengths):
            span = slice(long.indptr[row], long.indptr[row + 1])
            ablated[
                entries[span][
                    np.argpartition(-scores[span], MAX_NAMED_ITEMS, axis=0)[:MAX_NAMED_ITEMS]
                ]
            ] = True
    return ablated
