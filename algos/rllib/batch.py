"""The Algorithm for agents on batched environments: roll out a batch, learn from it, repeat."""

from collections import Counter
from typing import Any

import ray
import torch
from ray.rllib.algorithms import Algorithm, AlgorithmConfig
from ray.rllib.core import COMPONENT_LEARNER_GROUP, DEFAULT_MODULE_ID
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS
from ray.tune import Trainable

from recsweep.algos.rllib.parts import (
    BatchEnvRunner,
    BatchLearner,
    PolicyModule,
    Rollout,
    seed_torch,
)
from recsweep.core.seeding import make_rng

RUNNER_START_TIMEOUT_S = 120
RUNNER_PROBE_TIMEOUT_S = 0.05


class BatchConfig(AlgorithmConfig):
    """The keys that `BatchAlgorithm` adds to RLlib's. `batch_config` fills one in."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or BatchAlgorithm)
        self.updates_per_iteration = 1
        self.run_seed = 0  # RLlib's `seed` would reseed the whole process
        self.device, self.settings = "cpu", None
        self.validate_env_runners_after_construction = False
        self.env_runners(merge_env_runner_states=False, broadcast_env_runner_states=False)
        self.delay_between_env_runner_restarts_s = 0.0
        # Otherwise RLlib turns NaN gradients into zeros, which would hide a diverged run.
        self.torch_skip_nan_gradients = True

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(module_class=PolicyModule)


def batch_config(
    spaces: Any,
    policy: torch.nn.Module,
    runner: type[BatchEnvRunner],
    learner: type[BatchLearner],
    settings: Any,
    seed: int,
    module: type[PolicyModule] = PolicyModule,
    device: str = "cpu",
) -> Any:
    """Return an agent's `BatchConfig`.

    Args:
        spaces: Has the `observation_space` and the `action_space` of one episode.
        policy: The untrained network, on the CPU. Each RLModule gets a copy.
        runner: Makes the rollouts.
        learner: Learns from them.
        settings: The model's config, with `env_runners`. Both find it as `config.settings`.
        seed: Keys every draw.
        module: Wraps the network.
        device: Where the network and the environment run.
    """
    config: Any = BatchConfig()
    config.environment(observation_space=spaces.observation_space, action_space=spaces.action_space)
    config.env_runners(env_runner_cls=runner, num_env_runners=settings.env_runners)
    config.rl_module(rl_module_spec=RLModuleSpec(module), model_config={"policy": policy})
    config.learners(learner_class=learner)
    return config.update_from_dict({"settings": settings, "run_seed": seed, "device": device})


class BatchAlgorithm(Algorithm):
    """Its results depend on how many runners there are, but not on runner failures."""

    config: Any
    env_runner_group: Any
    learner_group: Any
    metrics: Any

    @classmethod
    def get_default_config(cls) -> BatchConfig:
        return BatchConfig()

    def setup(self, config: Any) -> None:
        super().setup(config)
        [learner] = self.learner_group.foreach_learner(lambda learner: learner)
        self.learner = learner.get()
        self.module = self.env_runner.module = self.learner.module[DEFAULT_MODULE_ID]
        # The node that was reserved for a runner may have failed since.
        self.runner_ids = self.env_runner_group.foreach_env_runner(
            lambda runner: runner.worker_index,
            local_env_runner=False,
            timeout_seconds=RUNNER_START_TIMEOUT_S,
        )

    def set_env(self, env: Any) -> None:
        """Train on `env` from here on. It is not part of the config, which RLlib copies freely."""
        self.env_runner.env = env
        self.env_ref = ray.put(env) if self.runner_ids and env is not None else None

    def training_step(self) -> None:
        count, totals = self.config.updates_per_iteration, Counter[str]()
        for update in range(self.iteration * count, (self.iteration + 1) * count):
            rollouts = self._collect_rollouts(update)
            for rollout in rollouts:
                totals.update(rollout.totals)
            batch = rollouts[0].batch
            if len(rollouts) > 1:
                batch = {name: torch.cat([r.batch[name] for r in rollouts]) for name in batch}
            seed_torch(make_rng(self.config.run_seed, "update", update), self.config.device)
            self.learner_group.update(batch=batch)
        sums = {name: float(total) for name, total in totals.items()}
        self.metrics.log_dict(sums, key=ENV_RUNNER_RESULTS, reduce="sum")

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """RLlib would copy the whole config into each result, which costs more than an update."""
        return Trainable.get_auto_filled_metrics(self, *args, **kwargs) | {"config": {}}

    def restore_env_runners(self, env_runner_group: Any) -> list[int]:
        """Restarted runners need no state, only a health check."""
        env_runner_group.probe_unhealthy_env_runners(RUNNER_PROBE_TIMEOUT_S)
        return []

    def get_checkpointable_components(self) -> list[tuple[str, Any]]:
        return [(COMPONENT_LEARNER_GROUP, self.learner_group)]

    def cleanup(self) -> None:
        """RLlib's objects refer to each other, so only the garbage collector would free `env`."""
        super().cleanup()
        self.set_env(None)

    def _collect_rollouts(self, update: int) -> list[Rollout]:
        by_shard: dict[int, Rollout] = {}
        if self.runner_ids:
            env_ref, weights = self.env_ref, self.module.get_state()
            by_shard = dict(
                self.env_runner_group.foreach_env_runner(
                    lambda runner: runner.sample_remotely(env_ref, weights, update),
                    local_env_runner=False,
                    remote_worker_ids=self.runner_ids,
                )
            )
        return [
            by_shard.get(shard) or self.env_runner.sample(update=update, shard=shard)
            for shard in range(self.config.num_env_runners or 1)
        ]
