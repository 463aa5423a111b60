"""From histories to candidates, in the same way for training and for scoring."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch

from recsweep.algos.common.cross_fitting import Subset, renumber_items
from recsweep.algos.hybrid.config import HybridConfig
from recsweep.algos.hybrid.evidence import Evidence
from recsweep.algos.hybrid.kernels import dot_profiles
from recsweep.algos.hybrid.query import Query, compute_age_days
from recsweep.algos.hybrid.retrieval import Retriever, select_top_items
from recsweep.algos.privacy.support import Support
from recsweep.algos.sequential.config import SasRecConfig
from recsweep.algos.sequential.model import SasRec
from recsweep.algos.sparse.tables import get_arrays
from recsweep.core.context import FitContext
from recsweep.core.histories import Array, Histories

ROWS_PER_PASS = 64
CONTENT_GAIN = 100
"""Brings the sums of the catalogue's table to the scale of the others, before their logarithm."""


class SequenceScorer:
    """A SASRec that was trained on a part of the log. `has_item` marks the items in that part."""

    def __init__(self, model: SasRec, has_item: Array) -> None:
        self.model, self.has_item = model, has_item

    @classmethod
    def fit(cls, config: SasRecConfig, log: Histories, keep: Array, context: FitContext) -> Self:
        """Train on the entries of `log` that `keep` marks."""
        subset, model = Subset(log, keep, "without the reranker's targets"), SasRec(config)
        subset.fit(model, context)
        return cls(model, subset.has_item)

    def compute_log_lifts(self, histories: Histories) -> Array:
        """Histories by items: log(1 + an item's probability over that of a random item)."""
        known = renumber_items(histories, self.has_item)
        logits = torch.from_numpy(self.model.score(known))
        logits[known.rows, known.items] = -1e9  # An item is never borrowed twice.
        lifts = np.zeros((len(histories), histories.n_items), np.float32)
        lifts[:, self.has_item] = logits.softmax(1).mul_(known.n_items).log1p_().numpy()
        return lifts


class RetrievalResult(NamedTuple):
    query: Query
    scores: Array
    """(histories, items): the first stage's, with -inf for what can't be recommended."""
    candidates: Array
    is_valid: Array
    """A mask of `candidates`. The others are padding."""

    def make_features(self, rows: Array, candidates: Array) -> Array:
        """The reranker's inputs for some `candidates` of some of the histories."""
        return build_features(
            self.query.take(rows), candidates, self.scores[rows[:, None], candidates]
        )


@dataclass(frozen=True)
class Pipeline:
    config: HybridConfig
    evidence: Evidence
    retriever: Retriever
    sasrec: SequenceScorer | None

    def restrict_to(self, support: Support) -> Self:
        return replace(self, evidence=self.evidence.restrict_to(support))

    def split_rows(self, rows: int) -> list[slice]:
        """Return slices of `range(rows)` whose features fit in the CPU cache."""
        return [slice(start, start + ROWS_PER_PASS) for start in range(0, rows, ROWS_PER_PASS)]

    def make_query(self, histories: Histories) -> Query:
        by_sasrec = None
        if self.sasrec and self.evidence.support:
            by_sasrec = np.zeros((len(histories), histories.n_items), np.float32)
        elif self.sasrec:
            by_sasrec = self.sasrec.compute_log_lifts(histories)
        newest = histories.where(histories.ages < self.config.max_length)
        return Query.build(newest, self.evidence, by_sasrec)

    def retrieve(self, histories: Histories, allowed: Array | None = None) -> RetrievalResult:
        """The candidates of `histories`, among the items that the mask `allowed` marks."""
        query = self.make_query(histories)
        scores = self.retriever.score_all(query)
        scores[histories.rows, histories.items] = -np.inf
        scores[:, self.evidence.unknown_items] = -np.inf
        if allowed is not None:
            np.copyto(scores, -np.inf, where=~allowed)
        return RetrievalResult(query, scores, *select_top_items(scores, self.config.candidates))


def build_features(query: Query, candidates: Array, first_stage: Array) -> Array:
    """The reranker's inputs, (histories, candidates, features), for histories that are not empty.

    They say how a candidate relates to the history, under several weightings of it. The first
    feature is `first_stage`, the candidates' scores there.
    """
    histories, evidence = query.histories, query.evidence
    blocks, sums = [np.nan_to_num(first_stage, neginf=0)[..., None]], query.sum_tables(candidates)
    if query.sasrec_scores is not None:
        blocks.append(np.take_along_axis(query.sasrec_scores, candidates, 1)[..., None])
    if content := evidence.content:
        sums[-1] *= CONTENT_GAIN
        args = (histories.indptr, histories.items, query.weights, candidates)
        for vectors in content.vectors.values():
            blocks.append(np.sqrt(dot_profiles(*args, vectors.n_items, *get_arrays(vectors))))
    blocks += [np.log(block + 1) for block in sums]  # several times as fast as np.log1p
    blocks += [*query.compute_cosines(candidates), evidence.item_features.take(candidates, axis=0)]
    shared = _build_history_features(query)[:, None]
    blocks.append(np.broadcast_to(shared, (*candidates.shape, shared.shape[2])))
    return np.concatenate(blocks, axis=2)


def _build_history_features(query: Query) -> Array:
    """A history's length, last time gap and popularity, and the similarity among its items."""
    histories = query.histories
    last = histories.indptr[1:] - 1
    gap = compute_age_days(histories)[np.maximum(last - 1, histories.indptr[:-1])]
    popularity = query.evidence.item_features[histories.items, 0]
    columns = [np.log(histories.lengths), np.log1p(24 * gap)]
    columns += [popularity[last], histories.mean(popularity)]
    for means in query.profiles:
        columns += [np.vecdot(means[:, 0], means[:, 1]), np.linalg.norm(means[:, 3], axis=1)]
    return np.stack(columns, axis=1, dtype=np.float32)
