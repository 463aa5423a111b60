"""`model.json`: what a saved model is, and which files hold it."""

import json
from pathlib import Path
from typing import Any, Self

import xxhash
from pydantic import BaseModel, ConfigDict

from recsweep.algos.privacy.min_readers import DEFAULT_MIN_READERS
from recsweep.core.errors import InputError

NAME = "model.json"
KIND = "recsweep model"
FORMAT = 3
"""Format 2 has no loans apart from the histories, no fit options and only exact erasures.

Format 1 also has no `min_readers` or dislikes, and does not say which loans the fit saw.
"""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Feedback(Record):
    serial: int
    user: str
    liked: list[str]
    disliked: list[str] = []
    time: float


class ModelMetadata(Record):
    """How a saved model was fitted."""

    model: str
    """The model's name."""
    settings: dict[str, Any]
    """All its settings, including the defaults."""
    seed: int
    """The seed of the fit."""
    min_rating: float | None
    """The lowest rating that it learned from, if there was a limit."""
    min_readers: int = DEFAULT_MIN_READERS
    """On how many other readers an item, a score or a reason must depend, by default."""
    data: str
    """The name of the log."""
    catalogue: str | None = None
    """The name of the catalogue's file, if one was given."""
    digest: str
    """A hash of the data."""
    item_column: str
    """What the log calls its items' ids: other files are likely to call them that too."""
    dated: bool
    """Whether the histories' times are dates, with which the time of a feedback compares."""
    fitted: str
    """When it was fitted, in ISO 8601."""
    version: str
    """The version of recsweep that fitted it."""
    notes: list[str]
    """What the fit printed about the data, the catalogue and the model."""


class FitOptions(Record):
    """The options that a refit inherits, unless they are overridden."""

    settings: dict[str, Any] = {}
    """Only those that were given, so that the others follow the model's defaults."""
    episode_settings: dict[str, Any] = {}
    protocol: dict[str, Any] | None = None
    """The protocol of the sweep that selected the model."""
    min_rating: float | None = None
    reading: dict[str, Any] = {}
    """Without `leave_out`."""
    column_names: dict[str, str] = {}
    """The name of each column that `reading` gives by its number."""
    left_out_ids: list[str] = []
    left_out_files: dict[str, list[str]] = {}
    """The accounts that each `leave_out` file listed, in case it moves."""
    reading_items: dict[str, Any] = {}
    has_rewards: bool = False
    """Whether the data set had a matrix of rewards, which is not saved."""

    def drop_users(self, users: set[str]) -> Self:
        """Return the options without the ids of erased `users`."""
        reading = dict(self.reading)
        if "keep" in reading:
            kept = (id_.strip() for text in reading["keep"] for id_ in text.split(","))
            reading["keep"] = [id_ for id_ in kept if id_ not in users]
        files = {k: [i for i in ids if i not in users] for k, ids in self.left_out_files.items()}
        ids = [id_ for id_ in self.left_out_ids if id_ not in users]
        changes = {"reading": reading, "left_out_ids": ids, "left_out_files": files}
        return self.model_copy(update=changes)


class Manifest(Record):
    about: ModelMetadata
    options: FitOptions | None = None
    """None if the model was fitted in format 1 or 2."""
    fit_count: int = 0
    """How many fits were saved in the directory in format 3."""
    files: dict[str, str] = {}
    """Each part's file, whose name is its checksum."""
    serial: int = 0
    """How many feedbacks and erasures the directory has recorded, over all its fits."""
    recent: list[Feedback] = []
    """Feedback that the files don't hold yet."""


def make_damage_error(directory: Path, cause: str) -> InputError:
    """Return the error for a `directory` that is damaged by this `cause`."""
    return InputError(f"The saved model in {directory} is damaged: {cause}. Restore or refit it.")


def encode(manifest: Manifest) -> bytes:
    """Return the text of a `manifest`, with its checksum."""
    body = manifest.model_dump(mode="json")
    document = {"kind": KIND, "format": FORMAT, "checksum": _compute_checksum(body), **body}
    # One value a line. With `indent`, json would leave its fast encoder.
    return json.dumps(document, separators=(",\n", ": ")).encode()


def decode(text: bytes, directory: Path) -> Manifest:
    """Return the manifest in `text`. An error names the `directory`."""
    try:
        body = json.loads(text)
    except ValueError as error:
        raise make_damage_error(directory, f"{NAME} is not JSON") from error
    if not isinstance(body, dict) or body.pop("kind", None) != KIND:
        raise InputError(f"{directory} is not a saved model: its {NAME} is not one of recsweep's.")
    version = body.pop("format", None)
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{directory} was saved by a newer recsweep (format {version}; this one reads up to "
            f"{FORMAT}). Upgrade recsweep to use it."
        )
    if body.pop("checksum", None) != _compute_checksum(body) or version not in range(1, FORMAT + 1):
        raise make_damage_error(directory, f"{NAME} has changed since it was saved")
    return Manifest.model_validate(body)


def _compute_checksum(body: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(body, sort_keys=True).encode())
