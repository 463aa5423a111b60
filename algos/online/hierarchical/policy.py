"""`hierarchical`: an actor-critic agent that picks a category and then an item in it."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from recsweep.algos.bandits.features import cluster_slots, embed_slots, get_slot_categories
from recsweep.algos.bandits.posterior import Posterior, to_tensors
from recsweep.algos.common.nested_state import strip_prefix
from recsweep.algos.online.hierarchical.config import HierarchicalConfig
from recsweep.algos.online.hierarchical.network import MASKED_LOGIT, Actor, HierarchicalNetwork
from recsweep.algos.online.hierarchical.rollout import RolloutSpec
from recsweep.core.context import FitContext, State
from recsweep.core.environment import Environment, Record
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.policy import Policy, get_training_environment
from recsweep.core.seeding import derive_seed
from recsweep.core.trainer import Trainer

PREFIX = "network."


class Hierarchical(Policy[HierarchicalConfig]):
    Config = HierarchicalConfig
    uses_torch = True
    scores_per_batch = 2**21

    @property
    def needs_ray(self) -> bool:
        return True

    def check(self, train: Histories) -> None:
        if self.config.env_runners > self.config.episodes:
            raise InputError("hierarchical: env_runners can't be more than episodes.")

    def gpu_speedup(self, train: Histories) -> float:
        values = self.config.episodes * min(self.config.pool, train.n_items)
        return 9 * values / (values + 2e6)  # fitted to an H100

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        from recsweep.algos.online.hierarchical.algorithm import HierarchicalTrainer

        env = get_training_environment(replace(context, device="cpu"))
        with context.timed("posterior and categories"):
            network = self.build_network(env, derive_seed(context.seed, "categories"))
        return HierarchicalTrainer(
            network, RolloutSpec(env, self.posterior), context, self.load_actor
        )

    def build_network(self, env: Environment, seed: int) -> HierarchicalNetwork:
        """Fit the posterior and the categories, and return a new network for them."""
        config, (low, high) = self.config, env.reward_range
        self.posterior = Posterior.fit(env, config)
        embeddings = embed_slots(env, self.posterior, config.embedding_size)
        members = cluster_slots(embeddings, config.categories, seed)
        scale = torch.tensor([env.turns, low / (high - low)])
        categories = get_slot_categories(env, self.posterior)
        return HierarchicalNetwork(config, members, embeddings, categories, scale)

    def load_actor(self, weights: State) -> None:
        """Act with a network that has these `weights`, on the CPU."""
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        fixed = "members", "risk.embeddings", "risk.categories", "scale"
        with torch.random.fork_rng([]), torch.no_grad():
            network = HierarchicalNetwork(self.config, *(tensors[name] for name in fixed))
            network.load_state_dict(tensors)
            self.actor = Actor(network, self.posterior)

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        offsets = MASKED_LOGIT * ~self.posterior.to_slot_mask(allowed)
        with torch.no_grad():
            slots, values, _ = self.actor.select_action(
                to_tensors(record), offsets, lambda x: x.argmax(1)
            )
        # A list starts with the agent's choice, and goes on in order of value.
        values.scatter_(1, slots[:, None], values.amax(1, keepdim=True) + 1)
        return self.posterior.to_item_scores(values)

    def diagnostics(self) -> dict[str, Any]:
        return {"hazard_by_lag": self.actor.lag_weights.tolist()}

    def forget(self, user: int) -> None:
        self.posterior.forget(user)

    def state(self) -> State:
        weights = self.actor.network.state_dict()
        return self.posterior.state() | {PREFIX + name: w.numpy() for name, w in weights.items()}

    def load_state(self, state: State) -> None:
        self.posterior = Posterior.from_state(state)
        self.load_actor(strip_prefix(PREFIX, state))
