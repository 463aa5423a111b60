"""From a path, a name or a DataFrame to interactions."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recsweep.core.errors import InputError
from recsweep.core.settings import suggest_name
from recsweep.data.catalogue.model import Catalogue
from recsweep.data.datasets.download import DATA_SETS, fetch_catalogue, fetch_log
from recsweep.data.datasets.generate import LIBRARIES, generate_log
from recsweep.data.interactions import Interactions
from recsweep.data.options import Reading, ReadOptions, parse_read_options

if TYPE_CHECKING:
    import pandas as pd

    from recsweep.data.formats.table import Table

type Source = "str | Path | pd.DataFrame | Interactions"
type ItemSource = "str | Path | pd.DataFrame | None"
BUNDLED, NO_ITEMS = "bundled", "none"


def load_data(
    source: Source,
    reading: Reading = None,
    *,
    items: ItemSource = None,
    reading_items: Mapping[str, Any] | None = None,
) -> Interactions:
    """Read a log of loans or ratings, and the catalogue of its items.

    >>> len(load_data("demo").user_ids)
    600

    Args:
        source: A path, a data set's name or a DataFrame. A name wins over a file, so write
            `./demo` for a file of that name.
        reading: Options for reading the log, such as `{"user": "Card"}`.
        items: The catalogue: a table's path, a JSON file that maps ids to attributes, a
            DataFrame, or `bundled` for the one that comes with the data set.
        reading_items: Options for reading the catalogue, such as `{"item": "ISBN"}`.

    Returns:
        Each user's history in time order, with the ids and the notes on what was assumed.

    Raises:
        InputError: If a file can't be read, or leaves open what it means.
    """
    if isinstance(items, str) and items == NO_ITEMS:
        items = None
    if items is None and reading_items:
        raise InputError("--read-items is for reading a catalogue, so it needs --items.")
    data = _load_log(source, reading)
    if items is None:
        return data
    table = (
        find_bundled_items(source, data) if isinstance(items, str) and items == BUNDLED else items
    )
    if table is None:
        raise InputError(f"No catalogue comes with {data.name}. Give --items a file.")
    from recsweep.data.catalogue.reader import read_catalogue

    catalogue = read_catalogue(table, reading_items, data)
    notes = (*data.notes, *catalogue.describe_coverage(len(data.item_ids)))
    return replace(attach_catalogue(data, catalogue), notes=notes)


def attach_catalogue(data: Interactions, catalogue: Catalogue) -> Interactions:
    """Return `data` with `catalogue`, whose subjects become the categories if it has none.

    The first rows of `catalogue` must be the items of `data`, in their order.
    """
    categories = data.categories or catalogue.encode_categories(len(data.item_ids))
    return replace(data, catalogue=catalogue, categories=categories)


def find_bundled_items(source: Source, data: Interactions) -> "Path | Table | None":
    """Return the catalogue that comes with `data`, which was loaded from `source`, or None."""
    from recsweep.data.datasets.generate_catalogue import generate_catalogue
    from recsweep.data.formats.layouts import find_coat_log, find_side_catalogue

    if data.subjects is not None:
        return generate_catalogue(data.subjects)
    source = split_name(source)[1]
    if isinstance(source, str) and source in DATA_SETS:
        return fetch_catalogue(source) or find_side_catalogue(fetch_log(source))
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    return find_side_catalogue(find_coat_log(path) or path)


def _load_log(source: Source, reading: Reading) -> Interactions:
    options = parse_read_options(reading)
    name, source = split_name(source)
    if name:
        data = _load_log(source, options)
        return replace(data, name=name + " (generated)" * (data.noise is not None))
    if isinstance(source, str) and source in LIBRARIES:
        source = generate_log(source)
    if isinstance(source, Interactions):
        if options != ReadOptions():
            raise InputError(f"--read is for files and DataFrames, and {source.name} is neither.")
        return source

    from recsweep.data.formats.files import expand_glob
    from recsweep.data.read import read_log

    if not isinstance(source, str | os.PathLike):
        return read_log(source, "DataFrame", options)
    if isinstance(source, str) and source in DATA_SETS:
        data = read_log(fetch_log(source), source, options)
        # Its layout is known.
        notes = tuple(note for note in data.notes if not note.startswith("Assumed"))
        return replace(data, notes=notes, reading=data.reading | {"known_layout": True})
    path = Path(source).expanduser()
    if not (os.path.lexists(path) or expand_glob(path)):
        names = [*LIBRARIES, *DATA_SETS]
        hint = suggest_name(str(source), names) or f" The data sets are: {', '.join(names)}."
        raise InputError(f"{source}: there is no such file or data set.{hint}")
    return read_log(path, path.resolve().name if path.is_dir() else path.name, options)


def split_name(source: Source) -> tuple[str | None, Source]:
    """Split `NAME=DATA`. Return None and `source` if it has no name or is an existing path."""
    match = re.fullmatch(r"([^=/\\]+)=(.+)", source) if isinstance(source, str) else None
    if match and not (os.path.lexists(match[0]) or glob.glob(match[0])):  # noqa: PTH207
        return match[1], match[2]
    return None, source


def serialize_source(source: Source) -> str | None:
    """Return text that loads `source` from any directory, or None for data in memory."""
    name, source = split_name(source)
    if not isinstance(source, str | os.PathLike):
        return None
    if source not in LIBRARIES and source not in DATA_SETS:
        source = Path(source).expanduser().absolute()
    return f"{name}={source}" if name else str(source)


def serialize_items(items: ItemSource) -> str | None:
    """Return text that loads `items` from any directory, or None for a catalogue in memory."""
    if not isinstance(items, str | os.PathLike) or items == NO_ITEMS:
        return None
    return BUNDLED if items == BUNDLED else str(Path(items).expanduser().absolute())
