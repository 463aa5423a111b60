"""Selecting a table's rows, with a record of every row that is dropped."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.formats.cells import CodedColumn
from recsweep.data.formats.table import Table, format_rows
from recsweep.data.id_files import read_ids
from recsweep.data.ids import fold_id, normalize_id
from recsweep.data.inference.columns import Columns
from recsweep.data.inference.validation import (
    check_grouped_ids,
    check_leading_zeros,
    check_placeholder_users,
    filter_rows,
)
from recsweep.data.options import NO_COLUMN, ReadOptions, is_file

MAX_REPORTED_LINES = 100
# Empty, a database's NULL, a failed formula, or a rule drawn across the table.
_NO_ID = r"^(|\\N|#N/A|#NAME\?|#(REF|VALUE|NUM|NULL|DIV/0)!|[-=_]{3,})$"
# What pandas, R, databases and people write for a missing value. The words can also be names.
_MISSING_MARK = (
    r"^(NaN|nan|NAN|NaT|[-?.–—]{1,2})$|(?i)^#?n[/.]a\.?$"  # noqa: RUF001
    r"|^[(<\[](na|null|none|blank|empty|unknown|missing|not set)[)>\]]$"
)
_MISSING_WORD = r"(?i)^(na|nan|null|none|nil|undefined|unknown|missing)$"
MIN_NUMBERED_IDS = 5
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d+$"
FOOTER = (
    r"(?i)^((grand |sub-?)?(totals?|totaal|totale|summe|gesamt(summe)?|sum|count)"
    r"( (loans|checkouts|issues|items|records|rows|count|(number|for|of) .*))?"
    r"|.*\d (total|count)|(report )?(printed|generated|exported)( (on|at|by).*)?)(:.*)?$"
)
_NO_DATE = r"^\D*\d{0,7}$"
FOOTER_ROWS = 5


@dataclass
class RowFilter:
    table: Table
    kept: Array
    left_out: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each reason, the number of `rows` and their first `lines`."""
    notes: list[str] = field(default_factory=list)

    def remove(self, reason: str, mask: Array) -> None:
        if len(rows := np.flatnonzero(mask & self.kept)):
            lines = [self.table.get_line(row) for row in rows[:MAX_REPORTED_LINES]]
            self.left_out[reason] = {"rows": len(rows), "lines": lines}
            self.kept[rows] = False
            if reason != "blank":
                self.notes.append(
                    f"Left out {format_rows(len(rows), reason, lines, self.table.unit)}."
                )
        if not self.kept.any():
            removed = ", ".join(
                f"{info['rows']:,} {cause}" for cause, info in self.left_out.items()
            )
            raise InputError(f"no row is left with a user and an item ({removed}).")

    def handle_missing(
        self, values: Array, column: int, role: str, options: ReadOptions
    ) -> Array | None:
        """Reject or drop rows that lack `values`, by `incomplete`. None if the column is unused."""
        missing = ~np.isfinite(values) & self.kept
        count, total = np.count_nonzero(missing), np.count_nonzero(self.kept)
        optional = role == "rating" and not options.rating and options.incomplete == "stop"
        if count == total or (optional and 2 * count > total):
            empty = "empty" if count == total else "mostly empty, so it is not used"
            self.notes.append(f"The {role} column {self.table.names[column]!r} is {empty}.")
            return None
        if options.incomplete == "stop":
            self.table.reject_rows(
                column,
                missing,
                f"is no usable {role}; {count:,} of the rows lack one. Say --read incomplete=drop "
                f"to leave them out, or --read {role}=none to do without the column.",
            )
        self.remove(f"without a {role}", missing)
        return values


def fill_down(table: Table, options: ReadOptions) -> Table:
    for name in (name for value in options.fill_down for name in value.split(",")):
        if name != NO_COLUMN:
            column = table.find_column(name, "fill_down")
            values = pc.if_else(table.encode(column).matches("."), table.columns[column], None)
            table = table.replace_column(column, pc.fill_null_forward(values))
    return table


