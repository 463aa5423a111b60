"""The log that a model was fitted on, which `fit --append` extends.

The users' histories can't serve as that log: they hold feedback, and lack the disliked items and
those that nobody rated well.
"""

import json
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from recsweep.core.arrays import compute_offsets
from recsweep.core.histories import Array, Histories
from recsweep.serving.storage.manifest import Feedback, ModelMetadata
from recsweep.serving.storage.parts import Part

if TYPE_CHECKING:
    from recsweep.data.interactions import Interactions

PART = "loans"
_ARRAYS = ("indptr", "items", "ratings", "times")


@dataclass(frozen=True, eq=False)
class Loans:
    """Each user's first loan of each item, with its time and rating."""

    histories: Histories
    user_ids: list[str]
    item_ids: list[str]
    dated: bool
    """Whether the times, if there are any, are calendar dates."""
    shuffled: bool
    """Whether loans of equal time were shuffled, because the file had them sorted by item id."""

    @classmethod
    def from_interactions(cls, data: "Interactions") -> Self:
        """Return the loans of a log that was just read."""
        ids = data.user_ids.tolist(), data.item_ids.tolist()
        return cls(data.histories, *ids, data.dated, bool(data.reading.get("shuffled")))

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any]) -> Self:
        """Return the loans that `parts` stores."""
        fields = json.loads(parts[PART])
        return cls(_load_histories(parts, PART, len(fields["item_ids"])), **fields)

    @classmethod
    def from_histories(
        cls, metadata: ModelMetadata, parts: Mapping[str, Any], feedback: Sequence[Feedback]
    ) -> Self:
        """Recover the loans from the histories in `parts`, as formats 1 and 2 store no log.

        A history entry with the time of an entry of `feedback` is a like, not a loan.
        """
        user_ids, item_ids = (json.loads(parts[name])["ids"] for name in ("patrons", "items"))
        log = _load_histories(parts, "histories", len(item_ids))
        keep = np.ones(len(log.items), bool)
        if log.times is not None:
            keep = ~np.isin(log.times, [entry.time for entry in feedback])
        shuffled = any("shuffled with a fixed seed" in note for note in metadata.notes)
        return cls(log, user_ids, item_ids, metadata.dated, shuffled).filter_entries(keep)

    def __len__(self) -> int:
        return len(self.histories.items)

    def to_parts(self) -> dict[str, Part]:
        """Return the parts to store. Every name starts with `loans`."""
        fields = {name: value for name, value in vars(self).items() if name != "histories"}
        arrays = {f"{PART}/{name}": getattr(self.histories, name) for name in _ARRAYS}
        arrays = {name: array for name, array in arrays.items() if array is not None}
        return {PART: json.dumps(fields).encode(), **arrays}

    def to_interactions(self, name: str, reading: dict[str, Any]) -> "Interactions":
        """Return the loans as a log called `name`, with the record of its `reading`."""
        from recsweep.data.interactions import Interactions

        ids = np.array(self.user_ids, object), np.array(self.item_ids, object)
        return Interactions(name, self.histories, *ids, reading=reading, dated=self.dated)

    def drop_users(self, users: Container[str]) -> Self:
        """Return the loans without the `users`, and without the items that only they had."""
        keep = np.array([user not in users for user in self.user_ids], bool)
        return self if keep.all() else self.filter_entries(self.histories.spread(keep))

    def rename_ids(self, users: Mapping[str, str], items: Mapping[str, str]) -> Self:
        """Return the loans with other spellings for some `users` and `items`."""
        return replace(
            self,
            user_ids=[users.get(id_, id_) for id_ in self.user_ids],
            item_ids=[items.get(id_, id_) for id_ in self.item_ids],
        )

    def filter_entries(self, keep: Array) -> Self:
        """Return the loans in the mask `keep`, without the users and items that become empty."""
        log = self.histories.where(keep)
        has_loans, is_borrowed = log.lengths > 0, log.item_counts() > 0
        log = replace(
            log,
            indptr=compute_offsets(log.lengths[has_loans]),
            items=(np.cumsum(is_borrowed, dtype=np.int32) - 1)[log.items],
            n_items=int(is_borrowed.sum()),
        )
        return replace(
            self,
            histories=log.numbered(),
            user_ids=[self.user_ids[row] for row in np.flatnonzero(has_loans)],
            item_ids=[self.item_ids[number] for number in np.flatnonzero(is_borrowed)],
        )


def _load_histories(parts: Mapping[str, Any], prefix: str, n_items: int) -> Histories:
    arrays: dict[str, Any] = {name: parts.get(f"{prefix}/{name}") for name in _ARRAYS}
    return Histories(n_items=n_items, users=np.arange(len(arrays["indptr"]) - 1), **arrays)
