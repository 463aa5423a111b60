"""Item-based collaborative filtering: each item of a history votes for those most like it."""

from pydantic import Field

from recsweep.algos.common.memory import require_memory
from recsweep.algos.privacy.min_readers import Batch, make_sum_scorer
from recsweep.algos.sparse.neighbours import (
    NeighbourSettings,
    estimate_max_pairs,
    find_item_neighbours,
)
from recsweep.algos.sparse.recency import weigh_by_recency
from recsweep.algos.sparse.scores import multiply_if_sparse
from recsweep.algos.sparse.tables import (
    attach_values,
    dump_table,
    load_table,
    multiply_at,
    multiply_dense,
    multiply_entries,
    transpose_table,
)
from recsweep.algos.sparse.votes import explain_votes
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender, SparseScores


class ItemKnnConfig(NeighbourSettings):
    neighbours: int = Field(2000, ge=1)
    """How many of the items most like it can vote for an item."""
    shrinkage: float = Field(10.0, ge=0)
    """Lowers similarities that rest on few users."""
    asymmetry: float = Field(0.6, ge=0, le=1)
    """0.5 is the cosine; more weakens the votes of popular items and favours popular results."""
    user_damping: float = Field(0.5, ge=0, le=1)
    """In similarities, a user with n items counts n**-user_damping."""


class ItemKnn(Recommender[ItemKnnConfig]):
    Config = ItemKnnConfig
    seeded = False
    baseline = True
    scores_per_batch = 2**22
    threads = 1

    def memory(self, train: Histories) -> int:
        return 24 * estimate_max_pairs(train, self.config.neighbours)

    def check(self, train: Histories) -> None:
        purpose = f"{self.config.neighbours:,} neighbours of each of {train.n_items:,} items"
        require_memory("item-knn", self.memory(train), purpose, "Lower neighbours.")

    def fit(self, train: Histories, context: FitContext) -> None:
        self.threads = context.threads
        neighbours = find_item_neighbours(
            train, self.config.user_damping, self.config, self.threads
        )
        self.similar = transpose_table(neighbours)

    def score(self, histories: Histories) -> Array:
        return multiply_dense(self._weigh_entries(histories), self.similar, self.threads)

    def score_sparse(self, histories: Histories) -> SparseScores | None:
        return multiply_if_sparse(self._weigh_entries(histories), self.similar)

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        return multiply_at(self._weigh_entries(histories), self.similar, candidates)

    def score_supported(self, batch: Batch) -> Array:
        return batch.rescored(self, make_sum_scorer(self._compute_terms))

    def explain(self, history: Histories, items: Array) -> list[Reason]:
        return explain_votes(history.items, self._compute_terms(history, items[None]))

    def state(self) -> State:
        return dump_table(self.similar)

    def load_state(self, state: State) -> None:
        self.similar = load_table(state)

    def _compute_terms(self, histories: Histories, candidates: Array) -> Array:
        return multiply_entries(self._weigh_entries(histories), self.similar, candidates)

    def _weigh_entries(self, histories: Histories) -> Histories:
        return attach_values(histories, weigh_by_recency(histories, self.config.recency_decay))
