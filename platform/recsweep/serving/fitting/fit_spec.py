"""The specification of a fit, from arguments or from a sweep's winner."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from recsweep.algos.migrations import migrate
from recsweep.algos.privacy.min_readers import DEFAULT_MIN_READERS
from recsweep.algos.registry import get_model_class
from recsweep.core.errors import InputError
from recsweep.core.policy import Policy
from recsweep.data.load import Source, serialize_source
from recsweep.data.options import Reading, parse_read_options
from recsweep.evaluation.protocol import Protocol
from recsweep.evaluation.registry import get_default_protocol, get_task, parse_protocol
from recsweep.evaluation.task import Task
from recsweep.serving.ranking.threshold import validate_min_readers
from recsweep.serving.storage.id_matching import AmbiguousIds
from recsweep.serving.storage.manifest import FitOptions


@dataclass(frozen=True)
class FitSpec:
    """A model with its settings, and where its log and catalogue come from."""

    model: str
    data: "Source | None"
    """None means the saved loans."""
    settings: Mapping[str, Any]
    reading: Reading
    min_rating: float | None
    notes: tuple[str, ...] = ()
    protocol: Protocol | None = None
    """The protocol of the sweep that selected the model."""
    min_readers: int | None = None
    """None unless the user set it."""
    episode_settings: Mapping[str, Any] = field(default_factory=dict)
    """`turns` and `quit`, where the user gave them."""
    items: Any = None
    """The catalogue's source."""
    reading_items: Mapping[str, Any] = field(default_factory=dict)
    needs_items: bool = False
    """Whether its sweep had a catalogue."""
    append: bool = False
    """Whether the log is added to the saved loans."""
    allow_loss: bool = False
    """Whether the log may replace saved loans of which it lacks most."""
    ambiguous_ids: AmbiguousIds = None
    seed: int | None = None
    saved_options: FitOptions = field(default_factory=FitOptions)
    """The options of the model that is being replaced."""

    @classmethod
    def from_sweep(cls, directory: Path, data: "Source | None") -> Self:
        """Return the winner of the sweep in `directory`, on its own data unless `data` is given."""
        from recsweep.reporting.selection import select_winner
        from recsweep.sweep.storage.directory import open_sweep

        sweep = open_sweep(directory)
        records = {record.name: record for record in sweep.data}
        data_name = None
        if len(records) > 1 and isinstance(data, str | Path):
            sources = {record.source: name for name, record in records.items()}
            data_name = sources.get(serialize_source(data))
            data_name = data_name or sources.get(str(Path(data).resolve()), str(data))
            data = None
        best = select_winner(sweep, data_name)
        record = records[best.data]
        source = record.source if data is None else data
        if source is None:
            raise InputError(
                f"The sweep in {directory} was given its data in memory: give it again."
            )
        note = f"The sweep's winner on validation data is {best.label}."
        rating = sweep.protocol.lowest_rating
        model, settings, _ = migrate(best.model, best.settings)
        spec = cls(model, source, settings, record.reading, rating, (note,), sweep.protocol)
        return replace(
            spec,
            items=record.catalogue,
            reading_items=record.reading_items,
            needs_items=record.catalogue_size > 0,
        )

    def apply_overrides(
        self,
        settings: Mapping[str, Any],
        reading: Reading,
        min_rating: float | None,
        min_readers: int | None,
        episode_settings: Mapping[str, Any],
    ) -> Self:
        """Return the specification with the user's overrides.

        A `min_rating` or an entry of `episode_settings` that is None overrides nothing. A
        `min_readers` of None selects the default.
        """
        current, overrides = (
            parse_read_options(part).model_dump(exclude_unset=True)
            for part in (self.reading, reading)
        )
        return replace(
            self,
            settings={**self.settings, **settings},
            reading=current | overrides,
            min_rating=self.min_rating if min_rating is None else min_rating,
            min_readers=None if min_readers is None else validate_min_readers(min_readers),
            episode_settings={k: v for k, v in episode_settings.items() if v is not None},
        )

    def apply_catalogue(self, items: Any, reading: Mapping[str, Any] | None) -> Self:
        """Return a copy with the catalogue `items`, if given, and more `reading` options."""
        if items is None and self.items is None and self.needs_items:
            raise InputError("The sweep was given its catalogue in memory: give --items again.")
        items = self.items if items is None else items
        return replace(self, items=items, reading_items={**self.reading_items, **(reading or {})})

    def make_task(self) -> Task[Any, Any]:
        """Return the task to train for: the sweep's, with the user's changes."""
        changes = dict(self.episode_settings)
        if changes and not issubclass(get_model_class(self.model), Policy):
            raise InputError(
                f"{' and '.join(changes)}: only interactive policies have this, and {self.model} "
                "is none."
            )
        protocol = self.protocol or get_default_protocol(get_model_class(self.model))
        values = protocol.model_dump(exclude={"metrics"})
        return get_task(parse_protocol(values | changes | {"min_rating": self.min_rating}, "fit"))

    def resolve_min_readers(self, previous: int) -> tuple[int, list[str]]:
        """Return the model's `min_readers` and notes on it, given that of the `previous` model."""
        evaluated = self.protocol.threshold if self.protocol else 1
        minimum = self.min_readers or max(DEFAULT_MIN_READERS, evaluated, previous)
        notes = []
        if self.protocol and minimum != evaluated:
            notes.append(
                f"The sweep compared models with min_readers={evaluated} and lists are served "
                f"with {minimum}, so its scores don't describe those lists."
            )
        if minimum < DEFAULT_MIN_READERS:
            notes.append(f"With min_readers={minimum}, lists can reveal what one reader borrowed.")
        return minimum, notes
