"""From a config to checked work. Every error that can be known before Ray starts is raised here."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import ValidationError

from recsweep.algos.registry import BUILTIN_MODELS, get_model_class
from recsweep.core.errors import InputError
from recsweep.core.histories import Histories
from recsweep.core.settings import parse_settings
from recsweep.data.catalogue.model import Catalogue
from recsweep.data.interactions import Interactions
from recsweep.evaluation.protocol import Part, Protocol
from recsweep.evaluation.registry import get_task, make_fold
from recsweep.sweep.config.code import (
    hash_entry_code,
    hash_user_code,
    import_objects,
    is_installed,
    is_user_module,
)
from recsweep.sweep.config.file import ConfigFile
from recsweep.sweep.config.notebook import is_importable
from recsweep.sweep.config.overrides import Pinned, apply_overrides
from recsweep.sweep.config.schema import Entry, Range, SweepConfig, parse_config
from recsweep.sweep.config.sources import load_sources
from recsweep.sweep.execution.resources import ClusterInfo, Limits
from recsweep.sweep.jobs import FIRST_SEED, to_canonical, to_jsonable
from recsweep.sweep.search.studies import InfeasibleError, Study
from recsweep.sweep.storage.record import DataRecord


@dataclass(frozen=True)
class Plan:
    name: str
    config: SweepConfig
    data: dict[str, Interactions]
    """Keyed by `DataRecord.digest`."""
    records: list[DataRecord]
    code: dict[str, str]
    """The hash of each user module that the config names."""
    classes: dict[str, Any]
    """The models that workers can't import, by name."""
    studies: list[Study]
    skip_notes: list[str]
    cpus: int | None
    gpus: int | None
    cluster_info: ClusterInfo | None

    def get_notes(self) -> list[str]:
        return self.skip_notes + [
            f"The search of {study.name} on {study.data} passed over values that can't "
            f"run: {next(iter(study.skip_reasons.values()))}"
            for study in self.studies
            if study.skip_reasons
        ]


def make_plan(
    file: ConfigFile,
    overrides: Mapping[str, Any],
    cpus: int | None,
    gpus: int | None,
    cluster: ClusterInfo | None,
) -> Plan:
    """Load a sweep's data, and check each entry against it.

    Args:
        file: The config. The overrides are written into it.
        overrides: Changes to the config, as `--set` makes them.
        cpus: The maximum number of cores.
        gpus: The maximum number of GPUs.
        cluster: The cluster's resources, or None for this machine.
    """
    if cpus is not None and cpus < 1:
        raise InputError(f"cpus must be 1 or more (got {cpus}).")
    if gpus is not None and gpus < 0:
        raise InputError(f"gpus must be 0 or more (got {gpus}).")
    pinned = apply_overrides(file, overrides)
    config = _add_departure(parse_config(file.values, file.location), pinned)
    entries = list(_iter_entries(config))
    for name, entry, _ in entries:
        _check_values(entry, f"{file.location}: {name}")
        config.protocol.check_model(name, get_model_class(entry.model))
    config.make_callbacks()
    named = {name: import_objects(_collect_references(entry, config)) for name, entry, _ in entries}
    code, classes = {}, {}
    for name, obj in ChainMap(*named.values(), import_objects(list(config.callbacks))).items():
        module = name.partition(":")[0]
        if not is_importable(name):
            classes[name] = obj
        elif is_user_module(module) and not (name in config.callbacks and is_installed(module)):
            code[module] = hash_user_code(module)
    if classes and cluster:
        raise InputError(
            f"A cluster can't import {next(iter(classes))}. Move it to a module of its own, or "
            "run the sweep on this machine (local)."
        )
    hashes = {name: hash_entry_code(objects) for name, objects in named.items()}

    data, records = load_sources(config, file.location)
    if defaults := config.protocol.infer_defaults(data):
        file.values["protocol"] = dict(file.values.get("protocol") or {}) | defaults
        config = _add_departure(parse_config(file.values, file.location), pinned)
    records = [
        replace(record, notes=record.notes + get_task(config.protocol).describe_data(log))
        for log, record in zip(data, records, strict=True)
    ]
    # The plan goes to workers and clusters, and a catalogue's file may name readers.
    config = config.model_copy(update={"items": [], "read_items": {}})
    limits = (
        Limits.from_nodes(cpus, cluster.nodes, cluster.full_size)
        if cluster
        else Limits.from_local(cpus)
    )
    studies, skipped = [], []
    for log, record in zip(data, records, strict=True):
        training = make_train_loader(log, config)
        log_studies = [
            Study(*args, hashes[args[0]], config, record.digest, record.name, training, limits)
            for args in entries
        ]
        for study in log_studies:
            pinned_keys = pinned.get(study.base or study.name, set())
            for label, reason, fixed in _initialize_study(study, log_studies, pinned_keys):
                if fixed or not file.shipped:
                    raise InputError(f"{label} can't run on {record.name}: {reason}")
                skipped.append(f"{label} is left out on {record.name}: {reason}")
        if not any(study.configurations for study in log_studies):
            raise InputError(f"Nothing in {file.location} can run. {skipped[-1]}")
        studies += [study for study in log_studies if study.configurations]
    logs = {record.digest: log for log, record in zip(data, records, strict=True)}
    return Plan(
        file.name, config, logs, records, code, classes, studies, skipped, cpus, gpus, cluster
    )


