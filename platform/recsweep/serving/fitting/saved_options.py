"""Keeping a fit's options and settings for the next fit."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from recsweep.algos.migrations import migrate
from recsweep.algos.registry import get_model_class
from recsweep.core.errors import InputError
from recsweep.data.id_files import read_ids
from recsweep.data.ids import normalize_id
from recsweep.data.load import NO_ITEMS
from recsweep.data.options import parse_read_options
from recsweep.evaluation.registry import parse_protocol
from recsweep.serving.fitting.fit_spec import FitSpec
from recsweep.serving.storage.id_matching import match_ids
from recsweep.serving.storage.manifest import FitOptions, Manifest, ModelMetadata

# Formats 1 and 2 store no reading options, but their notes show that these were used.
_LEGACY_NOTES = {"leave_out": "of accounts to leave out", "where": "that --read where excludes"}


def inherit_saved_options(spec: FitSpec, manifest: Manifest) -> FitSpec:
    """Return `spec` with the saved options in `manifest` as its defaults."""
    about, notes = manifest.about, list(spec.notes)
    saved = manifest.options or _recover_options(about, spec)
    stored = migrate(about.model, about.settings)
    settings = saved.settings if manifest.options else _drop_defaults(stored.name, stored.settings)
    if spec.protocol is None and spec.model == stored.name:
        if kept := [f"{k}={v}" for k, v in settings.items() if k not in spec.settings]:
            notes.append(f"Kept the saved settings {', '.join(kept)}.")
        spec = replace(
            spec,
            settings={**settings, **spec.settings},
            protocol=parse_protocol(saved.protocol) if saved.protocol else None,
            episode_settings={**saved.episode_settings, **spec.episode_settings},
        )
    elif spec.protocol is None and settings:
        notes.append(f"The saved settings are {stored.name}'s, so {spec.model} does not keep them.")
    has_no_items = isinstance(spec.items, str) and spec.items == NO_ITEMS
    return replace(
        spec,
        saved_options=saved,
        reading_items={**({} if has_no_items else saved.reading_items), **spec.reading_items},
        min_rating=saved.min_rating if spec.min_rating is None else spec.min_rating,
        seed=about.seed if spec.seed is None else spec.seed,
        notes=tuple(notes),
    )


def _recover_options(about: ModelMetadata, spec: FitSpec) -> FitOptions:
    given = parse_read_options(spec.reading)
    for key, marker in _LEGACY_NOTES.items():
        if not getattr(given, key) and any(marker in note for note in about.notes):
            raise InputError(
                f"The saved model was fitted with --read {key}=, whose value an earlier version "
                "did not save. Give it once more with --data, or drop it with --reset-options."
            )
    is_named = about.item_column != "item" and not about.item_column.isdecimal()
    reading = {"item": about.item_column} if is_named else {}
    return FitOptions(min_rating=about.min_rating, reading=reading)


def _drop_defaults(model: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    try:
        fields = get_model_class(model).Config.model_fields
    except InputError:  # A user's model that can no longer be imported may still be replaced.
        return {}
    defaults = {name: info.get_default(call_default_factory=True) for name, info in fields.items()}
    return {key: value for key, value in settings.items() if value != defaults.get(key, value)}


class LeftOutAccounts(NamedTuple):
    """The accounts that `leave_out` names, in this fit or in the saved one."""

    ids: list[str]
    """Those that were named directly."""
    files: dict[str, list[str]]
    """The accounts in each file, by its absolute path."""
    unchecked: list[str]
    """The given ids and files that match no saved account, so that the log must hold them."""
    notes: list[str]

    def get_all_ids(self) -> list[str]:
        """Return every account once."""
        return list(dict.fromkeys([*self.ids, *(i for ids in self.files.values() for i in ids)]))


def collect_left_out_accounts(spec: FitSpec, saved_users: Collection[str]) -> LeftOutAccounts:
    """Return the accounts that `spec` leaves out, given the `saved_users` of the model."""
    saved, given = spec.saved_options, parse_read_options(spec.reading)
    column = given.user or saved.reading.get("user", "")
    accounts = LeftOutAccounts(list(saved.left_out_ids), dict(saved.left_out_files), [], [])
    known = {*accounts.get_all_ids(), *saved_users}
    for name in saved.left_out_files:
        if Path(name).is_file():
            accounts.files[name] = read_ids(name, "user", column)
        else:
            accounts.notes.append(
                f"The leave_out file {Path(name).name} has moved, so the accounts that it last "
                "listed stay out."
            )
    for entry in [given.leave_out] if isinstance(given.leave_out, Path) else given.leave_out:
        if (path := Path(entry).expanduser().absolute()).is_file():
            ids = accounts.files[str(path)] = read_ids(path, "user", column)
        else:
            accounts.ids.extend(ids := [normalize_id(id_) for id_ in str(entry).split(",")])
        if known.isdisjoint(ids):
            accounts.unchecked.append(str(entry))
    # An account that is new to the list may have lost the zeros that the saved loans have for it.
    added = [id_ for id_ in accounts.get_all_ids() if id_ not in known]
    matches = match_ids(added, saved_users).certain
    accounts.ids.extend(other for id_, other in matches.items() if len(other) >= len(id_))
    kept = set(given.get_kept_ids())
    return accounts._replace(ids=[id_ for id_ in dict.fromkeys(accounts.ids) if id_ not in kept])
