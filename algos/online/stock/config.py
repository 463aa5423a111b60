"""The settings of RLlib's algorithms as policies. Keys keep RLlib's names and meanings."""

from typing import Any

from pydantic import Field

from recsweep.algos.online.stock.candidates import CandidateSettings
from recsweep.core.trainer import TrainerSettings

FRAGMENT_LENGTH = 4
REPLAY_CAPACITY = 50_000
"""RLlib's default for DQN."""


class _NonRllibSettings(CandidateSettings, TrainerSettings):
    epochs: int = Field(30, ge=0)
    """How many RLlib iterations to train for."""
    patience: int | None = Field(15, ge=1)
    """Stop after this many epochs without a better validation return, and keep the best epoch."""
    env_runners: int = Field(0, ge=0)
    """How many Ray actors play the episodes. With 0, the training process does."""
    rllib: dict[str, Any] = Field(default={})
    """Any other key of the algorithm's config, or of RLlib's default model config."""


class StockConfig(_NonRllibSettings):
    gamma: float = Field(0.6, ge=0, le=1)
    num_envs_per_env_runner: int = Field(32, ge=1)
    fcnet_hiddens: list[int] = Field(default=[64, 64])
    fcnet_activation: str = "tanh"

    def to_rllib_settings(self) -> dict[str, Any]:
        """Return the settings that go to RLlib."""
        return self.model_dump(exclude=set(_NonRllibSettings.model_fields)) | self.rllib


class PpoConfig(StockConfig):
    epochs: int = Field(50, ge=0)
    """How many RLlib iterations to train for."""
    lr: float = Field(0.003, gt=0)
    lambda_: float = Field(0.5, ge=0, le=1)
    train_batch_size_per_learner: int = Field(960, ge=1)
    minibatch_size: int = Field(240, ge=1)
    num_epochs: int = Field(8, ge=1)
    clip_param: float = Field(0.3, gt=0)
    entropy_coeff: float = Field(0.0, ge=0)
    vf_loss_coeff: float = Field(1.0, ge=0)
    vf_clip_param: float = Field(1000.0, gt=0)
    use_kl_loss: bool = False


class ReplayConfig(StockConfig):
    """What DQN and SAC share."""

    patience: int | None = Field(10, ge=1)
    """Stop after this many epochs without a better validation return, and keep the best epoch."""
    fcnet_hiddens: list[int] = Field(default=[128])
    """Q-learning needs several times the updates with two hidden layers."""
    train_batch_size_per_learner: int = Field(64, ge=1)
    training_intensity: float = Field(6.0, gt=0)
    """Transitions replayed per step sampled. Without it, RLlib updates once per rollout."""

    def to_rllib_settings(self) -> dict[str, Any]:
        settings = super().to_rllib_settings()
        # Each fragment is copied into the replay buffer, which is slow for fragments of one step.
        n_step = settings.get("n_step")
        is_short = n_step is None or (isinstance(n_step, int) and n_step <= FRAGMENT_LENGTH)
        return {"rollout_fragment_length": FRAGMENT_LENGTH if is_short else "auto"} | settings


class DqnConfig(ReplayConfig):
    lr: float = Field(0.003, gt=0)
    epsilon: list[list[float]] = Field(default=[[0, 1.0], [8000, 0.03]])
    n_step: int = Field(1, ge=1)
    target_network_update_freq: int = Field(500, ge=1)
    double_q: bool = True
    dueling: bool = True


class SacConfig(ReplayConfig):
    actor_lr: float = Field(0.003, gt=0)
    critic_lr: float = Field(0.01, gt=0)
    alpha_lr: float = Field(0.003, gt=0)
    tau: float = Field(0.1, gt=0, le=1)
    min_sample_timesteps_per_iteration: int = Field(1000, ge=1)
    target_entropy_ratio: float = Field(0.8, ge=0, le=1)
    """The target entropy, as a fraction of the uniform policy's. It is not a key of RLlib."""

    def to_rllib_settings(self) -> dict[str, Any]:
        settings = super().to_rllib_settings()
        del settings["target_entropy_ratio"]
        # Every checkpoint copies the priority trees, whose size follows the capacity.
        return {"replay_buffer_config": {"capacity": REPLAY_CAPACITY}} | settings


class ImpalaConfig(StockConfig):
    """For APPO too."""

    lr: float = Field(0.003, gt=0)
    entropy_coeff: float = Field(0.01, ge=0)
    train_batch_size_per_learner: int = Field(500, ge=1)
    min_sample_timesteps_per_iteration: int = Field(1000, ge=1)
