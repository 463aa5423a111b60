"""Reading a sweep's directory, finished or not. It needs neither the data nor the models' code."""

import io
import json
import sqlite3
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from recsweep.core.errors import InputError
from recsweep.evaluation.registry import parse_protocol
from recsweep.evaluation.run import Run
from recsweep.sweep.config.paper import Paper
from recsweep.sweep.jobs import Configuration, Outcome, RunKey, to_canonical
from recsweep.sweep.storage.database import open_database
from recsweep.sweep.storage.record import DataRecord, Sweep, Trial

FORMAT = 2
MANIFEST = "sweep.json"
DATABASE = "trials.sqlite"
RESULTS, LOG, CACHE = "results.parquet", "ray.log", "cache"
EARLIER, TENSORBOARD, CALLBACK_FILES = "earlier", "tensorboard", "callbacks"
OUTPUTS = (RESULTS, LOG, CACHE, EARLIER, "report.html", "tables", "figures")
Manifest = dict[str, Any]


def read_manifest(directory: Path) -> Manifest:
    try:
        manifest: Manifest = json.loads((directory / MANIFEST).read_bytes())
        newer = manifest["format"] > FORMAT
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{directory} is not a sweep's directory: it has no {MANIFEST}.") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Can't read {directory / MANIFEST}: {error}.") from error
    if newer:
        raise InputError(f"{directory} was written by a newer recsweep. Upgrade to open it.")
    if manifest["format"] == 1:  # it had one hash for all code, so no entry's is known
        manifest |= {"code": {}, "studies": {}}
    return manifest


def open_sweep(directory: str | Path) -> Sweep:
    """Return the sweep in `directory` with its finished trials, or raise `InputError`."""
    directory = Path(directory)
    manifest = read_manifest(directory)
    try:
        with open_database(directory / DATABASE) as database:
            if manifest["format"] < FORMAT:
                database.create(in_memory=True)
            saved, rounds = database.load_configurations(), database.count_test_rounds()
            outcomes = dict(database.iter_outcomes(arrays=True))
    except sqlite3.Error as error:
        raise InputError(f"Can't read {directory / DATABASE}: {error}.") from error

    config, data = manifest["config"], [DataRecord(**record) for record in manifest["data"]]
    names = {record.digest: record.name for record in data}
    entries = [n for name, e in config["models"].items() for n in (name, *e.get("variants", ()))]
    configurations = [
        c
        for c in saved
        if c.digest in names and c.version == manifest["studies"].get(c.entry, "")
        if c.entry in entries
    ]
    configurations.sort(key=lambda c: (list(names).index(c.digest), entries.index(c.entry)))
    return Sweep(
        name=manifest["name"],
        config=config,
        protocol=parse_protocol(config["protocol"]),
        objective=config["objective"],
        seeds=config["seeds"],
        data=data,
        versions=manifest["versions"],
        trials=[
            trial
            for c in configurations
            for trial in _make_trials(c, names[c.digest], config["seeds"], outcomes)
        ],
        finished=manifest["finished"],
        test_scorings=_count_test_scorings(configurations, rounds),
        notes=manifest["notes"],
        paper=Paper(**config["paper"]) if config.get("paper") else None,
    )


def _count_test_scorings(
    configurations: list[Configuration], rounds: Mapping[tuple[str, str, str], int]
) -> int:
    keys = [(c.digest, c.model, to_canonical(c.settings)) for c in configurations]
    tested = {key for key, c in zip(keys, configurations, strict=True) if "test" in c.parts}
    scorings = Counter[tuple[str, str, str]]()
    for key, c in zip(keys, configurations, strict=True):
        # A search's non-winner may have the settings that another entry is tested with.
        if "test" in c.parts or key not in tested:
            # All the winners that a search has had count together; each cell of a grid by itself.
            group = (c.digest, c.entry, "" if c.params else key[2])
            scorings[group] += rounds.get(key, 0)
    return max(scorings.values(), default=0)


def _make_trials(
    config: Configuration, data: str, seeds: int, outcomes: dict[RunKey, Outcome]
) -> list[Trial]:
    trials = []
    for part in config.parts:
        keys = {
            seed: key for seed, key in config.get_run_keys(part, seeds).items() if key in outcomes
        }
        runs = {key: _decode_run(outcomes[key]) for key in set(keys.values())}
        for seed, key in keys.items():
            run, users = runs[key]
            trials.append(
                Trial(
                    data=data,
                    entry=config.entry,
                    model=config.model,
                    baseline=config.baseline,
                    settings=config.settings,
                    swept=config.swept,
                    seed=seed,
                    phase="final" if part == "test" else "search",
                    part=part,
                    status="failed" if run is None else "stopped" if config.stopped_after else "ok",
                    run=run,
                    error=outcomes[key].error,
                    users=users,
                    seeded=config.seeded,
                    base=config.base,
                )
            )
    return trials


def _decode_run(outcome: Outcome) -> tuple[Run | None, Any]:
    if outcome.record is None:
        return None, None
    record = json.loads(outcome.record)
    record["curves"] = {name: list(map(tuple, line)) for name, line in record["curves"].items()}
    arrays = dict(np.load(io.BytesIO(outcome.arrays))) if outcome.arrays else {}
    users = arrays.pop("users", None)
    return Run(per_user=arrays, **record), users
