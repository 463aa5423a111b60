"""Training examples in dense blocks: histories of similar length, with all their candidates."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from torch import Tensor

from recsweep.algos.common.negatives import sample_negatives
from recsweep.core.arrays import compute_offsets, to_device
from recsweep.core.compiled import compile_kernel
from recsweep.core.histories import NO_ITEM, Array, Histories

Targets = Literal["all", "last"]

WINDOW = 1000
"""Longer histories are split into equal windows of at most this, so that cost stays linear."""
MAX_PADDING = 1.25
"""A block's longest history is at most this many times its shortest, plus one."""


class Block(NamedTuple):
    """Padding is item 0 with weight 0."""

    history: Tensor  # (users, length)
    history_weight: Tensor
    candidates: Tensor  # (users, candidates)
    candidate_weight: Tensor
    labels: Tensor  # (candidates,)
    targets_in_history: bool
    """The first candidates are the history's items, in order, and each must be left out of it."""


def iter_blocks(
    train: Histories,
    targets: Targets,
    negatives: int,
    batch_size: int,
    rng: np.random.Generator,
    device: str = "cpu",
) -> Iterator[Block]:
    """Every target once, with fresh negatives; a block has about `batch_size` targets."""
    users, starts, lengths = _split_windows(train, targets)
    order = np.lexsort((rng.random(len(users)), lengths))
    users, starts, lengths = users[order], starts[order], lengths[order]
    bounds, last_only = _find_boundaries(lengths, targets, batch_size), targets == "last"
    for index in rng.permutation(len(bounds) - 1):
        group = slice(bounds[index], bounds[index + 1])
        positives = 1 if last_only else lengths[group.stop - 1]
        sampled = sample_negatives(train, users[group], negatives * positives, rng)
        arrays = _pad_block(train.items, starts[group], lengths[group], sampled, last_only)
        tensors = [to_device(array, device) for array in arrays]
        yield Block._make([*tensors, not last_only])


@compile_kernel
def _pad_block(
    items: Array, starts: Array, lengths: Array, sampled: Array, last_only: bool
) -> tuple[Array, ...]:
    """A block's arrays. Candidates are the targets, then as many columns for each negative."""
    positives = 1 if last_only else lengths[-1]
    history = np.zeros((len(starts), lengths[-1]), np.int64)
    candidates = np.zeros((len(starts), positives + sampled.shape[1]), np.int64)
    history_weight = np.zeros(history.shape, np.float32)
    candidate_weight = np.zeros(candidates.shape, np.float32)
    for user, length in enumerate(lengths):
        for index in range(length):
            history[user, index] = items[starts[user] + index]
            history_weight[user, index] = index < length - last_only
        count = 1 if last_only else length
        for index in range(count):
            candidates[user, index] = history[user, length - count + index]
            candidate_weight[user, index] = 1
            for column in range(index, sampled.shape[1], positives):
                if sampled[user, column] != NO_ITEM:
                    candidates[user, positives + column] = sampled[user, column]
                    candidate_weight[user, positives + column] = 1
    labels = np.zeros(candidates.shape[1], np.float32)
    labels[:positives] = 1
    return history, history_weight, candidates, candidate_weight, labels


def _split_windows(train: Histories, targets: Targets) -> tuple[Array, Array, Array]:
    """The user, first entry and length of each history window."""
    counts = -(-train.lengths // WINDOW)
    users = np.repeat(np.arange(len(train)), counts)
    nth = np.arange(len(users)) - compute_offsets(counts)[users]
    if targets == "last":
        newest = nth == counts[users] - 1
        users, nth = users[newest], nth[newest]
    start, end = (n * train.lengths[users] // counts[users] for n in (nth, nth + 1))
    return users, train.indptr[users] + start, end - start


def _find_boundaries(sorted_lengths: Array, targets: Targets, batch_size: int) -> list[int]:
    """Where each block starts, and where the last one ends."""
    bounds = [0]
    while bounds[-1] < len(sorted_lengths):
        shortest = int(sorted_lengths[bounds[-1]])
        size = max(1, batch_size // shortest) if targets == "all" else batch_size
        limit = sorted_lengths.searchsorted(int(shortest * MAX_PADDING) + 1, "right")
        bounds.append(min(bounds[-1] + size, int(limit)))
    return bounds
