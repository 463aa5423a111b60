"""Softmax cross-entropy of the next item against negatives that a batch shares."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from recsweep.algos.sequential.batches import Batch
from recsweep.algos.sequential.encoders import upload
from recsweep.core.histories import Array

MASKED_LOGIT = -1e30
POPULARITY_POWER = 0.5


class SoftmaxLoss:
    """The loss over a sample of the catalogue, or over all of it.

    A negative's logit is lowered by the log of its inclusion probability (logQ correction), so
    that the sum over the sample is an unbiased estimate of the sum over the catalogue. The items
    that a user had before a target are left out, as they are never ranked against it.

    Args:
        item_bias: A constant in each item's logit.
        probabilities: Each item's probability of being among a batch's negatives.
        device: Where the loss is computed.
    """

    def __init__(self, item_bias: Array, probabilities: Array, device: str) -> None:
        self.target_bias, self.negative_bias = (
            torch.tensor(bias, dtype=torch.float32, device=device)
            for bias in (item_bias, item_bias - np.log(probabilities))
        )

    def __call__(self, outputs: Tensor, embedded: Tensor, batch: Batch, negatives: Array) -> Tensor:
        """Return the mean cross-entropy.

        Args:
            outputs: (targets, size), from the encoder.
            embedded: The embeddings of the batch's targets, then those of the negatives.
            batch: The targets and their users.
            negatives: Distinct items.
        """
        targets, sampled = embedded.split([len(outputs), len(negatives)])
        target_bias = self.target_bias[upload(batch.targets.ravel(), outputs.device)]
        logits = self._compute_offsets(batch, negatives).addmm_(
            outputs, pad(sampled, (0, 0, 1, 0)).T
        )
        logits[:, 0] = (outputs * targets).sum(1) + target_bias
        return cross_entropy(logits, logits.new_zeros(len(logits), dtype=torch.int64))

    def _compute_offsets(self, batch: Batch, negatives: Array) -> Tensor:
        """(targets, 1 + negatives). Unsampled items go to column 0, which the target overwrites."""
        histories, device = batch.histories, self.negative_bias.device
        columns = np.zeros(histories.n_items, np.int64)
        columns[negatives] = np.arange(1, 1 + len(negatives))
        ages = torch.full((len(histories), 1 + len(negatives)), -1.0, device=device)
        ages[upload(histories.rows, device), upload(columns[histories.items], device)] = upload(
            histories.ages, device
        ).float()
        seen = ages.index_select(0, upload(batch.users.ravel(), device))
        seen.ge_(upload(batch.target_ages.reshape(-1, 1), device).float())
        bias = pad(self.negative_bias[upload(negatives, device)], (1, 0))
        return torch.add(bias, seen, alpha=MASKED_LOGIT, out=seen)


def compute_inclusion_probs(counts: Array, size: int) -> Array:
    """Return each item's probability of being in a sample of `size` distinct items.

    It is in proportion to a power of the item's count, except that none exceeds 1.
    """
    if size >= len(counts):
        return np.ones(len(counts))
    weights = np.maximum(counts, 1) ** POPULARITY_POWER
    # With the k heaviest items always drawn, the others share the other size - k draws.
    tail_sums = np.cumsum(np.sort(weights))[::-1][:size]
    probs: Array = np.minimum(weights * ((size - np.arange(size)) / tail_sums).max(), 1)
    return probs


class NegativeSampler:
    """Systematic sampling without replacement, whose inclusion probabilities are exact.

    Args:
        probabilities: From `compute_inclusion_probs`.
        rng: Shuffles the items, so that their ids have no effect, and draws the samples.
    """

    def __init__(self, probabilities: Array, rng: np.random.Generator) -> None:
        self.rng, self.order = rng, rng.permutation(len(probabilities))
        ends = probabilities[self.order].cumsum()
        self.boundaries, self.steps = ends[:-1], np.arange(round(ends[-1]))

    def draw(self) -> Array:
        """Return distinct items: those at equal steps along the summed probabilities."""
        return self.order[np.searchsorted(self.boundaries, self.rng.random() + self.steps, "right")]
