"""Cells that list several items: in the item column, or in a column of earlier items."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.formats.cells import CodedColumn, clean_values, encode_column, sort_codes
from recsweep.data.formats.table import Table
from recsweep.data.options import NO_COLUMN, ReadOptions, format_options

SAMPLE_SIZE = 5000
SEPARATORS = "|;,^ "
_BRACKETS = r"^[\[({]|[\])}]$"


def expand_item_lists(table: Table, column: int, options: ReadOptions) -> Table:
    """Return the table with a row for each item of a cell, or raise if a cell may be a list.

    Args:
        table: The log.
        column: Its item column. Arrow's lists and RecBole's `token_seq` need no option.
        options: Its `item_separator` says what separates the items.
    """
    separator = options.item_separator
    if separator is None and table.names[column].endswith(":token_seq"):
        separator = " "
    if separator == NO_COLUMN:
        return table
    if separator is None and not _is_list(table, column):
        _reject_lists(table, column)
        return table
    rows, items = _split_cells(table, column, separator or " ")
    starts = np.searchsorted(rows, [start for start, _ in table.sources]).tolist()
    return replace(
        table,
        columns=[
            pa.chunked_array([items]) if index == column else cells.take(rows)
            for index, cells in enumerate(table.columns)
        ],
        lines=np.asarray(table.lines)[rows],
        sources=tuple(zip(starts, (name for _, name in table.sources), strict=True)),
    )


def find_history_column(table: Table, unused: list[int], items: CodedColumn) -> int | None:
    """Return a column whose cells list the log's items, and do not describe the row's item.

    Args:
        table: The log.
        unused: The columns to consider.
        items: The item of each row.
    """
    for column in unused:
        kind = table.columns[column].type
        if not (
            _is_list(table, column) or pa.types.is_string(kind) or pa.types.is_large_string(kind)
        ):
            continue
        sample = table.sample
        try:
            rows, tokens = _split_cells(sample, column, _find_separator(sample, column))
        except InputError:
            continue
        is_named = re.search(r"(?i)hist|item.*(list|seq)|prev.*item", table.names[column])
        if np.bincount(rows).max() < (2 if is_named else 3):
            continue
        known_share = pc.is_in(tokens, items.values).true_count / len(tokens)
        if is_named and known_share:
            return column
        if known_share > 0.5:
            cells = map(str, table.columns[column][:SAMPLE_SIZE].to_pylist())
            pairs = set(zip(items.codes[:SAMPLE_SIZE].tolist(), cells, strict=True))
            if len(pairs) > len(dict(pairs)):
                return column
    return None


def add_history_items(loans: dict[str, Any], table: Table, column: int, kept: Array) -> int:
    """Add to `loans` each listed item for which its user has no row, and return their number.

    Such an item is training data, and has the time of the first row that lists it.

    Args:
        loans: For each role, the values of the kept rows.
        table: The log.
        column: The column of earlier items.
        kept: A mask of the rows of `table` that `loans` holds.
    """
    table = replace(
        table,
        columns=[table.columns[column].filter(kept)],
        names=[table.names[column]],
        lines=range(kept.sum()),
    )
    rows, tokens = _split_cells(table, 0, _find_separator(table, 0))
    is_item = np.asarray(pc.not_equal(tokens, ""))
    rows, (codes, values) = rows[is_item], encode_column(tokens.filter(is_item))
    users, items, row_count = loans["user"], loans["item"], len(table)
    codes = np.concatenate([items.codes, codes + len(items.values)])
    items = sort_codes(CodedColumn(codes, pa.concat_arrays([items.values, values])))
    lengths = np.bincount(rows, minlength=row_count)
    positions = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
    rows = np.concatenate([np.arange(row_count), rows])
    pairs = users.codes[rows].astype(np.int64) * len(items.values) + items.codes
    # The rows' own items come first, and then the listed ones from the earliest row on.
    keys = [loans[role][rows] for role in ("time", "part") if loans[role] is not None]
    by_age = np.lexsort([*keys, np.arange(len(rows)) >= row_count])
    first = by_age[np.unique(pairs[by_age], return_index=True)[1]]
    added = np.sort(first[first >= row_count])
    entries = np.concatenate([np.arange(row_count), added])
    for role in ("time", "rating", "part", "order"):
        loans[role] = None if loans[role] is None else loans[role][rows[entries]]
    if loans["part"] is not None:
        loans["part"][row_count:] = 0
    loans["position"] = np.concatenate([lengths, positions[added - row_count]])
    loans["user"] = CodedColumn(users.codes[rows[entries]], users.values)
    loans["item"] = CodedColumn(items.codes[entries], items.values)
    return len(added)


def _is_list(table: Table, column: int) -> bool:
    return "list<" in str(table.columns[column].type)


def _find_separator(table: Table, column: int) -> str:
    text = "" if _is_list(table, column) else "".join(table.sample.get_texts(column))
    return next((separator for separator in SEPARATORS if separator in text), " ")


def _split_cells(table: Table, column: int, separator: str) -> tuple[Array, pa.Array]:
    """Return each listed id's row, and the ids. A cell without any gives one empty id."""
    if _is_list(table, column):
        try:
            lists = table.columns[column].cast(pa.large_list(pa.string())).combine_chunks()
        except pa.ArrowException:
            raise InputError(f"the column {table.names[column]!r} does not list ids.") from None
    else:
        codes, values = table.encode(column)
        values = pc.replace_substring_regex(values, _BRACKETS, "").cast(pa.large_string())
        lists = pc.split_pattern(values, separator).take(codes)
    rows = pc.list_parent_indices(lists).to_numpy()
    codes, values = encode_column(lists.flatten())
    ids = clean_values(pc.utf8_trim(values, " '")).take(codes)
    is_id = np.asarray(pc.not_equal(ids, ""))
    empty_rows = np.flatnonzero(np.bincount(rows[is_id], minlength=len(lists)) == 0)
    rows = np.concatenate([rows[is_id], empty_rows])
    ids = pa.concat_arrays([ids.filter(is_id), pa.repeat("", len(empty_rows))])
    order = np.argsort(rows, kind="stable")
    return rows[order], ids.take(order)


