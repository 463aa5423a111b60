"""The settings of `chrl-plus`."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, PositiveInt, field_validator, model_validator

from recsweep.algos.baselines.blend.model import BlendConfig
from recsweep.algos.common.categories import Categories
from recsweep.core.settings import Settings, parse_settings


class ChrlPlusConfig(Settings):
    """The settings that start with `agent_` train the network, and are named as in `chrl`."""

    base_settings: BlendConfig = BlendConfig()
    """The settings of the base model, `blend`."""
    levels: Literal["both", "high", "low"] = "both"
    """Which levels learn: `low` weighs the items, and `high` sets the ensemble weights."""
    categories: Categories = None
    """K-means categories of items, as further features; `auto` is one for ten items."""
    hidden_size: int = Field(8, ge=1, le=1024)
    """The width of each level's hidden layer."""
    agent_epochs: int = Field(16, ge=0)
    """The number of epochs, or with `patience` the largest number."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many epochs without a better validation score, and keep the best epoch."""
    agent_learning_rate: float = Field(0.05, gt=0, le=1000)
    """Adam's. It falls toward zero over the second half of the epochs."""
    agent_batch_size: int = Field(128, ge=1)
    """Examples in each update."""
    episodes_per_epoch: int | None = Field(1024, ge=1)
    """Examples in each epoch. Unset, an epoch has each example once."""
    prefixes: PositiveInt | Literal["auto"] = "auto"
    """How many examples each user gives; `auto` takes more where users are few."""
    cross_fit: bool = True
    """Train against a base that was fitted without the examples' targets."""
    fallback: bool = True
    """Hold users back from training, and use the base as it is unless they rank better."""

    @model_validator(mode="before")
    @classmethod
    def _reject_chrl_settings(cls, value: Any) -> Any:
        if isinstance(value, Mapping) and (keys := {"base", "reward", "state"} & value.keys()):
            raise ValueError(
                f"{min(keys)} is a setting of chrl, whose agent keeps or deletes items for any "
                "base model and reward. chrl-plus always learns weights for blend, from targets: "
                "use chrl, or leave the setting out"
            )
        return value

    @field_validator("base_settings", mode="before")
    @classmethod
    def _parse_base_settings(cls, value: Any) -> Any:
        return parse_settings(BlendConfig, value, "blend") if isinstance(value, Mapping) else value
