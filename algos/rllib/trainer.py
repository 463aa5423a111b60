"""An RLlib Algorithm as a `Trainer`, so that the platform's loop reports, stops and resumes it."""

import atexit
import copy
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.rllib.core import COMPONENT_LEARNER, COMPONENT_LEARNER_GROUP, DEFAULT_MODULE_ID
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, WEIGHTS_SEQ_NO

from recsweep.algos.rllib.parts import DIVERGED
from recsweep.core.errors import InputError
from recsweep.core.trainer import Trainer

# Its warnings are about building RLlib algorithms, which users are not doing.
logging.getLogger("ray.rllib").setLevel(logging.ERROR)


class AlgorithmTrainer(Trainer):
    """A `Trainer` whose epoch is one call of an RLlib Algorithm's `train`.

    Args:
        config: The `AlgorithmConfig` to build. Its rollout actors get what a sweep has reserved.
        epochs: How many epochs a whole training has.

    Attributes:
        algorithm: The Algorithm.
        learner: Its Learner, which runs in this process.
        module: The RLModule that is being trained.
    """

    def __init__(self, config: Any, epochs: int) -> None:
        self.epochs, self.algorithm = epochs, build_algorithm(config)
        [learner] = self.algorithm.learner_group.foreach_learner(lambda learner: learner)
        self.learner = learner.get()
        self.module = self.learner.module[DEFAULT_MODULE_ID]

    def train_epoch(self, epoch: int) -> Mapping[str, float]:
        results = self.algorithm.train()
        if not all(weights.isfinite().all() for weights in self.module.parameters()):
            raise FloatingPointError(DIVERGED)
        return self.curves(results)

    def curves(self, results: dict[str, Any]) -> Mapping[str, float]:
        """Return the epoch's value of each curve: by default, each total over the total `episodes`.

        Args:
            results: What `Algorithm.train()` returned.
        """
        totals = dict(results[ENV_RUNNER_RESULTS])
        episodes = totals.pop("episodes")
        return {name: total / episodes for name, total in totals.items()}

    def state(self) -> Any:
        return self.algorithm.get_state()

    def load_state(self, state: Any) -> None:
        state = copy.deepcopy(state)
        # RLlib ignores weights that are older than its own, unless their number is 0.
        state[COMPONENT_LEARNER_GROUP][COMPONENT_LEARNER][WEIGHTS_SEQ_NO] = 0
        self.algorithm.set_state(state)

    def close(self) -> None:
        self.algorithm.stop()


def build_algorithm(config: Any) -> Any:
    """Build `config` on the running Ray, with no output and no files in the home directory."""
    if not ray.is_initialized():
        # RLlib would start a Ray of its own, open to the network.
        raise RuntimeError("Start Ray first, as with recsweep.runtime.local.local_ray().")
    group, runners = ray.util.get_current_placement_group(), config.num_env_runners
    if runners and not group and runners > (cores := ray.cluster_resources().get("CPU", 0)):
        raise InputError(f"env_runners: {runners} is more than Ray's {cores:g} cores.")
    bundle = group.bundle_specs[-1] if group and group.bundle_count > 1 else {"CPU": 1}
    config.num_cpus_per_env_runner = bundle.get("CPU", 0)
    config.num_gpus_per_env_runner = bundle.get("GPU", 0)
    config.debugging(log_level="ERROR", log_sys_usage=False)
    try:
        algorithm = config.build_algo(use_copy=False)
    except OSError as error:
        if "ray_results" not in str(error):
            raise
        raise InputError(f"RLlib needs a HOME that can be written to: {error}.") from error
    # RLlib always makes an empty directory in ~/ray_results. Other builds may be using the parent.
    Path(algorithm.logdir).rmdir()
    atexit.register(_remove_if_empty, Path(algorithm.logdir).parent)
    return algorithm


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()
