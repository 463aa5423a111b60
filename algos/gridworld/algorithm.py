"""Learning the walk in RLlib. A table this small is quickest on the CPU, whatever the device."""

from typing import Any

import numpy as np
import torch
from ray.rllib.core import DEFAULT_MODULE_ID, Columns
from torch import Tensor, nn

from recsweep.algos.gridworld import tabular
from recsweep.algos.gridworld.settings import GridworldConfig
from recsweep.algos.rllib.batch import batch_config
from recsweep.algos.rllib.parts import Batch, BatchEnvRunner, BatchLearner, Rollout
from recsweep.algos.rllib.stock import StockTrainer, make_ppo_config
from recsweep.algos.rllib.trainer import AlgorithmTrainer
from recsweep.core.histories import Array
from recsweep.envs.gridworld import GridworldEnv

PPO_DEFAULTS = {"lr": 0.1, "num_epochs": 4, "minibatch_size": 1024, "lambda_": 0.5}


class QTable(nn.Module):
    """From cells to the logits of their epsilon-greedy policies."""

    def __init__(self, allowed: Array, epsilon: float) -> None:
        super().__init__()
        self.allowed, self.epsilon = allowed, epsilon
        self.q = nn.Buffer(torch.zeros(allowed.shape, dtype=torch.float64))

    def forward(self, cells: Tensor) -> Tensor:
        policy = tabular.make_epsilon_greedy(self.q.numpy(), self.allowed, self.epsilon)
        return torch.from_numpy(policy)[cells].log()


class GridRunner(BatchEnvRunner):
    """An update learns from an episode from every cell, with every first move."""

    def rollout(self, update: int, share: slice, rng: np.random.Generator) -> Rollout:
        # The table is fixed during a rollout, so one pass gives the distribution in every cell.
        output = self.module.forward_exploration({Columns.OBS: torch.arange(len(self.env.rewards))})
        policy = output[Columns.ACTION_DIST_INPUTS].exp().numpy()
        first_moves = rng.permutation(np.flatnonzero(self.env.allowed)[share])
        moves, rewards = map(
            torch.from_numpy, tabular.play_episodes(self.env, policy, first_moves, rng)
        )
        totals = {"episodes": len(moves), "return": float(rewards.sum())}
        return Rollout({"moves": moves, Columns.REWARDS: rewards}, totals)


class TableLearner(BatchLearner):
    def configure_optimizers(self) -> None:
        """Temporal differences change the table directly, with no gradient."""

    def compute_loss_for_module(self, **kwargs: Any) -> Any:
        raise NotImplementedError

    def learn(self, batch: Batch) -> None:
        table, config = self.module[DEFAULT_MODULE_ID].policy, self.config.settings
        moves, rewards = batch["moves"].numpy(), batch[Columns.REWARDS].numpy()
        tabular.update_q(table.q.numpy(), table.allowed, moves, rewards, config)


class TableTrainer(AlgorithmTrainer):
    """Learns by `config.rule`, and writes the action values to `q`."""

    def __init__(self, env: GridworldEnv, config: GridworldConfig, seed: int, q: Array) -> None:
        table, self.q = QTable(env.allowed, config.epsilon), q
        super().__init__(
            batch_config(env, table, GridRunner, TableLearner, config, seed), config.epochs
        )
        self.algorithm.set_env(env)

    def update_model(self) -> None:
        self.q[:] = self.module.policy.q.numpy()


class PpoTrainer(StockTrainer):
    """Learns a table of logits, and writes them to `q`, shifted to the critic's values."""

    def __init__(self, env: GridworldEnv, config: GridworldConfig, seed: int, q: Array) -> None:
        tables = (np.where(env.allowed, 0, -1e4), np.zeros((len(q), 1)))
        policy, critic = (nn.Embedding.from_pretrained(Tensor(t), freeze=False) for t in tables)
        settings: dict[str, Any] = PPO_DEFAULTS | {"gamma": config.discount} | config.ppo_settings
        self.q, ppo = q, make_ppo_config(settings, policy, critic)
        super().__init__(ppo, env.clone, config.epochs, seed, config.env_runners)

    def update_model(self) -> None:
        logits, values = self.module.policy.weight, self.module.critic.weight
        self.q[:] = (logits - logits.amax(1, keepdim=True) + values).detach().numpy()
