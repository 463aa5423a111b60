"""Choosing and locking a sweep's directory: a new one, or that of an earlier run of the sweep."""

import itertools
import json
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recsweep.core.errors import InputError
from recsweep.evaluation.registry import parse_protocol
from recsweep.files import PARTIAL_PREFIX, make_private_directory, write_atomically
from recsweep.sweep.jobs import hash_json
from recsweep.sweep.plan import Plan
from recsweep.sweep.storage.database import Database, open_database
from recsweep.sweep.storage.directory import (
    CACHE,
    DATABASE,
    EARLIER,
    FORMAT,
    LOG,
    MANIFEST,
    OUTPUTS,
    Manifest,
    open_sweep,
    read_manifest,
)

LIBRARIES = ("recsweep", "ray", "optuna", "torch", "numpy", "scipy", "scikit-learn", "numba")


def get_library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def make_manifest(plan: Plan) -> Manifest:
    # A callback's arguments may hold an API key, and reports show the config.
    excluded = {"data", "read", "items", "read_items", "callbacks"}
    config = plan.config.model_dump(mode="json", exclude=excluded)
    config["models"] = {
        name: {key: value for key, value in entry.items() if value}
        for name, entry in config["models"].items()
    }
    return {
        "format": FORMAT,
        "name": plan.name,
        "finished": False,
        "config": config | {"data": [record.name for record in plan.records]},
        "budgets": plan.config.get_budgets(),
        "data": [asdict(record) for record in plan.records],
        "code": {study.name: study.code for study in plan.studies},
        "studies": {study.name: study.version for study in plan.studies},
        "versions": dict(plan.cluster_info.versions)
        if plan.cluster_info
        else get_library_versions(),
        "notes": plan.get_notes(),
    }


def find_default_directory(plan: Plan) -> Path:
    """Return the directory in ./sweeps with a subset or superset of `plan`, or a new one."""
    new = make_manifest(plan)
    stem = f"{plan.name}-{Path(plan.records[0].name).stem.removesuffix(' (generated)')}"
    name = re.sub(r"[^\w-]+", "-", stem)[:60].strip("-")
    name += f"-{hash_json([new['config'], sorted(_hash_parts(new))])[:6]}"
    for directory in [Path("sweeps", name), *sorted(Path("sweeps").glob("*"))]:
        with suppress(InputError):
            old = read_manifest(directory)
            nested = _hash_parts(old) <= _hash_parts(new) or _hash_parts(new) <= _hash_parts(old)
            same = old["name"] == plan.name and (nested or directory.name == name)
            if same and not _find_conflict(old, new):
                return directory
    candidates = (Path("sweeps", f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    return next(directory for directory in candidates if not (directory / MANIFEST).exists())


@contextmanager
def lock_directory(directory: Path, plan: Plan) -> Iterator[Database]:
    """Lock `directory` for the block, and mark its sweep finished if the block succeeds."""
    new = make_manifest(plan)
    _check_compatible(directory, new)
    if not (directory.exists() and any(directory.iterdir())):
        make_private_directory(directory)
    try:
        lock = FileLock(directory / ".lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another process is running the sweep in {directory}.") from None
    with lock:
        old = _check_compatible(directory, new) or new  # check again under the lock
        extends = (
            _hash_parts(old) <= _hash_parts(new)
            and old["studies"].items() <= new["studies"].items()
        )
        if (directory / DATABASE).exists() and not (extends and old["format"] == FORMAT):
            from recsweep.sweep.storage.results import write_results

            (directory / EARLIER).mkdir(exist_ok=True)
            paths = (directory / EARLIER / f"results-{n}.parquet" for n in itertools.count(1))
            write_results(open_sweep(directory), next(path for path in paths if not path.exists()))
            old["notes"] = []
        for name, used in old["versions"].items():
            now = new["versions"].get(name, used)
            new["versions"][name] = ", ".join(dict.fromkeys([*used.split(", "), now]))
        for pattern in ("", "tables/", "figures/", f"{CACHE}/"):
            for partial in directory.glob(f"{pattern}{PARTIAL_PREFIX}*"):
                partial.unlink()
        (directory / DATABASE).touch(0o600)
        with open_database(directory / DATABASE) as database:
            database.create()
            _write_manifest(directory, new)
            (directory / LOG).touch(0o600)
            yield database
        notes = list(dict.fromkeys(plan.get_notes() + old["notes"]))
        _write_manifest(directory, new | {"finished": True, "notes": notes})


def _write_manifest(directory: Path, manifest: Manifest) -> None:
    write_atomically(directory / MANIFEST, json.dumps(manifest, indent=2) + "\n", private=True)


def _check_compatible(directory: Path, new: Manifest) -> Manifest | None:
    """The manifest that the directory already has, if any."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; --out takes a directory.")
    if not (directory / MANIFEST).exists():
        if existing := [name for name in OUTPUTS if (directory / name).exists()]:
            raise InputError(
                f"{directory} is not a sweep's directory, and a sweep would overwrite its "
                f"{existing[0]}. Choose another --out."
            )
        return None
    if problem := _find_conflict(old := read_manifest(directory), new):
        raise InputError(
            f"{directory} holds a sweep with {problem}. Nothing was changed; choose another --out."
        )
    return old


def _find_conflict(old: Manifest, new: Manifest) -> str | None:
    """Entries and data sets may be added or removed. An entry whose code changed restarts."""
    kept = [name for name, code in new["code"].items() if old["code"].get(name) == code]
    changed = [name for name in kept if old["studies"][name] != new["studies"][name]]

    def get_fixed_keys(config: dict[str, Any]) -> dict[str, Any]:
        options = {key: config[key] for key in ("wave", "racing", "prune_after") if changed}
        models = {name: config["models"].get(name) for name in changed}
        protocol = parse_protocol(config["protocol"]).model_dump()
        return {"protocol": protocol, "objective": config["objective"], "models": models} | options

    if (
        key := _find_difference(get_fixed_keys(old["config"]), get_fixed_keys(new["config"]))
        or changed
    ):
        return f"another config: {key if isinstance(key, str) else key[0]} differs"
    if not {data["digest"] for data in old["data"]} & {data["digest"] for data in new["data"]}:
        return f"other data: {', '.join(data['name'] for data in old['data'])}"
    amounts = {"seeds": (old["config"]["seeds"], new["config"]["seeds"])}
    for name in old["budgets"].keys() & kept:
        amounts[f"trials of {name}"] = (old["budgets"][name], new["budgets"][name])
    lowered = (f"{before} {key}" for key, (before, after) in amounts.items() if after < before)
    return next((f"{amount}, which can be raised but not lowered" for amount in lowered), None)


def _hash_parts(manifest: Manifest) -> set[str]:
    """The hashes of the data sets and of the entries, whatever their budgets."""
    entries = manifest["config"]["models"].items()
    hashes = {hash_json([name, entry | {"trials": 0, "variants": 0}]) for name, entry in entries}
    return hashes | {data["digest"] for data in manifest["data"]}


def _find_difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for key in old | new:
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            if inner := _find_difference(old[key], new[key]):
                return f"{key}.{inner}"
        elif old.get(key, ...) != new.get(key, ...):
            return key
    return None
