"""Options that several commands take."""

import csv
from collections.abc import Container
from pathlib import Path
from typing import Annotated, Any

import typer

from recsweep.core.errors import InputError

DATA_HELP = (
    "A file or a directory, or one of: demo, school-like, goodbooks, ml-100k, ml-1m, "
    "amazon-beauty, amazon-sports, amazon-toys, lastfm, coat. "
    "NAME=DATA gives it a name in tables."
)
LIST_KEYS = frozenset({"where", "leave_out"})
"""The reading options whose repeats accumulate as a list."""
JOINED_KEYS = frozenset({"keep", "fill_down", "features"})
"""The reading options whose repeats accumulate as values joined by commas."""

Reading = Annotated[
    list[str] | None,
    typer.Option(
        "--read",
        metavar="KEY=VALUE",
        help="How to read the data, such as user=Card; may be repeated. Keys: user, item, time, "
        "rating, part, order, history, item_separator, layout, "
        "where, fill_down, date_order, date_format, incomplete, bad_rows, works, "
        "leave_out, keep, header, separator, encoding, sheet.",
    ),
]
Items = Annotated[
    str | None,
    typer.Option(
        "--items",
        metavar="FILE",
        help="A catalogue of the items: a table, a JSON map or MARC 21. `bundled` is the data "
        "set's own.",
    ),
]
ReadingItems = Annotated[
    list[str] | None,
    typer.Option(
        "--read-items",
        metavar="KEY=VALUE",
        help="As --read, for the catalogue: item=ISBN, title=2, keep=Shelf, "
        "features=Author,Subjects.",
    ),
]
Directory = Annotated[Path, typer.Argument(metavar="DIRECTORY", help="A model that `fit` saved.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Threads = Annotated[int | None, typer.Option(help="Unset: 1 for a seeded model, else all cores.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda. auto is a GPU where that is faster.")]


def _group_assignments(
    option: str, assignments: list[str] | None, repeatable: Container[str] = ()
) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for assignment in assignments or []:
        key, equals, text = assignment.partition("=")
        if not (key and equals):
            raise InputError(f"{option} takes KEY=VALUE, not {assignment!r}.")
        if key in values and key not in repeatable:
            raise InputError(
                f"{option} {key} is given twice, as {values[key][0]!r} and as {text!r}. "
                "Give it only once."
            )
        values.setdefault(key, []).append(text)
    return values


def split_assignments(option: str, assignments: list[str] | None) -> dict[str, str]:
    return {key: text for key, (text,) in _group_assignments(option, assignments).items()}


def parse_reading(assignments: list[str] | None, option: str = "--read") -> dict[str, Any]:
    """Parse KEY=VALUE pairs as text, since a column may be named `no` and an account `007`."""
    values: dict[str, Any] = {}
    for key, texts in _group_assignments(option, assignments, LIST_KEYS | JOINED_KEYS).items():
        values[key] = texts if key in LIST_KEYS and len(texts) > 1 else ",".join(texts)
    return values


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    import yaml

    from recsweep.sweep.config.file import Loader

    values = {}
    for key, text in split_assignments("--set", assignments).items():
        try:
            values[key] = yaml.load(text, Loader)
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            reason = f": {error.problem}" if isinstance(error, yaml.MarkedYAMLError) else ""
            raise InputError(f"--set {key}: can't read the value {text!r}{reason}.") from error
    return values


def split_commas(lists: list[str], known: Container[str] = ()) -> list[str]:
    """Split each `A,B` of `lists` as CSV. A line that is in `known` is not split."""
    lines = [line.strip() for text in lists for line in text.splitlines()]
    rows = (
        [line] if line in known else next(csv.reader([line], skipinitialspace=True))
        for line in lines
    )
    return [value.strip() for row in rows for value in row]
