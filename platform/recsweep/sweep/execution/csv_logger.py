"""A replacement for Tune's CSV logger, which drops every key that a trial's first result lacks."""

import csv
from pathlib import Path
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.logger import LoggerCallback
from ray.tune.utils import flatten_dict

FILE_NAME = "progress.csv"


class CsvLogger(LoggerCallback):
    """Writes each trial's results as rows, and rewrites the file when a result has a new key."""

    def __init__(self) -> None:
        self._columns: dict[str, list[str]] = {}

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        row = flatten_dict({key: value for key, value in result.items() if key != "config"})
        columns = self._columns.setdefault(trial.trial_id, [])
        new_columns = [key for key in row if key not in columns]
        assert trial.local_path is not None
        path, rows = Path(trial.local_path, FILE_NAME), [row]
        if not columns:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif new_columns:
            with path.open(newline="", encoding="utf-8") as file:
                rows = [*csv.DictReader(file), row]
        columns += new_columns
        with path.open("w" if new_columns else "a", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns)
            if new_columns:
                writer.writeheader()
            writer.writerows(rows)

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        self._columns.pop(trial.trial_id, None)
