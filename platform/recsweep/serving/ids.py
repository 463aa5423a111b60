"""Parsing the ids that callers pass, as strings."""

import unicodedata
from collections.abc import Container, Iterable
from numbers import Integral
from os import PathLike
from typing import Any

from recsweep.core.errors import InputError
from recsweep.data.ids import normalize_id

Id = str | int
Ids = Iterable[Id]


def parse_id(value: Any) -> str:
    """Return the id `value` as a string, or raise `InputError`."""
    if not isinstance(value, str | Integral) or isinstance(value, bool):
        raise InputError(f"An id is text or a whole number, not {value!r}.")
    text = unicodedata.normalize("NFC", str(value).strip())
    if text != text.encode(errors="replace").decode():
        raise InputError(f"The id {value!r} is not valid Unicode.")
    return text


def resolve_id(id_: str, known: Container[str]) -> str:
    """Return `id_` normalized, unless an earlier version saved it unnormalized in `known`."""
    return id_ if id_ in known else normalize_id(id_)


def parse_ids(value: Any) -> list[str]:
    """Return the distinct ids in `value`. A string is one id."""
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return [parse_id(value)]
    return list(dict.fromkeys(filter(None, map(parse_id, value))))


def load_ids(value: Any, column: str) -> list[str]:
    """Return the ids in `value`: a collection, or a file or DataFrame with this `column`."""
    if isinstance(value, str | PathLike) or hasattr(value, "columns"):
        from recsweep.data.id_files import read_ids

        return read_ids(value, "item", column)
    return parse_ids(value)
