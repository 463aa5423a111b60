"""Migration of models that earlier versions saved to the current format."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from recsweep.core.context import State

_REVISERS = ("hrl", "chrl", "chrl-plus")
_REWEIGHTING_SETTINGS = (
    "base_settings",
    "levels",
    "categories",
    "hidden_size",
    "agent_epochs",
    "agent_learning_rate",
    "agent_batch_size",
    "episodes_per_epoch",
    "prefixes",
    "cross_fit",
    "fallback",
)
_NAIS_SETTINGS = {"epochs", "learning_rate", "embedding_size", "attention_size", "beta"}
_NAIS_SETTINGS |= {"negatives", "targets", "batch_size", "from_fism"}
_REWEIGHTING_KEYS = {"policy": "network", "revises": "reweights", "representatives": "categories"}


class StoredModel(NamedTuple):
    name: str
    settings: dict[str, Any]
    state: State


def migrate(name: str, settings: Mapping[str, Any], state: State | None = None) -> StoredModel:
    """Return a stored model as this version builds it. One that is up to date stays as it is.

    Args:
        name: The model's name.
        settings: All of its settings, as a saved model or a sweep's results record them.
        state: Its arrays, if it was fitted. They may have been migrated and saved again already.
    """
    stored = StoredModel(name, dict(settings), state or {})
    # Only the config that the three revisers shared in version 0.1 has both of these.
    if name in _REVISERS and {"levels", "reward"} <= settings.keys():
        reweights = (settings["base"], settings["reward"]) == ("blend", "auto")
        return _migrate_reweighting(stored) if reweights else _migrate_revision(stored)
    return stored


def _migrate_reweighting(old: StoredModel) -> StoredModel:
    state = {}
    for key, array in old.state.items():
        part, dot, rest = key.partition(".")
        if part != "counts":  # the base has them too
            state[_REWEIGHTING_KEYS.get(part, part) + dot + rest] = array
    return StoredModel(
        "chrl-plus", {key: old.settings[key] for key in _REWEIGHTING_SETTINGS}, state
    )


def _migrate_revision(old: StoredModel) -> StoredModel:
    settings = {key: value for key, value in old.settings.items() if key != "levels"}
    if settings["base"] != "nais":  # NAIS's settings were accepted, and did nothing
        settings = {key: value for key, value in settings.items() if key not in _NAIS_SETTINGS}
    if settings["reward"] == "auto":
        settings["reward"] = "ranking"
    return StoredModel("chrl" if old.name == "chrl-plus" else old.name, settings, old.state)
