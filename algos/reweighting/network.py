"""The network: its low level weighs each item, and its high level sets the ensemble weights.

Its inputs come from the history alone, and hold nothing of any candidate.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

from recsweep.algos.baselines.blend.model import ENSEMBLE, SCORERS, Adjustment, Blend
from recsweep.algos.baselines.blend.tables import SECONDS_PER_DAY
from recsweep.algos.reweighting.config import ChrlPlusConfig
from recsweep.core.histories import Array, Histories


class Features(NamedTuple):
    items: Tensor
    """(entries, size): the low level's input."""
    histories: Tensor
    """(histories, size): their means, the high level's input."""


def count_features(with_categories: bool) -> int:
    return 11 if with_categories else 9


class Encoder:
    """Makes features of histories from a fitted `base` and, optionally, each item's category."""

    def __init__(self, base: Blend, categories: Array | None) -> None:
        self.base, self.categories = base, categories
        logs = base.log_counts.numpy()
        self._popularity = logs - np.average(logs, weights=base.counts)

    def encode(self, histories: Histories) -> Features:
        """Each column is shifted and scaled to lie near zero on most logs."""
        ragged, ages, rows = histories.to(), histories.ages, histories.rows
        newest, times = histories.indptr[1:][rows] - 1, histories.times
        gaps = np.full(len(ages), np.nan) if times is None else abs(times[newest] - times)
        seconds = np.nan_to_num(gaps)
        lengths = histories.lengths[rows]
        vectors = embedding(ragged.items, self.base.embeddings)
        centroid = ragged.spread(normalize(ragged.sum(vectors)))
        latest = embedding(torch.from_numpy(newest), vectors)
        columns = [
            np.log1p(ages) - 1.5,
            2 / (1 + ages) - 0.5,
            np.log(lengths) - 2.5,
            self._popularity[histories.items],
            np.log1p(seconds / SECONDS_PER_DAY) / 2,
            np.minimum(np.log1p(seconds / 60), 6) / 3,  # whether it was the same visit
            np.isnan(gaps),
            3 * centroid.mul_(vectors).sum(1).numpy() - 1.5,
            3 * latest.mul_(vectors).sum(1).numpy() - 1,
        ]
        if self.categories is not None:
            categories = self.categories[histories.items]
            keys = rows * histories.n_items + categories
            _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
            columns += [2 * sizes[group] / lengths, categories == categories[newest]]
        items = torch.from_numpy(np.stack(columns, axis=1, dtype=np.float32))
        return Features(items, ragged.mean(items))


class Level(nn.Module):
    """A linear map beside one hidden layer. Untrained, it gives zeros."""

    def __init__(self, inputs: int, hidden: int, outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        weights = torch.tensor(rng.uniform(-1, 1, (inputs + 1, hidden)) / inputs**0.5).float()
        self.hidden, self.hidden_bias = nn.Parameter(weights[1:]), nn.Parameter(weights[0].clone())
        self.output = nn.Parameter(torch.zeros(inputs + hidden, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        hidden = torch.addmm(self.hidden_bias, features, self.hidden).tanh()
        return torch.addmm(self.bias, torch.cat([features, hidden], dim=1), self.output)


class Network(nn.Module):
    def __init__(self, config: ChrlPlusConfig, rng: np.random.Generator) -> None:
        super().__init__()
        size = count_features(bool(config.categories))
        self.low = Level(size, config.hidden_size, len(SCORERS), rng)
        self.high = Level(size, config.hidden_size, len(ENSEMBLE), rng)
        if config.levels != "both":
            (self.low if config.levels == "high" else self.high).requires_grad_(False)

    def forward(self, features: Features) -> Adjustment:
        return Adjustment(self.low(features.items), self.high(features.histories))
