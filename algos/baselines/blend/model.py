"""Five component scorers and a prior, added up as log-odds.

With a history's weights w, which add up to 1 for each scorer, SVD embeddings e, and a coefficient
c for each term:

    score(i) = sum over tables of c * log(1 + gain * sum_j w_j table[j, i])
               + c * cosine(sum_j w_j e_j, e_i) + c * log(count_i)
"""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding, normalize

from recsweep.algos.baselines.blend.sums import add_evidence, sum_table_rows
from recsweep.algos.baselines.blend.tables import build_tables, compute_svd_embeddings
from recsweep.algos.common.memory import require_memory
from recsweep.algos.common.nested_state import strip_prefix
from recsweep.algos.common.products import matmul
from recsweep.algos.privacy.min_readers import Batch, sum_masked
from recsweep.algos.sparse.neighbours import estimate_max_pairs
from recsweep.algos.sparse.recency import RecencySettings, weigh_by_recency
from recsweep.algos.sparse.tables import (
    attach_values,
    dump_table,
    load_table,
    multiply_entries,
)
from recsweep.algos.sparse.votes import explain_votes
from recsweep.core.arrays import sum_rows
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender

TABLES = ("next", "near", "close", "together")
SCORERS = (*TABLES, "svd")
ENSEMBLE = torch.tensor([0.1, 0.1, 0.3, 0.5, 4, 0.3, -1, -1, -1.5, -0.5])
"""The coefficient of each scorer and of popularity, then the log of each table's gain."""
ENSEMBLE_STEP = torch.tensor([0.3, 0.3, 0.3, 0.3, 1, 0.3, 1, 1, 1, 1])
"""The change in each `ENSEMBLE` value for an adjustment of 1."""
MAX_LOG = 15
SCORES_PER_PASS = 2**19


class BlendConfig(RecencySettings):
    neighbours: int = Field(500, ge=1)
    """How many items each item can vote for, in each table; a fifth of that in `close`."""
    embedding_size: int = Field(64, ge=1, le=1024)
    keep_last: int | None = Field(None, ge=1)
    """Score from only this many of a history's newest items."""
    random_deletion: float = Field(0.0, ge=0, lt=1)
    """Ignore about this share of a history, picked by a hash, but never all of it."""


class Adjustment(NamedTuple):
    """What `chrl-plus` changes. Zeros change nothing."""

    log_weights: Tensor
    """(entries, scorers)"""
    ensemble: Tensor
    """(histories, len(ENSEMBLE))"""


