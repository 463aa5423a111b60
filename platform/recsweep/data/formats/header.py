"""Which of a table's first rows names its columns."""

import re
from collections.abc import Sequence

from recsweep.core.errors import InputError
from recsweep.data.inference.names import find_roles, fold_name
from recsweep.data.options import NO_COLUMN, ReadOptions

SAMPLE_ROWS = 60

Rows = Sequence[Sequence[str]]


def find_header(rows: Rows, lines: Sequence[int], options: ReadOptions) -> tuple[list[str], int]:
    """Return the header's cells, if any, and how many of `rows` precede the data."""
    index = None if options.header == 0 else _find_header_index(rows, lines, options)
    return ([], 0) if index is None else (list(rows[index]), index + 1)


def _find_header_index(rows: Rows, lines: Sequence[int], options: ReadOptions) -> int | None:
    if options.header is not None:
        if options.header not in lines:
            raise InputError(f"--read header={options.header}: no row starts on that line.")
        return lines.index(options.header)
    given = (options.user, options.item, options.time, options.rating)
    named = {fold_name(name) for name in given if name and not name.isdigit()} - {NO_COLUMN, ""}
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    widths = sorted(len(cells) for cells in filled if cells)
    if not widths:
        return None
    scores = [_score_header(cells, named, widths[len(widths) // 2]) for cells in filled]
    if max(scores):
        return scores.index(max(scores))
    first = next(index for index, cells in enumerate(filled) if len(cells) >= min(2, widths[-1]))
    return first if _differs_from_data(rows[first], rows[first + 1 :]) else None


def make_column_names(header: Sequence[str], width: int) -> list[str]:
    """Return `width` names from `header`. An unnamed column gets its number, from 1."""
    names = [" ".join(cell.split()).strip('"') for cell in header] + [""] * width
    return [name or str(number) for number, name in enumerate(names[:width], 1)]


def _score_header(cells: list[str], named: set[str], usual_width: int) -> int:
    """Score how much `cells` resemble a header. Data may hold one word like `Book` or `Student`."""
    # `Patron:, All, Item:, All` is a report's list of its filters.
    labelled = any(cell.endswith(":") for cell in cells[::2]) and not cells[-1].endswith(":")
    words = [cell for cell in (cells[1::2] if labelled else cells) if any(map(str.isalpha, cell))]
    found_roles = find_roles(words) if words else set()
    has_ids = {"user", "item"} <= found_roles
    if not has_ids and any(re.fullmatch(r"\d[\d\W]*", cell) for cell in cells):
        return 0
    score = len(found_roles) + 2 * has_ids + 2 * len(named & set(map(fold_name, cells)))
    return score if score > 1 or len(cells) >= usual_width else 0


def _differs_from_data(first: Sequence[str], rest: Rows) -> bool:
    """Return whether `first` has no numbers, and a word above a numeric column of `rest`."""
    if len(first) < 2 or any(cell.strip()[:1].isdigit() for cell in first):
        return False
    for column, cell in enumerate(first):
        below = [row[column].strip() for row in rest if column < len(row) and row[column].strip()]
        numbers = r"[\d\W]+" if re.search(r"\d", cell) else r"(?s).*\d.*"
        if cell.strip() and below and all(re.fullmatch(numbers, value) for value in below):
            return True
    return False
