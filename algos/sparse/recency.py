"""Weighting a history so that its newest items count most."""

import numpy as np
from pydantic import Field

from recsweep.core.histories import Array, Histories
from recsweep.core.settings import Settings

# Smaller weights make denormal products, which many CPUs handle slowly.
MIN_WEIGHT = 1e-20


class RecencySettings(Settings):
    recency_decay: float = Field(1.0, gt=0, le=1)
    """In scoring, an item with n later items in the history counts decay**n; 1 is no decay."""


def weigh_by_recency(histories: Histories, decay: float) -> Array:
    """A float32 weight for each entry of `histories.items`."""
    by_age = np.maximum(decay ** np.arange(histories.lengths.max(initial=0)), MIN_WEIGHT)
    weights: Array = by_age.astype(np.float32)[histories.ages]
    return weights
