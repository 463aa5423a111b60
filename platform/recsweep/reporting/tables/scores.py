"""Tables of the test scores."""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from recsweep.evaluation.ranking.groups import (
    BY_HISTORY,
    BY_TARGET,
    MIN_GROUP_LENGTHS,
    TARGET_KINDS,
    split_group,
)
from recsweep.reporting import text
from recsweep.reporting.candidates import Candidate, aggregate, get_runs
from recsweep.reporting.comparisons import Comparison
from recsweep.reporting.findings import Findings
from recsweep.reporting.tables.table import MARKS, Table, find_best_cells
from recsweep.words import format_count


def tabulate_results(findings: Findings) -> Table:
    rows, records = [], []
    for candidate, scores in findings.summaries.items():
        low, high = findings.get_interval(candidate)
        trials = candidate.validation
        validation = aggregate(trials, findings.sweep.objective).mean if trials else np.nan
        rows.append(
            {
                "Model": candidate.label,
                "Validation": text.format_score(validation),
                "Test mean": text.format_score(scores.mean),
                "SD": text.format_score(scores.sd),
                "95% interval": text.format_range(low, high),
                "Worst seed": text.format_score(scores.worst),
                "Collapsed": f"{scores.collapsed}/{len(scores.values)}",
                "Failed": str(scores.failed),
            }
        )
        records.append(
            _make_record(candidate, findings.sweep.objective)
            | {"validation": validation, "mean": scores.mean, "sd": scores.sd}
            | {"low": low, "high": high, "worst": scores.worst, "seeds": len(scores.values)}
            | {"failed": scores.failed, "collapse_rate": scores.collapse_rate}
        )
    if not any(candidate.validation for candidate in findings.tested):
        for row in rows:
            del row["Validation"]
    caption = (
        f"{findings.objective}. The SD is over seeds, and the interval over seeds and users. A "
        "seed has collapsed if it failed, and so counts as 0 or less, or scored under half of "
        "the best seed."
    )
    best = find_best_cells(
        {
            heading: [
                np.nan if candidate.is_oracle else record[key]
                for candidate, record in zip(findings.summaries, records, strict=True)
            ]
            for heading, key in (("Validation", "validation"), ("Test mean", "mean"))
        }
    )
    if best:
        caption += " Bold marks the highest mean in a column. Only validation chooses the winner."
    return Table("results", caption, findings.describe(), rows, records, best)


def tabulate_comparisons(findings: Findings, name: str, family: list[Comparison]) -> Table:
    rows, records = [], []
    for comparison in family:
        row = {"Model": comparison.candidate.label}
        if name == "ablations":
            row["Against"] = comparison.reference.label
        record = _make_record(comparison.candidate, comparison.metric)
        record["against"] = comparison.reference.label
        if difference := comparison.difference:
            low, high = (np.nan, np.nan) if comparison.skip_reason else difference.interval
            row |= {
                "Difference": text.format_signed(difference.mean),
                "Change": text.format_signed(comparison.relative, ".1%"),
                "95% interval": text.format_range(low, high, signs=True),
                "Cohen's d": text.format_signed(difference.effect_size, ".3f"),
                "Seeds ahead": f"{comparison.seeds_ahead}/{difference.seeds}",
                "p (Holm)": text.format_p_value(comparison.p_holm),
            }
            record |= {"difference": difference.mean, "relative": comparison.relative}
            record |= {"low": low, "high": high, "cohens_d": difference.effect_size}
            record |= {"se_seeds": difference.se_seeds, "se_users": difference.se_users}
            record |= {"seeds_ahead": comparison.seeds_ahead, "seeds": difference.seeds}
            record |= {"p": comparison.p, "p_holm": comparison.p_holm}
        outcome = ": ".join(filter(None, [comparison.outcome, comparison.skip_reason]))
        rows.append(row | {"Outcome": outcome})
        records.append(record | {"outcome": outcome})
    rows.sort(key=len, reverse=True)
    size = format_count(len(family), "comparison")
    against = "each variant's base" if name == "ablations" else _format_reference(findings)
    caption = (
        f"Differences in {findings.objective} from {against}, by a paired t test over users and "
        f"seeds. The p-values and outcomes are corrected for {size}; the intervals are not. "
        "Cohen's d is the difference in standard deviations over users."
    )
    return Table(name, caption, findings.describe(), rows, records)


