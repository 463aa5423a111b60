"""`bandit`: a posterior over a user's responses, played greedily, by UCB or by sampling."""

from typing import Literal

import numpy as np
from pydantic import Field

from recsweep.algos.bandits.posterior import Posterior, PosteriorSettings, to_tensors
from recsweep.core.context import FitContext, State
from recsweep.core.environment import Record
from recsweep.core.histories import Array, Histories
from recsweep.core.policy import Policy, get_training_environment


class PosteriorPolicy[S: PosteriorSettings](Policy[S]):
    """A policy that acts on a `Posterior`."""

    scores_per_batch = 2**21

    def fit(self, train: Histories, context: FitContext) -> None:
        self.posterior = Posterior.fit(get_training_environment(context), self.config)

    def forget(self, user: int) -> None:
        self.posterior.forget(user)

    def state(self) -> State:
        return self.posterior.state()

    def load_state(self, state: State) -> None:
        self.posterior = Posterior.from_state(state)


class BanditConfig(PosteriorSettings):
    strategy: Literal["greedy", "ucb", "thompson"] = "greedy"
    """Offer the best expected response, the best upper bound, or the best of a posterior draw."""
    exploration: float = Field(0.1, ge=0)
    """For `ucb` and `thompson`, the multiple of the posterior's spread added to its mean."""


class Bandit(PosteriorPolicy[BanditConfig]):
    Config = BanditConfig
    baseline = True

    def action_scores(
        self, record: Record[Array], allowed: Array, rng: np.random.Generator
    ) -> Array:
        posterior, config = self.posterior, self.config
        belief = posterior.condition_on(to_tensors(record))
        scores = belief.mean
        if config.strategy == "ucb":
            scores = scores + config.exploration * posterior.compute_std(belief)
        elif config.strategy == "thompson":
            scores = scores + config.exploration * posterior.sample_deviations(belief, rng)
        return posterior.to_item_scores(scores)
