"""Tables about how the sweep ran: its searches, its time and its failures."""

from collections import defaultdict

import numpy as np

from recsweep.evaluation.run import Run
from recsweep.reporting import text
from recsweep.reporting.candidates import Candidate, aggregate, get_runs
from recsweep.reporting.findings import Findings
from recsweep.reporting.tables.table import Table
from recsweep.statistics.seeds import summarise_seeds
from recsweep.words import format_count

MAX_SEARCH_ROWS = 5
MAX_FAILURES = 50
MAX_ERROR_LENGTH = 300
REST_OF_FIT = "rest of fitting"


def tabulate_searches(findings: Findings) -> Table:
    rows, records = [], []
    for search in findings.explorations:
        if search.part != "validation":
            continue
        tried = {
            c: aggregate(trials, findings.sweep.objective) for c, trials in search.trials.items()
        }
        order = sorted(tried, key=lambda c: (not c.final, c.stopped, -tried[c].mean))
        for rank, candidate in enumerate(order):
            scores = tried[candidate]
            status = "chosen" if candidate.final else "stopped early" if candidate.stopped else ""
            if rank < MAX_SEARCH_ROWS:
                rows.append(
                    {
                        "Model": candidate.entry,
                        "Settings": text.format_settings(candidate.swept),
                        "Mean": text.format_score(scores.mean),
                        "SD": text.format_score(scores.sd),
                        "Seeds": str(len(scores.values)),
                        "Failed": str(scores.failed),
                        "Status": status,
                    }
                )
            records.append(
                {"model": candidate.entry, "mean": scores.mean, "sd": scores.sd}
                | {"worst": scores.worst, "seeds": len(scores.values)}
                | {"failed": scores.failed, "status": status}
                | {f"setting.{name}": value for name, value in candidate.swept.items()}
            )
    stopped = sum(candidate.stopped for candidate in findings.candidates)
    caption = (
        f"Each search's best configurations by {findings.objective}; the CSV file has all "
        f"{len(records)}. The best of many validation scores is optimistic: report test scores."
        + (
            f" Racing or pruning stopped {format_count(stopped, 'configuration')} early."
            if stopped
            else ""
        )
    )
    return Table("searches", caption, findings.describe("validation"), rows, records)


def tabulate_importances(findings: Findings) -> Table:
    records = [
        {"model": entry, "setting": name, "share": share}
        for entry, shares in findings.importances.items()
        for name, share in shares.items()
    ]
    rows = [
        {"Model": entry, "Setting": name, "Share": f"{share:.0%}"}
        for entry, shares in findings.importances.items()
        for name, share in shares.items()
    ]
    caption = f"Each setting's share of the explained variance in {findings.objective}."
    return Table("importance", caption, findings.describe(findings.explored_parts), rows, records)


def tabulate_curve_ends(findings: Findings) -> Table:
    rows, records = [], []
    for candidate in findings.tested:
        ends: dict[str, list[float]] = defaultdict(list)
        for run in get_runs(candidate.test):
            for curve, points in run.curves.items():
                ends[curve] += [value for _, value in points[-1:]]
        row = {}
        for curve, last in ((k, summarise_seeds(v)) for k, v in ends.items() if v):
            row[curve] = text.format_mean_sd(last.mean, last.sd)
            records.append(
                {"model": candidate.label, "curve": curve, "mean": last.mean, "sd": last.sd}
            )
        if row:
            rows.append({"Model": candidate.label} | row)
    caption = "Where each learning curve ended: mean \N{PLUS-MINUS SIGN} SD over completed seeds."
    return Table("curve-ends", caption, findings.describe("training"), rows, records)


def average_stage_times(candidate: Candidate) -> dict[str, float]:
    """The mean seconds of each stage of its completed test runs."""
    completed = get_runs(candidate.test)
    totals: dict[str, float] = defaultdict(float)
    for run in completed:
        rest = max(0.0, run.seconds["fit"] - sum(run.stages.values()))
        stages = run.stages | {REST_OF_FIT: rest, "evaluation": run.seconds["evaluate"]}
        for stage, seconds in stages.items():
            totals[stage] += seconds / len(completed)
    return dict(totals)


def tabulate_times(findings: Findings) -> Table:
    searching: dict[str, list[Run]] = defaultdict(list)
    for candidate in findings.candidates:
        if not candidate.final:
            searching[candidate.entry] += _get_unique_runs(candidate, findings)
    rows, records = [], []
    for candidate in findings.tested:
        if not (completed := get_runs(candidate.test)):
            continue
        fit, evaluate = (
            np.mean([r.seconds[key] for r in completed]) for key in ("fit", "evaluate")
        )
        entry = _get_unique_runs(candidate, findings) + searching[candidate.entry]
        rows.append(
            {
                "Model": candidate.label,
                "Fit": f"{fit:,.2f}",
                "Evaluate": f"{evaluate:,.2f}",
                "Trials": f"{len(entry):,}",
                "All trials": f"{sum(sum(run.seconds.values()) for run in entry):,.1f}",
                "Device": ", ".join(sorted({run.device for run in completed})),
            }
        )
        records += [
            {"model": candidate.label, "stage": stage, "seconds": seconds}
            for stage, seconds in average_stage_times(candidate).items()
        ]
    caption = "Seconds of one test run, and of all of a model's trials, its search included."
    return Table("time", caption, findings.describe(), rows, records)


def _get_unique_runs(candidate: Candidate, findings: Findings) -> list[Run]:
    """The runs of `candidate`, without the copies for a deterministic model's other seeds."""
    parts = [get_runs(candidate.validation), get_runs(candidate.test)]
    is_constant = candidate.is_constant(findings.sweep.protocol)
    return [run for part in parts for run in (part[:1] if is_constant else part)]


def tabulate_failures(findings: Findings) -> Table:
    rows, records = [], []
    for candidate in findings.candidates:
        for trial in candidate.trials:
            if trial.run:
                continue
            error = trial.error.strip().rpartition("\n")[2][:MAX_ERROR_LENGTH]
            label, seed, part = candidate.label, trial.seed, trial.part
            rows.append({"Model": label, "Seed": str(seed), "Data": part, "Error": error})
            records.append({"model": label, "seed": seed, "split": part, "error": error})
    caption = "Trials that failed" + (
        f": the first {MAX_FAILURES} of {len(rows):,}." if len(rows) > MAX_FAILURES else "."
    )
    protocol = findings.describe("validation and test")
    return Table("failures", caption, protocol, rows[:MAX_FAILURES], records)
