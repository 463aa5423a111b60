"""The rank that a model gives each target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Recommender
from recsweep.evaluation.ranking.fold import RankingFold
from recsweep.evaluation.ranking.lists import ListCollector
from recsweep.evaluation.ranking.ranks import Ranks as Ranks
from recsweep.evaluation.ranking.ranks import rank_dense, rank_sparse

USERS_PER_SAMPLED_BATCH = 2**14


def rank_targets(
    model: Recommender[Any],
    fold: RankingFold,
    lists: Sequence[ListCollector] = (),
    n_scored: int | None = None,
) -> Ranks:
    """Return the rank of every target of `fold`. Items that `model` does not score come last.

    In full ranking, each of `lists` receives the scores too. `n_scored` is how many items a wrapper
    around a model scores.
    """
    n_scored = n_scored or fold.get_train_for(model).n_items
    sampled = fold.negatives is not None
    step = USERS_PER_SAMPLED_BATCH if sampled else max(1, model.scores_per_batch // n_scored)
    batches = []
    for start in range(0, len(fold.inputs), step):
        rows = slice(start, start + step)
        inputs, targets = fold.inputs.take(rows), fold.targets.take(rows)
        known = replace(inputs.where(inputs.items < n_scored), n_items=n_scored)
        if fold.negatives is not None:
            batches.append(_rank_in_sample(model, known, targets.items, fold.negatives[rows]))
        elif not lists and (sparse := model.score_sparse(known)):
            batches.append(rank_sparse(sparse, n_scored, inputs, targets))
        else:
            scores = _validate_scores(model.score(known), (len(known), n_scored))
            batches.append(rank_dense(scores, inputs, targets))
            for collector in lists:
                collector.add(scores, known)
            del scores  # or two batches would be in memory at once
    return Ranks(*map(np.concatenate, zip(*batches, strict=True)))


def _validate_scores(scores: Array, shape: tuple[int, ...]) -> Array:
    scores = np.asarray(scores)
    if scores.shape != shape:
        raise InputError(f"The model returned scores of shape {scores.shape}, not {shape}.")
    if scores.dtype != np.float32:  # a custom model may return integer counts
        scores = scores.astype(np.float64)
    # If all rows are one broadcast row, only that row is checked.
    if np.isnan((scores if scores.strides[0] else scores[0]).max()):
        raise FloatingPointError("The model gave a NaN score; a lower learning_rate may help.")
    return scores


def _rank_in_sample(
    model: Recommender[Any], known: Histories, targets: Array, negatives: Array
) -> Ranks:
    # Sorted, so that a candidate's position does not reveal whether it is the target.
    candidates = np.sort(np.column_stack([targets, negatives]), axis=1)
    scored = (candidates >= 0) & (candidates < known.n_items)
    scores = model.score_candidates(known, np.where(scored, candidates, 0))
    scores = np.where(scored, _validate_scores(scores, candidates.shape), -np.inf)
    target = scores[candidates == targets[:, None]][:, None]
    return Ranks((scores > target).sum(1), ((scores == target) & (candidates >= 0)).sum(1))
