"""Loading a config's data sets, and recording where each came from."""

from pathlib import Path
from typing import Any

from recsweep.core.errors import InputError
from recsweep.data.interactions import Interactions
from recsweep.data.load import NO_ITEMS, load_data, serialize_items, serialize_source
from recsweep.evaluation.protocol import Protocol
from recsweep.sweep.config.schema import SweepConfig
from recsweep.sweep.jobs import hash_json
from recsweep.sweep.storage.record import DataRecord


def load_sources(config: SweepConfig, location: str) -> tuple[list[Interactions], list[DataRecord]]:
    for source in config.data:
        if source is None or isinstance(source, dict | list | int | float):
            raise InputError(f"{location}: data: give a path or a name, not {source!r}.")
    catalogues = _resolve_catalogues(config, location)
    # The options are for the data sets that have a catalogue, if any has.
    options = [
        config.read_items if items is not None or not config.items else {} for items in catalogues
    ]
    data = [
        load_data(source, config.read, items=items, reading_items=reading_items)
        for source, items, reading_items in zip(config.data, catalogues, options, strict=True)
    ]
    if len({log.digest for log in data}) < len(data):
        raise InputError(f"{location}: data: the same data is listed twice.")
    paths = {k: v.expanduser().absolute() for k, v in config.read if isinstance(v, Path)}
    reading = config.read.model_copy(update=paths).model_dump(mode="json", exclude_defaults=True)
    names = [log.name for log in data]
    return data, [
        DataRecord(
            name=log.name if names.count(log.name) == 1 else f"{log.name} ({log.digest[:6]})",
            digest=hash_data(log, config.protocol),
            users=len(log.histories),
            items=log.histories.n_items,
            interactions=len(log.histories.items),
            notes=list(log.notes),
            source=serialize_source(source),
            reading=reading,
            shuffled=log.reading.get("shuffled", False),
            catalogue=serialize_items(items),
            reading_items=reading_items,
            catalogue_size=0 if log.catalogue is None else len(log.catalogue),
            log_digest=log.log_digest,
            data_hash=log.digest,
        )
        for log, source, items, reading_items in zip(
            data, config.data, catalogues, options, strict=True
        )
    ]


def _resolve_catalogues(config: SweepConfig, location: str) -> list[Any]:
    """The catalogue of each data set, or None."""
    sources = [
        None if isinstance(item, str) and item == NO_ITEMS else item for item in config.items
    ]
    for items in sources:
        if isinstance(items, dict | list | int | float):
            raise InputError(f"{location}: items: give a path, bundled or none, not {items!r}.")
    if len(sources) not in (0, 1, len(config.data)):
        raise InputError(
            f"{location}: items: give one catalogue, or one for each data set ({len(config.data)})."
        )
    return sources if len(sources) > 1 else (sources or [None]) * len(config.data)


def hash_data(log: Interactions, protocol: Protocol) -> str:
    """Hash `log` and what else `protocol` reads: categories for episodes, ids for custom rules."""
    extra = protocol.get_extra_inputs(log)
    return hash_json([log.digest, *extra]) if extra else log.digest
