"""The rules by which users leave an interactive episode. docs/interactive.md specifies them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse
from scipy.spatial.distance import cdist
from torch import Tensor

from recsweep.core.environment import HIT
from recsweep.core.histories import NO_ITEM, Array, Histories
from recsweep.core.seeding import make_rng
from recsweep.core.svd import compute_svd
from recsweep.envs.interactive.turn import Turn

MAX_CONSECUTIVE_MISSES = 5
WINDOW = 3
MAX_CATEGORIES = 256
CATEGORY_COSINE = 0.5
EMBEDDING_SIZE = 32
SIMILAR_FRACTION = 0.05
SAMPLED_PAIRS = 100_000
COAT_WINDOW = 7
COAT_DISTANCE = 6
COSINE_TOLERANCE = 1e-4


class QuitRule(ABC):
    @abstractmethod
    def __call__(self, turn: Turn) -> Tensor:
        """Return whether each user leaves after this turn."""

    def to(self, device: str) -> Self:
        return self


@dataclass(frozen=True)
class MissLimit(QuitRule):
    """The user leaves after `misses` consecutive misses."""

    misses: int = MAX_CONSECUTIVE_MISSES

    def __call__(self, turn: Turn) -> Tensor:
        missed = (turn.items != NO_ITEM) & (turn.responses < HIT)
        return missed[:, -self.misses :].sum(1) == self.misses


@dataclass(frozen=True, eq=False)
class Boredom(QuitRule):
    """The user leaves after an item that is too similar to one of the last `window`."""

    window: int

    def __call__(self, turn: Turn) -> Tensor:
        slates, earlier = turn.items[:, -turn.slate_size :], turn.items[:, : -turn.slate_size]
        recent = earlier[:, -self.window :]
        return (self.is_similar(slates, recent).any(1) & (recent != NO_ITEM)).any(1)

    @abstractmethod
    def is_similar(self, first: Tensor, second: Tensor) -> Tensor:
        """From items (batch, m) and (batch, n), whether each pair is too similar: (batch, m, n)."""


@dataclass(frozen=True, eq=False)
class BoredomByCosine(Boredom):
    vectors: Tensor
    limit: float

    def is_similar(self, first: Tensor, second: Tensor) -> Tensor:
        return self.vectors[first] @ self.vectors[second].mT > self.limit

    def to(self, device: str) -> Self:
        return replace(self, vectors=self.vectors.to(device))


@dataclass(frozen=True, eq=False)
class BoredomByPairs(Boredom):
    too_similar: Tensor
    """Items by items."""

    def is_similar(self, first: Tensor, second: Tensor) -> Tensor:
        return self.too_similar[first[:, :, None], second[:, None]]

    def to(self, device: str) -> Self:
        return replace(self, too_similar=self.too_similar.to(device))


def make_category_boredom(categories: Array) -> Boredom:
    """Too similar is a cosine of one half or more between the items' sets of categories."""
    return BoredomByCosine(WINDOW, torch.tensor(categories), CATEGORY_COSINE - COSINE_TOLERANCE)


def make_embedding_boredom(hits: Histories) -> Boredom:
    """Too similar is among the closest 5% of pairs of items, which are drawn by popularity."""
    vectors = normalize_rows(compute_svd_embeddings(hits.matrix(), EMBEDDING_SIZE))
    first, second = make_rng(0, "boredom").choice(hits.items, (2, SAMPLED_PAIRS))
    cosines = (vectors[first] * vectors[second]).sum(1)
    limit = float(np.quantile(cosines, 1 - SIMILAR_FRACTION))
    return BoredomByCosine(WINDOW, torch.tensor(vectors), limit)


def make_distance_boredom(rewards: Array) -> Boredom:
    """Coat's published rule: the items' columns of `rewards` are less than 6 apart."""
    # The rewards are test data, so the rule stores only a boolean for each pair.
    close = cdist(rewards.T, rewards.T, "sqeuclidean") < COAT_DISTANCE**2
    return BoredomByPairs(COAT_WINDOW, torch.tensor(close))


def encode_categories(categories: Histories) -> Array | None:
    """Return each item's unit vector over the most frequent categories that several items share."""
    counts = categories.item_counts()
    common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    common = common[counts[common] > 1]
    return normalize_rows(categories.matrix()[:, common].toarray()) if len(common) else None


def compute_svd_embeddings(matrix: sparse.csr_array | Array, size: int) -> Array:
    """Return each column's coordinates along the leading singular vectors, largest first."""
    _, values, vectors = compute_svd(matrix, size)
    return np.ascontiguousarray(vectors.T * values, np.float32)


def normalize_rows(vectors: Array) -> Array:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(norms, 1e-12), np.float32)
