"""A sweep as reports and `fit --from` see it, finished or not."""

from dataclasses import dataclass, field
from typing import Any, Literal

from recsweep.core.histories import Array
from recsweep.evaluation.protocol import Part, Protocol
from recsweep.evaluation.run import Run
from recsweep.sweep.config.paper import Paper

INVALID = "invalid"
"""The status of a score with the label leak."""


def mark_invalid(name: str) -> str:
    """The marker is a prefix, so that truncating the name can't drop it."""
    return f"INVALID (label leak): {name}"


@dataclass(frozen=True)
class Trial:
    """One configuration with one seed on one part of one data set."""

    data: str
    entry: str
    """The label in tables: a model's name, or an ablation's variant."""
    model: str
    baseline: bool
    settings: dict[str, Any]
    """Every setting, defaults included."""
    swept: dict[str, Any]
    """The settings that the search or the grid chose."""
    seed: int
    phase: Literal["search", "final"]
    part: Part
    status: Literal["ok", "failed", "stopped"]
    """`stopped` marks the trials, complete themselves, of a configuration that racing dropped."""
    run: Run | None
    """`None` where it failed. Only test runs keep `per_user`."""
    error: str = ""
    users: Array | None = None
    """For a test run, the row in the whole log of each user in `per_user`."""
    seeded: bool = True
    """Whether the seed changes the model. If not, a fixed split's seeds all show its one run."""
    base: str | None = None
    """For an ablation's variant, the entry that it varies."""


@dataclass(frozen=True)
class DataRecord:
    name: str
    digest: str
    users: int
    items: int
    interactions: int
    notes: list[str]
    source: str | None = None
    """A data set's name or an absolute path; `None` for data that was given in memory."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The options that it was read with. They may hold user ids, so reports leave them out."""
    shuffled: bool = False
    """Whether rows that had no order in time were shuffled."""
    catalogue: str | None = None
    """An absolute path or `bundled`; `None` if there was none, or it was given in memory."""
    reading_items: dict[str, Any] = field(default_factory=dict)
    catalogue_size: int = 0
    """With a catalogue, the number of its items and the log's together."""
    log_digest: str = ""
    """The hash of the log alone. Directories of format 1 lack it."""
    data_hash: str = ""
    """The hash that `evaluate` prints too. `digest` also covers what only the protocol reads."""

    def __post_init__(self) -> None:
        if not self.data_hash:  # a released version's record
            log_only = "" if self.catalogue_size else self.log_digest
            object.__setattr__(self, "data_hash", log_only or self.digest)


@dataclass(frozen=True)
class Sweep:
    name: str
    config: dict[str, Any]
    protocol: Protocol
    objective: str
    seeds: int
    data: list[DataRecord]
    versions: dict[str, str]
    trials: list[Trial]
    """Final test trials hold only each search's current winner, and every cell of a grid."""
    finished: bool
    test_scorings: int
    """How many times winners were chosen and scored on test data in this directory."""
    notes: list[str] = field(default_factory=list)
    """What was left out because it does not fit the data or the machine."""
    paper: Paper | None = None
