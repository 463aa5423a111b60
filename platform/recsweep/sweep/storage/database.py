"""The file of a sweep's configurations and runs. Each write is atomic."""

import base64
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from recsweep.core.errors import InputError
from recsweep.sweep.jobs import Configuration, Outcome, RunKey, to_canonical

SCHEMA = """
CREATE TABLE configurations (
    digest TEXT, entry TEXT, settings TEXT, number INTEGER, record TEXT, version TEXT,
    PRIMARY KEY (digest, entry, settings, version)
);
CREATE TABLE runs (
    digest TEXT, model TEXT, settings TEXT, part TEXT, seed INTEGER, code TEXT,
    sweep_seeds INTEGER, error TEXT, retry INTEGER, record TEXT, arrays BLOB,
    PRIMARY KEY (digest, model, settings, part, seed, code)
);
PRAGMA user_version = 2;
"""
FROM_FORMAT_1 = f"""
ALTER TABLE configurations RENAME TO c; ALTER TABLE runs RENAME TO r; {SCHEMA}
INSERT INTO configurations SELECT *, '' FROM c;
INSERT INTO runs
SELECT digest, model, settings, part, seed, '', sweep_seeds, error, retry, record, arrays FROM r;
DROP TABLE c; DROP TABLE r;
"""
KEY = ", ".join(RunKey._fields)
SAVE = "REPLACE INTO configurations VALUES (?,?,?,?,?,?)"
INTO_RUNS = "INTO runs VALUES (?,?,?,?,?,?,?,?,?,?,?)"
LOCK_TIMEOUT = 600
Rows = dict[str, Any]
"""Rows of both tables as JSON, for transfer to another machine's copy."""


class Database:
    def __init__(self, path: Path) -> None:
        # Even a reader may write: it rolls back the open transaction of a killed sweep.
        self._sql = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=rw", timeout=LOCK_TIMEOUT, uri=True
        )

    def create(self, *, in_memory: bool = False) -> None:
        """Make the tables, or migrate those of format 1; `in_memory`, only in a copy."""
        if in_memory:
            with closing(self._sql) as file:
                self._sql = sqlite3.connect(":memory:")
                file.backup(self._sql)
        if not self._sql.execute("PRAGMA user_version").fetchone()[0]:
            has_tables = self._sql.execute("SELECT 1 FROM sqlite_master").fetchall()
            self._sql.executescript(f"BEGIN; {FROM_FORMAT_1 if has_tables else SCHEMA} COMMIT;")
        self._sql.execute("PRAGMA journal_mode = TRUNCATE")

    def close(self) -> None:
        self._sql.close()

    def save(self, configurations: Sequence[Configuration]) -> None:
        rows = [
            (
                c.digest,
                c.entry,
                to_canonical(c.settings),
                c.number,
                json.dumps(asdict(c)),
                c.version,
            )
            for c in configurations
        ]
        with self._sql:
            self._sql.executemany(SAVE, rows)

    def add(self, key: RunKey, outcome: Outcome, sweep_seeds: int) -> None:
        row = (*key, sweep_seeds, outcome.error, outcome.retry, outcome.record, outcome.arrays)
        with self._sql:
            self._sql.execute(f"REPLACE {INTO_RUNS}", row)

    def export_rows(self, after: Rows | None = None) -> Rows:
        """All rows, or those written since an earlier call."""
        rows: Rows = {"whole": after is None, "last": {}}
        with self._sql:
            self._sql.execute("BEGIN")
            for table in ("configurations", "runs"):
                last = after["last"][table] if after else 0
                query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid"
                fetched = self._sql.execute(query, [last]).fetchall()
                rows[table] = [row[1:] for row in fetched]
                rows["last"][table] = fetched[-1][0] if fetched else last
        rows["runs"] = [
            (*row, blob and base64.b64encode(blob).decode()) for *row, blob in rows["runs"]
        ]
        return rows

    def merge(self, rows: Rows) -> None:
        """Import another copy's configurations, and its runs that are missing or retryable here."""
        runs = [(*row, blob and base64.b64decode(blob)) for *row, blob in rows["runs"]]
        failed = f"DELETE FROM runs WHERE retry AND ({KEY}) = (?,?,?,?,?,?)"
        with self._sql:
            if rows["whole"]:
                self._sql.execute("DELETE FROM configurations")
            self._sql.executemany(SAVE, rows["configurations"])
            self._sql.executemany(failed, [run[:6] for run in runs])
            self._sql.executemany(f"INSERT OR IGNORE {INTO_RUNS}", runs)

    def load_configurations(self) -> list[Configuration]:
        rows = self._sql.execute("SELECT record FROM configurations ORDER BY number").fetchall()
        return [Configuration(**json.loads(record)) for (record,) in rows]

    def iter_outcomes(self, *, arrays: bool) -> Iterator[tuple[RunKey, Outcome]]:
        query = f"SELECT {KEY}, record, CASE WHEN ? THEN arrays END, error, retry FROM runs"
        for *key, record, blob, error, retry in self._sql.execute(query, [arrays]).fetchall():
            yield RunKey(*key), Outcome(record, blob, error, bool(retry))

    def count_test_rounds(self) -> dict[tuple[str, str, str], int]:
        """For each (digest, model, settings), with how many seed counts and codes it was tested."""
        query = """SELECT digest, model, settings, count(DISTINCT sweep_seeds || ' ' || code)
            FROM runs WHERE part = 'test' GROUP BY digest, model, settings"""
        return {row[:3]: row[3] for row in self._sql.execute(query).fetchall()}


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    """Open the file for the block. Corruption found at any point raises `InputError`."""
    try:
        with closing(Database(path)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise
        raise InputError(
            f"{path} is damaged ({error}), so the sweep can't be read or resumed. Restore the file "
            "from a backup, or move it away to run every trial again."
        ) from error
