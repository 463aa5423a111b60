"""One config for both presets: each difference between them is a switch of its own."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from recsweep.core.settings import Settings

RL_SETTINGS = ("reward", "rule", "epochs", "episode_length", "discount", "epsilon", "env_runners")
"""The settings that only a learned walk reads."""


class GridworldConfig(Settings):
    """The method as published."""

    miner: Literal["bibit", "bimax"] = "bibit"
    """The biclustering algorithm."""
    min_users: int = Field(2, ge=2, le=2**31)
    """The minimum number of users in a bicluster."""
    min_items: int = Field(2, ge=1, le=2**31)
    """The minimum number of items in a bicluster."""
    candidates: int = Field(2500, ge=4, le=100_000)
    """How many mined biclusters are kept to choose the states from."""
    mining_budget: int = Field(300, ge=1, le=10**9)
    """Millions of word operations that mining may take; 1000 is about a second."""
    selection: Literal["random", "cover"] = "random"
    """Choose states at random, or to cover users and catalogue."""
    grid_size: int | None = Field(None, ge=2, le=64)
    """Cells along one side. Unset: 20 to 40 by the number of users, or less if biclusters lack."""
    placement: Literal["greedy", "optimal"] = "greedy"
    """Give each bicluster in turn the nearest free cell, or minimise the total distance."""
    moves: Literal[4, 8] = 4
    """8 adds the diagonals."""

    reward: str = "jaccard"
    """`jaccard`, `hits` on simulated cold users, or your own function as package.module:name."""
    simulated_users: int = Field(4000, ge=1, le=100_000)
    """How many cold users the `hits` reward draws, at most four from each training user."""
    rule: Literal["q-learning", "sarsa", "ppo"] = "q-learning"
    """The temporal-difference update, or RLlib's own PPO."""
    ppo_settings: dict[str, Any] = Field(default_factory=dict)
    """Keys of RLlib's `PPOConfig`."""
    epochs: int = Field(30, ge=1, le=1_000_000)
    """Each epoch starts one episode with every move from every cell."""
    episode_length: int = Field(20, ge=1, le=1000)
    """Steps of a training episode."""
    learning_rate: float = Field(0.5, gt=0, le=1)
    """The step size of the update."""
    discount: float = Field(0.9, ge=0, lt=1)
    """Gamma."""
    epsilon: float = Field(0.1, ge=0, le=1)
    """The chance of a random move in training."""
    env_runners: int = Field(0, ge=0)
    """RLlib actors that roll episodes out; 0 does it in this process."""

    likeness: Literal["items", "taste"] = "items"
    """Match a user with a state by their items' Jaccard index, or by its members' embeddings."""
    size_prior: float = Field(0.0, ge=0, le=1000)
    """Times the log of a state's number of users, this is added to its similarity."""
    walk: Literal["learned", "random", "none"] = "learned"
    """How to go on from a start state; `none` visits start states only."""
    walk_epsilon: float | None = Field(None, ge=0, le=1)
    """The chance of a random move while recommending. Unset, it is `epsilon`."""
    walk_length: int | None = Field(None, ge=1, le=4096)
    """The maximum states per walk. Unset, a walk continues until a state offers nothing new."""
    look_ahead: bool = False
    """Move only to states that offer something new, instead of ending the walk at any other."""
    visited_states: int = Field(100, ge=1, le=4096)
    """How many states one list draws on."""
    start_states: int | None = Field(None, ge=1, le=4096)
    """The k of Algorithm 1. Unset, it is as many as `visited_states` takes."""

    ranking: Literal["visits", "members"] = "visits"
    """List the states' own items as they are visited, or rank all that their members had."""
    neighbours: int | None = Field(None, ge=1, le=2**31)
    """How many of the nearest members vote. Unset, 6 times the root of the users, up to 400."""
    embedding_size: int = Field(32, ge=1, le=512)
    """The length of an SVD embedding."""
    overlap_weight: float | None = Field(None, ge=0, le=1)
    """Shared items' part in similarity. Unset, 0.5 to 1 as a log gets sparser."""

    @field_validator("reward")
    @classmethod
    def _check_reward(cls, reward: str) -> str:
        if reward not in ("jaccard", "hits") and ":" not in reward:
            raise ValueError("must be jaccard, hits, or your own function as package.module:name")
        return reward

    @model_validator(mode="after")
    def _check_candidates(self) -> Self:
        if self.grid_size and self.grid_size**2 > self.candidates:
            raise ValueError(
                f"grid_size {self.grid_size} needs candidates of {self.grid_size**2} or more"
            )
        return self

    @property
    def uses_embedding(self) -> bool:
        switches = (self.selection, self.reward, self.likeness, self.ranking)
        return not {"cover", "hits", "taste", "members"}.isdisjoint(switches)

    def find_unused_settings(self) -> list[str]:
        """Return the non-default settings that have no effect, given the other settings."""
        learns = self.walk == "learned"
        simulates = learns and self.reward == "hits"
        votes = simulates or self.ranking == "members"
        compares = votes or self.likeness == "taste"
        is_used = {
            **dict.fromkeys((*RL_SETTINGS, "walk_epsilon"), learns),
            **dict.fromkeys(("moves", "walk_length", "look_ahead"), self.walk != "none"),
            "learning_rate": learns and self.rule != "ppo",
            "ppo_settings": learns and self.rule == "ppo",
            "simulated_users": simulates,
            "neighbours": votes,
            "overlap_weight": compares,
            "embedding_size": compares or self.selection == "cover",
        }
        return [key for key in self.model_dump(exclude_defaults=True) if not is_used.get(key, True)]


class GridworldPlusConfig(GridworldConfig):
    """Covering states, their members' votes, and a walk rewarded by hits."""

    min_items: int = Field(1, ge=1, le=2**31)
    candidates: int = Field(10_000, ge=4, le=100_000)
    selection: Literal["random", "cover"] = "cover"
    placement: Literal["greedy", "optimal"] = "optimal"
    moves: Literal[4, 8] = 8
    reward: str = "hits"
    episode_length: int = Field(4, ge=1, le=1000)
    discount: float = Field(0.1, ge=0, lt=1)
    likeness: Literal["items", "taste"] = "taste"
    walk_epsilon: float | None = Field(0.0, ge=0, le=1)
    walk_length: int | None = Field(2, ge=1, le=4096)
    look_ahead: bool = True
    visited_states: int = Field(24, ge=1, le=4096)
    ranking: Literal["visits", "members"] = "members"
