"""A model of when users leave, learned from the episodes in which they did and did not."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize

MAX_MISS_COUNT = 10
ITEM_VECTOR_SIZE = 16
GAIN = 4.0
"""The few shared weights must move much further than the items' own, at one learning rate."""


class RiskModel(nn.Module):
    """The user leaves with probability `1 - exp(-hazard)`.

    The hazard has a term for each recent item: a weight for how long ago it was offered, times the
    pair hazard between it and the new item. That is a logistic function of the two items'
    similarities, and of vectors learned for each. A last term depends on the miss streak.

    Args:
        embeddings: Each slot's embedding. The model learns how much each dimension counts.
        categories: Each slot's catalogue categories.
        memory: How many recent items it looks at.
    """

    embeddings: Tensor
    categories: Tensor

    def __init__(self, embeddings: Tensor, categories: Tensor, memory: int) -> None:
        super().__init__()
        self.register_buffer("embeddings", embeddings)
        self.register_buffer("categories", categories)
        self.dimensions = nn.Parameter(torch.ones(embeddings.shape[1]))
        self.own = nn.Parameter(0.1 * torch.randn(len(embeddings), ITEM_VECTOR_SIZE))
        self.biases = nn.Parameter(torch.zeros(len(embeddings), 1))
        self.weights = nn.Parameter(torch.tensor([0.2, 0.2, 0.2, -0.4]))
        self.sharpness = nn.Parameter(torch.zeros(()))
        self.lags = nn.Parameter(torch.full((memory,), -1 / GAIN))
        self.misses = nn.Parameter(torch.full((MAX_MISS_COUNT + 1,), -6 / GAIN))

    def get_lag_weights(self) -> Tensor:
        return (GAIN * self.lags).exp()

    def compute_pair_hazards(self) -> Tensor:
        """Return the pair hazards, from 0 to 1, as (earlier slots, offered slots)."""
        slots = torch.arange(len(self.own), device=self.own.device)[None]
        return self._score_pairs(slots, slots)[0]

    def compute_loss(self, offers: Tensor, recent: Tensor, misses: Tensor, left: Tensor) -> Tensor:
        """Return the negative log-likelihood of who `left` after these turns."""
        hazard = self._score_pairs(recent, offers[:, None])[..., 0] @ self.get_lag_weights()
        hazard = hazard + (GAIN * self.misses).exp()[misses.clamp_max(MAX_MISS_COUNT)]
        return torch.where(left, -(-torch.expm1(-hazard) + 1e-12).log(), hazard).mean()

    def _score_pairs(self, first: Tensor, second: Tensor) -> Tensor:
        """From earlier slots (batch, m) and offers (batch, n), probabilities (batch, m, n)."""
        by_embedding, by_category, same, bias = 10 * self.sharpness.exp() * self.weights
        unit = normalize(self.embeddings * self.dimensions, dim=1)
        ones = torch.ones_like(self.biases)
        left = [by_embedding * unit, by_category * self.categories, self.own, self.biases + bias]
        right = [unit, self.categories, self.own, ones]
        logits = embedding(first, torch.cat([*left, ones], 1))
        logits = logits @ embedding(second, torch.cat([*right, self.biases], 1)).mT
        logits = logits + same * (first[:, :, None] == second[:, None])
        hazards: Tensor = logits.clamp_min(-30).sigmoid()
        return hazards * (first != len(self.own) - 1)[:, :, None]  # Padding has no hazard.
