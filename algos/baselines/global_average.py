"""The same list for everyone, by each item's mean rating."""

import numpy as np
from pydantic import Field

from recsweep.algos.baselines.popularity import FixedScores
from recsweep.algos.privacy.min_readers import Batch
from recsweep.core.context import FitContext
from recsweep.core.histories import Array, Histories
from recsweep.core.settings import Settings


class GlobalAverageConfig(Settings):
    shrinkage: float = Field(10.0, ge=0)
    """Each item starts with this many ratings at the overall mean; 0 is the plain mean."""


class GlobalAverage(FixedScores[GlobalAverageConfig]):
    Config = GlobalAverageConfig
    by_popularity = False

    def fit(self, train: Histories, context: FitContext) -> None:
        ratings = np.empty(0) if train.ratings is None else train.ratings
        rated = np.isfinite(ratings)
        self.by_popularity = len(np.unique(ratings[rated])) < 2
        if self.by_popularity:
            self.scores = train.item_counts().astype(np.float32)
            return
        items, ratings = train.items[rated], ratings[rated].astype(np.float64)
        mean = ratings.mean()
        counts = np.bincount(items, minlength=train.n_items) + self.config.shrinkage
        totals = np.bincount(items, ratings, train.n_items) + self.config.shrinkage * mean
        means = np.divide(totals, counts, out=np.full(train.n_items, mean), where=counts > 0)
        self.scores = means.astype(np.float32)

    def score_supported(self, batch: Batch) -> Array:
        return batch.same_for_everyone(self.scores)

    def notes(self) -> list[str]:
        if self.by_popularity:
            return ["With no ratings that differ, global-average ranks by popularity."]
        return []
