"""The `reproduce` command."""

from typing import Annotated

import typer
from typer import Option

from recsweep.cli.options import (
    Assignments,
    Reading,
    parse_assignments,
    parse_reading,
    split_assignments,
)
from recsweep.cli.tune import Cpus, DryRun, Gpus, Local, Seeds, run_and_report


def reproduce(
    configs: Annotated[
        list[str] | None, typer.Argument(help="Some of the papers' configs; all if unset.")
    ] = None,
    data: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=DATA",
            help="Use DATA wherever a config names a data set, as in school-like=loans.csv; "
            "school-like=Ours=loans.csv also names it in tables. May be repeated.",
        ),
    ] = None,
    out: Annotated[str, Option(metavar="DIR", help="Gets a directory for each.")] = "sweeps/papers",
    seeds: Seeds = None,
    assignments: Assignments = None,
    read: Reading = None,
    cpus: Cpus = None,
    gpus: Gpus = None,
    local: Local = False,
    dry_run: DryRun = False,
) -> None:
    """Run or resume the sweeps that reproduce both papers, making no trial twice."""
    from recsweep import reproduction

    sweeps = reproduction.plan_papers(
        configs or (),
        split_assignments("--data", data),
        out=out,
        seeds=seeds,
        settings=parse_assignments(assignments),
        reading=parse_reading(read),
        cpus=cpus,
        gpus=gpus,
        local=local,
    )
    completed = [run_and_report(*sweep, dry_run=dry_run) for sweep in sweeps]
    if not all(completed):
        raise typer.Exit(1)
