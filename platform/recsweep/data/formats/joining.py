"""One table from the files of a directory, the sheets of a workbook, or exports pasted together."""

import re
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.data.formats.table import Table, quote_names
from recsweep.data.inference.dates import is_date
from recsweep.data.inference.names import find_roles, fold_name
from recsweep.data.interactions import PARTS
from recsweep.data.options import ReadOptions

PART_COLUMN = "part of the split"


def join_tables(
    tables: dict[str, Table], options: ReadOptions, join_all: bool, advice: str
) -> Table:
    """Join the most log-like `tables`. Unless `join_all`, only periods or parts may differ."""
    keys = {name: set(map(fold_name, table.names)) for name, table in tables.items() if len(table)}
    if not keys:
        raise InputError("it has no rows of data.")
    given = {
        fold_name(name) for name in (options.user, options.item) if name and not name.isdigit()
    }
    scores = {
        n: len(find_roles(tables[n].names) & {"user", "item"} | given & keys[n]) for n in keys
    }
    names = [name for name in keys if join_all or scores[name] == max(scores.values())]
    names.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))
    best, others = [tables[name] for name in names], [name for name in keys if name not in names]
    widest = max(best, key=lambda table: len(table.names))
    part_of = dict(zip(keys, find_parts(list(keys)), strict=True))
    expected, parts = set(map(fold_name, widest.names)), [part_of[name] for name in names]
    fixed = {0, 2} <= set(parts) and min(parts) >= 0
    if join_all and not fixed and len(set(parts)) > 1 and options.part is None:
        raise InputError(
            f"{quote_names(names)} look like a split, which needs train and test files and no "
            "others but validation. Rename them, or say --read part=none to join them."
        )
    # A month that lost its header, or renamed a column, must not be skipped.
    near = [n for n in others if len(keys[n] & expected) >= max(2, len(expected) - 1)]
    near += [n for n in others if not tables[n].has_header and len(keys[n]) == len(expected)]
    if (
        any(keys[n] - expected if tables[n].has_header else keys[n] != expected for n in names)
        or any(_is_one_series([names[0], name]) for name in near)
        or (min(parts) >= 0 and any(part_of[name] >= 0 for name in others))
        or not (join_all or fixed or _is_one_series(names))
    ):
        raise InputError(f"{quote_names(keys)} could each be meant, and are not alike. {advice}")
    notes = [f"Passed over {quote_names(others)}."] if others else []
    if len(best) == 1:
        return replace(widest, notes=(*widest.notes, *notes))
    notes += [f"Joined {quote_names(names)}."]
    for note in dict.fromkeys(note for table in best for note in table.notes):
        notes.append(f"In {quote_names(n for n in names if note in tables[n].notes)}: {note}")
    plain = widest.list_text_columns()
    columns = [[_align_column(table, widest, column) for table in best] for column in plain]
    if fixed:
        columns.append(
            [_repeat_text(PARTS[n], table) for n, table in zip(parts, best, strict=True)]
        )
    return replace(
        widest,
        names=[widest.names[column] for column in plain] + [PART_COLUMN] * fixed,
        columns=list(map(_concatenate_columns, columns)),
        lines=np.concatenate([table.lines for table in best]),
        format={name: value for name, value in widest.format.items() if name != "sheet"},
        notes=tuple(notes),
        sources=tuple(zip(accumulate(map(len, best), initial=0), names, strict=False)),
        encoding_error=next(filter(None, (table.encoding_error for table in best)), ""),
    )


def find_parts(paths: list[str]) -> list[int]:
    """Return each path's index in `PARTS`, or -1, by the innermost component that names a part.

    A component that all `paths` share is ignored.
    """
    components = [re.split(r"[/\\]", path) for path in paths]
    shared = set.intersection(*map(set, components)) if len(paths) > 1 else set()
    named = (
        [parse_part(name) for name in segments if name not in shared] for segments in components
    )
    return [next((part for part in reversed(parts) if part >= 0), -1) for parts in named]


def is_split(paths: list[str]) -> bool:
    """Return whether `paths` include names for both training and test data."""
    return {0, 2} <= set(find_parts(paths))


def parse_part(text: str) -> int:
    """Return the index in `PARTS` of the part that `text` names, or -1."""
    words = r"(?<![a-z])(train|val|dev|test|(?<=\.)base$)(ing|id|idation)?(set|data)?(?![a-z])"
    matches = re.findall(words, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {"train": 0, "base": 0, "val": 1, "dev": 1, "test": 2}[matches[-1][0]] if matches else -1


def realign_columns(table: Table) -> Table:
    """Return `table` with one column order, where concatenated exports each have their own."""
    names, headers = table.names, {0: table.names}
    if not table.format.get("header") or table.sources or len(set(names)) < len(names):
        return table
    for row in np.flatnonzero(pc.is_in(table.columns[-1], pa.array(names)))[:1000].tolist():
        cells = [table.get_texts(column, slice(row, row + 1))[0] for column in range(len(names))]
        if sorted(cells) == sorted(names):
            headers[row] = cells
    spans = list(pairwise([*headers, len(table)]))
    pieces = ([table.columns[headers[a].index(name)][a:b] for a, b in spans] for name in names)
    return replace(table, columns=list(map(_concatenate_columns, pieces)))


def _is_one_series(names: list[str]) -> bool:
    """Return whether `names` differ only in their numbers, months and suffixes."""
    stems = (re.sub(r"\.[a-z]\w{1,6}(\.(gz|bz2|xz))?$", "", name.lower()) for name in names)
    words = [set(re.findall(r"[^\W\d_]+", stem)) for stem in stems]
    return all(is_date(f"1 {word} 2000") for word in set.union(*words) - set.intersection(*words))


def _align_column(table: Table, widest: Table, column: int) -> pa.ChunkedArray:
    keys, expected = list(map(fold_name, table.names)), fold_name(widest.names[column])
    if table.names != widest.names:
        if expected not in keys:
            return _repeat_text("", table)
        column = keys.index(expected)
    first_cells = table.columns[column][:10].to_pylist()
    if any(isinstance(cell, str) and cell.endswith(".0") for cell in first_cells):
        # One file's ids may have become floats, which only the whole of its column shows.
        codes, values = table.encode(column)
        return pa.chunked_array([values.take(codes)])
    return table.columns[column]


def _repeat_text(text: str, table: Table) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(text, len(table))])


def _concatenate_columns(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len({piece.type for piece in pieces}) > 1:
        pieces = [piece.cast(pa.string()) for piece in pieces]
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)
