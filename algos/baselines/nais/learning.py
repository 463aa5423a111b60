"""NAIS's log loss and its manual gradients: autograd makes three times the passes."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, embedding

from recsweep.algos.baselines.nais import hidden
from recsweep.algos.baselines.nais.folding import Folding
from recsweep.algos.baselines.nais.network import ARRAYS, ATTENTION_EPSILON, Network
from recsweep.algos.common.adagrad import RowAdagrad
from recsweep.algos.common.blocks import Block
from recsweep.algos.common.products import matmul


class Gradients(NamedTuple):
    """Gradients of a block's summed loss. The first three have a row for each block entry."""

    history: Tensor
    target: Tensor
    bias: Tensor
    hidden: Tensor
    output: Tensor


def compute_gradients(
    network: Network, block: Block, kept: Tensor | None = None
) -> tuple[Tensor, Gradients]:
    """The summed loss and its gradients. `kept` (users, length, candidates) masks histories."""
    history = embedding(block.history, network.history)
    target = embedding(block.candidates, network.target)
    bias = network.bias.take(block.candidates)
    (users, length), count = block.history.shape, bias.shape[1]
    weight = block.history_weight.unsqueeze(2).expand(-1, -1, count) if kept is None else kept
    scores, errors = torch.empty_like(bias), torch.empty_like(bias)
    d_history, d_target = torch.zeros_like(history), torch.empty_like(target)
    layer, d_weights = network.build_layer(), []

    for u, c in _plan_passes(users, length, count, network.pairs_per_pass):
        pairs = _Pairs(network, layer, history[u], target[u, c])
        attention, similarity = pairs.attention.mul_(weight[u, :, c]), pairs.similarity
        if block.targets_in_history:
            attention.diagonal(-c.start, 1, 2).zero_()
        votes, total = (attention * similarity).sum(1), attention.sum(1).add_(ATTENTION_EPSILON)
        scale = total.pow(-network.beta)
        score = torch.addcmul(bias[u, c], votes, scale, out=scores[u, c])
        error = torch.mul(
            score.sigmoid().sub_(block.labels[c]), block.candidate_weight[u, c], out=errors[u, c]
        )

        d_similarity = attention.mul_(scale.mul_(error).unsqueeze(1))
        d_logits = similarity.sub(votes.div_(total).unsqueeze(1), alpha=network.beta)
        d_p, d_target[u, c], *parts = pairs.backward(d_similarity, d_logits.mul_(d_similarity))
        d_weights.append(parts)
        d_history[u].add_(d_p)

    labels = block.labels.expand_as(scores)
    loss = binary_cross_entropy_with_logits(scores, labels, block.candidate_weight, reduction="sum")
    d_layer, d_units = (reduce(torch.add, parts) for parts in zip(*d_weights, strict=True))
    d_hidden = torch.cat([d_layer[:-1], d_units[:1].T], dim=1)
    return loss, Gradients(d_history, d_target, errors, d_hidden, d_units[1])


class _Pairs:
    """Attention and similarity, (users, length, candidates), for one pass.

    Both are symmetric in p and q, so the layer is folded into whichever side has fewer rows.
    """

    def __init__(self, network: Network, layer: Tensor, p: Tensor, q: Tensor) -> None:
        self.network, self.swapped = network, q.shape[1] < p.shape[1]
        short, self.long = (q, p) if self.swapped else (p, q)
        users, rows, _ = short.shape
        self.folding = Folding(layer, short)
        self.folded = self.folding.forward()
        self.inputs = matmul(self.folded, self.long.mT).view(users, layer.shape[0], -1)
        self.attention = self._transpose(network.attend(self.inputs).view(users, rows, -1))
        self.similarity = self._transpose(self.inputs[:, -1].view(users, rows, -1))

    def backward(self, d_similarity: Tensor, d_logits: Tensor) -> tuple[Tensor, ...]:
        """The gradients of p, of q, of the layer, and of b and h."""
        network, (users, rows, _) = self.network, self.folded.shape
        self.similarity.copy_(d_similarity)
        d_logits = self._transpose(d_logits).reshape(users, -1)
        d_units = hidden.backward(self.inputs, network.hidden[:, -1], network.output, d_logits)
        d_inputs = self.inputs.view(users, rows, -1)
        d_long = matmul(d_inputs.mT, self.folded)
        d_layer, d_short = self.folding.backward(matmul(d_inputs, self.long))
        d_p, d_q = (d_long, d_short) if self.swapped else (d_short, d_long)
        return d_p, d_q, d_layer, d_units

    def _transpose(self, pairs: Tensor) -> Tensor:
        return pairs.mT if self.swapped else pairs


def _plan_passes(
    users: int, length: int, candidates: int, pairs: int
) -> Iterable[tuple[slice, slice]]:
    """Even slices of users and of candidates that each hold about `pairs` pairs."""
    user_step = -(-users // max(1, round(users * length * candidates / pairs)))
    step = -(-candidates // max(1, round(user_step * length * candidates / pairs)))
    return [
        (slice(user, user + user_step), slice(candidate, candidate + step))
        for user in range(0, users, user_step)
        for candidate in range(0, candidates, step)
    ]


class Learner:
    """Trains a network in place with Adagrad."""

    def __init__(self, network: Network, learning_rate: float) -> None:
        self.network = network
        self.optimizers = [RowAdagrad(getattr(network, name), learning_rate) for name in ARRAYS]
        self.tensors = [x for opt in self.optimizers for x in (opt.table, opt.squares)]

    @torch.inference_mode()
    def step(self, block: Block, kept: Tensor | None = None) -> Tensor:
        """One update; returns the block's summed loss before it."""
        loss, gradients = compute_gradients(self.network, block, kept)
        history, target, bias, hidden, output = self.optimizers
        history.step_rows(block.history, gradients.history)
        target.step_rows(block.candidates, gradients.target)
        bias.step_rows(block.candidates, gradients.bias)
        hidden.step(gradients.hidden)
        output.step(gradients.output)
        return loss

    def train_epoch(self, blocks: Iterable[tuple[Block, Tensor | None]]) -> float:
        """A step on each block; returns the mean loss."""
        loss, examples = self.network.bias.new_zeros(2)
        for block, kept in blocks:
            loss, examples = loss + self.step(block, kept), examples + block.candidate_weight.sum()
        if not loss.isfinite():
            raise FloatingPointError("NAIS's loss is not finite; lower its learning_rate.")
        return float(loss / examples)
