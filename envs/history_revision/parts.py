"""Observations, scorers and rewards of history revision that work with any recommender."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recsweep.core.arrays import sum_rows
from recsweep.core.errors import InputError
from recsweep.core.histories import UNSEEN_USER, Array, Histories
from recsweep.core.recommender import Recommender
from recsweep.core.settings import import_object
from recsweep.envs.history_revision.environment import (
    Episodes,
    Revision,
    Reward,
    likelihood,
    ranking,
)

REWARDS = {"likelihood": likelihood, "ranking": ranking}


class RecencyEncoder:
    """Each item's age and popularity, and how much of the history shares its category."""

    def __init__(self, counts: Array, representatives: Tensor | None, device: str) -> None:
        logs = np.log1p(counts)
        # Weighted by count, so that it is standardized over the entries of histories.
        centred = logs - np.average(logs, weights=counts)
        std = np.sqrt(np.average(centred**2, weights=counts)) + 1e-6
        self.popularity = torch.tensor(centred / std, device=device).float()
        self.representatives, size = representatives, 4 + (representatives is not None)
        self.sizes = size, size

    def encode(self, histories: Histories[Tensor], candidates: Tensor) -> Episodes:
        length = histories.spread(histories.lengths)
        age = histories.ages
        # Centred, or else a reward for keeping long histories would favour their oldest items.
        log_age = age.log1p()
        columns = [
            log_age - histories.spread(histories.mean(log_age)),
            2 / (age + 1),
            length.log() / 2 - 1.5,
            self.popularity[histories.items],
        ]
        if self.representatives is not None:
            keys = histories.rows * len(self.popularity) + self.representatives[histories.items]
            _, category, counts = keys.unique(return_inverse=True, return_counts=True)
            columns.append(counts[category] / length)
        features = torch.stack(columns, dim=1)
        no_relevance = features.new_zeros(len(features))
        return Episodes(histories, candidates, histories.mean(features), features, no_relevance)


@dataclass(frozen=True)
class ModelScorer:
    """Any model, on the CPU. Where episodes have no negatives, it scores the whole catalogue."""

    model: Recommender[Any]
    n_items: int

    def __call__(self, kept: Histories[Tensor], candidates: Tensor) -> Tensor:
        items, indptr = kept.items.cpu().numpy().astype(np.int32), kept.indptr.cpu().numpy()
        revised = Histories(indptr, items, self.n_items, np.full(len(kept), UNSEEN_USER))
        if candidates.shape[1] > 1:
            scores = self.model.score_candidates(revised, candidates.cpu().numpy())
        else:
            scores = self.model.score(revised)
        return torch.as_tensor(np.require(scores, requirements="W"), device=candidates.device)


@dataclass(frozen=True)
class TableScorer:
    """Scores the whole catalogue from item-to-item weights, as EASE does, on their device."""

    weights: Tensor
    recency_decay: float

    def __call__(self, kept: Histories[Tensor], candidates: Tensor) -> Tensor:
        decays = self.recency_decay ** kept.ages.float()
        return sum_rows(self.weights, kept.items, kept.indptr, decays)


def load_reward(name: str) -> Reward:
    """Return a reward of `REWARDS`, or a user's `package.module:name`, with clear errors."""
    function = REWARDS.get(name) or import_object(name)
    if not callable(function):
        raise InputError(f"reward: {name} is not a function.")

    def compute_reward(revision: Revision) -> Tensor:
        try:
            values = torch.as_tensor(function(revision)).to(revision.keep.device, torch.float32)
        except Exception as error:
            raise InputError(f"The reward {name} failed: {error!r}.") from error
        if values.shape != (len(revision.histories),) or not values.isfinite().all():
            raise InputError(f"The reward {name} must give one finite value an episode.")
        return values

    return compute_reward
