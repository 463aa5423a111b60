"""A table of any format, before its columns are given a meaning."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.core.items import LIST_SEPARATOR
from recsweep.core.settings import suggest_name
from recsweep.data.formats.cells import CodedColumn, clean_values, encode_column
from recsweep.data.inference.names import fold_name

SAMPLE_RUNS, RUN_ROWS = 10, 20


@dataclass(frozen=True, eq=False)
class Table:
    names: list[str]
    """Without a header: "1", "2" and so on."""
    columns: list[pa.ChunkedArray]
    has_header: bool
    lines: range | Array
    """Where each row is in its file, counted from 1."""
    format: dict[str, Any]
    """The kind of file, and its encoding, separator or sheet."""
    unit: str = "row"
    notes: tuple[str, ...] = ()
    sources: tuple[tuple[int, str], ...] = ()
    """The first row and the name of each file or sheet, where several were joined."""
    encoding_error: str = ""
    """The message for text outside ASCII, where the file's encoding is ambiguous."""

    def __len__(self) -> int:
        return len(self.lines)

    def get_line(self, row: int) -> int | str:
        names = [name for start, name in self.sources if start <= row]
        return f"{self.lines[row]} of {names[-1]}" if names else int(self.lines[row])

    def encode(
        self, column: int, rows: Array | slice = slice(None), as_ids: bool = True
    ) -> CodedColumn:
        """Encode `column` at `rows`, a slice or a mask. Cleaning can make two values equal."""
        values = self.columns[column]
        try:
            codes, distinct = encode_column(
                values[rows] if type(rows) is slice else values.filter(rows)
            )
            return CodedColumn(codes, clean_values(distinct, as_ids))
        except pa.ArrowException:
            name = self.names[column]
            raise InputError(f"the column {name!r} holds {values.type}, not text.") from None

    def get_texts(
        self, column: int, rows: Array | slice = slice(None), as_ids: bool = True
    ) -> list[str]:
        """Return cleaned cells, with "" for an empty one. Only `as_ids` folds full-width forms."""
        codes, values = self.encode(column, rows, as_ids)
        return list(values.take(codes).to_pylist())

    def check_encoding(self, texts: pa.Array) -> None:
        """Raise `InputError` if an ambiguous encoding may have garbled `texts`."""
        if self.encoding_error and pc.string_is_ascii(texts).false_count:
            raise InputError(self.encoding_error)

    def list_text_columns(self) -> list[int]:
        """Return the columns that cast to text: not bytes, or types such as `list<int64>`."""
        types = enumerate(str(column.type) for column in self.columns)
        return [c for c, kind in types if "<" not in kind and "binary" not in kind]

    def convert_to_text(self) -> "Table":
        """Return the table with its lists joined, and without its other non-text columns."""
        joined = replace(self, columns=list(map(_join_lists, self.columns)))
        plain = joined.list_text_columns()
        names, columns = ([values[c] for c in plain] for values in (self.names, joined.columns))
        return replace(self, names=names, columns=columns)

    @cached_property
    def sample(self) -> "Table":
        """A few runs of rows from all over the table."""
        starts = range(0, len(self), max(RUN_ROWS, len(self) // SAMPLE_RUNS))
        runs = [pa.table(self.columns, self.names)[start : start + RUN_ROWS] for start in starts]
        rows = pa.concat_tables(runs).combine_chunks()
        return replace(self, columns=rows.columns, lines=range(len(rows)))

    def replace_column(self, column: int, values: pa.ChunkedArray) -> "Table":
        return replace(self, columns=[*self.columns[:column], values, *self.columns[column + 1 :]])

    def find_column(self, name: str, option: str) -> int:
        """Return the index of the column with the header or number `name`, given for `option`."""
        numbers = [str(number) for number in range(1, len(self.names) + 1)]
        keys = list(map(fold_name, self.names))
        for known, query in ((self.names, name), (numbers, name), (keys, fold_name(name) or name)):
            if known.count(query) > 1:
                raise InputError(f"--read {option}: two columns are {name!r}. Give a number.")
            if query in known:
                return known.index(query)
        hint = suggest_name(name, self.names)
        raise InputError(
            f"--read {option}={name}: the columns are {quote_names(self.names)}.{hint}"
        )

    def get_reference(self, column: int) -> str:
        """Return the column's name, or its number if the name is not unique."""
        name = self.names[column]
        return name if self.names.count(name) == 1 else str(column + 1)

    def format_choices(self, role: str, columns: list[int], suffix: str = "") -> str:
        """Return the `--read` options that would choose each of `columns` for `role`."""
        names = map(self.get_reference, columns)
        return " or ".join("--read " + shlex.quote(f"{role}={name}{suffix}") for name in names)

    def reject_rows(self, column: int, invalid: Array, problem: str) -> None:
        """Raise `InputError` for the first row in the mask `invalid`, if there is one."""
        if invalid.any():
            row, name = int(np.argmax(invalid)), self.names[column]
            value = self.get_texts(column, slice(row, row + 1))[0][:60]
            location = f"{self.unit} {self.get_line(row)}"
            raise InputError(f"{location}: {value!r} in the column {name!r} {problem}")


def _join_lists(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if "list<" in str(column.type):
        with suppress(pa.ArrowException):
            lists = column.cast(pa.list_(pa.string())).to_pylist()
            cells = [LIST_SEPARATOR.join(filter(None, values or ())) for values in lists]
            return pa.chunked_array([cells], pa.string())
    return column


def quote_names(names: Iterable[str], separator: str = ", ") -> str:
    return separator.join(repr(name[:40]) for name in list(names)[:40])


def format_rows(count: int, description: str, lines: list[Any], unit: str = "line") -> str:
    """Return text such as `2 rows without an id (lines 4, 8)`."""
    shown, plural = ", ".join(map(str, lines[:10])) + ", ..." * (count > 10), "s" * (count > 1)
    return f"{count:,} row{plural} {description} ({unit}{plural} {shown})"


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Prefix `source` to the message of an `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error.__cause__