def tabulate_metrics(findings: Findings) -> Table:
    rows = {candidate: {"Model": candidate.label} for candidate in findings.tested}
    records, means = [], defaultdict[str, list[float]](list)
    for metric in findings.sweep.protocol.user_metrics:
        family = findings.compare_to_reference(metric)
        for candidate, row in rows.items():
            scores = aggregate(candidate.test, metric)
            means[text.format_metric(metric)].append(np.nan if candidate.is_oracle else scores.mean)
            outcome = family[candidate].outcome if candidate in family else ""
            mark = f"{MARKS[outcome]} " if outcome in MARKS else ""
            row[text.format_metric(metric)] = mark + text.format_mean_sd(scores.mean, scores.sd)
            records.append(
                _make_record(candidate, metric)
                | {"mean": scores.mean, "sd": scores.sd, "worst": scores.worst, "outcome": outcome}
                | {"p_holm": family[candidate].p_holm if candidate in family else np.nan}
            )
    caption = (
        f"Mean \N{PLUS-MINUS SIGN} SD over seeds. An arrow marks a difference from "
        f"{_format_reference(findings)} that is more than noise (p < 0.05, Holm-corrected in "
        "each column)."
    )
    best = find_best_cells(means)
    if best:
        caption += " Bold marks the highest mean in a column."
    return Table("metrics", caption, findings.describe(), [*rows.values()], records, best)


def tabulate_other_metrics(findings: Findings) -> Table:
    """What a protocol adds to its ranking metrics, such as coverage."""
    columns = {
        metric: text.format_metric(metric)
        for candidate in findings.tested
        for run in get_runs(candidate.test)
        for metric in run.metrics
        if metric not in findings.sweep.protocol.user_metrics and not split_group(metric)[1]
    }
    return _tabulate_means(
        findings, "other-measures", "Other measures, as means over seeds.", columns
    )


def tabulate_by_history(findings: Findings) -> Table:
    columns = {f"{findings.sweep.objective}{BY_HISTORY}{g}": g for g in MIN_GROUP_LENGTHS}
    caption = f"{findings.objective} by how many items a user had before the test period."
    return _tabulate_means(findings, "by-history", caption, columns)


def tabulate_by_target(findings: Findings) -> Table:
    objective = findings.sweep.objective
    columns = {f"{objective}{BY_TARGET}{kind}": f"{kind.title()} targets" for kind in TARGET_KINDS}
    caption = (
        f"{findings.objective} on the targets that were in the training data, and on the new ones. "
        "Each is a mean over the users who have such a target."
    )
    return _tabulate_means(findings, "by-target", caption, columns)


def _tabulate_means(findings: Findings, name: str, caption: str, columns: dict[str, str]) -> Table:
    rows, records = [], []
    for candidate in findings.tested:
        row, completed = {}, get_runs(candidate.test)
        for metric, heading in columns.items():
            if completed and all(metric in run.metrics for run in completed):
                scores = aggregate(candidate.test, metric)
                row[heading] = text.format_score(scores.mean)
                records.append(
                    _make_record(candidate, metric) | {"mean": scores.mean, "sd": scores.sd}
                )
        if row:
            rows.append({"Model": candidate.label} | row)
    return Table(name, caption, findings.describe(), rows, records)


def tabulate_variation(findings: Findings) -> Table:
    rows, records = [], []
    for candidate, estimate in findings.estimates.items():
        if not estimate:
            continue
        sd_seeds = findings.summaries[candidate].sd
        se_seeds = np.nan if estimate.seeds == 1 and candidate.seeded else estimate.se_seeds
        spreads = {
            "SD over seeds": sd_seeds,
            "SD over users": estimate.sd_users,
            "SE from seeds": se_seeds,
            "SE from users": estimate.se_users,
        }
        sizes = {"Seeds": estimate.seeds, "Users": estimate.users}
        rows.append(
            {"Model": candidate.label}
            | {heading: f"{size:,}" for heading, size in sizes.items()}
            | {heading: text.format_score(value) for heading, value in spreads.items()}
        )
        numbers = {key.lower().replace(" ", "_"): value for key, value in (sizes | spreads).items()}
        records.append(_make_record(candidate, findings.sweep.objective) | numbers)
    caption = (
        f"Variation of {findings.objective} over seeds and over users. The standard errors (SE) "
        "split the mean's uncertainty into what more seeds and what more users would reduce."
    )
    return Table("variation", caption, findings.describe(), rows, records)


def tabulate_seeds(findings: Findings) -> Table:
    all_seeds = sorted({trial.seed for c in findings.tested for trial in c.test})
    rows, records = [], []
    for candidate in findings.tested:
        cells = dict.fromkeys(all_seeds, text.NO_VALUE)
        for trial in candidate.test:
            values = trial.run.metrics if trial.run else {findings.sweep.objective: np.nan}
            cells[trial.seed] = (
                text.format_score(values[findings.sweep.objective]) if trial.run else "failed"
            )
            records += [
                _make_record(candidate, metric)
                | {"seed": trial.seed, "value": value, "status": trial.status}
                for metric, value in values.items()
            ]
        rows.append({"Model": candidate.label} | {str(seed): cell for seed, cell in cells.items()})
    return Table(
        "seeds", f"{findings.objective} of every seed.", findings.describe(), rows, records
    )


def _make_record(candidate: Candidate, metric: str) -> dict[str, Any]:
    settings = json.dumps(candidate.swept, ensure_ascii=False)
    return {"model": candidate.label, "settings": settings, "metric": metric}


def _format_reference(findings: Findings) -> str:
    return findings.reference.label if findings.reference else "the baseline"
