"""A sweep as one long table."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from recsweep.evaluation.run import describe_protocol
from recsweep.files import replace_atomically
from recsweep.statistics.seeds import get_failure_score
from recsweep.sweep.jobs import to_canonical
from recsweep.sweep.storage.record import INVALID, Sweep, mark_invalid

COLUMNS = [
    *("data", "entry", "model", "config", "swept", "seed", "phase", "split"),
    *("metric", "value", "status", "error", "protocol", "device"),
]


def make_results_table(sweep: Sweep) -> pd.DataFrame:
    """One row for each value. A failed seed has `get_failure_score` of its configuration."""
    completed = defaultdict[tuple[str, ...], list[dict[str, float]]](list)
    for t in sweep.trials:
        if t.run:
            completed[t.data, t.entry, to_canonical(t.settings), t.part].append(t.run.metrics)
    labels = {
        data.name: describe_protocol(
            sweep.protocol, [t.run for t in sweep.trials if t.run and t.data == data.name]
        )
        for data in sweep.data
    }
    audited = {(t.data, t.entry) for t in sweep.trials if t.run and t.run.leaked}
    rows = []
    for t in sweep.trials:
        peers = [] if t.run else completed[t.data, t.entry, to_canonical(t.settings), t.part]
        failed = {
            name: get_failure_score(metrics.get(name) for metrics in peers)
            for name in sweep.protocol.metrics
        }
        scorings: list[tuple[str, str, dict[str, float], str]]
        scorings = [(t.entry, t.model, t.run.metrics if t.run else failed, t.status)]
        if (t.data, t.entry) in audited:
            leaked = t.run.leaked if t.run else failed
            scorings.append((mark_invalid(t.entry), mark_invalid(t.model), leaked, INVALID))
        for entry, model, metrics, status in scorings:
            prefix = (t.data, entry, model, to_canonical(t.settings), to_canonical(t.swept), t.seed)
            suffix = (status, t.error, labels[t.data], t.run.device if t.run else "")
            rows += [(*prefix, t.phase, t.part, *score, *suffix) for score in metrics.items()]
    return pd.DataFrame(rows, columns=COLUMNS)


def write_results(sweep: Sweep, path: Path) -> pd.DataFrame:
    with replace_atomically(path) as partial:
        (results := make_results_table(sweep)).to_parquet(partial, index=False)
    return results
