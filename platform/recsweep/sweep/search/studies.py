"""One entry on one data set: its configurations, and the order in which they run."""

import itertools
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from recsweep.algos.registry import get_model_class
from recsweep.core.errors import InputError
from recsweep.core.histories import Histories
from recsweep.core.settings import parse_settings
from recsweep.evaluation.protocol import Part
from recsweep.statistics.seeds import get_failure_score
from recsweep.sweep.config.schema import Entry, SweepConfig
from recsweep.sweep.execution.resources import Limits
from recsweep.sweep.jobs import (
    FIRST_SEED,
    Configuration,
    Job,
    ResourceRequest,
    RunKey,
    hash_json,
    to_canonical,
)
from recsweep.sweep.search.racing import RACE_SEEDS, find_dominated

if TYPE_CHECKING:
    from recsweep.sweep.search.space import Params, Space


class Score(NamedTuple):
    objective: float | None = None
    """`None` where the run failed."""
    by_epoch: Sequence[float] = ()
    pruned: bool = False


Scores = Mapping[RunKey, Score]
Save = Callable[[Sequence[Configuration]], None]


class InfeasibleError(InputError):
    """Settings that are valid, but can't run on this data or this machine."""


@dataclass(eq=False)
class Study:
    name: str
    entry: Entry
    base: str | None
    code: str
    config: SweepConfig
    digest: str
    data: str
    training: Callable[[Part], Histories]
    limits: Limits
    configurations: list[Configuration] = field(default_factory=list)
    skip_reasons: dict[str, str] = field(default_factory=dict)
    """The reason why each infeasible searched configuration was skipped."""
    _requests: dict[str, ResourceRequest] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.model = get_model_class(self.entry.model)
        self.one_run = not (self.model.seeded or self.config.protocol.varies_with_seed)
        self.budget = self.entry.trials or self.config.trials
        search_options = self.config.model_dump(include={"wave", "racing", "prune_after"})
        definition = self.entry.model_dump(exclude={"trials", "variants"})
        # Saved configurations are valid for one version. Runs depend only on the code.
        self.version = hash_json(
            [self.name, self.base, self.code, definition, self.entry.search and search_options]
        )

    def make_configuration(self, swept: dict[str, Any]) -> Configuration:
        parsed = parse_settings(self.model.Config, self.entry.settings | swept, self.name)
        settings = parsed.model_dump(mode="json")
        return Configuration(
            digest=self.digest,
            entry=self.name,
            model=self.entry.model,
            baseline=self.model.baseline,
            seeded=self.model.seeded,
            base=self.base,
            settings=settings,
            swept={key: settings[key] for key in swept},
            one_run=self.one_run,
            code=self.code,
            version=self.version,
            prunable=bool(self.entry.search and self.config.prune_after),
        )

    def check(self, configuration: Configuration) -> None:
        model = self.model(self.model.Config(**self.entry.settings | configuration.swept))
        trains = [self.training(part) for part in configuration.parts]
        try:
            for train in trains:
                model.check(train)
            self.limits.check(self.estimate_resources(configuration))
        except InputError as error:
            raise InfeasibleError(str(error)) from error

    def estimate_resources(self, configuration: Configuration) -> ResourceRequest:
        key = to_canonical(configuration.swept)
        if key not in self._requests:
            model = self.model(self.model.Config(**self.entry.settings | configuration.swept))
            runners = getattr(model.config, "env_runners", 0) if model.needs_ray else 0
            train = self.training("test")
            speedup = model.gpu_speedup(train) if model.uses_torch and self.limits.gpus else 0
            self._requests[key] = ResourceRequest(int(model.memory(train)), runners, speedup)
        return self._requests[key]

    def estimate_run_count(self) -> int:
        """Return the current estimate of the study's total number of runs."""
        seeds = 1 if self.one_run else self.config.seeds
        if not self.entry.search:
            return seeds * sum(len(c.parts) for c in self.configurations)
        skipped = sum(seeds - (c.stopped_after or seeds) for c in self.configurations)
        return seeds * (self.budget + 1) - skipped

    def iter_batches(self, scores: Scores, save: Save) -> Iterator[list[Job]]:
        """Batches of jobs. Each is in `scores` before the next is asked for.

        Every choice is saved before it is acted on, and a resumed sweep keeps it.
        """
        if self.entry.search:
            yield from self._search(scores, save)
        else:
            save(self.configurations)
            yield [
                job for c in self.configurations for p in c.parts for job in self._make_jobs([c], p)
            ]

    @cached_property
    def space(self) -> "Space":
        from recsweep.sweep.search.space import Space

        return Space(self.entry.search, self.model.Config)

    def get_wave_size(self, first: int) -> int:
        return min(self.budget - first, self.config.wave)

    def fill_wave(self, history: Sequence[tuple["Params", float]]) -> None:
        """Add configurations until the wave after `history` is full, or the space is exhausted."""
        missing = len(history) + self.get_wave_size(len(history)) - len(self.configurations)
        for configuration in itertools.islice(self._iter_candidates(history), max(0, missing)):
            configuration.number = len(self.configurations)
            self.configurations.append(configuration)

    def _iter_candidates(
        self, history: Sequence[tuple["Params", float]]
    ) -> Iterator[Configuration]:
        seen = {to_canonical(c.settings) for c in self.configurations}
        proposals = self.space.propose_params(history, self.config.wave)
        for params in itertools.chain([] if seen else [None], proposals):
            swept = self.space.to_settings(params) if params else {}  # first, the model's defaults
            try:
                configuration = self.make_configuration(swept)
                configuration.swept = {
                    key: configuration.settings[key] for key in self.entry.search
                }
                if to_canonical(configuration.settings) in seen:
                    continue
                seen.add(to_canonical(configuration.settings))
                configuration.params = params or self.space.to_params(configuration.settings)
                configuration.parts = ["validation"]
                self.check(configuration)
            except InputError as error:
                self.skip_reasons[repr(swept)] = str(error) if swept else f"{error} (the defaults)"
            else:
                yield configuration

    def _search(self, scores: Scores, save: Save) -> Iterator[list[Job]]:
        history: list[tuple[Params, float]] = []
        while True:
            self.fill_wave(history)
            wave = self.configurations[len(history) : len(history) + self.config.wave]
            if not wave:
                break
            save(wave)
            earlier = self.configurations[: len(history)]
            if self.config.prune_after:
                yield self._make_jobs(wave, "validation", 1, self._compute_medians(earlier, scores))
                for c in wave:
                    if self._get_first_score(c, scores).pruned:
                        c.stopped_after = 1
                save(wave)
            if self.config.racing and not self.one_run and self.config.seeds > RACE_SEEDS:
                yield self._make_jobs(wave, "validation", RACE_SEEDS)
                self._apply_racing([c for c in earlier + wave if c.stopped_after != 1], scores)
                save(wave)
            yield self._make_jobs(wave, "validation")
            means = map(statistics.fmean, self._get_objectives(earlier + wave, scores))
            history = [(c.params, mean) for c, mean in zip(earlier + wave, means, strict=True)]
        self.budget = len(self.configurations)
        completed = [c for c in self.configurations if not c.stopped_after]
        winner = max(completed, key=lambda c: history[c.number][1])
        for c in self.configurations:
            c.parts = ["validation", "test"] if c is winner else ["validation"]
        save(self.configurations)
        yield self._make_jobs([winner], "test")

    def _compute_medians(self, earlier: list[Configuration], scores: Scores) -> dict[int, float]:
        """By epoch, the median best score so far. Only earlier waves count, so timing does not."""
        curves = [curve for c in earlier if (curve := self._get_first_score(c, scores).by_epoch)]
        best = [list(itertools.accumulate(curve, max)) for curve in curves]
        epochs = range(self.config.prune_after or 1, max(map(len, best), default=0) + 1)
        return {n: statistics.median(row[min(n, len(row)) - 1] for row in best) for n in epochs}

    def _get_first_score(self, c: Configuration, scores: Scores) -> Score:
        return scores[c.get_run_keys("validation", 1)[FIRST_SEED["validation"]]]

    def _apply_racing(self, candidates: list[Configuration], scores: Scores) -> None:
        table = np.array(self._get_objectives(candidates, scores, RACE_SEEDS))
        for c, dominated in zip(candidates, find_dominated(table), strict=True):
            if not c.raced:
                c.raced, c.stopped_after = True, RACE_SEEDS if dominated else None

    def _get_objectives(
        self, configurations: list[Configuration], scores: Scores, seeds: int = 0
    ) -> list[list[float]]:
        """Return validation scores by configuration and seed. A failed run ranks last."""
        keys = [
            c.get_run_keys("validation", seeds or self.config.seeds).values()
            for c in configurations
        ]
        rows = [[scores[key].objective for key in row] for row in keys]
        failure_score = get_failure_score(itertools.chain(*rows))
        if failure_score < 0:  # so that a configuration that only fails can't tie with the worst
            failure_score *= 1 + 1e-6
        return [[failure_score if value is None else value for value in row] for row in rows]

    def _make_jobs(
        self, configurations: list[Configuration], part: Part, seeds: int = 0, medians: Any = None
    ) -> list[Job]:
        # Adjacent jobs differ in seed, so that concurrent trials don't block on a shared stage.
        jobs, searched = [], bool(self.entry.search) and part == "validation"
        for c in configurations:
            swept = ",".join(
                f"{k}={f'{v:.4g}' if type(v) is float else v}" for k, v in c.swept.items()
            )
            labels = {"entry": self.name, "data": self.data, "swept": swept}
            rest = (
                self.entry.settings | c.swept,
                self.estimate_resources(c),
                labels,
                searched,
                medians,
            )
            keys = dict.fromkeys(c.get_run_keys(part, seeds or self.config.seeds).values())
            jobs += [Job(key, *rest) for key in keys]
        return jobs
