"""The hierarchical policy (equations 1 and 2), and the agent that applies it greedily."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recsweep.algos.common.products import matmul
from recsweep.core.arrays import compute_offsets
from recsweep.core.compiled import compile_float_kernel
from recsweep.core.histories import Array, Histories
from recsweep.envs.history_revision import Encoder, Episodes

ENTRIES_PER_PASS = {"cpu": 2**15, "cuda": 2**19}
GOLDEN_RATIO = (1 + 5**0.5) / 2


def to_binary_logits(logit: Tensor) -> Tensor:
    """Convert action 1's logit to (rows, 2) logits, column-major for a fast softmax."""
    return torch.stack([torch.zeros_like(logit), logit]).T


class Level(nn.Module):
    """Maps a state to the logit of action 1."""

    def __init__(self, state_size: int, config: Any, rng: np.random.Generator) -> None:
        super().__init__()
        hidden = rng.normal(0, (10 * state_size) ** -0.5, (config.hidden_size, state_size))
        output = rng.normal(0, config.hidden_size**-0.5, config.hidden_size)
        bias = np.zeros(config.hidden_size)
        # Equation 2 has no output bias, so the first unit carries the initial logit.
        bias[0], output[0] = config.initial_logit, 1
        self.hidden, self.bias, self.output = (
            nn.Parameter(torch.tensor(weights).float()) for weights in (hidden, bias, output)
        )

    def forward(self, states: Tensor) -> Tensor:
        # With states as columns, this narrow matrix product is twice as fast.
        return self.output @ torch.addmm(self.bias[:, None], self.hidden, states.T).relu_()


class HierarchicalPolicy(nn.Module):
    """An action is 1 where its logit exceeds a threshold: logistic noise to sample, else 0."""

    def __init__(self, sizes: tuple[int, int], config: Any, rng: np.random.Generator) -> None:
        super().__init__()
        self.high = Level(sizes[0], config, rng)
        self.low = Level(2 * sizes[1], config, rng)

    def forward(self, observations: Tensor) -> Tensor:
        """The logits of both actions, from observations of the Gymnasium environment."""
        sizes = [1, self.high.hidden.shape[1], self.low.hidden.shape[1]]
        is_low, high, low = observations.split(sizes, dim=1)
        return to_binary_logits(torch.where(is_low[:, 0] > 0, self.low(low), self.high(high)))

    @torch.no_grad()
    def select_items(self, episodes: Episodes, thresholds: Tensor) -> Tensor:
        """Return the low level's keep mask. Each action depends on the earlier ones."""
        if thresholds.device.type != "cpu":
            return self.solve_fixed_point(episodes, thresholds)
        # The first layer is linear, so the mean over kept items can be taken after it.
        halves = torch.cat(self.low.hidden.T.chunk(2), dim=1)
        weights = (self.low.bias, self.low.output)
        arrays = (
            matmul(episodes.features, halves),
            *weights,
            thresholds,
            episodes.histories.indptr,
        )
        return torch.from_numpy(_scan_actions(*(tensor.detach().numpy() for tensor in arrays)))

    def solve_fixed_point(self, episodes: Episodes, thresholds: Tensor) -> Tensor:
        """Compute `select_items` without a sequential scan, by fixed-point iteration.

        Each iteration fixes at least one more action of every episode, and most need only a few.
        """
        keep = torch.ones_like(thresholds, dtype=torch.bool)
        for _ in range(len(keep)):
            keep, previous = self.low(episodes.observe(keep)) <= thresholds, keep
            if keep.equal(previous):
                break
        return keep


@compile_float_kernel
def _scan_actions(
    inputs: Array, bias: Array, output: Array, thresholds: Array, indptr: Array
) -> Array:
    """A row of `inputs` has an item's input to each hidden unit, then its context term if kept."""
    keep, units = np.zeros(len(inputs), np.bool_), len(output)
    total, context = np.empty_like(bias), np.empty_like(bias)
    for episode in range(len(indptr) - 1):
        count = 0
        for unit in range(units):
            total[unit], context[unit] = 0, bias[unit]
        for entry in range(indptr[episode], indptr[episode + 1]):
            logit = np.float32(0)
            for unit in range(units):
                logit += output[unit] * max(inputs[entry, unit] + context[unit], np.float32(0))
            if logit <= thresholds[entry]:
                keep[entry], count = True, count + 1
                share = np.float32(1) / np.float32(count)
                for unit in range(units):
                    total[unit] += inputs[entry, units + unit]
                    context[unit] = bias[unit] + total[unit] * share
    return keep


@dataclass(frozen=True)
class Agent:
    """A trained policy, whose choices depend on the history and the candidate alone."""

    policy: HierarchicalPolicy
    encoder: Encoder

    @property
    def entries_per_pass(self) -> int:
        return ENTRIES_PER_PASS["cpu" if self.policy.low.bias.is_cpu else "cuda"]

    @torch.no_grad()
    def select_entries(self, episodes: Episodes) -> Tensor:
        """Return a mask of the entries that are kept."""
        histories = episodes.histories
        thresholds = torch.where(self.policy.high(episodes.summary) > 0, 0, torch.inf)
        chosen = self.policy.select_items(episodes, histories.spread(thresholds))
        # A hash of the history replaces the random draw, so a score never depends on other rows.
        checksums = compute_offsets(histories.items)[histories.indptr].diff()
        return episodes.ensure_nonempty(chosen, (checksums.double() * GOLDEN_RATIO).frac())

    def compute_keep_mask(self, histories: Histories[Tensor], candidates: Tensor) -> Tensor:
        """Return a mask of the entries that are kept, given one candidate for each history."""
        parts = histories.chunks(self.entries_per_pass)
        episodes = (self.encoder.encode(part, candidates[rows, None]) for rows, part in parts)
        return torch.cat([self.select_entries(part) for part in episodes])

    def revise_per_candidate(
        self, histories: Histories[Tensor], candidates: Tensor
    ) -> tuple[Histories[Tensor], Tensor]:
        """Return a copy of each history for each of its candidates, and their keep mask."""
        rows = torch.arange(len(histories), device=candidates.device)
        copies = histories.take(rows.repeat_interleave(candidates.shape[1]))
        return copies, self.compute_keep_mask(copies, candidates.flatten())
