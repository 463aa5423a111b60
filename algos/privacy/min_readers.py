"""Scores with the support of at least `min_readers` readers, from any model.

A candidate is scored from only those items of the history with which it forms a supported pair,
and is not scored at all if there are none. The asking user is never one of a pair's readers, since
a candidate is an item that they have not had.

`Recommender.score_supported` does this for any model by scoring shortened histories. A model can
override it to do it more exactly or faster, with the methods of `Batch`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from recsweep.algos.privacy.support import Support, get_bits
from recsweep.core.histories import UNSEEN_USER, Array, Histories
from recsweep.core.recommender import Recommender

DEFAULT_MIN_READERS = 3
RESCORE_COUNT = 64
"""How many of a history's best candidates are scored again, or twice a list's length if more."""
SCORES_PER_BATCH = 2**22
ROWS_PER_BATCH = 256

MaskedScorer = Callable[[Histories, Array, Array], Array]
"""Scores (rows, candidates) from a mask (entries, candidates) of the entries that count."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Histories to score under `min_readers`. In its methods' results, -inf means unsupported."""

    support: Support
    histories: Histories
    """Without the items that form no supported pair outside their history."""
    pairs: Array
    """`support.get_pairs` of each entry."""
    allowed: Array
    """(rows, items): what may be listed. That is supported items, and for a model that ranks
    new items also those that the catalogue makes public."""
    tie_ranks: Array
    """For each item; the lower one wins a tie."""
    k: int
    """The length of the lists."""
    whole: Histories
    """The histories as they were given, for evidence that needs no readers, such as a catalogue."""

    @classmethod
    def build(
        cls, support: Support, histories: Histories, allowed: Array, tie_ranks: Array, k: int
    ) -> Self:
        return cls(support, *support.filter_entries(histories), allowed, tie_ranks, k, histories)

    def where(self, keep: Array) -> Self:
        """The batch with only the entries that `keep` marks."""
        return replace(self, histories=self.histories.where(keep), pairs=self.pairs[keep])

    @cached_property
    def eligible(self) -> Array:
        """(rows, items): the allowed items that form a supported pair with one of the history."""
        words, indptr = self.pairs.view(np.uint64), self.histories.indptr.tolist()
        union = np.empty((len(self.histories), words.shape[1]), np.uint64)
        for row in range(len(union)):
            np.bitwise_or.reduce(words[indptr[row] : indptr[row + 1]], out=union[row])
        bits = np.unpackbits(union.view(np.uint8), axis=1, count=self.histories.n_items)
        eligible: Array = bits.view(bool) & self.allowed
        return eligible

    def same_for_everyone(self, scores: Array) -> Array:
        """For a model that ignores the history, whose scores need no supported pair."""
        return np.where(self.allowed, scores.astype(np.float32), -np.inf)

    def rescored(self, model: Recommender[Any], score_masked: MaskedScorer) -> Array:
        """`model` shortlists candidates, and each is scored from the entries that support it."""
        # A known user's own weights were learned from their whole history, rare items included.
        histories = replace(self.histories, users=np.full(len(self.histories), UNSEEN_USER))
        candidates = self._select_candidates(model, histories)
        scores = np.full(self.allowed.shape, -np.inf, np.float32)
        if (rows := np.flatnonzero((candidates >= 0).any(1))).size:
            entries = np.isin(histories.rows, rows)
            histories, valid = histories.take(rows), candidates[rows] >= 0
            candidates = np.maximum(candidates[rows], 0)
            entry_rows = histories.rows
            mask = get_bits(self.pairs[entries], candidates[entry_rows]) & valid[entry_rows]
            result = np.asarray(score_masked(histories, candidates, mask))
            scores[rows[np.nonzero(valid)[0]], candidates[valid]] = result[valid]
        return scores

    def score_shortened(self, model: Recommender[Any]) -> Array:
        """`rescored` for any model, which scores a shortened history for each candidate."""
        return self.rescored(model, make_shortening_scorer(model))

    def _select_candidates(self, model: Recommender[Any], histories: Histories) -> Array:
        """Each row's eligible items, or the model's best of them if they are many; -1 pads."""
        size = max(RESCORE_COUNT, 2 * self.k)
        selected = [np.flatnonzero(row) for row in self.eligible]
        if overfull := [row for row, items in enumerate(selected) if len(items) > size]:
            first_pass = np.asarray(model.score(histories.take(np.array(overfull))))
            for row, scores in zip(overfull, first_pass, strict=True):
                items, values = selected[row], scores[selected[row]]
                best = np.flatnonzero(~(values < np.partition(values, -size)[-size]))
                order = np.lexsort((self.tie_ranks[items[best]], -values[best]))
                selected[row] = items[best[order[:size]]]
        candidates = np.full((len(selected), max(map(len, selected))), -1)
        for row, items in enumerate(selected):
            candidates[row, : len(items)] = items
        return candidates


def get_batch_size(n_items: int) -> int:
    """How many histories a `Batch` should hold, to bound its memory."""
    return max(1, min(ROWS_PER_BATCH, SCORES_PER_BATCH // n_items))


def compute_supported_scores(model: Recommender[Any], batch: Batch) -> Array:
    """Return float32 scores, rows by items, with -inf where too few readers support a score.

    Args:
        model: A fitted model.
        batch: The histories, with the readers who count.
    """
    scores = model.score_supported(batch)
    scores[scores == 0] = -np.inf  # A score of 0 means that the model has no evidence.
    return scores


def make_shortening_scorer(model: Recommender[Any]) -> MaskedScorer:
    """For any model: it scores one shortened copy of the history for each candidate."""
    return partial(_score_shortened, model)


def make_sum_scorer(terms: Callable[[Histories, Array], Array]) -> MaskedScorer:
    """For a score that is a sum of `terms(histories, candidates)`, one for each entry."""
    return lambda histories, candidates, mask: sum_masked(
        histories, terms(histories, candidates), mask
    )


def sum_masked(histories: Histories, terms: Array, mask: Array) -> Array:
    """For each history, none of them empty, the sum of its entries' `terms` under the `mask`."""
    sums: Array = np.add.reduceat(terms * mask, histories.indptr[:-1])
    return sums


def _score_shortened(
    model: Recommender[Any], histories: Histories, candidates: Array, mask: Array
) -> Array:
    kept = np.add.reduceat(mask, histories.indptr[:-1], dtype=np.int64)
    scores = np.zeros(candidates.shape, np.float32)
    intact = kept == histories.lengths[:, None]
    if (rows := np.flatnonzero(intact.any(1))).size:
        scores[rows] = model.score_candidates(histories.take(rows), candidates[rows])
    rows, columns = np.nonzero((kept > 0) & ~intact)
    if rows.size:
        copies = histories.take(rows)
        entries = histories.indptr[rows + 1][copies.rows] - 1 - copies.ages
        shortened = copies.where(mask[entries, columns[copies.rows]])
        result = model.score_candidates(shortened, candidates[rows, columns, None])
        scores[rows, columns] = np.asarray(result)[:, 0]
    return scores
