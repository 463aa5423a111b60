"""Per-user scores, top-k lists and the data itself as tables, in the user's own ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.interactions import Interactions
from recsweep.data.load import ItemSource, Source, serialize_items, serialize_source, split_name
from recsweep.evaluation.task import Fold, Task


def tabulate_scores(
    log: Interactions, users: Array, per_user: Mapping[str, Array], **labels: object
) -> pd.DataFrame:
    """Return a row for each of `users` (rows of `log`), with `labels` and `per_user` as columns."""
    return pd.DataFrame({**labels, "user": log.user_ids[users], **per_user})


def check_export(
    path: str | Path, row_count: int, source: Source, items: ItemSource = None
) -> None:
    """Reject a `path` that can't hold `row_count` rows, or that is the file `source` or `items`."""
    from recsweep.spreadsheets import check_table_path

    check_table_path(target := Path(path).expanduser(), row_count)
    inputs = {"log": serialize_source(split_name(source)[1]), "catalogue": serialize_items(items)}
    for role, name in inputs.items():
        if name and target.exists() and Path(name).exists() and target.samefile(name):
            raise InputError(f"Can't write {path}: it is the {role}.")


def write_export(path: str | Path, tables: list[pd.DataFrame]) -> None:
    """Write `tables`, concatenated, to `path`. They hold user ids, so only its owner can read."""
    from recsweep.spreadsheets import write_table

    write_table(pd.concat(tables, ignore_index=True), Path(path).expanduser(), private=True)


def export_data(
    log: Interactions, path: Path | None, items_path: Path | None, source: Source, items: ItemSource
) -> None:
    """Write `log` to `path` and its catalogue to `items_path`, never over `source` or `items`."""
    if path and items_path and path.expanduser().resolve() == items_path.expanduser().resolve():
        raise InputError("The log and the catalogue each need a file of their own.")
    tables = {path: log.to_frame()} if path else {}
    if items_path:
        if not (catalogue := log.catalogue):
            raise InputError("--export-items needs a catalogue.")
        table = pd.DataFrame({"item": catalogue.ids, **catalogue.columns})
        tables[items_path] = table[catalogue.has_row]
    for target, table in tables.items():
        check_export(target, len(table), source, items)
    for target, table in tables.items():
        write_export(target, [table])


@dataclass
class Exports:
    """The files that `evaluate` exports, accumulated one seed at a time."""

    log: Interactions
    task: Task[Any, Any]
    scores_file: str | Path | None
    lists_file: str | Path | None
    list_length: int
    _tables: dict[str | Path, list[pd.DataFrame]] = field(default_factory=dict)

    def check(self, source: Source, items: ItemSource, fold: Fold, seed_count: int) -> None:
        row_count = len(fold.users) * seed_count
        if self.scores_file:
            check_export(self.scores_file, row_count, source, items)
        if not self.lists_file:
            return
        self.make_lists(fold)  # Raises if the task can't export lists.
        if self.scores_file and Path(self.scores_file).resolve() == Path(self.lists_file).resolve():
            raise InputError("The scores and the lists each need a file of their own.")
        check_export(self.lists_file, row_count * self.list_length, source, items)

    def make_lists(self, fold: Fold) -> Any:
        return self.task.make_lists(fold, self.list_length) if self.lists_file else None

    def add(self, seed: int, fold: Fold, per_user: Mapping[str, Array], lists: Any) -> None:
        if self.scores_file:
            scores = tabulate_scores(self.log, fold.users, per_user, seed=seed)
            self._tables.setdefault(self.scores_file, []).append(scores)
        if self.lists_file:
            table = lists.to_frame(self.log)
            table.insert(0, "seed", seed)
            self._tables.setdefault(self.lists_file, []).append(table)

    def repeat_seed(self, seed: int) -> None:
        """Add a seed that gives the same results as the first."""
        for tables in self._tables.values():
            tables.append(tables[0].assign(seed=seed))

    def write(self) -> None:
        for path, tables in self._tables.items():
            write_export(path, tables)
