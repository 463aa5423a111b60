"""RLlib's own algorithms, unmodified, as trainers on a Gymnasium environment."""

import dataclasses
import math
import random
import statistics
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from ray.rllib import algorithms
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID, Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils import metrics

from recsweep.algos.rllib.continuing_env import ContinuingEnv
from recsweep.algos.rllib.parts import DIVERGED, PolicyModule
from recsweep.algos.rllib.trainer import AlgorithmTrainer
from recsweep.core.errors import InputError
from recsweep.core.seeding import derive_seed
from recsweep.core.settings import suggest_name

ALGORITHM_NAMES = ("ppo", "dqn", "sac", "appo", "impala")
MODEL_KEYS = {field.name for field in dataclasses.fields(DefaultModelConfig)}
RESERVED_KEYS = {"env", "env_config", "seed", "num_env_runners", "num_learners"}
UNSAVED_LEARNER_ATTRIBUTES = (
    "curr_kl_coeffs_per_module",
    "last_update_ts_by_mid",
    "curr_log_alpha",
)
"""What `Learner.get_state` omits: KL coefficients, target update steps and SAC's temperature."""
TRACES_KEY = "episode_traces"


def make_stock_config(name: str, settings: Mapping[str, Any]) -> Any:
    """Return the config of one of RLlib's algorithms. Ray need not be running.

    Args:
        name: One of `NAMES`.
        settings: Keys of that algorithm's config, such as `lr`, or of RLlib's default model
            config, such as `fcnet_hiddens`.

    Raises:
        InputError: The name, a key or a value is not one that RLlib takes.
    """
    if name not in ALGORITHM_NAMES:
        raise InputError(f"RLlib's algorithms are {', '.join(ALGORITHM_NAMES)}, not {name!r}.")
    config = getattr(algorithms, f"{name.upper()}Config")()
    # Budgets in seconds would make results depend on the machine.
    config.min_time_s_per_iteration, config.sample_timeout_s = 0, None
    config.num_env_runners = config.num_learners = 0
    known = ({key.removeprefix("_") for key in vars(config)} & set(dir(config))) - RESERVED_KEYS
    known |= MODEL_KEYS
    if unknown := sorted(set(settings) - known):
        raise InputError(f"{name}: unknown key {unknown[0]!r}.{suggest_name(unknown[0], known)}")
    try:
        config.rl_module(model_config={k: v for k, v in settings.items() if k in MODEL_KEYS})
        config.update_from_dict({k: v for k, v in settings.items() if k not in MODEL_KEYS})
        config.min_sample_timesteps_per_iteration = config.min_sample_timesteps_per_iteration or 1
        config.validate()
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{name}: {error}") from error
    return config


class ActorCriticModule(PolicyModule, ValueFunctionAPI):
    def setup(self) -> None:
        super().setup()
        self.critic = self.model_config["critic"]

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> Any:
        return self.critic(batch[Columns.OBS])[:, 0]


def make_ppo_config(settings: Mapping[str, Any], policy: Any = None, critic: Any = None) -> Any:
    """As `make_stock_config`, for PPO with an agent's own `policy` and `critic` networks."""
    if unused := MODEL_KEYS & settings.keys():
        raise InputError(f"ppo: {min(unused)} has no effect, since the agent has its own network.")
    config = make_stock_config("ppo", {"num_envs_per_env_runner": 32, **settings})
    networks = {"policy": policy, "critic": critic}
    return config.rl_module(rl_module_spec=RLModuleSpec(ActorCriticModule), model_config=networks)


