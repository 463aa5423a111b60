"""`recsweep report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's directory.")],
    export_scores: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write every user's test scores, with their id."),
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option(help="For those ids: the sweep's log, if it has moved.")
    ] = None,
) -> None:
    """Rebuild a sweep's report, finished or not, and print its verdict."""
    from recsweep.reporting.api import rebuild_report
    from recsweep.reporting.console import print_summary

    sweep, page = rebuild_report(directory, export_scores, data or ())
    print_summary(sweep)
    typer.echo(f"\nReport: {page}")
