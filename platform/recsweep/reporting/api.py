"""Writing a sweep's report."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from recsweep.core.errors import InputError
from recsweep.data.load import Source
from recsweep.files import replace_atomically, write_atomically
from recsweep.reporting.page import Chapter, build_chapters, render_page
from recsweep.reporting.tables.latex import to_latex
from recsweep.reporting.tables.main import build_main_table
from recsweep.reporting.tables.table import Table
from recsweep.spreadsheets import write_table
from recsweep.sweep.storage.record import Sweep

_GENERATED_FILE = re.compile(rb'<a href="((?:tables|figures)/[a-z0-9-]+\.(?:csv|tex|pdf))">')


def report(
    folder: str | Path,
    *,
    export_scores: str | Path | None = None,
    data: Sequence[Source] = (),
) -> Path:
    """Rebuild the report of a sweep, finished or not.

    Args:
        folder: The sweep's directory.
        export_scores: A .csv, .xlsx or .parquet file for every user's test scores, with their id.
        data: The sweep's logs, from which that file takes its ids, if they have moved or were
            given in memory.

    Returns:
        The path of `report.html`.

    Raises:
        InputError: If the directory holds no sweep, or the scores can't be exported.
    """
    return rebuild_report(Path(folder), export_scores, data)[1]


def rebuild_report(
    directory: Path, export_scores: str | Path | None, data: Sequence[Source]
) -> tuple[Sweep, Path]:
    """Do what `report` does for `directory`, and return the sweep with the report's path."""
    from recsweep.sweep.storage.directory import open_sweep

    sweep = open_sweep(directory)
    if export_scores:
        from recsweep.reporting.user_scores import export_user_scores

        export_user_scores(sweep, export_scores, list(data))
    return sweep, write_report(sweep, directory)


def write_report(sweep: Sweep, directory: Path) -> Path:
    """Write `report.html`, `tables/` and `figures/` in `directory`. `sweep` may be unfinished."""
    content = build_chapters(sweep)
    main = build_main_table([chapter.findings for chapter in content])
    page = directory / "report.html"
    try:
        for name in ("tables", "figures"):
            (directory / name).mkdir(exist_ok=True)
        for chapter in content:
            _write_files(chapter, directory)
        if main.rows:
            _write_table(main, main.name, directory)
        old = page.read_bytes() if page.is_file() else b""
        new = render_page(sweep, content, main).encode(errors="replace")
        write_atomically(page, new)
        # Delete an earlier report's stale files, which could be mistaken for current ones.
        for stale in {*_GENERATED_FILE.findall(old)} - {*_GENERATED_FILE.findall(new)}:
            (directory / stale.decode()).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Can't write the report in {directory}: {error.strerror or error}. The sweep's "
            "results are safe, and `recsweep report` tries again."
        ) from error
    return page


def _write_files(chapter: Chapter, directory: Path) -> None:
    for table in chapter.tables:
        _write_table(table, chapter.prefix + table.name, directory)
    for plot in chapter.plots:
        write_atomically(directory / "figures" / f"{chapter.prefix}{plot.name}.pdf", plot.pdf)


def _write_table(table: Table, name: str, directory: Path) -> None:
    write_atomically(directory / "tables" / f"{name}.tex", to_latex(table, name))
    with replace_atomically(directory / "tables" / f"{name}.csv") as partial:
        write_table(pd.DataFrame(table.records).assign(protocol=table.protocol), partial)
