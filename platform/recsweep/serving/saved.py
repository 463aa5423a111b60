"""Serving a saved model, which is reloaded when any process changes its directory."""

import threading
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from recsweep.core.errors import InputError
from recsweep.serving import queries
from recsweep.serving.contents.model import LoadedModel
from recsweep.serving.ids import resolve_id
from recsweep.serving.ranking.selection import Request
from recsweep.serving.storage import ledger, loans
from recsweep.serving.storage.erasures import plan_erasure
from recsweep.serving.storage.manifest import Feedback, Manifest
from recsweep.serving.storage.store import Store
from recsweep.serving.table import ListTable
from recsweep.words import format_list

MAX_PENDING_FEEDBACK = 32
"""Feedback stays in the manifest, and is replayed on loading, until it has this many entries."""
LOANS_PER_STEP = 2**19
"""Compaction rewrites every history, so a log of n times this size allows n times the entries."""


@dataclass(frozen=True)
class Receipt:
    """What a feedback changed."""

    user: str
    """The user's id."""
    new_user: bool
    """Whether the model did not know them before."""
    added: list[str]
    """The liked items that joined their history."""
    already_had: list[str]
    """The liked items that it held already."""
    unknown: list[str]
    """The ids that the model doesn't know, which were not recorded."""
    disliked: list[str] = field(default_factory=list)
    """The items that were recorded as disliked."""


