"""`make_env`: the agents' environments, built from a user's data for any Gymnasium agent."""

from collections.abc import Collection
from typing import Any

import gymnasium as gym

from recsweep.core.context import FitContext
from recsweep.core.errors import InputError
from recsweep.core.settings import import_object, parse_settings, suggest_name
from recsweep.data.interactions import Interactions
from recsweep.data.load import Source, load_data
from recsweep.data.options import Reading
from recsweep.runtime.threads import limit_threads
from recsweep.training.global_seeds import preserve_rng_state, seed_globals

ENVIRONMENTS = {
    "history-revision": "recsweep.environments:make_history_revision_env",
    "gridworld": "recsweep.environments:make_gridworld_env",
    "interactive": "recsweep.environments:make_interactive_env",
}
"""Each function takes the data, the settings and a `FitContext`."""


def make_env(
    name: str, data: Source, *, seed: int = 0, reading: Reading = None, **settings: Any
) -> gym.Env[Any, Any]:
    """Build a Gymnasium environment from all of a log. It needs no Ray.

    Args:
        name: `history-revision`, `gridworld` or `interactive`.
        data: A path, a data set's name, a DataFrame, or the result of `load_data`.
        seed: Fixes what is fitted for the environment. `reset(seed=...)` fixes its episodes.
        reading: Options for reading the data, as in `load_data`.
        **settings: The environment's settings, such as `grid_size` or `turns`.

    Returns:
        The environment, which plays one episode at a time.

    Raises:
        InputError: The name or a setting is unknown, or the data is too small for the settings.
    """
    if name not in ENVIRONMENTS:
        raise InputError(
            f"Unknown environment {name!r}.{suggest_name(name, ENVIRONMENTS)} "
            f"The environments are {', '.join(ENVIRONMENTS)}."
        )
    build, log = import_object(ENVIRONMENTS[name]), load_data(data, reading)
    with limit_threads(1), preserve_rng_state():
        seed_globals(seed, "fit")
        env: gym.Env[Any, Any] = build(log, settings, FitContext(seed))
    return env


def make_history_revision_env(
    data: Interactions, settings: dict[str, Any], context: FitContext
) -> Any:
    from recsweep.algos.chrl.config import NAIS_SETTINGS, HrlConfig
    from recsweep.algos.chrl.environment import FittedBase, make_episode_plan
    from recsweep.algos.chrl.model import Hrl
    from recsweep.envs.history_revision.gym_view import HistoryRevisionEnv

    keys = {"base", "base_settings", "categories", "categories_in_rewards", "state", "reward"}
    _check_settings(NAIS_SETTINGS | keys | {"prefixes", "cross_fit"}, settings, "history-revision")
    state = "candidate" if settings.get("base", "nais") == "nais" else "recency"
    settings = {"state": state, "joint_epochs": 0} | settings
    config = parse_settings(HrlConfig, settings, "history-revision")
    log = data.histories
    Hrl(config).check(log)
    episodes = make_episode_plan(config, log, context)
    base = FittedBase.fit(config, episodes.subset, context)
    return HistoryRevisionEnv(base.make_env(episodes.training))


def make_gridworld_env(data: Interactions, settings: dict[str, Any], context: FitContext) -> Any:
    from recsweep.algos.gridworld.model import Gridworld
    from recsweep.algos.gridworld.pool import MINING_SETTINGS

    keys = {"selection", "grid_size", "placement", "moves", "reward", "episode_length"}
    keys |= {"simulated_users", "likeness", "size_prior", "neighbours"}
    _check_settings(
        MINING_SETTINGS | keys | {"embedding_size", "overlap_weight"}, settings, "gridworld"
    )
    model = Gridworld(parse_settings(Gridworld.Config, settings, "gridworld"))
    model.check(data.histories)
    return model.make_env(data.histories, context)


def make_interactive_env(data: Interactions, settings: dict[str, Any], context: FitContext) -> Any:
    from recsweep.algos.online.stock.candidates import CandidateEncoder, CandidateSettings
    from recsweep.envs.interactive.gym_view import CatalogueEncoder, InteractiveGymEnv
    from recsweep.evaluation.online.fold import make_full_environment
    from recsweep.evaluation.online.protocol import OnlineProtocol

    whole_catalogue = settings.get("candidates", 0) is None
    encoder_keys = {"candidates"} if whole_catalogue else CandidateSettings.model_fields.keys()
    keys = OnlineProtocol.model_fields.keys() - {"split", "refit", "metrics"}
    _check_settings(keys | encoder_keys, settings, "interactive")
    rules = {key: value for key, value in settings.items() if key not in encoder_keys}
    _, env = make_full_environment(data, parse_settings(OnlineProtocol, rules, "interactive"))
    if whole_catalogue:
        return InteractiveGymEnv(env, CatalogueEncoder(env))
    encoder_settings = {key: value for key, value in settings.items() if key in encoder_keys}
    config = parse_settings(CandidateSettings, encoder_settings, "interactive")
    return InteractiveGymEnv(env, CandidateEncoder.fit(env, config, context.seed))


def _check_settings(known: Collection[str], settings: dict[str, Any], name: str) -> None:
    """Raise `InputError` for `settings` outside `known`, such as those that train an agent."""
    if unknown := sorted(set(settings) - set(known)):
        raise InputError(
            f"{name}: {unknown[0]!r} is not a setting of this environment."
            f"{suggest_name(unknown[0], known) or ' They are ' + ', '.join(sorted(known)) + '.'}"
        )