def select_rows(
    table: Table, columns: Columns, options: ReadOptions
) -> tuple[RowFilter, CodedColumn, CodedColumn]:
    """Return the filter that keeps the loans, and the users and items of all rows."""
    user, item = columns["user"], columns["item"]
    with ThreadPoolExecutor(2) as pool:
        users, items = pool.map(table.encode, (user, item))
    rows = RowFilter(table, np.ones(len(table), bool))
    no_user, no_item = (_find_missing_ids(ids, options) for ids in (users, items))
    rows.remove("blank", _find_blank_rows(table, no_user & no_item))
    if table.has_header:
        repeated = users.is_in([table.names[user]]) & items.is_in([table.names[item]])
        rows.remove("repeating the header", repeated)
    elif options.header is None:
        _check_unknown_header(table, users, items)
    rows.remove("with a total or a footer", _find_footers(table, users, columns["time"], rows.kept))
    rows.remove("that --read where excludes", ~filter_rows(table, options, columns, rows.kept))
    for column, ids in ((user, users), (item, items)):
        if not options.fill_down and (empty := ids.is_in([""])).any():
            check_grouped_ids(table, column, ids.codes[rows.kept], empty[rows.kept], column == user)
        check_leading_zeros(ids, table.names[column], options)
        table.reject_rows(
            column,
            ids.matches(_ROUNDED) & rows.kept & ~(no_user | no_item),
            "is a long id that was rounded, as spreadsheets do. Export it again with ids as text.",
        )
    rows.remove("without an id", no_user | no_item)
    if options.leave_out:
        rows.remove("of accounts to leave out", _match_accounts(options, table.names[user], users))
    check_placeholder_users(users, rows.kept, options)
    return rows, users, items


def _find_missing_ids(ids: CodedColumn, options: ReadOptions) -> Array:
    """Mask missing `ids`. A word such as `NA` counts among numbered ids, or if very frequent."""
    missing = ids.matches(f"{_NO_ID}|{_MISSING_MARK}")
    if (words := ids.matches(_MISSING_WORD) & ~missing).any():
        counts = np.bincount(ids.codes[~(words | missing)], minlength=len(ids.values))
        numbered = np.asarray(pc.match_substring_regex(ids.values, r"\d"))[counts > 0]
        is_numbered = len(numbered) >= MIN_NUMBERED_IDS and numbered.mean() > 0.9
        if is_numbered or words.sum() > 2 * counts.max(initial=1):
            missing |= words
    kept_ids = list(filter(None, options.get_kept_ids()))
    return missing & ~ids.is_in(kept_ids) if kept_ids else missing


def _find_blank_rows(table: Table, without_ids: Array) -> Array:
    blank = without_ids.copy()
    for column in table.list_text_columns():
        if blank.any():
            blank[blank] = table.encode(column, blank).matches(_NO_ID)
    return blank


def _find_footers(table: Table, users: CodedColumn, time: int | None, kept: Array) -> Array:
    """Mask the undated rows with a word like Total as their user, or first in a final row."""
    footers = users.matches(FOOTER)
    end = len(table) - int(kept[::-1].argmax())
    last = slice(max(0, end - FOOTER_ROWS), end)
    footers[last] |= table.encode(table.list_text_columns()[0], last).matches(FOOTER)
    if time is not None and footers.any():
        footers[footers] = table.encode(time, footers).matches(_NO_DATE)
    return footers


def _check_unknown_header(table: Table, users: CodedColumn, items: CodedColumn) -> None:
    """Raise `InputError` if the first row is unique words: maybe a header in another language."""
    first = [ids.values[ids.codes[0]].as_py() for ids in (users, items)]
    if (
        "header" in table.format
        and all(word and not any(map(str.isdigit, word)) for word in first)
        and all(np.count_nonzero(ids.codes == ids.codes[0]) == 1 for ids in (users, items))
    ):
        line = table.lines[0]
        raise InputError(
            f"{table.unit} {line} ({first[0][:40]!r}, {first[1][:40]!r}) could be a header or a "
            f"loan. Say --read header={line} if it is a header, and --read header=0 if not."
        )


def _match_accounts(options: ReadOptions, column: str, users: CodedColumn) -> Array:
    """Return a mask of the rows whose user `leave_out` names."""
    known = set(users.values.to_pylist())
    entries = [options.leave_out] if isinstance(options.leave_out, Path) else options.leave_out
    accounts = set()
    for entry in map(str, entries):
        if entry not in known and is_file(entry):
            ids = set(read_ids(entry, "user", column))
            if set(map(fold_id, ids)).isdisjoint(map(fold_id, known)):
                error = f"no account in {entry} is in {column!r}"
            else:
                error = ""
        else:
            ids = set(map(normalize_id, [entry] if entry in known else entry.split(",")))
            error = f"{min(ids - known)!r} is neither a file nor an account" if ids - known else ""
        # A saved file that has gone is an error, as its accounts would return.
        is_lost_file = Path(entry).is_absolute() and not is_file(entry)
        if error and (is_lost_file or not options.is_inherited("leave_out", entry)):
            raise InputError(f"--read leave_out: {error}.")
        accounts |= ids
    if respelled := set(map(fold_id, accounts - known)):
        accounts |= {id_ for id_ in known if fold_id(id_) in respelled}
    return users.is_in(sorted(accounts))
