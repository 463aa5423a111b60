"""Running the papers' configs together."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from recsweep.cluster.base import Cluster
from recsweep.core.errors import InputError
from recsweep.core.settings import suggest_name
from recsweep.data.load import Source
from recsweep.data.options import Reading
from recsweep.sweep.config.file import list_shipped_configs, read_config
from recsweep.sweep.plan import Plan
from recsweep.tuning import find_and_log_cluster, plan_sweep, run_sweep

if TYPE_CHECKING:
    import pandas as pd


class PaperSweep(NamedTuple):
    plan: Plan
    directory: Path
    cluster: Cluster | None
    others: list[Path]
    """The other configs' directories, whose runs it reuses."""


def reproduce(
    configs: Sequence[str] = (),
    data: Mapping[str, Source] | None = None,
    *,
    out: str | Path = "sweeps/papers",
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    reading: Reading = None,
    cpus: int | None = None,
    gpus: int | None = None,
    local: bool = False,
) -> "pd.DataFrame":
    """Run or resume the sweeps that reproduce the two papers' tables.

    Args:
        configs: The names of some of the papers' configs. By default, all run.
        data: Replacements for the data sets that they name, as in `{"school-like": "loans.csv"}`.
        out: The directory in which each config gets a directory of its own.
        seeds: How many seeds each configuration runs.
        settings: Changes to every config, as `--set` makes them.
        reading: Options for reading the data, as in `load_data`.
        cpus: The most cores to use.
        gpus: The most GPUs to use.
        local: Run on this machine, even if a cluster is up.

    Returns:
        The tables that `tune` returns, joined, with the config's name in the column `sweep`.

    Raises:
        InputError: A name, a setting or the data is wrong, or a directory can't be used.
    """
    import pandas as pd

    sweeps = plan_papers(
        configs,
        data or {},
        out=out,
        seeds=seeds,
        settings=settings,
        reading=reading,
        cpus=cpus,
        gpus=gpus,
        local=local,
    )
    tables = [
        run_sweep(plan, directory, lambda progress: None, cluster, others).results.assign(
            sweep=plan.name
        )
        for plan, directory, cluster, others in sweeps
    ]
    return pd.concat(tables, ignore_index=True)


def plan_papers(
    configs: Sequence[str],
    data: Mapping[str, Source],
    *,
    out: str | Path,
    local: bool,
    **options: Any,
) -> list[PaperSweep]:
    """Check every sweep before the first starts. `options` are those of `plan_sweep`."""
    sources = _list_paper_sources()
    requested = [configs] if isinstance(configs, str) else configs or list(sources)
    _check_known(requested, list(sources), "configs")
    _check_known(list(data), sorted(set().union(*sources.values())), "data sets")
    cluster = None if local else find_and_log_cluster()
    directories = {name: Path(out).expanduser() / name for name in sources}
    sweeps = []
    for name in (name for name in sources if name in requested):
        replaced = (data.get(source, source) for source in sources[name])
        # One file may be the source of two of a config's data sets.
        distinct = list(
            {entry if isinstance(entry, str) else id(entry): entry for entry in replaced}.values()
        )
        plan = plan_sweep(name, distinct, cluster=cluster, **options)
        others = [directory for other, directory in directories.items() if other != name]
        sweeps.append(PaperSweep(plan, directories[name], cluster, others))
    return sweeps


def _list_paper_sources() -> dict[str, list[str]]:
    """Return each config's data sets. `audit` must sort first: every config reuses its runs."""
    configs = {name: read_config(name).values for name in list_shipped_configs()}
    return {
        name: values["data"] if isinstance(values["data"], list) else [values["data"]]
        for name, values in configs.items()
        if "paper" in values
    }


def _check_known(names: Sequence[str], known: list[str], kind: str) -> None:
    for name in names:
        if name not in known:
            hint = suggest_name(name, known) or f" Those are: {', '.join(known)}."
            raise InputError(f"{name!r} is not one of the papers' {kind}.{hint}")