def _reject_lists(table: Table, column: int) -> None:
    """In lists, unlike titles or spaced ISBNs, an id is first in one cell and later in another."""
    if "string" not in str(table.columns[column].type):
        return
    cells = [*table.get_texts(column, slice(SAMPLE_SIZE)), *table.sample.get_texts(column)]
    cells = [re.sub(_BRACKETS, "", cell) for cell in dict.fromkeys(cells)]
    for separator in (char for char in SEPARATORS if any(char in cell for cell in cells)):
        lists = [[id_.strip(" '") for id_ in cell.split(separator)] for cell in cells]
        numbered_lists = [ids for ids in lists if all(re.fullmatch(r"\S*\d\S*", i) for i in ids)]
        if separator == " " and 2 * len(numbered_lists) < len(lists):
            continue
        lists = numbered_lists if separator == " " else lists
        later = {id_ for ids in lists for id_ in ids[1:] if id_}
        repeats = len(later & {ids[0] for ids in lists}) > len(later) / 5
        # Few long lists over a large catalogue may share no id.
        shapes = {re.sub(r"\d+", "0", id_) for ids in lists for id_ in ids}
        lengths = set(map(len, numbered_lists))
        if repeats or (len(shapes) == 1 and (len(lengths) > 3 or max(lengths, default=0) > 5)):
            longest = max(lists, key=len)
            example = separator.join(longest)[:40]
            raise InputError(
                f"the column {table.names[column]!r} may list several items in a cell, as in "
                f"{example!r}. Say {format_options({'item_separator': separator})} to split the "
                "cells, or --read item_separator=none if each is one id."
            )
