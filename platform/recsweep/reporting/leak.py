"""An audit's scores with the label leak. They are never ranked or tested for significance."""

from typing import Any

from recsweep.reporting import text
from recsweep.reporting.candidates import Candidate, aggregate, get_runs
from recsweep.reporting.findings import Findings
from recsweep.reporting.tables.table import Table
from recsweep.statistics.seeds import SeedSummary, summarise_seeds
from recsweep.sweep.storage.record import INVALID, mark_invalid

WARNING = (
    "Rows marked INVALID were scored with the true label in the agent's state, which tells it "
    "which candidate is the target. No real recommender knows that, so these rows take no part "
    "in any comparison."
)


def find_audited(findings: Findings) -> list[Candidate]:
    return [c for c in findings.tested if any(run.leaked for run in get_runs(c.test))]


def list_scorings(candidate: Candidate, metric: str) -> list[tuple[str, str, SeedSummary]]:
    """The label, status and scores of each way in which a configuration's weights were scored."""
    result = [(candidate.label, "ok", aggregate(candidate.test, metric))]
    if any(run.leaked for run in get_runs(candidate.test)):
        leaked = [trial.run.leaked[metric] if trial.run else None for trial in candidate.test]
        result.append((mark_invalid(candidate.label), INVALID, summarise_seeds(leaked)))
    return result


def build_table(findings: Findings) -> Table:
    rows = [
        {
            "Model": label,
            "Mean": text.format_score(scores.mean),
            "SD": text.format_score(scores.sd),
            "Worst seed": text.format_score(scores.worst),
            "Best seed": text.format_score(max(scores.values)),
            "Collapsed": f"{scores.collapsed}/{len(scores.values)}",
        }
        for candidate in find_audited(findings)
        for label, _, scores in list_scorings(candidate, findings.sweep.objective)
    ]
    records: list[dict[str, Any]] = [
        {"model": label, "metric": metric, "seed": trial.seed, "value": value}
        | {"status": trial.status if status == "ok" else status}
        for candidate in find_audited(findings)
        for metric in findings.sweep.protocol.metrics
        for label, status, scores in list_scorings(candidate, metric)
        for trial, value in zip(candidate.test, scores.values, strict=True)
    ]
    caption = f"{findings.objective} of the same weights, label-free and with the leak. {WARNING}"
    return Table("label-leak", caption, findings.describe(), rows, records)
