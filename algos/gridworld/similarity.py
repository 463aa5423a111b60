"""Similarity of two histories: a cosine of SVD embeddings, plus a cosine of shared items.

SVD embeddings are robust to the noise in a short history; shared items still work where a log is
too sparse to have much structure.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from recsweep.algos.sparse.rows import RowArrays, get_row, unpack_rows
from recsweep.core.compiled import compile_float_kernel
from recsweep.core.context import State
from recsweep.core.histories import Array, Histories
from recsweep.core.svd import compute_svd


def learn_embedding(log: Histories, size: int, seed: int) -> State:
    """Item vectors from a truncated SVD that down-weights heavy users and popular items."""
    rarity = np.maximum(log.item_counts(), 1) ** -0.25
    matrix = log.matrix(rarity[log.items] / np.sqrt(log.lengths[log.rows]))
    _, singular_values, axes = compute_svd(matrix, size, seed, n_iter=3)
    explained = np.square(singular_values).sum() / np.square(matrix.data).sum()
    # Axes with a singular value near 0 are arbitrary, and would separate identical items.
    axes = axes[singular_values > 1e-4 * singular_values[0]]
    return {
        "taste.vectors": np.ascontiguousarray(axes.T * rarity[:, None], np.float32),
        "taste.weights": np.square(rarity).astype(np.float32),
        # Vectors that explain little of the log are mostly noise.
        "taste.overlap_weight": np.array([max(0.5, 1 - 2 * float(explained))]),
    }


@dataclass(frozen=True, eq=False)
class Embedding:
    item_vectors: Array
    item_weights: Array
    overlap_weight: float

    @classmethod
    def from_state(cls, state: State, overlap_weight: float | None) -> Self:
        if overlap_weight is None:
            overlap_weight = float(state["taste.overlap_weight"][0])
        vectors, weights = state["taste.vectors"], state["taste.weights"]
        return cls(np.asarray(vectors), np.asarray(weights), overlap_weight)

    def state(self) -> State:
        return {
            "taste.vectors": self.item_vectors,
            "taste.weights": self.item_weights,
            "taste.overlap_weight": np.array([self.overlap_weight]),
        }

    def embed(self, rows: Histories) -> tuple[Array, Array]:
        """For each row, its unit vector, and one over the norm of its weighted items."""
        squares = np.bincount(rows.rows, self.item_weights[rows.items], len(rows)) + 1e-12
        return compute_centroids(rows, self.item_vectors), (squares**-0.5).astype(np.float32)

    def embed_one(self, items: Array) -> tuple[Array, Any]:
        """As `embed`, with the same rounding, but without the cost of a sparse matrix."""
        square = self.item_weights.take(items).cumsum(dtype=float)[-1:].sum() + 1e-12
        return _normalize(self.item_vectors.take(items, 0).sum(0)), np.float32(square**-0.5)


@dataclass(frozen=True, eq=False)
class Query:
    """One history, ready to be compared with the members of a `UserIndex`."""

    vector: Array
    overlaps: Array
    """For each member, the part of their similarity that comes from shared items."""


class UserIndex:
    """Histories that can be compared with any other, and changed one at a time."""

    def __init__(self, log: Histories, by_item: Histories, embedding: Embedding) -> None:
        self.by_item, self.embedding = by_item, embedding
        self.vectors, self.scales = embedding.embed(log)

    def make_query(self, items: Array) -> Query:
        embedding = self.embedding
        vector, scale = embedding.embed_one(items)
        weight = embedding.overlap_weight * scale
        overlaps = _compute_overlaps(
            items, unpack_rows(self.by_item), embedding.item_weights, self.scales, weight
        )
        return Query(vector * np.float32(1 - embedding.overlap_weight), overlaps)

    def compute_similarity(self, query: Query, rows: Array | None = None) -> Array:
        """Return the similarity of `query` to the members in `rows`, by default all."""
        rows = np.arange(len(self.scales)) if rows is None else rows
        return compute_dots(self.vectors, query.vector, query.overlaps, rows)

    def set_row(self, row: int, items: Array, by_item: Histories) -> None:
        """Member `row`, who may be new, now has `items`, as `by_item` shows."""
        if (extra := row + 1 - len(self.scales)) > 0:
            self.vectors = np.pad(self.vectors, ((0, extra), (0, 0)))
            self.scales = np.pad(self.scales, (0, extra))
        self.vectors[row], self.scales[row] = self.embedding.embed_one(items)
        self.by_item = by_item


@compile_float_kernel
def compute_dots(vectors: Array, vector: Array, bias: Array, rows: Array) -> Array:
    """`(vectors @ vector + bias)[rows]`. Unlike in BLAS, no row's rounding depends on another."""
    sums = np.empty(len(rows), np.float32)
    for index in range(len(rows)):
        row, total = np.uint32(rows[index]), np.float32(0)
        for axis in range(len(vector)):
            total += vectors[row, axis] * vector[axis]
        sums[index] = total + bias[row]
    return sums


def compute_centroids(rows: Histories, vectors: Array, offset: Any = 0) -> Array:
    """For each row, the direction of the sum of its entries' `vectors`, each less `offset`."""
    return _normalize(rows.matrix() @ vectors - rows.lengths[:, None].astype(np.float32) * offset)


def _normalize(sums: Array) -> Array:
    return np.asarray(sums / np.sqrt(np.square(sums).sum(-1, keepdims=True) + 1e-12), np.float32)


@compile_float_kernel
def _compute_overlaps(
    items: Array, by_item: RowArrays, weights: Array, scales: Array, scale: float
) -> Array:
    overlaps = np.zeros(len(scales), np.float32)
    for item in items:
        weight = np.float32(weights[item] * scale)
        rows = get_row(by_item, item)
        for index in range(len(rows)):
            overlaps[np.uint32(rows[index])] += weight
    for row in range(len(scales)):
        overlaps[row] *= scales[row]
    return overlaps
