"""What `recommend` and `similar` share: their options, and printing or writing their lists."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recsweep.cli.options import split_commas
from recsweep.core.errors import InputError
from recsweep.words import format_count, sanitize_line

if TYPE_CHECKING:
    from recsweep.serving.ranking.selection import Request
    from recsweep.serving.saved import ModelService
    from recsweep.serving.table import ListTable

SUFFIXES = (".csv", ".xlsx", ".parquet", ".json")

Length = Annotated[int, typer.Option("-k", metavar="N", help="The length of a list.")]
Explain = Annotated[bool, typer.Option("--explain", help="Give a reason for each item.")]
Scores = Annotated[
    bool,
    typer.Option("--scores", help="Show scores and counts of readers. Don't publish such lists."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=VALUE",
        help="List only items with this value in the catalogue; may be repeated. Also COLUMN=A,B "
        "(either), COLUMN!=VALUE, COLUMN~TEXT (contains) and COLUMN!~TEXT.",
    ),
]
Available = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="List only the items in this file; may be repeated."),
]
Exclude = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE", help="Never list or name the items in this file; may be repeated."
    ),
]
ReasonsWhere = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="As --where, for the items that reasons name."),
]
ReasonsExclude = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Name no item of this file in a reason; may be repeated."),
]
AllEditions = Annotated[
    bool, typer.Option("--all-editions", help="Treat each edition or copy as another item.")
]
NoPopular = Annotated[
    bool, typer.Option("--no-popular", help="Leave a list short, not filled with popular items.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME,NAME",
        help="The catalogue's columns to show. Unset, files have all and the terminal the title.",
    ),
]
Out = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write a .csv, .xlsx, .parquet or .json file.")
]
MinReaders = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="Use only what N other readers share. Unset, as it was fitted: 3."
    ),
]


def output_lists(
    saved: "ModelService",
    build: "Callable[[Request], ListTable]",
    params: dict[str, Any],
    *,
    private: bool,
) -> None:
    """Make lists, and print or write them.

    Args:
        saved: The model.
        build: Returns the lists for a request.
        params: The command's options, by the names of its parameters.
        private: Whether a file is for its owner only.
    """
    from recsweep.serving.ranking.selection import Options, Request

    out = params["out"]
    options = {name: params[name] for name in Options.__optional_keys__ if name in params}
    options["columns"] = split_commas(params["columns"]) if params["columns"] else None
    if out:
        options["check_rows"] = partial(_check_output_path, out)
        _check_output_path(out, 0)
        _check_overwrite(out, saved, options)
    lists = build(Request(**options, popular=not params["no_popular"]))

    for notice in lists.notices:
        print(sanitize_line(notice), file=sys.stderr)
    if out:
        _write_lists(lists, out, private)
        print(f"Wrote {format_count(len(lists), 'row')} to {out}.", file=sys.stderr)
    if params["as_json"]:
        print(_format_json(lists))
    elif not out:
        _print_lists(lists, with_headings=params["everyone"], with_columns=bool(params["columns"]))


def _check_output_path(out: Path, row_count: int) -> None:
    from recsweep.spreadsheets import check_table_path

    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"Can't write {out}: the name must end in {' or '.join(SUFFIXES)}.")
    if out.suffix.lower() != ".json":
        check_table_path(out, row_count)
    elif not out.parent.is_dir():
        raise InputError(f"Can't write {out}: there is no directory {out.parent}.")


def _check_overwrite(out: Path, saved: "ModelService", options: dict[str, Any]) -> None:
    kinds = {"available": "available", "exclude": "excluded", "reasons_exclude": "withheld"}
    for name, kind in kinds.items():
        if any(out.resolve() == path.resolve() for path in options[name] or ()):
            raise InputError(f"--out would replace {out}, the list of {kind} items.")
    metadata = saved.store.read_manifest().about
    for kind, source in (("log", metadata.data), ("catalogue", metadata.catalogue)):
        if out.is_file() and out.name == source:
            raise InputError(
                f"--out would replace {out}, which has the name of the model's {kind}."
            )
    if out.suffix.lower() == ".json" and out.resolve().parent == saved.store.directory.resolve():
        raise InputError(f"--out {out} could replace a file of the model. Name another directory.")


def _write_lists(lists: "ListTable", out: Path, private: bool) -> None:
    from recsweep.files import write_atomically
    from recsweep.spreadsheets import write_table

    if out.suffix.lower() != ".json":
        write_table(lists.to_frame(), out, private=private)
        return
    try:
        # Notices are for the operator, and may quote the ids of withheld items.
        text = _format_json(lists if private else replace(lists, notices=[]))
        write_atomically(out, text, private=private)
    except OSError as error:
        raise InputError(f"Can't write {out}: {error.strerror or error}.") from error


def _format_json(lists: "ListTable") -> str:
    return json.dumps({"items": lists.to_records(), "notices": lists.notices})


def _print_lists(lists: "ListTable", *, with_headings: bool, with_columns: bool) -> None:
    rows, names = lists.to_records(), list(lists.columns)
    extra = names[names.index("reason") + 1 :] if with_columns else []
    heading = "User" if names[0] == "user" else "Similar to"
    width = max((len(row["item"]) for row in rows), default=0)
    with_scores = any(row["score"] is not None for row in rows)
    for row in rows:
        lines = [f"{heading} {row[names[0]]}"] if with_headings and row["rank"] == 1 else []
        score = "popular" if row["score"] is None else f"{row['score']:.4g}"
        cells = [f"{row['rank']:>3}", f"{row['item']:<{width}}", *[f"{score:>9}"] * with_scores]
        lines.append("  ".join([*cells, row["title"] or ""]))
        lines += [f"{'':5}{name}: {row[name]}" for name in extra if row[name]]
        if row["reason"]:
            lines.append(f"{'':5}{row['reason']}")
        for line in lines:
            # Titles come from files, and a terminal would interpret their control characters.
            print(sanitize_line(line).rstrip())
