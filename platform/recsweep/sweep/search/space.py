"""A search's space, and Optuna's proposals within it."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import TypeAdapter

from recsweep.core.seeding import derive_seed, make_rng
from recsweep.core.settings import Settings
from recsweep.sweep.config.schema import MAX_CONFIGURATIONS, Range

Params = dict[str, Any]
STARTUP_TRIALS = 3
"""TPE draws at random until it has this many scores, or those of a whole wave."""
RANDOM_ATTEMPTS = 300


class Space:
    """Optuna sees each choice as its index in the list, so that any value can be one."""

    def __init__(self, dimensions: Mapping[str, list[Any] | Range], config: type[Settings]) -> None:
        self.dimensions = dimensions
        self.distributions = {
            key: _make_distribution(values, config.model_fields[key].annotation)
            for key, values in dimensions.items()
        }

    def to_settings(self, params: Params) -> dict[str, Any]:
        return {key: _decode_param(values, params[key]) for key, values in self.dimensions.items()}

    def to_params(self, settings: Mapping[str, Any]) -> Params:
        """The inverse of `to_settings`, with `None` for a value that lies outside the space."""
        return {key: self._to_param(key, settings[key]) for key in self.dimensions}

    def _to_param(self, key: str, value: Any) -> Any:
        if isinstance(values := self.dimensions[key], list):
            return values.index(value) if value in values else None
        try:  # Optuna checks the bounds and the step
            optuna.trial.create_trial(
                params={key: value}, distributions={key: self.distributions[key]}, value=0
            )
        except ValueError:
            return None
        return value

    def propose_params(
        self, history: Sequence[tuple[Params, float]], wave: int
    ) -> Iterator[Params]:
        """Candidates for a wave of `wave`, which depend on nothing but the scores so far.

        Callers skip duplicate and infeasible points, so the rest of the space follows TPE's.
        """
        seed = derive_seed(len(history), "search")
        history = [(params, score) for params, score in history if None not in params.values()]
        sampler = optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=min(wave, STARTUP_TRIALS),
            multivariate=True,
            constant_liar=True,
        )
        study = _create_quiet_study(sampler)
        study.add_trials(
            optuna.trial.create_trial(params=params, distributions=self.distributions, value=score)
            for params, score in history
        )
        for _ in range(3 * wave):
            yield study.ask(self.distributions).params
        if points := self._enumerate_points():
            yield from (points[i] for i in make_rng(seed, "rest").permutation(len(points)))
            return
        study.sampler = optuna.samplers.RandomSampler(seed + 1)
        for _ in range(RANDOM_ATTEMPTS + wave):
            yield study.ask(self.distributions).params

    def _enumerate_points(self) -> list[Params] | None:
        axes: list[Sequence[Any]] = []
        for distribution in self.distributions.values():
            if isinstance(distribution, CategoricalDistribution):
                axes.append(distribution.choices)
            elif isinstance(distribution, IntDistribution):
                axes.append(range(distribution.low, distribution.high + 1, distribution.step))
            else:
                return None
        if math.prod(map(len, axes)) > MAX_CONFIGURATIONS:
            return None
        return [dict(zip(self.dimensions, at, strict=True)) for at in itertools.product(*axes)]


def _decode_param(values: list[Any] | Range, param: Any) -> Any:
    if isinstance(values, list):
        return values[param]
    # Optuna multiplies steps as floats, and three of 0.1 make 0.30000000000000004.
    return float(f"{param:.12g}") if values.step and isinstance(param, float) else param


def _make_distribution(values: list[Any] | Range, annotation: Any) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(range(len(values)))
    if isinstance(TypeAdapter(annotation).validate_python(values.low), int):
        step = max(1, round(values.step or 1))
        return IntDistribution(int(values.low), int(values.high), values.log, step)
    return FloatDistribution(values.low, values.high, values.log, values.step)


def _create_quiet_study(sampler: optuna.samplers.BaseSampler) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
