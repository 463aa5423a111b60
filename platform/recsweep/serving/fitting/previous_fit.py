"""What a refit inherits from the model that it replaces."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from recsweep.core.errors import InputError
from recsweep.serving.storage import ledger, loans
from recsweep.serving.storage.ledger import Ledger
from recsweep.serving.storage.loans import Loans
from recsweep.serving.storage.manifest import Manifest
from recsweep.serving.storage.store import Store


@dataclass(frozen=True)
class PreviousFit:
    """One consistent version of a model's directory. It is empty for a new directory."""

    manifest: Manifest | None = None
    ledger: Ledger = field(default_factory=Ledger)
    loans: Loans | None = None
    """None if they can't be read."""
    append_error: str | None = None
    """Why `loans` are not all that the model was fitted on."""
    notes: tuple[str, ...] = ()

    @classmethod
    def load(cls, store: Store) -> Self:
        """Read the model in `store`, as far as it is undamaged."""
        while store.has_model():
            manifest = store.read_manifest()
            saved_ledger, notes = load_ledger(store)
            saved_loans, error = _load_loans(store, manifest, saved_ledger)
            if store.read_manifest().files == manifest.files:
                return cls(manifest, saved_ledger, saved_loans, error, tuple(notes))
        return cls()

    def is_current(self, store: Store) -> bool:
        """Return whether no other fit has been saved in `store` since this was loaded."""
        if self.manifest is None or not store.has_model():
            return not store.has_model()
        current = store.read_manifest()
        return (current.fit_count, current.about) == (self.manifest.fit_count, self.manifest.about)


def load_ledger(store: Store) -> tuple[Ledger, list[str]]:
    """Return the feedback and erasures in `store`, and a note if some feedback is lost."""
    with suppress(InputError):
        return Ledger.from_parts(*store.read(ledger.PARTS)), []
    try:
        manifest, parts = store.read(["erased"])
    except InputError as error:
        raise InputError(
            f"{error} It was left alone, as a refit could not keep erased users out. Without a "
            "backup, fit into a new directory and erase those users again before you make any list."
        ) from error
    saved = Ledger.from_parts(
        manifest, parts | {"feedback": store.read_unchecked(manifest, "feedback")}
    )
    return saved, ["The feedback file was damaged, so some feedback may be lost. No erasure is."]


def _load_loans(store: Store, manifest: Manifest, saved: Ledger) -> tuple[Loans | None, str | None]:
    error = None
    if manifest.options is not None:
        with suppress(InputError):
            return Loans.from_parts(store.read([loans.PART])[1]), None
        error = "the saved loans are damaged"
    try:
        _, parts = store.read(["patrons", "histories", "items"])
    except InputError:
        return None, "the saved histories are damaged"
    recovered = Loans.from_histories(manifest.about, parts, saved.feedback)
    if manifest.about.min_rating is not None and recovered.histories.ratings is not None:
        error = error or "an earlier version saved the model without some low-rated loans"
    return recovered, error
