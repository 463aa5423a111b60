"""The settings of `hrl` and `chrl`."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from recsweep.algos.baselines.nais.model import NaisConfig
from recsweep.algos.common.categories import Categories

NAIS_SETTINGS = set(NaisConfig.model_fields) - {"patience"}


class HrlConfig(NaisConfig):
    """A NAIS base's settings are keys here too, so that a sweep can search them."""

    patience: int | None = Field(None, ge=1)
    """Stop the agent's and the joint epochs after this many without a better validation score."""
    base: str = "nais"
    """The model that scores revised histories."""
    base_settings: dict[str, Any] = Field(default_factory=dict)
    """The base model's settings."""
    categories: Categories = None
    """K-means categories that stand for items; `auto` is one for ten items, up to 2,000."""
    categories_in_rewards: bool = True
    """Whether categories stand for items in p(y = 1) too (equation 3), or only in the states."""
    state: Literal["candidate", "recency"] = "candidate"
    """What the agent sees: each item's similarity to the candidate, or its age and popularity."""
    reward: str = "likelihood"
    """`likelihood`, `ranking`, or your own function as `package.module:name`."""
    rule: Literal["reinforce", "ppo"] = "reinforce"
    """What trains the policy: the paper's REINFORCE, or RLlib's own PPO."""
    ppo_settings: dict[str, Any] = Field(default_factory=dict)
    """Keys of RLlib's `PPOConfig`."""
    hidden_size: int = Field(8, ge=1, le=1024)
    initial_logit: float = Field(0.0, ge=0, le=10)
    """The untrained agent's logit for revising and for deleting."""
    trajectories: int = Field(3, ge=2, le=100)
    """Samples of each episode; their mean reward is the baseline."""
    agent_epochs: int = Field(50, ge=0)
    agent_learning_rate: float = Field(0.05, gt=0, le=1000)
    agent_batch_size: int = Field(256, ge=1)
    """Episodes in each update."""
    prefixes: PositiveInt | Literal["auto"] = 1
    """How many of each user's last items are targets; `auto` takes more where users are few."""
    episodes_per_epoch: int | None = Field(None, ge=1)
    """Unset, an epoch plays each once."""
    warm_up_share: float = Field(0.0, ge=0, le=1)
    """The share of the agent's epochs in which it always revises, and only the low level learns."""
    cross_fit: bool = False
    """Take rewards from a base that was fitted without the episodes' targets."""
    fallback: bool = False
    """Hold users back from the agent, and revise nothing unless it helps them."""
    joint_epochs: int = Field(5, ge=0)
    joint_learning_rate: float = Field(0.05, gt=0, le=1000)
    delayed_coefficient: float = Field(0.0005, gt=0, le=1)
    """After a joint step, weights are this share of the new ones, and the rest of the old."""
    env_runners: int = Field(0, ge=0)
    """Ray actors that make rollouts; with 0 the training process does."""

    @model_validator(mode="before")
    @classmethod
    def _flatten_nais_settings(cls, values: Any) -> Any:
        nested = values.get("base_settings") if isinstance(values, dict) else None
        if not isinstance(nested, dict):
            return values
        if nested.get("patience"):
            raise ValueError("a base model can't stop early; set its number of epochs instead")
        nais_keys = NAIS_SETTINGS & nested.keys() if values.get("base", "nais") == "nais" else set()
        rest = {key: value for key, value in nested.items() if key not in nais_keys}
        return values | {key: nested[key] for key in nais_keys} | {"base_settings": rest}

    @model_validator(mode="after")
    def _check_compatibility(self) -> Self:
        if self.base != "nais":
            if self.state == "candidate" or self.joint_epochs or self.categories:
                raise ValueError(
                    "state=candidate, joint_epochs and categories need base=nais; with another "
                    "base, set state=recency, joint_epochs=0 and categories=null"
                )
            if keys := self.model_dump(include=NAIS_SETTINGS, exclude_defaults=True):
                raise ValueError(f"{min(keys)} is NAIS's; give {self.base}'s in base_settings")
        if not (self.categories_in_rewards or (self.categories and self.state == "candidate")):
            raise ValueError("categories_in_rewards=false needs categories and state=candidate")
        if self.fallback and self.state == "candidate":
            raise ValueError("fallback needs state=recency")
        if self.reward not in ("likelihood", "ranking") and ":" not in self.reward:
            raise ValueError(
                f"reward is likelihood, ranking or package.module:name, not {self.reward!r}"
            )
        return self

    def find_unused_settings(self) -> list[str]:
        """Return the non-default settings that have no effect, given the other settings."""
        unused = {"ppo_settings"}
        if self.rule == "ppo":
            unused = {"trajectories", "agent_learning_rate", "episodes_per_epoch", "warm_up_share"}
            unused |= set() if self.fallback else {"agent_batch_size"}
        unused |= set() if self.joint_epochs else {"joint_learning_rate", "delayed_coefficient"}
        return list(self.model_dump(include=unused, exclude_defaults=True))


class ChrlConfig(HrlConfig):
    categories: Categories = "auto"
