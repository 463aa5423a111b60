"""How much each swept setting matters."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recsweep.core.histories import Array

TREES = 16
MAX_CONFIGURATIONS = 200


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def compute_importance(
    configs: Sequence[Mapping[str, Any]], scores: Sequence[float]
) -> dict[str, float]:
    """Each setting's share of the variance in score that settings explain singly, largest first.

    Exact for a full grid, and otherwise estimated by Optuna's fANOVA. Empty where there is nothing
    to apportion: under two varied settings, under two configurations for each, or equal scores.
    """
    names = dict.fromkeys(name for settings in configs for name in settings)
    columns = {name: [settings.get(name) for settings in configs] for name in names}
    levels = {name: ranks for name in names if (ranks := _rank_values(columns[name])).any()}
    values = np.array(scores)
    if len(levels) < 2 or len(values) < 2 * len(levels) or np.ptp(values) == 0:
        return {}
    if len(values) == math.prod(int(ranks.max()) + 1 for ranks in levels.values()):
        effects = {
            name: float(np.var(np.bincount(ranks, values) / np.bincount(ranks)))
            for name, ranks in levels.items()
        }
    else:
        ordered = {name for name in levels if all(map(is_number, columns[name]))}
        effects = _run_fanova(levels, ordered, values)
    total = sum(effects.values())
    order = sorted(effects, key=lambda name: -effects[name])
    return {name: effects[name] / total for name in order if total > 0}


def _rank_values(values: list[Any]) -> Array:
    """Ranks in place of values, so that a setting's scale, linear or logarithmic, has no effect."""
    keys = values if all(map(is_number, values)) else [json.dumps(value) for value in values]
    return np.unique_inverse(keys).inverse_indices


def _run_fanova(levels: dict[str, Array], ordered: set[str], values: Array) -> dict[str, float]:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    # The forest's cost grows faster than its input, and a random sample gives similar shares.
    sample = np.random.default_rng(0).permutation(len(values))[:MAX_CONFIGURATIONS]
    if np.ptp(values[sample]) == 0:
        return {}
    spaces: dict[str, BaseDistribution] = {
        name: FloatDistribution(-0.5, ranks.max() + 0.5)
        if name in ordered
        else CategoricalDistribution(range(ranks.max() + 1))
        for name, ranks in levels.items()
    }
    # `create_study` would log a line about a study that the user never made.
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study()
    optuna.logging.set_verbosity(verbosity)
    # Standardised, since the trees treat very small variances as zero.
    for row, value in zip(sample, values[sample] / values[sample].std(), strict=True):
        params = {name: int(ranks[row]) for name, ranks in levels.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=spaces, value=value))
    evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=TREES, seed=0)
    shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: float(share) for name, share in shares.items()}
