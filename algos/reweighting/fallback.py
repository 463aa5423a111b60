"""Whether the network ranks held-back users' targets better than its base does.

The test reads ranks alone. A loss is unsuitable: scaling all scores lowers it, and moves no item.
"""

import numpy as np
import torch
from scipy.special import stdtrit

from recsweep.algos.common.episodes import Batch, Examples
from recsweep.algos.reweighting.network import Encoder, Network
from recsweep.core.histories import Array

ALPHA = 0.01
INTERIM_ALPHA = 0.001
"""Only evidence this strong ends the test early, so that its level hardly changes."""
MAX_EXAMPLES = 4096
INTERIM_SIZES = (512, 1024, 2048)


@torch.no_grad()
def is_ranking_improved(
    network: Network, encoder: Encoder, examples: Examples, cutoff: int, rng: np.random.Generator
) -> bool:
    """Whether `network` raises the NDCG at `cutoff`, and significantly lowers the log ranks.

    Few users' targets reach the top of a list, so a test of NDCG alone would often miss a real
    gain. Every target has a rank.
    """
    examples = examples.take(slice(MAX_EXAMPLES))
    base, gains, checkpoints = encoder.base, np.empty((2, 0)), list(INTERIM_SIZES)
    step = int(np.clip(base.scores_per_batch // examples.log.n_items, 1, INTERIM_SIZES[0]))
    for start in range(0, len(examples), step):
        batch = examples.take(slice(start, start + step)).make_batch(rng)
        adjusted, baseline = (
            measure_ranking(base.score_adjusted(batch.inputs, None, adjustment), batch, cutoff)
            for adjustment in (network(encoder.encode(batch.inputs)), None)
        )
        gains = np.hstack([gains, adjusted - baseline])
        if checkpoints and gains.shape[1] >= checkpoints[0]:
            checkpoints.pop(0)
            users = examples.users[: gains.shape[1]]
            if all(is_mean_positive(row, users, INTERIM_ALPHA) for row in gains):
                return True
    ndcg, log_rank = gains
    return is_mean_positive(log_rank, examples.users, ALPHA) and bool(ndcg.sum() > 0)


def is_mean_positive(gains: Array, users: Array, alpha: float) -> bool:
    """A one-sided t-test of `gains` at level `alpha`. Each of the `users` is one observation."""
    _, user_indices = np.unique(users, return_inverse=True)
    means = np.bincount(user_indices, gains) / np.bincount(user_indices)
    if len(means) < 2:
        return False
    standard_error = means.std(ddof=1) / len(means) ** 0.5
    return bool(means.mean() > stdtrit(len(means) - 1, 1 - alpha) * standard_error)


def measure_ranking(scores: Array, batch: Batch, cutoff: int) -> Array:
    """(2, examples): the NDCG, and the targets' mean of -log(rank). `scores` is overwritten."""
    inputs, targets = batch.inputs, batch.targets
    scores[inputs.rows, inputs.items] = -np.inf
    target_scores = np.split(scores[targets.rows, targets.items], targets.indptr[1:-1])
    scores.sort(axis=1)
    below = [
        (row.searchsorted(x, "left") + row.searchsorted(x, "right") - 1) / 2  # ties share a rank
        for row, x in zip(scores, target_scores, strict=True)
    ]
    ranks = scores.shape[1] - np.concatenate(below)
    ideal = np.cumsum(1 / np.log2(np.arange(cutoff) + 2))[np.minimum(targets.lengths, cutoff) - 1]
    dcg = np.bincount(targets.rows, (ranks <= cutoff) / np.log2(ranks + 1))
    return np.stack([dcg / ideal, -np.bincount(targets.rows, np.log(ranks)) / targets.lengths])
