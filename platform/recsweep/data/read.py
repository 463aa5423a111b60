"""From a file or a DataFrame to interactions, with notes on all that was assumed or left out."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from recsweep.core.arrays import compute_offsets
from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.data.formats.cells import CodedColumn, sort_codes
from recsweep.data.formats.files import read_table
from recsweep.data.formats.joining import parse_part, realign_columns
from recsweep.data.formats.layouts import (
    add_side_files,
    find_coat_log,
    find_side_catalogue,
    read_matrix_table,
)
from recsweep.data.formats.table import Table, prefix_errors
from recsweep.data.id_files import map_to_works
from recsweep.data.inference.columns import Columns, choose_columns
from recsweep.data.inference.item_lists import (
    add_history_items,
    expand_item_lists,
    find_history_column,
)
from recsweep.data.inference.names import is_copy_name
from recsweep.data.inference.options import record_options
from recsweep.data.inference.ordering import is_position_counter, mask_first_loans, order_rows
from recsweep.data.inference.rows import fill_down, select_rows
from recsweep.data.inference.time_column import find_finer_times, merge_time_columns, read_order
from recsweep.data.inference.user_check import find_labelled_accounts
from recsweep.data.inference.values import COUNTER, read_ratings, read_times
from recsweep.data.interactions import Interactions
from recsweep.data.options import OPTIONS_PREFIX, ReadOptions, format_options

Loans = dict[str, Any]
"""For each role, the values of the kept rows, or None."""
_SORT_KEYS = ("part", "time", "order", "position")


def read_log(source: Any, name: str, options: ReadOptions) -> Interactions:
    is_file = isinstance(source, Path)
    matrix = find_coat_log(source) if is_file else None
    table = read_matrix_table(matrix) if matrix else read_table(source, options, "log")
    with prefix_errors(source if is_file else name):
        try:
            loans, reading, notes = _extract_loans(table, options)
        except InputError as error:
            guess = next((note for note in table.notes if "--read encoding=" in note), None)
            if table.encoding_error and not str(error).isascii():
                raise InputError(table.encoding_error) from None
            if guess and not str(error).isascii():
                raise InputError(f"{guess} Read so, {error}") from None
            raise
        # The file's text is the largest object in memory, so free it before sorting.
        del table
        pa.default_memory_pool().release_unused()
        reading["known_layout"] = bool(matrix or (is_file and find_side_catalogue(source)))
        data = _build_interactions(name, loans, reading, notes, options.works)
    return add_side_files(data, matrix or source) if is_file and not options.works else data


def _extract_loans(table: Table, options: ReadOptions) -> tuple[Loans, dict[str, Any], list[str]]:
    if not len(table):
        raise InputError("it has no rows of data.")
    table = fill_down(realign_columns(table), options)
    columns = choose_columns(table, options)
    table = expand_item_lists(table, columns["item"], options)
    time, rating, part = columns["time"], columns["rating"], columns["part"]
    table, clock = (
        (table, []) if time is None or options.date_format else merge_time_columns(table, time)
    )
    rows, users, items = select_rows(table, columns, options)
    table.check_encoding(users.values)
    table.check_encoding(items.values)
    unused = [c for c in range(len(table.names)) if c not in (*columns.values(), *clock)]
    times = ratings = parts = time_format = None
    if time is not None:
        seconds, time_format = read_times(table, time, rows.kept, options)
        times = rows.handle_missing(seconds, time, "time", options)
    if rating is not None:
        ratings = rows.handle_missing(
            read_ratings(table, rating, rows.kept), rating, "rating", options
        )
    if part is not None:
        codes, labels = table.encode(part)
        parts = np.array(list(map(parse_part, labels.to_pylist())), np.int8)[codes]
        table.reject_rows(part, (parts < 0) & rows.kept, "is not train, validation or test.")
    elif table.sources and times is None and not (options.time or options.order):
        raise InputError("no times order its files or sheets. To go by name, say --read time=none.")

    names = {role: None if c is None else table.names[c] for role, c in columns.items()}
    notes = [*table.notes, *rows.notes]
    guessed = [f"{r}={name}" for r, name in names.items() if name and not getattr(options, r)]
    if guessed and not table.has_header:
        notes.append(f"Assumed {', '.join(guessed)} by position, as there is no header.")
    reading = table.format | {
        "unit": table.unit,
        "rows": len(table),
        "columns": names | {"clock": ", ".join(table.names[c] for c in clock) or None},
        "unused": [table.names[column] for column in unused],
        "by_position": (
            not options.layout
            if table.format["kind"] == "sequences"
            else not (table.has_header or options.user or options.item)
        ),
        "left_out": rows.left_out,
        "times": None if times is None else time_format,
    }
    used = columns | {"rating": None if ratings is None else rating}
    reading |= record_options(table, used, time_format, options)
    plain = [column for column in table.list_text_columns() if column in unused]
    reading["service_accounts"] = find_labelled_accounts(table, plain, users)
    kept = slice(None) if rows.kept.all() else rows.kept
    loans: Loans = {"time": times, "rating": ratings, "part": parts, "order": None}
    if columns["order"] is not None:
        loans["order"] = read_order(table, columns["order"], rows.kept)
    loans = {role: _take_rows(values, kept) for role, values in loans.items()}
    for role, ids in (("user", users), ("item", items)):
        loans[role] = sort_codes(CodedColumn(ids.codes[kept], ids.values))
    loans["position"], loans["finer_times"] = None, {}
    if columns["history"] is not None:
        notes += _add_history(loans, table, columns, rows.kept)
        return loans, reading, notes
    if not options.history:
        _check_unread_history(loans, table, find_history_column(table, unused, items), rows.kept)
    if not options.order and (time is not None or not options.time):
        finer = find_finer_times(
            table,
            time,
            plain,
            bool(options.time) and not options.is_inherited("time", options.time),
        )
        loans["finer_times"] = {table.get_reference(c): keys[kept] for c, keys in finer.items()}
    return loans, reading, notes


def _add_history(loans: Loans, table: Table, columns: Columns, kept: Array) -> list[str]:
    count, name = (
        add_history_items(loans, table, columns["history"], kept),
        table.names[columns["history"]],
    )
    if count and loans["rating"] is not None:
        raise InputError(
            f"the items in the column {name!r} have no ratings. Say --read rating=none."
        )
    return [f"Added {count:,} items that only the column {name!r} lists."]


def _check_unread_history(loans: Loans, table: Table, column: int | None, kept: Array) -> None:
    if column is not None and (count := add_history_items(dict(loans), table, column, kept)):
        raise InputError(
            f"the column {table.names[column]!r} lists items, of which {count:,} have no row of "
            f"their user. Say {table.format_choices('history', [column])} if they are the user's "
            "earlier items, or --read history=none to ignore them."
        )


def _check_finer_times(loans: Loans, order: Array) -> None:
    """Raise if an unused column would put a user's rows of equal time in another order."""
    if not loans["finer_times"]:
        return
    keys = [key for key in (loans["user"].codes, loans["part"], loans["time"]) if key is not None]
    tied = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
    for name, values in loans["finer_times"].items():
        if (tied & (values[order][1:] < values[order][:-1])).any():
            raise InputError(
                f"the column {name!r} may be a finer time, and would change the order of a "
                f"user's rows. Say {format_options({'order': name})} to sort rows of equal time "
                "by it, or --read order=none to ignore it."
            )


