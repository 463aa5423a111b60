"""User-based collaborative filtering: the users most like a history vote for their items."""

import numpy as np
from pydantic import Field

from recsweep.algos.privacy.min_readers import Batch
from recsweep.algos.privacy.supported_votes import sum_supported_votes
from recsweep.algos.sparse.neighbours import NeighbourSettings, find_neighbours
from recsweep.algos.sparse.recency import weigh_by_recency
from recsweep.algos.sparse.rows import (
    dump_rows,
    insert_column,
    load_rows,
    replace_row,
    transpose_rows,
)
from recsweep.algos.sparse.scores import MAX_SPARSE_DENSITY, multiply_sparse
from recsweep.algos.sparse.tables import attach_values, multiply_at, multiply_dense
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Recommender, SparseScores


class UserKnnConfig(NeighbourSettings):
    neighbours: int = Field(50, ge=1)
    """How many similar users vote."""
    shrinkage: float = Field(0.0, ge=0)
    """Lowers similarities that rest on few items."""
    asymmetry: float = Field(0.4, ge=0, le=1)
    """0.5 is the cosine; less favours neighbours with long histories."""


class UserKnn(Recommender[UserKnnConfig]):
    Config = UserKnnConfig
    seeded = False
    baseline = True
    scores_per_batch = 2**22
    threads = 1

    def fit(self, train: Histories, context: FitContext) -> None:
        self.threads = context.threads
        self._set_index(train)

    def score(self, histories: Histories) -> Array:
        return multiply_dense(self._find_neighbours(histories), self._votes, self.threads)

    def score_sparse(self, histories: Histories) -> SparseScores | None:
        mean_length = len(self._by_user.items) / len(self._by_user)
        if self.config.neighbours * mean_length > MAX_SPARSE_DENSITY * histories.n_items:
            return None
        return multiply_sparse(self._find_neighbours(histories), self._votes)

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        return multiply_at(self._find_neighbours(histories), self._votes, candidates)

    def score_supported(self, batch: Batch) -> Array:
        return sum_supported_votes(batch, self._find_neighbours(batch.histories))

    def learn(self, user: int, history: Histories, liked: Array) -> None:
        known = self._by_user[user] if user < len(self._by_user) else np.empty(0, np.int32)
        # Updating `_by_item` is many times faster than rebuilding it.
        by_item = None
        if self._by_item is not None and np.isin(known, history[0]).all():
            by_item = insert_column(self._by_item, user, np.setdiff1d(history[0], known))
        self._set_index(replace_row(self._by_user, user, history[0]), by_item)

    def forget(self, user: int) -> None:
        self._set_index(replace_row(self._by_user, user, np.empty(0, np.int32)))

    def state(self) -> State:
        return dump_rows("users", self._by_user)

    def load_state(self, state: State) -> None:
        self._set_index(load_rows("users", state))

    def _set_index(self, by_user: Histories, by_item: Histories | None = None) -> None:
        self._by_user, self._by_item = by_user, by_item
        self._votes = attach_values(by_user, np.ones(len(by_user.items), np.float32))

    def _find_neighbours(self, histories: Histories) -> Histories:
        if self._by_item is None:
            self._by_item = transpose_rows(self._by_user)
        return find_neighbours(
            attach_values(histories, weigh_by_recency(histories, self.config.recency_decay)),
            histories.users,
            self._by_item,
            self._by_user.lengths,
            self.config,
            self.threads,
            share_ties=True,
        )
