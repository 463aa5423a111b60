"""A paper's figures beside the sweep's, and how far the two can be compared."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from recsweep.reporting import leak, text
from recsweep.reporting.findings import Findings
from recsweep.reporting.tables.table import Table
from recsweep.sweep.config.paper import Paper, Published, Row
from recsweep.words import format_count

INFEASIBLE_MARK = "*"
NOT_RUN = "not run"


def list_mismatches(findings: Findings) -> list[str]:
    """Where the data or the protocol is not the paper's."""
    if not (paper := findings.sweep.paper):
        return []
    lines, protocol = [], findings.sweep.protocol
    if not _match_data(paper, findings):
        names = " or ".join(_select_published(paper, findings))
        lines.append(
            f"{findings.data.name} is a stand-in, not the paper's {names}: compare patterns with "
            "the paper, not figures."
        )
    elif findings.data.shuffled and protocol.targets_last_item:
        lines.append(
            "This copy of the paper's data has no order in time, so the held-out item is a random "
            "one, not the last."
        )
    fewer_negatives = findings.label != protocol.describe()
    if not protocol.is_same_task(paper.protocol) or fewer_negatives:
        lines.append(
            f"The paper's protocol is {paper.protocol.describe()}, and this sweep's is "
            f"{findings.label}: the figures can't be compared."
        )
    return lines


def list_notes(findings: Findings) -> list[str]:
    if not (paper := findings.sweep.paper):
        return []
    claim = [f"{paper.source}, says: {paper.claim}"] if paper.claim else []
    return claim + paper.departures


def build_table(findings: Findings) -> Table:
    if not (paper := findings.sweep.paper):
        return Table("published", "", findings.describe(), [], [])
    caveats = " ".join(list_mismatches(findings) + paper.departures)
    caption = [f"{paper.source}, beside our mean \N{PLUS-MINUS SIGN} SD over seeds.", caveats]
    rows, records, flagged = [], [], []
    for data, published in _select_published(paper, findings).items():
        for name, row in published.rows.items():
            infeasible = paper.find_infeasible_ndcg(row)
            paper_row = {"Model": name, "Source": f"published, {data}"}
            measured: dict[str, dict[str, str]] = {}
            for metric, mean, sd in _iter_scores(paper, row):
                heading = text.format_metric(metric)
                marker = INFEASIBLE_MARK * (metric in infeasible)
                paper_row[heading] = marker + text.format_mean_sd(mean, sd)
                record: dict[str, Any] = {"paper_data": data, "paper_model": name, "metric": metric}
                record |= {"published": mean, "published_sd": sd}
                record |= {"impossible": metric in infeasible}
                for result in _list_measurements(row, metric, findings):
                    cells = measured.setdefault(result["model"], {"Model": result["model"]})
                    cells["Source"] = _format_source(result)
                    cells[heading] = text.format_mean_sd(result["mean"], result["sd"])
                    records.append(record | result | {"caveats": caveats})
            rows += [paper_row, *measured.values()]
            flagged += [
                f"{text.format_metric(metric)} of {name} must be {text.format_range(*limits)}"
                for metric, limits in infeasible.items()
            ]
    if flagged:
        caption.append(
            f"{INFEASIBLE_MARK} Impossible: no ranking gives this beside the row's other figures. "
            f"{'; '.join(flagged)}."
        )
    if leak.find_audited(findings):
        caption.append(leak.WARNING)
    return Table("published", " ".join(filter(None, caption)), findings.describe(), rows, records)


def _match_data(paper: Paper, findings: Findings) -> dict[str, Published]:
    size = (findings.data.users, findings.data.interactions)
    return {name: p for name, p in paper.data.items() if (p.users, p.interactions) == size}


def _select_published(paper: Paper, findings: Findings) -> dict[str, Published]:
    """The paper's scores for the same data, or else for private data, which any log may replace."""
    private = {name: published for name, published in paper.data.items() if not published.users}
    return _match_data(paper, findings) or private or paper.data


def _iter_scores(paper: Paper, row: Row) -> Iterator[tuple[str, float, float]]:
    return zip(paper.metrics, row.mean, row.sd or [np.nan] * len(row.mean), strict=True)


def _list_measurements(row: Row, metric: str, findings: Findings) -> list[dict[str, Any]]:
    measured = [
        {"model": label, "mean": scores.mean, "sd": scores.sd, "status": status}
        | {"seeds": len(scores.values), "failed": scores.failed}
        for c in findings.tested
        if c.entry in row.entries and row.cell.items() <= c.settings.items()
        if metric in findings.sweep.protocol.metrics
        for label, status, scores in leak.list_scorings(c, metric)
    ]
    absent = {"model": ", ".join(row.entries), "mean": np.nan, "sd": np.nan, "status": NOT_RUN}
    return measured or [absent]


def _format_source(measurement: dict[str, Any]) -> str:
    if measurement["status"] == NOT_RUN:
        return NOT_RUN
    failed = f", {measurement['failed']} failed" if measurement["failed"] else ""
    return f"measured, {format_count(measurement['seeds'], 'seed')}{failed}"
