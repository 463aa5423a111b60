"""Tasks by the name of their split."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from recsweep.core.errors import InputError
from recsweep.core.policy import Policy
from recsweep.core.settings import import_object, parse_settings, suggest_name
from recsweep.data.interactions import Interactions
from recsweep.evaluation.online.task import OnlineTask
from recsweep.evaluation.protocol import Part, Protocol
from recsweep.evaluation.ranking.protocol import DEFAULT_METRICS, DEFAULT_SPLIT
from recsweep.evaluation.ranking.task import RankingTask
from recsweep.evaluation.task import Fold, Task

TASKS: dict[str, type[Task[Any, Any]]] = dict.fromkeys(DEFAULT_METRICS, RankingTask)
TASKS["interactive"] = OnlineTask
PROTOCOL_FIELDS = {
    key: field for task in TASKS.values() for key, field in task.Config.model_fields.items()
}


def get_task_class(split: str, where: str = "protocol") -> type[Task[Any, Any]]:
    task = import_object(split) if ":" in split else TASKS.get(split)
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise InputError(
            f"{where}: split: {split!r} is not a split.{suggest_name(split, TASKS)} The splits are "
            f"{', '.join(TASKS)}, or a subclass of Task as package.module:name."
        )
    return task


def get_task(protocol: Protocol) -> Task[Any, Any]:
    return get_task_class(protocol.split)(protocol)


def parse_protocol(values: Mapping[str, Any], where: str = "protocol") -> Protocol:
    """Validate `values` as the config of their split's task. An error starts with `where`."""
    split = str(values.get("split", DEFAULT_SPLIT))
    config = get_task_class(split, where).Config
    # Commands and released sweeps give every task's keys, the others' at their defaults.
    other_keys = [
        key for key in values if key in PROTOCOL_FIELDS and key not in config.model_fields
    ]
    for key in other_keys:
        if values[key] != PROTOCOL_FIELDS[key].default:
            owners = [name for name, task in TASKS.items() if key in task.Config.model_fields]
            hint = f" It belongs to the {owners[0]} split." if len(owners) == 1 else ""
            raise InputError(f"{where}: {key} does not apply to the {split} split.{hint}")
    return parse_settings(config, {k: v for k, v in values.items() if k not in other_keys}, where)


def make_protocol(**values: Any) -> Protocol:
    return parse_protocol(values)


def get_default_protocol(model: type) -> Protocol:
    """Return the protocol for which a `model` class trains unless it is given another."""
    return (OnlineTask if issubclass(model, Policy) else RankingTask).Config.model_validate({})


def make_fold(data: Interactions, protocol: Protocol, part: Part, seed: int = 0) -> Fold:
    fold: Fold = get_task(protocol).make_fold(data, part, seed)
    return fold


ProtocolField = Annotated[
    SerializeAsAny[Protocol],
    BeforeValidator(lambda given: parse_protocol(given) if isinstance(given, Mapping) else given),
]
"""The type of a config's field that holds any task's protocol."""
