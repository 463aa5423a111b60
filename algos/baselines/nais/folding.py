"""A linear layer on p * q, multiplied into one side, so that all pairs take one matrix product."""

import numpy as np
import torch
from torch import Tensor

from recsweep.core.compiled import compile_float_kernel
from recsweep.core.histories import Array


class Folding:
    """The broadcast product of `layer` (units, size) and `embeddings` (users, rows, size)."""

    def __init__(self, layer: Tensor, embeddings: Tensor) -> None:
        users, self.rows, self.size = embeddings.shape
        # The layer is repeated for each row, as broadcasting along so short an axis is slow.
        self.layer = layer.unsqueeze(1).expand(-1, self.rows, -1).reshape(len(layer), -1)
        self.embeddings = embeddings.reshape(users, 1, -1)

    def forward(self) -> Tensor:
        """(users, units * rows, size)"""
        return (self.embeddings * self.layer).view(len(self.embeddings), -1, self.size)

    def backward(self, d_folded: Tensor) -> tuple[Tensor, Tensor]:
        """The gradients of the layer and of the embeddings."""
        d_folded = d_folded.view(-1, *self.layer.shape)
        if d_folded.is_cpu:
            arrays = _compute_gradients(
                d_folded.numpy(), self.layer.numpy(), self.embeddings.numpy()
            )
            d_layer, d_embeddings = map(torch.from_numpy, arrays)
        else:
            d_layer = (d_folded * self.embeddings).sum(0)
            d_embeddings = (d_folded * self.layer).sum(1)
        shape = (-1, self.rows, self.size)
        return d_layer.view(shape).sum(1), d_embeddings.view(shape)


@compile_float_kernel
def _compute_gradients(d_folded: Array, layer: Array, embeddings: Array) -> tuple[Array, Array]:
    users, units, width = d_folded.shape
    d_layer = np.zeros((units, width), np.float32)
    d_embeddings = np.zeros((users, width), np.float32)
    for user in range(users):
        for unit in range(units):
            for column in range(width):
                gradient = d_folded[user, unit, column]
                d_layer[unit, column] += gradient * embeddings[user, 0, column]
                d_embeddings[user, column] += gradient * layer[unit, column]
    return d_layer, d_embeddings
