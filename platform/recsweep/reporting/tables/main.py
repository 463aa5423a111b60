"""A paper's main table: models by data sets and metrics, beside the published figures."""

import math
from typing import Any, NamedTuple

from recsweep.reporting import text
from recsweep.reporting.candidates import Candidate, aggregate
from recsweep.reporting.comparisons import compare_all
from recsweep.reporting.findings import Findings
from recsweep.reporting.tables.literature import SOURCES, find_benchmark
from recsweep.reporting.tables.table import Table, find_best_cells
from recsweep.words import format_count

SIGNIFICANT = "*"
PUBLISHED = " (published)"


class TableEntry(NamedTuple):
    model: str
    data: str
    metric: str
    mean: float
    sd: float = math.nan
    seeds: int | None = None
    failed: int | None = None
    beats_all: bool | None = None
    source: str = "measured"


def build_main_table(per_data: list[Findings]) -> Table:
    """One table for all of a sweep's data sets."""
    sweep = per_data[0].sweep
    benchmarks = {f.data.name: find_benchmark(f.data, sweep.protocol) for f in per_data}
    measured = [entry for findings in per_data for entry in _list_measured(findings)]
    published = [
        TableEntry(model + PUBLISHED, data, metric, value, source=SOURCES[model])
        for data, benchmark in benchmarks.items()
        if benchmark and measured
        for model, values in benchmark.scores.items()
        for metric, value in zip(benchmark.metrics, values, strict=True)
        if value is not None and metric in sweep.protocol.user_metrics
    ]
    groups = {
        _format_heading(data, metric): (data, text.format_metric(metric))
        for data in benchmarks
        for metric in sweep.protocol.user_metrics
    }
    # In the config's order, which is independent of the scores.
    order = [c.label for findings in per_data for c in findings.candidates if c.test]
    models = list(dict.fromkeys([*(entry.model for entry in published), *order]))
    rows = {model: {"Model": model} | dict.fromkeys(groups, text.NO_VALUE) for model in models}
    means = {heading: dict.fromkeys(models, math.nan) for heading in groups}
    oracles = {c.label for findings in per_data for c in findings.tested if c.is_oracle}
    for entry in [*published, *measured]:
        heading = _format_heading(entry.data, entry.metric)
        marker = SIGNIFICANT * bool(entry.beats_all)
        rows[entry.model][heading] = marker + text.format_score(entry.mean)
        means[heading][entry.model] = math.nan if entry.model in oracles else entry.mean

    caption = [
        f"Test means over {format_count(sweep.seeds, 'seed')}. A column's best figure is bold, and "
        f"its second is underlined. {SIGNIFICANT} marks a model that beats every other measured "
        "one by more than noise (paired t test over users and seeds, p < 0.05, Holm-corrected)."
    ]
    if failed := dict.fromkeys(f"{f.model} on {f.data}" for f in measured if f.failed):
        caption.append(f"Failed seeds count as 0 or less: {text.join_names(list(failed))}.")
    if sources := {f.model.removesuffix(PUBLISHED): f.source for f in published}:
        listed = "; ".join(f"{model}: {source}" for model, source in sources.items())
        caption += [f"Published figures have the same protocol. {listed}."]
        caption += [b.caveat for b in benchmarks.values() if b and b.caveat]
    records: list[dict[str, Any]] = [entry._asdict() for entry in [*published, *measured]]
    emphasis = find_best_cells({h: [*c.values()] for h, c in means.items()}, ("best", "second"))
    protocol = " | ".join(findings.describe() for findings in per_data)
    return Table("main", " ".join(caption), protocol, [*rows.values()], records, emphasis, groups)


def _format_heading(data: str, metric: str) -> str:
    return f"{data}: {text.format_metric(metric)}"


def _list_measured(findings: Findings) -> list[TableEntry]:
    entries = []
    for metric in findings.sweep.protocol.user_metrics if findings.tested else []:
        scores = {c: aggregate(c.test, metric) for c in findings.tested}
        leader = max(findings.eligible, key=lambda candidate: scores[candidate].mean)
        is_best = _is_clearly_best(leader, metric, findings)
        entries += [
            TableEntry(
                *(candidate.label, findings.data.name, metric, stats.mean, stats.sd),
                *(len(stats.values), stats.failed, candidate is leader and is_best),
            )
            for candidate, stats in scores.items()
        ]
    return entries


def _is_clearly_best(leader: Candidate, metric: str, findings: Findings) -> bool:
    pairs = [(leader, other) for other in findings.eligible if other is not leader]
    family = compare_all(pairs, metric, findings.sweep.protocol)
    return bool(family) and all(comparison.outcome == "better" for comparison in family)
