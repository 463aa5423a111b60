"""`ppo`, `dqn` and RLlib's other algorithms, unmodified, choosing among candidates."""

from typing import Any, ClassVar

import numpy as np

from recsweep.algos.bandits.posterior import to_tensors
from recsweep.algos.common.home import import_with_writable_home
from recsweep.algos.common.nested_state import strip_prefix
from recsweep.algos.online.stock.candidates import CandidateEncoder
from recsweep.algos.online.stock.config import (
    DqnConfig,
    ImpalaConfig,
    PpoConfig,
    SacConfig,
    StockConfig,
)
from recsweep.algos.rllib.mlp import run_mlp
from recsweep.core.context import FitContext, State
from recsweep.core.environment import Record
from recsweep.core.histories import Array, Histories
from recsweep.core.policy import Policy, get_training_environment
from recsweep.core.seeding import derive_seed
from recsweep.core.trainer import Trainer

PREFIX = "network."


class StockPolicy(Policy[StockConfig]):
    """Once trained, it takes the action that its network scores highest."""

    scores_per_batch = 2**21
    algorithm: ClassVar[str]

    @property
    def needs_ray(self) -> bool:
        return True

    def check(self, train: Histories) -> None:
        self.build_rllib_config()

    def build_rllib_config(self) -> Any:
        import_with_writable_home("ray.rllib")
        from recsweep.algos.rllib.stock import make_stock_config

        return make_stock_config(self.algorithm, self.config.to_rllib_settings())

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        from recsweep.algos.online.stock.trainer import CandidateTrainer

        env, seed = get_training_environment(context), derive_seed(context.seed, "categories")
        self.encoder = CandidateEncoder.fit(env, self.config, seed)
        return CandidateTrainer(
            self.build_rllib_config(), env, self.encoder, self.config, context.seed, self.set_layers
        )

    def set_layers(self, layers: State) -> None:
        self.layers = layers

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        posterior = self.encoder.posterior
        mask = posterior.to_slot_mask(allowed)
        observations, slots, means = self.encoder.build_observations(to_tensors(record), mask)
        # The candidates come first, in the agent's order, and then the rest by expected response.
        scores = run_mlp(self.layers, observations)
        scores = scores - scores.amin(1, keepdim=True) + means.amax(1, keepdim=True) + 1
        return posterior.to_item_scores(means.scatter(1, slots, scores))

    def forget(self, user: int) -> None:
        self.encoder.posterior.forget(user)

    def state(self) -> State:
        return self.encoder.state() | {PREFIX + name: w for name, w in self.layers.items()}

    def load_state(self, state: State) -> None:
        self.encoder = CandidateEncoder.from_state(state)
        self.set_layers(strip_prefix(PREFIX, state))


class Ppo(StockPolicy):
    Config = PpoConfig
    algorithm = "ppo"


class Dqn(StockPolicy):
    Config = DqnConfig
    algorithm = "dqn"


class Sac(StockPolicy):
    Config = SacConfig
    algorithm = "sac"


class Appo(StockPolicy):
    Config = ImpalaConfig
    algorithm = "appo"


class Impala(StockPolicy):
    Config = ImpalaConfig
    algorithm = "impala"
