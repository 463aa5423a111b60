"""Excel and OpenDocument workbooks, and the web pages that some systems export as such."""

import re
import zipfile
from fnmatch import fnmatch
from itertools import zip_longest
from typing import IO, Any

import pyarrow as pa
import python_calamine as calamine

from recsweep.core.errors import InputError
from recsweep.data.formats import limits
from recsweep.data.formats.header import SAMPLE_ROWS, find_header, make_column_names
from recsweep.data.formats.joining import join_tables
from recsweep.data.formats.table import Table, quote_names
from recsweep.data.options import ReadOptions


def read_workbook(file: IO[bytes], options: ReadOptions) -> Table:
    if zipfile.is_zipfile(file):
        _check_extent(file)
    file.seek(0)
    try:
        with calamine.CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: _read_sheet(book, name, options)
                for name in _select_sheets(book, options.sheet)
            }
    except calamine.CalamineError as error:
        raise InputError(f"it can't be read as a workbook ({error}).") from None
    advice = "Choose with --read sheet=NAME, or join some with a pattern such as sheet='2024*'."
    return join_tables(sheets, options, bool(options.sheet), advice)


def read_html(data: bytes, options: ReadOptions) -> Table:
    from lxml import html

    page = html.fromstring(data, parser=html.HTMLParser(encoding="utf-8", huge_tree=True))
    rows = page.xpath("//tr[not(.//tr)]")
    if not rows or page.xpath("//td[@rowspan > 1]"):
        kind = (
            "a JSON array" if data.lstrip().startswith(b"[") else "XML, or HTML with no plain table"
        )
        raise InputError(f"it is {kind}. Save it as CSV, JSON Lines or an xlsx workbook.")
    cells = [[cell.text_content() for cell in row.xpath("td|th")] for row in rows]
    return _build_table(cells, 1, {"kind": "web page"}, options)


def _check_extent(file: IO[bytes]) -> None:
    """Limit each sheet's extent: it is read as a dense block, so one far cell can fill memory."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3}\d+)"', sheet.read(4096))
                if corner:
                    row, column = xl_cell_to_rowcol(corner[1].decode())
                    cells = (row + 1) * (column + 1)
                    limits.check_size(cells, limits.MAX_SHEET_CELLS, "cells in a sheet")


def _select_sheets(book: calamine.CalamineWorkbook, pattern: str | None) -> list[str]:
    names = book.sheet_names
    if pattern is None:
        plain = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == plain]
    matches = [name for name in names if fnmatch(name.casefold(), pattern.casefold())]
    if matches := matches or [
        name for number, name in enumerate(names, 1) if str(number) == pattern
    ]:
        return matches
    raise InputError(f"--read sheet={pattern}: its sheets are {quote_names(names)}.")


def _read_sheet(book: calamine.CalamineWorkbook, name: str, options: ReadOptions) -> Table:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    # A patron's cell is often merged down over all of their loans.
    for (first, column), (last, _) in sheet.merged_cell_ranges or []:
        if first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return _build_table(rows, top + 1, {"kind": "workbook", "sheet": name}, options)


def _build_table(
    rows: list[list[Any]], first: int, source: dict[str, Any], options: ReadOptions
) -> Table:
    lines = range(first, first + len(rows))
    sample = [list(map(_format_cell, row)) for row in rows[: SAMPLE_ROWS + (options.header or 0)]]
    header, skipped = find_header(sample, lines, options) if rows else ([], 0)
    cells = zip_longest(*rows[skipped:], fillvalue="")
    columns = [pa.chunked_array([list(map(_format_cell, column))], pa.string()) for column in cells]
    source["header"] = lines[skipped - 1] if skipped else None
    return Table(
        make_column_names(header, len(columns)), columns, skipped > 0, lines[skipped:], source
    )


def _format_cell(cell: object) -> str:
    # Spreadsheets keep 15 digits. A longer id has lost some, and its exponent gets it refused.
    return f"{cell:.15g}" if type(cell) is float else str(cell)
