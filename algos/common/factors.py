"""Scoring for the models in which a score is a user's vector times an item's. Needs no torch."""

from abc import abstractmethod

import numpy as np

from recsweep.algos.sparse.votes import explain_votes
from recsweep.core.context import State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender
from recsweep.core.settings import Settings

GATHERED_PER_PASS = 2**20


class FactorModel[C: Settings](Recommender[C]):
    baseline = True
    uses_torch = True
    scores_per_batch = 2**22

    arrays: State
    """`history_embeddings`, `target_embeddings`, and `item_bias` where the model has one."""

    @abstractmethod
    def embed_users(self, histories: Histories) -> Array: ...

    def set_arrays(self, arrays: State) -> None:
        """Set the trained `arrays`, which must be finite."""
        self.arrays = arrays
        if not all(np.isfinite(array).all() for array in self.arrays.values()):
            raise FloatingPointError("Training diverged; a lower learning_rate may help.")

    def pool_embeddings(self, histories: Histories, power: float) -> Array:
        """The sum of each history's embeddings, over its length to the `power`."""
        sums: Array = histories.matrix() @ self.arrays["history_embeddings"]
        sums *= (np.maximum(histories.lengths, 1) ** -power).astype(np.float32)[:, None]
        return sums

    def score(self, histories: Histories) -> Array:
        scores: Array = self.embed_users(histories) @ self.arrays["target_embeddings"].T
        if "item_bias" in self.arrays:
            scores += self.arrays["item_bias"]
        return scores

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        users, targets = self.embed_users(histories), self.arrays["target_embeddings"]
        scores = np.empty(candidates.shape, np.float32)
        step = 1 + GATHERED_PER_PASS // (1 + candidates.shape[1] * targets.shape[1])
        for start in range(0, len(users), step):
            rows = slice(start, start + step)
            scores[rows] = np.einsum("ucd,ud->uc", targets[candidates[rows]], users[rows])
        if "item_bias" in self.arrays:
            scores += self.arrays["item_bias"][candidates]
        return scores

    def explain(self, history: Histories, items: Array) -> list[Reason] | None:
        inputs, targets = self.arrays["history_embeddings"], self.arrays["target_embeddings"]
        return explain_votes(history.items, inputs[history.items] @ targets[items].T)

    def state(self) -> State:
        return self.arrays

    def load_state(self, state: State) -> None:
        self.arrays = dict(state)
