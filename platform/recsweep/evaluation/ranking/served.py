"""A model's ranking as a saved model would serve it under `min_readers`."""

from typing import Any

import numpy as np

from recsweep.algos.privacy.min_readers import (
    SCORES_PER_BATCH,
    Batch,
    compute_supported_scores,
    get_batch_size,
)
from recsweep.algos.privacy.support import Support
from recsweep.core.context import State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Recommender
from recsweep.core.seeding import make_rng


class ThresholdedModel(Recommender[Any]):
    """The model's supported items first, then the other supported items by popularity.

    Args:
        model: A fitted model.
        train: Its training data, as a log over all the items that it scores.
        min_readers: The minimum number of users who must support an item.
        k: The length of the longest list that is measured.
        public: For a model that ranks new items, a mask of those that need no readers to be listed.
    """

    scores_per_batch = SCORES_PER_BATCH

    def __init__(
        self,
        model: Recommender[Any],
        train: Histories,
        min_readers: int,
        k: int,
        public: Array | None = None,
    ) -> None:
        super().__init__(model.config)
        self.model, self.support, self.k = model, Support(train, min_readers), k
        counts, supported = self.support.counts, self.support.supported
        self.allowed = supported if public is None else supported | public
        tiebreaks = make_rng(0, "shortlist ties").permutation(len(counts))
        self.tie_ranks = np.argsort(np.lexsort((tiebreaks, -counts)))
        self.fallback = np.where(supported, counts - counts.max() - 1.0, -np.inf)

    def score(self, histories: Histories) -> Array:
        step = get_batch_size(histories.n_items)
        batches = (histories.take(slice(i, i + step)) for i in range(0, len(histories), step))
        return np.concatenate(list(map(self._score_batch, batches)))

    def _score_batch(self, histories: Histories) -> Array:
        allowed = np.tile(self.allowed, (len(histories), 1))
        allowed[histories.rows, histories.items] = False
        batch = Batch.build(self.support, histories, allowed, self.tie_ranks, self.k)
        scores = compute_supported_scores(self.model, batch)
        scored = scores != -np.inf
        # Float64, so that adding a row's lowest score to the counts merges none of them.
        served: Array = self.fallback + scores.min(1, where=scored, initial=0, keepdims=True)
        np.copyto(served, scores, where=scored)
        return served

    def state(self) -> State:
        return self.model.state()

    def load_state(self, state: State) -> None:
        self.model.load_state(state)
