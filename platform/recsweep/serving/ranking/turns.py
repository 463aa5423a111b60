"""Scoring the next turn of an interactive policy for a real user."""

from dataclasses import replace
from typing import Any

import numpy as np

from recsweep.algos.privacy.min_readers import Batch
from recsweep.core.context import State
from recsweep.core.environment import Record, make_record
from recsweep.core.histories import UNSEEN_USER, Array, Histories
from recsweep.core.policy import Policy, mark_offered
from recsweep.core.recommender import Recommender
from recsweep.core.seeding import make_rng


class NextTurnScorer(Recommender[Any]):
    """Scores the next turn of episodes, given as histories whose ratings are the responses.

    Args:
        policy: A fitted policy.
        pool_mask: A mask of the items that it may choose.
        seed: For a policy that draws at random.
    """

    scores_per_batch = 2**21

    def __init__(self, policy: Policy[Any], pool_mask: Array, seed: int) -> None:
        super().__init__(policy.config)
        self.policy, self.pool_mask, self.seed = policy, pool_mask, seed

    def score(self, histories: Histories) -> Array:
        # Users added by feedback have indices that the policy has never seen.
        histories = replace(histories, users=np.full(len(histories), UNSEEN_USER))
        record = make_record(histories, histories.ratings)
        allowed = self.pool_mask & ~mark_offered(record, histories.n_items)
        scores = np.full(allowed.shape, -np.inf, np.float32)
        if (rows := np.flatnonzero(allowed.any(1))).size:
            rng = make_rng(self.seed, "served turns", record.items.shape[1])
            record = Record(*(part[rows] for part in record))
            scores[rows] = self.policy.action_scores(record, allowed[rows], rng)
        return np.where(allowed, scores, -np.inf)

    def score_supported(self, batch: Batch) -> Array:
        """Score a `batch`. An item that no turn supports keeps its score of the first turn."""
        first_turn = self.score(Histories.from_lists([[]], batch.histories.n_items))
        rescored = batch.score_shortened(self)
        return np.where(batch.eligible, rescored, batch.same_for_everyone(first_turn))

    def state(self) -> State:
        return self.policy.state()

    def load_state(self, state: State) -> None:
        self.policy.load_state(state)
