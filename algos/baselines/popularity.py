"""The simplest baseline: one list for all users, ranked by each item's user count."""

import numpy as np

from recsweep.algos.privacy.min_readers import Batch
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Recommender
from recsweep.core.settings import Settings


class FixedScores[C: Settings](Recommender[C]):
    """A baseline whose `scores`, one for each item, are the same for every history."""

    seeded = False
    baseline = True
    scores: Array

    def score(self, histories: Histories) -> Array:
        return np.broadcast_to(self.scores, (len(histories), len(self.scores)))

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        return self.scores[candidates]

    def state(self) -> State:
        return {"scores": self.scores}

    def load_state(self, state: State) -> None:
        self.scores = state["scores"]


class Popularity(FixedScores[Settings]):
    def fit(self, train: Histories, context: FitContext) -> None:
        self.scores = train.item_counts().astype(np.float32)

    def score_supported(self, batch: Batch) -> Array:
        return batch.same_for_everyone(batch.support.counts)
