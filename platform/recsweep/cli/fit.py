"""The `fit` command."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from recsweep.cli.options import (
    DATA_HELP,
    Assignments,
    Device,
    Items,
    Reading,
    ReadingItems,
    Threads,
    parse_assignments,
    parse_reading,
)
from recsweep.words import format_count


def fit(
    out: Annotated[Path, typer.Option(metavar="DIRECTORY", help="Where to save the model.")],
    model: Annotated[
        str | None, typer.Argument(help="A model's name, such as hybrid. Unset, the saved one's.")
    ] = None,
    data: Annotated[str | None, typer.Option("--data", metavar="DATA", help=DATA_HELP)] = None,
    sweep: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="DIR", help="Fit this sweep's winner, on its data or on --data."
        ),
    ] = None,
    append: Annotated[
        bool, typer.Option("--append", help="Add the data to the saved model's loans.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard the saved loans, even if that loses most.")
    ] = False,
    reset_options: Annotated[
        bool, typer.Option("--reset-options", help="Keep no saved setting or reading option.")
    ] = False,
    ambiguous_ids: Annotated[
        Literal["same", "different"] | None,
        typer.Option(help="What ids such as 007 and 7 are, where the data leaves that open."),
    ] = None,
    items: Items = None,
    assignments: Assignments = None,
    read: Reading = None,
    read_items: ReadingItems = None,
    min_rating: Annotated[
        float | None, typer.Option(help="Learn only from ratings of this and up.")
    ] = None,
    min_readers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Lists rest only on what N other readers share; 3."),
    ] = None,
    turns: Annotated[
        int | None, typer.Option(help="For a policy: the most turns of a training episode.")
    ] = None,
    quit: Annotated[
        str | None, typer.Option(help="For a policy: none, boredom, patience or module:name.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Unset: the saved model's, or 0.")] = None,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Train a model on all the data, and save it.

    A model already in DIRECTORY is replaced; its feedback, erasures, titles, settings and reading
    options are kept. Without --data, it is fitted again on its saved loans.
    """
    from recsweep.serving.fitting import api as fit_api

    saved = fit_api.fit(
        model,
        data,
        out=out,
        from_sweep=sweep,
        append=append,
        replace=replace,
        reset_options=reset_options,
        ambiguous_ids=ambiguous_ids,
        settings=parse_assignments(assignments),
        reading=parse_reading(read),
        items=items,
        reading_items=parse_reading(read_items, "--read-items"),
        min_rating=min_rating,
        min_readers=min_readers,
        turns=turns,
        quit=quit,
        seed=seed,
        threads=threads,
        device=device,
    )
    metadata = saved.about
    for note in metadata.notes:
        print(note, file=sys.stderr)
    if not saved.has_titles and items is None:
        print("Lists will show ids only; --items FILE adds titles.", file=sys.stderr)
    sizes = f"{format_count(len(saved.users), 'user')} and {format_count(len(saved.items), 'item')}"
    source = f"the saved loans and {metadata.data}" if append else metadata.data
    source = source if data or sweep else "the saved loans"
    print(f"Saved {metadata.model} to {out}: {sizes} from {source}.")
    request = _suggest_request(saved.users, len(saved.items))
    print("Next:", shlex.join(["recsweep", "recommend", str(out), *request]))


def _suggest_request(users: list[str], n_items: int) -> list[str]:
    """Return options for `recommend` whose output stays within its row limit."""
    from recsweep.serving.lists import MAX_ROW_COUNT
    from recsweep.serving.ranking.selection import Request
    from recsweep.spreadsheets import XLSX_ROWS

    row_count = len(users) * min(Request.k, n_items)
    if row_count > MAX_ROW_COUNT:
        return [f"--user={users[0]}", "--explain"]
    return ["--all", "--explain", "--out", "lists.xlsx" if row_count <= XLSX_ROWS else "lists.csv"]
