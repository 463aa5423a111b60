"""The one trainer of SASRec and GRU4Rec."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from recsweep.algos.common.tensor_trainer import OptimizerTrainer
from recsweep.algos.sequential.batches import Batch, count_targets, pack_batches
from recsweep.algos.sequential.config import ResolvedSettings, SequentialConfig
from recsweep.algos.sequential.encoders import EMBEDDING_SD, Encoder, upload
from recsweep.algos.sequential.loss import NegativeSampler, SoftmaxLoss, compute_inclusion_probs
from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories

ADAM_BETAS = (0.9, 0.98)
WARM_UP_STEPS = 100
STEPS_PER_AVERAGE = 4


class SequentialTrainer(OptimizerTrainer):
    """Trains an encoder and the item embeddings, which serve for both inputs and targets.

    Args:
        encoder: A new encoder.
        config: The model's settings.
        resolved: The values of those that may follow the log's shape.
        train: The histories to learn from.
        context: The seed and the device.
        publish: Receives the model's arrays, with the averaged weights, before any scoring.
    """

    def __init__(
        self,
        encoder: Encoder,
        config: SequentialConfig,
        resolved: ResolvedSettings,
        train: Histories,
        context: FitContext,
        publish: Callable[[State], None],
    ) -> None:
        self.config, self.resolved, self.train, self.publish = config, resolved, train, publish
        self.epochs, self.rng = config.epochs, context.rng("sequential")
        self.encoder = encoder.to(context.device)
        initial = EMBEDDING_SD * torch.randn(train.n_items, config.embedding_size)
        self.items = nn.Parameter(initial.to(context.device))
        self.weights = {"target_embeddings": self.items, **dict(encoder.named_parameters())}
        self.averages = {name: w.detach().clone() for name, w in self.weights.items()}
        self.tensors = [*(w.detach() for w in self.weights.values()), *self.averages.values()]
        groups: list[dict[str, Any]] = [
            {"params": [w for w in self.weights.values() if w.ndim > 1]},
            {"params": [w for w in self.weights.values() if w.ndim == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups,
            lr=config.learning_rate,
            betas=ADAM_BETAS,
            weight_decay=config.weight_decay,
            fused=True,
        )
        self.probabilities = compute_inclusion_probs(train.item_counts(), resolved.negatives)
        log_counts = np.log(np.maximum(train.item_counts(), 1), dtype=np.float32)
        self.item_bias = config.popularity_prior * (log_counts - log_counts.mean())
        self.loss = SoftmaxLoss(self.item_bias, self.probabilities, context.device)

    def train_epoch(self, epoch: int) -> dict[str, float]:
        resolved, sampler = self.resolved, NegativeSampler(self.probabilities, self.rng)
        log = self.train.where(self.rng.random(len(self.train.items)) >= resolved.item_dropout)
        if not count_targets(log):
            return {}
        batches = list(pack_batches(log, resolved.max_length, resolved.batch_size, self.rng))
        total = self.items.new_zeros(())
        averaged = epoch * len(batches)
        for steps, batch in enumerate(batches, averaged + 1):
            for group in self.optimizer.param_groups:
                group["lr"] = self.config.learning_rate * min(1, steps / WARM_UP_STEPS)
            loss = self.compute_loss(batch, sampler.draw())
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            total += loss.detach()
            if steps % STEPS_PER_AVERAGE == 0 or batch is batches[-1]:
                # The span starts short, so that the initial weights decay quickly.
                span = min(self.config.averaging_epochs * len(batches), steps / 8)
                self._update_averages((steps - averaged) / max(span, steps - averaged))
                averaged = steps
        return {"next-item loss": float(total) / len(batches)}

    def compute_loss(self, batch: Batch, negatives: Array) -> Tensor:
        """Return the mean loss of the batch's targets. Nothing is read back from the device."""
        size = batch.inputs.size
        # One lookup, because the gradient of each is as large as the whole table.
        items = np.concatenate([batch.inputs.ravel(), batch.targets.ravel(), negatives])
        embedded = embedding(upload(items, self.items.device), self.items)
        inputs, candidates = embedded.split([size, size + len(negatives)])
        outputs = self.encoder(inputs.view(*batch.inputs.shape, -1), batch.positions)
        return self.loss(outputs.flatten(0, 1), candidates, batch, negatives)

    @torch.no_grad()
    def _update_averages(self, rate: float) -> None:
        for name, average in self.averages.items():
            average.lerp_(self.weights[name], rate)

    def update_model(self) -> None:
        weights = {name: w.cpu().numpy().copy() for name, w in self.averages.items()}
        settings = {name: np.array([value]) for name, value in self.resolved._asdict().items()}
        self.publish(weights | settings | {"item_bias": self.item_bias})
