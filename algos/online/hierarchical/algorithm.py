"""The hierarchical agent in RLlib: its RLModule, EnvRunner and Learner."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from ray.rllib.core import DEFAULT_MODULE_ID, Columns
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS
from torch import Tensor

from recsweep.algos.online.hierarchical.network import STATE_SIZE, HierarchicalNetwork
from recsweep.algos.online.hierarchical.rollout import RolloutSpec, compute_ppo_loss
from recsweep.algos.rllib.batch import batch_config
from recsweep.algos.rllib.parts import Batch, BatchEnvRunner, BatchLearner, PolicyModule, Rollout
from recsweep.algos.rllib.trainer import AlgorithmTrainer
from recsweep.core.arrays import to_device
from recsweep.core.context import FitContext, State


class HierarchicalModule(PolicyModule):
    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        """The logits of both levels, for the options that each had, and the critic's value."""
        state, network = batch["state"], self.policy
        logits = network.high(state, batch["high"]), network.low(state, batch["low"])
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.VF_PREDS: network.predict_rate(state)}


class HierarchicalRunner(BatchEnvRunner):
    def rollout(self, update: int, share: slice, rng: np.random.Generator) -> Rollout:
        batch, totals = self.env.rollout(self.module.policy, share, rng)
        return Rollout(batch | {"update": torch.full([len(batch["slots"])], update)}, totals)


class HierarchicalLearner(BatchLearner):
    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        network = self.module[module_id].policy
        agent = [p for name, p in network.named_parameters() if not name.startswith("risk.")]
        groups = [{"params": agent}, {"params": list(network.risk.parameters())}]
        self.register_optimizer(
            module_id=module_id,
            optimizer=torch.optim.Adam(groups, fused=True),
            params=list(network.parameters()),
        )

    def learn(self, batch: Batch) -> None:
        settings, updates = self.config.settings, batch.pop("update")
        decay = 1 - int(updates[0]) / (settings.epochs * settings.updates_per_epoch)
        optimizer: Any = self.get_optimizer(DEFAULT_MODULE_ID)
        rates = settings.learning_rate, settings.risk_learning_rate
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = decay * rate
        order = to_device(torch.randperm(len(updates)), self.config.device)
        for rows in order.chunk(settings.minibatches):
            super().learn({name: column.index_select(0, rows) for name, column in batch.items()})

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: dict[str, Any], fwd_out: dict[str, Any]
    ) -> Tensor:
        risk = self.module[module_id].policy.risk
        logits, rates = fwd_out[Columns.ACTION_DIST_INPUTS], fwd_out[Columns.VF_PREDS]
        loss: Tensor = risk.compute_loss(
            batch["slots"], batch["recent"], batch["misses"], batch["left"]
        )
        return compute_ppo_loss(logits, rates, batch) + loss


class HierarchicalTrainer(AlgorithmTrainer):
    """Passes the trained weights to `on_update` whenever the model is to be scored."""

    def __init__(
        self,
        network: HierarchicalNetwork,
        spec: RolloutSpec,
        context: FitContext,
        on_update: Callable[[State], None],
    ) -> None:
        settings, self.on_update = network.config, on_update
        spaces = SimpleNamespace(
            observation_space=gym.spaces.Box(-np.inf, np.inf, (STATE_SIZE,), np.float32),
            action_space=gym.spaces.MultiDiscrete([len(network.members), settings.candidates]),
        )
        parts = HierarchicalRunner, HierarchicalLearner
        config = batch_config(
            spaces, network, *parts, settings, context.seed, HierarchicalModule, context.device
        )
        config.updates_per_iteration = settings.updates_per_epoch
        super().__init__(config, settings.epochs)
        self.algorithm.set_env(spec.to(context.device))

    def curves(self, results: dict[str, Any]) -> Mapping[str, float]:
        """The mean `return` and `length` of episodes that did not explore, and all `steps`."""
        return {**super().curves(results), "steps": results[ENV_RUNNER_RESULTS]["steps"]}

    def update_model(self) -> None:
        self.on_update({k: w.cpu().numpy() for k, w in self.module.policy.state_dict().items()})
