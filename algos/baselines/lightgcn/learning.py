"""LightGCN's training: BPR loss and Adam, with a manual gradient.

Smoothing is a symmetric linear map, so its backward pass is the same map again.
"""

import math

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag, softplus

from recsweep.algos.baselines.lightgcn.config import LightGcnConfig
from recsweep.algos.common.factors import FactorModel
from recsweep.algos.common.negatives import sample_negatives
from recsweep.algos.common.tensor_trainer import OptimizerTrainer
from recsweep.core.context import FitContext, State
from recsweep.core.histories import NO_ITEM, Histories

INITIAL_SD = 0.1
TRIPLES_PER_PASS = 4096


class Graph:
    """Users, then items. An edge weighs 1 / sqrt(the product of its ends' degrees)."""

    def __init__(self, train: Histories, device: str) -> None:
        degrees = train.lengths[train.rows] * train.item_counts()[train.items]
        half = train.matrix(degrees**-0.5)
        edges = sparse.block_array([[None, half], [half.T, None]], format="csr")
        self.starts, self.ends, self.weights = (
            torch.as_tensor(array, device=device)
            for array in (edges.indptr[:-1], edges.indices, edges.data)
        )

    def propagate(self, vectors: Tensor) -> Tensor:
        """A sparse product; this kernel is faster than torch's own for it."""
        return embedding_bag(
            self.ends, vectors, self.starts, mode="sum", per_sample_weights=self.weights
        )

    def sum_layers(self, vectors: Tensor, layers: int) -> Tensor:
        total = vectors
        for _ in range(layers):
            total = self.propagate(total).add_(vectors)
        return total


class LightGcnTrainer(OptimizerTrainer):
    def __init__(
        self, model: FactorModel[LightGcnConfig], train: Histories, context: FitContext
    ) -> None:
        self.model, self.train, self.graph = model, train, Graph(train, context.device)
        config, self.rng, self.epochs = model.config, context.rng("lightgcn"), model.config.epochs
        shape = (len(train) + train.n_items, config.embedding_size)
        initial = self.rng.standard_normal(shape, np.float32)
        self.table = torch.as_tensor(initial, device=context.device).mul_(INITIAL_SD)
        self.optimizer = torch.optim.Adam([self.table], lr=config.learning_rate, fused=True)
        self.tensors = [self.table]

    @torch.no_grad()
    def train_epoch(self, epoch: int) -> dict[str, float]:
        config, table = self.model.config, self.table
        triples = sample_triples(self.train, self.rng).to(table.device)
        if not len(triples):
            return {}
        total = table.new_zeros(())
        for batch in triples.split(config.batch_size or math.ceil(len(triples) / 8)):
            loss, table.grad = compute_gradient(self.graph, table, batch, config)
            self.optimizer.step()
            total += loss
        return {"LightGCN loss": float(total) / len(triples)}

    def update_model(self) -> None:
        layers = self.model.config.layers
        self.model.set_arrays(export_arrays(self.graph, self.table, self.train, layers))


def export_arrays(graph: Graph, table: Tensor, train: Histories, layers: int) -> State:
    scale, n_users = 1 / (layers + 1), len(train)
    inner = graph.sum_layers(table, layers - 1)
    final = graph.propagate(inner).add_(table)
    norms = np.maximum(train.item_counts(), 1).astype(np.float32)[:, None] ** -0.5
    return {
        "user_embeddings": scale * table[:n_users].cpu().numpy(),
        "history_embeddings": scale * norms * inner[n_users:].cpu().numpy(),
        "target_embeddings": scale * final[n_users:].cpu().numpy(),
    }


def sample_triples(train: Histories, rng: np.random.Generator) -> Tensor:
    """Shuffled rows of three nodes: a user, an item of theirs, and an item that is not."""
    negatives = np.empty(len(train.items), np.int64)
    for length in np.unique(train.lengths):
        users = np.flatnonzero(train.lengths == length)
        entries = train.indptr[users, None] + np.arange(length)
        negatives[entries] = sample_negatives(train, users, length, rng)
    triples = np.column_stack([train.rows, train.items + len(train), negatives + len(train)])
    return torch.as_tensor(triples.take(rng.permutation(np.flatnonzero(negatives != NO_ITEM)), 0))


def compute_gradient(
    graph: Graph, table: Tensor, triples: Tensor, config: LightGcnConfig
) -> tuple[Tensor, Tensor]:
    """The summed BPR loss, and the gradient of its mean with the penalty."""
    scale = (config.layers + 1) ** -2  # both vectors of a product are means of their layers
    sums = graph.sum_layers(table, config.layers)
    d_sums, loss = torch.zeros_like(sums), table.new_zeros(())
    for part in triples.split(TRIPLES_PER_PASS if table.is_cpu else len(triples)):
        users, positives, negatives = part.T.contiguous()
        user = embedding(users, sums)
        delta = embedding(negatives, sums).sub_(embedding(positives, sums))
        margins = (user * delta).sum(1).mul_(scale)
        loss += softplus(margins).sum()
        errors = margins.sigmoid_().mul_(scale / len(triples))[:, None]
        d_sums.index_add_(0, users, delta.mul_(errors))
        d_sums.index_add_(0, negatives, user.mul_(errors))
        d_sums.index_add_(0, positives, user.neg_())
    nodes = triples.flatten()  # counted without `bincount`, which waits for a GPU
    counts = table.new_zeros(len(table)).scatter_add_(0, nodes, table.new_ones(len(nodes)))[:, None]
    gradient = graph.sum_layers(d_sums, config.layers)
    return loss, gradient.addcmul_(table, counts, value=config.regularization / len(triples))
