"""Controls, which show how much of a policy's return a simple rule achieves."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field

from recsweep.algos.bandits.bandit import PosteriorPolicy
from recsweep.algos.bandits.features import embed_slots, get_recent_slots, get_slot_categories
from recsweep.algos.bandits.posterior import PosteriorSettings, to_tensors
from recsweep.core.context import FitContext, State
from recsweep.core.environment import Observation, Record
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.policy import Policy, get_training_environment, mark_offered
from recsweep.core.settings import Settings
from recsweep.envs.interactive import InteractiveEnv
from recsweep.envs.interactive.quit_rules import Boredom, QuitRule


class Random(Policy[Settings]):
    """Offers any item that it has not offered yet."""

    baseline = True

    def fit(self, train: Histories, context: FitContext) -> None:
        get_training_environment(context)

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        return rng.random(allowed.shape, np.float32) - mark_offered(record, allowed.shape[1])

    def _score_observation(
        self, observation: Observation, rng: np.random.Generator
    ) -> tuple[Array, Array, bool]:
        """Ties in place of random scores, so that the probabilities are known."""
        is_offered = mark_offered(
            Record(*(x.numpy() for x in observation.record)), observation.n_items
        )
        return -is_offered.astype(np.float32), ~is_offered | observation.repeats, False

    def state(self) -> State:
        return {}

    def load_state(self, state: State) -> None:
        """There is no state to load."""


class DiverseConfig(PosteriorSettings):
    penalty: float = Field(1.0, ge=0)
    """The penalty for a similarity of 1, as a multiple of the best item's mean response."""
    window: int = Field(3, ge=1, le=100)
    """How many recent items an offer is compared with. The most similar one counts."""
    similarity: Literal["categories", "embeddings"] = "categories"
    """What the cosine is taken of. Data without a catalogue's categories uses embeddings."""
    embedding_size: int = Field(32, ge=1, le=1024)


class Diverse(PosteriorPolicy[DiverseConfig]):
    """The greedy bandit with a penalty for similarity, as in maximal marginal relevance."""

    Config = DiverseConfig
    baseline = True

    def fit(self, train: Histories, context: FitContext) -> None:
        super().fit(train, context)
        env = get_training_environment(context)
        if self.config.similarity == "categories" and env.categories is not None:
            self.vectors = get_slot_categories(env, self.posterior)
        else:
            self.vectors = embed_slots(env, self.posterior, self.config.embedding_size)

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        posterior, config = self.posterior, self.config
        belief = posterior.condition_on(to_tensors(record))
        recent = get_recent_slots(belief.slots, config.window, posterior.size)
        similarity = (self.vectors[recent] @ self.vectors.T).amax(1).clamp_min(0)
        cost = config.penalty * posterior.item_means.max()
        return posterior.to_item_scores(belief.mean - cost * similarity)

    def state(self) -> State:
        return super().state() | {"vectors": self.vectors.numpy()}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.vectors = torch.tensor(state["vectors"])


class QuitRuleOracle(PosteriorPolicy[PosteriorSettings]):
    """The greedy bandit, given the boredom rule: it offers the best item that satisfies it."""

    Config = PosteriorSettings
    told = True

    def fit(self, train: Histories, context: FitContext) -> None:
        super().fit(train, context)
        env = get_training_environment(context)
        assert isinstance(env, InteractiveEnv)
        rule = env.reveal_quit_rule()
        if rule and not isinstance(rule, QuitRule):
            name = getattr(rule, "name", rule)
            raise InputError(f"told knows only the shipped quit rules, and not {name}.")
        # Under the `patience` quit rule, the best expected response is already the safest offer.
        size = self.posterior.size
        self.window, self.similar_pairs = 1, torch.zeros((size + 1, size + 1), dtype=torch.bool)
        if isinstance(rule, Boredom):
            self.window = rule.window
            pool = self.posterior.items[None]
            self.similar_pairs[:size, :size] = rule.is_similar(pool, pool)[0]

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        belief = self.posterior.condition_on(to_tensors(record))
        penalized = self.similar_pairs[
            get_recent_slots(belief.slots, self.window, self.posterior.size)
        ].any(1)
        return self.posterior.to_item_scores(belief.mean - 2 * penalized)

    def notes(self) -> list[str]:
        return ["This control is told the quit rule, which no other policy is."]

    def state(self) -> State:
        return super().state() | {
            "boring": self.similar_pairs.numpy(),
            "window": np.array([self.window]),
        }

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.similar_pairs, self.window = torch.tensor(state["boring"]), int(state["window"][0])
