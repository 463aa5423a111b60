"""The short table and the verdict that end a sweep."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from recsweep.reporting import leak, text
from recsweep.reporting.caveats import collect_notes
from recsweep.reporting.findings import Findings, collect_findings
from recsweep.reporting.tables import published
from recsweep.reporting.tables import scores as score_tables
from recsweep.reporting.tables.table import TEXT_COLUMNS, Table
from recsweep.reporting.verdict import build_verdict
from recsweep.sweep.storage.record import Sweep
from recsweep.words import sanitize_line

MAX_ROWS = 20
WIDTH_WHEN_PIPED = 120


def print_summary(sweep: Sweep) -> None:
    """Print a short table and the verdict for each data set of `sweep`, finished or not."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = WIDTH_WHEN_PIPED

    def print_line(line: str, style: str = "") -> None:
        console.print(_sanitize(line, console), style=style, soft_wrap=not console.is_terminal)

    for result in collect_findings(sweep):
        console.print()
        print_line(f"{result.objective} on {result.describe()}")
        if result.tested:
            console.print(_render_table(_tabulate_scores(result), console))
        if (hidden := len(result.tested) - MAX_ROWS) > 0:
            print_line(f"The report has {hidden} more.")
        tables = [published.build_table(result), leak.build_table(result)]
        if result.data.catalogue_size:
            tables.insert(0, score_tables.tabulate_by_target(result))
        tables = [table for table in tables if table.rows]
        for table in tables:
            print_line(table.caption)
            console.print(_render_table(table, console))
        summary = build_verdict(result)
        print_line(summary.headline, "bold")
        for line in summary.details:
            print_line(line)
        for line in summary.warnings:
            print_line(line, "yellow")
        for line in collect_notes(result):
            if not any(line in table.caption for table in tables):
                print_line(f"Note: {line}", "dim")


def _tabulate_scores(findings: Findings) -> Table:
    rows = []
    against = f"Against {findings.reference.label}" if findings.reference else ""
    for candidate in findings.tested[:MAX_ROWS]:
        scores, outcome = findings.summaries[candidate], ""
        if comparison := findings.comparisons.get(candidate):
            outcome = comparison.outcome
            if comparison.difference:
                outcome = f"{text.format_signed(comparison.difference.mean)} {outcome}"
        rows.append(
            {
                "Model": findings.format_label(candidate),
                "Mean": text.format_score(scores.mean),
                "SD": text.format_score(scores.sd),
                "Worst": text.format_score(scores.worst),
                "Collapsed": f"{scores.collapsed}/{len(scores.values)}",
                against: outcome,
            }
        )
    return Table("scores", "", findings.describe(), rows, [])


def _render_table(table: Table, console: Console) -> RichTable:
    rendered = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    headings = table.headings
    for heading in headings:
        is_text = heading.partition(" ")[0] in TEXT_COLUMNS
        # A score may wrap before its SD, but no cell is truncated.
        rendered.add_column(
            _sanitize(heading, console), justify="left" if is_text else "right", overflow="fold"
        )
    for row in table.rows:
        rendered.add_row(*(_sanitize(row.get(heading, ""), console) for heading in headings))
    return rendered


def _sanitize(line: str, console: Console) -> Text:
    line = sanitize_line(line).replace(text.MINUS, "-").replace(text.NO_VALUE, "-")
    return Text(line.encode(console.encoding, "replace").decode(console.encoding))
