"""`--set`: changing any key of a config."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from recsweep.algos.registry import get_model_class
from recsweep.core.errors import InputError
from recsweep.core.settings import Settings, suggest_name
from recsweep.evaluation.registry import PROTOCOL_FIELDS
from recsweep.sweep.config.file import ConfigFile, to_plain
from recsweep.sweep.config.schema import Entry, SweepConfig

SECTIONS = {"settings", "search", "grid"}
Pinned = dict[str, set[str]]
"""For each entry, the settings that the user fixed."""


def apply_overrides(file: ConfigFile, overrides: Mapping[str, Any]) -> Pinned:
    """Change `file.values` in place, and leave its `models` a mapping of mappings."""
    values, overrides = file.values, to_plain(overrides)
    had_leak = _has_label_leak(values)
    entries = _to_entries(values.get("models"), {}, file.location)
    if "models" in overrides:
        entries = _to_entries(overrides.pop("models"), entries, "--set")
    if entries:
        values["models"] = entries
    pinned: Pinned = {}
    for key, value in overrides.items():
        path = key.split(".")
        if match := _split_entry_key(key, entries):
            name, rest = match
            _set_in_entry(name, entries[name], rest, value)
            pinned.setdefault(name, set()).add(rest[-1])
        elif path[0] == "models":
            raise InputError(f"--set {key}: name a key of one of {', '.join(entries)}.")
        elif path[0] in SweepConfig.model_fields:
            _set_path(values, path, value)
        elif key in PROTOCOL_FIELDS:
            _set_path(values, ["protocol", key], value)
        else:
            for name in _select_entries(key, value, entries):
                _set_setting(name, entries[name], key, value)
                pinned.setdefault(name, set()).add(key)
        if key == "trials":
            for entry in entries.values():
                entry.pop("trials", None)
    if _has_label_leak(values) and not had_leak:
        raise InputError("--set can't turn on label_leak. The config `audit` shows the leak.")
    return pinned


def _has_label_leak(values: Mapping[str, Any]) -> bool:
    return isinstance(protocol := values.get("protocol"), dict) and bool(protocol.get("label_leak"))


def _to_entries(models: Any, known: dict[str, Any], location: str) -> dict[str, dict[str, Any]]:
    """A list of names keeps the `known` entries of those names."""
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",")]
    if isinstance(models, list) and all(isinstance(name, str) for name in models):
        models = {name: known.get(name) for name in models}
    if not isinstance(models, dict | None):
        raise InputError(f"{location}: models: give a list of names, or an entry under each name.")
    for name, entry in (models or {}).items():
        if not isinstance(entry, dict | None):
            keys = ", ".join(Entry.model_fields)
            raise InputError(f"{location}: models.{name}: give keys ({keys}), not {entry!r}.")
    return {name: entry or {} for name, entry in (models or {}).items()}


def _split_entry_key(key: str, entries: Mapping[str, Any]) -> tuple[str, list[str]] | None:
    key = key.removeprefix("models.")
    # A user's model has dots in its name.
    for name in sorted(entries, key=len, reverse=True):
        if key.startswith(f"{name}."):
            return name, key.removeprefix(f"{name}.").split(".")
    return None


def _get_config_class(name: str, entry: Mapping[str, Any]) -> type[Settings]:
    return get_model_class(str(entry.get("model") or name)).Config


def _select_entries(key: str, value: Any, entries: Mapping[str, Any]) -> list[str]:
    """The entries that a bare setting changes: those that define `key` and use it."""
    fields = {name: _get_config_class(name, entry).model_fields for name, entry in entries.items()}
    if names := [name for name in entries if key in fields[name]]:
        defaults = {name: fields[name][key].default for name in names}
        if any(default is not None for default in defaults.values()):
            # Enabling it would turn one model into another: hrl with categories is chrl.
            names = [n for n in names if defaults[n] is not None or _has_setting(entries[n], key)]
        return [
            name for name in names if not _has_conflict(name, entries[name], key, value)
        ] or names
    known = [*SweepConfig.model_fields, *PROTOCOL_FIELDS]
    for name, settings in fields.items():
        known += [*settings, *(f"{name}.{setting}" for setting in settings)]
    raise InputError(
        f"--set: unknown key {key!r}: neither the sweep nor any of its models has it."
        f"{suggest_name(key, known)}"
    )


def _set_in_entry(name: str, entry: dict[str, Any], path: list[str], value: Any) -> None:
    if path[0] not in Entry.model_fields:
        _set_setting(name, entry, ".".join(path), value)
    elif path[0] in SECTIONS and len(path) == 2:
        _move_setting(entry, path[0], path[1], value)
    else:
        _set_path(entry, path, value)


def _set_setting(name: str, entry: dict[str, Any], key: str, value: Any) -> None:
    """One value fixes the setting. Several, or a range, sweep it."""
    section = "settings"
    if isinstance(value, list | dict) and key in _find_invalid_keys(name, entry, {key: value}):
        section = "search" if entry.get("search") or isinstance(value, dict) else "grid"
    _move_setting(entry, section, key, value)


def _find_invalid_keys(name: str, entry: Mapping[str, Any], changes: dict[str, Any]) -> set[Any]:
    """`None` in the result means that the settings are valid singly but not in combination."""
    fixed = entry["settings"] if isinstance(entry.get("settings"), dict) else {}
    try:
        _get_config_class(name, entry).model_validate(fixed | changes)
    except ValidationError as error:
        return {next(iter(problem["loc"]), None) for problem in error.errors()}
    return set()


def _has_conflict(name: str, entry: Mapping[str, Any], key: str, value: Any) -> bool:
    return not _has_setting(entry, key) and None in _find_invalid_keys(name, entry, {key: value})


def _has_setting(entry: Mapping[str, Any], key: str) -> bool:
    return any(isinstance(entry.get(name), dict) and key in entry[name] for name in SECTIONS)


def _move_setting(entry: dict[str, Any], section: str, key: str, value: Any) -> None:
    _set_path(entry, [section, key], value)
    for other in SECTIONS - {section}:
        if isinstance(entry.get(other), dict):
            entry[other].pop(key, None)
    if not entry.get("search"):
        entry.pop("trials", None)


def _set_path(values: dict[str, Any], path: list[str], value: Any) -> None:
    for key in path[:-1]:
        if values.get(key) is None:
            values[key] = {}
        values = values[key]
        if not isinstance(values, dict):
            raise InputError(f"--set {'.'.join(path)}: {key} has no keys of its own.")
    values[path[-1]] = to_plain(value)
