"""The smallest agent on the batch Algorithm: its reward is for matching a 0 or 1 observation."""

import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import torch
from ray import cloudpickle
from ray.rllib.core import Columns

from recsweep.algos.rllib.batch import batch_config
from recsweep.algos.rllib.parts import BatchEnvRunner, BatchLearner, Rollout
from recsweep.algos.rllib.trainer import AlgorithmTrainer

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # rollout actors lack this directory


class Matching:
    def __init__(self, reward=1.0):
        self.reward = reward

    def reset(self, count, rng):
        self.targets = torch.as_tensor(rng.integers(2, size=count))
        return torch.eye(2)[self.targets]

    def step(self, actions):
        return (actions == self.targets) * self.reward


class MatchingEnv(gym.Env):
    def __init__(self):
        self.observation_space = gym.spaces.Box(0, 1, (2,), np.float32)
        self.action_space, self.batched = gym.spaces.Discrete(2), Matching()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.batched.reset(1, self.np_random)[0].numpy(), {}

    def step(self, action):
        return np.zeros(2, np.float32), float(self.batched.step(int(action))), True, False, {}


class Runner(BatchEnvRunner):
    def rollout(self, update, share, rng):
        observations = self.env.reset(len(range(64)[share]), rng)
        logits = self.module.forward_exploration({Columns.OBS: observations})
        distribution = self.module.get_exploration_action_dist_cls()
        actions = distribution.from_logits(logits[Columns.ACTION_DIST_INPUTS]).sample()
        rewards = self.env.step(actions)
        batch = {Columns.OBS: observations, Columns.ACTIONS: actions, Columns.REWARDS: rewards}
        return Rollout(batch, {"episodes": len(actions), "reward": float(rewards.sum())})


class Learner(BatchLearner):
    def compute_loss_for_module(self, *, module_id, config, batch, fwd_out):
        distribution = self.module[module_id].get_train_action_dist_cls()
        policy = distribution.from_logits(fwd_out[Columns.ACTION_DIST_INPUTS])
        return -(policy.logp(batch[Columns.ACTIONS]) * (batch[Columns.REWARDS] - 0.5)).mean()


def make_matching_trainer(env_runners=0, reward=1.0):
    env, policy = MatchingEnv(), torch.nn.Linear(2, 2, bias=False)
    torch.nn.init.zeros_(policy.weight)
    settings = SimpleNamespace(env_runners=env_runners)
    config = batch_config(env, policy, Runner, Learner, settings, seed=0)
    config.lr, config.updates_per_iteration = 0.1, 5
    trainer = AlgorithmTrainer(config, epochs=4)
    trainer.algorithm.set_env(Matching(reward))
    return trainer
