"""The file of results: one row for each step that was timed."""

import csv

from comparisons import add_ratios

LABELS = ("part", "subject", "input", "step")
COLUMNS = (
    *LABELS,
    "version",
    "clock",
    "seconds",
    "peak_mb",
    "sample",
    "score",
    "growth",
    "needed_growth",
    "peer",
    "times_faster",
    "peer_seconds",
    "peer_peak_mb",
    "peer_sample",
    "peer_score",
    "note",
)


def collect_rows(jobs, out):
    """Return the rows of the jobs that have run, with every value as text."""
    rows = []
    for job in jobs:
        outcome = job.load_outcome(out) or {"rows": []}
        for row in outcome["rows"]:
            metadata = {"version": outcome["version"], "clock": outcome.get("clock", "wall")}
            rows.append(row | metadata | {"seconds": row.get(metadata["clock"])})
    return [format_row(row) for row in add_ratios(rows)]


def format_row(row):
    return {key: _format_cell(row.get(key)) for key in COLUMNS}


def merge_rows(old, new):
    """Return the `new` rows, and those of `old` that were not measured again, in a fixed order."""
    rows = {tuple(row[key] for key in LABELS): row for row in (*old, *new)}
    return [rows[labels] for labels in sorted(rows, key=lambda labels: labels[:3])]


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write(rows, path):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _format_cell(value):
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)
