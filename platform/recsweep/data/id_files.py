"""Small side files: lists of ids, and the work to which each copy belongs."""

from pathlib import Path
from typing import Literal

import pyarrow as pa

from recsweep.core.errors import InputError
from recsweep.data.formats.cells import CodedColumn, sort_codes
from recsweep.data.formats.files import read_table
from recsweep.data.formats.table import Table, prefix_errors
from recsweep.data.inference.names import is_copy_name, match_columns


def read_ids(path: str | Path, role: Literal["user", "item"], column: str = "") -> list[str]:
    """Return the ids in a small file, such as a list of accounts.

    Args:
        path: A table, or a plain list.
        role: Whose ids they are. The column named for it is read, or else the first.
        column: The name of a column to prefer.
    """
    table = read_table(path, use="list")
    columns = _find_named_columns(table, column) or match_columns(table.names, role)
    if len(columns) > 1:
        names = " and ".join(repr(table.names[index]) for index in columns)
        raise InputError(f"{path}: both {names} could hold the {role} ids. Keep one of them.")
    is_one_line = len(table) == 1 and not table.has_header
    indices = range(len(table.names)) if is_one_line else columns or [0]
    # A first row of unknown words, such as `ILL, Interlibrary loans`, may be no header.
    first = table.names[:1] if table.format.get("header") and not columns else []
    ids = first + [id_ for index in indices for id_ in table.get_texts(index) if id_]
    if table.encoding_error and not "".join(ids).isascii():
        raise InputError(f"{path}: its text encoding is ambiguous. Save it as UTF-8.")
    return ids


def map_to_works(copies: CodedColumn, path: Path, column: str) -> tuple[CodedColumn, int]:
    """Return each row's work, and the number of copies that `path` omits, which keep their ids."""
    ids, works = copies.values.to_pylist(), _read_works(path, column)
    unlisted = {id_ for id_ in ids if id_ not in works}
    if len(unlisted) == len(ids):
        raise InputError(f"--read works: it lists none of the log's items, such as {ids[0]!r}.")
    if conflicts := sorted(unlisted & set(works.values())):
        raise InputError(
            f"--read works: {conflicts[0]!r} is the id of a work, and also of an item that the "
            "table does not list. Add a row for that item."
        )
    named = pa.array([works.get(id_, id_) for id_ in ids])
    return sort_codes(CodedColumn(copies.codes, named)), len(unlisted)


def _read_works(path: Path, column: str) -> dict[str, str]:
    """Return a map from copy id to work id. `column` is the log's header for its copies."""
    table = read_table(path)
    with prefix_errors(path):
        if len(table.names) < 2:
            raise InputError("it needs two columns: the copy, then its work.")
        copies = [index for index, name in enumerate(table.names) if is_copy_name(name)]
        copy = (_find_named_columns(table, column) or copies or [0])[0]
        others = [index for index in range(len(table.names)) if index != copy]
        named = match_columns([table.names[index] for index in others], "item")
        if len(others) > 1 and len(named) != 1:
            raise InputError("keep two of its columns: the copy, then its work.")
        work = others[named[0] if named else 0]

        works: dict[str, str] = {}
        for line, id_, work_id in zip(
            table.lines, table.get_texts(copy), table.get_texts(work), strict=True
        ):
            if id_ and work_id and works.setdefault(id_, work_id) != work_id:
                raise InputError(
                    f"{table.unit} {line} puts {id_!r} in the work {work_id!r}, "
                    f"but an earlier one puts it in {works[id_]!r}."
                )
        return works


def _find_named_columns(table: Table, name: str) -> list[int]:
    matches = [
        index for index, header in enumerate(table.names) if header.casefold() == name.casefold()
    ]
    return matches if table.has_header else []
