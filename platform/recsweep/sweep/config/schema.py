"""The schema of a sweep's YAML config."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from recsweep.core.errors import InputError
from recsweep.core.settings import Settings, import_object, parse_settings
from recsweep.data.options import ReadOptions
from recsweep.evaluation.registry import ProtocolField, make_protocol, parse_protocol
from recsweep.sweep.config.paper import Paper

MAX_SEEDS = 10_000
MAX_CONFIGURATIONS = 10_000


class Range(Settings):
    low: float
    high: float
    log: bool = False
    step: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("a log range needs low above 0, and no step")
        return self


class Entry(Settings):
    model: str
    """A model's name, or package.module:name. Unset, it is the entry's own name."""
    settings: dict[str, Any] = Field(default_factory=dict)
    search: dict[str, list[Any] | Range] = Field(default_factory=dict)
    """Choices or a range for each setting that Optuna picks."""
    trials: int | None = Field(None, ge=1, le=MAX_CONFIGURATIONS)
    """How many configurations this search tries. Unset, the sweep's `trials`."""
    grid: dict[str, list[Any]] = Field(default_factory=dict)
    """Every combination of these values is run."""
    variants: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Further entries, each this one with a few settings changed."""

    @model_validator(mode="after")
    def _validate_sections(self) -> Self:
        if self.search and self.grid:
            raise ValueError("give a search or a grid, not both")
        if self.trials and not self.search:
            raise ValueError("trials is the budget of a search, and there is no search")
        for key, values in (self.search | self.grid).items():
            if key in self.settings:
                raise ValueError(f"{key} is both swept and fixed under settings")
            if values == []:
                raise ValueError(f"{key} has no values to sweep")
        if (cells := math.prod(map(len, self.grid.values()))) > MAX_CONFIGURATIONS:
            raise ValueError(f"the grid has {cells:,} cells; the limit is {MAX_CONFIGURATIONS:,}")
        return self

    def expand_grid(self) -> list[dict[str, Any]]:
        combinations = itertools.product(*self.grid.values())
        return [dict(zip(self.grid, values, strict=True)) for values in combinations]

    def make_variant(self, name: str) -> "Entry":
        fixed = self.variants[name]
        return self.model_copy(
            update={
                "settings": self.settings | fixed,
                "search": {key: self.search[key] for key in self.search if key not in fixed},
                "grid": {key: self.grid[key] for key in self.grid if key not in fixed},
                "variants": {},
            }
        )


class SweepConfig(Settings):
    models: dict[str, Entry] = Field(min_length=1)
    data: list[Any] = Field(["demo"], min_length=1)
    """Paths or names; from Python, DataFrames too."""
    read: ReadOptions = ReadOptions()
    items: list[Any] = Field(default_factory=list)
    """A catalogue for all the data sets, or one for each: a path, `bundled` or `none`."""
    read_items: dict[str, Any] = Field(default_factory=dict)
    protocol: ProtocolField = make_protocol()
    objective: str = ""
    """The metric used for model selection. Unset, the protocol's first."""
    seeds: int = Field(10, ge=1, le=MAX_SEEDS)
    trials: int = Field(8, ge=1, le=MAX_CONFIGURATIONS)
    """How many configurations each search tries."""
    wave: int = Field(4, ge=1, le=MAX_CONFIGURATIONS)
    """How many configurations Optuna proposes before it sees their scores."""
    racing: bool = False
    """Stop a searched configuration that is clearly behind after three seeds."""
    prune_after: int | None = Field(None, ge=1)
    """From this epoch on, stop a searched configuration whose first seed is below the median."""
    time_limit: float | None = Field(None, gt=0, le=1e9)
    """Seconds after which a trial is killed and counted as failed."""
    callbacks: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    """The arguments of each Tune callback, by its `package.module:name`."""
    validation: bool = False
    """Score grid cells and variants on validation data too, so that one can be named winner."""
    paper: Paper | None = None
    """The published result that this reproduces. Its entries are then the cells of one table."""

    def get_budgets(self) -> dict[str, int]:
        return {name: e.trials or self.trials for name, e in self.models.items() if e.search}

    def make_callbacks(self) -> list[Any]:
        callbacks = []
        for name, arguments in self.callbacks.items():
            from ray.tune import Callback

            if not (isinstance(cls := import_object(name), type) and issubclass(cls, Callback)):
                raise InputError(f"callbacks: {name} is not a subclass of ray.tune.Callback.")
            try:
                callbacks.append(cls(**arguments or {}))
            except (TypeError, ValueError, ImportError) as error:
                raise InputError(f"callbacks: can't make {name}: {error}") from error
        return callbacks


def parse_config(values: Mapping[str, Any], location: str) -> SweepConfig:
    """Each section is parsed by itself, so that a message names it and suggests its own keys."""
    parsed = {key: value for key, value in values.items() if value is not None}
    if isinstance(parsed.get("protocol"), Mapping):
        parsed["protocol"] = parse_protocol(parsed["protocol"], f"{location}: protocol")
    for key, section in (("read", ReadOptions), ("paper", Paper)):
        if isinstance(parsed.get(key), Mapping):
            parsed[key] = parse_settings(section, parsed[key], f"{location}: {key}")
    for key in ("data", "items"):
        if key in parsed and not isinstance(parsed[key], list | tuple):
            parsed[key] = [parsed[key]]
    if isinstance(names := parsed.get("callbacks"), list | str):
        parsed["callbacks"] = dict.fromkeys([names] if isinstance(names, str) else map(str, names))
    if "models" in parsed:
        parsed["models"] = {
            name: _parse_entry(name, entry, f"{location}: models.{name}")
            for name, entry in parsed["models"].items()
        }
    config = parse_settings(SweepConfig, parsed, location)
    _check_unique_names(config, location)
    try:
        objective = config.protocol.parse_metric(
            config.objective or config.protocol.user_metrics[0]
        )
        if not config.protocol.is_per_user(objective):
            raise ValueError(f"{objective} describes all lists together, so it can't choose")
    except ValueError as error:
        raise InputError(f"{location}: objective: {error}.") from error
    keys = config.protocol.model_dump(exclude_unset=True)
    keys["metrics"] = [*config.protocol.metrics, objective]
    protocol = parse_protocol(keys, f"{location}: objective")
    return config.model_copy(update={"objective": objective, "protocol": protocol})


def _parse_entry(name: str, entry: Mapping[str, Any], location: str) -> Entry:
    parsed = {"model": name} | {key: value for key, value in entry.items() if value is not None}
    if isinstance(search := parsed.get("search"), Mapping):
        parsed["search"] = {
            key: _parse_dimension(space, f"{location}.search.{key}")
            for key, space in search.items()
        }
    return parse_settings(Entry, parsed, location)


def _parse_dimension(space: Any, location: str) -> list[Any] | Range:
    if isinstance(space, Mapping):
        return parse_settings(Range, space, location)
    if isinstance(space, list):
        return space
    raise InputError(f"{location}: give a list of choices, or low and high (got {space!r}).")


def _check_unique_names(config: SweepConfig, location: str) -> None:
    seen = set(config.models)
    for name, entry in config.models.items():
        for variant in entry.variants:
            if variant in seen:
                raise InputError(
                    f"{location}: models.{name}.variants: the name {variant!r} is taken by another "
                    "entry or variant, and tables could not tell them apart."
                )
            seen.add(variant)
