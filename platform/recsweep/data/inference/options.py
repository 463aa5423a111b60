"""The explicit options that repeat a reading."""

from glob import escape
from typing import Any

from recsweep.data.formats.encoding import UNICODE
from recsweep.data.formats.joining import PART_COLUMN
from recsweep.data.formats.table import Table
from recsweep.data.inference.columns import ROLES, Columns
from recsweep.data.inference.dates import ORDERS
from recsweep.data.options import NO_COLUMN, ReadOptions

_REUSABLE_KEYS = ("user", "item", "time", "date_order", "encoding")


def record_options(
    table: Table, columns: Columns, time_format: str | None, options: ReadOptions
) -> dict[str, Any]:
    """Return the entries of `Interactions.reading` that hold options.

    Args:
        table: The log.
        columns: The columns that were used.
        time_format: How the times are written, as `read_times` returns it.
        options: The options that were given.
    """
    inferred = _infer_options(table, columns, time_format)
    given = options.to_json()
    if isinstance(given.get("leave_out"), str):
        given["leave_out"] = [given["leave_out"]]
    if not table.has_header or table.format["kind"] in ("sequences", "matrix"):
        reusable = {key: inferred[key] for key in _REUSABLE_KEYS[3:] if key in inferred}
    else:
        reusable = {key: inferred[key] for key in _REUSABLE_KEYS if key in inferred}
    # An inherited option that did not apply to this file is replaced by the inferred one.
    stale = [k for k in (*ROLES, "encoding") if k in given and options.is_inherited(k, given[k])]
    applied = {key: value for key, value in given.items() if key not in stale}
    return {
        "options": inferred | applied,
        "inferred_options": {key: value for key, value in inferred.items() if key not in given},
        "reusable_options": given
        | {
            key: value
            for key, value in reusable.items()
            if value != NO_COLUMN and key not in applied
        },
    }


def _infer_options(table: Table, columns: Columns, time_format: str | None) -> dict[str, Any]:
    file_format, inferred = table.format, dict[str, Any]()
    if file_format["kind"] == "sequences":
        inferred["layout"] = "sequences"
    elif file_format["kind"] != "matrix":
        for role, column in columns.items():
            if column is not None and table.names[column] != PART_COLUMN:
                inferred[role] = table.get_reference(column)
            elif role in ROLES:
                inferred[role] = NO_COLUMN
    if time_format and (order := time_format.split()[0]) in ORDERS:
        inferred["date_order"] = order
    # Each of several files or sheets has a format of its own.
    if not table.sources and "files" not in file_format:
        if "sheet" in file_format:
            inferred["sheet"] = escape(file_format["sheet"])
        if "header" in file_format:
            inferred["header"] = file_format["header"] or 0
        if file_format.get("separator"):
            inferred["separator"] = file_format["separator"]
        if file_format.get("encoding", "utf-8") not in UNICODE and not table.encoding_error:
            inferred["encoding"] = file_format["encoding"]
    return inferred
