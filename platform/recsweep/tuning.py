"""Running a sweep."""

import sqlite3
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from recsweep.cluster.base import Cluster, OnProgress
from recsweep.cluster.discovery import find_cluster
from recsweep.core.errors import InputError
from recsweep.data.load import ItemSource, Source
from recsweep.data.options import Reading, parse_read_options
from recsweep.runtime.local import local_ray
from recsweep.runtime.messages import redirect_ray_output
from recsweep.sweep.config.file import ConfigSource, read_config
from recsweep.sweep.plan import Plan, make_plan
from recsweep.sweep.search.schedule import Schedule
from recsweep.sweep.storage.directory import CACHE, LOG, RESULTS, open_sweep
from recsweep.sweep.storage.lock import find_default_directory, lock_directory
from recsweep.sweep.storage.record import Sweep
from recsweep.sweep.storage.reuse import reuse_runs

if TYPE_CHECKING:
    import pandas as pd


class SweepOutcome(NamedTuple):
    sweep: Sweep
    results: "pd.DataFrame"
    report: Path


def tune(
    config: ConfigSource = "default",
    data: "Source | Sequence[Source] | None" = None,
    *,
    items: "ItemSource | Sequence[ItemSource]" = None,
    out: str | Path | None = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    reading: Reading = None,
    reading_items: Mapping[str, Any] | None = None,
    cpus: int | None = None,
    gpus: int | None = None,
    local: bool = False,
    on_progress: OnProgress = lambda progress: None,
) -> "pd.DataFrame":
    """Run or resume a sweep, and return its results: one row for each value.

    Args:
        config: A shipped config's name, a path or a mapping, in which a model may be a class.
        data: One data set or several, in place of the config's.
        items: A catalogue as in `load_data`, or one for each data set, in place of the config's.
        out: The sweep's directory. Unset, it is one under `./sweeps`.
        seeds: How many seeds each configuration runs.
        settings: Changes to the config, as `--set` makes them.
        reading: How to read the data.
        reading_items: How to read the catalogue.
        cpus: The most cores to use.
        gpus: The most GPUs to use.
        local: Run on this machine, though a cluster is up.
        on_progress: Called a few times a second with the counts of trials.

    Returns:
        The table of `results.parquet`, whose `attrs` give the `folder` and the `report`. A failed
        trial raises nothing: its `status` and `error` say so.

    Raises:
        InputError: The config or the data is wrong, or the directory can't be used.
    """
    cluster = None if local else find_and_log_cluster()
    plan = plan_sweep(
        config,
        data,
        items=items,
        seeds=seeds,
        settings=settings,
        reading=reading,
        reading_items=reading_items,
        cpus=cpus,
        gpus=gpus,
        cluster=cluster,
    )
    directory = Path(out).expanduser() if out else find_default_directory(plan)
    outcome = run_sweep(plan, directory, on_progress, cluster)
    outcome.results.attrs = {"folder": str(directory), "report": str(outcome.report)}
    return outcome.results


def find_and_log_cluster() -> Cluster | None:
    if cluster := find_cluster():
        print(f"Running on {cluster.describe()}", file=sys.stderr)
    return cluster


def plan_sweep(
    config: ConfigSource,
    data: "Source | Sequence[Source] | None" = None,
    *,
    items: "ItemSource | Sequence[ItemSource]" = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    reading: Reading = None,
    reading_items: Mapping[str, Any] | None = None,
    cpus: int | None = None,
    gpus: int | None = None,
    cluster: Cluster | None = None,
) -> Plan:
    """Validate the arguments of `tune` and return a plan, without starting Ray or writing files."""
    arguments = {"data": data, "items": items, "seeds": seeds}
    arguments |= {f"read_items.{key}": value for key, value in (reading_items or {}).items()}
    arguments |= {
        f"read.{k}": v
        for k, v in parse_read_options(reading).model_dump(exclude_unset=True).items()
    }
    overrides = {key: value for key, value in arguments.items() if value is not None}
    cluster_info = cluster.info if cluster else None
    return make_plan(
        read_config(config), {**(settings or {}), **overrides}, cpus, gpus, cluster_info
    )


def run_sweep(
    plan: Plan,
    directory: Path,
    on_progress: OnProgress,
    cluster: Cluster | None = None,
    others: Sequence[Path] = (),
) -> SweepOutcome:
    """Call `run_trials`, and then write the results and the report to `directory`."""
    from recsweep.reporting.api import write_report
    from recsweep.sweep.storage.results import write_results

    try:
        run_trials(plan, directory, on_progress, cluster, others)
        sweep = open_sweep(directory)
        results = write_results(sweep, directory / RESULTS)
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"The sweep in {directory} had to stop: {error}. Finished trials are kept, and the "
            "same command resumes it."
        ) from error
    return SweepOutcome(sweep, results, write_report(sweep, directory))


def run_trials(
    plan: Plan,
    directory: Path,
    on_progress: OnProgress,
    cluster: Cluster | None = None,
    others: Sequence[Path] = (),
) -> None:
    """Run the trials that a directory lacks. Ray starts only if there are any.

    Args:
        plan: What `plan_sweep` returned.
        directory: The sweep's directory.
        on_progress: Called a few times a second with the counts of trials.
        cluster: Where the trials run; unset, on this machine.
        others: Other sweeps' directories, whose finished runs may be copied.
    """
    from recsweep.sweep.execution.stages import delete_unshared_stages

    with lock_directory(directory, plan) as database:
        reuse_runs(plan, database, others)
        schedule = Schedule(plan, database)
        if not schedule.finished:
            on_progress(schedule.get_progress(1))
        if cluster:
            cluster.run(plan, schedule, directory, on_progress)
        elif not schedule.finished:
            ray_context = local_ray(
                cpus=plan.cpus,
                gpus=plan.gpus != 0,
                log=directory / LOG,
                preload=["recsweep.sweep.execution.engine"],
            )
            with ray_context, redirect_ray_output(directory / LOG):
                from recsweep.sweep.execution.engine import run_schedule

                run_schedule(schedule, directory, on_progress)
        delete_unshared_stages(directory / CACHE)
