"""The `tune` command."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Option

from recsweep.cli.options import (
    DATA_HELP,
    Assignments,
    Reading,
    ReadingItems,
    parse_assignments,
    parse_reading,
)
from recsweep.cluster.paths import JOB_FILE
from recsweep.core.errors import InputError

if TYPE_CHECKING:
    from recsweep.cluster.base import Cluster
    from recsweep.sweep.plan import Plan

SIGINT_EXIT_CODE = 130

Seeds = Annotated[int | None, Option(help="How many seeds each configuration runs.")]
Cpus = Annotated[int | None, Option(help="Cores to use; all unless set.")]
Gpus = Annotated[int | None, Option(help="GPUs to use; all unless set.")]
Local = Annotated[bool, Option("--local", help="Run here, though a cluster is up.")]
DryRun = Annotated[bool, Option("--dry-run", help="List the trials and run none.")]


def tune(
    config: Annotated[
        str, typer.Argument(help="A YAML file, or the name of a shipped config, such as chrl.")
    ] = "default",
    data: Annotated[list[str] | None, Option(help=f"{DATA_HELP} May be repeated.")] = None,
    items: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A catalogue, or one for each --data. `bundled`: their own."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The sweep's directory; one under ./sweeps if unset."),
    ] = None,
    seeds: Seeds = None,
    assignments: Assignments = None,
    read: Reading = None,
    read_items: ReadingItems = None,
    cpus: Cpus = None,
    gpus: Gpus = None,
    local: Local = False,
    cancel: Annotated[bool, Option("--cancel", help="End this sweep on the cluster.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Run or resume a sweep over models, settings and seeds, and write its report."""
    from recsweep import tuning
    from recsweep.cluster.discovery import find_cluster
    from recsweep.sweep.storage.lock import find_default_directory

    if cancel and (local or dry_run):
        raise InputError("--cancel goes with neither --local nor --dry-run.")
    if cancel and out:
        _cancel_and_exit(out.expanduser())
    settings, reading = parse_assignments(assignments), parse_reading(read)
    cluster = None if local else find_cluster() if cancel else tuning.find_and_log_cluster()
    plan = tuning.plan_sweep(
        config,
        data or None,
        items=items or None,
        seeds=seeds,
        settings=settings,
        reading=reading,
        reading_items=parse_reading(read_items, "--read-items"),
        cpus=cpus,
        gpus=gpus,
        cluster=cluster,
    )
    directory = out.expanduser() if out else find_default_directory(plan)
    if cancel:
        _cancel_and_exit(directory)
    if not run_and_report(plan, directory, cluster, dry_run=dry_run):
        raise typer.Exit(1)


def run_and_report(
    plan: "Plan",
    directory: Path,
    cluster: "Cluster | None",
    others: Sequence[Path] = (),
    *,
    dry_run: bool,
) -> bool:
    """Run one sweep and print its progress and summary. Return False if any trial failed."""
    from recsweep import tuning
    from recsweep.cli import display
    from recsweep.sweep.storage.directory import LOG
    from recsweep.words import sanitize_line

    data_notes = [f"{record.name}: {note}" for record in plan.records for note in record.notes]
    for note in map(sanitize_line, data_notes + plan.get_notes()):
        print(f"Note: {note}", file=sys.stderr)
    if dry_run:
        print(*display.list_trials(plan), f"The directory would be {directory}.", sep="\n")
        return True

    names = ", ".join(record.name for record in plan.records)
    print(f"Sweep {plan.name} on {names}, in {directory}", file=sys.stderr)
    try:
        with display.display_progress() as show:
            sweep, _, report = tuning.run_sweep(plan, directory, show, cluster, others)
    except KeyboardInterrupt:
        stopped = "Stopped. Finished trials are kept; the same command resumes."
        detached = (
            "The sweep goes on in the cluster, and the same command reattaches. To end it: "
            f"recsweep tune --cancel --out {shlex.quote(str(directory))}"
        )
        print(detached if cluster and (directory / JOB_FILE).exists() else stopped, file=sys.stderr)
        raise typer.Exit(SIGINT_EXIT_CODE) from None

    from recsweep.reporting.console import print_summary
    from recsweep.reporting.selection import select_winner

    print_summary(sweep)
    print(f"\nReport: {report}")
    with suppress(InputError):
        select_winner(sweep)
        print(f"Next: recsweep fit --from {shlex.quote(str(directory))} --out model")
    if failed := [trial for trial in sweep.trials if trial.status == "failed"]:
        print(
            f"{len(failed):,} of {len(sweep.trials):,} trials failed, and count as 0 or less. "
            "The first, "
            f"{failed[0].entry} with seed {failed[0].seed}: {failed[0].error}\n"
            f"Tracebacks are in {directory / LOG}.",
            file=sys.stderr,
        )
    return not failed


def _cancel_and_exit(directory: Path) -> NoReturn:
    from recsweep.cluster.discovery import cancel_sweep

    cancel_sweep(directory)
    print("Cancelled. Finished trials are kept; the same command resumes.", file=sys.stderr)
    raise typer.Exit
