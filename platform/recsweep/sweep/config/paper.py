"""The config schema for the published result that a sweep reproduces."""

import math
from typing import Any, Self

from pydantic import Field, model_validator

from recsweep.core.settings import Settings
from recsweep.evaluation.registry import ProtocolField, make_protocol

ROUNDING_TOLERANCE = 0.0002
"""The maximum total error from rounding four figures to four decimals."""


class Row(Settings):
    """One method's published figures, in the order of the paper's `metrics`."""

    entry: str | list[str]
    """The entries or variants that reproduce it."""
    cell: dict[str, Any] = Field(default_factory=dict)
    """The settings that pick one cell of its grid."""
    mean: list[float]
    sd: list[float] = Field(default_factory=list)

    @property
    def entries(self) -> list[str]:
        return [self.entry] if isinstance(self.entry, str) else self.entry


class Published(Settings):
    """The figures for one of the paper's data sets."""

    users: int | None = None
    interactions: int | None = None
    """Before any filter. A log of this size is assumed to be the paper's; private data has none."""
    rows: dict[str, Row] = Field(default_factory=dict)
    """Keyed by the method's name in the paper."""


class Paper(Settings):
    source: str
    """Which paper, and which of its tables or figures."""
    claim: str = ""
    protocol: ProtocolField = make_protocol()
    """The paper's protocol, which the sweep's is checked against."""
    departures: list[str] = Field(default_factory=list)
    """How the sweep differs from the paper, on any data."""
    metrics: list[str] = Field(default_factory=list)
    data: dict[str, Published] = Field(min_length=1)
    """Keyed by data set name."""

    @model_validator(mode="after")
    def _validate_rows(self) -> Self:
        if unknown := [name for name in self.metrics if name not in self.protocol.metrics]:
            raise ValueError(f"{unknown[0]!r} is not a metric of the paper's protocol")
        for name, row in self.list_rows():
            if len(row.mean) != len(self.metrics) or len(row.sd) not in (0, len(row.mean)):
                raise ValueError(f"{name} needs one figure for each of the paper's metrics")
        return self

    def list_rows(self) -> list[tuple[str, Row]]:
        return [row for published in self.data.values() for row in published.rows.items()]

    def find_infeasible_ndcg(self, row: Row) -> dict[str, tuple[float, float]]:
        """Return the feasible range of each NDCG figure that contradicts `row`'s other figures.

        With one target, a hit at rank r adds 1 to HR and 1 / log2(r + 1) to NDCG.
        """
        if not self.protocol.targets_last_item:
            return {}
        figures, infeasible = dict(zip(self.metrics, row.mean, strict=True)), {}
        previous_k, hits, low, high = 0, 0.0, 0.0, 0.0
        for k in sorted(int(name.removeprefix("hr@")) for name in figures if name[:3] == "hr@"):
            gained = figures[f"hr@{k}"] - hits
            low += gained / math.log2(k + 1)
            high += gained / math.log2(previous_k + 2)
            previous_k, hits = k, figures[f"hr@{k}"]
            if (ndcg := figures.get(f"ndcg@{k}")) is None:
                continue
            if low - ROUNDING_TOLERANCE <= ndcg <= high + ROUNDING_TOLERANCE:
                low = high = ndcg
            else:
                infeasible[f"ndcg@{k}"] = (low, high)
        return infeasible
