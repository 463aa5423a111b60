"""The reranker: a small network whose output is added to the first stage's score."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu

FIRST_STAGE_SHARE = 0.15
"""The network starts at zero and decays toward it, so a log with few examples stays near this."""


class Reranker(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, features: int, hidden_size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.first = nn.Linear(features, hidden_size)
        self.second = nn.Linear(hidden_size, hidden_size // 2)
        self.last = nn.Parameter(torch.zeros(hidden_size // 2))
        self.direct = nn.Parameter(torch.zeros(features))

    def standardize(self, sample: Tensor) -> None:
        """Set the inputs' mean and scale from a `sample` of them. A constant input is ignored."""
        std = sample.std(0, correction=0)
        self.mean, self.scale = sample.mean(0), (std > 1e-4) / (std + 0.01)

    def forward(self, features: Tensor) -> Tensor:
        # The weights are standardised in place of the features, which are many more.
        weight = self.first.weight * self.scale
        hidden = silu(linear(features, weight, self.first.bias - weight @ self.mean))
        learned = silu(self.second(hidden)) @ self.last + features @ (self.direct * self.scale)
        return learned + FIRST_STAGE_SHARE * features[..., 0]