class Blend(Recommender[BlendConfig]):
    Config = BlendConfig
    seeded = False
    scores_per_batch = 2**22

    def memory(self, train: Histories) -> int:
        cells = estimate_max_pairs(train, self.config.neighbours)
        return 48 * cells + 32 * (len(train) + train.n_items) * self.config.embedding_size

    def check(self, train: Histories) -> None:
        purpose = f"{self.config.neighbours:,} neighbours of each of {train.n_items:,} items"
        require_memory("blend", self.memory(train), purpose, "Lower neighbours.")

    def fit(self, train: Histories, context: FitContext) -> None:
        config = self.config

        def build_state() -> State:
            tables = build_tables(train, config.neighbours, context.threads)
            state = {f"{n}.{k}": v for n in TABLES for k, v in dump_table(tables[n]).items()}
            embedded = compute_svd_embeddings(train, config.embedding_size)
            return state | {"taste": embedded, "counts": train.item_counts()}

        sizes = config.model_dump(include={"neighbours", "embedding_size"})
        self.load_state(context.shared("blend", sizes, build_state))

    def score(self, histories: Histories) -> Array:
        return self.score_adjusted(histories)

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        return self.score_adjusted(histories, candidates)

    def score_supported(self, batch: Batch) -> Array:
        return batch.rescored(self, self.score_masked)

    @torch.no_grad()
    def score_masked(
        self, histories: Histories, candidates: Array, mask: Array, by: Adjustment | None = None
    ) -> Array:
        """Scores in which an entry counts for a candidate only where `mask` is true."""
        by = by or _make_identity(histories)
        weights = self.compute_weights(histories, by)
        norms = self._sum_embeddings(histories.to(), weights).norm(dim=1, keepdim=True)
        coefs, gain = (part.numpy() for part in _compute_coefficients(by))
        factors, vectors = weights.numpy(), self.embeddings.numpy()
        entries, columns = np.nonzero(mask)
        cells = histories.rows[entries] * candidates.shape[1] + columns
        parts = (factors[entries, -1], (cells, histories.items[entries]))
        sums = sparse.coo_array(parts, shape=(candidates.size, len(vectors))) @ vectors
        dots = np.vecdot(sums, vectors[candidates.ravel()]).reshape(candidates.shape)
        scores: Array = coefs[:, -2:-1] * dots / norms.clamp_min(1e-12).numpy()
        scores += coefs[:, -1:] * self.log_counts.numpy()[candidates]
        for scorer, table in enumerate(self.tables):
            votes = attach_values(histories, factors[:, scorer].copy())
            terms = multiply_entries(votes, table, candidates)
            evidence = gain[:, scorer, None] * sum_masked(histories, terms, mask)
            scores += coefs[:, scorer, None] * np.log1p(evidence)
        return scores

    @torch.no_grad()
    def score_adjusted(
        self, histories: Histories, candidates: Array | None = None, by: Adjustment | None = None
    ) -> Array:
        """`compute_logits`, in chunks of rows that fit in the CPU cache."""
        width = histories.n_items if candidates is None else candidates.shape[1]
        scores, by = np.empty((len(histories), width), np.float32), by or _make_identity(histories)
        cells = width if candidates is None else width * self.embeddings.shape[1]
        step = max(32, SCORES_PER_PASS // max(cells, 1))
        for start in range(0, len(histories), step):
            rows = slice(start, min(start + step, len(histories)))
            entries = slice(histories.indptr[start], histories.indptr[rows.stop])
            part = Adjustment(by.log_weights[entries], by.ensemble[rows])
            selected = None if candidates is None else candidates[rows]
            scores[rows] = self.compute_logits(histories.take(rows), selected, part).numpy()
        return scores

    def compute_logits(
        self, histories: Histories, candidates: Array | None, by: Adjustment
    ) -> Tensor:
        """Scores of all items, or of `candidates` with a gradient for the adjustment."""
        ragged, weights = histories.to(), self.compute_weights(histories, by)
        coefs, gain = _compute_coefficients(by)
        embedded = normalize(self._sum_embeddings(ragged, weights)) * coefs[:, -2:-1]
        votes = weights[:, :-1] * ragged.spread(gain)
        if candidates is None:
            scores = matmul(torch.cat([embedded, coefs[:, -1:]], dim=1), self._embeddings_and_prior)
            for scorer, table in enumerate(self.tables):
                add_evidence(scores, coefs[:, scorer], votes[:, scorer], histories, table)
            return scores
        items = torch.tensor(candidates, dtype=torch.int64)
        similarity = torch.bmm(embedded[:, None], embedding(items, self.embeddings).mT)[:, 0]
        scores = similarity + coefs[:, -1:] * self.log_counts[items]
        for scorer, table in enumerate(self.tables):
            sums = sum_table_rows(votes[:, scorer], histories, table, candidates)
            scores = scores.addcmul(coefs[:, scorer, None], sums.add_(1).log_())
        return scores

    def compute_weights(self, histories: Histories, by: Adjustment) -> Tensor:
        """(entries, scorers); each history's weights sum to 1."""
        ragged, base = histories.to(), torch.from_numpy(self._compute_base_weights(histories))
        weights = by.log_weights.clamp(-MAX_LOG, MAX_LOG).exp() * base[:, None]
        return weights / ragged.spread(ragged.sum(weights))

    def explain(self, history: Histories, items: Array) -> list[Reason]:
        return explain_votes(
            history.items, self.compute_votes(history, items, _make_identity(history))
        )

    def compute_votes(self, history: Histories, items: Array, by: Adjustment) -> Array:
        """(entries, items): each scorer's part of a score, divided among the items of `history`."""
        ragged, weights = history.to(), self.compute_weights(history, by)
        (coefs,), (gain,) = _compute_coefficients(by)
        norm = self._sum_embeddings(ragged, weights).norm().clamp_min(1e-12)
        similarity = self.embeddings[ragged.items] @ self.embeddings[items.tolist()].T
        votes = similarity * weights[:, -1:] * coefs[-2] / norm
        singles = Histories.from_lists(history.items[:, None].tolist(), history.n_items)
        candidates = np.tile(items, (len(singles), 1))
        for scorer, table in enumerate(self.tables):
            terms = sum_table_rows(weights[:, scorer] * gain[scorer], singles, table, candidates)
            votes += terms * (coefs[scorer] * terms.sum(0).log1p() / terms.sum(0).clamp_min(1e-12))
        return np.asarray(votes)

    def state(self) -> State:
        return self._state

    def load_state(self, state: State) -> None:
        self._state, self.counts = state, state["counts"]
        self.tables = [load_table(strip_prefix(f"{name}.", state)) for name in TABLES]
        self.embeddings = torch.tensor(state["taste"])
        self.log_counts = torch.tensor(self.counts).clamp_min(1).log()
        self._embeddings_and_prior = torch.cat([self.embeddings.T, self.log_counts[None]])

    def _sum_embeddings(self, ragged: Histories[Tensor], weights: Tensor) -> Tensor:
        return sum_rows(self.embeddings, ragged.items, ragged.indptr, weights[:, -1].contiguous())

    def _compute_base_weights(self, histories: Histories) -> Array:
        config = self.config
        keep = histories.ages < (config.keep_last or np.inf)
        if config.random_deletion:
            checksums = np.bincount(histories.rows, histories.items + 1.0)[histories.rows]
            draws = np.sin(checksums * (histories.items + 1.5)) * 1e4 % 1
            chosen = keep & (draws >= config.random_deletion)
            keep = np.where((histories.where(chosen).lengths > 0)[histories.rows], chosen, keep)
        return weigh_by_recency(histories, config.recency_decay) * keep


def _make_identity(histories: Histories) -> Adjustment:
    entries = len(histories.items)
    return Adjustment(
        torch.zeros(entries, len(SCORERS)), torch.zeros(len(histories), len(ENSEMBLE))
    )


def _compute_coefficients(by: Adjustment) -> tuple[Tensor, Tensor]:
    coefs, log_gain = torch.addcmul(ENSEMBLE, by.ensemble, ENSEMBLE_STEP).split(
        [len(SCORERS) + 1, len(TABLES)], 1
    )
    return coefs, log_gain.clamp(-MAX_LOG, MAX_LOG).exp()
