"""CSV and its relatives. Every line is read as a row, is part of one, or is reported."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.formats import limits
from recsweep.data.formats.dialect import find_separator, repair_quotes
from recsweep.data.formats.header import SAMPLE_ROWS, find_header, make_column_names
from recsweep.data.formats.table import Table, format_rows
from recsweep.data.options import ReadOptions

UNIT_SEPARATOR = "\x1f"
"""Replaces `::`, and is the separator of a file with one column."""


def read_delimited(data: bytes, encoding: str, options: ReadOptions, spaces: bool) -> Table:
    """Parse UTF-8 `data`. Without `spaces`, a file with no other separator has one column."""
    data += b"" if data.endswith(b"\n") else b"\n"
    delimiter = options.separator or find_separator(data, spaces)
    separator = delimiter if len(delimiter) == 1 else UNIT_SEPARATOR
    if delimiter == "::":
        data = data.replace(b"::", separator.encode())
    elif delimiter == " " and any(gap in data for gap in (b"  ", b"\n ")):
        data = re.sub(rb"(?m)^ +|(?<= ) +", b"", data)
    limits.check_size(count := data.count(b"\n"), limits.MAX_ROWS, "rows")
    notes = []
    lines: range | Array = range(1, count + 1)
    # The format with `::` has no quoting.
    if quoted := delimiter != "::" and b'"' in data:
        data, repaired, multiline = repair_quotes(data, separator.encode())
        if repaired:
            notes.append(
                f"Mended {format_rows(len(repaired), 'with stray or escaped quotes', repaired)}."
            )
        if multiline:
            notes.append(
                f"Read {format_rows(len(multiline), 'with a line break in it', [*multiline])}."
            )
            lines = np.delete(
                lines, [n + k for n, extra in multiline.items() for k in range(extra)]
            )

    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    dialect: Any = {
        "delimiter": separator,
        "quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    }
    reader = csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8"), **dialect)
    rows = list(islice(reader, SAMPLE_ROWS + (options.header or 0)))
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError("it is empty.")
    limits.check_size(max(map(len, rows)), limits.MAX_COLUMNS, "columns")
    header, skipped = find_header(rows, list(lines[: len(rows)]), options)
    widths = Counter(len(row) for row in rows[skipped:] if len(row) > 1)
    width = max(len(header), widths.most_common(1)[0][0] if widths else 1)
    limits.check_size(count * width, limits.MAX_CELLS, "cells")

    regular, texts = _parse_rows(data, separator, quoted, width)
    ragged = dict(zip(texts, csv.reader(texts.values(), **dialect), strict=True))
    # No value contains a tab, so two quotes on a short line are both stray.
    tabbed = {row: text.split("\t") for row, text in texts.items() if separator == "\t"}
    ragged |= {row: cells for row, cells in tabbed.items() if len(cells) == width}
    ragged = {row: cells for row, cells in ragged.items() if row >= skipped}
    bad = [row for row, cells in ragged.items() if "".join(cells[width:]).strip()]
    if bad and options.bad_rows == "stop":
        raise InputError(
            f"line {lines[bad[0]]} has {len(ragged[bad[0]])} values where others have {width}. "
            f"Put quotes around a value that holds {separator!r}, or say --read bad_rows=drop."
            + " If each line is a user and their items, say --read layout=sequences."
            * (not header)
        )
    if bad:
        skips = [lines[row] for row in bad]
        notes.append(f"Left out {format_rows(len(bad), 'with too many values', skips)}.")
        lines = np.delete(lines, bad)
    body = regular[skipped - (len(texts) - len(ragged)) :]
    if short := sorted(ragged.keys() - set(bad)):
        padded = zip(*((ragged[row] + [""] * width)[:width] for row in short), strict=True)
        slots = np.array(short) - skipped - np.searchsorted(bad, short) - np.arange(len(short))
        order = np.insert(np.arange(len(body)), slots, len(body) + np.arange(len(short)))
        body = pa.concat_tables([body, pa.table(list(map(list, padded)), schema=body.schema)])
        body = body if slots[0] == len(body) - len(short) else body.take(order)
    file_format = {
        "kind": "text",
        "encoding": encoding,
        "separator": delimiter,
        "header": int(lines[skipped - 1]) if skipped else None,
    }
    table = Table(
        make_column_names(header, width),
        body.columns,
        skipped > 0,
        lines[skipped:],
        file_format,
        "line",
        tuple(notes),
    )
    for column in range(len(header) or width, width):
        filled = table.encode(column).matches(".")
        table.reject_rows(column, filled, "has no name in the header. Give every column a name.")
    return table


def _parse_rows(
    data: bytes, separator: str, quoted: bool, width: int
) -> tuple[pa.Table, dict[int, str]]:
    """Return the rows with `width` values, and the text of each other row by its index."""
    ragged: dict[int, str] = {}

    def skip_invalid_row(row: pa.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(width)))
    # Rows are numbered only on one thread.
    reading = pa.csv.ReadOptions(
        use_threads=False, block_size=4 * limits.MAX_LINE_BYTES, column_names=names
    )
    parsing = pa.csv.ParseOptions(
        delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted
    )
    parsing.ignore_empty_lines, parsing.invalid_row_handler = False, skip_invalid_row
    types = pa.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string()))
    try:
        return pa.csv.read_csv(pa.py_buffer(data), reading, parsing, types), ragged
    except pa.ArrowInvalid as error:
        raise InputError(f"it can't be read as a table ({error}).") from None
