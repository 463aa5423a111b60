"""A few dozen candidates a turn, as the actions of agents that can't choose among a catalogue."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from pydantic import Field
from torch import Tensor

from recsweep.algos.bandits.features import (
    cluster_slots,
    embed_slots,
    get_recent_slots,
    get_slot_categories,
)
from recsweep.algos.bandits.posterior import Posterior, PosteriorSettings
from recsweep.core.context import State
from recsweep.core.environment import Environment, Record
from recsweep.core.histories import NO_ITEM
from recsweep.envs.interactive.gym_view import Encoder

EMBEDDING_SIZE = 32
RECENT_COUNT = 10
FEATURES = 3


class CandidateSettings(PosteriorSettings):
    candidates: int = Field(24, ge=1, le=1024)
    """How many actions there are."""


@dataclass(eq=False)
class CandidateEncoder(Encoder):
    """Action `k` offers the best item of the `k`-th group that may be offered.

    The groups are k-means clusters of the pool. Where items may repeat a few good ones are enough,
    so each group is one of the best items. An observation has three numbers for each action: its
    item's expected response against the others', how recently its group was offered, and its
    item's similarity to recent ones. The last number is the share of the turns that is used.
    """

    posterior: Posterior
    members: Tensor
    """Groups by slots."""
    vectors: Tensor
    """Each slot's catalogue categories, or else its embedding."""
    turns: int
    repeats: bool

    def __post_init__(self) -> None:
        self.actions = len(self.members)
        self.observation_size = FEATURES * self.actions + 1

    @classmethod
    def fit(cls, env: Environment, settings: CandidateSettings, seed: int) -> Self:
        posterior = Posterior.fit(env, settings)
        embeddings = embed_slots(env, posterior, EMBEDDING_SIZE)
        if env.repeats:
            members = torch.arange(min(settings.candidates, posterior.size))[:, None]
        else:
            members = cluster_slots(embeddings, settings.candidates, seed)
        vectors = embeddings if env.categories is None else get_slot_categories(env, posterior)
        return cls(posterior, members, vectors, env.turns, env.repeats)

    @classmethod
    def from_state(cls, state: State) -> Self:
        tensors = torch.tensor(state["members"]), torch.tensor(state["vectors"])
        turns, repeats = state["episodes"].tolist()
        return cls(Posterior.from_state(state), *tensors, turns, bool(repeats))

    def state(self) -> State:
        episodes = torch.tensor([self.turns, self.repeats])
        parts = {"members": self.members, "vectors": self.vectors, "episodes": episodes}
        return self.posterior.state() | {name: part.numpy() for name, part in parts.items()}

    def encode(self, record: Record[Tensor]) -> tuple[Tensor, Tensor]:
        observations, slots, _ = self.build_observations(record)
        # A group that has run out offers the last slot's item, which is most likely a miss.
        return observations, self.posterior.items[slots.clamp_max(self.posterior.size - 1)]

    def build_observations(
        self, record: Record[Tensor], allowed: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the observations, each action's slot, and every slot's expected response."""
        posterior, padding = self.posterior, self.posterior.size
        offered = posterior.slots[record.items]
        # Predicted rewards have no residual in training, so an agent can't learn to use one.
        unmasked = (
            posterior.get_prior(record.users)
            if self.repeats
            else posterior.condition_on(record).mean
        )
        means = unmasked.clone() if allowed is None else unmasked.masked_fill(~allowed, -2)
        if not self.repeats:
            means.scatter_(1, offered, -2)
        means[:, padding] = -3
        best, indices = means[:, self.members].max(2)
        slots = self.members.gather(1, indices.T).T

        recent = get_recent_slots(offered, RECENT_COUNT, padding)
        same_group = self._groups[recent][:, None] == self._groups[slots][:, :, None]
        recency = (same_group * self._lag_weights).amax(2)
        similarity = (self.vectors[slots] @ self.vectors[recent].mT * self._lag_weights).amax(2)
        expected = (best - best.amax(1, keepdim=True)) / self._response_scale
        used = (record.items != NO_ITEM).sum(1, keepdim=True) / self.turns
        observations = torch.cat([expected, recency, similarity, used], 1).clamp(-1, 1)
        return observations, slots, unmasked

    @cached_property
    def _groups(self) -> Tensor:
        groups = torch.full((self.posterior.size + 1,), -1)
        groups[self.members] = torch.arange(self.actions)[:, None]
        groups[-1] = -1
        return groups

    @cached_property
    def _lag_weights(self) -> Tensor:
        return 1 - torch.arange(RECENT_COUNT) / RECENT_COUNT

    @cached_property
    def _response_scale(self) -> Tensor:
        return self.posterior.item_means.max().clamp_min(1e-6)
