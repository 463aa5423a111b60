"""EASE (Steck 2019): ridge regression of each item on all the others, in closed form."""

import numpy as np
from pydantic import Field
from scipy import sparse

from recsweep.algos.common.memory import require_memory
from recsweep.algos.privacy.min_readers import Batch, make_sum_scorer
from recsweep.algos.sparse.recency import RecencySettings, weigh_by_recency
from recsweep.algos.sparse.threads import map_chunks
from recsweep.algos.sparse.votes import explain_votes
from recsweep.core.context import FitContext, State
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.recommender import Reason, Recommender
from recsweep.core.seeding import make_rng

BLOCK_WIDTH = 512
"""The number of weight columns that are processed at a time."""
SMALL_PRODUCT = 2**25
"""Up to this many multiplications, SciPy's product takes less time than loading numba."""
MIN_WEIGHT = 1e-9
"""Relative to the newest item's weight of 1, a smaller weight is below float32 precision."""
FLOAT32_PRECISION = 1e-7


class EaseConfig(RecencySettings):
    regularization: float = Field(500.0, gt=0, le=1e12)
    """The L2 penalty on the weights."""


class Ease(Recommender[EaseConfig]):
    Config = EaseConfig
    seeded = False
    baseline = True
    threads = 1

    weights: Array
    """Items by items; row j is what history item j adds to every score."""

    def memory(self, train: Histories) -> int:
        return 4 * (train.n_items**2 + self._uses_woodbury(train) * len(train) ** 2)

    def check(self, train: Histories) -> None:
        purpose = f"its matrix of {train.n_items:,} by {train.n_items:,} items"
        advice = "Use item-knn, which keeps only each item's nearest neighbours."
        require_memory("ease", self.memory(train), purpose, advice)
        # The largest row sum of X'X bounds its eigenvalues, and so the inverse's condition.
        floor = FLOAT32_PRECISION * np.bincount(train.items, train.lengths[train.rows]).max()
        if self.config.regularization < floor:
            raise InputError(
                f"ease: a regularization under {floor:.2g} would be lost in rounding on this data."
            )

    def fit(self, train: Histories, context: FitContext) -> None:
        self.check(train)
        self.threads = context.threads
        invert = _invert_by_woodbury if self._uses_woodbury(train) else _invert_gram
        # Rounding errors grow along the matrix, and in id order they would break ties by id.
        order = make_rng(0, "ease").permutation(train.n_items)
        matrix = invert(train.matrix()[:, order], self.config.regularization)
        _permute_matrix(matrix, np.argsort(order))
        matrix *= -1 / matrix.diagonal()
        np.fill_diagonal(matrix, 0)
        self.weights = matrix

    def score(self, histories: Histories) -> Array:
        histories, weights = self._weigh_entries(histories)
        if len(weights) * histories.n_items <= SMALL_PRODUCT:
            return np.asarray(histories.matrix(weights) @ self.weights)
        from recsweep.algos.baselines.ease_kernels import sum_rows

        scores = np.empty((len(histories), histories.n_items), np.float32)
        arrays = (histories.indptr, histories.items, weights, self.weights, scores)
        map_chunks(lambda a, b: sum_rows(a, b, *arrays), scores.shape[1], BLOCK_WIDTH, self.threads)
        return scores

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        from recsweep.algos.baselines.ease_kernels import sum_cells

        histories, weights = self._weigh_entries(histories)
        return sum_cells(histories.indptr, histories.items, weights, self.weights, candidates)

    def score_supported(self, batch: Batch) -> Array:
        return batch.rescored(self, make_sum_scorer(self._compute_terms))

    def explain(self, history: Histories, items: Array) -> list[Reason]:
        return explain_votes(history.items, self._compute_terms(history, items[None]))

    def state(self) -> State:
        return {"weights": self.weights}

    def load_state(self, state: State) -> None:
        self.weights = state["weights"]

    def _compute_terms(self, histories: Histories, candidates: Array) -> Array:
        weights = weigh_by_recency(histories, self.config.recency_decay)
        cells = self.weights[histories.items[:, None], candidates[histories.rows]]
        return np.asarray(cells * (weights * (weights > MIN_WEIGHT))[:, None])

    def _weigh_entries(self, histories: Histories) -> tuple[Histories, Array]:
        weights = weigh_by_recency(histories, self.config.recency_decay)
        keep = weights > MIN_WEIGHT
        return (histories, weights) if keep.all() else (histories.where(keep), weights[keep])

    def _uses_woodbury(self, train: Histories) -> bool:
        """Woodbury's identity is cheaper with few users, but imprecise at low `regularization`."""
        precise = 10 * self.config.regularization >= train.item_counts().max()
        return bool(precise and len(train) < 0.7 * train.n_items)


def _permute_matrix(matrix: Array, sources: Array) -> None:
    """`matrix[sources][:, sources]` in place, a cycle of rows at a time."""
    visited = np.zeros(len(sources), bool)
    for start in range(len(sources)):
        if visited[start]:
            continue
        row, first = start, matrix[start].copy()
        while not visited[row]:
            visited[row], source = True, sources[row]
            matrix[row] = (first if source == start else matrix[source]).take(sources)
            row = source


def _invert_gram(rows: sparse.csr_array | sparse.csc_array, penalty: float) -> Array:
    """(X'X + penalty I)^-1, computed in place in the returned array."""
    from scipy.linalg import lapack

    from recsweep.algos.baselines.ease_kernels import copy_lower_to_upper, fill_lower_gram

    by_column, size = rows.tocsc(), rows.shape[1]
    by_row = by_column.tocsr()
    matrix = np.zeros((size, size), np.float32)
    fill_lower_gram(by_column.indptr, by_column.indices, by_row.indptr, by_row.indices, matrix)
    matrix.flat[:: size + 1] += penalty
    # The transpose is in Fortran's order, so LAPACK works on it without a copy.
    _, status = lapack.spotrf(matrix.T, overwrite_a=True, clean=False)
    if status:
        raise FloatingPointError("ease can't invert its matrix; raise regularization.")
    lapack.spotri(matrix.T, overwrite_c=True)
    copy_lower_to_upper(matrix)
    return matrix


def _invert_by_woodbury(rows: sparse.csr_array, penalty: float) -> Array:
    """A multiple of `_inverse`, by Woodbury's identity: X'(XX' + penalty I)^-1 X - I."""
    inner, by_item = _invert_gram(rows.T, penalty), rows.T.tocsr()
    size = by_item.shape[0]
    matrix = np.empty((size, size), np.float32)
    for left in range(0, size, BLOCK_WIDTH):
        column_block = slice(left, left + BLOCK_WIDTH)
        matrix[:, column_block] = by_item @ (by_item[column_block] @ inner).T
    matrix.flat[:: size + 1] -= 1
    return matrix
