"""The hierarchical agent's training episodes, and PPO's loss on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recsweep.algos.bandits.posterior import Posterior
from recsweep.algos.online.hierarchical.network import (
    MASKED_LOGIT,
    Actor,
    HierarchicalNetwork,
    compute_log_prob,
    count_miss_streak,
)
from recsweep.core.arrays import to_device
from recsweep.core.environment import HIT, Environment, Observation
from recsweep.core.policy import Action
from recsweep.core.trajectories import Trajectories
from recsweep.envs.interactive import collect_trajectories

Batch = dict[str, Tensor]
Totals = dict[str, float | Tensor]
MIN_RISK_WEIGHT = 1e-3
MAX_VALUE_NOISE = 0.5
"""In standard deviations of an item's responses."""
CLIP = 0.2


@dataclass(frozen=True, eq=False)
class RolloutSpec:
    """What a rollout needs besides the weights."""

    env: Environment
    posterior: Posterior

    def to(self, device: str) -> Self:
        return type(self)(self.env.to(device), self.posterior.to(device))

    def rollout(
        self, network: HierarchicalNetwork, share: slice, rng: np.random.Generator
    ) -> tuple[Batch, Totals]:
        """Play a `share` of one update's episodes. Return their turns, and totals for curves."""
        env, posterior, config = self.env, self.posterior, network.config
        device, actor = posterior.items.device, Actor(network, posterior)
        indices = np.arange(config.episodes)[share]
        exploring, count = indices < int(config.exploration * config.episodes), len(indices)
        drawn = np.where(exploring, MIN_RISK_WEIGHT ** rng.random(count), 1)
        risk_weight = to_device(drawn.astype(np.float32), device)
        episodes = env.reset(rng.integers(env.n_users, size=count), rng)
        # Exploring episodes also add noise to the values, so that they try more than the best few.
        noise = rng.standard_normal((count, posterior.size + 1), np.float32)
        noise *= np.where(exploring, MAX_VALUE_NOISE * rng.random(count), 0)[:, None]
        offsets = to_device(noise, device) * posterior.covariance.diagonal().sqrt()
        offsets[:, -1] = MASKED_LOGIT

        def act(observation: Observation, state: Batch, _: np.random.Generator) -> Action:
            record = observation.record
            slots, _values, columns = actor.select_action(
                record, state["offsets"], _sample_actions, state["risk_weight"]
            )
            if not env.repeats:
                state["offsets"].scatter_(1, slots[:, None], MASKED_LOGIT)
            columns |= {"slots": slots, "misses": count_miss_streak(record)}
            return Action(posterior.items[slots, None], columns.pop("logp"), state, columns)

        state = {"offsets": offsets, "risk_weight": risk_weight}
        trajectories = collect_trajectories(episodes, env.turns, act, rng, state)
        low, high = env.reward_range
        mask, on_policy = trajectories.mask, to_device(~exploring, device)[:, None]
        columns = trajectories.extras | {
            "logp": trajectories.log_probs,
            "left": trajectories.terminated,
            "misses": (trajectories.extras["misses"] + 1) * (trajectories.responses[..., 0] < HIT),
            "advantages": _estimate_advantages(trajectories, network, (high - low) * actor.unit),
            "on_policy": on_policy.expand_as(mask),
        }
        turns, rows = mask.T.nonzero().T  # the rollout's one wait for a GPU
        totals: Totals = {
            "episodes": int((~exploring).sum()),
            "return": (trajectories.rewards * on_policy).sum().double(),
            "length": (mask & on_policy).sum(),
            "steps": len(rows),
        }
        return {name: values[rows, turns] for name, values in columns.items()}, totals


def compute_ppo_loss(logits: tuple[Tensor, Tensor], rates: Tensor, batch: Batch) -> Tensor:
    """Return PPO's clipped loss plus the critic's, over the episodes that did not explore."""
    ratio = (compute_log_prob(*logits, batch["actions"]) - batch["logp"]).exp()
    advantages = batch["advantages"]
    gain = torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
    error = (rates - batch["rate"] - advantages / batch["horizon"]).square()
    return ((error * batch["horizon"] - gain) * batch["on_policy"]).mean()


def _sample_actions(logits: Tensor) -> Tensor:
    return logits.softmax(1).multinomial(1)[:, 0]


def _estimate_advantages(
    trajectories: Trajectories, network: HierarchicalNetwork, unit: Tensor
) -> Tensor:
    """Generalized advantage estimation (Schulman et al., 2016), with rewards in `unit`s."""
    config, values = network.config, trajectories.extras["rate"] * trajectories.extras["horizon"]
    errors = trajectories.rewards / unit + config.discount * pad(values[:, 1:], (0, 1)) - values
    turns = torch.arange(errors.shape[1], device=errors.device)
    lags = (turns[:, None] - turns).clamp_min(0)
    return errors @ ((config.discount * config.gae_lambda) ** lags).tril()
