"""Ranking metrics for each user: their expected values over every order of tied items."""

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array, Histories
from recsweep.evaluation.ranking.metric_names import Metric
from recsweep.evaluation.ranking.ranks import Ranks


def compute_metric(name: str, ranks: Ranks, targets: Histories) -> Array:
    """Return the metric `name` for each user. `ranks` covers `targets`, at least one per user."""
    kind, cutoff = Metric.parse(name)
    k = min(cutoff or targets.n_items, targets.n_items)
    first, end = np.minimum(ranks.above, k), np.minimum(ranks.above + ranks.tied, k)
    starts = targets.indptr[:-1]
    values: Array
    if kind == "ndcg":
        gains = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(k) + 2))])
        gained = np.add.reduceat((gains[end] - gains[first]) / ranks.tied, starts)
        values = gained / gains[np.minimum(targets.lengths, k)]
    elif kind in ("precision", "recall"):
        hits = np.add.reduceat((end - first) / ranks.tied, starts)
        values = hits / (targets.lengths if kind == "recall" else cutoff or k)
    else:
        order = np.lexsort((ranks.above, targets.rows))
        above, tied = ranks.above[order], ranks.tied[order]
        if kind == "map":
            precisions = _compute_precisions(above, tied, targets, k)
            values = np.add.reduceat(precisions, starts) / np.minimum(targets.lengths, k)
        else:
            weights = np.ones(k) if kind == "hr" else 1 / np.arange(1, k + 1)
            tied_targets = _count_ties(above, targets)[1]
            values = _score_first_hit(above[starts], tied[starts], tied_targets[starts], weights)
    return values


def _count_ties(above: Array, targets: Histories) -> tuple[Array, Array]:
    """For targets in order of rank: how many targets rank higher, and how many share the tie."""
    sizes = np.unique(targets.rows * (targets.n_items + 1) + above, return_counts=True)[1]
    higher = np.repeat(compute_offsets(sizes)[:-1], sizes) - targets.indptr[targets.rows]
    return higher, np.repeat(sizes, sizes)


def _compute_precisions(above: Array, tied: Array, targets: Histories, k: int) -> Array:
    """The expected precision at each target's rank, which counts as 0 past the cut-off."""
    higher, tied_targets = _count_ties(above, targets)
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, k + 1))])
    first, end = np.minimum(above, k), np.minimum(above + tied, k)
    reciprocals = harmonic[end] - harmonic[first]
    # Each of the tie's earlier positions holds another target with this probability.
    density = (tied_targets - 1) / np.maximum(tied - 1, 1)
    sums = (higher + 1) * reciprocals + density * (end - first - (above + 1) * reciprocals)
    return np.asarray(sums / tied)


@compile_kernel
def _score_first_hit(above: Array, tied: Array, tied_targets: Array, weights: Array) -> Array:
    """The expected `weights` of the first target's rank, given each user's best tie of targets."""
    values = np.zeros(len(above))
    for user in range(len(above)):
        missed = 1.0
        for step in range(min(tied[user] - tied_targets[user] + 1, len(weights) - above[user])):
            hit = tied_targets[user] / (tied[user] - step)
            values[user] += missed * hit * weights[above[user] + step]
            missed *= 1 - hit
    return values
