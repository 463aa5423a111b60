"""Supervised training of the network, against a base that has not counted the targets."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recsweep.algos.baselines.blend.model import Blend
from recsweep.algos.common.categories import run_kmeans, sample_centres
from recsweep.algos.common.cross_fitting import Subset
from recsweep.algos.common.episodes import Batch
from recsweep.algos.common.negatives import sample_negatives
from recsweep.algos.reweighting.config import ChrlPlusConfig
from recsweep.algos.reweighting.examples import make_task
from recsweep.algos.reweighting.fallback import is_ranking_improved
from recsweep.algos.reweighting.network import Encoder, Network
from recsweep.core.context import FitContext
from recsweep.core.histories import NO_ITEM, Array, Histories
from recsweep.core.trainer import Trainer

NEGATIVES = 499
MAX_TARGETS = 16
"""How many of an example's targets one update draws."""
SHARE_WITHOUT_TIMES = 0.25
"""Of examples: a new user's history is typed in with no times, whatever the log had."""
MAX_INPUT_LENGTH = 500
"""A longer history is truncated to its newest items, which bounds the cost of an update."""


class ReweightingTrainer(Trainer):
    """Trains on `train`, and passes `on_update` the encoder, the network and whether to use it."""

    def __init__(
        self,
        config: ChrlPlusConfig,
        train: Histories,
        context: FitContext,
        on_update: Callable[[Encoder, Network, bool], None],
    ) -> None:
        self.config, self.train, self.context, self.on_update = config, train, context, on_update
        self.task = make_task(config, train, context)
        self.epochs, self.epochs_done = config.agent_epochs if len(self.task.training) else 0, 0
        self.network = Network(config, context.rng("network"))
        self.optimizer = torch.optim.Adam(self.network.parameters(), betas=(0.8, 0.98), fused=True)
        self.reweights: bool | None = None
        """The cached result of the fallback test for the current weights."""

    @cached_property
    def encoder(self) -> Encoder:
        """The encoder of the base model that the network is trained against."""
        return self._fit_encoder(self.task.subset)

    @cached_property
    def final_encoder(self) -> Encoder:
        if self.task.subset.is_whole:
            return self.encoder
        return self._fit_encoder(Subset(self.train, np.ones(len(self.train.items), bool), "all"))

    def train_epoch(self, epoch: int) -> Mapping[str, float]:
        config, examples, encoder = self.config, self.task.training, self.encoder
        rate = config.agent_learning_rate * min(1, 2 * (self.epochs - epoch) / self.epochs)
        self.optimizer.param_groups[0]["lr"] = rate
        rng = self.context.rng("examples", epoch)
        rows = np.resize(rng.permutation(len(examples)), config.episodes_per_epoch or len(examples))
        total = 0.0
        with self.context.timed("network"):
            for start in range(0, len(rows), config.agent_batch_size):
                batch = examples.take(rows[start : start + config.agent_batch_size]).make_batch(rng)
                loss = compute_softmax_loss(self.network, encoder, batch, rng)
                if not loss.isfinite():
                    raise FloatingPointError("The loss is not finite; lower agent_learning_rate.")
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                total += loss.item() * len(batch.whole)
        self.epochs_done, self.reweights = epoch + 1, None
        return {"cross-entropy": total / len(rows)}

    def update_model(self) -> None:
        if self.reweights is None:
            self.reweights = not self.config.fallback or self._should_reweight()
        if self.epochs_done == self.epochs and not self.task.subset.is_whole:
            vars(self).pop("encoder", None)  # The tables of two bases may not fit in memory.
        self.on_update(self.final_encoder, self.network, self.reweights)

    def state(self) -> Any:
        weights, moments = self.network.state_dict(), self.optimizer.state_dict()
        return weights, moments, self.epochs_done, self.reweights

    def load_state(self, state: Any) -> None:
        weights, moments, self.epochs_done, self.reweights = state
        self.network.load_state_dict(weights)
        self.optimizer.load_state_dict(moments)

    def _should_reweight(self) -> bool:
        encoder, cutoff = self.encoder, 30 if self.context.split == "cold-start" else 10
        with self.context.timed("fallback"):
            rng = self.context.rng("fallback")
            return is_ranking_improved(self.network, encoder, self.task.validation, cutoff, rng)

    def _fit_encoder(self, subset: Subset) -> Encoder:
        base, categories = Blend(self.config.base_settings), None
        subset.fit(base, self.context)
        if self.config.categories:
            with self.context.timed("categories"):
                vectors, rng = base.embeddings.numpy(), self.context.rng("categories")
                centres = sample_centres(vectors, self.config.categories, rng)
                categories, _ = run_kmeans(vectors, centres)
        return Encoder(base, categories)


def compute_softmax_loss(
    network: Network, encoder: Encoder, batch: Batch, rng: np.random.Generator
) -> Tensor:
    """The mean cross-entropy of targets in `batch`, each in a softmax with sampled negatives."""
    negatives = sample_negatives(batch.whole, np.arange(len(batch.whole)), NEGATIVES, rng)
    inputs, targets = _prepare_inputs(batch.inputs, rng), _sample_targets(batch.targets, rng)
    candidates = np.column_stack([targets, np.maximum(negatives, 0)])
    logits = encoder.base.compute_logits(inputs, candidates, network(encoder.encode(inputs)))
    positive, negative = logits.split([targets.shape[1], NEGATIVES], dim=1)
    losses = torch.nn.functional.softplus(negative.logsumexp(1, keepdim=True) - positive)
    has_negatives = torch.from_numpy(negatives[:, 0] != NO_ITEM)
    return (losses.mean(1) * has_negatives).mean()


def _prepare_inputs(histories: Histories, rng: np.random.Generator) -> Histories:
    inputs = histories.where(histories.ages < MAX_INPUT_LENGTH)
    if inputs.times is None:
        return inputs
    hidden = rng.random(len(inputs)) < SHARE_WITHOUT_TIMES
    return replace(inputs, times=np.where(hidden[inputs.rows], np.nan, inputs.times))


def _sample_targets(targets: Histories, rng: np.random.Generator) -> Array:
    """(examples, draws), so that every example counts the same, as in the metrics."""
    draws = min(MAX_TARGETS, targets.lengths.max())
    indices = rng.integers(targets.lengths[:, None], size=(len(targets), draws))
    return np.asarray(targets.items[targets.indptr[:-1, None] + indices])
