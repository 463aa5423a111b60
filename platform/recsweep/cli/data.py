"""The `data` command."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from recsweep.cli.options import DATA_HELP, AsJson, Items, Reading, ReadingItems, parse_reading


def data(
    source: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)],
    items: Items = None,
    read: Reading = None,
    read_items: ReadingItems = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the log as it was read.")
    ] = None,
    export_items: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the catalogue: --items, or the data set's own."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how a log is read, what it holds and what each filter removes."""
    from recsweep.data.load import BUNDLED, load_data
    from recsweep.evaluation.summary import describe_data, format_summary

    items = items or (BUNDLED if export_items else None)
    with nullcontext() if export or export_items else _block_pandas():
        log = load_data(
            source,
            parse_reading(read),
            items=items,
            reading_items=parse_reading(read_items, "--read-items"),
        )
        summary = describe_data(log)
    if export or export_items:
        from recsweep.evaluation.exports import export_data

        export_data(log, export, export_items, source, items)
    typer.echo(json.dumps(summary, indent=2) if as_json else format_summary(summary))


class _PandasBlocker:
    def find_spec(self, name: str, *args: object, **kwargs: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@contextmanager
def _block_pandas() -> Iterator[None]:
    """Block Arrow's optional import of pandas, which takes a third of this command's time."""
    sys.meta_path.insert(0, finder := _PandasBlocker())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
