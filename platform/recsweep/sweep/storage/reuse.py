"""Reusing the runs that other sweeps have already made."""

import json
from collections.abc import Iterable
from pathlib import Path

from recsweep.evaluation.registry import parse_protocol
from recsweep.sweep.plan import Plan
from recsweep.sweep.storage.database import Database, open_database
from recsweep.sweep.storage.directory import DATABASE, FORMAT, MANIFEST, read_manifest
from recsweep.sweep.storage.lock import make_manifest


def reuse_runs(plan: Plan, database: Database, others: Iterable[Path]) -> None:
    """Copy the completed runs that `plan` lacks, from directories with compatible scoring."""
    protocol, seeds = plan.config.protocol, plan.config.seeds
    for directory in (directory for directory in others if (directory / MANIFEST).exists()):
        manifest = read_manifest(directory)
        if (manifest["format"], manifest["versions"]) != (FORMAT, make_manifest(plan)["versions"]):
            continue
        if not protocol.can_reuse(other_protocol := parse_protocol(manifest["config"]["protocol"])):
            continue
        if manifest["config"]["objective"] != plan.config.objective:  # it controls early stopping
            continue
        planned = (c for study in plan.studies for c in study.configurations)
        missing = {
            key for c in planned for part in c.parts for key in c.get_run_keys(part, seeds).values()
        }
        missing -= {key for key, _ in database.iter_outcomes(arrays=False)}
        with open_database(directory / DATABASE) as other:
            for key, outcome in other.iter_outcomes(arrays=True):
                if key in missing and outcome.record:
                    record = json.loads(outcome.record) | (
                        {} if other_protocol == protocol else {"leaked": {}}
                    )
                    database.add(key, outcome._replace(record=json.dumps(record)), seeds)
