"""A saved model's users and their histories."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.histories import UNSEEN_USER, Array, Histories
from recsweep.serving.contents.feedback import FeedbackLabels, UserHistories
from recsweep.serving.storage.ledger import read_feedback
from recsweep.serving.storage.parts import Part

Additions = Mapping[int, Sequence[tuple[int, float]]]
"""For a row, the items that it gains and when."""


def pad_rows(log: Histories, count: int) -> Histories:
    """Return `log` with `count` more rows, which are empty and belong to unseen users."""
    return replace(
        log,
        indptr=np.pad(log.indptr, (0, count), "edge"),
        users=np.pad(log.users, (0, count), constant_values=UNSEEN_USER),
    )


def insert_items(log: Histories, additions: Additions, rating: float) -> Histories:
    """Return `log` with the `additions`, rated `rating`, in time order or else at the end."""
    entries = [(row, *entry) for row in sorted(additions) for entry in additions[row]]
    if not entries:
        return log
    rows, items, times = map(np.array, zip(*entries, strict=True))
    positions = log.indptr[rows + 1]
    if log.times is not None:
        for entry, row in enumerate(rows):
            positions[entry] -= (log.times[log.indptr[row] : positions[entry]] > times[entry]).sum()
    return replace(
        log,
        indptr=log.indptr + compute_offsets(np.bincount(rows, minlength=len(log))),
        items=np.insert(log.items, positions, items),
        ratings=None if log.ratings is None else np.insert(log.ratings, positions, rating),
        times=None if log.times is None else np.insert(log.times, positions, times),
    )


def get_max_rating(log: Histories) -> float:
    """Return the highest rating in `log`, which a liked item receives."""
    return 0.0 if log.ratings is None else float(log.ratings.max(initial=0))


class UserTable:
    """The users of a saved model.

    Args:
        ids: Their ids.
        log: Their histories, in that order. A row's entry in `users` is the model's number for it.
        next_number: The model's number for the next new user.
        fitted: How many of each history's first items were there at the fit.
        labels: What each of them liked and disliked by feedback.
    """

    def __init__(
        self,
        ids: list[str],
        log: Histories,
        next_number: int,
        fitted: Array,
        labels: dict[str, FeedbackLabels],
    ) -> None:
        self.ids = ids
        self.rows = dict(zip(ids, range(len(ids)), strict=True))
        self.labels = labels
        self._log = log
        self._next_number = next_number
        self._fitted = fitted
        # Kept apart from the log, so that a feedback copies none of it.
        self._added: dict[int, list[tuple[int, float]]] = {}

    @property
    def loan_count(self) -> int:
        """The number of history entries, without the feedback since loading."""
        return len(self._log.items)

    @cached_property
    def _rating(self) -> float:
        return get_max_rating(self._log)

    def take_rows(self, rows: Array) -> Histories:
        """Return the histories in these `rows`, with the feedback."""
        added = {i: self._added[row] for i, row in enumerate(rows.tolist()) if row in self._added}
        taken = self._log.take(rows)
        return insert_items(taken, added, self._rating) if added else taken

    def get_histories(self, users: Sequence[str]) -> UserHistories:
        """Return the histories of `users`. A user who is not known has an empty history."""
        known = np.array([user in self.rows for user in users], bool)
        seen = self.take_rows(np.array([self.rows[user] for user in compress(users, known)], int))
        if not known.all():
            seen = pad_rows(seen, 1).take(np.where(known, np.cumsum(known) - 1, len(seen)))
        labels = {row: value for row, user in enumerate(users) if (value := self.labels.get(user))}
        outside = {
            row: [(item, np.inf) for item in value.keys() - set(seen[row].tolist())]
            for row, value in labels.items()
        }
        return UserHistories.from_labels(
            insert_items(seen, outside, 0) if outside else seen, labels
        )

    def get_fitted_loans(self) -> Histories:
        """Return the histories as they were at the fit. Row `r` is the model's user `r`."""
        log = self._log
        log = log.where(log.ages >= (log.lengths - self._fitted)[log.rows])
        known = np.flatnonzero(log.users != UNSEEN_USER)
        rows = np.full(self._next_number, len(log))  # an erased user's number gets an empty row
        rows[log.users[known]] = known
        return pad_rows(log, 1).take(rows)

    def append_items(self, user: str, items: Sequence[int], time: float) -> list[int]:
        """Append `items` to the history of `user` at `time`. Return those that are new to it."""
        if user not in self.rows:
            self.rows[user] = len(self.ids)
            self.ids.append(user)
            self._log, self._fitted = pad_rows(self._log, 1), np.pad(self._fitted, (0, 1))
        row, history = self.rows[user], self.take_rows(np.array([self.rows[user]]))
        seen = set(history.items.tolist())
        added = [item for item in items if item not in seen]
        if history.times is not None:
            time = history.times.max(initial=time)
        self._added.setdefault(row, []).extend((item, time) for item in added)
        return added

    def assign_number(self, user: str) -> None:
        """Give a known `user` the model's next free number, unless they have one."""
        if self._log.users[self.rows[user]] == UNSEEN_USER:
            self._log.users[self.rows[user]] = self._next_number
            self._next_number += 1

    def drop_users(self, users: set[str]) -> Self:
        """Return a copy without the `users`."""
        rows = np.flatnonzero([user not in users for user in self.ids])
        ids = [self.ids[row] for row in rows]
        labels = {user: value for user, value in self.labels.items() if user not in users}
        log, fitted = self.take_rows(rows), self._fitted[rows]
        return type(self)(ids, log, self._next_number, fitted, labels)

    def to_parts(self) -> dict[str, Part]:
        """Return the parts to store."""
        log = insert_items(self._log, self._added, self._rating)
        arrays = {name: getattr(log, name) for name in _ARRAYS}
        header = {"ids": self.ids, "next_number": self._next_number, "n_items": log.n_items}
        header["opinions"] = {user: list(value.items()) for user, value in self.labels.items()}
        return {
            "patrons": json.dumps(header).encode(),
            "histories/fitted": self._fitted,
            **{f"histories/{name}": array for name, array in arrays.items() if array is not None},
        }

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any]) -> Self:
        """Return the users that `parts` stores, in either format."""
        header = json.loads(parts["patrons"])
        arrays: dict[str, Any] = {name: parts.get(f"histories/{name}") for name in _ARRAYS}
        log = Histories(n_items=header["n_items"], **arrays)
        fitted = parts.get("histories/fitted")
        if fitted is None:
            fitted = _infer_fitted_lengths(header["ids"], log, parts)
        labels = {user: dict(value) for user, value in header.get("opinions", {}).items()}
        return cls(header["ids"], log, header["next_number"], fitted, labels)


def _infer_fitted_lengths(ids: list[str], log: Histories, parts: Mapping[str, Any]) -> Array:
    """Return each history's length without trailing feedback. Format 1 does not store it."""
    liked: dict[str, set[str]] = {}
    for entry in read_feedback(parts["feedback"]):
        liked.setdefault(entry.user, set()).update(entry.liked)
    fitted = log.lengths.copy()
    item_ids = json.loads(parts["items"])["ids"] if liked else []
    for row, user in enumerate(ids):
        while user in liked and fitted[row] and item_ids[log[row][fitted[row] - 1]] in liked[user]:
            fitted[row] -= 1
    return fitted


_ARRAYS = ("indptr", "items", "users", "ratings", "times")