def _add_departure(config: SweepConfig, pinned: Pinned) -> SweepConfig:
    """With other settings, scores no longer reproduce the published ones beside them."""
    if not (config.paper and pinned):
        return config
    changed = f"These settings were changed: {', '.join(sorted(set().union(*pinned.values())))}."
    paper = config.paper.model_copy(update={"departures": [changed, *config.paper.departures]})
    return config.model_copy(update={"paper": paper})


def _iter_entries(config: SweepConfig) -> Iterator[tuple[str, Entry, str | None]]:
    for name, entry in config.models.items():
        yield name, entry, None
        yield from ((variant, entry.make_variant(variant), name) for variant in entry.variants)


def _collect_references(entry: Entry, config: SweepConfig) -> Any:
    """All the values that may name code which an entry runs, the model's defaults included."""
    defaults = dict(get_model_class(entry.model).Config.model_construct(**entry.settings))
    metrics = [name.partition("@")[0] for name in config.protocol.metrics if ":" in name]
    model = BUILTIN_MODELS.get(
        entry.model, entry.model
    )  # in a setting, `ppo` or `random` is no policy
    return to_jsonable([model, defaults, entry.search, entry.grid, config.protocol, metrics])


def _check_values(entry: Entry, location: str) -> None:
    """Validate each value singly. Combinations are validated per configuration."""
    config = get_model_class(entry.model).Config
    swept = {
        key: [values.low, values.high] if isinstance(values, Range) else values
        for key, values in (entry.search | entry.grid).items()
    }
    first = entry.settings | {key: values[0] for key, values in swept.items()}
    for settings in [first, *(first | {k: v} for k, values in swept.items() for v in values[1:])]:
        try:
            config.model_validate(settings)
        except ValidationError as error:
            if not entry.search or any(problem["loc"] for problem in error.errors()):
                parse_settings(config, settings, location)


def strip_ids(log: Interactions, protocol: Protocol) -> Interactions:
    """Reduce `log` to indices and item features for workers. Custom episode rules keep the ids."""
    catalogue = log.catalogue
    if catalogue is not None:
        catalogue = Catalogue.from_features(catalogue.features, catalogue.shuffled)
    log = replace(log, reading={}, notes=(), catalogue=catalogue)
    if protocol.needs_ids:
        return log
    return replace(log, user_ids=log.user_ids[:0], item_ids=log.item_ids[:0])


def make_train_loader(log: Interactions, config: SweepConfig) -> Callable[[Part], Histories]:
    return cache(lambda part: make_fold(log, config.protocol, part, FIRST_SEED[part]).train)


def _initialize_study(
    study: Study, peers: list[Study], pinned: set[str]
) -> Iterator[tuple[str, str, bool]]:
    """Give a study its first configurations.

    Yields what can't run, why, and whether a setting that the user fixed is the cause.
    """
    if study.entry.search:
        study.training("validation"), study.training("test")  # raise split errors before the search
        study.fill_wave([])
        in_space = [c for c in study.configurations if None not in c.params.values()]
        if (
            study.skip_reasons
            and not in_space
            and len(study.configurations) < study.get_wave_size(0)
        ):
            study.configurations, reason = [], [*study.skip_reasons.values()][-1]
            yield study.name, reason, _is_caused_by_pinned(pinned, reason, study, {})
        return
    parts: list[Part] = ["validation", "test"] if _needs_validation(study, peers) else ["test"]
    cells = {
        to_canonical((c := study.make_configuration(cell)).settings): c
        for cell in study.entry.expand_grid()
    }
    for number, configuration in enumerate(cells.values()):
        configuration.number, configuration.parts = number, parts
        try:
            study.check(configuration)
        except InfeasibleError as error:
            cell = ", ".join(f"{key}={value}" for key, value in configuration.swept.items())
            label = f"{study.name} ({cell})" if cell else study.name
            yield (
                label,
                str(error),
                _is_caused_by_pinned(pinned, str(error), study, configuration.swept),
            )
        else:
            study.configurations.append(configuration)


def _is_caused_by_pinned(
    pinned: set[str], reason: str, study: Study, swept: dict[str, Any]
) -> bool:
    """Whether `reason` names a pinned setting, or the study is feasible with their defaults."""
    if not pinned or any(key in reason for key in pinned):
        return bool(pinned)
    settings = {k: v for k, v in (study.entry.settings | swept).items() if k not in pinned}
    unpinned = replace(study, entry=Entry(model=study.entry.model, settings=settings), _requests={})
    try:
        unpinned.check(replace(unpinned.make_configuration({}), parts=["validation", "test"]))
    except InputError:
        return False
    return True


def _needs_validation(study: Study, peers: list[Study]) -> bool:
    """Validation scores choose the winner, and the baseline that the others are compared with."""

    def count(studies: list[Study]) -> int:
        return sum(len(s.entry.expand_grid()) for s in studies)

    if study.config.paper and not study.config.validation:
        return False
    if study.model.baseline and count([s for s in peers if s.model.baseline]) > 1:
        return True
    is_table = bool(study.entry.grid or study.entry.variants or study.base)
    return count(peers) > 1 and (study.config.validation or not is_table)
