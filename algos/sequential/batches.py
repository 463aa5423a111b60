"""Histories packed into rows of one length, so that training spends no work on padding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recsweep.core.histories import Array, Histories


class Batch(NamedTuple):
    """Rows of input items. Each row holds segments of one or more users' histories, end to end."""

    inputs: Array
    """(rows, length)"""
    positions: Array
    """(rows, length): how many earlier inputs of the same user precede each one in its row."""
    targets: Array
    """(rows, length): the item that followed each input."""
    target_ages: Array
    """(rows, length): how many items follow each target in its user's history."""
    users: Array
    """(rows, length): each input's row in `histories`."""
    histories: Histories
    """The whole histories of the batch's users."""


def count_targets(train: Histories) -> int:
    """Return how many items follow another in a history."""
    return int(np.maximum(train.lengths - 1, 0).sum())


def pack_batches(
    train: Histories, max_length: int, batch_size: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Yield one epoch, in which every item but a user's first is a target.

    The histories are shuffled, joined and cut into rows. A history that runs past the end of a
    row restarts in the next, so the cuts fall elsewhere in each epoch. The last row is
    filled up with the start of the first.

    Args:
        train: The histories. At least one has two items.
        max_length: The length of a row.
        batch_size: About how many targets a batch has.
        rng: Decides the order of the users and of the rows.
    """
    log = train.take(rng.permutation(len(train)))
    ages = log.ages
    entries = np.flatnonzero(ages > 0)
    length = min(max_length, len(entries))
    rows = np.resize(entries, (-(-len(entries) // length), length))
    row_users = log.rows[rows]
    positions = np.minimum(rows - log.indptr[row_users], np.arange(length))
    n_batches = min(len(rows), max(1, round(rows.size / batch_size)))
    for selected in np.array_split(rng.permutation(len(rows)), n_batches):
        present, users = np.unique(row_users[selected], return_inverse=True)
        current, following = rows[selected], rows[selected] + 1
        yield Batch(
            inputs=log.items[current],
            positions=positions[selected],
            targets=log.items[following],
            target_ages=ages[following],
            users=users,
            histories=log.take(present),
        )


def group_by_length(
    histories: Histories, max_length: int, size: int
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield groups of the non-empty histories, for scoring, as (rows, inputs, positions).

    A group's histories have similar lengths, and each is a row that ends with its newest item.
    The padding before it has position 0, so it forms separate segments, which are not read.
    A group has about `size` inputs at most.
    """
    lengths = np.minimum(histories.lengths, max_length)
    groups = np.frexp(lengths)[1]  # the number of binary digits
    for group in np.unique(groups[lengths > 0]):
        members = np.flatnonzero(groups == group)
        length = lengths[members].max()
        for rows in np.array_split(members, min(len(members), -(-len(members) * length // size))):
            positions = np.maximum(lengths[rows, None] + np.arange(-length, 0), 0)
            starts = histories.indptr[rows + 1] - lengths[rows]
            yield rows, histories.items[starts[:, None] + positions], positions
