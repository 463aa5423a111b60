"""Networks that turn a history's item embeddings into a vector that predicts the next item."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention
from torch.nn.utils.rnn import PackedSequence

from recsweep.core.arrays import to_device
from recsweep.core.histories import Array

EMBEDDING_SD, WEIGHT_SD = 0.05, 0.02


def upload(indices: Array, device: torch.device) -> Tensor:
    """Copy integers to `device`, in the type that torch indexes with."""
    return to_device(indices.astype(np.int64), device)


def get_segment_lengths(positions: Array) -> Array:
    """Return the length of the history segment that each input belongs to."""
    segments = np.cumsum(positions == 0) - 1
    lengths: Array = np.bincount(segments)[segments]
    return lengths.reshape(positions.shape)


class ByteDropout(nn.Module):
    """Dropout from one random byte for each value, so its rate is rounded to 1/256.

    On a CPU, torch's own draws a double for each value, and takes as long as the layers do.
    """

    def __init__(self, rate: float = 0.0) -> None:
        super().__init__()
        self.threshold = round(256 * rate)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.threshold):
            return x
        words = x.new_empty(-(-x.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
        return x * draws.ge_(self.threshold).mul_(256 / (256 - self.threshold))


class Encoder(nn.Module):
    def forward(self, x: Tensor, positions: Array, last_only: bool = False) -> Tensor:
        """Encode each input together with the earlier inputs of its history segment.

        Args:
            x: (rows, length, size) item embeddings.
            positions: (rows, length); a segment starts at each 0, and every row starts with one.
            last_only: Return only each row's last output, which is all that scoring needs.

        Returns:
            (rows, length, size), or with `last_only` (rows, 1, size).
        """
        raise NotImplementedError


class Transformer(Encoder):
    """Causal self-attention with learned positions (Kang and McAuley, 2018)."""

    def __init__(
        self, size: int, layers: int, heads: int, ratio: int, max_length: int, dropout: float
    ) -> None:
        super().__init__()
        self.positions, self.dropout = nn.Embedding(max_length, size), ByteDropout(dropout)
        self.input_norm, self.output_norm = nn.LayerNorm(size), nn.LayerNorm(size)
        self.blocks = nn.ModuleList(Block(size, heads, ratio, dropout) for _ in range(layers))
        for name, weights in self.named_parameters():
            if weights.ndim > 1:
                nn.init.normal_(
                    weights, std=EMBEDDING_SD if weights is self.positions.weight else WEIGHT_SD
                )
            elif name.endswith("bias"):
                nn.init.zeros_(weights)

    def forward(self, x: Tensor, positions: Array, last_only: bool = False) -> Tensor:
        # Counted back from the newest item, as when histories are padded on the left.
        ages = upload(get_segment_lengths(positions) - 1 - positions, x.device)
        x = self.dropout(self.input_norm(x + self.positions(ages)))
        columns = torch.arange(x.shape[1], device=x.device)
        starts = (columns - upload(positions, x.device))[:, None, :, None]
        for block in self.blocks:
            queries = slice(-1 if last_only and block is self.blocks[-1] else 0, None)
            visible = (starts[:, :, queries] <= columns) & (columns <= columns[queries, None])
            x = block(x, queries, visible)
        output: Tensor = self.output_norm(x)
        return output


class Block(nn.Module):
    """Attention and a feed-forward layer, each with its normalisation before it."""

    def __init__(self, size: int, heads: int, ratio: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, ByteDropout(dropout)
        self.attention_norm, self.feedforward_norm = nn.LayerNorm(size), nn.LayerNorm(size)
        self.query, self.key, self.value, self.merge = (nn.Linear(size, size) for _ in range(4))
        self.expand, self.reduce = nn.Linear(size, ratio * size), nn.Linear(ratio * size, size)

    def forward(self, x: Tensor, queries: slice, visible: Tensor) -> Tensor:
        """Return the outputs at `queries`. `visible` is (rows, 1, queries, length)."""
        normed = self.attention_norm(x)
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(normed[:, queries]), self.key(normed), self.value(normed))
        )
        attended = scaled_dot_product_attention(query, key, value, visible)
        x = x[:, queries] + self.dropout(self.merge(attended.transpose(1, 2).flatten(2)))
        output: Tensor = x + self.dropout(self.reduce(gelu(self.expand(self.feedforward_norm(x)))))
        return output


class Gru(Encoder):
    """A gated recurrent network over the history (Hidasi et al., 2016)."""

    def __init__(self, size: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.gru, self.dropout = nn.GRU(size, size, layers), ByteDropout(dropout)
        self.input_norm, self.output_norm = nn.LayerNorm(size), nn.LayerNorm(size)
        self.project = nn.Linear(size, size)

    def forward(self, x: Tensor, positions: Array, last_only: bool = False) -> Tensor:
        # `PackedSequence` is ordered by time step, then by descending segment length.
        steps = positions.ravel()
        order = np.lexsort((-get_segment_lengths(steps), steps))
        inputs = self.dropout(self.input_norm(x)).flatten(0, 1)
        packed = PackedSequence(
            inputs.index_select(0, upload(order, x.device)), torch.from_numpy(np.bincount(steps))
        )
        inverse = np.argsort(order).reshape(positions.shape)[:, -1 if last_only else 0 :]
        states = self.gru(packed)[0].data.index_select(0, upload(inverse.ravel(), x.device))
        output: Tensor = self.output_norm(self.project(self.dropout(states)))
        return output.view(*inverse.shape, -1)
