"""Choosing items by the catalogue's columns, and by files of ids."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.core.settings import suggest_name
from recsweep.data.catalogue.columns import describe_omitted_columns, strip_recbole_type
from recsweep.serving.contents.items import Items
from recsweep.serving.contents.texts import fold_text
from recsweep.words import format_list

Where = str | Iterable[str] | Mapping[str, Any]
"""Conditions as on the command line, or for each column the value or values that it may have."""

VALUE_CACHE_SIZE = 256
_SEPARATOR = r"[;|,、]|--"
# Catalogues bracket a genre, and end a field with the punctuation that leads to the next.
_TRIM_CHARS = " []./:'\""


class Condition(NamedTuple):
    """One parsed `--where` option."""

    column: str
    values: tuple[str, ...]
    """An item must match at least one of them."""
    negated: bool = False
    contains: bool = False
    """Whether the value may be any part of a cell's text."""


def parse_conditions(where: Where | None) -> list[Condition]:
    """Return the conditions that `where` states, or raise `InputError`."""
    if isinstance(where, Mapping):
        return [Condition(str(column), _to_strings(values)) for column, values in where.items()]
    parsed = []
    for text in () if where is None else _to_strings(where):
        if not (parts := re.fullmatch(r"(.+?)(!?)([=~])(.*)", text, re.DOTALL)):
            raise InputError(
                f"Can't read the condition {text!r}. Write COLUMN=VALUE, COLUMN!=VALUE, "
                "COLUMN~TEXT (contains) or COLUMN!~TEXT."
            )
        parsed.append(Condition(parts[1].strip(), (parts[4],), bool(parts[2]), parts[3] == "~"))
    return parsed


def _to_strings(value: Any) -> tuple[str, ...]:
    is_collection = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(str, value)) if is_collection else (str(value),)


def resolve_column(name: str, items: Items) -> str:
    """Return the column of `items` that is called `name`, in any case, or raise `InputError`."""
    key = fold_text(strip_recbole_type(name))
    matches = [column for column in items.columns if fold_text(strip_recbole_type(column)) == key]
    if name in items.columns or len(matches) == 1:
        return name if name in items.columns else matches[0]
    if key in map(fold_text, items.omitted_columns):
        raise InputError(describe_omitted_columns([name]))
    if not items.columns:
        raise InputError(f"The model has no column {name!r}: it was fitted without --items.")
    raise InputError(
        f"The catalogue has no column {name!r}.{suggest_name(name, items.columns)} "
        f"Its columns are: {', '.join(items.columns)}. "
        "To store another, fit with --read-items keep=COLUMN."
    )


class Matcher:
    """Finds the items that meet conditions, and caches the masks across requests.

    Args:
        items: The catalogue.
        visible: A mask of the items whose values an error message may quote or reveal.
    """

    def __init__(self, items: Items, visible: Array) -> None:
        self._items, self._visible = items, visible
        self._get_factors = lru_cache(None)(self._factorize_column)
        self._get_mask = lru_cache(VALUE_CACHE_SIZE)(self._match_value)

    def filter_rows(self, required: Sequence[Condition]) -> Array:
        """Return a mask of the items that meet all the `required` conditions."""
        mask = np.array(self._items.has_row)
        for name, values, negated, contains in required:
            column, matches = resolve_column(name, self._items), np.zeros_like(mask)
            for text in values:
                for value in self._split_values(column, text, contains):
                    matches |= self._get_mask(column, value, contains)
            mask &= matches != negated
        return mask

    def _split_values(self, column: str, text: str, contains: bool) -> list[str]:
        """Split `text`: `fr,de` is two values, and `Camus, Albert` one if the catalogue has it."""

        def is_known(value: str) -> bool:
            return bool((self._get_mask(column, value, contains) & self._visible).any())

        # As a list-valued cell may read `fr,de` too, a comma without a space always separates.
        if not re.search(r",\S", text) and is_known(text):
            return [text]
        values = next(csv.reader([" ".join(text.split())], skipinitialspace=True)) or [""]
        for value in values:
            if not is_known(value):
                raise self._make_value_error(column, value, contains)
        return values

    def _factorize_column(self, column: str) -> tuple[list[str], Array]:
        codes: dict[str, int] = {}
        numbers = [codes.setdefault(cell, len(codes)) for cell in self._items.columns[column]]
        return list(map(fold_text, codes)), np.array(numbers, np.int32)

    def _match_value(self, column: str, value: str, contains: bool) -> Array:
        cells, numbers = self._get_factors(column)
        value = fold_text(value) if contains else fold_text(value).strip(_TRIM_CHARS)
        padding = f"[{re.escape(_TRIM_CHARS)}]*"
        pattern = re.compile(
            rf"(^|{_SEPARATOR}){padding}{re.escape(value)}(\.0)?{padding}($|{_SEPARATOR})"
        )
        matches = [
            bool(value and value in cell and (contains or pattern.search(cell))) for cell in cells
        ]
        mask: Array = np.array(matches)[numbers]
        return mask

    def _make_value_error(self, column: str, value: str, contains: bool) -> InputError:
        cells = compress(self._items.columns[column], self._visible)
        counts = Counter(part.strip() for cell in cells for part in re.split("[;|]", cell))
        common = [text for text, _ in counts.most_common(5000) if text]
        return InputError(
            f"No item {'contains' if contains else 'has'} {value!r} in the column {column!r}."
            f"{suggest_name(value, common)} Its commonest values are "
            f"{format_list(common[:8]) or 'empty'}."
        )
