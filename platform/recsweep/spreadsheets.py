"""Tables written so that text stays text in a spreadsheet."""

import codecs
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.files import replace_atomically

if TYPE_CHECKING:
    import pandas as pd

XLSX_ROWS = 2**20 - 1
_CHUNK_ROWS = 10_000
_FORMULA = r"^([\s\x00]*[=+\-@＝＋－＠]|[\t\r])"  # noqa: RUF001 (Excel runs the wide forms too)
_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"


def write_table(table: "pd.DataFrame", path: Path, *, private: bool = False) -> None:
    """Write `table`, without its index, in the format that the suffix of `path` names."""
    check_table_path(path, len(table))
    mixed = [name for name, kind in table.dtypes.items() if kind == "object"]
    table = table.astype(dict.fromkeys(mixed, "str")).rename(columns=str)
    try:
        with replace_atomically(path, private=private) as partial:
            _WRITERS[path.suffix.lower()](table, partial)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror or error}.") from error


def check_table_path(path: Path, row_count: int = 0) -> None:
    """Raise `InputError` if `write_table` would reject `path` or `row_count`."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Can't write {path}: the name must end in {' or '.join(_WRITERS)}.")
    if not path.parent.is_dir():
        raise InputError(f"Can't write {path}: there is no directory {path.parent}.")
    if path.suffix.lower() == ".xlsx" and row_count > XLSX_ROWS:
        raise InputError(
            f"Can't write {path}: a worksheet holds {XLSX_ROWS:,} rows and this table has "
            f"{row_count:,}. Use .csv or .parquet."
        )


def _escape_formulas(text: Any) -> Any:
    """Prefix an apostrophe to each value that a spreadsheet would run, except plain numbers."""
    text = text.cast(pa.large_string())
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(is_formula).as_py():
        return text
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _write_csv(table: "pd.DataFrame", path: Path) -> None:
    from pyarrow import csv

    text_columns = table.select_dtypes(["string", "category"]).columns
    columns = [
        _escape_formulas(pa.array(cells.astype("str"))) if name in text_columns else pa.array(cells)
        for name, cells in table.items()
    ]
    names = _escape_formulas(pa.array(table.columns.tolist())).to_pylist()
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Without it, Excel garbles accents.
        # Arrow quotes all text, so that no other separator inside it can start a new cell.
        csv.write_csv(pa.table(columns, names), file)


def _write_parquet(table: "pd.DataFrame", path: Path) -> None:
    table.to_parquet(path, index=False)


def _write_xlsx(table: "pd.DataFrame", path: Path) -> None:
    import xlsxwriter

    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(_iter_rows(table)):
            for column, cell in enumerate(cells):
                _write_cell(sheet, row, column, cell)


def _iter_rows(table: "pd.DataFrame") -> Iterator[Iterable[Any]]:
    yield table.columns
    for start in range(0, len(table), _CHUNK_ROWS):
        rows = table.iloc[start : start + _CHUNK_ROWS].astype(object)
        yield from rows.where(rows.notna(), None).to_numpy().tolist()


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, int | float) and math.isfinite(cell):
        sheet.write_number(row, column, cell)
    elif isinstance(cell, str) and cell.startswith("<r>") and cell.endswith("</r>"):
        # XlsxWriter would copy such text into the sheet as its own markup.
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
    elif cell is not None:
        sheet.write_string(row, column, str(cell))


_WRITERS: dict[str, Callable[["pd.DataFrame", Path], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
}
