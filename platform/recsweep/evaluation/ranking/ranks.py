"""Counting the items that score above each target, and that tie with it, in the whole catalogue."""

from typing import NamedTuple

import numpy as np

from recsweep.algos.sparse.rows import RowArrays, ensure_contiguous, get_row, unpack_rows
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import SparseScores


class Ranks(NamedTuple):
    """For each target, how many other items score higher, and how many tie, counting itself."""

    above: Array
    tied: Array


def rank_dense(scores: Array, inputs: Histories, targets: Histories) -> Ranks:
    """`scores` has a column for each item that the model scores. The others come last."""
    ranks = Ranks(*np.zeros((2, len(targets.items)), np.int64))
    # Where every user has the same row, it is sorted once and searched.
    shared = scores.strides[0] == 0
    ascending = np.sort(scores[0]) if shared else np.empty(0, scores.dtype)
    rows = ensure_contiguous(scores[:1] if shared else scores)
    _rank_dense(rows, ascending, unpack_rows(inputs), unpack_rows(targets), inputs.n_items, *ranks)
    return ranks


def rank_sparse(
    scores: SparseScores, n_scored: int, inputs: Histories, targets: Histories
) -> Ranks:
    ranks = Ranks(*np.zeros((2, len(targets.items)), np.int64))
    _rank_sparse(
        *scores, n_scored, unpack_rows(inputs), unpack_rows(targets), inputs.n_items, *ranks
    )
    return ranks


# fmt: off
@compile_kernel
def _rank_dense(
    scores: Array, ascending: Array,
    inputs: RowArrays, targets: RowArrays, n_items: int, above: Array, tied: Array,
) -> None:
    for user in range(len(targets[0]) - 1):
        row = scores[min(user, len(scores) - 1)]
        for entry in range(targets[0][user], targets[0][user + 1]):
            target = _get_score(row, targets[1][entry])
            if len(ascending):
                end = int(np.searchsorted(ascending, target, side="right"))
                higher, equal = len(row) - end, end - int(np.searchsorted(ascending, target))
            else:
                higher, equal = _count_scores(row, target)
            above[entry], tied[entry] = _adjust_counts(
                higher, equal, target, row, get_row(inputs, user), n_items
            )


@compile_kernel
def _rank_sparse(
    indptr: Array, items: Array, scores: Array, n_scored: int,
    inputs: RowArrays, targets: RowArrays, n_items: int, above: Array, tied: Array,
) -> None:
    row = np.zeros(n_scored, np.float32)
    for user in range(len(indptr) - 1):
        listed, positives = get_row((indptr, items), user), get_row((indptr, scores), user)
        for index in range(len(listed)):
            row[np.uint32(listed[index])] = positives[index]
        for entry in range(targets[0][user], targets[0][user + 1]):
            target, zeros = _get_score(row, targets[1][entry]), n_scored - len(listed)
            higher, equal = _count_scores(positives, target)
            higher, equal = higher + zeros * (target < 0), equal + zeros * (target == 0)
            above[entry], tied[entry] = _adjust_counts(
                higher, equal, target, row, get_row(inputs, user), n_items
            )
        for index in range(len(listed)):
            row[np.uint32(listed[index])] = 0


@compile_kernel
def _adjust_counts(
    higher: int, equal: int, target: float, row: Array, inputs: Array, n_items: int
) -> tuple[int, int]:
    """Extend the counts over `row` to all `n_items`, excluding the user's `inputs`."""
    equal += (n_items - len(row)) * (target == -np.inf)
    for item in inputs:
        score = _get_score(row, item)
        higher -= score > target
        equal -= score == target
    return higher, equal
# fmt: on


@compile_kernel
def _get_score(row: Array, item: int) -> float:
    score: float = row[item] if item < len(row) else row.dtype.type(-np.inf)
    return score


@compile_kernel
def _count_scores(scores: Array, target: float) -> tuple[int, int]:
    higher = equal = np.int32(0)  # as wide as the scores, so that the loop vectorises fully
    for item in range(len(scores)):
        higher = np.int32(higher + (scores[item] > target))
        equal = np.int32(equal + (scores[item] == target))
    return int(higher), int(equal)
