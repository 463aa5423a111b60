"""Benchmark layouts: histories on one line each, Coat's matrices, and files of categories."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.data.catalogue.model import encode_labels
from recsweep.data.formats.table import Table
from recsweep.data.interactions import Interactions
from recsweep.data.options import ReadOptions

COAT_LOG, COAT_REWARDS = "train.ascii", "coat_pseudoGT_ratingM.ascii"
COAT_FEATURES = "item_features.ascii"
_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
MOVIELENS_HEADERS = {
    "movies.dat": ["item", "title", "genres"],
    "u.item": ["item", "title", "release date", "video release date", "url", *_GENRES.split()],
}
_GAP = r"[\s,;:|]+"


def read_sequences(data: bytes, options: ReadOptions, expected: bool = False) -> Table | None:
    """Read lines of a user and then their items. Return None for text of another layout.

    Args:
        data: The text, as UTF-8.
        options: How to read it.
        expected: Whether a file that is joined with this one has this layout.
    """
    lines = data[: 2**16].decode(errors="ignore").splitlines()[: -1 if len(data) > 2**16 else None]
    head = [cells for line in lines[:500] if (cells := re.sub(_GAP, " ", line).split())]
    header = int(bool(head) and len(head[0]) < 3 and not re.search(r"\d", lines[0]))
    header = header if options.header is None or not options.layout else options.header
    if options.layout is None:
        if options.user or options.item or not _is_sequence_layout(head[header:], expected):
            return None
    elif options.layout != "sequences":
        return None
    spaced = data.translate(bytes.maketrans(b",;:|", b"    ")).decode().splitlines()[header:]
    cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(pa.array(spaced, pa.large_string())))
    rows, starts = pc.list_parent_indices(cells).to_numpy(), cells.offsets.to_numpy()
    later = np.flatnonzero(np.arange(len(rows)) != starts[rows])
    columns = [pa.chunked_array([cells.flatten().take(at)]) for at in (starts[rows[later]], later)]
    notes = () if options.layout else ("Assumed that each line holds a user and then their items.",)
    line_numbers = rows[later] + 1 + header
    return Table(
        ["user", "item"], columns, True, line_numbers, {"kind": "sequences"}, "line", notes
    )


def _is_sequence_layout(head: list[list[str]], expected: bool) -> bool:
    id_pattern = r"\w*\d\w*|(?=.*[a-zA-Z])[\w-]*\d[\w-]*"
    if not head or not all(re.fullmatch(id_pattern, cell) for cells in head for cell in cells):
        return False
    widths = set(map(len, head))
    users, *items = (len(set(column)) for column in zip(*head, strict=False))
    if users < len(head) and len(widths) > 4:
        raise InputError("each line looks like a whole history, but lacks an id of its own user.")
    # In a table of numbers, some column such as the rating has few values.
    equally_long = len(items) > 4 and 3 * min(items) > len(head) > 10
    ragged = len(widths) > (1 if max(widths) > 4 else 2)
    if expected and max(widths) <= 2:
        return True
    return users == len(head) and (ragged or equally_long or expected)


def find_coat_log(path: Path) -> Path | None:
    """Return the path of Coat's rating matrix if `path` is that file or its directory."""
    log = path / COAT_LOG if path.is_dir() else path
    return log if log.name == COAT_LOG and log.is_file() else None


def read_matrix_table(path: Path) -> Table:
    """Read a user-by-item matrix, with 0 for no rating. The ids are the zero-based indices."""
    matrix = _read_matrix(path)
    users, items = np.nonzero(matrix)
    columns = [pa.chunked_array([values]) for values in (users, items, matrix[users, items])]
    return Table(["user", "item", "rating"], columns, True, users + 1, {"kind": "matrix"}, "line")


def add_known_header(table: Table, source: object) -> Table:
    """Name the columns of MovieLens's catalogues, which have no header."""
    names = MOVIELENS_HEADERS.get(Path(source).name, []) if isinstance(source, str | Path) else []
    if table.has_header or len(names) != len(table.names):
        return table
    return replace(table, names=names, has_header=True)


def add_side_files(data: Interactions, log: Path) -> Interactions:
    """Add the rewards and categories that a known layout keeps beside its log."""
    if log.name == COAT_LOG and (path := log.with_name(COAT_REWARDS)).exists():
        rewards = _read_matrix(path)
        if rewards.shape != _read_matrix(log).shape:
            raise InputError(f"{path}: it must have as many rows and columns as {log.name}.")
        data = replace(
            data, rewards=rewards[np.ix_(data.user_ids.astype(int), data.item_ids.astype(int))]
        )
    if not (side_file := find_side_catalogue(log)):
        return data
    try:
        labels = _read_labels(side_file)
        rows = [list(map(str, labels.get(item, ()))) for item in data.item_ids]
    except (OSError, ValueError, TypeError, AttributeError) as error:
        return replace(data, notes=(*data.notes, f"The items' categories can't be read ({error})."))
    return replace(data, categories=encode_labels(rows))


def find_side_catalogue(log: Path) -> Path | None:
    """Return the file in which the known layout of `log` keeps its genres or attributes."""
    paths = [log.parent / f"{log.stem}_item2attributes.json"]
    if log.name == COAT_LOG:
        paths += [*sorted(log.parent.glob(f"*/{COAT_FEATURES}")), log.with_name(COAT_FEATURES)]
    elif log.name == "u.data":
        paths.append(log.with_name("u.item"))
    elif log.name.startswith("ratings"):
        paths.append(log.with_stem("movies"))
    return next((path for path in paths if path.is_file()), None)


def read_coat_catalogue(source: object) -> Table | None:
    """Read Coat's item-by-feature matrix as a table. Return None for any other `source`."""
    if (
        not isinstance(source, str | Path)
        or (path := Path(source).expanduser()).name != COAT_FEATURES
        or not path.is_file()
    ):
        return None
    labels = _read_labels(path)
    columns = [pa.chunked_array([list(cells)]) for cells in (labels, labels.values())]
    return Table(
        ["item", "attributes"], columns, True, range(1, len(labels) + 1), {"kind": "matrix"}
    )


def _read_labels(path: Path) -> dict[str, list[str]]:
    """Return each item's genres or attributes."""
    if path.name.endswith("_item2attributes.json"):
        return dict(json.loads(path.read_bytes()))
    if path.name == COAT_FEATURES:
        return {str(item): _list_flags(row) for item, row in enumerate(_read_matrix(path))}
    if path.name == "u.item":
        return {row[0]: _list_flags(np.array(row[5:], int)) for row in _read_rows(path, "|")}
    rows = _read_rows(path, "::" if path.suffix == ".dat" else ",")
    return {row[0]: row[-1].split("|") for row in rows if row[-1] != "(no genres listed)"}


def _list_flags(flags: Array) -> list[str]:
    return [f"{index:04}" for index in np.flatnonzero(flags)]


def _read_rows(path: Path, separator: str) -> list[list[str]]:
    return [line.split(separator) for line in path.read_text("latin-1").strip().split("\n")]


def _read_matrix(path: Path) -> Array:
    try:
        return np.loadtxt(path, np.float32, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}: it is not a matrix of numbers ({error}).") from None
