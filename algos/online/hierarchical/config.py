"""The settings of `hierarchical`."""

from pydantic import Field

from recsweep.algos.bandits.posterior import PosteriorSettings
from recsweep.core.trainer import TrainerSettings


class HierarchicalConfig(PosteriorSettings, TrainerSettings):
    categories: int = Field(8, ge=1, le=256)
    """How many k-means categories the high level picks from. With 1 there is no high level."""
    candidates: int = Field(6, ge=1, le=256)
    """How many of a category's best items the low level picks from."""
    discount: float = Field(1.0, ge=0, le=1)
    """How much the next turn's reward counts. With 0 the agent does not plan."""
    memory: int = Field(10, ge=1, le=100)
    """How many recent items the risk model looks at."""
    embedding_size: int = Field(64, ge=1, le=1024)
    hidden_size: int = Field(16, ge=1, le=1024)
    temperature: float = Field(0.05, gt=0)
    """The softmax temperature of the choices in training."""
    exploration: float = Field(0.5, ge=0, lt=1)
    """The share of training episodes that take more risks, to learn when users leave."""

    epochs: int = Field(6, ge=0)
    updates_per_epoch: int = Field(6, ge=1)
    episodes: int = Field(256, ge=1, le=65_536)
    """How many episodes each update learns from."""
    minibatches: int = Field(8, ge=1)
    """How many gradient steps an update is divided into."""
    learning_rate: float = Field(0.003, gt=0)
    """Adam's rate for the two levels and the critic. It falls to 0 over the training."""
    risk_learning_rate: float = Field(0.05, gt=0)
    gae_lambda: float = Field(0.8, ge=0, le=1)
    env_runners: int = Field(0, ge=0)
    """How many Ray actors play the episodes. With 0, the training process does."""
