"""A sweep's trials, grouped by configuration."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from recsweep.evaluation.protocol import Protocol
from recsweep.evaluation.run import Run
from recsweep.reporting.text import format_settings
from recsweep.statistics.seeds import SeedSummary, summarise_seeds
from recsweep.sweep.storage.record import Sweep, Trial


@dataclass(eq=False)
class Candidate:
    """One configuration on one data set, with its trials in order of seed."""

    data: str
    entry: str
    model: str
    baseline: bool
    seeded: bool
    base: str | None
    settings: dict[str, Any]
    swept: dict[str, Any]
    label: str
    trials: list[Trial] = field(default_factory=list)

    @property
    def test(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.part == "test"]

    @property
    def validation(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.part == "validation"]

    @property
    def final(self) -> bool:
        """Whether it is a result, and not only a step of a search."""
        return any(trial.phase == "final" for trial in self.trials)

    @property
    def stopped(self) -> bool:
        return any(trial.status == "stopped" for trial in self.trials)

    @property
    def is_oracle(self) -> bool:
        """Whether it is a control with access to the quit rule. It can't win or be the baseline."""
        return any(run.diagnostics.get("told") for run in get_runs(self.trials))

    def is_constant(self, protocol: Protocol) -> bool:
        """Whether every seed gives the same scores."""
        return not (self.seeded or protocol.varies_with_seed)


def group_trials(sweep: Sweep, data: str) -> list[Candidate]:
    """Every configuration that has been tried on one data set, in the sweep's order."""
    groups: dict[tuple[str, str], Candidate] = {}
    for trial in sweep.trials:
        if trial.data != data:
            continue
        key = (trial.entry, json.dumps(trial.swept, sort_keys=True))
        if key not in groups:
            groups[key] = Candidate(
                data=data,
                entry=trial.entry,
                model=trial.model,
                baseline=trial.baseline,
                seeded=trial.seeded,
                base=trial.base,
                settings=trial.settings,
                swept=trial.swept,
                label=trial.entry,
            )
        groups[key].trials.append(trial)

    finalists = Counter(c.entry for c in groups.values() if c.final)
    for candidate in groups.values():
        candidate.trials.sort(key=lambda trial: trial.seed)
        if candidate.swept and (finalists[candidate.entry] > 1 or not candidate.final):
            candidate.label = f"{candidate.entry} ({format_settings(candidate.swept)})"
        if candidate.is_oracle:
            candidate.label += " [told the quit rule]"
    return list(groups.values())


def get_runs(trials: list[Trial]) -> list[Run]:
    return [trial.run for trial in trials if trial.run]


def aggregate(trials: list[Trial], metric: str) -> SeedSummary:
    return summarise_seeds([trial.run.metrics[metric] if trial.run else None for trial in trials])
