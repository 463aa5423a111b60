"""Parquet, JSON and DataFrames. Their columns keep their types, which saves parsing them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from recsweep.core.errors import InputError
from recsweep.core.items import LIST_SEPARATOR
from recsweep.data.formats import limits
from recsweep.data.formats.cells import encode_column
from recsweep.data.formats.header import make_column_names
from recsweep.data.formats.table import Table
from recsweep.data.inference.names import fold_name


def read_parquet(source: IO[bytes]) -> Table:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(source) as file:
            metadata = file.metadata
            limits.check_size(metadata.num_rows, limits.MAX_ROWS, "rows")
            limits.check_size(metadata.num_rows * metadata.num_columns, limits.MAX_CELLS, "cells")
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            limits.check_size(
                sum(group.total_byte_size for group in groups), limits.MAX_BYTES, "bytes"
            )
            table = file.read()
    except pa.ArrowException as error:
        raise InputError(f"it can't be read as Parquet ({error}).") from None
    return _wrap_table(table, "Parquet")


def read_json_lines(data: bytes) -> Table:
    try:
        blocks = pa.json.ReadOptions(block_size=4 * limits.MAX_LINE_BYTES)
        table = pa.json.read_json(pa.py_buffer(data), read_options=blocks).flatten()
    except pa.ArrowException as error:
        raise InputError(f"it is JSON that can't be read as a table of lines ({error}).") from None
    if len(table) == 1 and any(map(pa.types.is_nested, table.schema.types)):
        raise InputError("it is one JSON document. Save it as CSV or JSON Lines.")
    return _wrap_table(table, "JSON Lines")


def read_json_document(data: bytes) -> Table | None:
    """Read a list of records, or a map from ids to records or attributes; None for other text."""
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not re.match(rb'\s*(\[\s*)?\{\s*"', data):
            return None  # It may be JSON Lines, or a table.
        raise InputError(
            f"its JSON is broken at line {error.lineno}, column {error.colno} ({error.msg})."
        ) from None
    except (ValueError, RecursionError):
        return None
    if isinstance(document, dict) and not _is_record(document):
        document = [
            {"item": item} | {name: cell for name, cell in fields.items() if name != "item"}
            if isinstance(fields, dict)
            else {"item": item, "attributes": fields}
            for item, fields in document.items()
        ]
    records = document if isinstance(document, list) else [document]
    if not records or not all(isinstance(record, dict) for record in records):
        return None
    return _tabulate_records(records, "JSON")


def read_python_lines(data: bytes) -> Table:
    """Parse, without running it, a Python dict on each line, as in older Amazon and Steam files."""
    records, numbers = [], []
    with warnings.catch_warnings(action="ignore"):  # Titles hold invalid escapes.
        for number, line in enumerate(data.split(b"\n"), 1):
            if not line.strip():
                continue
            try:
                records.append({**ast.literal_eval(line.decode().strip())})
            except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
                raise InputError(f"line {number} is not a Python dict of literals.") from None
            numbers.append(number)
    table = _tabulate_records(records, "Python literals")
    return replace(table, lines=np.array(numbers), unit="line")


def _tabulate_records(records: list[dict[Any, Any]], kind: str) -> Table:
    names = list(dict.fromkeys(name for record in records for name in record))
    limits.check_size(len(names), limits.MAX_COLUMNS, "columns")
    try:
        columns = [
            pa.array([_format_cell(record.get(name)) for record in records]) for name in names
        ]
        return _wrap_table(pa.table(columns, list(map(str, names))), kind)
    except (UnicodeError, RecursionError):
        raise InputError(f"it is {kind} with broken text, or nested too deeply.") from None


def _is_record(document: dict[str, Any]) -> bool:
    return any(fold_name(name) in ("id", "item", "itemid", "title") for name in document)


def _format_cell(value: Any) -> str:
    if isinstance(value, list | dict):
        values = value.values() if isinstance(value, dict) else value
        return LIST_SEPARATOR.join(filter(None, map(_format_cell, values)))
    return "" if value is None or value != value else str(value)


def read_frame(frame: Any) -> Table:
    if not hasattr(frame, "iloc"):
        raise InputError(f"Data is a path or a pandas DataFrame, not {type(frame).__name__}.")
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    columns = [_convert_series(series) for _, series in frame.items()]
    return _wrap_table(pa.table(columns, list(map(str, frame.columns))), "DataFrame")


def _convert_series(series: Any) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError):
        if "extension<pandas" not in str((values := pa.array(series, from_pandas=True)).type):
            return values
    # Periods, intervals, or a mix of text and numbers.
    return pa.array(series.astype("str"), from_pandas=True)


def _simplify_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast dictionaries, views, UUIDs and decimals, which many Arrow functions don't accept."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type in (pa.uuid(), pa.binary(16)):
        codes, values = encode_column(column.cast(pa.binary(16)))
        texts = [value and str(UUID(bytes=value)) for value in values.to_pylist()]
        return pa.chunked_array([pa.array(texts, pa.string()).take(codes)])
    if pa.types.is_decimal(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$|^(0)E-\d+$", r"\1")
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _wrap_table(table: pa.Table, kind: str) -> Table:
    has_header = table.column_names != list(map(str, range(table.num_columns)))
    names = table.column_names if has_header else make_column_names([], table.num_columns)
    columns = list(map(_simplify_type, table.columns))
    return Table(names, columns, has_header, range(1, len(table) + 1), {"kind": kind})
