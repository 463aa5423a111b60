"""Every shipped policy, with settings that train quickly."""

from recsweep import FitContext
from recsweep.algos.registry import build_model
from recsweep.core.policy import ensure_policy
from recsweep.evaluation.online.episodes import run_episodes
from recsweep.training.fit import fit_model, prepare_runtime

_STOCK = {
    "epochs": 1,
    "patience": None,
    "candidates": 6,
    "num_envs_per_env_runner": 4,
    "fcnet_hiddens": [8],
}
_STEPS = {"min_sample_timesteps_per_iteration": 40}
_REPLAY = {"training_intensity": 2, "num_steps_sampled_before_learning_starts": 20}
QUICK = {
    "bandit": {},
    "random": {},
    "diverse": {},
    "told": {},
    "gridworld-online": {"grid_size": 3, "candidates": 100, "epochs": 2},
    "ppo": _STOCK | {"train_batch_size_per_learner": 64, "minibatch_size": 32, "num_epochs": 2},
    "dqn": _STOCK | {"train_batch_size_per_learner": 16, "rllib": _STEPS | _REPLAY},
    "sac": _STOCK | _STEPS | {"train_batch_size_per_learner": 16, "rllib": _REPLAY},
    "appo": _STOCK | _STEPS | {"train_batch_size_per_learner": 50},
    "impala": _STOCK | _STEPS | {"train_batch_size_per_learner": 50},
    "hierarchical": {"epochs": 2, "updates_per_epoch": 2, "episodes": 32, "minibatches": 2},
}
NONDETERMINISTIC = {"appo", "impala"}
"""They learn in a thread beside their rollouts."""


def fit_policy(fold, name, seed=0, device="cpu", monitor=None, **settings):
    model = build_model(name, QUICK.get(name, {}) | settings)
    context = FitContext(seed, device, split="interactive", environment=fold.environment)
    with prepare_runtime(model, 1):
        return fit_model(model, fold.train, context, None, monitor).model


def play_policy(fold, model, seed=0):
    return run_episodes(ensure_policy(model, fold.train), fold.held_out, seed)