class StockTrainer(AlgorithmTrainer):
    """Trains a `make_stock_config` on copies of one environment.

    RLlib's checkpoints hold no running episodes and no random state. So every epoch reseeds the
    generators, and the state has each episode's trace: a resumed training gives the same results.
    APPO and IMPALA learn in a thread beside their rollouts, and never repeat exactly.

    Args:
        config: From `make_stock_config`.
        make_env: Returns a new environment. There are many, so they should share the data. Each
            must be deterministic given the seed of `reset` and the actions.
        epochs: How many times to call `Algorithm.train()`.
        seed: Fixes the initial weights, the episodes and the actions.
        env_runners: How many Ray actors make the rollouts. With 0, this process does.
    """

    def __init__(
        self,
        config: Any,
        make_env: Callable[[], gym.Env[Any, Any]],
        epochs: int,
        seed: int,
        env_runners: int = 0,
    ) -> None:
        self.seed, config.num_env_runners = seed, env_runners
        # RLlib deep-copies its config many times, which leaves a function as it is.
        config.environment(ContinuingEnv, env_config={"make": lambda: make_env()})
        _seed_process(derive_seed(seed, "weights"))
        # RLlib registers the same environment name for every Algorithm.
        warnings.filterwarnings("ignore", ".*Overriding environment rllib")
        super().__init__(config, epochs)

    def train_epoch(self, epoch: int) -> Mapping[str, float]:
        algorithm, seed = self.algorithm, self.seed
        steps = metrics.NUM_ENV_STEPS_SAMPLED_LIFETIME
        state = {
            COMPONENT_RL_MODULE: self.module.get_state(inference_only=True),
            steps: algorithm.metrics.peek((metrics.ENV_RUNNER_RESULTS, steps), default=0),
        }

        def prepare_runner(runner: Any) -> None:
            _seed_process(derive_seed(seed, "rollouts", epoch, runner.worker_index))
            runner.set_state(state)
            runner.metrics.reset()
            # The runner drops its own episode state, which no checkpoint holds. The environments
            # continue their episodes.
            if runner.env is not None:
                runner.sample(num_timesteps=0, force_reset=True)

        algorithm.restore_env_runners(algorithm.env_runner_group)
        algorithm.env_runner_group.foreach_env_runner(prepare_runner)
        if algorithm.local_replay_buffer is not None:
            algorithm.local_replay_buffer.rng = np.random.default_rng([seed, epoch])
        return super().train_epoch(epoch)

    def curves(self, results: dict[str, Any]) -> Mapping[str, float]:
        stats = results.get(metrics.LEARNER_RESULTS, {}).get(DEFAULT_MODULE_ID, {})
        if not math.isfinite(stats.get("total_loss", 0)):
            raise FloatingPointError(DIVERGED)
        by_runner = self._map_vector_envs(lambda _, envs: envs.call("pop_returns"))
        returns = [value for by_env in by_runner.values() for values in by_env for value in values]
        return {"return": statistics.fmean(returns)} if returns else {}

    def state(self) -> Any:
        attrs, buffer = vars(self.learner), self.algorithm.local_replay_buffer
        extras = {name: dict(attrs[name]) for name in UNSAVED_LEARNER_ATTRIBUTES if name in attrs}
        traces = self._map_vector_envs(lambda _, envs: envs.get_attr("trace"))
        checkpoint = super().state() | {TRACES_KEY: traces}
        return checkpoint, extras, None if buffer is None else buffer.get_state()

    def load_state(self, state: Any) -> None:
        checkpoint, extras, buffer = state
        super().load_state(checkpoint)
        for name, values in extras.items():
            current = getattr(self.learner, name)
            for module_id, value in values.items():
                if isinstance(value, torch.Tensor):  # in place, since an optimizer may refer to it
                    current[module_id].detach().copy_(value.detach())
                else:
                    current[module_id] = value
        if buffer is not None:
            self.algorithm.local_replay_buffer.set_state(buffer)
        traces = checkpoint.get(TRACES_KEY, {})
        self._map_vector_envs(lambda index, envs: envs.set_attr("trace", traces.get(index)))

    def _map_vector_envs(self, function: Callable[[int, Any], Any]) -> dict[int, Any]:
        """Call `function(worker_index, vector_env)` on each runner that has environments."""

        def call_function(runner: Any) -> dict[int, Any]:
            index = runner.worker_index
            return {} if runner.env is None else {index: function(index, runner.env.unwrapped)}

        results = self.algorithm.env_runner_group.foreach_env_runner(call_function)
        return {index: value for result in results for index, value in result.items()}


def _seed_process(seed: int) -> None:
    """RLlib draws from the global generators."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
