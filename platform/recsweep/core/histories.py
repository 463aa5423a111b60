"""Users' histories as one ragged array: what every model learns from and scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic, Self, cast

import numpy as np
from typing_extensions import TypeVar

from recsweep.core.arrays import Array as Array
from recsweep.core.arrays import (
    arange,
    compute_offsets,
    gather,
    make_segment_ids,
    repeat,
    sum_segments,
    to_device,
)

if TYPE_CHECKING:
    import torch
    from scipy import sparse

A = TypeVar("A", bound=Any, default=Array)

UNSEEN_USER = -1
NO_ITEM = -1
"""Pads an array of item numbers."""


@dataclass(frozen=True, eq=False)
class Histories(Generic[A]):
    """Users' histories as a ragged array, with a row for each user.

    `histories[r]` is row `r`: distinct item numbers, oldest first. `len(histories)` counts the
    rows. An *entry* is one item of one row. The arrays are NumPy's, or torch tensors after `to`.
    """

    indptr: A
    """Where each row starts: row `r` is `items[indptr[r]:indptr[r + 1]]`."""
    items: A
    """The item number of every entry."""
    n_items: int
    """How many items there are. Their numbers start at 0."""
    users: A
    """For each row, that user's row in the training data, or -1 for an unseen user."""
    ratings: A | None = None
    """The rating of each entry, if the log has ratings."""
    times: A | None = None
    """The time of each entry in seconds since 1970, if the log has times."""

    @staticmethod
    def from_lists(rows: Sequence[Sequence[int]], n_items: int) -> "Histories":
        """Return the histories of unseen users. `numbered` turns them into training data.

        Args:
            rows: Each user's item numbers, oldest first.
            n_items: How many items there are.
        """
        items = np.array([item for row in rows for item in row], dtype=np.int32)
        return Histories.from_lengths(items, np.array([len(row) for row in rows], int), n_items)

    @classmethod
    def from_lengths(cls, items: A, lengths: A, n_items: int) -> Self:
        """Return the histories of unseen users, cut from one flat array.

        Args:
            items: All rows' item numbers, one row after another.
            lengths: The length of each row.
            n_items: How many items there are.
        """
        return cls(compute_offsets(lengths), items, n_items, lengths * 0 + UNSEEN_USER)

    def __len__(self) -> int:
        return int(self.indptr.shape[0]) - 1

    def __getitem__(self, row: int) -> A:
        return cast(A, self.items[self.indptr[row] : self.indptr[row + 1]])

    def to(self, device: "torch.device | str" = "cpu") -> "Histories[torch.Tensor]":
        """Return a copy as torch tensors, without ratings and times.

        Args:
            device: The device of the tensors.
        """
        import torch

        indptr, items, users = (
            to_device(torch.asarray(array, dtype=torch.int64, copy=True), device)
            for array in (self.indptr, self.items, self.users)
        )
        return Histories(indptr, items, self.n_items, users)

    @cached_property
    def lengths(self) -> A:
        """The length of each row."""
        return cast(A, self.indptr[1:] - self.indptr[:-1])

    @property
    def rows(self) -> A:
        """The row of each entry."""
        # Caching these would double a whole log's memory, so only tensor batches do.
        if isinstance(self.indptr, np.ndarray):
            return make_segment_ids(self.lengths)
        return self._tensor_rows

    @cached_property
    def _tensor_rows(self) -> A:
        return make_segment_ids(self.lengths, len(self.items))

    @property
    def ages(self) -> A:
        """How many later items follow each entry in its row: 0 for the newest."""
        return cast(A, self.spread(self.indptr[1:] - 1) - arange(len(self.items), self.indptr))

    def spread(self, values: A) -> A:
        """Return a value for each entry, which is that of its row.

        Args:
            values: A value for each row.
        """
        if isinstance(values, np.ndarray):
            return cast(A, repeat(values, self.lengths))
        return gather(values, self.rows)

    def sum(self, values: A) -> A:
        """Return the sum over each row.

        Args:
            values: A value for each entry.
        """
        return sum_segments(values, self.indptr)

    def mean(self, values: A) -> A:
        """Return the mean over each row, which is 0 for an empty row.

        Args:
            values: A value for each entry.
        """
        lengths = self.lengths.clip(min=1).reshape(-1, *[1] * (values.ndim - 1))
        return cast(A, self.sum(values) / lengths)

    def numbered(self) -> Self:
        """Return the same rows as training data, where row `r` is user `r`."""
        return replace(self, users=arange(len(self), self.indptr))

    def take(self, rows: A | slice) -> Self:
        """Return some of the rows.

        Args:
            rows: Their numbers, in the requested order, or a slice.
        """
        return self.take_with_entries(rows)[0]

    def take_with_entries(self, rows: A | slice) -> tuple[Self, A]:
        """Return some of the rows, and the positions that their entries have in `items`.

        Args:
            rows: Their numbers, in the requested order, or a slice.
        """
        lengths = self.lengths[rows]
        indptr = compute_offsets(lengths)
        entries = repeat(self.indptr[:-1][rows] - indptr[:-1], lengths)
        entries += arange(len(entries), indptr)
        return self._select_entries(entries, indptr, self.users[rows]), entries

    def where(self, keep: A) -> Self:
        """Return every row, with only some of its entries.

        Args:
            keep: A mask of the entries that stay.
        """
        entries = keep if isinstance(keep, np.ndarray) else keep.nonzero()[:, 0]
        return self._select_entries(entries, compute_offsets(keep)[self.indptr], self.users)

    def chunks(self, entries: int) -> Iterator[tuple[slice, Self]]:
        """Yield consecutive runs of whole rows, each as its slice and its histories.

        Args:
            entries: About how many entries a run should have.
        """
        if len(self.items) <= entries:
            yield slice(None), self
            return
        starts = np.asarray(
            self.indptr if isinstance(self.indptr, np.ndarray) else self.indptr.cpu()
        )
        cuts = starts.searchsorted(np.arange(0, len(self.items), max(1, entries)))
        for first, end in pairwise(sorted({*cuts.tolist(), len(self)})):
            rows, run = slice(first, end), slice(int(starts[first]), int(starts[end]))
            yield (
                rows,
                self._select_entries(
                    run, self.indptr[first : end + 1] - run.start, self.users[rows]
                ),
            )

    def item_counts(self: "Histories[Array]") -> Array:
        """Return how many rows hold each item."""
        return np.bincount(self.items, minlength=self.n_items)

    def matrix(self: "Histories[Array]", weights: Array | None = None) -> "sparse.csr_array":
        """Return a sparse float32 matrix of rows by items.

        Args:
            weights: The value of each entry. By default, all are 1.
        """
        from scipy import sparse

        values = np.ones(len(self.items)) if weights is None else weights
        # SciPy sorts indices in place, which would undo the time order of a shared array.
        parts = (values.astype(np.float32), self.items.copy(), self.indptr.astype(np.int32))
        return sparse.csr_array(parts, shape=(len(self), self.n_items))

    def _select_entries(self, entries: Any, indptr: A, users: A) -> Self:
        def select(values: Any) -> Any:
            if values is None:
                return None
            return values[entries] if isinstance(entries, slice) else gather(values, entries)

        return type(self)(
            indptr,
            select(self.items),
            self.n_items,
            users,
            select(self.ratings),
            select(self.times),
        )
