"""The RLModule, EnvRunner and Learner that an agent on a batched environment subclasses."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import ray
import torch
from ray.rllib.core import DEFAULT_MODULE_ID, Columns
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.env_runner import EnvRunner
from torch import Tensor

from recsweep.core.seeding import make_rng

Batch = dict[str, Tensor]
DIVERGED = "The agent's loss or weights are not finite; lower its learning rate."


class Rollout(NamedTuple):
    """What one runner made of its share of an update's episodes."""

    batch: Batch
    """Tensors for the learner, by name. Several runners' are joined along their first axis."""
    totals: Mapping[str, float | torch.Tensor]
    """Sums for learning curves, which are added up over an iteration's rollouts.

    Tensors are read only at the end of the iteration, so that no rollout waits for a GPU.
    """


class PolicyModule(TorchRLModule):
    """Wraps `model_config["policy"]`, a torch network that a saved model runs without Ray."""

    model_config: Any

    def setup(self) -> None:
        self.policy = self.model_config["policy"]

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self.policy(batch[Columns.OBS])}

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """RLlib's own pair of methods would round a float64 table to float32."""
        return {name: w.cpu().numpy().copy() for name, w in self.state_dict().items()}

    def set_state(self, state: dict[str, Any]) -> None:
        self.load_state_dict({name: torch.tensor(w) for name, w in state.items()})


class BatchEnvRunner(EnvRunner):
    """An RLlib EnvRunner that passes whole batches of tensors. A subclass implements `rollout`.

    RLlib's per-step episodes are a hundred times slower. The runner keeps no state: each request
    brings the weights, so a restarted runner lacks nothing.
    """

    config: Any
    env: Any
    module: Any = None
    env_ref: Any = None

    @abstractmethod
    def rollout(self, update: int, share: slice, rng: np.random.Generator) -> Rollout:
        """Step `self.env` with the actions of `self.module`. Gradients are off.

        Args:
            update: The number of the update that will learn from it, from 0.
            share: Which of that update's episodes this runner plays. It may select none.
            rng: Keyed by seed, update and share, as torch's global generator has been. Draw from
                nothing else, so that a lost runner's share can be played again.

        Returns:
            The tensors for the learner, and totals for the learning curves.
        """

    def sample(self, *, update: int = 0, shard: int = 0, **kwargs: Any) -> Rollout:
        rng = make_rng(self.config.run_seed, "rollout", update, shard)
        seed_torch(rng.spawn(1)[0], self.config.device)
        with torch.no_grad():
            return self.rollout(update, slice(shard, None, self.num_workers or 1), rng)

    def sample_remotely(self, env_ref: Any, weights: Any, update: int) -> tuple[int, Rollout]:
        if self.module is None:
            torch.set_num_threads(1)
            self.module = self.config.get_rl_module_spec().build().to(self.config.device)
        if env_ref != self.env_ref:
            self.env_ref, self.env = env_ref, ray.get(env_ref)
        self.module.set_state(weights)
        shard = self.worker_index - 1
        return shard, self.sample(update=update, shard=shard)

    def assert_healthy(self) -> None:
        assert self.config is not None

    def get_spaces(self) -> dict[str, Any]:
        return {DEFAULT_MODULE_ID: (self.config.observation_space, self.config.action_space)}

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        """A no-op: RLlib may drop this call, so each request carries the weights instead."""


class BatchLearner(TorchLearner):
    """An RLlib Learner for whole batches. A subclass implements `compute_loss_for_module`.

    The optimizer is Adam at `config.lr`, unless `configure_optimizers_for_module` registers
    another.
    """

    config: Any
    module: Any
    _finite: Any = True

    def configure_optimizers(self) -> None:
        self.module[DEFAULT_MODULE_ID].to(self.config.device)
        super().configure_optimizers()

    def learn(self, batch: dict[str, Any]) -> None:
        """Take one gradient step. Override it to take several, or to learn by another rule.

        Args:
            batch: The joined tensors of one update's rollouts.
        """
        batches = {DEFAULT_MODULE_ID: batch}
        losses = self.compute_losses(fwd_out=self.module.forward_train(batches), batch=batches)
        self._finite &= losses[DEFAULT_MODULE_ID].isfinite()
        self.apply_gradients(self.postprocess_gradients(self.compute_gradients(losses)))

    def update(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The stock method's minibatching and counters cost more than a small agent's step."""
        self._finite = True
        self.learn(kwargs["training_data"].batch)
        if not self._finite:  # read once for all minibatches, because reading waits for a GPU
            raise FloatingPointError(DIVERGED)
        return {}


def seed_torch(rng: np.random.Generator, device: str) -> None:
    """Seed the generator from which action distributions sample."""
    seed = int(rng.integers(2**63))
    torch.default_generator.manual_seed(seed)
    if device.startswith("cuda"):
        torch.cuda.manual_seed_all(seed)
