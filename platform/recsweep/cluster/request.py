"""A planned sweep serialized for a head, without ids, paths or reading options."""

import pickle
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn

from recsweep.cluster.shipping import Files, read_user_files
from recsweep.core.errors import InputError
from recsweep.core.settings import import_object
from recsweep.data.options import ReadOptions
from recsweep.sweep.jobs import hash_json
from recsweep.sweep.plan import Plan, make_train_loader, strip_ids
from recsweep.sweep.storage.database import Database, Rows

PREFIX = "recsweep: "
"""Starts each line of JSON in a head's response."""


class Request(NamedTuple):
    signature: str
    """Equal for two requests that the same running job satisfies."""
    files: Files
    plan: bytes
    """Pickled by itself, because loading it imports `files`."""
    rows: Rows


def make_request(plan: Plan, database: Database) -> Request:
    config = plan.config.model_copy(update={"data": [], "read": ReadOptions()})
    portable = replace(
        plan,
        config=config,
        data={key: strip_ids(log, plan.config.protocol) for key, log in plan.data.items()},
        records=[
            replace(record, source=None, reading={}, catalogue=None, reading_items={}, notes=[])
            for record in plan.records
        ],
        studies=[
            replace(study, config=config, training=_raise_not_loaded) for study in plan.studies
        ],
    )
    signature = hash_json(
        [config, plan.cpus, plan.gpus, [(s.digest, s.code) for s in plan.studies]]
    )
    return Request(
        signature, read_user_files(plan.code), pickle.dumps(portable, 5), database.export_rows()
    )


def load_plan(pickled: bytes) -> Plan:
    """On the head, in the directory of the request's files."""
    sys.path.append(str(Path.cwd()))
    try:
        plan: Plan = pickle.loads(pickled)
        for module in plan.code:
            import_object(module)
    except (ImportError, InputError) as error:
        raise InputError(
            f"The cluster lacks a package that the sweep needs: {error}. Install it under "
            "setup_commands in the cluster's file."
        ) from error
    training = {key: make_train_loader(log, plan.config) for key, log in plan.data.items()}
    for study in plan.studies:
        study.training = training[study.digest]
    return plan


def _raise_not_loaded(part: str) -> NoReturn:
    raise RuntimeError("load_plan gives a study its data.")
