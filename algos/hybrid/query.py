"""A batch of histories under several weightings, ready to be compared with any item."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from recsweep.algos.baselines.blend.tables import SECONDS_PER_DAY
from recsweep.algos.hybrid.embeddings import normalize_l2
from recsweep.algos.hybrid.evidence import Evidence
from recsweep.algos.hybrid.kernels import sum_table_rows
from recsweep.algos.sparse.recency import weigh_by_recency
from recsweep.algos.sparse.tables import get_arrays
from recsweep.core.histories import Array, Histories

DECAYS = (0.7, 0.93, 1.0)
WEIGHTINGS = 3 + len(DECAYS)


class Query(NamedTuple):
    histories: Histories
    evidence: Evidence
    weights: Array
    """(entries, weightings): the newest item, the one before, the decays, and a decay in time."""
    tables: list[tuple[Array, Histories]]
    """For each usable table, each entry's row index in it, and the table."""
    profiles: list[Array]
    """For each embedding, (histories, weightings, size): the weighted means of the items."""
    sasrec_scores: Array | None
    """(histories, items)"""

    @classmethod
    def build(
        cls, histories: Histories, evidence: Evidence, by_sasrec: Array | None = None
    ) -> Self:
        ages = histories.ages
        columns = [ages == 0, ages == 1, *(weigh_by_recency(histories, decay) for decay in DECAYS)]
        weights = np.stack(
            [*columns, 1 / (1 + compute_age_days(histories))], axis=1, dtype=np.float32
        )
        weights /= histories.spread(histories.sum(weights)).clip(min=1e-12)
        shape = len(histories), WEIGHTINGS
        rows = (histories.rows[:, None] * WEIGHTINGS + np.arange(WEIGHTINGS)).ravel()
        cells = (weights.ravel(), (rows, np.repeat(histories.items, WEIGHTINGS)))
        matrix = sparse.csr_array(cells, shape=(np.prod(shape), histories.n_items))
        profiles = [(matrix @ table).reshape(*shape, -1) for table, _ in evidence.embedding_pairs]
        return cls(
            histories, evidence, weights, evidence.get_tables(histories), profiles, by_sasrec
        )

    def take(self, rows: Array) -> Self:
        """The query of some histories. `rows` ascend."""
        if len(rows) == len(self.histories):
            return self
        histories, entries = self.histories.take_with_entries(rows)
        return self._replace(
            histories=histories,
            weights=self.weights[entries],
            tables=[(indices[entries], table) for indices, table in self.tables],
            profiles=[profile[rows] for profile in self.profiles],
            sasrec_scores=None if self.sasrec_scores is None else self.sasrec_scores[rows],
        )

    def sum_tables(self, candidates: Array) -> list[Array]:
        """For each table, (histories, candidates, weightings): the weighted sums of its cells."""
        starts, n_items = self.histories.indptr, self.histories.n_items
        return [
            sum_table_rows(starts, rows, self.weights, candidates, n_items, *get_arrays(table))
            for rows, table in self.tables
        ]

    def compute_cosines(self, candidates: Array) -> list[Array]:
        """For each embedding, (histories, candidates, weightings)."""
        pairs = zip(self.profiles, self.evidence.embedding_pairs, strict=True)
        return [table.take(candidates, 0) @ normalize_l2(mean).mT for mean, (_, table) in pairs]


def compute_age_days(histories: Histories) -> Array:
    """How long before its history's newest entry each entry was; 0 where that is not known."""
    if (times := histories.times) is None:
        return np.zeros(len(histories.items))
    newest = times[histories.spread(histories.indptr[1:] - 1)]
    return np.asarray(np.nan_to_num(abs(newest - times)) / SECONDS_PER_DAY)