class ModelService:
    """Serves requests from the model in `directory`, and records feedback and erasures in it."""

    def __init__(self, directory: Path) -> None:
        self.store = Store(directory)
        self._lock = threading.RLock()
        self._loaded: tuple[Manifest, LoadedModel] | None = None

    def load_current(self) -> tuple[Manifest, LoadedModel]:
        """Return the model as the directory holds it now."""
        with self._lock:
            manifest = self.store.read_manifest()
            loaded, self._loaded = self._loaded, None
            if loaded and _is_continuation(manifest, loaded[0]):
                contents, replayed = loaded[1], len(loaded[0].recent)
            else:
                manifest, parts = self.store.read()
                contents, replayed = LoadedModel.from_parts(manifest.about, parts), 0
            for feedback in manifest.recent[replayed:]:
                contents.apply_feedback(feedback)
            self._loaded = manifest, contents
            return self._loaded

    @property
    def item_ids(self) -> Container[str]:
        """Every id that a history or a feedback may name."""
        return self.load_current()[1].items.numbers

    def list_for_users(self, users: Sequence[str] | None, request: Request) -> ListTable:
        """Return the lists that `request` asks for, for known `users` or, with None, everyone."""
        with self._lock:
            contents = self.load_current()[1]
            users = users and [resolve_id(user, contents.users.rows) for user in users]
            return queries.list_for_users(contents, users, request)

    def get_history(self, user: str) -> list[str]:
        """Return a known `user`'s items, oldest first, without the disliked."""
        with self._lock:
            contents = self.load_current()[1]
            return queries.get_history(contents, resolve_id(user, contents.users.rows))

    def list_for_history(self, history: Sequence[str], request: Request) -> ListTable:
        """Return the list that `request` asks for, for a new user with this `history`."""
        with self._lock:
            contents = self.load_current()[1]
            history = [resolve_id(item, contents.items.numbers) for item in history]
            return queries.list_for_history(contents, history, request)

    def list_similar(self, item: str | None, request: Request) -> ListTable:
        """Return the list that `request` asks for, for an `item` alone or for each in turn."""
        with self._lock:
            contents = self.load_current()[1]
            item = item and resolve_id(item, contents.items.numbers)
            return queries.list_similar(contents, item, request)

    def record_feedback(
        self, user: str, liked: Sequence[str], disliked: Sequence[str] = ()
    ) -> Receipt:
        """Record on disk the items that a `user` `liked` and `disliked`, and say what changed."""
        if not (user and (liked or disliked)):
            raise InputError("Feedback needs a user's id and at least one liked or disliked item.")
        with self._lock_for_update() as (manifest, contents):
            user = resolve_id(user, contents.users.rows)
            liked, disliked = (
                [resolve_id(item, contents.items.numbers) for item in ids]
                for ids in (liked, disliked)
            )
            if conflicts := [item for item in liked if item in disliked]:
                raise InputError(
                    f"Nothing was recorded: {format_list(conflicts)} can't be liked and disliked."
                )
            known, unknown = contents.items.resolve_ids(liked)
            rejected, unknown_disliked = contents.items.resolve_ids(disliked)
            unknown += unknown_disliked
            if not (known or rejected):
                raise InputError(
                    f"Nothing was recorded: the model doesn't know {format_list(unknown)}."
                )
            ids = [contents.items.ids[item] for item in known]
            dislikes = [contents.items.ids[item] for item in rejected]
            serial = manifest.serial + 1
            entry = Feedback(
                serial=serial, user=user, liked=ids, disliked=dislikes, time=time.time()
            )
            new_user = user not in contents.users.rows
            self._loaded = None  # If anything below fails, reload from the directory.
            added = set(contents.apply_feedback(entry))
            self._loaded = self._commit_feedback(entry, manifest, contents), contents
        return Receipt(
            user=user,
            new_user=new_user,
            added=[id_ for id_, item in zip(ids, known, strict=True) if item in added],
            already_had=[id_ for id_, item in zip(ids, known, strict=True) if item not in added],
            unknown=unknown,
            disliked=dislikes,
        )

    def erase(self, users: set[str], *, allow_unknown: bool = False) -> list[str]:
        """Remove the `users` from the directory, and keep them out of later fits.

        Args:
            users: Their ids.
            allow_unknown: Whether to record ids that the model has not seen.

        Returns:
            Notices on unknown ids, and on remaining users whose ids are spelled alike.
        """
        with self._lock_for_update() as (manifest, contents):
            _, parts = self.store.read([*ledger.PARTS, loans.PART])
            before = ledger.Ledger.from_parts(manifest, parts)
            saved = loans.Loans.from_parts(parts) if loans.PART in parts else None
            plan = plan_erasure(users, contents.users.ids, before, allow_unknown=allow_unknown)
            self._loaded = None
            contents.erase(plan.users)
            # An id that was only typed into a feedback may be the erased user's after all.
            borrowers = saved.user_ids if saved else contents.users.ids
            after = before.erase_users(plan.users).add_distinct(
                plan.similar.intersection(borrowers)
            )
            files, parts = contents.plan_update(manifest.files)
            if saved is not None:
                parts |= saved.drop_users(plan.users).to_parts()
            if contents.items.omitted_columns:  # They may name the erased users.
                files = {name: file for name, file in files.items() if not name.startswith("items")}
                parts |= contents.items.to_parts()
            options = manifest.options and manifest.options.drop_users(plan.users)
            changes = {"files": files, "serial": after.serial, "recent": [], "options": options}
            manifest = manifest.model_copy(update=changes)
            self._loaded = self.store.commit(manifest, parts | after.to_parts()), contents
        return plan.notices

    @contextmanager
    def _lock_for_update(self) -> Iterator[tuple[Manifest, LoadedModel]]:
        self.load_current()  # Do the slow first load before blocking other writers.
        with self._lock, self.store.lock_for_writing():
            yield self.load_current()

    def _commit_feedback(
        self, entry: Feedback, manifest: Manifest, contents: LoadedModel
    ) -> Manifest:
        recent = [*manifest.recent, entry]
        if len(recent) < get_pending_limit(contents):
            changes = {"serial": entry.serial, "recent": recent}
            return self.store.commit(manifest.model_copy(update=changes), {})
        files, parts = contents.plan_update(manifest.files)
        _, older = self.store.read(["feedback"])
        parts["feedback"] = older["feedback"] + ledger.serialize_feedback(recent)
        changes = {"files": files, "serial": entry.serial, "recent": []}
        return self.store.commit(manifest.model_copy(update=changes), parts)


def get_pending_limit(contents: LoadedModel) -> int:
    """Return how many feedbacks may be pending in the manifest of `contents`."""
    # A model that learns from feedback is slow to replay it, so its limit is never raised.
    steps = 1 if contents.model.learns else contents.users.loan_count // LOANS_PER_STEP
    return MAX_PENDING_FEEDBACK * max(1, steps)


def _is_continuation(manifest: Manifest, previous: Manifest) -> bool:
    """Whether `manifest` differs from `previous` by further recent feedback at most."""
    return manifest is previous or (
        (manifest.about, manifest.files) == (previous.about, previous.files)
        and manifest.recent[: len(previous.recent)] == previous.recent
    )
