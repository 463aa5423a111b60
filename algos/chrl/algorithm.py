"""REINFORCE for both levels (equations 5 and 6), in RLlib."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from ray.rllib.core import Columns
from torch import nn

from recsweep.algos.chrl.config import HrlConfig
from recsweep.algos.chrl.policy import HierarchicalPolicy, to_binary_logits
from recsweep.algos.rllib.batch import batch_config
from recsweep.algos.rllib.parts import BatchEnvRunner, BatchLearner, PolicyModule, Rollout
from recsweep.algos.rllib.stock import StockTrainer, make_ppo_config
from recsweep.algos.rllib.trainer import AlgorithmTrainer
from recsweep.core.seeding import make_rng
from recsweep.envs.history_revision import HistoryRevision
from recsweep.envs.history_revision.gym_view import HistoryRevisionEnv

PPO_DEFAULTS = {"lr": 0.01, "num_epochs": 4, "minibatch_size": 1024, "gamma": 1.0}


class RevisionModule(PolicyModule):
    """Observations, logits and actions are keyed by level. Action 1 revises, or deletes."""

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        logits = {level: getattr(self.policy, level)(x) for level, x in batch[Columns.OBS].items()}
        return {
            Columns.ACTION_DIST_INPUTS: {level: to_binary_logits(x) for level, x in logits.items()}
        }

    def forward_exploration(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        """Samples too, since the low level's distributions depend on its earlier actions."""
        inputs, noise = batch[Columns.OBS], kwargs["draws"].logit()
        if "high" in inputs:
            return {Columns.ACTIONS: self.policy.high(inputs["high"])[:, None] > noise}
        return {Columns.ACTIONS: ~self.policy.select_items(inputs["low"], noise)}


class RevisionRunner(BatchEnvRunner):
    def rollout(self, update: int, share: slice, rng: np.random.Generator) -> Rollout:
        env, config, count = self.env, self.config.settings, self.config.updates_per_iteration
        (epoch, index), size = divmod(update, count), config.agent_batch_size
        order = env.get_epoch_rows(self.config.run_seed, epoch, config.episodes_per_epoch)
        warming_up = epoch < round(config.warm_up_share * config.agent_epochs)

        def act(level: str, inputs: Any, *shape: int) -> Any:
            batch, draws = {Columns.OBS: {level: inputs}}, env.draw_uniform(*shape)
            return self.module.forward_exploration(batch, draws=draws)[Columns.ACTIONS]

        episodes = env.reset(order[index * size : (index + 1) * size][share], rng)
        revise = act("high", episodes.summary, len(episodes), config.trajectories) | warming_up
        revised = env.step_high(revise)
        delete = act("low", revised, len(revised.features))
        delayed, internal, keep = env.step_low(delete)

        high, low = (r - r.mean(1, keepdim=True) for r in (delayed, delayed + internal))
        batch = {
            "high": episodes.summary,
            "high actions": revise,
            "high advantages": high * (not warming_up),
            "low": revised.observe(~delete),
            "low actions": delete,
            "low advantages": revised.histories.spread(low[env.revising]),
        }
        totals = {
            "episodes": revise.numel(),
            "reward": delayed.sum().double(),
            "items": config.trajectories * len(episodes.features),
            "deleted": len(keep) - keep.sum(),
        }
        return Rollout(batch, totals)


class ReinforceLearner(BatchLearner):
    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        params, fused = self.get_parameters(self.module[module_id]), config.device == "cpu"
        optimizer = torch.optim.Adagrad(params, config.settings.agent_learning_rate, fused=fused)
        self.register_optimizer(module_id=module_id, optimizer=optimizer, params=params)

    def learn(self, batch: dict[str, Any]) -> None:
        super().learn(batch | {Columns.OBS: {level: batch[level] for level in ("high", "low")}})

    def compute_loss_for_module(
        self, *, module_id: str, config: Any, batch: dict[str, Any], fwd_out: dict[str, Any]
    ) -> Any:
        distribution = self.module[module_id].get_train_action_dist_cls()
        objective: Any = 0
        for level, logits in fwd_out[Columns.ACTION_DIST_INPUTS].items():
            # The high level's actions are (episodes, trajectories), so episodes must come last.
            actions, advantages = batch[f"{level} actions"].t(), batch[f"{level} advantages"].t()
            objective += (distribution.from_logits(logits).logp(actions) * advantages).sum()
        return -objective / batch["high actions"].numel()


class ReinforceTrainer(AlgorithmTrainer):
    def __init__(
        self, env: HistoryRevision, policy: HierarchicalPolicy, config: HrlConfig, seed: int
    ) -> None:
        parts = (HistoryRevisionEnv(env), policy, RevisionRunner, ReinforceLearner, config, seed)
        rllib = batch_config(*parts, module=RevisionModule, device=env.device)
        episodes = config.episodes_per_epoch or len(env.histories)
        rllib.updates_per_iteration = -(-episodes // config.agent_batch_size)
        super().__init__(rllib, config.agent_epochs)
        self.algorithm.set_env(env)

    def curves(self, results: dict[str, Any]) -> Mapping[str, float]:
        means = super().curves(results)
        kept = 1 - means["deleted"] / means["items"] if means["items"] else 1
        return {"agent's reward": means["reward"], "kept share": kept}


def make_ppo_trainer(
    env: HistoryRevision, policy: HierarchicalPolicy, config: HrlConfig, seed: int
) -> StockTrainer:
    torch.manual_seed(make_rng(seed, "critic").integers(2**31))
    size = 1 + env.encoder.sizes[0] + 2 * env.encoder.sizes[1]
    critic = nn.Sequential(nn.Linear(size, 32), nn.Tanh(), nn.Linear(32, 1))
    ppo = make_ppo_config(PPO_DEFAULTS | config.ppo_settings, policy, critic)
    return StockTrainer(
        ppo, lambda: HistoryRevisionEnv(env), config.agent_epochs, seed, config.env_runners
    )
