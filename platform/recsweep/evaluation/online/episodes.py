"""Running one episode with each user of an environment, and the metrics of those episodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from recsweep.core.environment import Environment
from recsweep.core.histories import Array
from recsweep.core.policy import Policy
from recsweep.core.seeding import make_rng
from recsweep.envs.interactive import collect_trajectories

SCORES_PER_BATCH = 2**23


@dataclass(frozen=True, eq=False)
class EpisodeResults:
    rewards: Array
    """Users by turns, with zeros after a user has left."""
    lengths: Array
    """How many items each user was offered."""

    def compute_metric(self, name: str) -> Array:
        """Return `return@T` or `length` for each user."""
        if name == "length":
            return self.lengths.astype(float)
        returns: Array = self.rewards[:, : int(name.removeprefix("return@"))].sum(axis=1)
        return returns

    def average_by_turn(self) -> dict[str, list[float]]:
        """Return the mean `return` after each turn, and the share of users `present` at it."""
        present = self.lengths[:, None] > np.arange(self.rewards.shape[1])
        return {
            "return": self.rewards.mean(axis=0).cumsum().tolist(),
            "present": present.mean(axis=0).tolist(),
        }


def run_episodes(policy: Policy[Any], environment: Environment, seed: int = 0) -> EpisodeResults:
    """Run one episode of `policy` with each user of `environment`, which is on the CPU.

    `seed` determines the policy's samples, tie-breaking and the draws of custom rules.
    """
    rewards, lengths = [], []
    batch_size = max(1, min(SCORES_PER_BATCH, policy.scores_per_batch) // environment.n_items)
    for start in range(0, environment.n_users, batch_size):
        users = np.arange(start, min(start + batch_size, environment.n_users))
        episodes = environment.reset(users, make_rng(seed, "episodes", start))
        rng = make_rng(seed, "policy", start)
        with torch.no_grad():
            batch = collect_trajectories(episodes, environment.turns, policy.act, rng)
        rewards.append(batch.rewards.numpy())
        lengths.append(batch.mask.sum(1).numpy())
    return EpisodeResults(np.concatenate(rewards, dtype=np.float64), np.concatenate(lengths))
