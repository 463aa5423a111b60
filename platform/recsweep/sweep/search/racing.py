"""Which configurations are clearly dominated after a few paired seeds."""

import numpy as np
from scipy.special import stdtrit

from recsweep.core.histories import Array

RACE_SEEDS = 3
SIGNIFICANCE = 0.025


def find_dominated(scores: Array) -> Array:
    """A mask over the rows of `scores`, configurations by seeds, of those that the best dominates.

    Three seeds can agree by chance, and the leader's mean has selection bias. So a gap must pass
    two one-sided paired t-tests: one with its own variance, and one with the variance pooled over
    all gaps, at a Bonferroni-corrected level.
    """
    others, seeds = len(scores) - 1, scores.shape[1]
    if not others:
        return np.zeros(1, bool)
    leader = scores.mean(axis=1).argmax()
    gaps = scores[leader] - scores
    variances = gaps.var(axis=1, ddof=1)
    # The median ignores configurations that collapse; for three seeds it is ln 2 of the mean.
    pooled = np.median(np.delete(variances, leader)) / np.log(2)
    margin = stdtrit(seeds - 1, 1 - SIGNIFICANCE) * np.sqrt(variances / seeds)
    pooled_margin = stdtrit(others + 1, 1 - SIGNIFICANCE / others) * np.sqrt(pooled / seeds)
    dominated: Array = gaps.mean(axis=1) > np.maximum(margin, pooled_margin)
    return dominated