def _count_repeats(
    owners: Array, items: Array, first: Array, parts: Array | None
) -> dict[str, int]:
    """Count the repeats, and the targets that merging them changes. The rows are in order."""
    counts = {"repeats": int((~first).sum()), "changed_last_items": 0, "held_out_repeats": 0}
    if counts["repeats"]:
        last, last_merged = (
            items[rows][np.cumsum(np.bincount(owners[rows])) - 1] for rows in (slice(None), first)
        )
        counts["changed_last_items"] = int((last != last_merged).sum())
        counts["held_out_repeats"] = 0 if parts is None else int((parts[~first] > 0).sum())
    return counts


def _build_interactions(
    name: str, loans: Loans, reading: dict[str, Any], notes: list[str], works: Path | None
) -> Interactions:
    users, items, times, names = loans["user"], loans["item"], loans["time"], reading["columns"]
    if users.is_in(["NULL"]).any():
        notes.append("NULL counts as one user. If it means none, say --read leave_out=NULL.")
    if items.is_in(["NULL"]).any():
        notes.append("NULL counts as one item. If it means none, empty those cells.")
    order, reading["shuffled"] = order_rows(users, items, *map(loans.get, _SORT_KEYS))
    _check_finer_times(loans, order)
    if reading["shuffled"]:
        subject = "Each user's rows" if times is None else "A user's rows of one date"
        notes.append(
            f"{subject} are sorted by item id, which is no order in time, "
            "so they were shuffled with a fixed seed."
        )
    elif loans["order"] is None and (times is None or (len(times) > 1 and np.ptp(times) == 0)):
        reason = "there are no times" if times is None else "all times are equal"
        notes.append(f"Assumed that each user's rows run from oldest to newest, as {reason}.")
    if works is not None:
        copies, (items, unlisted) = len(items.values), map_to_works(items, works, names["item"])
        reading["works"] = {"copies": copies, "unlisted": unlisted}
        if unlisted:
            notes.append(f"{unlisted:,} items are not in the table of works, and keep their ids.")
    elif is_copy_name(names["item"]):
        notes.append(
            f"The column {names['item']!r} names copies or editions, so one work may count as "
            "several items. --read works=FILE joins them."
        )
    rows, loaned = np.arange(len(users.values)), items.codes[order]
    owners = np.repeat(rows.astype(np.int32), np.bincount(users.codes))
    if reading["times"] == COUNTER and is_position_counter(owners, times[order]):
        times, reading["times"] = None, "positions in each user's history"
        notes.append(
            f"The column {names['time']!r} holds {reading['times']}, not times: "
            "it orders one user's rows, but not those of different users."
        )
    elif reading["times"] == COUNTER:
        notes.append(f"Assumed that {names['time']!r} is a counter, as its numbers are no dates.")
    first = mask_first_loans(owners, loaned)
    reading |= _count_repeats(owners, loaned, first, _take_rows(loans["part"], order))
    order = order[first]
    inferred = reading.pop("inferred_options")
    assumptions = [index for index, note in enumerate(notes) if "Assumed" in note]
    if inferred and assumptions:
        notes[assumptions[-1]] += OPTIONS_PREFIX + format_options(inferred)
    indptr = compute_offsets(np.bincount(owners[first]))
    ratings, parts = _take_rows(loans["rating"], order), _take_rows(loans["part"], order)
    log = Histories(
        indptr, loaned[first], len(items.values), rows, ratings, _take_rows(times, order)
    )
    user_ids, item_ids = (ids.values.to_numpy(zero_copy_only=False) for ids in (users, items))
    dated = reading["times"] != COUNTER
    fields: Any = {"reading": reading, "dated": dated, "parts": parts}
    return Interactions(name, log, user_ids, item_ids, tuple(notes), **fields)


def _take_rows(values: Array | None, rows: Array | slice) -> Array | None:
    return None if values is None else values[rows]
