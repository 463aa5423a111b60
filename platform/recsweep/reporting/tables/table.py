"""A table of the report: text for the page and LaTeX, unrounded numbers for CSV."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

MARKS = {"better": "\N{UPWARDS ARROW}", "worse": "\N{DOWNWARDS ARROW}"}
TEXT_COLUMNS = {
    *("Model", "Source", "Against", "Outcome", "Settings", "Status", "Data", "Setting", "Error")
}

Cell = tuple[int, str]
"""A row index and a heading."""
Emphasis = Literal["best", "second"]
"""Bold and underlined."""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    protocol: str
    rows: list[dict[str, str]]
    records: list[dict[str, Any]]
    emphasis: dict[Cell, Emphasis] = field(default_factory=dict)
    groups: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For a header of two rows: each column's group name and its title."""

    @property
    def headings(self) -> list[str]:
        return list(dict.fromkeys(heading for row in self.rows for heading in row))

    @property
    def spans(self) -> list[tuple[str, int]]:
        """The upper row of the header: each group's name and its number of columns."""
        above = (self.groups.get(heading, ("", ""))[0] for heading in self.headings)
        return [(name, len(list(run))) for name, run in groupby(above)] if self.groups else []

    def get_title(self, heading: str) -> str:
        return self.groups.get(heading, ("", heading))[1]


def find_best_cells(
    columns: Mapping[str, Sequence[float]], ranks: Sequence[Emphasis] = ("best",)
) -> dict[Cell, Emphasis]:
    """The highest values of each column, as printed, so that equal figures look the same."""
    cells: dict[Cell, Emphasis] = {}
    for heading, values in columns.items():
        printed = {row: round(value, 4) for row, value in enumerate(values) if math.isfinite(value)}
        if len(printed) > 1:
            top = dict(zip(sorted(set(printed.values()), reverse=True), ranks, strict=False))
            cells |= {(row, heading): top[value] for row, value in printed.items() if value in top}
    return cells
