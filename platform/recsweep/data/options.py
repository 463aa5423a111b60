"""How to read a file, where the file itself leaves it open."""

import codecs
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationInfo, field_validator

from recsweep.core.settings import Settings, parse_settings
from recsweep.data.ids import normalize_id

NO_COLUMN = "none"
ALL_IDS = "all"
OPTIONS_PREFIX = " These options repeat the reading: "
SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}

Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Texts = Annotated[tuple[Name, ...], BeforeValidator(lambda t: [t] if type(t) in (str, int) else t)]


class ReadOptions(Settings):
    """The keys of `--read`. Each is needed only where the file itself leaves something open."""

    user: Name | None = None
    """The column of user ids: its name, or its number counted from 1."""
    item: Name | None = None
    """The column of item ids."""
    time: Name | None = None
    """The column of dates or times; `none` to go by the order of the rows."""
    rating: Name | None = None
    """The column of ratings, or `none`."""
    part: Name | None = None
    """A column that says whether a row is for training, validation or the test; or `none`."""
    order: Name | None = None
    """A column that orders a user's rows of equal time; or `none`."""
    history: Name | None = None
    """A column that lists the user's earlier items; or `none`."""
    item_separator: str | None = None
    """What separates the items in one cell, as `separator`; `none` if a cell is one id."""
    layout: Literal["table", "sequences"] | None = None
    """In `sequences`, each line holds a user and then their items."""
    where: Texts = ()
    """Conditions that rows must meet, as `type=issue,renew` or `label!=0`; or `none`."""
    fill_down: Texts = ()
    """Columns in which an empty cell repeats the one above it; or `none`."""
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    """What 01/02/03 starts with."""
    date_format: str | None = None
    """A strptime pattern, for dates in an unusual form."""
    incomplete: Literal["stop", "drop"] = "stop"
    """What to do about a row that lacks its date or its rating."""
    bad_rows: Literal["stop", "drop"] = "stop"
    """What to do about a line with too many values."""
    works: Path | None = None
    """A table that gives the work of each copy or edition."""
    leave_out: Path | tuple[str, ...] = ()
    """Accounts to leave out: a file that lists them, their ids, or a list of both."""
    keep: Texts = ()
    """Ids that are real, though they look like service accounts or missing values; or `all`."""
    header: int | None = Field(None, ge=0)
    """The line that names the columns; 0 if none does."""
    separator: str | None = None
    """One character, or comma, semicolon, tab, pipe or space."""
    encoding: str | None = None
    """For text that is not Unicode: cp1252, cp1250, gbk and so on."""
    sheet: Name | None = None
    """A workbook's sheet: its name, its number counted from 1, or a pattern such as `2024*`."""
    _inherited: frozenset[str] = PrivateAttr(frozenset())

    def is_inherited(self, key: str, value: object) -> bool:
        """Return whether an option comes from an earlier export, and so may not apply to this one.

        Args:
            key: The option's name.
            value: Its value, or one of its values.
        """
        return f"{key}={value}" in self._inherited

    def get_kept_ids(self) -> list[str]:
        """Return the ids that `keep` names."""
        return [normalize_id(id_) for text in self.keep for id_ in [text, *text.split(",")]]

    def to_json(self) -> dict[str, Any]:
        """Return the options that differ from the defaults, with absolute paths."""
        paths = {
            key: value.expanduser().absolute() for key, value in self if isinstance(value, Path)
        }
        return self.model_copy(update=paths).model_dump(mode="json", exclude_defaults=True)

    @field_validator("leave_out", mode="before")
    @classmethod
    def _parse_leave_out(cls, value: Any) -> Any:
        if isinstance(value, str):
            return Path(value) if is_file(value) else value.split(",")
        if isinstance(value, Path):
            return value
        if isinstance(value, list | tuple | set) and all(isinstance(t, str | Path) for t in value):
            return [str(Path(t).expanduser().absolute()) if is_file(t) else str(t) for t in value]
        raise ValueError("give a file, or ids in quotes so that 007 stays 007")

    @field_validator("separator", "item_separator")
    @classmethod
    def _parse_separator(cls, value: str | None, info: ValidationInfo) -> str | None:
        if value is None or (value == NO_COLUMN and info.field_name == "item_separator"):
            return value
        separator = SEPARATOR_NAMES.get(value, value.replace("\\t", "\t"))
        if separator != "::" and not (len(separator.encode()) == 1 and separator not in '"\r\n'):
            raise ValueError(f"give one ASCII character, or one of {', '.join(SEPARATOR_NAMES)}")
        return separator

    @field_validator("encoding")
    @classmethod
    def _parse_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            "".encode(value)
        except LookupError:
            raise ValueError("Python knows no such text encoding") from None
        return codecs.lookup(value).name


def is_file(text: str | Path) -> bool:
    """Return whether `text`, a value of `leave_out` that may be too long for a path, is a file."""
    return os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113


Reading = ReadOptions | Mapping[str, Any] | None


def parse_read_options(reading: Reading) -> ReadOptions:
    """Return `reading` as validated options, or raise `InputError`."""
    if isinstance(reading, ReadOptions):
        return reading
    return parse_settings(ReadOptions, reading or {}, "--read")


def inherit_options(saved: Mapping[str, Any], reading: Reading) -> ReadOptions:
    """Return the options for a later export of the same log.

    Args:
        saved: The earlier export's `reusable_read_options`.
        reading: Options for this export. They override `saved`, but lists of accounts are merged.
    """
    explicit = parse_read_options(reading).model_dump(exclude_unset=True)
    merged = dict(saved) | explicit
    for key in explicit.keys() & saved.keys() & {"keep", "leave_out"}:
        merged[key] = list(
            dict.fromkeys(map(str, _wrap_in_list(saved[key]) + _wrap_in_list(explicit[key])))
        )
    options = parse_read_options(merged)
    options._inherited = frozenset(_list_assignments(saved)) - set(_list_assignments(explicit))
    return options


def format_options(options: Mapping[str, Any]) -> str:
    """Return `options`, from `ReadOptions.to_json`, as shell arguments."""
    names = {character: name for name, character in SEPARATOR_NAMES.items()}
    values = dict(options)
    for key in values.keys() & {"separator", "item_separator"}:
        values[key] = names.get(values[key], values[key])
    return " ".join(f"--read {shlex.quote(text)}" for text in _list_assignments(values))


def _list_assignments(options: Mapping[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, values in options.items() for value in _wrap_in_list(values)]


def _wrap_in_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]
