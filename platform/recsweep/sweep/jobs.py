"""The units of a sweep's work."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from recsweep.evaluation.protocol import Part

# Test runs count from 0, so no seed that chose a winner also scores it.
FIRST_SEED: dict[Part, int] = {"test": 0, "validation": 1_000_000}


def to_canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def to_jsonable(value: Any) -> Any:
    return to_jsonable_python(value, fallback=lambda numpy_value: numpy_value.tolist())


def hash_json(value: Any) -> str:
    return hashlib.sha256(to_canonical(to_jsonable(value)).encode()).hexdigest()[:24]


class RunKey(NamedTuple):
    """Identifies a run in a sweep. Entries with an equal key share the run."""

    digest: str
    model: str
    settings: str
    part: Part
    seed: int
    code: str = ""

    @property
    def configuration(self) -> tuple[str, str, str]:
        """What the runs of all seeds and parts of one configuration have in common."""
        return self.digest, self.model, self.settings


class ResourceRequest(NamedTuple):
    memory: int
    runners: int
    """Rollout actors besides the trial's own process, one core each."""
    gpu_speedup: float
    """The model's estimate; 0 where it can't use a GPU."""


class Job(NamedTuple):
    key: RunKey
    raw_settings: dict[str, Any]
    """The settings as the config gives them, without defaults."""
    request: ResourceRequest
    labels: dict[str, str]
    """The entry, the data set and the swept settings, formatted for display."""
    searched: bool
    medians: dict[int, float] | None
    """For a run that may be pruned, the validation score that it must reach by each epoch."""

    @property
    def name(self) -> str:
        """A safe relative path for any labels. The hash distinguishes runs with equal labels."""
        labels = (
            re.sub(r"[^\w=,.+-]+", "_", text)[:60].strip("._") for text in self.labels.values()
        )
        last = f"{self.key.part}-seed{self.key.seed}-{hash_json(self.key)[:6]}"
        return "/".join([*filter(None, labels), last])


class Outcome(NamedTuple):
    """A run as it is stored."""

    record: str | None
    """The `Run` as JSON, without its arrays; `None` where it failed."""
    arrays: bytes | None = None
    """For a test run, an .npz file of `users` and of each metric for each of them."""
    error: str = ""
    retry: bool = False
    """Whether the failure may be transient."""


@dataclass
class Configuration:
    """One model with one set of settings on one data set, as a sweep's directory keeps it."""

    digest: str
    entry: str
    model: str
    baseline: bool
    seeded: bool
    base: str | None
    settings: dict[str, Any]
    swept: dict[str, Any]
    one_run: bool
    """Whether no seed can change its scores, so that one run is reused for all."""
    number: int = 0
    parts: list[Part] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    """What Optuna proposed."""
    raced: bool = False
    stopped_after: int | None = None
    code: str = ""
    version: str = ""
    """The study's version. Like `code`, it is empty in directories of format 1."""
    prunable: bool = False

    def get_run_keys(self, part: Part, seeds: int) -> dict[int, RunKey]:
        """Map each seed to the key of the run that provides its scores."""
        first, text = FIRST_SEED[part], to_canonical(self.settings)
        key = RunKey(self.digest, self.model, text, part, first, self.code)
        # The pruning epoch depends on the study, so no other study may share the run.
        prunable = self.prunable and part == "validation"
        first_key = key._replace(code=self.version) if prunable else key
        return {
            seed: first_key if self.one_run or seed == first else key._replace(seed=seed)
            for seed in range(first, first + min(seeds, self.stopped_after or seeds))
        }
