"""FISM's training. A user's history is summed once for all of that user's candidates."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, embedding

from recsweep.algos.baselines.fism.config import FismConfig
from recsweep.algos.common.adagrad import RowAdagrad
from recsweep.algos.common.blocks import Block, iter_blocks
from recsweep.algos.common.factors import FactorModel
from recsweep.algos.common.tensor_trainer import TensorTrainer
from recsweep.core.context import FitContext
from recsweep.core.histories import Histories

ARRAYS = ("history_embeddings", "target_embeddings", "item_bias")
INITIAL_SD = 0.01


class FismTrainer(TensorTrainer):
    def __init__(
        self, model: FactorModel[FismConfig], train: Histories, context: FitContext
    ) -> None:
        self.model, self.train, self.device = model, train, context.device
        config, self.rng, self.epochs = model.config, context.rng("fism"), model.config.epochs
        shape = (2, train.n_items, config.embedding_size)
        self.tables = [
            torch.tensor(array, dtype=torch.float32, device=self.device)
            for array in (*INITIAL_SD * self.rng.standard_normal(shape), np.zeros(train.n_items))
        ]
        self.optimizers = [RowAdagrad(table, config.learning_rate) for table in self.tables]
        self.tensors = self.tables + [optimizer.squares for optimizer in self.optimizers]

    @torch.inference_mode()
    def train_epoch(self, epoch: int) -> dict[str, float]:
        config, (history, target, bias) = self.model.config, self.optimizers
        total, examples = torch.zeros(2, device=self.device)
        for block in iter_blocks(
            self.train, "all", config.negatives, config.batch_size, self.rng, self.device
        ):
            loss, d_history, d_target, d_bias = compute_gradients(self.tables, block, config)
            history.step_rows(block.history, d_history)
            target.step_rows(block.candidates, d_target)
            bias.step_rows(block.candidates, d_bias)
            total += loss
            examples += block.candidate_weight.sum()
        return {"FISM loss": float(total / examples)}

    def update_model(self) -> None:
        arrays = (table.cpu().numpy() for table in self.tables)
        self.model.set_arrays(dict(zip(ARRAYS, arrays, strict=True)))


def compute_gradients(
    tables: Sequence[Tensor], block: Block, config: FismConfig
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The summed log loss, and its gradients including the L2 penalty, for each block entry.

    The first candidates are the history's own items, in its order; each is left out of its sum.
    """
    mask, length = block.history_weight[..., None], block.history.shape[1]
    history = embedding(block.history, tables[0]).mul_(mask)
    target = embedding(block.candidates, tables[1])
    pooled = history.sum(1, keepdim=True)
    similarity = torch.bmm(pooled, target.mT).squeeze(1)
    similarity[:, :length] -= (history * target[:, :length]).sum(2)
    full, leave_one_out = ((mask.sum(1) - n).clamp(min=1).pow(-config.alpha) for n in (0, 1))
    scale = torch.lerp(full, leave_one_out, block.labels)
    scores = tables[2].take(block.candidates).addcmul_(similarity, scale)
    loss = binary_cross_entropy_with_logits(
        scores, block.labels.expand_as(scores), block.candidate_weight, reduction="sum"
    )

    errors = scores.sigmoid_().sub_(block.labels).mul_(block.candidate_weight)
    d_similarity = (errors * scale)[..., None]
    d_self = d_similarity[:, :length]
    d_history = torch.bmm(d_similarity.mT, target).addcmul(d_self, target[:, :length], value=-1)
    d_history.mul_(mask).add_(history, alpha=config.regularization)
    d_target = target.mul_(config.regularization * block.candidate_weight[..., None])
    d_target.addcmul_(d_similarity, pooled)
    d_target[:, :length].addcmul_(d_self, history, value=-1)
    return loss, d_history, d_target, errors
