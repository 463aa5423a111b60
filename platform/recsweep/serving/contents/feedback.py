"""Users' like and dislike labels, and histories that include them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsweep.core.histories import Array, Histories

FeedbackLabels = dict[int, bool]
"""Whether one user liked each item, in the order of their feedback."""
NO_TURN = -1


def add_labels(labels: FeedbackLabels, liked: Iterable[int], disliked: Iterable[int]) -> None:
    """Add `liked` and `disliked` items to `labels`. The latest label of an item holds."""
    for items, is_liked in ((liked, True), (disliked, False)):
        for item in items:
            if labels.get(item) is not is_liked:
                labels.pop(item, None)
                labels[item] = is_liked


@dataclass(frozen=True)
class UserHistories:
    """The input of a request, with a row for each list."""

    seen: Histories
    """The items that are never listed: the history, and then the other disliked items."""
    disliked: Array
    """A mask over the entries of `seen`."""
    turns: Array
    """For each entry, its position among the user's labels, or `NO_TURN`."""

    @classmethod
    def from_labels(cls, seen: Histories, labels: Mapping[int, FeedbackLabels]) -> Self:
        """Return `seen` annotated with each row's `labels`, whose items it must contain."""
        disliked, turns = np.zeros(len(seen.items), bool), np.full(len(seen.items), NO_TURN)
        for row, row_labels in labels.items():
            entries = dict(zip(seen[row].tolist(), range(*seen.indptr[row : row + 2]), strict=True))
            for turn, (item, is_liked) in enumerate(row_labels.items()):
                disliked[entries[item]], turns[entries[item]] = not is_liked, turn
        return cls(seen, disliked, turns)

    def mark_hits(self, min_rating: float | None) -> Array:
        """Return a mask of the entries that are not disliked, nor rated under `min_rating`."""
        if min_rating is None or self.seen.ratings is None:
            return ~self.disliked
        return np.asarray((self.seen.ratings >= min_rating) & ~self.disliked)

    def make_episodes(self, min_rating: float | None) -> Histories:
        """Return the log and then the feedback, with 1 for a hit under `min_rating` and else 0."""
        seen, order = self.seen, np.lexsort((self.turns, self.seen.rows))
        responses = self.mark_hits(min_rating)[order].astype(np.float32)
        return replace(seen, items=seen.items[order], ratings=responses, times=None)
