"""A sweep's test scores for each user, in the log's own ids. They are not part of the report."""

from pathlib import Path

from recsweep.core.errors import InputError
from recsweep.data.interactions import Interactions
from recsweep.data.load import Source, load_data
from recsweep.evaluation.exports import check_export, tabulate_scores, write_export
from recsweep.sweep.config.sources import hash_data
from recsweep.sweep.jobs import to_canonical
from recsweep.sweep.storage.record import DataRecord, Sweep


def export_user_scores(sweep: Sweep, path: str | Path, data: list[Source]) -> None:
    """Write the file `path`. A sweep keeps no ids, so its logs are read again, or else `data`."""
    trials = [trial for trial in sweep.trials if trial.run and trial.users is not None]
    trials = [trial for trial in trials if trial.part == "test"]
    if not trials:
        raise InputError("This sweep has no test scores yet.")
    tables = []
    for record in sweep.data:
        sources = data or ([record.source] if record.source else [])
        for source in sources:
            check_export(path, 0, source, record.catalogue)
        logs = (load_data(source, record.reading) for source in sources)
        matches = (log for log in logs if _is_same_log(log, record, sweep))
        if not (log := next(matches, None)):
            raise InputError(
                f"The users' ids are in {record.name} as the sweep read it (hash "
                f"{record.data_hash}), and that data has changed or is not at hand. Give it with "
                "--data."
            )
        for trial in trials:
            if trial.data == record.name and trial.run and trial.users is not None:
                labels = {
                    "data": trial.data,
                    "entry": trial.entry,
                    "swept": to_canonical(trial.swept),
                }
                scores = tabulate_scores(
                    log, trial.users, trial.run.per_user, **labels, seed=trial.seed
                )
                tables.append(scores)
    write_export(path, tables)


def _is_same_log(log: Interactions, record: DataRecord, sweep: Sweep) -> bool:
    """The users' ids don't depend on the catalogue, so it need not be available."""
    if record.catalogue_size:
        return log.log_digest == record.log_digest
    return hash_data(log, sweep.protocol) == record.digest
